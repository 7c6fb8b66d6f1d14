//! What a C++ range costs under our NVTX tool, beside its cost under the real Nsight Systems.

use std::ffi::OsString;
use std::path::Path;

use annotate_tests::{Build, Nsys, Outcome, Program, Scratch, compile_nvtx_client, repository};

use super::command::Command;
use crate::callgrind::{CALLS, Extent, Profile, per_call};
use crate::report::Report;
use crate::size::Size;

/// A pool holds these, so the program never waits for the launcher.
const BURST: u64 = 300_000;
/// Over these the launcher sets the pace.
const SUSTAINED: u64 = 4_000_000;
const ROUNDS: u64 = 7;

const SUBJECTS: [(&str, &str); 3] = [
    ("registered", "a registered name"),
    ("with_keys", "with a category, a colour and a payload"),
    ("text", "a plain text"),
];

pub fn run(report: &mut Report, size: Size) {
    let scratch = Scratch::new();
    let client = scratch.join("nvtx");
    let source = repository().join("benchmark/subjects/nvtx.cpp");
    compile_nvtx_client(&source, &client, &["-O2"]);
    count_instructions(report, &client);
    time(report, size, &client);
}

fn count_instructions(report: &Report, client: &Path) {
    let tool = Build::package("annotate-nvtx").args(["--release"]).cdylib();
    let count = |subject: &str, flight: &str, calls: i64| {
        let profile = Profile::of(Extent::Process, |valgrind| {
            let program = Program::tool(valgrind[0]).args(&valgrind[1..]).arg(client);
            let program = program.args([subject, &calls.to_string()]);
            let program = program.env("NVTX_INJECTION64_PATH", &tool);
            program.env("ANNOTATE_FLIGHT", flight).run().quiet();
        });
        profile.instructions
    };
    // The difference between two runs leaves out the start and the end of the process.
    let each = |subject, flight| {
        per_call(count(subject, flight, 2 * CALLS) - count(subject, flight, CALLS))
    };
    let base = each("plain", "0");
    report.heading("Instructions added to each call, NVTX's own too: idle, and into a pool");
    for (subject, about) in SUBJECTS {
        let [idle, pooled] = ["0", "1"].map(|flight| each(subject, flight) - base);
        report.row(about, format_args!("{idle:+5} {pooled:+5}"));
    }
}

fn time(report: &mut Report, size: Size, client: &Path) {
    let command = Command::build();
    let medians = size.medians(ROUNDS, &SUBJECTS, |&(subject, _)| {
        let words = |ranges: u64| {
            [
                client.into(),
                subject.into(),
                OsString::from(ranges.to_string()),
            ]
        };
        let ours = |ranges| {
            let outcome = command.program().arg("run").args(words(ranges)).run();
            assert!(outcome.stderr.contains(&format!(" {ranges} ")), "{outcome}");
            nanos(&outcome) / ranges as f64
        };
        let burst = size.of(BURST);
        let theirs = nanos(&Nsys::new(&[]).run(words(burst))) / burst as f64;
        [theirs, ours(burst), ours(size.of(SUSTAINED))]
    });
    report.heading("Time per range: under nsys, and under annotate run in a burst and sustained");
    for ((_, about), [theirs, burst, sustained]) in SUBJECTS.iter().zip(medians) {
        let beside = |ours: f64| format!("{ours:6.1} ns {:5.2}x", ours / theirs);
        let (burst, sustained) = (beside(burst), beside(sustained));
        report.row(about, format_args!("{theirs:6.1} ns  {burst}  {sustained}"));
    }
    let [theirs, burst, sustained] = medians[0];
    for (how, ours) in [("in a burst", burst), ("sustained", sustained)] {
        let target = format!("a registered name in a fifth of its time under nsys, {how}");
        report.target(target, ours <= theirs / 5.0);
    }
}

/// The client's line is among those of nsys.
fn nanos(outcome: &Outcome) -> f64 {
    let (_, after) = outcome.stdout.split_once("took ").expect("a time");
    after.lines().next().unwrap().trim().parse().unwrap()
}
