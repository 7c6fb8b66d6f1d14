//! `report`, its views, and the flags that choose what is read.

use crate::folder::{FORMATS, Folder};
use crate::timeline::{Timeline, service};

const MS: u64 = 1_000_000;

fn in_both_formats(timeline: &Timeline, check: impl Fn(&Folder)) {
    for suffix in FORMATS {
        check(&Folder::with("trace", timeline.bytes(suffix)));
    }
}

#[test]
fn the_tree_crosses_domains_threads_and_awaits() {
    in_both_formats(&service(3, 9), |folder| {
        assert_eq!(
            folder.rows(
                "report trace --tree",
                "depth,path,domain,calls,total_ns,self_ns"
            ),
            [
                "0|handle|serve|3|3000000|60000",
                "1|handle > generate|model|3|1800000|0",
                "2|handle > generate > multiply|model|3|1500000|1500000",
                "1|handle > lookup|db|3|600000|0",
                "1|handle > parse|serve|3|90000|90000",
            ]
        );
        let expected = "\
name          domain  calls    total     self     mean      p99
handle        serve       3  3.00 ms  60.0 µs  1.00 ms  1.00 ms
├ generate    model       3  1.80 ms     0 ns   600 µs   600 µs
│ └ multiply  model       3  1.50 ms  1.50 ms   500 µs   500 µs
├ lookup      db          3   600 µs     0 ns   200 µs   200 µs
└ parse       serve       3  90.0 µs  90.0 µs  30.0 µs  30.0 µs
";
        assert_eq!(folder.answer("report trace --tree"), expected);
    });
}

#[test]
fn a_parent_may_be_later_in_the_file_missing_or_its_own_ancestor() {
    let mut timeline = Timeline::new();
    timeline.call(1, "main", 0, 900);
    timeline.call(1, "send", 100, 200).id(5);
    timeline.call(0, "task", 300, 500).parent(5);
    timeline.call(0, "step", 310, 320);
    timeline.call(1, "orphan", 600, 630).parent(77);
    timeline.poll(1, 78, "early", 700, 720);
    timeline.future(8, "loop", 0, 10).parent(8);
    in_both_formats(&timeline, |folder| {
        let expected = [
            "main",
            "main > send",
            "main > send > task",
            "main > send > task > step",
            "orphan",
            "early",
        ];
        let rows = folder.rows("report trace --tree", "path");
        assert_eq!(rows[..6], expected);
        assert_eq!(rows[6..], ["loop > loop"]);
    });
}

#[test]
fn a_chain_of_parents_past_the_limit_shares_a_row() {
    let mut timeline = Timeline::new();
    for id in 1..=5000 {
        timeline
            .future(id, "next", id * MS, (id + 1) * MS)
            .parent(id - 1);
    }
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    let outcome = folder
        .run("report trace --tree")
        .one_message(&["depth of 1000", "(other)"]);
    assert_eq!(outcome.stdout.lines().count(), 1002);
}

