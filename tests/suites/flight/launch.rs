//! The host's side of `annotate run`.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use annotate_tests::trace::{Slice, Trace};
use annotate_tests::{Build, Program, Scratch};
use annotate_trace::encoder::{Encoder, TraceOptions};
use annotate_trace::pool::fetch::Fetcher;
use annotate_trace::pool::header::Header;
use annotate_trace::pool::launcher::LOCK_FILE;
use annotate_trace::pool::layout::{BlockState, DirectoryEntry};
use annotate_trace::pool::{Losses, PoolBytes};

use crate::events::{Events, PoolAt, consecutive};
use crate::files::Folder;
use crate::launcher::{Finished, Launcher};
use crate::tool::Host;
use crate::{go_on, scenario, start};

fn launcher(size: &str) -> Launcher<Events> {
    Launcher::new(size, |_| Events::default())
}

/// The program records to a trace and to a small pool at once.
#[track_caller]
fn assert_pool_matches_trace(program: &str, words: &str) {
    let scratch = Scratch::new();
    let paths = ["direct.json", "pooled.json"].map(|name| scratch.join(name));
    let program = Program::new(program).args(words.split(' '));
    let launcher = Launcher::new("500k", |process| {
        Encoder::new(Path::new("a.json"), process, TraceOptions::default())
    });
    let (_, mut pools) = launcher.run(program.env("ANNOTATE_TRACE", &paths[0]));
    let [Finished { sink, losses, .. }] = &mut pools[..] else {
        panic!("{words}: {} pools", pools.len())
    };
    assert_eq!(*losses, Losses::default(), "{words}");
    sink.finish();
    sink.take(|bytes| fs::write(&paths[1], bytes).unwrap());

    let [direct, pooled] = paths.map(Trace::read);
    assert!(!direct.slices.is_empty(), "{words}");
    assert_eq!(pooled.processes, direct.processes, "{words}");
    assert_eq!(pooled.threads, direct.threads, "{words}");
    let [direct, pooled] = [direct, pooled].map(|trace| {
        let timeless = |slice| Slice {
            start: 0,
            end: None,
            ..slice
        };
        let slices = trace
            .slices
            .into_iter()
            .map(|it| format!("{:?}", timeless(it)));
        let samples = trace
            .samples
            .iter()
            .map(|it| format!("{} {:?}", it.counter, it.value));
        let mut lines = Vec::from_iter(slices.chain(samples));
        lines.sort();
        lines
    });
    for (pooled, direct) in pooled.iter().zip(&direct) {
        assert_eq!(pooled, direct, "{words}");
    }
    assert_eq!(pooled.len(), direct.len(), "{words}");
}

#[test]
fn a_pool_holds_all_that_a_trace_holds() {
    for words in [
        "every-kind",
        "thread-names",
        "field-types",
        "long-fields",
        "late-fields",
        "late-fields-race 5000",
        "parents",
        "requests 300",
        "wrap",
        "recurse 500 false",
        "open-at-once 2500",
    ] {
        assert_pool_matches_trace(env!("CARGO_BIN_EXE_recorder"), words);
    }
}

#[test]
fn a_pool_holds_the_tracing_layers_splits_and_fields() {
    for words in ["tour fields", "crossed", "parents lifetimes+fields"] {
        assert_pool_matches_trace(env!("CARGO_BIN_EXE_spans"), words);
    }
}

#[test]
fn threads_wait_for_room_and_lose_nothing() {
    let (outcome, pools) = launcher("100k").run(scenario("ticks 100000 3"));
    outcome.quiet();
    let events = &pools[0].sink;
    let tids = BTreeMap::from_iter(events.all.iter().map(|it| (it.tid, ())));
    assert_eq!((tids.len(), pools[0].losses), (3, Losses::default()));
    for tid in tids.into_keys() {
        let ticks = events.all.iter().filter(|it| it.tid == tid);
        assert_eq!(consecutive(ticks), 0..100_000);
    }
    assert_eq!(events.unfinished(), [""; 0]);
}

