//! A client's events go wherever the library's own do, and obey the same variables.

use std::fs;

use annotate_tests::trace::{Number, Trace};
use annotate_tests::{Lab, PoolReader, Profiler, Program, Scratch, Summary};
use annotate_trace::encoder::{Encoder, TraceOptions};

use crate::{CLIENT, hosted, record, samples, scenario};

#[test]
fn with_nothing_listening_the_tool_prints_and_writes_nothing() {
    let scratch = Scratch::new();
    scenario("small").current_dir(scratch.path()).run().quiet();
    assert_eq!(scratch.names(), [""; 0]);
}

#[test]
fn the_summary_takes_a_range_of_another_domain_out_of_self_time() {
    let scratch = Scratch::new();
    let path = scratch.join("summary.csv");
    scenario("small")
        .env("ANNOTATE_SUMMARY", &path)
        .run()
        .quiet();
    let summary = Summary::read(path);
    let [step, read] = ["step", "read"].map(|name| summary.only(name));
    assert_eq!(step.self_ns, step.total_ns - read.total_ns);
    assert_eq!(summary.calls(), 3);
}

#[test]
fn annotate_domains_chooses_among_a_clients_domains() {
    let names = |domains| {
        record(scenario("small").env("ANNOTATE_DOMAINS", domains))
            .names()
            .join(" ")
    };
    assert_eq!(names("io"), "read request");
    assert_eq!(names("-io"), "step half");
}

#[test]
fn a_range_of_any_kind_opens_and_closes_the_capture_window() {
    for how in ["text", "numbered", "registered", "start"] {
        let trace = record(
            scenario("steps")
                .arg(how)
                .env("ANNOTATE_CAPTURE", "step:1..3"),
        );
        let seen = trace.slices.iter().map(|it| (&*it.name, it.payload));
        let number = |number| Some(Number::Integer(number));
        let expected = [
            ("step", None),
            ("inside", number(1)),
            ("step", number(2)),
            ("step", None),
            ("inside", number(2)),
        ];
        assert_eq!(Vec::from_iter(seen), expected, "{how}");
    }
}

#[test]
fn the_tool_never_attaches_to_itself() {
    for backends in ["auto", "nvtx", "nvtx,roctx"] {
        let (scratch, client) = (Scratch::new(), scenario("small"));
        let path = scratch.join("trace.json");
        let client = client.env("ANNOTATE_BACKEND", backends);
        client.env("ANNOTATE_TRACE", &path).run();
        assert_eq!(
            Trace::read(path).names(),
            ["step", "read", "half", "request"]
        );
    }
}

/// What the flight recorder holds once the client has failed.
fn fly(client: Program) -> Trace {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let [flight, path] = ["app.flight", "app.pftrace"].map(|name| folder.path().join(name));
    let client = client.arg("fail").env("ANNOTATE_FLIGHT", "4M");
    let outcome = client.env("ANNOTATE_FLIGHT_FILE", &flight).run_unchecked();
    assert_eq!(outcome.status.code(), Some(3), "{outcome}");

    let pool = &fs::read(flight).unwrap()[..];
    let reader = PoolReader::open(pool).unwrap();
    let mut encoder = Encoder::new(&path, reader.process(), TraceOptions::default());
    reader.snapshot(pool, None, encoder.format()).unwrap();
    encoder.finish();
    encoder.take(|bytes| fs::write(&path, bytes).unwrap());
    Trace::read(path)
}

/// Pushes and pops have a way of their own to a pool.
#[test]
fn the_flight_recorder_holds_what_a_trace_does() {
    for (words, capture) in [
        ("every-call", ""),
        ("payloads", ""),
        ("counters", ""),
        ("pytorch", ""),
        ("thread-names", ""),
        ("wrong-ends", ""),
        ("steps text", "step:1..4"),
        ("steps registered", "step:1..4"),
    ] {
        let client = || scenario(words).env("ANNOTATE_CAPTURE", capture);
        let (flown, recorded) = (fly(client()), record(client()));
        let rest = |trace: &Trace| {
            let slices = trace.slices.iter();
            let slices = slices.map(|it| (it.unfinished, it.fields.get("torch").cloned()));
            (Vec::from_iter(slices), samples(trace))
        };
        assert_eq!(flown.outline(), recorded.outline(), "{words}");
        assert_eq!(rest(&flown), rest(&recorded), "{words}");
    }
}

fn calls_under(profiler: Profiler) -> Vec<String> {
    let lab = Lab::new().under(profiler);
    hosted(lab.program(CLIENT)).arg("small").run().quiet();
    lab.calls().lines()
}

#[test]
fn ranges_reach_roctx() {
    assert_eq!(
        calls_under(Profiler::Rocprofv3),
        [
            "push step",
            "push io:read",
            "mark half",
            "pop io:read",
            "mark io:request (start)",
            "mark io:request (end)",
            "pop step",
        ]
    );
}

#[test]
fn ranges_reach_mstx() {
    assert_eq!(
        calls_under(Profiler::Msprof),
        [
            "start step",
            "start io/read",
            "mark half",
            "end io/read",
            "start io/request",
            "end io/request",
            "end step",
        ]
    );
}
