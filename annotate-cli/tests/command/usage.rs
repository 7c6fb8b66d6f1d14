//! What the answers say of computing, waiting, allocating and failing.

use annotate_trace::model::FieldValue;
use annotate_trace::usage::Outcome;
use serde_json::{Value, json};

use crate::folder::{FORMATS, Folder, select};
use crate::timeline::Timeline;

const MS: u64 = 1_000_000;
const MEASURES: &str = "cpu_ns,self_cpu_ns,allocations,allocated_bytes,panicked,cancelled";

/// Five requests of 3 ms on thread 0. Each takes a lock, and then awaits `db`, which has no polls.
/// The last waits `for_lock` and `for_db` longer, and begins at 1 s.
fn requests(for_lock: u64, for_db: u64) -> Timeline {
    let mut timeline = Timeline::new();
    for number in 0..5 {
        let (at, id) = (600 * MS + number * 100 * MS, 1 + 2 * number);
        let [for_lock, for_db] = [for_lock, for_db].map(|it| if number == 4 { it } else { 0 });
        let (awaits, wakes) = (at + MS / 2 + for_lock, at + 5 * MS / 2 + for_lock + for_db);
        timeline.future(id, "handle", at, wakes + MS / 2).cpu(MS);
        timeline.poll(0, id, "handle", at, awaits).cpu(MS / 2);
        timeline
            .call(0, "lock", at + 1000, at + 2000 + for_lock)
            .cpu(1000);
        timeline
            .future(id + 1, "db", awaits - 1000, wakes + 1000)
            .parent(id);
        timeline
            .poll(0, id, "handle", wakes, wakes + MS / 2)
            .cpu(MS / 2);
    }
    timeline
}

fn slowest_part(timeline: &Timeline) -> Value {
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    folder.json("slowest handle trace -n 1")["rows"][0]["parts"][0].take()
}

fn meanwhile(timeline: &Timeline) -> Vec<String> {
    let found = slowest_part(timeline)["meanwhile"].take();
    Vec::from_iter(
        found
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["path"].as_str().unwrap().to_owned()),
    )
}

#[test]
fn slowest_names_the_holder_of_a_lock_before_its_other_waiters() {
    let mut timeline = requests(100 * MS, 0);
    timeline
        .call(1, "maintain", 0, 5000 * MS)
        .field("table", FieldValue::Text("users"));
    timeline.call(1, "refresh", 950 * MS, 1100 * MS).cpu(MS);
    timeline
        .call(2, "lock", 990 * MS, 1100 * MS + 1000)
        .cpu(1000);
    timeline.call(3, "ends too early", 900 * MS, 1070 * MS);
    timeline.call(4, "ends too late", 900 * MS, 1120 * MS);
    timeline.call(5, "too short", 1060 * MS, 1100 * MS);
    timeline.call(6, "a later waiter", 1010 * MS, 1101 * MS);
    let expected = r#"handle: 5 calls, of which the median took 3.00 ms.

1. 103 ms, 34.3 times the median, at 1.00 s
   part    took   median   longer  waiting  calls
   lock  100 ms  1.00 µs  +100 ms   100 ms      1
   What ended as the 100 ms wait of lock did, and may be its cause:
   meanwhile             took      cpu           ended  on             fields
   maintain > refresh  150 ms  1.00 ms  2.00 µs before  worker 1 1001  table="users"
   lock                110 ms  1.00 µs  1.00 µs before  worker 2 1002
"#;
    for suffix in FORMATS {
        let folder = Folder::with("trace", timeline.bytes(suffix));
        assert_eq!(folder.answer("slowest handle trace -n 1"), expected);
    }
}

#[test]
fn slowest_names_the_task_that_stalled_the_executor() {
    let mut timeline = requests(0, 100 * MS);
    let export = timeline.future(99, "export", 1001 * MS, 1102 * MS);
    export.field("route", FieldValue::Text("csv"));
    timeline.poll(0, 99, "export", 1001 * MS, 1102 * MS).cpu(MS);
    timeline
        .call(0, "audit", 1001 * MS + 1, 1101 * MS)
        .cpu(1000);
    timeline.future(98, "db", 1000 * MS, 1102 * MS + 1000);
    assert_eq!(meanwhile(&timeline), ["export > audit", "db"]);
    let part = slowest_part(&timeline);
    assert_eq!(part["path"], "db");
    assert_eq!(part["excess"]["waiting_ns"], 100 * MS - 2000);
    assert_eq!(
        part["meanwhile"][0]["ranges"][0]["fields"],
        json!({"route": "csv"})
    );
}

