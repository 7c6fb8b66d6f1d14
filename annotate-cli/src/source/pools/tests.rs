//! From pools that are made by hand to the events of a process.

use annotate_trace::model::{DomainId, EventSink, ProcessInfo, RangeEnd, ThreadInfo, TraceEvent};
use annotate_trace::pool::Round;

use super::fake_pool::FakePool;
use super::process_log::ProcessLog;
use super::program_log::ProgramLog;
use super::spool::Spool;
use crate::source::events::{Contents, Destination};
use crate::source::process::{Extent, Process, TraceSink};
use crate::source::window::Window;

/// A push is `+NAME TIME` and a pop `-TIME`. `~` marks a split, `?` an unfinished end, `#` an id and `^` a parent.
#[derive(Default)]
struct Outline(Vec<String>);

impl TraceSink for Outline {
    fn end_process(&mut self, _: &Process, extent: &Extent) {
        self.0.extend_from_slice(&extent.left_out);
    }
}

impl EventSink for Outline {
    fn push(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        let mark = if range.details.is_some() { "~" } else { "" };
        self.0
            .push(format!("+{mark}{} {}", range.name(), range.time));
    }

    fn pop(&mut self, _: &ThreadInfo, _: DomainId, end: RangeEnd<'_>) {
        let mark = match end.details {
            Some(details) if details.split_id.is_some() => "~".to_owned(),
            Some(details) => format!("#{}", details.range_id.0),
            None => "?".repeat(end.is_unfinished.into()),
        };
        self.0.push(format!("-{}{mark}", end.time));
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        let parent = range.details.and_then(|details| details.parent);
        self.0.extend(parent.map(|parent| format!("^{}", parent.0)));
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        let mark = "?".repeat(end.is_unfinished.into());
        self.0.push(format!(
            "{} {}..{}{mark}",
            start.name(),
            start.time,
            end.time
        ));
    }
}

fn outline(log: &ProcessLog) -> String {
    let mut outline = Outline::default();
    let mut to = Destination {
        least_length: 0,
        sink: &mut outline,
        contents: Contents::default(),
    };
    log.read(&mut to).unwrap();
    outline.0.join(", ")
}

fn of_snapshots<const COUNT: usize>(pools: [&FakePool; COUNT]) -> ProcessLog {
    let snapshots = pools.map(FakePool::snapshot);
    ProcessLog::of_snapshots(snapshots.into(), &Spool::default()).unwrap()
}

/// The rounds of one pool, each with the time at which it was read.
fn of_rounds(rounds: impl IntoIterator<Item = (Round, u64)>) -> ProcessLog {
    let mut program = ProgramLog::new(&Spool::default());
    for (round, now) in rounds {
        program.add(&[round], now);
        program.ended_at = now;
    }
    let mut log = ProcessLog::new(&ProcessInfo::default());
    log.programs.push(program);
    log
}

#[test]
fn ticks_order_the_copies_where_their_times_disagree() {
    let (mut outer, mut inner) = (FakePool::new(), FakePool::new());
    outer.push("outer", 1100).pop(1204);
    inner.set_clock(-10).push("inner", 1102);
    inner.set_clock(10).pop(1200);
    assert_eq!(
        outline(&of_snapshots([&inner, &outer])),
        "+outer 1100, +inner 1100, -1210, -1210"
    );
}

#[test]
fn copies_that_call_each_other_nest_however_their_rounds_fall() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut pools = [(); 3].map(|()| FakePool::new());
    let (mut program, mut open) = (ProgramLog::new(&Spool::default()), Vec::new());
    let mut expected = Vec::new();
    for time in 1..6000 {
        if let Some(copy) = open.pop_if(|_| random.bool()) {
            FakePool::pop(&mut pools[copy], time);
            expected.push(format!("-{time}"));
        } else {
            let copy = random.usize(..3);
            pools[copy].push(&copy.to_string(), time);
            open.push(copy);
            expected.push(format!("+{copy} {time}"));
        }
        if random.u32(..400) == 0 || time == 5999 {
            program.add(&pools.each_mut().map(FakePool::round), time);
        }
    }
    expected.extend(open.iter().map(|_| "-5999?".to_owned()));
    let mut log = ProcessLog::new(&ProcessInfo::default());
    log.programs.push(program);
    assert_eq!(outline(&log), expected.join(", "));
}

#[test]
fn a_range_that_outlives_another_copys_is_split() {
    let (mut first, mut second) = (FakePool::new(), FakePool::new());
    first.push("first", 10).pop(30);
    second.push("second", 20).pop(40);
    assert_eq!(
        outline(&of_snapshots([&first, &second])),
        "+first 10, +second 20, -30~, -30, +~second 30, -40"
    );
}

