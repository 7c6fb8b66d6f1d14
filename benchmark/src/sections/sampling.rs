//! What `--sample` costs a program and its trace, and how long `stacks -p` takes.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use annotate_tests::{Build, Program, Scratch};

use super::command::{Command, timed};
use crate::report::Report;
use crate::size::Size;

/// Each takes about a millisecond.
const ROUNDS: u64 = 700;

pub fn run(report: &mut Report, size: Size) {
    let (command, scratch) = (Command::build(), Scratch::new());
    let subject = Build::package("watched").args(["--release"]).bin("sampled");
    let seconds = slowdown(report, size, &command, &subject, &scratch);

    report.heading("Two busy threads: the trace, and the peak memory of run --sample");
    let trace = scratch.join("trace.pftrace");
    let [(_, short), (megabytes, long)] = [6.0, 60.0].map(|length| {
        let rounds = (size.of((length / seconds * size.of(ROUNDS) as f64) as u64)).to_string();
        // With no ranges, all of the trace is samples.
        let words = [
            "run",
            "--sample",
            "-o",
            trace.to_str().unwrap(),
            "--",
            "sh",
            "-c",
        ];
        let script = format!("ANNOTATE_RUN= exec \"$0\" callers {rounds} 2");
        let began = Instant::now();
        let (_, [_, mib]) = command.measure(&[&words[..], &[&script]].concat(), &subject);
        let (took, megabytes) = (
            began.elapsed().as_secs_f64(),
            fs::metadata(&trace).unwrap().len() as f64 / 1e6,
        );
        report.row(
            format_args!("{took:.0} s"),
            format_args!("{megabytes:5.2} MB {mib:5.1} MiB"),
        );
        (megabytes * 60.0 / took, mib)
    });
    report.target(
        "under 10 MB a minute, and within 4 MiB of each other",
        megabytes < 10.0 && long < short + 4.0,
    );

    let mut host = Program::new(&subject)
        .args(["deadlock", "1000"])
        .timeout(Duration::from_secs(600))
        .spawn();
    host.read_line();
    let (seconds, outcome) =
        timed(
            command
                .program()
                .args(["stacks", "-p", &host.id().to_string()]),
        );
    assert!(outcome.stdout.contains("sampled::nap"), "{outcome}");
    report.heading("stacks -p");
    report.row("1,000 blocked threads", format_args!("{seconds:4.2} s"));
    report.target("under 2 s", seconds < 2.0);
    host.wait();
}

/// Returns the seconds of a plain run.
fn slowdown(
    report: &mut Report,
    size: Size,
    command: &Command,
    subject: &Path,
    scratch: &Scratch,
) -> f64 {
    let cores = std::thread::available_parallelism().unwrap().get();
    let launchers: [(&str, &dyn Fn() -> Program); 3] = [
        ("by itself", &|| Program::tool("env")),
        ("annotate run --sample", &|| {
            command.program().args(["run", "--sample", "--"])
        }),
        ("perf record --call-graph dwarf", &|| {
            Program::tool("perf")
                .args("record -o perf.data -e cpu-clock:u -F 911 --call-graph dwarf --".split(' '))
        }),
    ];
    let [plain, _] = [1, cores].map(|threads| {
        let seconds = size.medians(71, &launchers, |(_, launcher)| {
            let words = [
                "callers",
                &size.of(ROUNDS).to_string(),
                &threads.to_string(),
            ];
            let outcome = launcher()
                .arg(subject)
                .args(words)
                .current_dir(scratch.path())
                .run();
            [outcome.stdout.trim().parse::<f64>().unwrap()]
        });
        let [[plain], [ours], _] = seconds;
        report.heading(format_args!(
            "Busy threads on {threads} of {cores} cores: the program's own time"
        ));
        for ((case, _), [seconds]) in launchers.iter().zip(seconds) {
            report.row(
                case,
                format_args!("{seconds:5.3} s {:+5.1}%", 100.0 * (seconds / plain - 1.0)),
            );
        }
        report.target("at most 3% slower", ours <= 1.03 * plain);
        plain
    });
    plain
}