#[test]
fn each_process_has_a_pool_however_it_ends() {
    let (outcome, pools) = launcher("").run(scenario("family"));
    let counts = Vec::from_iter(pools.iter().map(|it| Vec::from_iter(it.sink.counts())));
    let expected = [
        &[("parent", 1), ("tick", 10)][..],
        &[("child", 1), ("tick", 3000)],
        &[("before exec", 1)],
        &[("last", 1)],
    ];
    assert_eq!(counts, expected);
    let unfinished = Vec::from_iter(pools.iter().flat_map(|it| it.sink.unfinished()));
    assert_eq!(unfinished, ["child", "before exec", "last"]);
    let [parent, child, before, after] = [0, 1, 2, 3].map(|at| &pools[at].process);
    assert_eq!(parent.pid, outcome.quiet().pid);
    assert_ne!(child.identity, parent.identity);
    assert_eq!(before.identity, after.identity);
}

#[test]
fn each_copy_of_the_library_has_a_pool() {
    let plugin = Build::package("recorder-plugin").cdylib();
    let scratch = Scratch::new();
    let copies = [1, 2, 3].map(|number| scratch.join(format!("plugin{number}.so")));
    copies
        .iter()
        .for_each(|copy| _ = fs::copy(&plugin, copy).unwrap());
    let host = Program::new(env!("CARGO_BIN_EXE_recorder")).arg("plugins");
    let (outcome, pools) = launcher("1M").run(host.args(copies));
    let items = pools.iter().map(|it| it.sink.named("item").count());
    assert_eq!(Vec::from_iter(items), [0, 100, 100, 100]);
    assert!(pools.iter().all(|it| it.process.pid == outcome.pid));
}

#[test]
fn the_host_has_no_thread_or_descriptor_for_it() {
    let launcher = launcher("");
    let idle = start(scenario("bare 10"));
    let launched = start(launcher.launch(scenario("bare 10")));
    for folder in ["task", "fd"] {
        let count = |pid| {
            fs::read_dir(format!("/proc/{pid}/{folder}"))
                .unwrap()
                .count()
        };
        assert_eq!(count(launched.id()), count(idle.id()), "{folder}");
    }
    assert_eq!(launcher.wait(launched).1[0].sink.all.len(), 10);
}

fn kib_in(pool: &PoolAt) -> u64 {
    pool.file.metadata().unwrap().blocks() / 2
}

/// Counts the bytes that are read.
struct Metered<'a>(&'a PoolAt, Cell<usize>);

impl PoolBytes for Metered<'_> {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.1.set(self.1.get() + into.len());
        self.0.read_at(offset, into)
    }
}

#[test]
fn a_pool_costs_both_sides_only_what_is_in_it() {
    let mut launcher = launcher("");
    let running = start(launcher.launch(scenario("bare 10")));
    launcher.poll();
    let pool = launcher.pool();
    assert!(kib_in(pool) <= 64, "{} KiB", kib_in(pool));
    assert!(pool.file.set_len(0).is_err());

    let mut fetcher = Fetcher::new(Header::read(pool).unwrap().layout);
    let metered = Metered(pool, Cell::new(0));
    assert_eq!(fetcher.fetch(&metered).unwrap().len(), 1);
    assert_eq!(fetcher.drained().count(), 1);
    assert!(metered.1.get() < 1024, "{} bytes", metered.1.get());

    // Addresses count against `ulimit -v` and for `mlockall`, and would fill a core dump.
    let maps = fs::read_to_string(format!("/proc/{}/smaps", running.id())).unwrap();
    let mut kib = 0;
    for mapping in maps.split("/memfd:annotate-pool").skip(1) {
        let field = |name| {
            mapping
                .lines()
                .find_map(|it| it.strip_prefix(name))
                .unwrap()
        };
        assert!(field("VmFlags:").contains(" dd"), "{mapping}");
        kib += field("Size:")
            .replace("kB", "")
            .trim()
            .parse::<u64>()
            .unwrap();
    }
    assert!((1..2048).contains(&kib), "{kib} KiB");
    launcher.wait(running);
}

