//! The slowdown of a real program, `word-index`, against its build with `disable`.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Instant;

use annotate_tests::{Build, Program, Scratch, repository};

use crate::callgrind::{Extent, Profile};
use crate::output::Output;
use crate::report::Report;
use crate::size::Size;

/// The input is this many copies of the library's source.
const COPIES: u64 = 300;
const ROUNDS: u64 = 15;

pub fn run(report: &mut Report, size: Size) {
    let [disabled, enabled] = ["disable", ""].map(|features| {
        let build = Build::package("annotate-examples").args(["--release", "--features", features]);
        build.bin("word-index")
    });
    let (input, copies) = (Scratch::new(), size.of(COPIES));
    for copy in 0..copies {
        let (from, to) = (
            repository().join("annotate-core/src"),
            input.join(copy.to_string()),
        );
        Program::tool("cp").arg("-r").args([from, to]).run();
    }

    let cases = [
        ("disable", &disabled, None),
        ("idle", &enabled, None),
        ("recording, .pftrace", &enabled, Some(Output::Pftrace)),
        ("recording, summary only", &enabled, Some(Output::Summary)),
        ("recording, JSON", &enabled, Some(Output::Json)),
    ];
    let run = |&(_, executable, output): &(&str, &PathBuf, Option<Output>),
               launcher: &[&str],
               arguments: &[&OsStr]| {
        let scratch = Scratch::new();
        let output = output.map(|output| (output, scratch.join(output.file_name())));
        let mut program = Program::tool("env")
            .args(launcher)
            .arg(executable)
            .args(arguments);
        if let Some((output, file)) = &output {
            program = output.request(program, file);
        }
        let start = Instant::now();
        program.run().quiet();
        let millis = start.elapsed().as_secs_f64() * 1000.0;
        let ranges = output.map_or(0, |(output, file)| output.count_ranges(&file));
        [millis, ranges as f64]
    };
    let medians = size.medians(ROUNDS, &cases, |case| {
        run(case, &[], &[input.path().as_ref()])
    });

    report.heading(format_args!(
        "The whole process, on {copies} copies of the library's source"
    ));
    for ((case, ..), [millis, ranges]) in cases.iter().zip(medians) {
        let slowdown = (millis / medians[0][0] - 1.0) * 100.0;
        report.row(
            case,
            format_args!("{millis:7.1} ms {slowdown:+6.1}% {ranges:9} events"),
        );
    }

    // Two threads' times on a shared machine vary by more than the differences above.
    report.heading("Instructions with the writer's, for one worker on the whole repository");
    let counts = cases.map(|case| {
        Profile::of(Extent::Process, |launcher| {
            _ = run(&case, launcher, &["--threads", "1"].map(OsStr::new))
        })
        .instructions
    });
    for ((case, ..), count) in cases.iter().zip(counts) {
        let added = (count as f64 / counts[0] as f64 - 1.0) * 100.0;
        report.row(case, format_args!("{count:10} {added:+6.2}%"));
    }
}
