//! Small jobs whose verdicts are known to the nanosecond.

use serde_json::{Value, json};

use crate::folder::Folder;
use crate::timeline::Timeline;

const MS: u64 = 1_000_000;

/// Each process is its rank and its phases, such as `work:20 :5 meet:1`, in milliseconds. A phase
/// with no name is outside any range.
fn job(processes: &[(u64, &str)]) -> Folder {
    let folder = Folder::new();
    for (pid, (rank, phases)) in (100..).zip(processes) {
        let (mut timeline, mut now) = (Timeline::of(&format!("app (rank {rank} on node)"), pid), 0);
        for phase in phases.split_whitespace() {
            let (name, length) = phase.split_once(':').unwrap();
            let end = now + length.parse::<u64>().unwrap() * MS;
            if !name.is_empty() {
                timeline.call(0, name, now, end);
            }
            now = end;
        }
        folder.write(&format!("job/{pid}"), timeline.bytes("pftrace"));
    }
    folder
}

fn ranks(phases: &[&str]) -> Folder {
    job(&Vec::from_iter((0..).zip(phases.iter().copied())))
}

/// The rank, the place and the milliseconds of each that is behind.
fn behind_in(answer: &Value) -> Vec<String> {
    let all = answer["behind"].as_array().unwrap().iter().map(|it| {
        let name = it["name"].as_str().unwrap_or("-");
        format!(
            "{} {name} {}",
            it["rank"],
            it["lost_ns"].as_u64().unwrap() / MS
        )
    });
    all.collect()
}

fn behind(folder: &Folder) -> Vec<String> {
    behind_in(&folder.json("report job --by process"))
}

#[track_caller]
fn says(folder: &Folder, words: &str, part: &str) {
    let answer = folder.run(words).stdout;
    assert!(answer.contains(part), "{answer}");
}

#[test]
fn the_words_of_a_name_play_no_part() {
    for (work, meet) in [("compute", "barrier"), ("barrier", "compute")] {
        let fast = format!("{work}:30 {meet}:61 ").repeat(11);
        let folder = ranks(&[&fast, &format!("{work}:90 {meet}:1 ").repeat(11)]);
        let answer = folder.answer("report job --by process");
        let expected = format!(
            "Of 2 ranks, rank 1 is behind: it loses 600 ms in {work}.\n\n\
             It comes late to {meet} in all 10 calls compared. \
             It spends 10.0 ms at meeting points, and its peers up to 610 ms.\n\n"
        );
        assert!(answer.starts_with(&expected), "{answer}");
        assert!(
            answer.contains(&format!("{meet} (meeting point)")),
            "{answer}"
        );
    }
}

#[test]
fn a_single_call_is_judged_by_the_clock() {
    let fast = "compute:200 gather:2";
    let gather = ["compute:200 gather:410", fast, "compute:600 gather:2", fast];
    assert_eq!(behind(&ranks(&gather)), ["2 compute 400"]);
    let fast = "compute:100 barrier:401";
    let outside = [fast, fast, "compute:100 :400 barrier:1", fast];
    assert_eq!(behind(&ranks(&outside)), ["2 - 400"]);
}

#[test]
fn ranks_that_run_one_after_another_do_not_meet() {
    let in_turn = ["work:60", ":61 work:60", ":122 work:400", ":523 work:60"];
    assert_eq!(behind(&ranks(&in_turn)), ["2 work 340"]);
    let two_at_a_time = ["work:100", ":101 work:100", "work:330", ":202 work:100"];
    assert_eq!(behind(&ranks(&two_at_a_time)), ["2 work 230"]);
    let [fast, slow] = ["work:16 ", "work:70 "].map(|it| it.repeat(6));
    let later = [(97, &fast), (97, &slow), (194, &fast)].map(|it| format!(":{} {}", it.0, it.1));
    let many_calls = ranks(&[&fast, &fast, &later[0], &later[1], &later[2]]);
    assert_eq!(behind(&many_calls), ["3 work 324"]);
}

