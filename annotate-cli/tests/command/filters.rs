//! `--where`, `--outcome`, `--threads`, `--ranks`, `--inside` and `--during`.

use annotate_trace::model::{FieldValue, Number};
use annotate_trace::usage::Outcome;

use crate::folder::{FORMATS, Folder};
use crate::timeline::Timeline;

const MS: u64 = 1_000_000;

pub(crate) fn number(value: u64) -> FieldValue<'static> {
    FieldValue::Number(Number::Unsigned(value))
}

/// Request `n` begins at `10n` ms, takes `n + 1` ms, and has `100(n + 1)` tokens. Its status is late, and
/// its work is on another thread. The last one panics.
pub(crate) fn requests() -> Timeline {
    let mut timeline = Timeline::new();
    for (n, tenant) in (0..).zip(["acme", "globex", "acme", "acme"]) {
        let (at, id) = (n * 10 * MS, n + 1);
        let request = timeline.future(id, "http:handle", at, at + id * MS);
        request
            .field("tenant", FieldValue::Text(tenant))
            .field("tokens", number(100 * id));
        request
            .field("status", number(0))
            .late("status", number(if n == 2 { 500 } else { 200 }));
        request.ends(if n == 3 {
            Outcome::Panicked
        } else {
            Outcome::Completed
        });
        timeline
            .poll(0, id, "http:handle", at, at + 9000)
            .field("status", number(0));
        timeline.call(0, "parse", at + 1000, at + 2000);
        timeline
            .call(1, "work", at + 10_000, at + 20_000)
            .parent(id)
            .payload(n);
        let lookup = timeline.call(1, "db:lookup", at + 11_000, at + 12_000);
        if n == 0 {
            lookup.field("tenant", FieldValue::Text("shared"));
        }
    }
    timeline.call(2, "maintain", 0, 40 * MS);
    timeline
}

fn calls(folder: &Folder, flags: &str) -> String {
    let mut rows = folder.rows(&format!("report trace {flags}"), "name,calls");
    rows.sort();
    rows.join(" ").replace('|', "=")
}

#[test]
fn each_filter_keeps_its_ranges() {
    for suffix in FORMATS {
        let folder = Folder::with("trace", requests().bytes(suffix));
        for (flags, expected) in [
            (
                "--where tenant=acme",
                "handle (poll)=3 handle=3 lookup=2 parse=3 work=3",
            ),
            ("--where tenant=acme --domains db", "lookup=2"),
            (
                "--where tenant=acme --min-duration 10us --domains app",
                "work=3",
            ),
            (
                "--where status!=200",
                "handle (poll)=1 handle=1 lookup=1 parse=1 work=1",
            ),
            ("--where tokens>100 --where payload<=2", "lookup=2 work=2"),
            ("--outcome panicked", "handle=1"),
            ("--threads 1001", "lookup=4 work=4"),
            ("--threads worker*,-1001,-1002", "handle (poll)=4 parse=4"),
            ("--inside work", "lookup=4 work=4"),
            ("--inside handle --where tenant=shared", "lookup=1"),
            (
                "--during handle:1..3",
                "handle (poll)=2 handle=2 lookup=2 parse=2 work=2",
            ),
            ("--during handle:3.. --domains app", "parse=1 work=1"),
        ] {
            assert_eq!(calls(&folder, flags), expected, "{flags}");
        }
    }
}

#[test]
fn every_subcommand_passes_through_them() {
    let folder = Folder::with("trace", requests().bytes("pftrace"));
    let late = "--where status=500";
    let paths = [
        "handle",
        "handle > work",
        "handle > work > lookup",
        "handle > parse",
    ];
    assert_eq!(
        folder.rows(&format!("report trace --tree {late}"), "path"),
        paths
    );
    assert_eq!(
        folder.rows(&format!("slowest handle trace {late}"), "duration_ns"),
        ["3000000"]
    );
    assert_eq!(
        folder.rows(&format!("diff trace trace {late}"), "new_calls"),
        ["1"; 5]
    );
    assert_eq!(
        folder.rows(&format!("stacks trace --to 22ms {late}"), "name"),
        ["handle"]
    );
    assert_eq!(
        folder.rows(
            &format!("report trace --by thread --domains db {late}"),
            "calls"
        ),
        ["1"]
    );
    folder.answer(&format!("convert trace -o out.json {late}"));
    assert_eq!(folder.rows("report out.json --tree", "path"), paths);
    folder
        .run("report out.json")
        .one_message(&["--where status=500 did not keep"]);
}

#[test]
fn a_split_range_has_its_late_fields_in_every_part() {
    let events = r#"[
        {"ph":"X","pid":1,"tid":1,"name":"first","ts":0,"dur":50,"args":{"kind":"a"}},
        {"ph":"B","pid":1,"tid":1,"name":"second","ts":20},
        {"ph":"X","pid":1,"tid":1,"name":"child","ts":30,"dur":5},
        {"ph":"X","pid":1,"tid":1,"name":"child","ts":60,"dur":5},
        {"ph":"E","pid":1,"tid":1,"ts":90,"args":{"kind":"b"}}]"#;
    let rows =
        Folder::with("trace", events).rows("report trace --where kind=b", "name,calls,total_ns");
    assert_eq!(rows, ["second|1|70000", "child|2|10000"]);
}

