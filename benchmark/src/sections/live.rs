//! What `annotate record -p` and `annotate run` keep of a process that makes ranges at a steady rate.

use std::io::Write;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use annotate_tests::{Build, Outcome, Program, Running, Scratch};

use super::command::Command;
use crate::report::Report;
use crate::size::Size;

const RANGES: u64 = 10_000_000;
/// In ranges a second. No thread reaches the last.
const RATES: [u64; 4] = [2_000_000, 5_000_000, 10_000_000, 1_000_000_000];
/// The program also makes a mark every 10 ms, and those may be among the lost.
const MOST_MARKS: u64 = 2000;

pub fn run(report: &mut Report, size: Size) {
    let (command, ranges) = (Command::build(), size.of(RANGES));
    let program = Build::package("watched").args(["--release"]).bin("watched");
    let scenario = |rate: u64| ["paced".to_owned(), ranges.to_string(), rate.to_string()];

    report.heading(format_args!("record -p, {ranges} ranges"));
    let results = RATES.map(|rate| {
        let (reached, outcome) = record(&command, Program::new(&program).args(scenario(rate)));
        let (kept, lost) = (calls(&outcome.stdout), counted_losses(&outcome));
        report.row(
            per_second(reached),
            format_args!("{kept} kept, {lost} counted as lost"),
        );
        (reached, kept, lost)
    });
    let (reached, kept, lost) = results[0];
    let has_kept_pace = reached >= 0.98 * RATES[0] as f64;
    report.target(
        "nothing lost at 2 million a second",
        has_kept_pace && (kept, lost) == (ranges, 0),
    );
    let is_counted = |&(_, kept, lost): &(f64, u64, u64)| {
        (ranges..=ranges + MOST_MARKS).contains(&(kept + lost))
    };
    report.target("every loss counted", results.iter().all(is_counted));

    report.heading(format_args!("run -o, {ranges} ranges"));
    let scratch = Scratch::new();
    let (reached, seconds, outcome) = launch(
        &command,
        &scratch.join("out.pftrace"),
        &program,
        &scenario(RATES[3]),
    );
    let kept = calls(&outcome.stderr);
    report.row(per_second(reached), format_args!("{kept} kept"));
    report.row(
        "the trace and the summary, after the end",
        format_args!("{seconds:.1} s"),
    );
    report.target(
        "nothing lost at any rate",
        kept == ranges && counted_losses(&outcome) == 0,
    );
}

fn record(command: &Command, program: Program) -> (f64, Outcome) {
    let mut host = program.spawn();
    assert_eq!(host.read_line(), "ready");
    let tool = command
        .program()
        .args(["record", "-p", &host.id().to_string()])
        .spawn();
    while ask(&mut host, "backends") == "[]" {
        thread::sleep(Duration::from_millis(10));
    }
    let reached = ask(&mut host, "go").parse().unwrap();
    Program::tool("sh")
        .args(["-c", "kill -INT $0", &tool.id().to_string()])
        .run();
    (reached, tool.wait())
}

/// Also returns the seconds that the launcher took after the program's last range.
fn launch(
    command: &Command,
    trace: &Path,
    program: &Path,
    scenario: &[String],
) -> (f64, f64, Outcome) {
    let launcher = command.program().args(["run", "-o"]).args([trace, program]);
    let mut host = launcher.args(scenario).spawn();
    assert_eq!(host.read_line(), "ready");
    let (reached, ended) = (ask(&mut host, "go").parse().unwrap(), Instant::now());
    let outcome = host.wait();
    (reached, ended.elapsed().as_secs_f64(), outcome)
}

fn ask(host: &mut Running, line: &str) -> String {
    writeln!(host.stdin(), "{line}").unwrap();
    host.read_line()
}

fn per_second(ranges: f64) -> String {
    format!("{:.1} million a second", ranges / 1e6)
}

/// Those of `tick`, in a summary's table.
fn calls(table: &str) -> u64 {
    let (_, after_name) = table.split_once(" tick ").expect("a row for tick");
    after_name
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

fn counted_losses(outcome: &Outcome) -> u64 {
    let notes = outcome
        .stderr
        .lines()
        .filter(|line| line.ends_with("are left out"));
    let counts = notes.filter_map(|note| {
        note.rsplit(": ")
            .next()?
            .split(' ')
            .next()?
            .parse::<u64>()
            .ok()
    });
    counts.sum()
}