#[test]
fn a_pool_stays_small_while_the_launcher_keeps_up() {
    let mut launcher = launcher("");
    let mut running = start(launcher.launch(scenario("rounds-of-ticks 100")));
    for _ in 1..100 {
        go_on(&mut running);
        assert_eq!(running.read_line(), "ready");
        launcher.poll();
    }
    assert!(
        kib_in(launcher.pool()) <= 192,
        "{} KiB",
        kib_in(launcher.pool())
    );
    assert_eq!(launcher.wait(running).1[0].sink.all.len(), 100_000);
}

#[test]
fn a_pool_grows_until_its_size_is_unread() {
    let mut launcher = launcher("2MiB");
    let mut running = start(launcher.launch(scenario("ticks-in-turns 100000")));
    launcher.poll();
    go_on(&mut running);
    annotate_tests::wait_until("the pool is full", || kib_in(launcher.pool()) >= 2048);
    annotate_tests::sleep(200);
    assert!(kib_in(launcher.pool()) <= 2048 + 64);
    let (_, pools) = launcher.wait(running);
    assert_eq!(pools[0].sink.named("tick").count(), 200_000);
}

#[test]
fn a_launcher_from_before_the_socket_is_told_why_it_gets_no_pool() {
    let launcher = launcher("");
    fs::write(launcher.folder.join(LOCK_FILE), "").unwrap();
    let cause = "the annotate command is of another release";
    let outcome = launcher.launch(scenario("ticks 5 1")).run();
    outcome.one_message(&["gets no ranges", cause]);
    let paths = fs::read_dir(&launcher.folder).unwrap();
    let mut paths = paths.map(|it| it.unwrap().path());
    let link = paths.find(|it| it.extension() == Some("failed".as_ref()));
    let note = fs::read_link(link.unwrap()).unwrap();
    assert!(note.to_str().unwrap().contains(cause), "{note:?}");
}

