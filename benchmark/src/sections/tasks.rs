//! A million tasks, each with two async children: recorded, loaded in Perfetto, and made a tree of.

use annotate_tests::Scratch;

use super::command::{Command, in_perfetto, record};
use crate::probe::Probe;
use crate::report::Report;
use crate::size::Size;

/// A task, its one poll, and its children.
const RANGES_OF_TASK: u64 = 4;

pub fn run(report: &mut Report, size: Size) {
    let (command, probe) = (
        Command::build(),
        Probe::with("annotate").with_subjects("annotate-fields"),
    );
    report.heading("Time per task and peak memory: recording, report --tree, and Perfetto's load");
    let [few, many] = [250_000, 1_000_000].map(|tasks| {
        let (scratch, tasks) = (Scratch::new(), size.of(tasks));
        let trace = scratch.join("trace.pftrace");
        let recorded = record(&probe, "task", tasks, &trace);
        let [tree, tree_mib] = command.report(&["--tree"], &trace, 2 * tasks, 1);
        let seconds = [
            recorded.nanos / 1e9,
            tree,
            in_perfetto(&trace, tasks * RANGES_OF_TASK),
        ];
        let micros @ [recording, tree, load] = seconds.map(|it| it * 1e6 / tasks as f64);
        let mib = recorded.peak_mib;
        report.row(
            format_args!("{tasks} tasks"),
            format_args!(
                "{recording:5.2} µs {mib:5.1} MiB, {tree:5.2} µs {tree_mib:5.1} MiB, {load:5.1} µs"
            ),
        );
        (micros, mib)
    });
    report.target(
        "each within 1.5 times per task",
        (0..3).all(|at| many.0[at] <= 1.5 * few.0[at]),
    );
    report.target("recording's memory within 1 MiB", many.1 < few.1 + 1.0);
}
