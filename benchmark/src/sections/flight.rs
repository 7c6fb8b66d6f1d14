//! What a range costs on its way into a pool, and a pool that is drained beside the recorder.

use std::convert::identity;
use std::time::Instant;

use annotate_tests::{Program, Scratch};

use crate::callgrind::{CALLS, Extent, Profile, allocates, per_call};
use crate::launcher;
use crate::output::Output;
use crate::probe::{Probe, Recorded};
use crate::report::Report;
use crate::size::Size;

/// Enough for the first lap, in which the pool's pages are faulted in, to count for little.
const RANGES: u64 = 20_000_000;
/// Tracy keeps every range, and a trace has to be read back.
const KEPT_RANGES: u64 = 2_000_000;
const ROUNDS: u64 = 7;

fn flying(program: Program) -> Program {
    program.env("ANNOTATE_FLIGHT", "1")
}

pub fn count_instructions(report: &mut Report, _: Size) {
    let (plain, ours) = (Probe::baseline("plain"), Probe::with("annotate"));
    let with_fields = Probe::with("annotate").with_subjects("annotate-fields");
    let base = Profile::take(&plain, "tiny", CALLS, Extent::Loop, identity).instructions;
    report.heading("In the flight recorder, instructions per call");
    let profiles = [
        (&ours, "tiny", "a static name"),
        (&ours, "dynamic", "a dynamic name and a payload"),
        (&with_fields, "start_end", "an async range"),
        (&with_fields, "fields", "two numbers and a text"),
    ]
    .map(|(probe, subject, about)| {
        let profile = Profile::take(probe, subject, CALLS, Extent::Loop, flying);
        let added = per_call(profile.instructions - base);
        report.row(about, format_args!("{added:+}"));
        profile
    });
    let [fixed, dynamic] = [0, 1].map(|at| per_call(profiles[at].instructions - base));
    report.target("at most 170 for a static name", fixed <= 170);
    report.aim("at most 450 for a dynamic name", dynamic <= 450);
    // A block holds 250 of them, and taking the next is atomic.
    report.target(
        "no lock for a static name",
        profiles[0].atomics < CALLS / 20,
    );
    report.target(
        "no allocation",
        profiles.iter().all(|it| it.calls_to(allocates) == 0),
    );
}

pub fn time(report: &mut Report, size: Size) {
    let limit = Probe::baseline("limit");
    let [ours, tracy] = ["annotate", "tracy"].map(Probe::with);
    let with_fields = Probe::with("annotate").with_subjects("annotate-fields");
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let in_file = |program: Program| program.env("ANNOTATE_FLIGHT_FILE", folder.path().join("a"));
    let cases: [(_, _, _, _, &dyn Fn(Program) -> Program); 6] = [
        ("the limit", &limit, "tiny", RANGES, &identity),
        ("a static name", &ours, "tiny", RANGES, &flying),
        ("a static name, in a file", &ours, "tiny", RANGES, &in_file),
        ("a dynamic name", &ours, "dynamic", RANGES, &flying),
        ("an async range", &with_fields, "start_end", RANGES, &flying),
        ("tracy", &tracy, "tiny", KEPT_RANGES, &identity),
    ];
    let medians = size.medians(ROUNDS, &cases, |&(_, probe, subject, ranges, set_up)| {
        let ranges = size.of(ranges);
        let printed = set_up(recording(probe, subject, ranges))
            .run()
            .quiet()
            .stdout;
        [Recorded::parse(&printed).nanos / ranges as f64]
    });
    let times @ [least, fixed, _, dynamic, start_end, tracy] = medians.map(|[nanos]| nanos);
    report.heading("In the flight recorder, sustained: time per range, and its ratio to the limit");
    for ((case, ..), nanos) in cases.iter().zip(times) {
        report.row(case, format_args!("{nanos:7.1} ns {:7.2}x", nanos / least));
    }
    report.target(
        "a static name in 1.25 times the limit",
        fixed <= 1.25 * least,
    );
    report.target("a static name ahead of tracy", fixed < tracy);
    report.target(
        "a dynamic name in 3 times the limit",
        dynamic <= 3.0 * least,
    );
    report.target(
        "an async range in 3 times the limit",
        start_end <= 3.0 * least,
    );
    drained(report, size, &ours);
}

fn recording(probe: &Probe, subject: &str, ranges: u64) -> Program {
    let program = probe.program(subject);
    program.args(["record", &ranges.to_string(), "1"])
}

/// The recorder keeps buffers of its own for as long as they are the quicker way to a trace.
fn drained(report: &mut Report, size: Size, ours: &Probe) {
    let cases = [
        ("the recorder's buffers", None),
        ("a pool of 1 MiB", Some("1MiB")),
        ("a pool of 16 MiB", Some("16MiB")),
    ];
    let ranges = size.of(KEPT_RANGES);
    let medians = size.medians(ROUNDS, &cases, |&(_, pool_size)| {
        let (scratch, output) = (Scratch::new(), Output::Pftrace);
        let (file, program) = (
            scratch.join(output.file_name()),
            recording(ours, "tiny", ranges),
        );
        let began = Instant::now();
        let outcome = match pool_size {
            None => output.request(program, &file).run(),
            Some(pool_size) => launcher::run(program, pool_size, &file),
        };
        let nanos = began.elapsed().as_nanos() as f64;
        assert!(outcome.quiet().status.success());
        assert_eq!(output.count_ranges(&file), ranges);
        [nanos / ranges as f64]
    });
    report.heading(format_args!(
        "{ranges} ranges into a .pftrace, none lost: time per range, from start to exit"
    ));
    for ((case, _), [nanos]) in cases.iter().zip(medians) {
        report.row(case, format_args!("{nanos:7.1} ns"));
    }
}
