//! What `annotate run` takes: `/dev/shm`, time, memory and disk.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use annotate_tests::trace::Trace;
use annotate_tests::{Build, Outcome, Program, Scratch};

use super::command::Command;
use crate::report::Report;
use crate::size::Size;

const ROUNDS: u64 = 5;
const MIB: f64 = (1 << 20) as f64;

struct Subjects {
    command: Command,
    watched: PathBuf,
}

impl Subjects {
    /// `words` are a scenario and its arguments.
    fn program(&self, is_launched: bool, words: &str) -> Program {
        let launcher = self.command.program().args(["run", "--"]);
        let program = match is_launched {
            true => launcher.arg(&self.watched),
            false => Program::new(&self.watched),
        };
        let program = program.timeout(Duration::from_secs(600));
        program.args(words.split(' '))
    }
}

pub fn run(report: &mut Report, size: Size) {
    let subjects = Subjects {
        command: Command::build(),
        watched: Build::package("watched").args(["--release"]).bin("watched"),
    };
    dev_shm(report, &subjects);
    one_short_process(report, size, &subjects);
    many_short_processes(report, size, &subjects);
    forked_worker(report, size, &subjects);
    long_summary(report, size, &subjects);
    long_trace(report, size, &subjects);
}

fn side_by_side(report: &Report, case: &str, [alone, launched]: [f64; 2], unit: &str) {
    let figures = format!("{alone:8.2} {unit:3} alone {launched:8.2} {unit:3} under run");
    report.row(case, figures);
}

fn dev_shm(report: &mut Report, subjects: &Subjects) {
    report.heading("/dev/shm that is used");
    let launched = [1, 64].map(|count| {
        let used = [false, true].map(|is_launched| {
            let before = used_of_dev_shm();
            let words = format!("starts {count} {count} hang");
            let mut running = subjects.program(is_launched, &words).spawn();
            (0..count).for_each(|_| assert_eq!(running.read_line(), "ready"));
            let used = used_of_dev_shm() - before;
            running.wait();
            used / 1024.0
        });
        side_by_side(report, &format!("{count} living"), used, "KiB");
        used[1]
    });
    report.target("none for further processes", launched[1] <= launched[0]);
}

fn one_short_process(report: &mut Report, size: Size, subjects: &Subjects) {
    let count = size.of(500);
    let times = size.medians(ROUNDS, &[false, true], |&is_launched| {
        let program = subjects.program(is_launched, &format!("starts {count} 1 brief 10"));
        [seconds(&program.run()) * 1e3 / count as f64]
    });
    let times @ [alone, launched] = times.map(|[time]| time);
    report.heading("A short process, with 10 ranges");
    side_by_side(report, "from start to exit", times, "ms");
    report.target("at most 1.5 ms more", launched - alone <= 1.5);
}

fn many_short_processes(report: &mut Report, size: Size, subjects: &Subjects) {
    let count = size.of(10_000);
    let runs = [false, true].map(|is_launched| {
        with_peaks(subjects.program(is_launched, &format!("starts {count} 8 brief 10")))
    });
    report.heading(format_args!("{count} short processes, 8 at once"));
    side_by_side(
        report,
        "time",
        runs.each_ref().map(|it| seconds(&it.0)),
        "s",
    );
    let peaks = runs.each_ref().map(|it| it.1.memory / MIB);
    side_by_side(report, "peak memory, with the pools", peaks, "MiB");
    let told = &runs[1].0.stderr;
    let calls = (count * 10).to_string();
    let has_all = told.contains(&format!("Summary of {count} processes"))
        && told.split_whitespace().any(|word| word == calls);
    report.target("none lost", has_all && !told.contains("left out"));
    report.target("under 200 MiB in all", peaks[1] < 200.0);
}

/// In each child, a range of one copy of the library holds the first call of another.
fn forked_worker(report: &mut Report, size: Size, subjects: &Subjects) {
    let (scratch, count) = (Scratch::new(), size.of(200) as usize);
    let plugin = Build::package("commands-plugin").args(["--release"]);
    fs::copy(plugin.cdylib(), scratch.join("a.so")).unwrap();
    let child = " fork main:push=outer a:range=inner main:pop _exit";
    let words = format!("copies a:range=inner{}", child.repeat(count));
    let launcher = subjects.command.program().args(["run", "-o", "out.json"]);
    let program = launcher.arg(&subjects.watched).args(words.split(' '));
    program.current_dir(scratch.path()).run();
    let trace = Trace::read(scratch.join("out.json"));
    let mut nanos = Vec::from_iter(trace.named("outer").map(|it| it.end.unwrap() - it.start));
    nanos.sort_unstable();
    let median = nanos[count / 2] as f64 / 1e6;
    report.heading("A forked worker's first call");
    report.row("the range round it", format_args!("{median:8.2} ms"));
    report.target("under 0.5 ms", median < 0.5);
}