#[test]
fn a_program_runs_on_and_tidies_up_when_its_launcher_dies() {
    // The first fills the pool and waits, and the second ends with room to spare.
    for (count, backends) in [(100_000, "[]"), (10, r#"["pool"]"#)] {
        let mut launcher = launcher("100k");
        let mut running = start(launcher.launch(scenario(&format!("ticks-in-turns {count}"))));
        launcher.lock = None;
        go_on(&mut running);
        assert_eq!(running.read_line(), backends);
        assert!(running.wait().quiet().status.success());
        assert!(!launcher.folder.exists());
    }
}

#[test]
fn a_slow_program_notices_that_its_launcher_has_died() {
    let mut launcher = launcher("");
    let running = start(launcher.launch(scenario("busy 1 1")));
    let host = Host::new(running.id());
    annotate_tests::eventually("a heard site", || (!host.is_idle()).then_some(()));
    launcher.lock = None;
    annotate_tests::eventually("idle", || {
        (!launcher.folder.exists() && host.is_idle()).then_some(())
    });
    assert_eq!(running.wait().quiet().stdout, "[]\n");
}

#[test]
fn a_launcher_that_has_gone_is_no_fault() {
    let program = scenario("busy 0 1").env("ANNOTATE_RUN", Scratch::new().join("gone"));
    assert_eq!(program.run().quiet().stdout, "ready\n[]\n");
}

#[test]
fn threads_wait_10_s_for_a_stuck_launcher_and_then_count_what_they_drop() {
    let mut launcher = launcher("100k");
    let mut running = start(launcher.launch(scenario("ticks-in-turns 10000")));
    let began = Instant::now();
    go_on(&mut running);
    assert_eq!(running.read_line(), r#"["pool"]"#);
    assert!(began.elapsed() >= Duration::from_secs(10));
    launcher.poll();

    let (_, pools) = launcher.wait(running);
    let (events, losses) = (&pools[0].sink, pools[0].losses);
    let ticks = Vec::from_iter(events.named("tick"));
    let (before, after) = ticks.split_at(ticks.len() - 10_000);
    assert_eq!(
        consecutive(before.iter().copied()),
        0..10_000 - losses.dropped
    );
    assert_eq!(consecutive(after.iter().copied()), 0..10_000);
    assert!(losses.dropped > 0 && losses.overwritten == 0, "{losses:?}");
    assert!(after.iter().all(|it| it.depth == 1 && !it.is_unfinished));
    assert!(!events.only("whole").is_unfinished);
}

#[test]
fn threads_that_wait_for_a_launcher_each_own_one_block_of_the_flight_recorder() {
    let (launcher, folder) = (launcher("100k"), Folder::new());
    let program = folder.flying(scenario("ticks 10000 20"));
    let running = launcher
        .launch(program.env("ANNOTATE_FLIGHT", "1M"))
        .spawn();
    let path = folder.join("app.flight");
    annotate_tests::wait_until("all wait", || {
        let before = fs::read(&path).ok();
        std::thread::sleep(Duration::from_millis(300));
        before.is_some() && fs::read(&path).ok() == before
    });
    let pool = PoolAt::file(&path);
    let layout = Header::read(&pool).unwrap().layout;
    let is_owned = |&block: &usize| {
        let mut word = [0; 8];
        (pool.read_at(layout.directory(block) as u64 * 8, &mut word)).unwrap();
        DirectoryEntry::from_word(u64::from_le_bytes(word)).state == BlockState::Owned
    };
    let owned = (0..layout.blocks).filter(is_owned).count();
    assert!((1..=20).contains(&owned), "{owned}");
    launcher.wait(running);
}

#[test]
fn a_range_whose_end_was_dropped_is_not_taken_for_open() {
    let launcher = launcher("100k");
    let mut running = start(launcher.launch(scenario("ticks-in-turns 10000")));
    go_on(&mut running);
    assert_eq!(running.read_line(), r#"["pool"]"#);
    assert_eq!(running.read_line(), "ready");
    go_on(&mut running);
    assert_eq!(running.read_line(), r#"["pool"]"#);
    let status = format!("/proc/{}/status", running.id());
    annotate_tests::wait_until("it has ended", || {
        std::fs::read_to_string(&status).is_ok_and(|it| it.contains("(zombie)"))
    });
    let (_, pools) = launcher.wait(running);
    assert!(pools[0].sink.only("whole").has_lost_end);
}

#[test]
fn a_launcher_that_is_out_of_sight_is_not_taken_for_gone() {
    let mut launcher = launcher("100k");
    let mut running = start(launcher.launch(scenario("ticks-in-turns 10000")));
    launcher.poll();
    // As after `chroot`.
    let place = launcher.folder.parent().unwrap().to_owned();
    std::fs::rename(&place, place.with_extension("hidden")).unwrap();
    go_on(&mut running);
    std::thread::sleep(Duration::from_millis(500));
    std::fs::rename(place.with_extension("hidden"), &place).unwrap();
    let (_, pools) = launcher.wait(running);
    assert_eq!(pools[0].sink.named("tick").count(), 20_000);
}

#[test]
fn a_pool_is_smaller_under_a_limit_on_the_size_of_files() {
    let limited = Program::tool("sh").args(["-c", r#"ulimit -f 4000; exec "$@""#, "sh"]);
    let program = limited.args(annotate_tests::command_line(crate::FLIGHT));
    let (outcome, pools) = launcher("").run(program.args(["ticks", "50000", "1"]));
    outcome.quiet();
    assert_eq!(consecutive(pools[0].sink.all.iter()), 0..50_000);
}

#[test]
fn a_launcher_a_flight_recorder_and_a_tool_each_get_everything() {
    let mut launcher = launcher("");
    let running = start(launcher.launch(scenario("busy 1 1").env("ANNOTATE_FLIGHT", "1")));
    let host = Host::new(running.id());
    let mut attachment = host.attach();
    attachment.wait_for(50, "step");
    let attached = consecutive(attachment.detach().0.named("step"));
    launcher.poll();
    let in_flight = consecutive(Events::snapshot(&host.flight_pool()).0.named("step"));
    let launched = consecutive(launcher.wait(running).1[0].sink.named("step"));
    assert_eq!((in_flight.start, launched.start), (0, 0));
    assert!(attached.end <= in_flight.end && in_flight.end <= launched.end);
}
