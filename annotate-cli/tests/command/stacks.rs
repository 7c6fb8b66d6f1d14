//! `stacks`.

use annotate_trace::model::{FieldValue, Number};
use serde_json::json;

use crate::folder::{FORMATS, Folder};
use crate::timeline::{Timeline, service};

const SECOND: u64 = 1_000_000_000;

#[test]
fn the_odd_rank_of_a_killed_job_comes_first() {
    for suffix in FORMATS {
        let folder = Folder::new();
        for rank in 0..6 {
            let mut timeline = Timeline::of_rank(rank);
            let inner = if rank == 4 {
                "io:read batch"
            } else {
                "comm:barrier"
            };
            timeline
                .call(0, "step", 0, 99 * SECOND)
                .payload(17)
                .never_ends();
            timeline
                .call(0, inner, (1 + rank) * SECOND, 99 * SECOND)
                .never_ends();
            timeline.call(1, "heartbeat", 9 * SECOND, 10 * SECOND);
            folder.write(&format!("job/{rank}"), timeline.bytes(suffix));
        }
        let outcome = folder
            .run("stacks job")
            .one_message(&["job/0, job/1, job/2 and 3 more", "cut short"]);
        let expected = "\
Open when the trace ends: 6 threads in 2 distinct stacks, and 0 start/end ranges. 6 threads are silent.

1 thread: worker 0 1000 of rank 4
  name        domain  open for  source        fields
  read batch  io      ≥ 5.00 s  src/app.rs:7
  step        app     ≥ 10.0 s  src/app.rs:7  payload=17

5 threads: worker 0 1000 of rank 0, worker 0 1000 of rank 1, worker 0 1000 of rank 2 and 2 more
  name     domain            open for  source        fields
  barrier  comm    ≥ 4.00 s to 9.00 s  src/app.rs:7
  step     app               ≥ 10.0 s  src/app.rs:7  payload=17

6 threads with nothing open: worker 1 1001 of rank 0, worker 1 1001 of rank 1, worker 1 1001 of rank 2 and 3 more
  last       domain  silent for  source        fields
  heartbeat  app         ≥ 0 ns  src/app.rs:7
";
        assert_eq!(outcome.stdout, expected);
        let rows = folder.rows(
            "stacks job/4",
            "rank,name,depth,start_ns,duration_ns,unfinished",
        );
        assert_eq!(
            rows,
            [
                "4|step|0|0|10000000000|true",
                "4|read batch|1|5000000000|5000000000|true"
            ]
        );
    }
}

#[test]
fn it_tells_what_was_open_at_any_moment() {
    let folder = Folder::with("trace", service(3, 9).bytes("pftrace"));
    assert_eq!(
        folder.answer("stacks trace"),
        "No range is open when the trace ends.\n"
    );
    assert_eq!(
        folder.answer("stacks trace --to 9s"),
        folder.answer("stacks trace")
    );
    folder
        .run("stacks trace --from 1ms")
        .one_message(&["began before --from are left out"]);
    let rows = folder.rows("stacks trace --to 10.5ms", "name,duration_ns,fields");
    assert_eq!(
        rows,
        [
            r#"handle|500000|{"request":1}"#,
            "generate|200000|{}",
            "multiply|190000|{}"
        ]
    );
}

fn number(value: u64) -> FieldValue<'static> {
    FieldValue::Number(Number::Unsigned(value))
}

fn job(ranks: u64, fill: impl Fn(u64, &mut Timeline)) -> Folder {
    let folder = Folder::new();
    for rank in 0..ranks {
        let mut timeline = Timeline::of_rank(rank);
        fill(rank, &mut timeline);
        folder.write(&format!("job/{rank}"), timeline.bytes("pftrace"));
    }
    folder
}

#[test]
fn the_rank_whose_field_is_odd_comes_first_though_another_field_differs_in_all() {
    let folder = job(8, |rank, timeline| {
        let step = timeline.call(0, "step", rank * SECOND, 99 * SECOND);
        step.field("shard", number(rank)).field("epoch", number(1));
        step.field("step", number(if rank == 6 { 5 } else { 6 }));
        step.never_ends();
        (timeline.call(0, "all_reduce", 10 * SECOND, 99 * SECOND)).never_ends();
    });
    let expected = "\
Open when the trace ends: 8 threads in 1 distinct stack, and 0 start/end ranges.

8 threads: worker 0 1000 of rank 6, worker 0 1000 of rank 0, worker 0 1000 of rank 1 and 5 more
  name                       domain            open for  source        fields
  all_reduce                 app                 ≥ 0 ns  src/app.rs:7
  step                       app     ≥ 3.00 s to 10.0 s  src/app.rs:7  epoch=1
  ├ worker 0 1000 of rank 6                    ≥ 4.00 s                step=5
  └ 7 threads                        ≥ 3.00 s to 10.0 s                step=6
  ├ worker 0 1000 of rank 6                    ≥ 4.00 s                shard=6
  ├ worker 0 1000 of rank 0                    ≥ 10.0 s                shard=0
  ├ worker 0 1000 of rank 1                    ≥ 9.00 s                shard=1
  ├ worker 0 1000 of rank 2                    ≥ 8.00 s                shard=2
  ├ worker 0 1000 of rank 3                    ≥ 7.00 s                shard=3
  └ 3 threads                        ≥ 3.00 s to 6.00 s                3 other values
";
    assert_eq!(folder.run("stacks job").stdout, expected);
    assert_eq!(folder.rows("stacks job", "rank")[..3], ["6", "6", "0"]);
}

