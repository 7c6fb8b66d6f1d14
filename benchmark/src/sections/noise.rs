//! How often `annotate diff` calls a change in runs of one unchanged program, and finds a real one.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, hint, thread};

use annotate_tests::{Build, Program, Scratch, repository};

use super::command::Command;
use crate::report::Report;
use crate::size::Size;

/// For each number of runs on a side.
const COMPARISONS: u64 = 40;
/// Enough rows to tell one in 500.
const BUSY_COMPARISONS: u64 = 200;
const BUSY_RUNS: u64 = 5;
/// The range that the planted regression makes slower, and that is called once for each file.
const SUBJECT: &str = "count words";

struct Lab {
    command: Command,
    example: PathBuf,
}

pub fn run(report: &mut Report, size: Size) {
    let example = Build::package("annotate-examples").args(["--release"]);
    let lab = Lab {
        command: Command::build(),
        example: example.bin("word-index"),
    };
    one_side_after_the_other(&lab, report, size);
    while_busy(|| in_turns_with_an_odd_run(&lab, report, size));
}

fn one_side_after_the_other(lab: &Lab, report: &mut Report, size: Size) {
    report.heading("word-index against itself: rows called slower or faster. Against its planted regression: found");
    let comparisons = size.of(COMPARISONS);
    for runs in [1, 3, 5] {
        let (mut rows, mut false_alarms, mut found) = (0, 0, 0);
        for _ in 0..comparisons {
            let scratch = Scratch::new();
            for side in ["old", "same", "slower"] {
                (0..runs).for_each(|run| lab.record(&scratch, side, run, side == "slower", &[]));
            }
            let same = lab.verdicts(&scratch, "same");
            (rows, false_alarms) = (rows + same.len(), false_alarms + changes(&same));
            found += u64::from(of_subject(&lab.verdicts(&scratch, "slower")) == "slower");
        }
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

fn in_turns_with_an_odd_run(lab: &Lab, report: &mut Report, size: Size) {
    report.heading("Every core busy, five runs on each side in turns, and one odd run with the planted regression");
    let (mut rows, mut false_alarms, mut verdicts, mut agreeing) = (0, 0, Vec::new(), Vec::new());
    for comparison in 0..size.of(BUSY_COMPARISONS) {
        let scratch = Scratch::new();
        // Three names for one folder make half as much work again as two.
        let folders = ["a", "b", "c"];
        for name in folders {
            symlink(repository().join("annotate-cli/src"), scratch.join(name)).unwrap();
        }
        let (odd_run, is_old_odd) = (comparison % BUSY_RUNS, comparison % 2 == 0);
        for run in 0..BUSY_RUNS {
            for (side, work) in [("old", 2), ("same", 2), ("more", 3)] {
                let is_odd = run == odd_run && is_old_odd == (side == "old");
                lab.record(&scratch, side, run, is_odd, &folders[..work]);
            }
        }
        let same = lab.verdicts(&scratch, "same");
        (rows, false_alarms) = (rows + same.len(), false_alarms + changes(&same));
        let verdict = of_subject(&lab.verdicts(&scratch, "more")).to_owned();
        let others_agree = |side| {
            let runs =
                (0..BUSY_RUNS).filter(|&run| run != odd_run || is_old_odd != (side == "old"));
            let totals = runs.map(|run| total_of_subject(&scratch, side, run));
            10 * totals.clone().max().unwrap() <= 11 * totals.min().unwrap()
        };
        if others_agree("old") && others_agree("more") {
            agreeing.push(verdict.clone());
        }
        verdicts.push(verdict);
    }
    let count = |all: &[String], word: &str| all.iter().filter(|it| *it == word).count();
    report.row(
        "No change: rows called slower or faster",
        format_args!("{false_alarms} of {rows}"),
    );
    for word in ["slower", "inconclusive", "same", "faster"] {
        let figure = format!("{} of {}", count(&verdicts, word), verdicts.len());
        report.row(format_args!("50% more work: {word}"), figure);
    }
    let found = count(&agreeing, "slower");
    report.row(
        "Slower, where the others agree within 10%",
        format_args!("{found} of {}", agreeing.len()),
    );
    report.target(
        "at most 1 false alarm in 500 rows",
        500 * false_alarms <= rows,
    );
    report.target(
        "50% more is slower wherever the other runs agree",
        found == agreeing.len(),
    );
    report.target("50% more is never the same", count(&verdicts, "same") == 0);
}

fn while_busy(work: impl FnOnce()) {
    /// Also when `work` panics.
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = Stop(&is_over);
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    hint::spin_loop();
                }
            });
        }
        work();
    });
}

impl Lab {
    fn record(&self, scratch: &Scratch, side: &str, run: u64, is_planted: bool, folders: &[&str]) {
        Program::new(&self.example)
            .args(folders)
            .env("PLANT", if is_planted { "regression" } else { "" })
            .env("ANNOTATE_SUMMARY", format!("{side}/{run}.csv"))
            .current_dir(scratch.path())
            .run();
    }

    /// The name and the verdict of each row, against the side `old`.
    fn verdicts(&self, scratch: &Scratch, side: &str) -> Vec<[String; 2]> {
        let diff = self
            .command
            .program()
            .args(["diff", "old", side, "--format=csv"]);
        columns(
            &diff.current_dir(scratch.path()).run().stdout,
            ["name", "verdict"],
        )
    }
}

/// No cell of `word-index` has a comma.
fn columns(csv: &str, names: [&str; 2]) -> Vec<[String; 2]> {
    let mut rows = csv.lines().map(|row| Vec::from_iter(row.split(',')));
    let heading = rows.next().unwrap();
    let places = names.map(|name| heading.iter().position(|it| *it == name).unwrap());
    rows.map(|row| places.map(|at| row[at].to_owned()))
        .collect()
}

fn changes(verdicts: &[[String; 2]]) -> usize {
    let is_change = |[_, verdict]: &&[String; 2]| verdict == "slower" || verdict == "faster";
    verdicts.iter().filter(is_change).count()
}

fn of_subject(rows: &[[String; 2]]) -> &str {
    &rows.iter().find(|[name, _]| name == SUBJECT).unwrap()[1]
}

fn total_of_subject(scratch: &Scratch, side: &str, run: u64) -> u64 {
    let summary = fs::read_to_string(scratch.join(format!("{side}/{run}.csv"))).unwrap();
    of_subject(&columns(&summary, ["name", "total_ns"]))
        .parse()
        .unwrap()
}