#[test]
fn the_longest_of_a_queue_is_named_if_it_ends_late_and_else_doubted() {
    let job = "a:50 b:50";
    let [second, third, fourth] = [101, 202, 303].map(|start| format!(":{start} {job}"));
    let queue = |first, last| ranks(&[first, job, &second, &third, &fourth, last]);
    let last_is_worse = queue("a:50 :250 b:50", ":351 a:50 :900 b:50");
    assert_eq!(behind(&last_is_worse), ["5 - 900"]);
    for last in [":351 a:50 b:50", ":351 a:50 :60 b:50"] {
        let first_is_worse = queue("a:50 :250 b:50", last);
        assert_eq!(behind(&first_is_worse), [""; 0]);
        let doubt = "By work or by waiting, rank 0 spends 250 ms more";
        says(&first_is_worse, "report job --by process", doubt);
    }
}

#[test]
fn one_that_collects_from_a_queue_is_not_blamed() {
    let [collector, job] = ["work:8 send:22 ", "work:8 send:2 "].map(|it| it.repeat(10));
    let [second, third] = [101, 202].map(|start| format!(":{start} {job}"));
    assert_eq!(
        behind(&ranks(&[&collector, &job, &second, &third])),
        [""; 0]
    );
}

#[test]
fn the_stages_of_a_pipeline_do_not_meet_in_their_work() {
    let folder = ranks(&["lock:1 work:400 meet:61", "lock:401 work:60 meet:1"]);
    let answer = folder.json("report job --by process");
    assert_eq!(answer["peers"][0]["meeting_points"], json!(["meet"]));
    assert_eq!(behind_in(&answer), [""; 0]);
}

#[test]
fn a_barrier_is_found_though_by_the_clocks_one_leaves_just_before_the_other_comes() {
    let folder = Folder::new();
    for (rank, comes, leaves) in [(0, 100_000, 499_950), (1, 500_000, 500_020)] {
        let mut timeline = Timeline::of_rank(rank);
        timeline.call(0, "work", 0, 1000 * comes);
        timeline.call(0, "meet", 1000 * comes, 1000 * leaves);
        folder.write(&format!("job/{rank}"), timeline.bytes("pftrace"));
    }
    assert_eq!(behind(&folder), ["1 work 399"]);
}

#[test]
fn workers_are_compared_with_workers() {
    let (even, load) = ("forward:600 reduce:5", "load:100");
    let healthy = job(&[
        (0, even),
        (1, even),
        (2, even),
        (0, load),
        (1, "load:500"),
        (2, load),
    ]);
    assert!(behind(&healthy).is_empty());
    says(&healthy, "report job --by process", "3 workers in load\n");

    let (fast, slow) = ("next:5 reduce:400", "next:400 reduce:5");
    let folder = job(&[
        (0, fast),
        (1, slow),
        (0, load),
        (1, "load:450"),
        (0, load),
        (1, load),
    ]);
    let answer = folder.json("report job --by process");
    let expected = json!([{
        "process": "app (rank 1 on node) 101",
        "rank": 1,
        "name": "next",
        "lost_ns": 395 * MS,
        "computing_ns": null,
        "workers": ["app (rank 1 on node) 103"],
    }]);
    assert_eq!(answer["behind"], expected);
    assert_eq!(
        answer["headline"],
        "Of 2 ranks, rank 1 is behind: it loses 395 ms in next."
    );
    assert_eq!(answer["peers"][1]["members"][2], "worker 103 of rank 1");
}

#[test]
fn a_rank_with_duties_of_its_own_is_still_a_peer() {
    let fast = "work:20 meet:31 ".repeat(9);
    let first = "work:20 log:1 plot:1 save:28 meet:1 ".repeat(9);
    assert_eq!(behind(&ranks(&[&first, &fast, &fast])), ["0 save 240"]);
}

