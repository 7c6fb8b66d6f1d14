//! What fields, parents and `skip(inline)` cost.

use std::convert::identity;

use annotate_tests::{Program, Scratch};

use super::recording::{self, Destination};
use crate::callgrind::{CALLS, Extent, Profile, allocates, formats, per_call};
use crate::output::Output;
use crate::probe::Probe;
use crate::report::Report;
use crate::size::Size;

const RANGES: u64 = 1_000_000;
const ROUNDS: u64 = 7;

/// Each one's name in the probe, and in the report.
const SUBJECTS: [(&str, &str); 4] = [
    ("fields", "two numbers and a text"),
    ("parent", "parent = current()"),
    ("current", "current() alone"),
    ("record", "bind, and record! at the end"),
];

pub fn count_instructions(report: &mut Report, _: Size) {
    let plain = Probe::baseline("plain");
    let [ours, disabled] =
        ["annotate", "annotate-disable"].map(|it| Probe::with(it).with_subjects("annotate-fields"));
    let idle = |probe, subject, calls| Profile::take(probe, subject, calls, Extent::Loop, identity);
    let base = idle(&plain, "tiny", CALLS).instructions;

    report.heading("Instructions per call: idle, and with `disable`");
    let added = SUBJECTS.map(|(subject, about)| {
        let [idle, disabled] = [&ours, &disabled].map(|probe| idle(probe, subject, CALLS));
        assert_eq!(idle.calls_to(formats), 0);
        let [idle, disabled] = [idle, disabled].map(|it| per_call(it.instructions - base));
        report.row(about, format_args!("{idle:+3} {disabled:+3}"));
        (idle, disabled)
    });
    report.target("at most 10", added.iter().all(|it| it.0 <= 10));
    report.target("0 with `disable`", added.iter().all(|it| it.1 == 0));

    report.heading("Recording to .pftrace, instructions per call on the program's thread");
    let recorded = SUBJECTS.map(|(subject, about)| {
        let scratch = Scratch::new();
        let file = scratch.join(Output::Pftrace.file_name());
        let set_up = |program: Program| Output::Pftrace.request(program, &file);
        let profile = Profile::take(&ours, subject, CALLS, Extent::Loop, set_up);
        report.row(
            about,
            format_args!("{:+}", per_call(profile.instructions - base)),
        );
        profile
    });
    let three_fields = per_call(recorded[0].instructions - base);
    report.target("at most 500 for three fields", three_fields <= 500);
    // Those of the warm-up are counted too.
    report.target(
        "no allocation for fields",
        recorded[0].calls_to(allocates) < CALLS / 100,
    );

    report.heading("Idle, instructions of the hot loop");
    let [plain, skipping] = [&plain, &ours].map(|probe| idle(probe, "hot_loop", 1).instructions);
    let ratio = skipping as f64 / plain as f64;
    report.row("skip(inline), over plain", format_args!("{ratio:.3}x"));
    report.target("within 5%", ratio <= 1.05);
}

pub fn time(report: &mut Report, size: Size) {
    let ours = Probe::with("annotate").with_subjects("annotate-fields");
    let tracing = Probe::with("tracing").with_subjects("tracing-fields");
    let cases = [
        (
            "annotate, .pftrace",
            &ours,
            Destination::Ours(Output::Pftrace),
        ),
        ("annotate, JSON", &ours, Destination::Ours(Output::Json)),
        ("tracing-chrome", &tracing, Destination::ChromeFile),
    ];
    let ranges = size.of(RANGES);
    let medians = size.medians(ROUNDS, &cases, |&(_, probe, to)| {
        recording::record(probe, "fields", to, ranges)
    });
    report.heading(format_args!(
        "{ranges} ranges with two numbers and a text: time and bytes per range"
    ));
    for ((case, ..), [nanos, bytes, _]) in cases.iter().zip(medians) {
        report.row(case, format_args!("{nanos:7.1} ns {bytes:6.1} B"));
    }
    let [[pftrace, ..], _, [chrome, ..]] = medians;
    let ratio = chrome / pftrace;
    report.target(
        format_args!(".pftrace 10 times as fast as tracing-chrome ({ratio:.1})"),
        ratio >= 10.0,
    );
}
