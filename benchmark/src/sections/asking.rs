//! The time and memory of filters and groupings, and the weight of the page.

use std::fs;
use std::path::Path;

use annotate_tests::{Program, Scratch};

use super::command::{Command, record, timed};
use super::stragglers;
use crate::probe::Probe;
use crate::report::Report;
use crate::size::Size;

const RANGES: u64 = 2_000_000;

/// Each range has another `id`.
const QUESTIONS: [&str; 8] = [
    "--tree",
    "--where id>5",
    "--inside fields",
    "--during fields:1..",
    "--by field:user",
    "--by field:id",
    "--rate bytes",
    "--every 100ms",
];

pub fn run(report: &mut Report, size: Size) {
    let command = Command::build();
    let probe = Probe::with("annotate").with_subjects("annotate-fields");
    let with_trace = |ranges: u64, then: &mut dyn FnMut(&Path)| {
        let scratch = Scratch::new();
        let trace = scratch.join("trace.pftrace.gz");
        record(&probe, "fields", size.of(ranges), &trace);
        then(&trace);
    };
    let scratch = Scratch::new();
    let trace = scratch.join("trace.pftrace");
    record(&probe, "fields", size.of(RANGES), &trace);
    speed(report, size, &command, &trace);

    report.heading("Peak memory of a filter with a grouping, where each range has another value");
    let [short, long] = [10_000_000, 100_000_000].map(|ranges| {
        let mut mib = 0.0;
        with_trace(ranges, &mut |trace| {
            mib = ask(&command, "--where bytes>5 --by field:id", trace)[1];
        });
        report.row(
            format_args!("{} ranges", size.of(ranges)),
            format_args!("{mib:5.1} MiB"),
        );
        mib
    });
    report.target("within 1 MiB", long < short + 1.0);

    with_trace(10_000_000, &mut |trace| {
        page(report, &command, "10 million ranges", trace);
    });
    let job = Scratch::new();
    (0..1000).for_each(|rank| stragglers::write_rank(job.path(), rank, stragglers::STEPS));
    page(report, &command, "1,000 ranks", job.path());
}

fn ask(command: &Command, question: &str, trace: &Path) -> [f64; 2] {
    let words = Vec::from_iter(["report"].into_iter().chain(question.split(' ')));
    let (outcome, figures) = command.measure(&words, trace);
    assert!(outcome.stdout.contains("fields"), "{outcome}");
    figures
}

fn speed(report: &mut Report, size: Size, command: &Command, trace: &Path) {
    let ranges = size.of(RANGES);
    report.heading(format_args!(
        "{ranges} ranges with three fields: processor time per range"
    ));
    let figures = size.medians(3, &QUESTIONS, |question| ask(command, question, trace));
    let [tree, _] = figures[0];
    for (question, [seconds, _]) in QUESTIONS.iter().zip(figures) {
        let nanos = seconds * 1e9 / ranges as f64;
        report.row(
            format_args!("report {question}"),
            format_args!("{nanos:5.0} ns {:4.1} times", seconds / tree),
        );
    }
    report.target(
        "each at most twice as long as the tree",
        figures.iter().all(|[seconds, _]| *seconds <= 2.0 * tree),
    );
}

fn page(report: &mut Report, command: &Command, case: &str, source: &Path) {
    let scratch = Scratch::new();
    let file = scratch.join("page.html");
    let (_, [seconds, mib]) = command.measure(&["convert", "-o", file.to_str().unwrap()], source);
    let bytes = fs::metadata(&file).unwrap().len();
    let draw = |file: &Path| {
        let flags = "--headless --no-sandbox --disable-gpu --disable-background-networking \
                     --user-data-dir=profile --screenshot=page.png";
        let browser = Program::tool("chromium").args(flags.split(' ')).arg(file);
        timed(browser.current_dir(scratch.path())).0
    };
    let blank = scratch.join("blank.html");
    fs::write(&blank, "<p>").unwrap();
    // The first start makes the browser's profile.
    let [_, start, whole] = [&blank, &blank, &file].map(|it| draw(it));
    report.heading(format_args!("The page of {case}"));
    report.row("making it", format_args!("{seconds:5.1} s {mib:5.1} MiB"));
    report.row("bytes", bytes);
    report.row(
        "drawing a blank page, and this one, with Chromium's start",
        format_args!("{start:4.2} s {whole:4.2} s"),
    );
    report.target(
        "under 2 MB, and open within a second",
        bytes < 2_000_000 && whole - start < 1.0,
    );
}
