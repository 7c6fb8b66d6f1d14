//! What the recorder, Perfetto and nsys each make of the examples.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use annotate_tests::trace::{Kind, Number, Trace, Value};
use annotate_tests::{Nsys, Program, Scratch, Summary};

use crate::{SEARCH_SERVICE, WORD_INDEX, tree};

const RANGES: [(&str, usize); 13] = [
    ("app:build", 1),
    ("app:report", 1),
    ("app:run", 1),
    ("app:wait for workers", 1),
    ("app:work", 2),
    ("index:Index::add", 3),
    ("index:Index::commonest", 1),
    ("index:Index::find", 6),
    ("index:Index::merge", 2),
    ("index:count words", 3),
    ("io:find_files", 1),
    ("io:read_text", 4),
    ("io:walk", 3),
];

fn ranges() -> BTreeMap<String, usize> {
    RANGES.map(|(name, count)| (name.to_owned(), count)).into()
}

fn word_index(tree: &Scratch) -> [OsString; 4] {
    let [program, option, threads] = [WORD_INDEX, "--threads", "2"].map(OsString::from);
    [program, option, threads, tree.path().into()]
}

fn recording_word_index(tree: &Scratch, trace: &Path) -> Program {
    let [program, arguments @ ..] = word_index(tree);
    let program = Program::new(program).args(arguments);
    program.env("ANNOTATE_TRACE", trace)
}

/// Which worker takes which file differs from run to run, and nothing else does.
#[track_caller]
fn assert_word_index(trace: &Trace) {
    let outline = trace.outline();
    let mut merged = trace.named("Index::merge").map(|merge| merge.payload);
    let Some(Number::Integer(first)) = merged.next().unwrap() else {
        panic!("no payload in {outline:#?}")
    };
    let merges = [first, 3 - first].map(|files| format!("index:Index::merge [build] = {files}"));
    let main = [
        "app:run",
        "io:find_files [search]",
        "  io:walk [search]",
        "    io:walk [search]",
        "      io:walk [search]",
        "  app:build = 4",
        "    app:wait for workers",
        &merges[0],
        &merges[1],
        "  app:report",
        "index:Index::commonest [query]",
    ];
    let finds = ["index:Index::find [query]"; 6];
    assert_eq!(outline["main"], [&main[..], &finds].concat());

    assert!(outline.keys().eq(&["main", "worker 0", "worker 1"]));
    let mut work = Vec::new();
    for worker in ["worker 0", "worker 1"] {
        assert_eq!(outline[worker][0], "app:work");
        let files = outline[worker][1..].split(|line| line == "io:read_text [read]");
        work.extend(files.skip(1).map(|lines| lines.join(",")));
    }
    work.sort();
    let text = |bytes| format!("index:Index::add [build] = {bytes},  index:count words [build]");
    assert_eq!(work, ["!io:binary file = 1", &text(29), &text(9), &text(9)]);

    let values = |counter| {
        let samples = trace.samples.iter();
        let samples = samples.filter(|sample| sample.counter.starts_with(counter));
        Vec::from_iter(samples.map(|sample| sample.value))
    };
    let waiting = values("files waiting");
    assert!(waiting.len() == 4 && (0..4).all(|n| waiting.contains(&Number::Integer(n))));
    assert_eq!(values("distinct words")[1..], [Number::Integer(6)]);
}

#[test]
fn the_trace_and_the_summary_hold_all_of_word_index() {
    let (tree, out) = (tree(), Scratch::new());
    for name in ["words.json", "words.pftrace"] {
        let program = recording_word_index(&tree, &out.join(name));
        let summary = out.join("summary.csv");
        program.env("ANNOTATE_SUMMARY", &summary).run().quiet();
        assert_word_index(&Trace::read(out.join(name)));

        let rows = Summary::read(summary).0.into_iter();
        let calls = rows.map(|row| (format!("{}:{}", row.domain, row.name), row.calls as usize));
        assert_eq!(BTreeMap::from_iter(calls), ranges());
    }
}