fn long_summary(report: &mut Report, size: Size, subjects: &Subjects) {
    report.heading("run with no -o");
    let [short, long] = [10_000_000, 100_000_000].map(|ranges| {
        let ranges = size.of(ranges).to_string();
        let (outcome, peaks) = with_peaks(subjects.program(true, &format!("brief {ranges}")));
        assert!(outcome.stderr.split_whitespace().any(|word| word == ranges));
        let (memory, files) = (peaks.memory / MIB, peaks.files / MIB);
        let figures = format!("{memory:8.2} MiB of memory, with the pool; {files:.2} MiB of files");
        report.row(format_args!("{ranges} ranges"), figures);
        peaks
    });
    report.target("no file", short.files + long.files < 1024.0);
    // How much is unread at the worst moment varies, up to the pool's size. Each stage holds it once.
    report.target("the same memory", long.memory < 1.25 * short.memory);
}

fn long_trace(report: &mut Report, size: Size, subjects: &Subjects) {
    let ranges = size.of(10_000_000);
    let times = size.medians(ROUNDS, &[false, true], |&is_launched| {
        let scratch = Scratch::new();
        let trace = scratch.join("out.pftrace");
        let launcher = subjects.command.program().args(["run", "-o"]).arg(&trace);
        let program = match is_launched {
            true => launcher.arg(&subjects.watched),
            false => Program::new(&subjects.watched).env("ANNOTATE_TRACE", &trace),
        };
        let began = Instant::now();
        program.args(["brief", &ranges.to_string()]).run();
        [began.elapsed().as_secs_f64() * 1e9 / ranges as f64]
    });
    let [direct, launched] = times.map(|[time]| time);
    report.heading(format_args!("From the start to a trace of {ranges} ranges"));
    report.row("ANNOTATE_TRACE", format_args!("{direct:8.0} ns a range"));
    let ratio = launched / direct;
    let figures = format!("{launched:8.0} ns a range, {ratio:.1} times that");
    report.row("run -o", figures);
    report.target("at most 4 times", ratio <= 4.0);
}

/// What the scenario `starts` printed.
fn seconds(outcome: &Outcome) -> f64 {
    outcome.stdout.trim().parse().unwrap()
}

/// In bytes.
struct Peaks {
    /// The peak of the process itself, and the most that the system's shared memory grew.
    memory: f64,
    /// Of the files that it had open, other than pools.
    files: f64,
}

fn with_peaks(program: Program) -> (Outcome, Peaks) {
    let shared = || bytes_in("/proc/meminfo", "Shmem:").unwrap();
    let (before, running) = (shared(), program.spawn());
    let process = format!("/proc/{}", running.id());
    let waiting = thread::spawn(|| running.wait());
    let (mut own, mut most_shared, mut files) = (0.0, before, 0);
    while !waiting.is_finished() {
        own = bytes_in(&format!("{process}/status"), "VmHWM:").unwrap_or(own);
        most_shared = most_shared.max(shared());
        files = files.max(bytes_of_open_files(&process));
        thread::sleep(Duration::from_millis(5));
    }
    let peaks = Peaks {
        memory: own + most_shared - before,
        files: files as f64,
    };
    (waiting.join().unwrap(), peaks)
}

/// Only files that it may write count: the link's own mode tells.
fn bytes_of_open_files(process: &str) -> u64 {
    let links = fs::read_dir(format!("{process}/fd")).into_iter().flatten();
    let lengths = links.flatten().filter_map(|link| {
        let is_written = !link.metadata().ok()?.permissions().readonly();
        let target = fs::read_link(link.path()).ok()?;
        let file = fs::metadata(link.path()).ok()?;
        let is_pool = target.to_string_lossy().starts_with("/memfd:");
        (is_written && file.is_file() && !is_pool).then_some(file.len())
    });
    lengths.sum()
}

fn bytes_in(path: &str, name: &str) -> Option<f64> {
    let text = fs::read_to_string(path).ok()?;
    let kib = text.lines().find_map(|line| line.strip_prefix(name))?;
    Some(kib.replace("kB", "").trim().parse::<f64>().ok()? * 1024.0)
}

fn used_of_dev_shm() -> f64 {
    // SAFETY: all zeroes is a `statvfs`.
    let mut status: libc::statvfs = unsafe { mem::zeroed() };
    // SAFETY: the name is a C string, and the other pointer is to a live value.
    let result = unsafe { libc::statvfs(c"/dev/shm".as_ptr(), &mut status) };
    assert_eq!(result, 0);
    ((status.f_blocks - status.f_bfree) * status.f_frsize) as f64
}