#[test]
fn two_stragglers_are_both_named() {
    let phases = ["a:10 b:10 meet:61", "a:50 b:10 meet:21", "a:10 b:70 meet:1"];
    let [fast, slow, slower] = phases.map(|it| format!("{it} ").repeat(11));
    let folder = ranks(&[&fast, &slow, &fast, &slower, &fast]);
    assert_eq!(behind(&folder), ["3 b 600", "1 a 400"]);
}

#[test]
fn the_late_calls_are_listed_however_many_steps_there_are() {
    let with_delays = |steps: u64, is_late: fn(u64) -> bool, delay: u64| {
        let phases = |late: String| {
            let steps = (0..steps).map(|at| {
                if is_late(at) {
                    &*late
                } else {
                    "work:10 meet:1 "
                }
            });
            String::from_iter(steps)
        };
        let fast = phases(format!("work:10 meet:{} ", delay + 1));
        ranks(&[&fast, &phases(format!("work:{} meet:1 ", delay + 10))])
    };
    let few = with_delays(21, |at| [3, 4, 5, 17].contains(&at), 50);
    says(
        &few,
        "report job --by process",
        "in 4 of 20 calls: 3 to 5, 17.",
    );
    let many = with_delays(5121, |at| at == 5010, 20_000);
    assert_eq!(behind(&many), ["1 work 20000"]);
    says(
        &many,
        "report job --by process",
        "within calls 5001 to 5020, of 5120",
    );
}

#[test]
fn a_late_start_or_taking_turns_is_nobodys_fault() {
    let steps = "work:20 meet:1 ".repeat(10);
    let early = format!("work:20 meet:901 {steps}");
    let late = format!(":900 work:20 meet:1 {steps}");
    assert!(behind(&ranks(&[&early, &early, &late])).is_empty());
    let early = format!("join:901 {}", "work:20 ".repeat(10));
    let late = format!(":900 join:1 {}", "work:20 ".repeat(10));
    assert!(behind(&ranks(&[&early, &late, &late])).is_empty());
    let turns = [
        "work:60 meet:1 work:10 meet:51 ",
        "work:10 meet:51 work:60 meet:1 ",
    ];
    let [first, second] = turns.map(|it| it.repeat(10));
    assert!(behind(&ranks(&[&first, &second])).is_empty());
}

#[test]
fn traces_that_begin_at_different_calls_are_lined_up() {
    let [fast, slow] = ["work:30 meet:61 ", "work:90 meet:1 "].map(|it| it.repeat(14));
    let answer = ranks(&[&fast, &slow]).json("report job --by process --from 50ms");
    assert_eq!(behind_in(&answer), ["1 work 720"]);
}

#[test]
fn collectives_that_overlap_on_other_threads_count_once() {
    let folder = Folder::new();
    for (rank, work) in [(0, 20), (1, 80), (2, 20)] {
        let mut timeline = Timeline::of_rank(rank);
        for step in 0..11 {
            let at = |time: u64| (100 * step + time) * MS;
            timeline.call(0, &format!("ProfilerStep#{step}"), at(0), at(100));
            timeline.call(0, "forward", at(0), at(work));
            timeline.call(0, "backward", at(work), at(95));
            timeline.call(1 + step as usize % 2, "reduce", at(work + 2), at(90));
            timeline.call(2 - step as usize % 2, "reduce", at(work + 4), at(94));
        }
        folder.write(&format!("job/{rank}"), timeline.bytes("pftrace"));
    }
    let answer = folder.json("report job --by process");
    assert_eq!(behind_in(&answer), ["1 forward 600"]);
    assert_eq!(answer["peers"][0]["meeting_points"], json!(["reduce"]));
}