#[test]
fn start_end_ranges_show_their_own_fields_and_those_that_they_lack() {
    let mut timeline = Timeline::new();
    for id in 1..=3 {
        let request = timeline.future(id, "handle", id * SECOND, 99 * SECOND);
        request.field("route", FieldValue::Text("/")).never_ends();
        if id == 2 {
            request.field("retry", number(4));
        }
    }
    let expected = "\
Start/end ranges
  open  name    domain          open for  source        fields
     3  handle  app     ≥ 0 ns to 2.00 s  src/app.rs:7  route=\"/\"
     1  ├                       ≥ 1.00 s                retry=4
     2  └               ≥ 0 ns to 2.00 s                (no retry)
";
    let table = Folder::with("trace", timeline.bytes("json")).run("stacks trace");
    assert_eq!(table.stdout.split_once("\n\n").unwrap().1, expected);
}

/// In a job of two, no majority says which is odd.
#[test]
fn a_rank_that_is_stuck_outside_any_range_comes_first_and_idle_helpers_last() {
    for ranks in [2, 5] {
        let folder = job(ranks, |rank, timeline| {
            timeline.call(0, "step", 0, 2 * SECOND).payload(3);
            if rank == 0 {
                timeline.call(1, "log", 0, SECOND);
            }
            if rank != 1 {
                (timeline.call(0, "barrier", 9 * SECOND, 99 * SECOND)).never_ends();
            }
        });
        let answer = folder.json("stacks job");
        let expected = json!([
            {"process": "app (rank 1 on node) 201", "rank": 1, "thread": "worker 0 1000",
             "last": "step", "silent_ns": 7 * SECOND},
            {"process": "app (rank 0 on node) 200", "rank": 0, "thread": "worker 1 1001",
             "last": "log", "silent_ns": 8 * SECOND},
        ]);
        assert_eq!(answer["silent"], expected);
        assert_eq!(answer["rows"].as_array().unwrap().len() as u64, ranks - 1);
        let table = folder.run("stacks job").stdout;
        assert!(table.starts_with(answer["headline"].as_str().unwrap()));
        let groups = Vec::from_iter(table.split("\n\n").skip(1));
        let first = "\
1 thread with nothing open: worker 0 1000 of rank 1
  last  domain  silent for  source        fields
  step  app       ≥ 7.00 s  src/app.rs:7  payload=3";
        assert_eq!(groups[0], first);
        assert!(groups[1].contains("barrier") && groups[2].contains("log"));
        let earlier = folder.json("stacks job --to 5s");
        assert_eq!(earlier["silent"][0]["silent_ns"], 4 * SECOND);
    }
}

#[test]
fn an_idle_thread_of_a_pool_comes_after_those_that_are_stuck() {
    let mut timeline = Timeline::new();
    for (thread, name) in ["ab", "ba", "quick"].into_iter().enumerate() {
        timeline.call(thread, "task", 0, 10);
        if name != "quick" {
            timeline
                .call(thread, "task", SECOND, 99 * SECOND)
                .never_ends();
            timeline
                .call(thread, name, SECOND, 99 * SECOND)
                .never_ends();
        }
    }
    let answer = Folder::with("trace", timeline.bytes("pftrace")).json("stacks trace");
    let groups = answer["groups"].as_array().unwrap().iter();
    assert!(groups.map(|it| &it["silent"]).eq(&[false, false, true]));
}

#[test]
fn a_rank_that_has_had_no_range_or_left_no_trace_is_named() {
    let folder = job(4, |rank, timeline| {
        if rank != 2 {
            timeline.call(0, "init", 0, SECOND).never_ends();
        }
    });
    let table = folder.run("stacks job").stdout;
    assert!(
        table.contains("\n\n1 rank with no range yet: rank 2\n\n3 threads"),
        "{table}"
    );
    for (files, is_noted) in [("job/0 job/1 job/3", true), ("job/0 job/3", false)] {
        let notes = folder.run(&format!("stacks {files}")).stderr;
        assert_eq!(notes.contains("there is nothing of rank 2,"), is_noted);
    }
}
