//! What a trace shows of the range that caused another.

use std::collections::HashMap;
use std::fs;

use annotate_tests::trace::{Kind, Slice, query};
use annotate_tests::{Program, Summary, repository};

use crate::case::{Case, OPTIMISED_RECORDER, numbers};

cases! {
    ours: memory_does_not_grow_with_the_tasks;
    perfetto: each_rule_gives_its_parent, interleaved_requests_keep_their_children;
}

cases! {
    only with "needs Perfetto: run scripts/real-tools": the_sql_in_the_manual_finds_the_children;
}

fn each_rule_gives_its_parent(case: &Case) {
    case.scenario("parents").run().quiet();
    let trace = case.trace();
    for (child, parent) in [
        ("by default", "outer"),
        ("given", "ended"),
        ("given to a mark", "ended"),
        ("asked in a key", "outer"),
        ("without_polls", "outer"),
        ("in a future without polls", "outer"),
        ("under newer", "newer"),
        ("under pushed", "pushed"),
        ("under buried", "buried"),
    ] {
        assert_eq!(trace.parent_of(trace.only(child)).name, parent, "{child}");
    }
    for name in ["orphan", "start given none", "implied"] {
        assert_eq!(trace.only(name).parent, None, "{name}");
    }
    assert_eq!(trace.only("given none").parent, Some(0));
    assert_eq!(
        [trace.only("implied").id, trace.only("above").id],
        [None; 2]
    );
}

fn interleaved_requests_keep_their_children(case: &Case) {
    let program = case.scenario("requests 1000");
    program.env("ANNOTATE_SUMMARY", "app.csv").run().quiet();
    let trace = case.trace();
    let with_id = trace
        .slices
        .iter()
        .filter_map(|slice| Some((slice.id?, slice)));
    let by_id: HashMap<u64, &Slice> = with_id.clone().collect();
    assert_eq!(by_id.len(), with_id.count(), "no two share an id");

    let summary = Summary::read(case.scratch.join("app.csv"));
    for (name, kind, count, parent_name, parent_kind) in [
        ("query", Kind::StartEnd, 2000, "handle", Kind::StartEnd),
        ("outlives", Kind::StartEnd, 1000, "handle", Kind::StartEnd),
        ("job", Kind::PushPop, 1000, "send", Kind::PushPop),
    ] {
        assert_eq!(trace.named(name).count(), count);
        for child in trace.named(name) {
            let parent = by_id[&child.parent.unwrap()];
            assert_eq!(
                (child.kind, &*parent.name, parent.kind),
                (kind, parent_name, parent_kind)
            );
            assert_eq!(child.integer("id"), parent.integer("id"));
            assert_eq!(
                name == "outlives",
                child.kind == Kind::StartEnd && child.end > parent.end
            );
        }
        let total: i64 = trace.named(name).map(Slice::duration).sum();
        assert_eq!(total, summary.only(name).total_ns, "the lengths of {name}");
    }
    for poll in trace.named("handle").filter(|it| it.kind == Kind::PushPop) {
        assert_eq!(
            by_id[&poll.parent.unwrap()].integer("id"),
            poll.integer("id")
        );
    }
}

fn the_sql_in_the_manual_finds_the_children(case: &Case) {
    let manual = fs::read_to_string(repository().join("docs/fields.md")).unwrap();
    let (_, rest) = manual.split_once("```sql\n").unwrap();
    let sql = rest.split_once("```").unwrap().0;
    let sql = sql.replace("debug.", if case.is_json() { "args." } else { "debug." });

    case.scenario("requests 50").run().quiet();
    let trace = case.trace();
    let requests = trace.named("handle").filter(|it| it.kind == Kind::StartEnd);
    let slowest = requests.max_by_key(|it| it.duration()).unwrap();
    let children = trace
        .slices
        .iter()
        .filter(|it| it.parent == slowest.id && it.name != "handle");
    let expected = children.map(|it| (slowest.integer("id") as i64, &*it.name, it.duration()));

    let [rows] = query(case.path("app"), [&sql]);
    let found = rows.iter().map(|row| {
        let integer = |column: &str| row[column].as_i64().unwrap();
        (
            integer("request"),
            row["name"].as_str().unwrap(),
            integer("dur"),
        )
    });
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
    assert_eq!(rows.len(), 3);
}

fn memory_does_not_grow_with_the_tasks(case: &Case) {
    std::os::unix::fs::symlink("/dev/null", case.path("app")).unwrap();
    let [few, many] = ["20000", "200000"].map(|tasks| {
        let program = Program::new(&*OPTIMISED_RECORDER).args(["many-tasks", tasks]);
        numbers::<u64>(&case.traced(program).run().quiet().stdout)[0]
    });
    assert!(many < few + 2048, "{few} KiB, and then {many}");
}
