//! A process whose events lie in several files.

use annotate_trace::model::EVENTS_LOST;
use serde_json::{Value, json};

use crate::folder::{FORMATS, Folder};
use crate::timeline::{Timeline, service};

const US: u64 = 1000;

/// A name, a start and an end, in microseconds.
type Call<'a> = (&'a str, u64, u64);

/// What PyTorch writes of the first thread of a [`Timeline`]. `members` are added to the file's own.
fn torch(pid: u32, members: Value, calls: &[Call<'_>]) -> String {
    let event = |&(name, start, end): &Call<'_>| json!({"ph": "X", "cat": "op", "name": name, "pid": pid, "tid": 1000, "ts": start, "dur": end - start});
    let mut file = json!({"baseTimeNanoseconds": 1_800_000_005_000_000_000_u64});
    file["traceEvents"] = calls.iter().map(event).collect();
    (file.as_object_mut().unwrap()).extend(members.as_object().unwrap().clone());
    file.to_string()
}

fn of_rank(rank: u64) -> Value {
    json!({"distributedInfo": {"rank": rank}})
}

fn ours(mut timeline: Timeline, calls: &[Call<'_>]) -> Timeline {
    for &(name, start, end) in calls {
        timeline.call(0, name, start * US, end * US);
    }
    timeline
}

/// The folder `job`, with our trace of pid 100 and PyTorch's.
fn job(own: &[Call<'_>], others: &[Call<'_>]) -> Folder {
    let folder = Folder::with("job/ours", ours(Timeline::new(), own).bytes("pftrace"));
    folder.write("job/torch", torch(100, json!({}), others));
    folder
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

#[track_caller]
fn tree(folder: &Folder, source: &str) -> Vec<String> {
    sorted(folder.rows(
        &format!("report --tree {source}"),
        "path,calls,total_ns,self_ns",
    ))
}

#[track_caller]
fn by_process(folder: &Folder, source: &str) -> Vec<String> {
    sorted(folder.rows(&format!("report --by process {source}"), "rank,name,calls"))
}

#[test]
fn pytorchs_operators_lie_under_our_ranges() {
    let own = [("step", 10, 900), ("forward", 20, 500)];
    let folder = job(&own, &[("profiled", 0, 1000), ("aten::mm", 100, 400)]);
    let expected = [
        "profiled > step > forward > aten::mm|1|300000|300000",
        "profiled > step > forward|1|480000|180000",
        "profiled > step|1|890000|410000",
        "profiled|1|1000000|110000",
    ];
    for source in ["job", "job/torch job/ours"] {
        assert_eq!(tree(&folder, source), expected);
    }
    for suffix in FORMATS {
        folder.answer(&format!("convert job -o joined.{suffix}"));
        assert_eq!(tree(&folder, &format!("joined.{suffix}")), expected);
    }
    folder.answer("convert job -o ranges.csv");
    let csv = std::fs::read_to_string(folder.join("ranges.csv")).unwrap();
    assert_eq!(csv.matches("\napp 100,,worker 0 1000,").count(), 4, "{csv}");
    assert_eq!(
        tree(&folder, "job --from 15us --min-duration 400us"),
        ["forward|1|480000|480000"]
    );
}

#[test]
fn each_rank_of_a_run_joins_its_own_windows() {
    let (folder, mut run) = (Folder::new(), Vec::new());
    // More files than are answered at once. The last rank has no windows.
    for rank in 0..40 {
        let steps = [("step", 0, 100), ("step", 200, 300)];
        run.extend(ours(Timeline::of_rank(rank), &steps).bytes("pftrace"));
        for start in [10, 210].into_iter().filter(|_| rank < 39) {
            let window = torch(
                200 + rank as u32,
                of_rank(rank),
                &[("mm", start, start + 1 + rank)],
            );
            folder.write(&format!("job/{rank}.{start}"), window);
        }
    }
    folder.write("job/ours", run);
    assert_eq!(
        tree(&folder, "job"),
        ["step > mm|78|1560000|1560000", "step|80|8000000|6440000"]
    );
    let rows = (0..40).flat_map(|rank| [format!("{rank}|step|2"), format!("{rank}|mm|2")]);
    assert_eq!(by_process(&folder, "job"), sorted(rows.take(79).collect()));
    assert_eq!(folder.rows("slowest mm job -n 1", "rank"), ["38"]);
}

#[test]
fn windows_join_with_no_wall_clock_and_after_cat() {
    let window = |start| {
        let members = json!({"baseTimeNanoseconds": null, "distributedInfo": {"rank": 3}});
        torch(7, members, &[("compute", start, start + 5)])
    };
    let folder = Folder::with("cat", window(0) + &window(100));
    folder.write("later", window(200));
    assert_eq!(by_process(&folder, "cat"), ["3|compute|2"]);
    assert_eq!(by_process(&folder, "later cat"), ["3|compute|3"]);
}

#[test]
fn a_rank_joins_nothing_and_two_ranks_or_hosts_are_never_one() {
    let host = |name| json!({"host_name": name});
    for (first, second) in [
        ((7, of_rank(0)), (8, of_rank(0))),
        ((7, of_rank(0)), (7, of_rank(1))),
        ((7, host("a")), (7, host("b"))),
    ] {
        let folder = Folder::with("job/a", torch(first.0, first.1, &[("mm", 0, 5)]));
        folder.write("job/b", torch(second.0, second.1, &[("mm", 10, 15)]));
        assert_eq!(folder.rows("report --by process job", "calls"), ["1", "1"]);
        folder.answer("report job");
    }
}

#[test]
fn a_file_that_fits_two_processes_joins_neither() {
    let folder = Folder::with("job/unclear", torch(7, json!({}), &[("mm", 10, 20)]));
    let rank = |rank| Timeline::of(&format!("app (rank {rank} on node)"), 7);
    folder.write("job/0", ours(rank(0), &[("step", 0, 50)]).bytes("json"));
    folder.write("job/1", ours(rank(1), &[("step", 0, 60)]).bytes("json"));
    assert_eq!(
        by_process(&folder, "job"),
        ["0|step|1", "1|step|1", "|mm|1"]
    );
    (folder.run("report job")).one_message(&["job/unclear: not joined", "several processes"]);

    // Unless only one of them was alive then.
    folder.write("job/0", ours(rank(0), &[("step", 70, 90)]).bytes("json"));
    assert_eq!(
        by_process(&folder, "job"),
        ["0|step|1", "1|mm|1", "1|step|1"]
    );
    folder.answer("report job");
}

#[test]
fn files_whose_times_leave_a_doubt_stay_apart() {
    let folder = Folder::with("runs/a", torch(1, json!({}), &[("mm", 0, 50)]));
    folder.write("runs/b", torch(1, json!({}), &[("mm", 10, 30)]));
    assert_eq!(by_process(&folder, "runs"), ["|mm|1", "|mm|1"]);
    (folder.run("report runs")).one_message(&["runs/a", "runs/b", "one pid at one time"]);

    let folder = job(&[("step", 0, 50)], &[]);
    let no_clock = json!({"baseTimeNanoseconds": null});
    folder.write("job/torch", torch(100, no_clock, &[("mm", 10, 30)]));
    (folder.run("report job")).one_message(&["job/torch: not joined", "when it began"]);
}

#[test]
fn a_clock_that_is_a_little_off_leaves_ranges_in_their_places() {
    let own = [("forward", 100, 500), ("backward", 501, 900)];
    let others = [("first", 98, 198), ("last", 400, 502), ("grad", 502, 600)];
    let folder = job(&own, &others);
    let rows = sorted(folder.rows("report --tree job", "path,total_ns"));
    let expected = [
        "backward > grad|98000",
        "backward|399000",
        "forward > first|98000",
        "forward > last|102000",
        "forward|400000",
    ];
    assert_eq!(rows, expected);
    (folder.run("report job")).one_message(&["app 100: ", "2.00 µs or less are left out"]);
}

/// As when a program calls `profiler.step()` at the end of its own `step`.
#[test]
fn ranges_that_cross_keep_their_lengths_and_do_not_pile_up() {
    let starts = || (0..5).map(|step| step * 1000);
    let own = Vec::from_iter(starts().map(|at| ("step", at + 200, at + 1000)));
    let others =
        starts().flat_map(|at| [("window", at + 900, at + 1900), ("mm", at + 300, at + 400)]);
    let folder = job(&own, &Vec::from_iter(others));
    let expected = [
        "step > mm|1|100000",
        "step|1|800000",
        "window > step > mm|4|400000",
        "window > step|4|3200000",
        "window|5|5000000",
    ];
    folder.answer("convert job -o joined.pftrace");
    for source in ["job", "joined.pftrace"] {
        let rows = folder.rows(&format!("report --tree {source}"), "path,calls,total_ns");
        assert_eq!(sorted(rows), expected);
    }
}

#[test]
fn a_range_that_is_in_two_files_counts_once() {
    let own = [
        ("step", 0, 100),
        ("work", 10, 90),
        ("step", 200, 300),
        ("work", 210, 290),
    ];
    let folder = Folder::with("job/whole", ours(Timeline::new(), &own).bytes("pftrace"));
    let expected = tree(&folder, "job");
    // Its last two ranges are unfinished.
    folder.answer("convert job/whole --to 250us -o job/part.json");
    assert_eq!(tree(&folder, "job"), expected);
    let notes = folder.run("report job").stderr;
    assert!(
        notes.contains("app 100: 4 ranges that another of its files has too are left out"),
        "{notes}"
    );
    assert!(!notes.contains("twice"), "{notes}");

    let folder = Folder::with("job/whole", service(5, 1).bytes("pftrace"));
    folder.answer("convert job/whole --from 15ms -o job/part.json");
    let notes = folder.run("report job").stderr;
    assert!(
        notes.contains("lookup") && notes.contains("may count twice"),
        "{notes}"
    );
}

#[test]
fn siblings_keep_their_own_ids_and_fields() {
    let (mut first, mut second) = (service(3, 1), Timeline::new());
    first.call(0, "host", 50_000 * US, 51_000 * US);
    second.future(1, "plugin:fetch", 50_100 * US, 50_900 * US);
    (second
        .call(0, "plugin:decode", 50_200 * US, 50_300 * US)
        .parent(1))
    .payload(9);
    let folder = Folder::with("job/app.pftrace", first.bytes("pftrace"));
    folder.write("job/app.1.pftrace", second.bytes("pftrace"));
    let paths = |source| folder.rows(&format!("report --tree {source}"), "path,calls,total_ns");
    let apart = [paths("job/app.pftrace"), paths("job/app.1.pftrace")].concat();
    assert_eq!(sorted(paths("job")), sorted(apart));
    assert_eq!(folder.rows("slowest decode job", "payload,depth"), ["9|1"]);
    assert_eq!(
        folder.rows("slowest handle job -n 1", "fields"),
        [r#"{"request":1}"#]
    );
}

/// Ranges that nest, with names that are numbered by their depth.
fn nested(
    random: &mut fastrand::Rng,
    depth: usize,
    start: u64,
    end: u64,
) -> Vec<(usize, u64, u64)> {
    let (mut calls, mut at) = (Vec::new(), start);
    while depth < 4 && at + 10 < end {
        let length = random.u64(5..(end - at).min(10 << (2 * (4 - depth))));
        calls.push((depth, at, at + length));
        calls.extend(nested(random, depth + 1, at + 1, at + length));
        at += length + random.u64(..3);
    }
    calls
}

#[test]
fn ranges_that_are_dealt_out_to_files_make_the_same_tree() {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut whole, mut shares) = (Vec::new(), [const { Vec::new() }; 3]);
        // There are enough for several chunks of the spool.
        for (depth, start, end) in nested(&mut random, 0, 0, 60_000) {
            whole.push((NAMES[depth], start, end));
            shares[random.usize(..3)].push((NAMES[depth], start, end));
        }
        let folder = Folder::with("whole", ours(Timeline::new(), &whole).bytes("pftrace"));
        for (number, share) in shares.iter().enumerate() {
            let bytes = ours(Timeline::new(), share).bytes(FORMATS[number % 2]);
            folder.write(&format!("job/{number}"), bytes);
        }
        assert_eq!(tree(&folder, "job"), tree(&folder, "whole"), "seed {seed}");
    }
}

#[test]
fn ranges_that_cross_at_random_keep_their_calls_and_share_their_time() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        // Their times are further apart than clocks differ.
        let mut calls = |names: [&'static str; 4], offset: u64| {
            let calls = nested(&mut random, 0, 0, 3000).into_iter();
            Vec::from_iter(calls.map(|(depth, start, end)| {
                (names[depth], start * 100 + offset, end * 100 + offset)
            }))
        };
        let (own, others) = (
            calls(["a", "b", "c", "d"], 0),
            calls(["w", "x", "y", "z"], 50),
        );
        let folder = job(&own, &others);
        // A sibling shares our domain, in which ranges must nest.
        folder.write("sibling", ours(Timeline::new(), &others).bytes("json"));
        let rows = |source| sorted(folder.rows(&format!("report {source}"), "name,calls,total_ns"));
        let apart = [rows("job/ours"), rows("job/torch")].concat();
        let mut busy = vec![false; 6100];
        for (_, start, end) in own.iter().chain(&others) {
            busy[*start as usize / 50..*end as usize / 50].fill(true);
        }
        let busy = busy.iter().filter(|&&it| it).count() as u64 * 50 * US;
        folder.answer("convert job/ours sibling -o joined.pftrace");
        for source in ["job", "job/ours sibling", "joined.pftrace"] {
            assert_eq!(rows(source), apart, "seed {seed}, {source}");
            let self_times = folder.rows(&format!("report {source}"), "self_ns");
            let self_time: u64 = self_times.iter().map(|it| it.parse::<u64>().unwrap()).sum();
            assert_eq!(self_time, busy, "seed {seed}, {source}");
        }
    }
}

