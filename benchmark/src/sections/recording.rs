//! The time that it takes to record a range, from the first call to the end of the last flush.

use std::fs;

use annotate_tests::Scratch;

use crate::output::Output;
use crate::probe::{Probe, Recorded, numbers};
use crate::report::Report;
use crate::size::Size;

const RANGES: u64 = 2_000_000;
const ROUNDS: u64 = 7;

const BURSTS: u64 = 500;
/// A thread's buffer holds 8,192.
const RANGES_IN_BURST: u64 = 4000;

#[derive(Clone, Copy)]
pub(super) enum Destination {
    Nowhere,
    Ours(Output),
    /// A peer's own format.
    File,
    ChromeFile,
}

pub fn run(report: &mut Report, size: Size) {
    let [plain, limit] = ["plain", "limit"].map(Probe::baseline);
    let [ours, tracing, puffin, fastrace, tracy] =
        ["annotate", "tracing", "puffin", "fastrace", "tracy"].map(Probe::with);
    let cases = [
        ("plain", &plain, Destination::Nowhere),
        (
            "the limit: two reads of the counter",
            &limit,
            Destination::Nowhere,
        ),
        (
            "annotate, .pftrace",
            &ours,
            Destination::Ours(Output::Pftrace),
        ),
        (
            "annotate, .pftrace.gz",
            &ours,
            Destination::Ours(Output::PftraceGz),
        ),
        (
            "annotate, summary only",
            &ours,
            Destination::Ours(Output::Summary),
        ),
        ("annotate, JSON", &ours, Destination::Ours(Output::Json)),
        ("tracing-chrome", &tracing, Destination::ChromeFile),
        ("puffin", &puffin, Destination::File),
        ("puffin, writing nothing", &puffin, Destination::Nowhere),
        ("fastrace, writing nothing", &fastrace, Destination::Nowhere),
        ("tracy, writing nothing", &tracy, Destination::Nowhere),
    ];
    let ranges = size.of(RANGES);
    let medians = size.medians(ROUNDS, &cases, |&(_, probe, to)| {
        record(probe, "tiny", to, ranges)
    });

    let times = medians.map(|[nanos, ..]| nanos);
    let [_, least, pftrace, gzip, summary, json, chrome, ..] = times;
    let [_, _, _, [_, gzip_bytes, _], ..] = medians;
    report.heading(format_args!(
        "{ranges} ranges: time per range, its ratio to the limit, bytes per range, peak memory"
    ));
    for ((case, ..), [nanos, bytes, mib]) in cases.iter().zip(medians) {
        let ratio = nanos / least;
        report.row(
            case,
            format_args!("{nanos:7.1} ns {ratio:7.2}x {bytes:6.1} B {mib:7.1} MiB"),
        );
    }
    report.target(
        ".pftrace in at most 3 times the limit",
        pftrace <= 3.0 * least,
    );
    let peers = cases
        .iter()
        .zip(times)
        .skip_while(|(it, _)| it.1.library != "tracing");
    for ((peer, ..), nanos) in peers {
        report.target(format_args!(".pftrace ahead of {peer}"), pftrace < nanos);
    }
    report.target(".pftrace.gz in at most 6 bytes a range", gzip_bytes <= 6.0);
    report.target(
        ".pftrace.gz in at most 3 times the time of .pftrace",
        gzip <= 3.0 * pftrace,
    );
    report.target(
        "the summary in at most 3 times the limit",
        summary <= 3.0 * least,
    );
    report.target(
        format_args!(
            "JSON 10 times as fast as tracing-chrome ({:.1})",
            chrome / json
        ),
        chrome >= 10.0 * json,
    );

    two_threads(report, size, &limit, &ours);
}

/// Nanoseconds and bytes per range, and peak MiB. A run that loses a range is no measurement.
pub(super) fn record(
    probe: &Probe,
    subject: &str,
    destination: Destination,
    ranges: u64,
) -> [f64; 3] {
    let scratch = Scratch::new();
    let file = scratch.join(match destination {
        Destination::Ours(output) => output.file_name(),
        _ => "peer",
    });
    let program = probe
        .program(subject)
        .args(["record", &ranges.to_string(), "1"]);
    let program = match destination {
        Destination::Nowhere => program,
        Destination::Ours(output) => output.request(program, &file),
        Destination::File | Destination::ChromeFile => program.arg(&file),
    };
    let recorded = Recorded::parse(&program.run().quiet().stdout);
    let kept = match destination {
        Destination::Ours(output) => Some(output.count_ranges(&file)),
        Destination::ChromeFile => Some(scratch.read("peer").matches(r#""ph":"E""#).count() as u64),
        Destination::Nowhere | Destination::File => recorded.ranges,
    };
    if let Some(kept) = kept {
        assert_eq!(kept, ranges, "the ranges that {} kept", probe.library);
    }
    let bytes = fs::metadata(file).map_or(0, |file| file.len());
    let ranges = ranges as f64;
    [
        recorded.nanos / ranges,
        bytes as f64 / ranges,
        recorded.peak_mib,
    ]
}

/// The limit is there to show what the machine itself does to a second thread.
fn two_threads(report: &mut Report, size: Size, limit: &Probe, ours: &Probe) {
    let cases = [(limit, 1), (limit, 2), (ours, 1), (ours, 2)];
    let [[limit_one], [limit_two], [one], [two]] =
        size.medians(ROUNDS, &cases, |&(probe, threads)| {
            [bursts(probe, threads, size)]
        });
    report.heading(format_args!(
        "Bursts of {RANGES_IN_BURST} ranges: time per range alone, and on the slower of two threads"
    ));
    for (case, one, two) in [
        ("the limit", limit_one, limit_two),
        ("annotate, .pftrace", one, two),
    ] {
        report.row(
            case,
            format_args!("{one:7.1} ns {two:7.1} ns {:6.2}x", two / one),
        );
    }
    report.target("within 1.2 times of one thread", two <= 1.2 * one);
}

fn bursts(probe: &Probe, threads: u64, size: Size) -> f64 {
    let (scratch, output) = (Scratch::new(), Output::Pftrace);
    let file = scratch.join(output.file_name());
    let counts = [size.of(BURSTS), RANGES_IN_BURST, threads];
    let program = probe
        .program("tiny")
        .arg("bursts")
        .args(counts.map(|n| n.to_string()));
    let times = numbers(&output.request(program, &file).run().quiet().stdout);
    if probe.library == "annotate" {
        assert_eq!(output.count_ranges(&file), counts.iter().product::<u64>());
    }
    times.into_iter().fold(0.0, f64::max) / RANGES_IN_BURST as f64
}
