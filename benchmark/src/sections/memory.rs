//! Peak memory over the plain program's, with every range counted.
//!
//! A trace goes through a pipe to a reader that is much slower than the recorder. That keeps the
//! buffers full, and gigabytes off the disk.

use std::thread;

use annotate_tests::{Program, Scratch};

use crate::output::Output;
use crate::probe::{Probe, Recorded};
use crate::report::Report;
use crate::size::Size;

const RANGES: u64 = 10_000_000;

struct Load {
    about: &'static str,
    subject: &'static str,
    ranges: u64,
    threads: u64,
}

pub fn run(report: &mut Report, size: Size) {
    let (plain, ours) = (Probe::baseline("plain"), Probe::with("annotate"));
    let load = |about, subject, ranges, threads| Load {
        about,
        subject,
        ranges: size.of(ranges),
        threads,
    };
    let loads = [
        load("ranges", "tiny", RANGES, 1),
        load("ranges", "tiny", 10 * RANGES, 1),
        load("ranges on 64 threads", "tiny", RANGES, 64),
        load("distinct names", "dynamic", RANGES / 10, 1),
        load("distinct names", "dynamic", RANGES, 1),
    ];
    for output in Output::UNCOMPRESSED {
        report.heading(format_args!("Over the plain program: {}", output.label()));
        let added = loads.each_ref().map(|load| {
            let added = recording_peak(&ours, load, output) - peak(load.program(&plain));
            report.row(
                format_args!("{} {}", load.ranges, load.about),
                format_args!("{added:+6.1} MiB"),
            );
            added
        });
        let [short, long, _, few_names, many_names] = added;
        report.target("under 64 MiB", added.iter().all(|&mib| mib < 64.0));
        report.target(
            "within 1 MiB for ten times the ranges or names",
            long < short + 1.0 && many_names < few_names + 1.0,
        );
    }
}

impl Load {
    fn program(&self, probe: &Probe) -> Program {
        let counts = [self.ranges, self.threads].map(|count| count.to_string());
        probe.program(self.subject).arg("record").args(counts)
    }
}

fn peak(program: Program) -> f64 {
    Recorded::parse(&program.run().stdout).peak_mib
}

fn recording_peak(probe: &Probe, load: &Load, output: Output) -> f64 {
    let scratch = Scratch::new();
    let file = scratch.join(output.file_name());
    let program = output.request(load.program(probe), &file);
    let (peak, ranges) = if output == Output::Summary {
        (peak(program), output.count_ranges(&file))
    } else {
        Program::tool("mkfifo").arg(&file).run();
        let reader = thread::spawn(move || output.count_ranges(&file));
        (peak(program), reader.join().unwrap())
    };
    assert_eq!(ranges, load.ranges, "the ranges that were kept");
    peak
}
