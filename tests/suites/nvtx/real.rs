//! What the real nsys records, and the handshake with the real CUPTI.

use std::collections::BTreeMap;
use std::ffi::OsString;

use annotate_tests::trace::{Kind, Number, Slice, Trace};
use annotate_tests::{Build, Nsys, NsysReport, Program, Scratch, static_program};

use crate::PROGRAM;

const TOUR: [(&str, &[&str]); 6] = [
    (
        "main",
        &[
            "default:warm up",
            "app:run",
            "model:Model::forward [math] = 2",
            "  model:层 0 [math] = 0",
            "io:load [disk] = 1",
            "    !model:loss = 0.25",
            "  model:层 1 [math] = -1",
            "io:load [disk] = 1",
            "    !model:loss = 0.25",
            "net:connect [tcp]",
            "default:wait",
            "  !default:connected",
            "default:cool down",
        ],
    ),
    ("loader", &["io:load [disk] = 18446744073709551615"]),
    ("pool 1", &["io:load [disk] = 7"]),
    ("async", &["net:request = 9"]),
    ("first poller", POLL),
    ("second poller", POLL),
];

const POLL: &[&str] = &[
    "!default:poll",
    "net:request = 9",
    "  net:launch",
    "!default:polled",
];

/// The tour's outline, with only the lines that pass the test.
fn tour_with(keep: impl Fn(&str) -> bool) -> BTreeMap<&'static str, Vec<String>> {
    let kept = |lines: &[&str]| {
        let lines = lines.iter().filter(|line| keep(line));
        Vec::from_iter(lines.map(ToString::to_string))
    };
    let threads = TOUR.into_iter().map(|(name, lines)| (name, kept(lines)));
    threads.filter(|(_, lines)| !lines.is_empty()).collect()
}

fn in_a_program() -> Vec<OsString> {
    vec![PROGRAM.into(), "tour".into()]
}

fn in_python() -> Vec<OsString> {
    let plugin = Build::package("nvtx-plugin").cdylib();
    let script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).take_tour()";
    vec!["python3".into(), "-c".into(), script.into(), plugin.into()]
}

fn assert_whole_tour(command: &[OsString]) {
    let scratch = Scratch::new();
    let file = scratch.join("tour.pftrace");
    let report = Nsys::new(&[]).env("ANNOTATE_TRACE", &file).profile(command);
    assert_eq!(report.trace.outline(), tour_with(|_| true));
    assert_eq!(Trace::read(&file).outline(), report.trace.outline());

    let counts = [
        ("app:run", 1),
        ("default:cool down", 1),
        ("default:wait", 1),
        ("default:warm up", 1),
        ("io:load", 4),
        ("model:Model::forward", 1),
        ("model:层 0", 1),
        ("model:层 1", 1),
        ("net:connect", 1),
        ("net:launch", 2),
        ("net:request", 3),
    ];
    let counts = counts.map(|(name, count)| (name.to_owned(), count));
    assert_eq!(report.stats(), counts.into());

    assert_colors_and_registration(&report);
    assert_samples(&report.trace);
    assert_async_range(&report);

    let [connect, wait] = ["connect", "wait"].map(|name| report.trace.only(name));
    assert!(Some(wait.start) < connect.end && connect.end < wait.end);
}

fn assert_colors_and_registration(report: &NsysReport) {
    for (name, color, registered) in [
        ("Model::forward", 0xFF76_B900, true),
        ("loss", 0xFFFF_0000, true),
        ("connect", 0xFF00_00FF, false),
        ("load", 0xFFB9_A3E3, true),
        ("层 0", 0xFFA3_BAC9, false),
    ] {
        let extras = report.extras_of(name)[0];
        assert_eq!((extras.color, extras.registered), (Some(color), registered));
    }
}

fn assert_samples(trace: &Trace) {
    let samples = trace.samples.iter();
    assert_eq!(
        Vec::from_iter(samples.map(|sample| (&*sample.counter, sample.value))),
        [
            ("queue", Number::Integer(3)),
            ("queue", Number::Integer(-4)),
            ("queue", Number::Float(2.5)),
            ("queue", Number::Integer(u64::MAX.into())),
            ("balance", Number::Integer((i64::MIN + 1).into())),
        ]
    );
}