#[test]
fn a_dynamic_name_has_one_row_whichever_came_first_in_each_file() {
    // In JSON, a site is known by its line, which all names of a timeline share.
    let file = |calls| ours(Timeline::new(), calls).bytes("json");
    let folder = Folder::with("job/0", file(&[("a", 0, 1), ("b", 2, 3)]));
    folder.write("job/1", file(&[("b", 4, 5), ("a", 6, 7)]));
    folder.write("job/2", file(&[("a", 8, 9)]));
    assert_eq!(
        sorted(folder.rows("report job", "name,calls")),
        ["a|3", "b|2"]
    );
}

#[test]
fn the_siblings_of_a_killed_process_make_one_stack() {
    let (mut host, mut plugin) = (Timeline::new(), Timeline::new());
    host.call(0, "serve", 0, 900 * US).never_ends();
    plugin
        .call(0, "plugin:decode", 100 * US, 900 * US)
        .never_ends();
    plugin.call(0, "plugin:block", 200 * US, 300 * US);
    let folder = Folder::with("job/app.pftrace", host.bytes("pftrace"));
    folder.write("job/app.1.pftrace", plugin.bytes("pftrace"));
    assert_eq!(
        folder.rows("stacks job", "name,depth,duration_ns"),
        ["serve|0|300000", "decode|1|200000"]
    );
}