#[test]
#[ignore = "needs Perfetto: run scripts/real-tools"]
fn perfetto_loads_all_of_word_index() {
    let (tree, out) = (tree(), Scratch::new());
    for name in ["words.json", "words.pftrace"] {
        recording_word_index(&tree, &out.join(name)).run().quiet();
        assert_word_index(&Trace::load_in_perfetto(out.join(name)));
    }
}

#[test]
#[ignore = "needs nsys and Perfetto: run scripts/real-tools"]
fn nsys_records_all_of_word_index_and_the_trace_agrees() {
    let (tree, out) = (tree(), Scratch::new());
    let nsys = Nsys::new(&[]).env("ANNOTATE_TRACE", out.join("words.pftrace"));
    let report = nsys.profile(word_index(&tree));
    assert_word_index(&report.trace);
    assert_eq!(report.stats(), ranges());
    assert!(report.extras.iter().all(|extras| extras.registered));
    for (name, color) in [
        ("Index::add", 0xFF76_B900),
        ("read_text", 0xFF7F_B3E6),
        ("binary file", 0xFFFF_A500),
    ] {
        assert_eq!(report.extras_of(name)[0].color, Some(color));
    }

    let loaded = Trace::load_in_perfetto(out.join("words.pftrace"));
    assert_eq!(loaded.outline(), report.trace.outline());
    assert_eq!(loaded.threads, report.trace.threads);
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn a_method_of_word_index_triggers_nsys() {
    let trigger = ["-c", "nvtx", "-p", "Index::commonest@index"];
    let nsys = Nsys::new(&[&trigger[..], &["--capture-range-end=stop"]].concat());
    let report = nsys.profile(word_index(&tree()));
    assert_eq!(report.trace.names(), ["Index::commonest"]);
}

/// There are nine requests. Six miss the cache, and search three shards each.
#[track_caller]
fn assert_search_service(trace: &Trace) {
    let wholes = |name| trace.named(name).filter(|it| it.kind == Kind::StartEnd);
    let counts = ["handle", "search", "wait_for_scanner"].map(|name| wholes(name).count());
    assert_eq!((counts, trace.named("scan").count()), ([9, 18, 18], 18));
    for poll in trace.named("handle").filter(|it| it.kind == Kind::PushPop) {
        assert!(trace.thread_of(poll).starts_with("tokio-"));
    }
}

#[test]
fn the_trace_ties_each_scan_to_its_request() {
    let (tree, out) = (tree(), Scratch::new());
    let program = Program::new(SEARCH_SERVICE).arg(tree.path());
    program
        .env("ANNOTATE_TRACE", out.join("service.json"))
        .run();
    let trace = Trace::read(out.join("service.json"));
    assert_search_service(&trace);

    let mut scans = BTreeMap::<_, Vec<_>>::new();
    for scan in trace.named("scan") {
        let search = trace.parent_of(scan);
        let request = trace.parent_of(search);
        assert_eq!(request.fields["cached"], Value::Number(Number::Bool(false)));
        scans
            .entry(request.integer("id"))
            .or_default()
            .push(search.integer("shard"));
    }
    scans.values_mut().for_each(|shards| shards.sort());
    assert_eq!(Vec::from_iter(scans.into_values()), [[0, 1, 2]; 6]);
    for wait in trace.named("wait_for_scanner") {
        assert_eq!(trace.parent_of(wait).name, "search");
    }
    let cat = trace
        .named("handle")
        .find(|it| it.fields["word"] == "cat".into());
    assert_eq!(cat.unwrap().integer("lines"), 3);
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn nsys_records_each_request_and_its_polls() {
    let tree = tree();
    let report = Nsys::new(&[]).profile([Path::new(SEARCH_SERVICE), tree.path()]);
    assert_search_service(&report.trace);
}