/// It begins inside the first poll and ends inside the second, each on its own thread.
fn assert_async_range(report: &NsysReport) {
    let trace = &report.trace;
    let pair = |name| <[&Slice; 2]>::try_from(Vec::from_iter(trace.named(name))).unwrap();
    let (before, after) = (pair("poll"), pair("polled"));
    let whole = trace.named("request").next().unwrap();
    assert_eq!(whole.kind, Kind::StartEnd);
    assert!((before[0].start..after[0].start).contains(&whole.start));
    assert!((before[1].start..after[1].start).contains(&whole.end.unwrap()));
    assert!(whole.duration() > 30_000_000);
    assert_eq!(
        report.extras_of("request")[0].threads,
        before.map(|mark| mark.tid.unwrap())
    );
}

fn assert_triggered_by_run(command: &[OsString]) {
    let trigger = ["-c", "nvtx", "-p", "run@app", "--capture-range-end=stop"];
    let report = Nsys::new(&trigger).profile(command);
    let is_inside = |line: &str| !line.contains("warm up") && !line.contains("cool down");
    assert_eq!(report.trace.outline(), tour_with(is_inside));
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn nsys_records_all_of_a_program() {
    assert_whole_tour(&in_a_program());
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn nsys_records_all_of_a_library_that_python_loads() {
    assert_whole_tour(&in_python());
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn a_function_triggers_nsys() {
    assert_triggered_by_run(&in_a_program());
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn a_function_of_a_library_that_python_loads_triggers_nsys() {
    assert_triggered_by_run(&in_python());
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn nsys_can_exclude_domains() {
    for (option, left_out) in [
        ("--nvtx-domain-exclude=net,io", ["net:", "io:"]),
        (
            "--nvtx-domain-exclude=default,model",
            ["default:", "model:"],
        ),
    ] {
        let report = Nsys::new(&[option]).profile(in_a_program());
        let is_kept = |line: &str| !left_out.iter().any(|domain| line.contains(domain));
        assert_eq!(report.trace.outline(), tour_with(is_kept));
    }
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn a_capture_window_holds_ten_steps_on_every_thread() {
    let scratch = Scratch::new();
    let file = scratch.join("steps.json");
    let report = Nsys::new(&[])
        .env("ANNOTATE_CAPTURE", "step:10..20")
        .env("ANNOTATE_TRACE", &file)
        .profile([PROGRAM, "steps"]);

    let work = |number| format!("io:work [disk] = {number}");
    let step = |number| {
        let between = format!("!default:between = {number}");
        [format!("train:step = {number}"), work(number), between]
    };
    let mut main: Vec<_> = (10..20).flat_map(step).collect();
    main.pop();
    let helper: Vec<_> = (10..20).map(work).collect();
    let expected = BTreeMap::from([("main", main), ("left", helper.clone()), ("right", helper)]);
    for trace in [&report.trace, &Trace::read(&file)] {
        assert_eq!(trace.outline(), expected);
        assert_eq!(trace.samples.len(), 30);
    }
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn a_forked_child_has_the_right_names_and_domains() {
    let report = Nsys::new(&["--trace-fork-before-exec=true"]).profile([PROGRAM, "fork"]);
    let trace = &report.trace;
    assert_eq!(
        trace.outline()["main"],
        [
            "io:across the fork",
            "  io:work [disk] = 1",
            "child:new",
            "io:work [disk] = 2",
            "  io:work [disk] = 3",
        ]
    );
    let [parent, child] = ["across the fork", "new"].map(|name| trace.only(name).pid);
    assert_ne!(parent, child);
    let work = trace.named("work").map(|slice| slice.pid);
    assert_eq!(Vec::from_iter(work), [parent, child, parent]);
    let samples = trace
        .samples
        .iter()
        .map(|sample| (&*sample.counter, sample.pid));
    assert_eq!(
        Vec::from_iter(samples),
        [("done", parent), ("done", child), ("done", parent)]
    );
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn ranges_end_with_their_thread_and_are_heard_in_its_destructors() {
    let trace = Nsys::new(&[]).profile([PROGRAM, "thread-end"]).trace;
    let outline = trace.outline();
    let destructor = ["io:Cache::drop", "  !io:flushed"];
    assert_eq!(
        outline["forgetful"],
        ["io:left open", "default:also left open"]
    );
    assert_eq!(
        outline["caching"],
        [&["default:fill"][..], &destructor].concat()
    );
    assert_eq!(outline["silent"], destructor);
    // nsys itself would end a forgotten range with the whole run.
    let next_thread = trace.only("fill").start;
    for name in ["left open", "also left open"] {
        assert!(trace.only(name).end.unwrap() < next_thread);
    }
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn fields_of_every_type_come_back_exact() {
    let report = Nsys::new(&[]).profile([PROGRAM, "fields"]);
    let numbers = concat!(
        r#"numbers [{"big":18446744073709551615},{"small":-9223372036854775808},"#,
        r#"{"sum":0.30000000000000004},{"huge":"1.7976931348623157e+308"},{"zero":-0},"#,
        r#"{"nan":"nan"},{"low":"-inf"},{"yes":"true"},{"no":"false"}]"#,
    );
    let texts = concat!(
        r#"texts 1 [{"quoted":"\"a\" \\ 'b'\n前"},{"nul":"a␀b"},{"empty":""},"#,
        r#"{"long":"LONG"},{"shown":1.5},{"last":1}]"#,
    );
    assert_eq!(
        report.fields(),
        [
            numbers,
            &texts.replace("LONG", &"é".repeat(2048)),
            r#"with payload [{"payload":-3},{"last":"one name, two types"}]"#,
        ]
    );
    // nsys's JSON quotes a value by how it looks, so only the schemas tell the types. 17 is signed,
    // 18 unsigned, 20 a float and 76 text.
    assert_eq!(
        report.field_types().join(", "),
        "big 18, empty 76, huge 20, last 17, last 76, long 76, low 20, nan 20, no enum, nul 76, \
         payload 17, quoted 76, shown 76, small 17, sum 20, yes enum, zero 20"
    );
    let kinds = report.trace.slices.iter().map(|slice| slice.kind);
    assert_eq!(
        Vec::from_iter(kinds),
        [Kind::PushPop, Kind::StartEnd, Kind::Mark]
    );
    assert_eq!(report.stats()["io:numbers"], 1);
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn a_range_with_fields_triggers_nsys() {
    let trigger = ["-c", "nvtx", "-p", "read@io", "--capture-range-end=stop"];
    let report = Nsys::new(&trigger).profile([PROGRAM, "brief-fields"]);
    assert_eq!(
        report.fields(),
        [r#"read [{"payload":2},{"id":7},{"user":"ann"}]"#]
    );
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn the_longest_fields_lose_nothing() {
    let report = Nsys::new(&[]).profile_with_messages([PROGRAM, "longest-fields"]);
    assert!(report.outcome.stderr.contains("more than 64 KiB"));
    let apart = ('a'..='p').map(|name| format!(r#"{{"{name}":"{}"}}"#, "x".repeat(4096)));
    let joined = ('a'..='p').map(|name| format!(r#"{name}=\"{}\""#, r"\\0".repeat(4096)));
    assert_eq!(
        report.fields(),
        [
            format!("longest [{}]", Vec::from_iter(apart).join(",")),
            format!(r#"longest ["{}"]"#, Vec::from_iter(joined).join(" ")),
        ]
    );
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn a_forked_child_has_the_right_fields() {
    let report = Nsys::new(&["--trace-fork-before-exec=true"]).profile([PROGRAM, "fork-fields"]);
    assert_eq!(
        report.fields(),
        [
            r#"work [{"number":1},{"is_odd":"true"}]"#,
            r#"child {"role":"worker"}"#,
            r#"work [{"number":2},{"is_odd":"false"}]"#,
            r#"parent {"share":0.5}"#,
            r#"work [{"number":3},{"is_odd":"true"}]"#,
        ]
    );
}

/// Without a GPU nothing can subscribe to CUPTI's events, so this shows no more than that it
/// accepts the handshake and the calls.
#[test]
#[ignore = "needs the CUPTI that comes with nsys: run scripts/real-tools"]
fn cupti_12_attaches() {
    let libraries = Nsys::cupti_12();
    assert!(!libraries.is_empty(), "no libcupti.so.12 lies beside nsys");
    for cupti in libraries {
        let program = || Program::new(PROGRAM).env("NVTX_INJECTION64_PATH", &cupti);
        assert_eq!(program().arg("brief").run().quiet().stdout, "[\"nvtx\"]\n");
        program().arg("tour").run().quiet();
        let log = program().env("ANNOTATE_LOG", "1").arg("fields").run();
        assert!(log.stderr.contains("fields after the name"), "{log}");
    }
}

#[test]
#[ignore = "needs nsys and a static C library: run scripts/real-tools"]
fn a_static_program_runs_and_records_under_nsys() {
    let scratch = Scratch::new();
    let file = scratch.join("trace.json");
    let nsys = Nsys::new(&[]).env("ANNOTATE_TRACE", &file);
    let outcome = nsys.run([static_program()]);
    let messages = Vec::from_iter(
        outcome
            .stderr
            .lines()
            .filter(|line| line.contains("annotate: ")),
    );
    assert_eq!(messages.len(), 1, "{outcome}");
    assert!(messages[0].contains("statically linked"), "{outcome}");
    assert_eq!(Trace::read(&file).outline()["main"], ["io:work"]);
}