#[test]
fn siblings_share_a_monotonic_clock_whatever_each_took_the_wall_clock_for() {
    let host = ours(Timeline::new(), &[("serve", 0, 100)]).bytes("json");
    let plugin = ours(Timeline::new(), &[("plugin:decode", 10, 20)]).bytes("json");
    let (plugin, offset) = (String::from_utf8(plugin).unwrap(), "1800000000000000000");
    assert!(plugin.contains(offset));
    let folder = Folder::with("job/0", host);
    folder.write("job/1", plugin.replace(offset, "1800000000005000000"));
    assert_eq!(
        folder.rows("report --tree job", "path"),
        ["serve", "serve > decode"]
    );
}

#[test]
fn a_stream_is_not_the_thread_that_has_its_number() {
    let folder = job(&[("step", 0, 1000)], &[]);
    for start in [100, 500] {
        let mut file: Value =
            serde_json::from_str(&torch(0, of_rank(0), &[("kernel", start + 10, start + 50)]))
                .unwrap();
        file["traceEvents"].as_array_mut().unwrap().extend([
            json!({"ph": "M", "name": "process_labels", "pid": 100, "args": {"labels": "CPU"}}),
            json!({"ph": "X", "name": "launch", "pid": 100, "tid": 1000, "ts": start, "dur": 5}),
        ]);
        folder.write(&format!("windows/{start}"), file.to_string());
    }
    let rows = |words| {
        sorted(folder.rows(
            &format!("report {words} job/ours windows"),
            "rank,name,calls",
        ))
    };
    assert_eq!(
        rows("--by thread"),
        ["0|kernel|2", "0|launch|2", "0|step|1"]
    );
    let paths = sorted(folder.rows("report --tree job/ours windows", "path"));
    assert_eq!(paths, ["kernel", "step", "step > launch"]);
}

