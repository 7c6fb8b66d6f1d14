//! The recorder's timestamps against the system's monotonic clock.

use std::time::Duration;

use annotate_tests::trace::{Ending, Number, Trace};
use annotate_tests::{Program, Scratch};

use crate::output::Output;
use crate::probe;
use crate::report::Report;
use crate::size::Size;

const SECONDS: u64 = 600;

pub fn run(report: &mut Report, size: Size) {
    // JSON keeps the monotonic clock's own times, which a .pftrace shifts to the wall clock.
    let (scratch, output, seconds) = (Scratch::new(), Output::Json, size.of(SECONDS));
    let file = scratch.join(output.file_name());
    let ticker = Program::tool(probe::build("annotate").bin("ticker"))
        .arg(seconds.to_string())
        .timeout(Duration::from_secs(seconds + 60));
    output.request(ticker, &file).run().quiet();

    // Each mark's timestamp, and what the system's clock said just before it.
    let mut marks = Vec::new();
    Trace::stream(&file, Ending::Complete, |_, mark| match mark.payload {
        Some(Number::Integer(before)) => marks.push((mark.start, before as i64)),
        _ => panic!("{mark:?} lacks the system's time"),
    });
    let pairs = || marks.iter().zip(&marks[1..]);
    let errors = pairs().map(|(&(time, before), &(_, after))| (before - time).max(time - after));
    let error = errors.fold(0, i64::max);
    let backwards = pairs().filter(|(mark, next)| next.0 < mark.0).count();

    report.heading(format_args!("{} marks in {seconds} s", marks.len()));
    report.row(
        "furthest from the system's clock",
        format_args!("{error} ns"),
    );
    report.row("steps backwards", backwards);
    report.target("within 10 µs", error <= 10_000);
    report.target("never backwards", backwards == 0);
}
