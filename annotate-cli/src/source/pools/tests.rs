//! Logs that are made by hand, for what no running program gives for certain.

use annotate_trace::model::{
    DomainId, EventId, EventSink, LabelId, LabelInfo, ProcessInfo, RangeEnd, ThreadInfo, TraceEvent,
};
use annotate_trace::pool::Losses;

use super::{EventLog, PoolLog, ProcessLog, Spool, Window};
use crate::source::events::{Contents, Destination};
use crate::source::process::TraceSink;

fn label() -> LabelInfo {
    LabelInfo {
        id: LabelId(0),
        domain: DomainId(0),
        domain_name: "shared".to_owned(),
        name: None,
        category: None,
        source: None,
        is_poll: false,
    }
}

/// One thread's pushes and pops in one domain, as one copy of the library has them.
struct Steps {
    log: EventLog,
    open: Vec<EventId>,
    count: u64,
}

impl Steps {
    fn new() -> Self {
        Self {
            log: EventLog::new(&Spool::default()),
            open: Vec::new(),
            count: 0,
        }
    }

    fn push(&mut self, name: &str, time: u64, ticks: u64) -> &mut Self {
        self.count += 1;
        self.open.push(EventId(self.count));
        let range = TraceEvent {
            id: EventId(self.count),
            label: &label(),
            dynamic_name: name,
            payload: None,
            time,
            details: None,
        };
        self.log.next_record_at(ticks);
        self.log.push(&ThreadInfo::default(), &range);
        self
    }

    fn pop(&mut self, time: u64, ticks: u64, is_unfinished: bool) -> &mut Self {
        let end = RangeEnd {
            begun_by: self.open.pop().unwrap(),
            time,
            is_unfinished,
            details: None,
        };
        self.log.next_record_at(ticks);
        self.log.pop(&ThreadInfo::default(), DomainId(0), end);
        self
    }

    /// A start/end range.
    fn span(&mut self, name: &str, from: u64, to: u64) -> &mut Self {
        self.count += 1;
        let start = TraceEvent {
            id: EventId(self.count),
            label: &label(),
            dynamic_name: name,
            payload: None,
            time: from,
            details: None,
        };
        let end = RangeEnd {
            begun_by: start.id,
            time: to,
            is_unfinished: false,
            details: None,
        };
        self.log.start(&ThreadInfo::default(), &start);
        self.log.end(&start, end);
        self
    }

    fn ended_at(&self, ended_at: u64) -> PoolLog {
        PoolLog {
            process: ProcessInfo::default(),
            events: self.log.clone(),
            losses: Losses::default(),
            ended_at,
            gone_by: None,
        }
    }
}

/// A push is `+NAME TIME` and a pop `-TIME`. `~` marks a split, and `?` an unfinished end.
#[derive(Default)]
struct Outline(Vec<String>);

impl TraceSink for Outline {}

impl EventSink for Outline {
    fn push(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        let mark = if range.details.is_some() { "~" } else { "" };
        self.0
            .push(format!("+{mark}{} {}", range.name(), range.time));
    }

    fn pop(&mut self, _: &ThreadInfo, _: DomainId, end: RangeEnd<'_>) {
        let mark = match (end.details, end.is_unfinished) {
            (Some(_), _) => "~",
            (None, true) => "?",
            (None, false) => "",
        };
        self.0.push(format!("-{}{mark}", end.time));
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        self.0
            .push(format!("{} {}..{}", start.name(), start.time, end.time));
    }
}

fn outline(pools: Vec<PoolLog>, window: Window) -> String {
    let (mut log, mut outline) = (ProcessLog::new(pools).unwrap(), Outline::default());
    log.window = window;
    let mut to = Destination {
        sink: &mut outline,
        contents: Contents::default(),
    };
    log.read(&mut to).unwrap();
    outline.0.join(", ")
}

#[test]
fn ticks_order_the_copies_where_their_times_disagree() {
    let outer = Steps::new()
        .push("outer", 100, 1)
        .pop(200, 4, false)
        .ended_at(200);
    let inner = Steps::new()
        .push("inner", 90, 2)
        .pop(210, 3, false)
        .ended_at(210);
    assert_eq!(
        outline(vec![inner, outer], Window::ALL),
        "+outer 100, +inner 100, -210, -210"
    );
}

#[test]
fn a_range_that_outlives_another_copys_is_split() {
    let first = Steps::new()
        .push("first", 10, 1)
        .pop(30, 3, false)
        .ended_at(30);
    let second = Steps::new()
        .push("second", 20, 2)
        .pop(40, 4, false)
        .ended_at(40);
    assert_eq!(
        outline(vec![first, second], Window::ALL),
        "+first 10, +second 20, -30~, -30, +~second 30, -40"
    );
}

#[test]
fn what_is_open_at_a_crash_ends_with_the_last_event_of_any_copy() {
    let main = Steps::new()
        .push("main", 10, 1)
        .pop(10, 1, true)
        .ended_at(10);
    let plugin = Steps::new()
        .push("plugin", 50, 2)
        .pop(50, 2, true)
        .ended_at(50);
    assert_eq!(
        outline(vec![main, plugin], Window::ALL),
        "+main 10, +plugin 50, -50?, -50?"
    );
}

#[test]
fn a_window_is_the_same_after_what_came_before_it_is_forgotten() {
    let mut steps = Steps::new();
    steps.push("old", 0, 0);
    for time in (10..300_000).step_by(10) {
        steps
            .push("step", time, time)
            .pop(time + 5, time + 5, false);
    }
    for (keeps_open, expected) in [
        (
            true,
            "+old 250002, +step 250002, -250005, +step 250010, -250012?, -250012?",
        ),
        (false, "+step 250010, -250012?"),
    ] {
        let window = Window {
            from: 250_002,
            to: 250_012,
            keeps_open,
        };
        let mut pool = steps.ended_at(u64::MAX);
        assert_eq!(outline(vec![pool.clone()], window), expected);
        pool.events.forget_before(window.from, keeps_open).unwrap();
        assert_eq!(outline(vec![pool.clone()], window), expected);
        assert!(outline(vec![pool], Window::ALL).matches('+').count() < 8000);
    }
}

#[test]
fn start_end_ranges_before_a_window_stay_out_of_it_in_any_order() {
    let mut steps = Steps::new();
    steps
        .span("inside", 110, 120)
        .span("before", 10, 20)
        .span("across", 30, 130);
    let window = |keeps_open| Window {
        from: 100,
        to: 200,
        keeps_open,
    };
    assert_eq!(
        outline(vec![steps.ended_at(200)], window(true)),
        "inside 110..120, across 100..130"
    );
    assert_eq!(
        outline(vec![steps.ended_at(200)], window(false)),
        "inside 110..120"
    );
}
