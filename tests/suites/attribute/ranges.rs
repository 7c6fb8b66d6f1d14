//! The names, domains, keys, nesting and extent of the ranges that annotated code records.

use annotate_tests::trace::{Kind, Number, Slice, Trace};
use annotate_tests::{Lab, Profiler, Program, Scratch};

fn scenario(name: &str) -> Program {
    Program::new(env!("CARGO_BIN_EXE_attribute")).arg(name)
}

/// The trace of a run, and what it printed.
fn record(program: Program) -> (Trace, String) {
    let scratch = Scratch::new();
    let path = scratch.join("trace.json");
    let output = program.env("ANNOTATE_TRACE", &path).run().quiet().stdout;
    (Trace::read(path), output)
}

fn trace(name: &str) -> Trace {
    record(scenario(name)).0
}

/// `domain:name@depth category` of each slice.
fn outline(trace: &Trace) -> Vec<String> {
    let line = |Slice {
                    domain,
                    name,
                    depth,
                    category,
                    ..
                }: &Slice| {
        let category = category.as_deref().unwrap_or("-");
        format!("{domain}:{name}@{depth} {category}")
    };
    trace.slices.iter().map(line).collect()
}

#[track_caller]
fn assert_covers(outer: &Slice, inner: &Slice) {
    let ends_later = outer.end.unwrap() >= inner.end.unwrap_or(inner.start);
    assert!(
        outer.start <= inner.start && ends_later,
        "{outer:?} around {inner:?}"
    );
}

#[test]
fn blocks_name_their_methods() {
    let expected = [
        "Wrapper::match",
        "type::sides",
        "Shape::sides",
        "Shape::corners",
        "Shape::erased",
        "Blanket::any",
        "given::literal",
        "whole 1",
        "a + b",
        "constant::member",
        "{braces}",
    ];
    assert_eq!(trace("names").names(), expected);
}

#[test]
fn a_method_annotated_alone_finds_its_prefix() {
    let expected = [
        "Model::inherent",
        "nested",
        "Model::awaited",
        "Model::boxed",
        "Model::required",
        "Layer::provided",
        "Any::blanket",
        "free",
    ];
    assert_eq!(trace("lone-methods").names(), expected);
}

#[test]
fn an_inner_attribute_overrides_the_block_key_by_key() {
    let trace = trace("merging");
    let expected = [
        "model:Model::plain@0 block",
        "model:Model::own_category@1 own",
        "alias:Model::aliased@0 block",
        "model:whole@2 block",
        "model:Model::not_applied@3 block",
        "opt-in:Model::chosen@0 -",
    ];
    assert_eq!(outline(&trace), expected);
    assert_eq!(
        trace.only("Model::own_category").payload,
        Some(Number::Integer(7))
    );
}

#[test]
fn a_module_hands_down_keys_that_mean_what_they_did_where_written() {
    let expected = [
        "outside:free@0 outside",
        "outside:Thing::method@0 outside",
        "outside:Renamed::renamed@0 inside",
        "outside:Shape::provided@0 outside",
        "outside:deep@0 outside",
        "own:own@0 outside",
    ];
    assert_eq!(outline(&trace("modules")), expected);
}

#[test]
fn each_macro_records_its_kind_of_event() {
    let trace = trace("macros");
    let slices = trace.slices.iter();
    let found: Vec<_> = slices
        .map(|it| (&*it.domain, &*it.name, it.kind, it.payload))
        .collect();
    let expected = [
        ("io", "block", Kind::PushPop, Some(Number::Integer(-1))),
        ("io", "request 1", Kind::StartEnd, Some(Number::Float(0.5))),
        ("io", "expression", Kind::PushPop, None),
        (
            "io",
            "inside",
            Kind::Mark,
            Some(Number::Integer(u64::MAX.into())),
        ),
        ("io", "inner block", Kind::PushPop, None),
        ("default", "after", Kind::Mark, None),
    ];
    assert_eq!(found, expected);
    assert_eq!(trace.only("block").category.as_deref(), Some("kind"));
    assert_eq!(
        [
            trace.only("expression").depth,
            trace.only("inner block").depth
        ],
        [1, 1]
    );
    assert_covers(trace.only("block"), trace.only("after"));
    assert_covers(trace.only("expression"), trace.only("inside"));
    assert!(trace.only("request 1").end.unwrap() <= trace.only("after").start);

    let samples: Vec<_> = trace
        .samples
        .iter()
        .map(|it| (&*it.counter, it.value))
        .collect();
    assert_eq!(
        samples,
        [
            ("sum io", Number::Integer(3)),
            ("ratio default", Number::Float(0.25))
        ]
    );
}