#[test]
fn a_wait_may_end_long_before_its_range_does() {
    let mut timeline = Timeline::new();
    for at in [0, 10 * MS] {
        timeline.call(0, "handle", at, at + MS).cpu(MS);
    }
    timeline.call(0, "handle", 100 * MS, 301 * MS).cpu(151 * MS);
    timeline.call(1, "holder", 90 * MS, 150 * MS);
    let expected = json!({"computing_ns": 150 * MS, "waiting_ns": 50 * MS, "is_bound": false});
    assert_eq!(slowest_part(&timeline)["excess"], expected);
    assert_eq!(meanwhile(&timeline), ["holder"]);
}

#[test]
fn a_spawned_future_without_polls_is_not_said_to_wait() {
    let mut timeline = Timeline::new();
    for (id, length) in [(1, MS), (3, MS), (5, 100 * MS)] {
        let at = id * 200 * MS;
        timeline
            .future(id, "handle", at, at + length + 4000)
            .cpu(2000);
        timeline.poll(0, id, "handle", at, at + 1000).cpu(1000);
        timeline
            .future(id + 1, "spawned", at + 2000, at + 2000 + length)
            .parent(id);
        timeline
            .poll(0, id, "handle", at + length + 3000, at + length + 4000)
            .cpu(1000);
    }
    let part = slowest_part(&timeline);
    assert_eq!(
        (&part["path"], &part["excess"]["waiting_ns"]),
        (&json!("spawned"), &Value::Null)
    );
}

#[test]
fn a_future_without_polls_is_never_said_to_compute_for_its_parent() {
    // The slow call computes for 100 ms, beside `db` or before it.
    for (db_begins, expected) in [(500, [None, None]), (100 * MS, [Some(0), Some(99 * MS)])] {
        let mut timeline = Timeline::new();
        for (id, slow) in [(1, 0), (3, 0), (5, 1)] {
            let (at, computes) = (id * 1000 * MS, 1000 + slow * 100 * MS);
            let awaits = at + if slow == 1 { db_begins } else { 500 };
            let wakes = (at + computes).max(awaits + MS + slow * 99 * MS) + MS;
            timeline
                .future(id, "handle", at, wakes + 1000)
                .cpu(computes + 1000);
            timeline
                .poll(0, id, "handle", at, at + computes)
                .cpu(computes);
            timeline
                .future(id + 1, "db", awaits, wakes + 500)
                .parent(id);
            timeline
                .poll(0, id, "handle", wakes, wakes + 1000)
                .cpu(1000);
        }
        let answer = Folder::with("trace", timeline.bytes("json")).json("slowest handle trace");
        let parts = answer["rows"][0]["parts"].as_array().unwrap();
        let db = &parts.iter().find(|it| it["path"] == "db").unwrap()["excess"];
        let in_ms = |name: &str| db[name].as_u64().map(|it| (it + MS / 2) / MS * MS);
        assert_eq!(
            ["computing_ns", "waiting_ns"].map(in_ms),
            expected,
            "{answer}"
        );
    }
}

#[test]
fn ranges_that_cross_leave_self_cpu_time_unknown() {
    let events = r#"[
        {"ph":"X","pid":1,"tid":1,"cat":"x","name":"around","ts":0,"dur":100,"tdur":40},
        {"ph":"X","pid":1,"tid":1,"cat":"x","name":"first","ts":30,"dur":50,"tdur":20},
        {"ph":"X","pid":1,"tid":1,"cat":"y","name":"second","ts":50,"dur":49,"tdur":19}]"#;
    for view in ["", "--tree"] {
        let rows = Folder::with("a.json", events)
            .rows(&format!("report a.json {view}"), "name,cpu_ns,self_cpu_ns");
        assert_eq!(
            rows,
            ["around|40000|", "first|20000|", "second|19000|19000"]
        );
    }
}

