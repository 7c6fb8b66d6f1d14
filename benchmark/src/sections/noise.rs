//! How often `annotate diff` calls a change in runs of one unchanged program, and finds a planted one.

use std::fs;

use annotate_tests::{Build, Program, Scratch};

use super::command::Command;
use crate::report::Report;
use crate::size::Size;

/// For each number of runs on a side.
const COMPARISONS: u64 = 40;

pub fn run(report: &mut Report, size: Size) {
    let command = Command::build();
    let example = Build::package("annotate-examples")
        .args(["--release"])
        .bin("word-index");
    report.heading("word-index against itself: rows called slower or faster. Against its planted regression: found");
    for runs in [1, 3, 5] {
        let (mut rows, mut false_alarms, mut found) = (0, 0, 0);
        for _ in 0..size.of(COMPARISONS) {
            let scratch = Scratch::new();
            // All old runs come first, as they do when a change is tried.
            for (side, fault) in [("old", ""), ("same", ""), ("slower", "regression")] {
                fs::create_dir(scratch.join(side)).unwrap();
                for run in 0..runs {
                    let summary = scratch.join(format!("{side}/{run}.csv"));
                    Program::new(&example)
                        .env("PLANT", fault)
                        .env("ANNOTATE_SUMMARY", summary)
                        .run();
                }
            }
            let [same, slower] = ["same", "slower"].map(|side| {
                let diff = command
                    .program()
                    .args(["diff", "old", side, "--format=csv"]);
                diff.current_dir(scratch.path()).run().stdout
            });
            rows += same.lines().skip(1).count();
            false_alarms += same
                .lines()
                .skip(1)
                .filter(|row| !row.ends_with(",same"))
                .count();
            found += u64::from(
                slower
                    .lines()
                    .any(|row| row.contains(",count words,") && row.ends_with(",slower")),
            );
        }
        let comparisons = size.of(COMPARISONS);
        report.row(
            format_args!("{runs} on each side"),
            format_args!("{false_alarms} of {rows}; {found} of {comparisons}"),
        );
        report.target(
            "false alarms in at most 1% of the rows",
            100 * false_alarms <= rows,
        );
    }
}