/// As with `with_stack=True`, where our ranges begin and end inside Python's calls.
#[test]
fn ranges_lie_under_those_that_hold_them_also_when_some_are_split_or_left_out() {
    let own = [
        ("step", 0, 9000),
        ("forward", 2000, 5000),
        ("loss", 6000, 7000),
    ];
    let others = [
        ("train", 1000, 8000),
        ("enter", 1900, 2010),
        ("exit", 4990, 5100),
        ("open", 5200, 5400),
        ("annotation", 5300, 7500),
        ("enter", 5900, 6010),
    ];
    let folder = job(&own, &others);
    let paths = |flags| sorted(folder.rows(&format!("report --tree job {flags}"), "path"));
    assert_eq!(
        paths("--domains app"),
        ["step", "step > forward", "step > loss"]
    );
    let all = paths("");
    assert!(
        all.contains(&"step > train > forward".to_owned()),
        "{all:?}"
    );
    assert!(
        all.iter()
            .any(|it| it.starts_with("step > train") && it.ends_with("annotation > loss")),
        "{all:?}"
    );
}

#[test]
fn time_that_one_file_has_lost_is_no_self_time_around_the_ranges_of_another() {
    let folder = job(&[("main", 0, 1000), ("gap", 800, 800)], &[("mm", 300, 400)]);
    folder.answer("convert job/ours -o ours.json");
    let text = std::fs::read_to_string(folder.join("ours.json")).unwrap();
    let mut events: Vec<Value> = serde_json::from_str(&text).unwrap();
    let gap = events.iter().position(|it| it["name"] == "gap").unwrap();
    (events[gap]["name"], events[gap]["ph"]) = (EVENTS_LOST.into(), "i".into());
    events.remove(gap + 1);
    folder.write("job/ours", Value::from(events).to_string());
    assert_eq!(
        tree(&folder, "job"),
        ["main > mm|1|100000|100000", "main|1|1000000|200000"]
    );
}

#[test]
fn the_stack_of_an_earlier_window_is_no_part_of_the_last() {
    let folder = Folder::new();
    std::fs::create_dir(folder.join("job")).unwrap();
    for (name, at) in [("load", 0), ("save", 1000)] {
        let timeline = ours(Timeline::new(), &[(name, at, at + 500)]);
        folder.write("whole", timeline.bytes("pftrace"));
        folder.answer(&format!("convert whole --to 100us -o job/{name}.pftrace"));
    }
    assert_eq!(folder.rows("stacks job", "name,depth"), ["save|0"]);
}