fn mixed() -> Timeline {
    let mut timeline = Timeline::new();
    for (at, outcome) in [(0, Outcome::Completed), (20 * MS, Outcome::Panicked)] {
        timeline
            .call(0, "step", at, at + 10 * MS)
            .cpu(4 * MS)
            .allocates(3, 3000)
            .ends(outcome);
        timeline
            .call(0, "read", at + MS, at + 7 * MS)
            .cpu(MS)
            .allocates(0, 0)
            .ends(Outcome::Completed);
    }
    timeline.future(1, "task", 0, MS).ends(Outcome::Cancelled);
    timeline
}

#[test]
fn every_table_and_csv_has_them() {
    for suffix in FORMATS {
        let folder = Folder::with("trace", mixed().bytes(suffix));
        let expected = [
            "8000000|6000000|6|6000|1|0",
            "2000000|2000000|0|0|0|0",
            "||||0|1",
        ];
        assert_eq!(folder.rows("report trace", MEASURES), expected);
        assert_eq!(folder.rows("report trace --tree", MEASURES), expected);
        assert_eq!(folder.rows("report trace --by process", MEASURES), expected);
        assert_eq!(
            folder.rows("report trace --callers read", MEASURES),
            [expected[1]; 2]
        );
        for view in ["", "--tree"] {
            let table = folder.answer(&format!("report trace {view}"));
            let heading = table.lines().next().unwrap();
            assert!(
                heading.ends_with("cpu  self cpu  allocs    bytes  panicked  cancelled"),
                "{table}"
            );
        }
        folder.answer("convert trace -o ranges.csv");
        let ranges = select(
            &folder.read("ranges.csv"),
            "name,cpu_ns,self_cpu_ns,allocations,outcome",
        );
        assert_eq!(
            ranges[3..],
            ["step|4000000|3000000|3|panicked", "task||||cancelled"]
        );
        let slowest = folder.answer("slowest step trace");
        assert!(
            slowest.contains("10.0 ms. 1 panicked.") && slowest.contains("1000 and panicked"),
            "{slowest}"
        );
    }
}

#[test]
fn a_table_has_no_column_that_says_nothing() {
    let mut timeline = Timeline::new();
    timeline
        .call(0, "step", 0, MS)
        .cpu(MS - 1000)
        .allocates(0, 0)
        .ends(Outcome::Completed);
    let table = Folder::with("trace", timeline.bytes("json")).answer("report trace");
    assert!(table.lines().next().unwrap().ends_with("max"), "{table}");
}

#[test]
fn a_range_that_a_window_cuts_has_none() {
    let folder = Folder::with("trace", mixed().bytes("pftrace"));
    assert_eq!(
        folder.rows(
            "report trace --to 8ms --domains app",
            "name,cpu_ns,allocations"
        )[0],
        "step||"
    );
}

#[test]
fn a_sum_that_lacks_calls_says_so() {
    let mut old = Timeline::of("app", 7);
    old.call(0, "step", 0, MS);
    let folder = Folder::with("new", mixed().bytes("pftrace"));
    folder.write("old", old.bytes("pftrace"));
    let outcome = folder
        .run("report old new")
        .one_message(&["some calls of step", "lower bounds"]);
    assert!(outcome.stdout.contains("≥ 8.00 ms"), "{outcome}");
}

#[test]
fn the_thread_durations_of_other_tools_are_cpu_time() {
    let events = r#"[
        {"ph":"X","pid":1,"tid":1,"name":"outer","ts":0,"dur":100,"tts":7,"tdur":60},
        {"ph":"B","pid":1,"tid":1,"name":"inner","ts":10,"tts":1010},
        {"ph":"E","pid":1,"tid":1,"ts":50,"tts":1015.5},
        {"ph":"X","pid":1,"tid":1,"name":"without","ts":200,"dur":10}]"#;
    let folder = Folder::with("a.json", events);
    folder.answer("convert a.json -o b.pftrace");
    for source in ["a.json", "b.pftrace"] {
        let rows = folder.rows(
            &format!("report {source}"),
            "name,cpu_ns,self_cpu_ns,panicked",
        );
        assert_eq!(
            rows,
            ["outer|60000|54500|", "inner|5500|5500|", "without|||"]
        );
    }
}

