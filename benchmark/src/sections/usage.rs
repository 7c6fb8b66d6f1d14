//! What CPU time and `Counting` cost.

use annotate_tests::{Program, Scratch};

use crate::callgrind::{CALLS, Extent, Profile, per_call};
use crate::probe::{self, numbers};
use crate::report::Report;
use crate::size::Size;

/// A thread reads its CPU clock most often if its ranges are a little longer than the gap between reads.
const RANGE_MICROS: [u64; 7] = [1, 5, 20, 30, 35, 40, 80];
const ROUNDS: u64 = 7;

pub fn count_instructions(report: &mut Report, _: Size) {
    report.heading("`Counting`, instructions for an allocation and its release");
    let [enabled, disabled] = ["annotate", "annotate-disable"].map(|features| {
        let program = probe::build(features).bin("usage");
        let [plain, counting] = ["plain", "counting"].map(|allocator| {
            let profile = Profile::of(Extent::Loop, |valgrind| {
                let valgrind = Program::tool(valgrind[0])
                    .args(&valgrind[1..])
                    .arg(&program);
                valgrind.args([allocator, &CALLS.to_string()]).run();
            });
            profile.instructions
        });
        report.row(features, format_args!("{:+}", per_call(counting - plain)));
        per_call(counting - plain)
    });
    report.target("at most 10", (1..=10).contains(&enabled));
    report.target("0 with `disable`", disabled == 0);
}

pub fn time(report: &mut Report, size: Size) {
    report.heading("Reading the CPU clock, share of the time of a thread whose ranges all take");
    let (program, scratch) = (probe::build("annotate").bin("usage"), Scratch::new());
    let shares = RANGE_MICROS.map(|micros| {
        let times = size.medians(ROUNDS, &[true, false], |&has_clock| {
            let ranges = Program::tool(&program).args(["ranges", &micros.to_string()]);
            let ranges = ranges.env("ANNOTATE_SUMMARY", scratch.join("summary.csv"));
            let ranges = if has_clock {
                ranges
            } else {
                ranges.without_cpu_clock()
            };
            [numbers(&ranges.run().stdout)[0]]
        });
        let share = 100.0 * (times[0][0] / times[1][0] - 1.0);
        report.row(format_args!("{micros} µs"), format_args!("{share:.1}%"));
        share
    });
    report.target("at most 3%", shares.iter().all(|&it| it <= 3.0));
}