#[test]
fn a_rank_that_never_comes_is_named() {
    // They come in turns, which shows that they wait for each other in `meet`.
    let steps = "work:20 meet:41 work:60 meet:1 ".repeat(3);
    let own_steps = "work:60 meet:1 work:20 meet:41 ".repeat(3);
    let waiting = format!("{steps} work:20 meet:5000");
    for (end, expected) in [
        ("work:20 save:5000", "1 save 5000"),
        ("work:20", "1 - 5000"),
    ] {
        let folder = ranks(&[&waiting, &format!("{own_steps} {end}"), &waiting]);
        assert_eq!(behind(&folder), [expected]);
        says(&folder, "report job --by process", "has lost ≥ 5.00 s");
    }
    // A trace that merely stops in the middle of a step.
    let (ahead, not_yet) = (
        format!("{steps} work:20 meet:1"),
        format!("{steps} work:20"),
    );
    assert!(behind(&ranks(&[&ahead, &not_yet, &ahead])).is_empty());
}

#[test]
fn with_no_meeting_point_one_that_ends_well_after_the_others_is_named() {
    let [fast, slow] = ["read:5 sieve:20 ", "read:5 sieve:50 "].map(|it| it.repeat(10));
    assert_eq!(behind(&ranks(&[&fast, &fast, &slow])), ["2 sieve 300"]);
    let scattered = ["sieve:200", "sieve:260", "sieve:320", "sieve:380"];
    assert!(behind(&ranks(&scattered)).is_empty());
}

#[test]
fn summaries_name_a_rank_only_if_most_peers_show_it() {
    let of_summaries = |phases: &[&str]| {
        let folder = ranks(phases);
        for rank in 0..phases.len() {
            let csv = folder.answer(&format!("report job/{} --format csv", 100 + rank));
            folder.write(&format!("saved/{rank}.csv"), csv);
        }
        let answer = folder.json("report saved --by process");
        let named = answer["behind"].as_array().unwrap().iter();
        let named = named.map(|it| format!("{} {}", it["process"], it["name"]));
        (String::from_iter(named), answer["headline"].to_string())
    };
    let (fast, slow) = ("work:30 meet:61", "work:90 meet:1");
    assert_eq!(
        of_summaries(&[fast, slow, fast]).0,
        r#""saved/1.csv" "work""#
    );
    let gather = [
        "work:30 meet:61",
        "work:30 meet:1",
        slow,
        "work:30 meet:1",
        "work:30 meet:1",
    ];
    let outside = [
        "work:30 gather:61 meet:1",
        "work:30 meet:61",
        "work:30 :60 meet:1",
        "work:30 meet:61",
        "work:30 meet:61",
    ];
    for phases in [&[fast, slow][..], &gather, &outside] {
        let (named, headline) = of_summaries(phases);
        assert!(
            named.is_empty() && headline.contains("cannot be told"),
            "{headline}"
        );
    }
}

#[test]
fn by_thread_gives_busy_shares_and_no_verdict() {
    let mut timeline = Timeline::new();
    timeline.call(0, "main", 0, 100 * MS);
    timeline.call(0, "join", 10 * MS, 100 * MS);
    timeline.call(1, "task", 10 * MS, 30 * MS);
    timeline.call(2, "task", 10 * MS, 90 * MS);
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    let expected = "\
3 threads, in ranges for 20% to 100% of the time.

thread         busy  in ranges  most in
worker 0 1000  100%     100 ms  join
worker 2 1002   80%    80.0 ms  task
worker 1 1001   20%    20.0 ms  task

2 threads in task
domain  name  threads  median self  worst self      over  worst
app     task        2      20.0 ms     80.0 ms  +60.0 ms  worker 2 1002
";
    assert_eq!(folder.answer("report trace --by thread"), expected);
    let answer = folder.json("report trace --by thread");
    assert_eq!(
        (&answer["threads"][1]["busy"], answer.get("behind")),
        (&json!(0.8), None)
    );
}