#[test]
fn callers_are_the_tree_upside_down() {
    let mut timeline = Timeline::new();
    timeline.call(0, "main", 0, 100 * MS);
    timeline.call(0, "cheap", 0, 20 * MS);
    (0..10).for_each(|at| _ = timeline.call(0, "io:read", at * MS, (at + 1) * MS));
    timeline.call(0, "costly", 30 * MS, 70 * MS);
    timeline.call(0, "io:read", 35 * MS, 65 * MS);
    in_both_formats(&timeline, |folder| {
        let expected = [
            "read|11|40000000",
            "read > costly|1|30000000",
            "read > costly > main|1|30000000",
            "read > cheap|10|10000000",
            "read > cheap > main|10|10000000",
        ];
        assert_eq!(
            folder.rows("report trace --callers re*", "path,calls,total_ns"),
            expected
        );
        let answer = folder.answer("report trace --callers read");
        assert!(
            answer.starts_with(
                "costly causes 75% of the time in read: 30.0 ms in 1 of its 11 calls.\n"
            ),
            "{answer}"
        );
        folder.refuses(
            "report trace --callers Raed",
            &[r#"no range is called "Raed"; the nearest names are "read""#],
        );
    });
}

#[test]
fn by_process_and_by_thread_give_a_row_for_each() {
    let folder = Folder::new();
    for (rank, work) in [(0, 30 * MS), (1, 90 * MS)] {
        let mut timeline = Timeline::of_rank(rank);
        timeline.call(0, "step", 0, 100 * MS);
        timeline.call(0, "compute", 0, work);
        timeline.call(0, "exchange", work, 99 * MS);
        folder.write(&format!("job/{rank}.pftrace"), timeline.bytes("pftrace"));
    }
    let rows = folder.rows(
        "report job --by process",
        "process,rank,thread,name,self_ns",
    );
    assert_eq!(rows[2], "app (rank 0 on node) 200|0||compute|30000000");
    assert_eq!(
        (rows.len(), &*rows[4]),
        (6, "app (rank 1 on node) 201|1||compute|90000000")
    );
    in_both_formats(&service(2, 9), |folder| {
        let expected = [
            "worker 0 1000|handle (poll)|2",
            "worker 0 1000|parse|2",
            "worker 1 1001|multiply|2",
            "|handle|2",
            "|generate|2",
            "|lookup|2",
        ];
        assert_eq!(
            folder.rows("report trace --by thread", "thread,name,calls"),
            expected
        );
    });
}

#[test]
fn percentiles_are_those_of_all_ranks_together() {
    let (folder, mut together) = (Folder::new(), Timeline::new());
    for rank in 0..3 {
        let mut timeline = Timeline::of_rank(rank);
        for call in 0..300 * (rank + 1) {
            let (start, length) = (call * MS, 1000 * (1 + rank * rank) + call * 37);
            timeline.call(0, "step", start, start + length);
            together.call(rank as usize, "step", start, start + length);
        }
        folder.write(
            &format!("job/{rank}"),
            timeline.bytes(FORMATS[rank as usize % 2]),
        );
    }
    folder.write("together", together.bytes("pftrace"));
    assert_eq!(
        folder.answer("report job --format csv"),
        folder.answer("report together --format csv")
    );
}

#[test]
fn a_site_that_is_too_short_to_time_is_pointed_out() {
    let mut timeline = Timeline::new();
    (0..1000).for_each(|at| _ = timeline.call(0, "get", at * 100, at * 100 + 30));
    (0..1000).for_each(|at| _ = timeline.call(1, "load", at * 1000, at * 1000 + 900));
    in_both_formats(&timeline, |folder| {
        folder
            .run("report trace")
            .one_message(&["src/app.rs:7: get is too short to time, at a median of 30 ns"]);
    });
}

#[test]
fn a_tree_too_says_when_recording_is_much_of_the_time() {
    let mut timeline = Timeline::new();
    for (caller, start) in [("load", 0), ("save", 50_000)] {
        timeline.call(0, caller, start, start + 50_000);
        (0..500).for_each(|at| _ = timeline.call(0, "get", start + at * 99, start + at * 99 + 80));
    }
    let outcome = Folder::with("trace", timeline.bytes("pftrace")).run("report trace --tree");
    outcome.one_message(&["1002 ranges took", "about 25%", "too short to time: 1"]);
}

#[test]
fn flags_choose_what_is_read() {
    in_both_formats(&service(4, 2), |folder| {
        let rows = |flags: &str| {
            folder.rows(
                &format!("report trace {flags}"),
                "name,calls,total_ns,self_ns",
            )
        };
        assert_eq!(rows("--domains d*"), ["lookup|4|800000|0"]);
        assert_eq!(rows("--domains -serve,-model"), ["lookup|4|800000|0"]);
        assert_eq!(
            rows("--domains db --from 10ms --to 25ms"),
            ["lookup|2|400000|0"]
        );
        // The window ends inside both.
        assert_eq!(
            rows("--domains model --from 20ms --to 21ms"),
            ["generate|1|700000|0", "multiply|1|690000|690000"]
        );
        let longer = ["handle|4|8000000|0", "handle (poll)|4|200000|200000"];
        assert_eq!(rows("--domains serve --min-duration 40µs"), longer);
        folder
            .run("report trace --domains DB")
            .one_message(&[r#"--domains keeps "DB", which matched no domain"#]);
        folder.refuses(
            "report trace --from 2s --to 1s",
            &["--from is later than --to"],
        );
        let outcome = folder.command("report trace --from 10").run_unchecked();
        assert!(
            outcome.status.code() == Some(2) && outcome.stderr.contains("needs a unit"),
            "{outcome}"
        );
    });
}

#[test]
fn a_headline_tells_what_the_rows_alone_would_hide() {
    let mut timeline = Timeline::new();
    timeline.call(0, "read", 0, 9 * MS);
    timeline.call(1, "main", 0, 2 * MS);
    timeline.call(1, "read", 0, MS);
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    let answer = folder.answer("report trace --callers read");
    assert!(
        answer.starts_with("Most of the time in read, 9.00 ms, is in calls that have no"),
        "{answer}"
    );
}

#[test]
fn a_recursion_is_caused_by_whoever_makes_its_outermost_call() {
    let mut timeline = Timeline::new();
    timeline.call(0, "main", 0, 2 * MS);
    (0..5).for_each(|depth| _ = timeline.call(0, "walk", 10 + depth, 10 + MS - depth));
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    let rows = folder.rows("report trace --callers walk", "path,calls,total_ns");
    assert_eq!(rows, ["walk|5|1000000", "walk > main|5|1000000"]);
}

#[test]
fn numbered_steps_are_one_root() {
    let mut timeline = Timeline::new();
    for step in 0..3 {
        timeline.call(
            0,
            &format!("ProfilerStep#{step}"),
            step * MS,
            step * MS + 900,
        );
        timeline.call(0, "forward", step * MS, step * MS + 500);
    }
    let folder = Folder::with("trace", timeline.bytes("json"));
    let rows = folder.rows("report trace --tree", "path,calls");
    assert_eq!(rows, ["ProfilerStep|3", "ProfilerStep > forward|3"]);
    assert_eq!(folder.rows("slowest ProfilerStep trace", "name").len(), 3);
    let callers = folder.run("report trace --callers ProfilerStep#1");
    callers.one_message(&["every ProfilerStep"]);
}
