//! Flight files and `-p` as sources.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use annotate_tests::trace::Trace;
use annotate_tests::{Program, repository, sleep, wait_until};
use tempfile::TempDir;

use crate::folder::{Folder, gzip};
use crate::host::{Host, PLUGIN, WATCHED, assert_has, folder_in_memory, text, watched};

/// The folder of the files that a program leaves as it dies by `signal`.
fn files_of(program: Program, signal: libc::c_int) -> TempDir {
    let files = folder_in_memory();
    let program = program.env("ANNOTATE_FLIGHT_FILE", files.path().join("app.flight"));
    let outcome = program.current_dir(files.path()).run_unchecked().quiet();
    assert_eq!(outcome.status.signal(), Some(signal), "{outcome}");
    files
}

fn crash_file(size: &str, steps: u32) -> Vec<u8> {
    let files = files_of(
        watched(&format!("crash {steps}")).env("ANNOTATE_FLIGHT", size),
        libc::SIGABRT,
    );
    fs::read(files.path().join("app.flight")).unwrap()
}

#[test]
fn every_subcommand_reads_the_file_of_a_crash_whatever_its_name() {
    let folder = Folder::with("core.json", crash_file("1M", 30));
    assert_eq!(
        folder.rows("stacks core.json", "depth,name"),
        ["0|main", "1|culprit"]
    );
    assert_has(
        &folder.answer("stacks core.json"),
        &["1 thread", "culprit", "scenarios.rs:"],
    );
    assert_eq!(
        folder.rows("report --tree core.json", "path,calls"),
        ["main|1", "main > step|30", "main > culprit|1"]
    );
    assert_eq!(
        folder.rows("slowest step -n 2 core.json", "name"),
        ["step"; 2]
    );
    assert_eq!(
        folder.rows("diff core.json core.json", "verdict"),
        ["same"; 3]
    );
    folder.answer("convert core.json -o out.pftrace");
    let trace = Trace::read(folder.join("out.pftrace"));
    assert!(trace.only("culprit").unfinished);
    let steps = trace.named("step").filter(|it| !it.unfinished);
    assert_eq!(steps.filter(|it| it.duration() >= 990_000).count(), 30);
}

#[test]
fn the_file_of_each_released_format_is_read() {
    let samples = repository().join("tests/suites/flight/samples");
    for sample in fs::read_dir(samples).unwrap() {
        let folder = Folder::with("sample", fs::read(sample.unwrap().path()).unwrap());
        assert!(!folder.rows("report sample", "name").is_empty());
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    let whole = crash_file("100k", 1);
    let folder = Folder::with("whole", &whole);
    folder.write("again", &whole);
    folder.write("cut", &whole[..whole.len() / 2]);
    folder.write("packed", gzip(&whole));
    folder.write("newer", [&whole[..8], &[99], &whole[9..]].concat());
    folder.refuses("stacks cut", &["cut: ", "cut short"]);
    folder.refuses(
        "stacks packed",
        &["packed: ", "a flight file that is packed"],
    );
    folder.refuses("stacks newer", &["version 99", "install a newer"]);
    folder.refuses("report whole again", &["again repeats", "count twice"]);
}

#[test]
fn a_damaged_file_gives_an_answer_or_an_error() {
    let (whole, mut random) = (crash_file("100k", 50), fastrand::Rng::with_seed(7));
    let used = Vec::from_iter((0..whole.len()).filter(|&at| whole[at] != 0));
    let (folder, mut answers) = (Folder::new(), 0);
    for round in 0..60 {
        let mut damaged = whole.clone();
        for _ in 0..=round % 6 {
            damaged[used[random.usize(..used.len())] ^ random.usize(..8)] = random.u8(..);
        }
        folder.write("damaged", damaged);
        let words = ["report --tree", "stacks", "convert -o out.pftrace"][round % 3];
        let outcome = folder.command(words).arg("damaged").run_unchecked();
        assert!(matches!(outcome.status.code(), Some(0 | 2)), "{outcome}");
        answers += usize::from(outcome.status.success());
    }
    assert!(answers > 30, "only {answers} answers");
}

#[test]
fn the_files_of_two_copies_are_one_process() {
    let files = files_of(
        watched("plugin").args([text(&PLUGIN), "200"]),
        libc::SIGKILL,
    );
    let (folder, files) = (Folder::new(), text(files.path()));
    assert_eq!(
        folder.rows(&format!("report --tree {files}"), "path,calls"),
        [
            "main|1",
            "main > host|200",
            "main > host > plugin_work|200",
            "main > host > plugin_work > item|20000"
        ]
    );
}

#[test]
fn a_hang_is_shown_from_memory_and_from_a_file_that_is_in_use() {
    let (folder, files) = (Folder::new(), folder_in_memory());
    let file = files.path().join("app.flight");
    let in_memory = Host::start(watched("hang").env("ANNOTATE_FLIGHT", "1"));
    let in_file = Host::start(watched("hang").env("ANNOTATE_FLIGHT_FILE", &file));
    sleep(300);
    for source in [&format!("-p {}", in_memory.pid()), text(&file)] {
        let table = folder.run(&format!("stacks {source}")).stdout;
        assert_has(&table, &["4 threads in 2 distinct stacks", "number=2"]);
        assert!(
            table.find("take_lock") < table.find("wait_for_work"),
            "{table}"
        );
        for length in folder.rows(&format!("stacks {source}"), "duration_ns") {
            let length: u64 = length.parse().unwrap();
            assert!((300_000_000..120_000_000_000).contains(&length), "{length}");
        }
    }
    let both = format!("stacks -p {},{}", in_memory.pid(), in_file.pid());
    assert_has(
        &folder.run(&both).stdout,
        &["8 threads in 2 distinct stacks"],
    );
}

#[test]
fn open_start_end_ranges_are_all_shown_up_to_the_limit_and_counted_past_it() {
    let folder = Folder::new();
    for (words, shown, left_out) in [
        ("4096 4096 0", 4096, 0),
        ("10000 10000 0", 4096, 5904),
        // The slots of ranges that end are used again, and the count falls as its own ranges end.
        ("10000 1000 3000", 3000, 1000),
        ("10000 0 4096", 4096, 0),
    ] {
        let host = watched(&format!("connections {words}")).env("ANNOTATE_FLIGHT", "1");
        let host = Host::start(host);
        let stacks = folder.run(&format!("stacks -p {} --format csv", host.pid()));
        assert_eq!(stacks.stdout.lines().count() - 1, shown, "{words}");
        assert_eq!(stacks.stderr.contains("open start/end"), left_out > 0);
        if left_out == 5904 {
            let note = "5904 open start/end ranges that found no slot are left out";
            folder.run(&format!("convert -p {} -o out.pftrace", host.pid()));
            assert_has(&folder.run("stacks out.pftrace").stderr, &[note]);
            let top = folder.run(&format!("top -d 100ms -p {}", host.pid()));
            assert_has(&(top.stdout + &top.stderr), &[note]);
        }
        let count = format!(" {left_out} open start/end ranges");
        assert!(left_out == 0 || stacks.stderr.contains(&count), "{stacks}");
        host.end();
    }
}

#[test]
fn a_reader_changes_no_byte_of_the_process() {
    use std::os::unix::fs::FileExt;
    let (folder, host) = (
        Folder::new(),
        Host::start(watched("hang").env("ANNOTATE_FLIGHT", "1M")),
    );
    let writable_memory = || {
        let maps = fs::read_to_string(format!("/proc/{}/maps", host.pid())).unwrap();
        let memory = fs::File::open(format!("/proc/{}/mem", host.pid())).unwrap();
        let read = |line: &str| {
            let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
            let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).unwrap());
            let mut bytes = vec![0; (end - start) as usize];
            memory.read_exact_at(&mut bytes, start).unwrap();
            bytes
        };
        Vec::from_iter(maps.lines().filter(|line| line.contains(" rw")).map(read))
    };
    let mut before = Vec::new();
    wait_until("its threads are asleep", || {
        sleep(200);
        std::mem::replace(&mut before, writable_memory()) == before
    });
    for words in ["stacks", "report", "record -d 200ms", "top -d 200ms"] {
        folder.run(&format!("{words} -p {}", host.pid()));
    }
    assert!(writable_memory() == before);
}