#[test]
fn a_rank_that_is_slow_to_wake_is_still_seen_to_wait() {
    // The root of a gather, on a machine so busy that it leaves as late as it came early.
    let root = "work:10 gather:59 work:10 gather:21 ".repeat(8);
    let folder = ranks(&[&root, &"work:49 gather:1 ".repeat(16)]);
    let answer = folder.json("report job --by process");
    assert_eq!(answer["peers"][0]["meeting_points"], json!(["gather"]));
    assert_eq!(behind_in(&answer), ["1 work 566"]);
}

#[test]
fn a_loss_within_the_noise_cannot_be_told() {
    let uneven = [12, 61, 35, 70, 18, 44, 66, 25, 10, 53, 30, 58, 15, 40];
    let mut phases = [String::new(), String::new()];
    for (first, second) in uneven.into_iter().zip(uneven.into_iter().rev()) {
        let works: [u64; 2] = [first, second + 14];
        for (phases, work) in phases.iter_mut().zip(works) {
            *phases += &format!("work:{work} meet:{} ", works[0].max(works[1]) + 1 - work);
        }
    }
    let folder = ranks(&[&phases[0], &phases[1]]);
    assert!(behind(&folder).is_empty());
    says(
        &folder,
        "report job --by process",
        "for rank 1, but chance could make that",
    );
}

#[test]
fn a_rank_is_not_late_because_the_traces_of_its_peers_are_cut_short() {
    let folder = ranks(&[&*"work:20 ".repeat(100); 3]);
    for name in ["job/100", "job/101"] {
        let bytes = std::fs::read(folder.join(name)).unwrap();
        folder.write(name, &bytes[..bytes.len() / 2]);
    }
    assert!(behind(&folder).is_empty());
    says(
        &folder,
        "report job --by process",
        "their files lack some of their calls",
    );
}

#[test]
fn workers_that_end_together_by_chance_are_not_taken_for_the_ranks() {
    let (fast, slow) = ("train:600", "train:1000");
    let trainers = [(0, fast), (1, slow), (2, fast)];
    let loaders = [(0, "load:120"), (1, ":20 load:100"), (2, "load:120")];
    assert_eq!(behind(&job(&[trainers, loaders].concat())), ["1 train 400"]);
}

#[test]
fn a_rank_that_has_finished_is_not_blamed_for_the_long_last_call_of_another() {
    let files = "convert:10 ".repeat(10);
    let folder = ranks(&[&format!("{files} convert:1000"), &files]);
    assert_eq!(behind(&folder), [""; 0]);
    says(
        &folder,
        "report job --by process",
        "never began call 10 of convert",
    );
}

#[test]
fn a_hang_in_a_first_call_is_no_all_clear() {
    let steps = "step:10 ".repeat(20);
    let waiting = format!("{steps} barrier:60000");
    let folder = ranks(&[&steps, &waiting, &waiting, &waiting]);
    says(&folder, "report job --by process", "cannot be told");
    says(
        &folder,
        "report job --by process",
        "call 0 of barrier, which the others were in for ≥ 60.0 s: rank 0",
    );
}

#[test]
fn the_wait_is_told_when_most_ranks_are_slow() {
    let (fast, slow) = ("work:10 meet:21 ".repeat(31), "work:30 meet:1 ".repeat(31));
    let words = "none is behind the median, but rank 0 waits 600 ms longer than rank";
    says(
        &ranks(&[&fast, &slow, &slow]),
        "report job --by process",
        words,
    );
}

#[test]
fn a_few_uneven_steps_blame_nobody() {
    let folder = ranks(&[
        "work:20 meet:1 work:8 meet:31 work:30 meet:1 work:10 meet:27",
        "work:20 meet:1 work:38 meet:1 work:25 meet:6 work:36 meet:1",
    ]);
    let answer = folder.json("report job --by process");
    assert_eq!(
        answer["peers"][0]["meeting_points"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(behind_in(&answer), [""; 0]);
}
