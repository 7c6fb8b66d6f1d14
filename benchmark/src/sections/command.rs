//! How fast `annotate report` reads, and in how much memory.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use annotate_tests::{Build, Outcome, Program, Scratch, repository};

use crate::probe::{Probe, Recorded};
use crate::report::Report;
use crate::size::Size;

const RANGES: u64 = 2_000_000;
const RANGES_OF_RANK: u64 = 100_000;
const ROUNDS: u64 = 5;

/// As many calls of as small a function, for `uftrace`.
const C_PROGRAM: &str = "
#include <stdlib.h>
__attribute__((noinline)) long tiny(long x) { __asm__ volatile(\"\"); return x; }
int main(int count, char **words) { for (long i = atol(words[1]); i > 0; i--) tiny(i); }
";

/// An optimised build of the command.
pub(super) struct Command(PathBuf);

impl Command {
    pub(super) fn build() -> Self {
        Self(
            Build::package("annotate-cli")
                .args(["--release"])
                .bin("annotate"),
        )
    }

    pub(super) fn program(&self) -> Program {
        Program::new(&self.0)
    }

    /// Its outcome, and its seconds of processor time and peak MiB.
    pub(super) fn measure(&self, words: &[&str], source: &Path) -> (Outcome, [f64; 2]) {
        let program = Program::tool("time").args(["--format=%U %S %M"]);
        let (_, outcome) = timed(program.arg(&self.0).args(words).arg(source));
        let figures = outcome.stderr.lines().last().unwrap().split(' ');
        let figures = Vec::from_iter(figures.map(|it| it.parse::<f64>().unwrap()));
        (outcome, [figures[0] + figures[1], figures[2] / 1024.0])
    }

    /// Seconds and peak MiB. The answer must have a row with as many calls.
    pub(super) fn report(
        &self,
        flags: &[&str],
        source: &Path,
        calls: u64,
        threads: u64,
    ) -> [f64; 2] {
        let program = Program::tool("time").args(["--format=%M"]).arg(&self.0);
        let program = program
            .args(["report", "--format=csv"])
            .args(flags)
            .arg(source);
        let (seconds, outcome) = timed(program.env("RAYON_NUM_THREADS", threads.to_string()));
        assert!(outcome.stdout.contains(&format!(",{calls},")), "{outcome}");
        let kib: f64 = outcome.stderr.lines().last().unwrap().parse().unwrap();
        [seconds, kib / 1024.0]
    }
}

pub(super) fn timed(program: Program) -> (f64, Outcome) {
    let start = Instant::now();
    let outcome = program.timeout(Duration::from_secs(3600)).run();
    (start.elapsed().as_secs_f64(), outcome)
}

pub(super) fn record(probe: &Probe, subject: &str, calls: u64, file: &Path) -> Recorded {
    let program = probe
        .program(subject)
        .args(["record", &calls.to_string(), "1"]);
    Recorded::parse(&program.env("ANNOTATE_TRACE", file).run().stdout)
}

/// The seconds that Perfetto's engine takes to load a trace and add up its slices, less those that
/// it takes to start.
pub(super) fn in_perfetto(file: &Path, slices: u64) -> f64 {
    let query = |file: &Path| {
        let engine = Program::tool(repository().join(".tools/perfetto/trace-query"));
        let sql =
            "select sum(calls) from (select count(*) as calls, sum(dur) from slice group by name)";
        timed(engine.env("TRACE_QUERY_TIMEOUT", "3000").arg(file).arg(sql))
    };
    let (seconds, outcome) = query(file);
    assert_eq!(outcome.stdout.lines().last(), Some(&*slices.to_string()));
    seconds - query(&repository().join("annotate-cli/tests/samples/v1/word-index.pftrace")).0
}

pub fn run(report: &mut Report, size: Size) {
    let (command, probe) = (Command::build(), Probe::with("annotate"));
    speed(report, size, &command, &probe);
    memory(report, size, &command, &probe);
    ranks(report, size, &command, &probe);
    joining(report, size, &command, &probe);
}

fn speed(report: &mut Report, size: Size, command: &Command, probe: &Probe) {
    let (scratch, ranges) = (Scratch::new(), size.of(RANGES));
    let [trace, json] = ["trace.pftrace", "trace.json"].map(|name| scratch.join(name));
    record(probe, "tiny", ranges, &json);
    let tool = |words: &str| {
        let (name, arguments) = words.split_once(' ').unwrap();
        Program::tool(name)
            .args(arguments.split(' '))
            .current_dir(scratch.path())
    };
    fs::write(scratch.join("tiny.c"), C_PROGRAM).unwrap();
    tool("cc -O2 -pg tiny.c -o tiny").run();
    tool(&format!(
        "uftrace record --no-libcall --no-event ./tiny {ranges}"
    ))
    .run();
    let uftrace = || {
        let (seconds, outcome) = timed(tool("uftrace report --no-pager"));
        assert!(
            outcome.stdout.contains(&format!(" {ranges}  tiny")),
            "{outcome}"
        );
        seconds
    };
    let cases: [(&str, &dyn Fn() -> f64); 6] = [
        ("recording the .pftrace", &|| {
            record(probe, "tiny", ranges, &trace).nanos / 1e9
        }),
        ("report", &|| command.report(&[], &trace, ranges, 1)[0]),
        ("report --tree", &|| {
            command.report(&["--tree"], &trace, ranges, 1)[0]
        }),
        ("report, of JSON", &|| {
            command.report(&[], &json, ranges, 1)[0]
        }),
        ("uftrace report", &uftrace),
        ("Perfetto's engine, as WebAssembly", &|| {
            in_perfetto(&trace, ranges)
        }),
    ];
    let seconds = size
        .medians(ROUNDS, &cases, |(_, measure)| [measure()])
        .map(|[it]| it);
    report.heading(format_args!("{ranges} ranges: time per range"));
    for ((case, _), seconds) in cases.iter().zip(seconds) {
        report.row(
            case,
            format_args!("{:7.0} ns", seconds * 1e9 / ranges as f64),
        );
    }
    let [recording, ours, _, _, uftrace, perfetto] = seconds;
    let ratio = ours / recording;
    report.target(
        format_args!("at most 3 times as long as recording ({ratio:.1})"),
        ratio <= 3.0,
    );
    report.target(
        "ahead of uftrace and Perfetto",
        ours < uftrace.min(perfetto),
    );
}

fn memory(report: &mut Report, size: Size, command: &Command, probe: &Probe) {
    report.heading("Peak memory of report, and of report --tree");
    let [short, long] = [10_000_000, 100_000_000].map(|ranges| {
        let (scratch, ranges) = (Scratch::new(), size.of(ranges));
        let trace = scratch.join("trace.pftrace");
        record(probe, "tiny", ranges, &trace);
        let [plain, tree] =
            [&[][..], &["--tree"]].map(|flags| command.report(flags, &trace, ranges, 1)[1]);
        report.row(
            format_args!("{ranges} ranges"),
            format_args!("{plain:5.1} MiB {tree:5.1} MiB"),
        );
        plain.max(tree)
    });
    report.target(
        "within 1 MiB, and under 64 MiB",
        long < short + 1.0 && long < 64.0,
    );
}

fn ranks(report: &mut Report, size: Size, command: &Command, probe: &Probe) {
    let (scratch, ranges) = (Scratch::new(), size.of(RANGES_OF_RANK));
    for rank in 0..1000 {
        let folder = if rank < 100 { "all/first" } else { "all" };
        record(
            probe,
            "tiny",
            ranges,
            &scratch.join(format!("{folder}/{rank}.pftrace")),
        );
    }
    let cores = std::thread::available_parallelism().unwrap().get() as u64;
    let cases = [
        ("all/first", 100, cores),
        ("all", 1000, cores),
        ("all", 1000, 1),
    ];
    let figures = size.medians(3, &cases, |&(folder, ranks, threads)| {
        command.report(&[], &scratch.join(folder), ranks * ranges, threads)
    });
    report.heading(format_args!(
        "Ranks of {ranges} ranges: time and peak memory"
    ));
    for ((_, ranks, threads), [seconds, mib]) in cases.iter().zip(figures) {
        report.row(
            format_args!("{ranks} ranks, on {threads} of the cores"),
            format_args!("{seconds:6.2} s {mib:5.1} MiB"),
        );
    }
    let [[few, _], [many, _], [on_one_core, _]] = figures;
    report.target(
        "ten times the ranks in at most 12 times the time",
        many <= 12.0 * few,
    );
    report.target(
        "at least 70% of each core is gained",
        on_one_core / many >= 0.7 * cores as f64,
    );
}

/// Our trace, and beside it a range that another tool has of the same thread.
fn record_with_other_tool(probe: &Probe, ranges: u64, folder: &Path, rank: u64) {
    let trace = folder.join(format!("{rank}.pftrace"));
    record(probe, "tiny", ranges, &trace);
    let mut start = Vec::new();
    let file = fs::File::open(&trace).unwrap();
    file.take(4096).read_to_end(&mut start).unwrap();
    let start = String::from_utf8_lossy(&start);
    let (_, identity) = start.split_once("pid ").unwrap();
    let (pid, _) = identity.split_once(' ').unwrap();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let event = format!(r#"{{"ph":"X","name":"op","pid":{pid},"tid":{pid},"ts":0,"dur":1}}"#);
    let other = format!(r#"{{"baseTimeNanoseconds":{now},"traceEvents":[{event}]}}"#);
    fs::write(folder.join(format!("{rank}.json")), other).unwrap();
}

fn joining(report: &mut Report, size: Size, command: &Command, probe: &Probe) {
    report.heading("Processes that each lie in two files: time and peak memory of report");
    let cases = [
        (1, 1_000_000),
        (1, 10_000_000),
        (100, 10_000),
        (1000, 10_000),
    ];
    let [short, long, few, many] = cases.map(|(ranks, ranges)| {
        let (scratch, ranges) = (Scratch::new(), size.of(ranges));
        (0..ranks).for_each(|rank| record_with_other_tool(probe, ranges, scratch.path(), rank));
        let [[seconds, mib]] = size.medians(3, &[()], |()| {
            command.report(&[], scratch.path(), ranks * ranges, 1)
        });
        report.row(
            format_args!("{ranks} of {ranges} ranges"),
            format_args!("{seconds:6.2} s {mib:5.1} MiB"),
        );
        (seconds, mib)
    });
    report.target("ten times the ranges within 2 MiB", long.1 < short.1 + 2.0);
    report.target(
        "ten times the ranks in at most 12 times the time",
        many.0 <= 12.0 * few.0,
    );
}