#[test]
fn a_range_is_from_the_line_of_its_name() {
    let (trace, expected) = record(scenario("sources"));
    let found: Vec<_> = trace
        .slices
        .iter()
        .map(|it| it.source.as_deref().unwrap())
        .collect();
    assert_eq!(found, expected.lines().collect::<Vec<_>>());
}

#[test]
fn keys_are_evaluated_once_and_only_if_heard() {
    assert_eq!(scenario("laziness").run().quiet().stdout, "");
    assert_eq!(
        record(scenario("laziness").env("ANNOTATE_DOMAINS", "-keys")).1,
        ""
    );
    assert_eq!(
        record(scenario("laziness").env("ANNOTATE_PAUSED", "1")).1,
        ""
    );

    let (trace, output) = record(scenario("laziness"));
    assert_eq!(output, "name\nformatted\npayload\nmark\ncounter\n");
    assert_eq!(trace.names(), ["loud", "mark"]);
}

/// What a profiler's stand-in is told in a scenario.
fn calls(profiler: Profiler, name: &str) -> Vec<String> {
    let lab = Lab::new().under(profiler).mode("nvtx-details");
    lab.program(env!("CARGO_BIN_EXE_attribute"))
        .arg(name)
        .run()
        .quiet();
    lab.calls().lines()
}

#[test]
fn each_form_of_colour_reaches_the_profiler() {
    let expected = [
        "push Block::named (registered, color ff663399)",
        "pop Block::named",
        "push Block::text (registered, color ff00a0ff)",
        "pop Block::text",
        "mark number (registered, color ff000001)",
    ];
    assert_eq!(calls(Profiler::Nsys, "colors"), expected);
}

#[test]
fn a_stream_reaches_the_profiler() {
    let expected = [
        "start launch (stream 0x10)",
        "mark queued (stream 0x10)",
        "end launch",
    ];
    assert_eq!(calls(Profiler::Msprof, "streams"), expected);
}

#[test]
fn capture_is_open_for_exactly_the_range() {
    let (trace, _) = record(scenario("capture").env("ANNOTATE_PAUSED", "1"));
    assert_eq!(
        trace.names(),
        ["window", "inside", "async_window", "waiting"]
    );
    assert!(trace.slices.iter().all(|slice| !slice.unfinished));
}

#[test]
fn async_ranges_run_from_the_first_poll_to_completion() {
    let trace = trace("awaits");
    let runs: Vec<_> = trace
        .slices
        .split_inclusive(|slice| slice.name == "done")
        .collect();
    let forms = [
        "native",
        "tail",
        "pinned",
        "boxed",
        "Above::call",
        "Below::call",
    ];
    assert_eq!(runs.len(), 2 * forms.len());
    let (spans, polled) = runs.split_at(forms.len());

    for (form, run) in forms.iter().zip(spans) {
        let [_, range, first, _, second, done] = run else {
            panic!("{form}: {run:#?}")
        };
        assert_eq!((&*range.name, range.kind), (*form, Kind::StartEnd));
        assert_covers(range, first);
        assert_covers(range, second);
        assert!(range.end.unwrap() <= done.start);
    }
    for (form, run) in forms.iter().zip(polled) {
        let [_, range, poll_1, first, waiting, poll_2, second, _] = run else {
            panic!("{form}: {run:#?}")
        };
        assert_eq!((&*range.name, range.kind), (*form, Kind::StartEnd));
        for (poll, half) in [(poll_1, first), (poll_2, second)] {
            assert_eq!(
                (&*poll.name, poll.kind, poll.tid),
                (*form, Kind::PushPop, half.tid)
            );
            assert_eq!((poll.depth, half.depth), (0, 1));
            assert_covers(range, poll);
        }
        assert_ne!(poll_1.tid, poll_2.tid);
        assert!(poll_1.end.unwrap() <= waiting.start);
    }
}

#[test]
fn async_ranges_end_on_cancellation_and_unwinding() {
    let trace = trace("endings");
    assert_eq!(
        trace.names(),
        [
            "cancelled",
            "cancelled",
            "dropped",
            "unwinds",
            "unwinds",
            "caught"
        ]
    );
    for (name, next) in [("cancelled", "dropped"), ("unwinds", "caught")] {
        assert!(
            trace
                .named(name)
                .all(|slice| slice.end.unwrap() <= trace.only(next).start)
        );
    }
    assert_eq!(trace.slices[0].payload, Some(Number::Integer(3)));
}