#[test]
fn a_process_without_steps_goes_by_its_ranks_or_else_by_everyones() {
    let folder = Folder::new();
    for (pid, rank, step) in [
        (1, "(rank 0)", 10),
        (2, "(rank 1)", 20),
        (3, "(rank 0)", 0),
        (4, "", 0),
    ] {
        let mut timeline = Timeline::of(&format!("app {rank}"), pid);
        for at in 0..60 {
            timeline.call(1, "tick", at * MS, at * MS + 10);
        }
        for at in (0..3).filter(|_| step > 0) {
            timeline.call(
                0,
                &format!("step#{at}"),
                at * step * MS,
                (at + 1) * step * MS,
            );
        }
        folder.write(&format!("job/{pid}"), timeline.bytes("pftrace"));
    }
    let mut rows = folder.rows("report job --by process --during step:1", "name,calls");
    rows.sort();
    assert_eq!(
        rows,
        [
            "step#1|1", "step#1|1", "tick|10", "tick|10", "tick|20", "tick|30"
        ]
    );
    assert_eq!(
        folder.rows("report job --ranks 0 --inside tick", "calls"),
        ["120"]
    );
    folder.answer("convert job --ranks 1 -o one.pftrace");
    assert_eq!(
        folder.rows("report one.pftrace --by process", "rank"),
        ["1"; 4]
    );
    folder.refuses(
        "report job --ranks 0,2-5",
        &["no process has rank 2", "from 0 to 1"],
    );
}

#[test]
fn what_matches_nothing_gets_the_nearest_names() {
    let folder = Folder::with("trace", requests().bytes("json"));
    for (flags, parts) in [
        (
            "--where tenent=acme",
            &["no range has a field", "fields are \"tenant\""][..],
        ),
        ("--where tenant=acne", &["values are \"acme\""]),
        ("--where tenant>3", &["makes no sense", "no number"]),
        ("--where tokens=many", &["makes no sense", "is a number"]),
        ("--threads wroker", &["keeps no thread", "\"worker "]),
        ("--inside hnadle", &["names are \"handle\""]),
        ("--during hnadle:1", &["names are \"handle\""]),
        ("--during handle:4..", &["more than 4 calls"]),
        ("--by field:token", &["fields are \"tokens\""]),
        ("--rate token", &["fields are \"tokens\""]),
        ("--rate tenant", &["no number"]),
    ] {
        folder.refuses(&format!("report trace {flags}"), parts);
    }
    // That none is so is an answer.
    for flags in [
        "--where tokens>900",
        "--where status=404",
        "--outcome cancelled",
    ] {
        let outcome = folder
            .run(&format!("report trace {flags}"))
            .one_message(&["no range"]);
        assert_eq!(outcome.stdout, "The filters keep no range.\n");
    }
    folder.write("summary.csv", folder.answer("report trace --format csv"));
    folder.refuses(
        "report summary.csv --where tenant=acme",
        &["it is a summary"],
    );
}

#[test]
fn parents_in_a_circle_or_a_long_chain_are_followed_once() {
    let mut timeline = Timeline::new();
    for id in 1..=20_000 {
        timeline.future(id, "task", id, id + 1).parent(id + 1);
    }
    timeline
        .future(20_001, "root", 0, 1)
        .parent(1)
        .field("job", number(7));
    assert_eq!(
        calls(
            &Folder::with("trace", timeline.bytes("pftrace")),
            "--where job=7"
        ),
        "root=1 task=20000"
    );
}

#[test]
fn a_filter_hides_neither_an_ancestors_fields_nor_a_cause() {
    let folder = Folder::with("trace", requests().bytes("pftrace"));
    let answer = folder.answer("slowest lookup trace --inside lookup --where tokens=300");
    assert!(
        answer.contains("in handle: tenant=\"acme\" tokens=300"),
        "{answer}"
    );
    let mut timeline = Timeline::new();
    for at in 0..5 {
        let length = if at == 4 { 100 * MS } else { MS };
        timeline
            .future(at + 1, "get", at * 2 * MS, at * 2 * MS + length)
            .field("id", number(at));
    }
    timeline.call(1, "refresh", 7 * MS, 107 * MS);
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    let outcome = folder.run("slowest get trace -n 1 --where id>0");
    assert!(outcome.stdout.contains("refresh"), "{outcome}");
}

#[test]
fn what_a_filter_hides_is_not_claimed_to_be_absent() {
    let folder = Folder::with("trace", requests().bytes("pftrace"));
    let stacks = folder.json("stacks trace --inside parse --to 35ms");
    assert_eq!(stacks["silent"], serde_json::json!([]));
    assert_eq!(
        folder.json("report trace --where tenant=acme")["final"],
        false
    );
    assert_eq!(folder.json("report trace")["final"], true);
    folder
        .run("report trace --where tenant!=acm")
        .one_message(&["leaves out no value", "\"acme\""]);
    folder.refuses(
        "report trace --rate tokens --inside parse",
        &["among what the filters keep"],
    );
    folder.run("convert trace --where tenant=acme -o page.html");
    assert!(folder.read("page.html").contains("--where tenant=acme"));
}