#[test]
fn a_pool_that_is_being_overwritten_gives_one_trace_that_counts_its_losses() {
    let folder = Folder::new();
    let host = Host::start(watched("busy").env("ANNOTATE_FLIGHT", "200k"));
    let source = format!("-p {}", host.pid());
    wait_until("the pool is full", || {
        folder
            .run(&format!("report {source}"))
            .stderr
            .contains("overwritten events are left out")
    });
    // This reads its source twice, and applies what it learns to the second read.
    folder.run(&format!("convert {source} -o out.pftrace"));
    let trace = Trace::read(folder.join("out.pftrace"));
    assert!(trace.named("square").count() > 100);
    assert_has(&trace.left_out.concat(), &["overwritten events"]);
    assert_eq!(
        folder
            .rows(&format!("diff out.pftrace {source}"), "name")
            .len(),
        5
    );
    host.end();
}

#[test]
fn a_process_without_a_flight_recorder_is_told_apart_from_a_wrong_id() {
    let (folder, host) = (Folder::new(), Host::start(watched("serve")));
    let advice = format!("annotate record -p {}", host.pid());
    folder.refuses(
        &format!("report -p {}", host.pid()),
        &["ANNOTATE_FLIGHT=1", &advice],
    );
    let stacks = folder.run(&format!("stacks -p {}", host.pid()));
    assert_has(
        &stacks.stderr,
        &["no ranges are shown", "ANNOTATE_FLIGHT=1", &advice],
    );
    folder.refuses("stacks -p 4294967295", &["no such process"]);
    let by_name = folder.command("stacks -p").arg(&*WATCHED).run_unchecked();
    assert_has(&by_name.stderr, &["pidof NAME"]);
}

#[test]
fn overwritten_time_is_nobodys_self_time() {
    let program = watched("serve-and-abort").env("ANNOTATE_FLIGHT", "100k");
    let files = files_of(program, libc::SIGABRT);
    let folder = Folder::with("file", fs::read(files.path().join("app.flight")).unwrap());
    folder.run("convert file -o trace.pftrace");
    for words in [
        "file",
        "file --tree",
        "trace.pftrace",
        "trace.pftrace --by thread",
    ] {
        let rows = folder.rows(&format!("report {words}"), "name,total_ns,self_ns");
        for name in ["serve|", "connection|"] {
            let row = rows.iter().find_map(|it| it.strip_prefix(name)).unwrap();
            let (total, own) = row.split_once('|').unwrap();
            let [total, own] = [total, own].map(|it| it.parse::<u64>().unwrap());
            assert!(total >= 500_000_000 && own < total / 4, "{words}: {rows:?}");
        }
    }
}