#[test]
fn what_is_open_at_a_crash_ends_with_the_last_event_of_any_copy() {
    let (mut main, mut plugin) = (FakePool::new(), FakePool::new());
    main.push("main", 10);
    plugin.push("plugin", 50);
    assert_eq!(
        outline(&of_snapshots([&main, &plugin])),
        "+main 10, +plugin 50, -50?, -50?"
    );
}

#[test]
fn what_is_open_at_an_exec_holds_nothing_of_the_next_program() {
    let (mut before, mut after) = (FakePool::of_program(1), FakePool::of_program(2));
    before.push("before", 10);
    after.push("after", 50).pop(60);
    assert_eq!(
        outline(&of_snapshots([&before, &after])),
        "+before 10, -10?, +after 50, -60"
    );
}

#[test]
fn ranges_that_are_known_only_from_copies_nest_across_copies() {
    let (mut python, mut rust) = (FakePool::new(), FakePool::new());
    python.lose(|it| it.push("step", 10).push("callback", 30));
    rust.lose(|it| it.push("work", 20));
    // The last sign of life is the new block's reading of the clock.
    assert_eq!(
        outline(&of_snapshots([&python, &rust])),
        "+step 10, +work 20, +callback 30, -1073741824?, -1073741824?, -1073741824?"
    );
}

#[test]
fn a_child_from_another_copy_has_the_id_that_its_parent_gets_later() {
    let (mut outer, mut inner) = (FakePool::new(), FakePool::new());
    outer.push("outer", 10).identify(77, 40).pop(50);
    inner.start("child", 1, 20).end(1, 30);
    assert_eq!(
        outline(&of_snapshots([&outer, &inner])),
        "+outer 10, ^77, child 20..30, -50#77"
    );
}

#[test]
fn a_range_whose_end_is_lost_is_left_out_and_counted() {
    let mut pool = FakePool::new();
    pool.push("main", 1).push("short", 10);
    pool.start("brief", 1, 11).start("long", 2, 12);
    let first = pool.round();
    pool.lose(|it| it.end(1, 20).pop(21));
    pool.push("later", 400).pop(410);
    assert_eq!(
        outline(&of_rounds([(first, 15), (pool.round(), 500)])),
        "+main 1, +later 400, -410, -500?, long 12..500?, 2 ranges whose ends were lost are left out"
    );
}

#[test]
fn so_is_one_that_begins_and_loses_its_end_within_a_round() {
    let mut pool = FakePool::new();
    pool.start("brief", 1, 11).lose(|it| it.end(1, 20));
    assert_eq!(
        outline(&of_rounds([(pool.round(), 500)])),
        "1 ranges whose ends were lost are left out"
    );
}

#[test]
fn a_window_is_the_same_after_what_came_before_it_is_forgotten() {
    for (keeps_open, expected) in [
        (
            true,
            "+old 250002, +step 250002, -250005?, +step 250010, -250012?, -250012?, task 250002..250012?",
        ),
        (
            false,
            "+step 250010, -250012?, 3 ranges that were already open as the recording began are left out",
        ),
    ] {
        let mut pool = FakePool::new();
        pool.push("old", 0).start("task", 1, 0);
        let mut log = of_rounds((0..30).map(|round| {
            for time in (10..=10_000).step_by(10).map(|it| it + round * 10_000) {
                pool.push("step", time).pop(time + 5);
            }
            (pool.round(), (round + 1) * 10_000 + 5)
        }));
        log.window = Window {
            from: 250_002,
            to: 250_012,
            keeps_open,
        };
        assert_eq!(outline(&log), expected);
        log.forget_before(250_002).unwrap();
        assert_eq!(outline(&log), expected);
        (log.window.from, log.window.to) = (0, 300_000);
        assert!(outline(&log).matches('+').count() < 12_000);
    }
}

#[test]
fn start_end_ranges_before_a_window_stay_out_of_it() {
    let mut pool = FakePool::new();
    pool.start("before", 1, 10)
        .end(1, 20)
        .start("across", 2, 30);
    pool.start("inside", 3, 110).end(3, 120).end(2, 130);
    for (keeps_open, expected) in [
        (true, "inside 110..120, across 100..130?"),
        (
            false,
            "inside 110..120, 1 ranges that were already open as the recording began are left out",
        ),
    ] {
        let mut log = of_snapshots([&pool]);
        log.window = Window {
            from: 100,
            to: 200,
            keeps_open,
        };
        assert_eq!(outline(&log), expected);
    }
}