/// Runs with so many calls of `work`, and so many allocations in all.
fn allocating(old: (u64, u64), new: (u64, u64)) -> Folder {
    let folder = Folder::new();
    for (name, (calls, allocations)) in [("old", old), ("new", new)] {
        let mut timeline = Timeline::new();
        for call in 0..calls {
            let own = if call == 0 { allocations } else { 0 };
            timeline
                .call(0, "work", call * MS, call * MS + 1000)
                .allocates(own, 8 * own);
        }
        folder.write(name, timeline.bytes("pftrace"));
    }
    folder
}

#[test]
fn allocations_are_compared_exactly_but_for_what_the_number_of_calls_explains() {
    let diff = "diff old new --metric allocations";
    for (old, new, verdict) in [
        ((1000, 100_000), (1000, 100_001), "slower"),
        ((10, 0), (10, 0), "same"),
        ((10, 0), (20, 0), "same"),
        ((10, 0), (10, 10), "slower"),
        ((10, 10), (10, 0), "faster"),
        ((100, 5), (99, 5), "same"),
        ((100, 1000), (99, 1089), "slower"),
    ] {
        assert_eq!(
            allocating(old, new).rows(diff, "verdict"),
            [verdict],
            "{old:?} {new:?}"
        );
    }
    let answer = allocating((10, 0), (10, 10)).answer(diff);
    assert!(
        answer.starts_with("1 slower. work allocates more: 1 per call, not 0."),
        "{answer}"
    );
    assert!(answer.contains("from 0"), "{answer}");
}

#[test]
fn cpu_time_has_changed_if_the_quickest_the_middle_and_the_slowest_run_have() {
    for (new, verdict) in [
        ([120, 122, 160], "slower"),
        ([101, 135, 160], "inconclusive"),
    ] {
        let folder = Folder::new();
        for (side, runs) in [("old", [100, 102, 135]), ("new", new)] {
            for (hour, cpu) in (0..).zip(runs) {
                let mut timeline = Timeline::of("app", 1 + hour as u32).hours_later(hour);
                timeline.call(0, "work", 0, 500 * MS).cpu(cpu * MS);
                folder.write(&format!("{side}/{hour}"), timeline.bytes("pftrace"));
            }
        }
        assert_eq!(
            folder.rows("diff old new --metric cpu", "verdict"),
            [verdict]
        );
    }
}

#[test]
fn diff_says_what_a_metric_needs() {
    let folder = Folder::with("old", requests(0, 0).bytes("pftrace"));
    folder.refuses("diff old old --metric allocations", &["annotate::Counting"]);
    folder
        .run("diff old old --metric cpu")
        .one_message(&["left out", "cpu_ns for db", "polls"]);
    let mut new = requests(0, 0);
    new.future(99, "db", 0, MS).cpu(1);
    folder.write("new", new.bytes("pftrace"));
    let strict = |words| {
        folder
            .command(words)
            .args(["--metric", "cpu", "--strict"])
            .run_unchecked()
            .status
            .code()
    };
    assert_eq!(
        ["diff old old", "diff old new"].map(strict),
        [Some(0), Some(1)]
    );
}

/// In each step of 100 ms, all enter and leave `backward` together, and compute for these times.
fn job(computing: &[u64]) -> Value {
    let folder = Folder::new();
    for (rank, &cpu) in (0..).zip(computing) {
        let mut timeline = Timeline::of_rank(rank);
        for step in 0..20 {
            timeline
                .call(0, "backward", step * 101 * MS, (step * 101 + 100) * MS)
                .cpu(cpu * MS);
        }
        folder.write(&format!("job/{rank}"), timeline.bytes("pftrace"));
    }
    folder.json("report job --by process")
}

#[test]
fn cpu_time_finds_a_rank_that_is_slow_inside_the_range_in_which_all_wait() {
    assert_eq!(
        job(&[30, 31, 98, 29])["headline"],
        "Of 4 ranks, rank 2 is behind: it loses 1.36 s in backward."
    );
    let cannot_tell = |ranks| format!("Of {ranks} ranks, it cannot be told whether one is behind.");
    // One of two may be spinning, and one that also waits has time to spare.
    assert_eq!(job(&[30, 98])["headline"], cannot_tell(2));
    assert_eq!(job(&[10, 10, 40])["headline"], cannot_tell(3));
    for computing in [[98, 99, 30], [30, 33, 36], [99, 99, 99]] {
        assert_eq!(
            job(&computing)["headline"],
            "Of 3 ranks, none is seen to be behind."
        );
    }
}
