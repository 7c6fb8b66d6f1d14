//! What a C++ range costs under our NVTX tool, beside its cost under the real Nsight Systems.

use std::ffi::OsString;
use std::path::Path;

use annotate_tests::{Build, Nsys, Outcome, Program, Scratch, compile_nvtx_client, repository};

use super::command::Command;
use crate::callgrind::{CALLS, Extent, Profile, per_call};
use crate::report::Report;
use crate::size::Size;

/// Four times what a pool holds, so that the time includes waiting for the launcher.
const RANGES: u64 = 2_000_000;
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
    time(report, size, &client, &scratch.join("out.pftrace"));
}

fn count_instructions(report: &Report, client: &Path) {
    let tool = Build::package("annotate-nvtx").args(["--release"]).cdylib();
    let count = |subject, flight, calls: i64| {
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

fn time(report: &mut Report, size: Size, client: &Path, trace: &Path) {
    let (command, ranges) = (Command::build(), size.of(RANGES));
    let medians = size.medians(ROUNDS, &SUBJECTS, |(subject, _)| {
        let words: [OsString; 3] = [client.into(), subject.into(), ranges.to_string().into()];
        let launcher = command.program().args(["run", "-o"]).arg(trace);
        let ours = launcher.args(&words).run();
        assert!(ours.stderr.contains(&format!(" {ranges} ")), "{ours}");
        let theirs = Nsys::new(&["--export=none"]).run(&words);
        [ours, theirs].map(|outcome| nanos(&outcome) / ranges as f64)
    });
    report.heading(format_args!(
        "{ranges} ranges, time for each: under annotate run -o, under nsys, and their ratio"
    ));
    for ((_, about), [ours, theirs]) in SUBJECTS.iter().zip(medians) {
        let ratio = ours / theirs;
        report.row(
            about,
            format_args!("{ours:7.1} ns {theirs:7.1} ns {ratio:7.2}x"),
        );
    }
    let [ours, theirs] = medians[0];
    report.target(
        "a registered name in a fifth of its time under nsys",
        ours <= theirs / 5.0,
    );
}

/// The client's line is among those of nsys.
fn nanos(outcome: &Outcome) -> f64 {
    let (_, after) = outcome.stdout.split_once("took ").expect("a time");
    after.lines().next().unwrap().trim().parse().unwrap()
}
