//! What the flight recorder keeps, read from outside the process.

use std::collections::BTreeSet;

use annotate_tests::{Program, eventually};
use annotate_trace::pool::Losses;

use crate::events::{Events, Kind, consecutive};
use crate::tool::Host;
use crate::{scenario, start};

fn snapshot_of(program: Program) -> (Events, Losses) {
    let running = start(program);
    let (events, outcome) = Events::snapshot(&Host::new(running.id()).flight_pool());
    (events, outcome.losses)
}

fn snapshot(words: &str, size: &str) -> (Events, Losses) {
    snapshot_of(scenario(words).env("ANNOTATE_FLIGHT", size))
}

#[test]
fn no_form_of_call_needs_the_allocator() {
    let running = start(scenario("every-form-unallocated").env("ANNOTATE_FLIGHT", "1"));
    let pool = Host::new(running.id()).flight_pool();
    eventually("the last call", || {
        Events::snapshot(&pool).0.named("depth").next().map(drop)
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_handler_may_interrupt_a_range_at_any_instruction() {
    let (events, losses) = snapshot("signal-at-each-instruction", "16M");
    assert_eq!(losses, Losses::default());
    for (name, depth) in [("outer", 0), ("inner", 1), ("by hand", 1)] {
        let found = events.named(name).map(|it| (it.depth, it.is_unfinished));
        assert_eq!(Vec::from_iter(found), [(depth, false); 2], "{name}");
    }
    for (outer, task) in events.named("outer").zip(events.named("task")) {
        assert_eq!(outer.fields, ["is_whole=Bool(true)"]);
        assert!(outer.id.is_some() && task.parent == outer.id);
    }
    let asking = Vec::from_iter(events.named("asks for a parent"));
    assert!(asking.len() > 50 && asking.len() == events.named("handler").count());
    let ids = BTreeSet::from_iter(events.all.iter().map(|it| it.id.map(|id| id.0)));
    assert!(
        asking
            .iter()
            .all(|it| ids.contains(&it.parent.map(|id| id.0)))
    );
}

#[test]
fn the_default_size_holds_500_000_ranges_and_counts_the_rest() {
    let (events, losses) = snapshot("bare 700000", "1");
    assert!(events.all.len() >= 500_000, "{}", events.all.len());
    assert_eq!(
        events.named("bare_range").count() as u64 + losses.overwritten,
        700_000
    );
    assert_eq!(events.unfinished(), [""; 0]);
}

#[test]
fn the_default_size_holds_the_stacks_of_1000_blocked_threads() {
    let (events, losses) = snapshot("blocked 1000", "1");
    assert!(losses.overwritten > 0 && losses.dropped == 0, "{losses:?}");
    assert_eq!(events.unfinished().len(), 3001);
    for (name, depth) in [("worker", 0), ("request", 1), ("lock", 2)] {
        let open = events
            .named(name)
            .filter(|it| it.is_unfinished && it.depth == depth);
        assert_eq!(open.count(), 1000, "{name}");
    }
    for worker in events.named("worker") {
        assert_eq!(worker.thread, format!("w{}", worker.payload.unwrap()));
    }
}

#[test]
fn threads_beyond_three_quarters_of_the_blocks_are_counted() {
    // That is 16 blocks, of which the main thread has one.
    let (events, losses) = snapshot("blocked 20", "128KiB");
    assert_eq!(events.named("lock").count(), 11);
    assert_eq!(losses.dropped, 9 * 3 + 500);
}

#[test]
fn ranges_outlast_the_blocks_in_which_they_began() {
    let (events, _) = snapshot("old-ranges", "100k");
    let mut open = events.unfinished();
    open.sort_unstable();
    assert_eq!(open, ["job 7", "open", "outer"]);
    let [outer, job, open, slow] = ["outer", "job 7", "open", "slow 2"].map(|it| events.only(it));
    assert_eq!((job.depth, job.payload), (1, Some(7)));
    assert_eq!(job.fields, ["user=ann"]);
    assert_eq!((open.kind, open.parent), (Kind::StartEnd, outer.id));
    assert_eq!(
        (outer.id.is_some(), &open.fields[..]),
        (true, &["id=1".to_owned()][..])
    );
    assert_eq!(slow.fields, ["id=2", "result=ok"]);

    let ticks = consecutive(events.named("tick"));
    assert!(ticks.start > 0 && ticks.end == 20_000, "{ticks:?}");
    let first_tick = events.named("tick").next().unwrap().start;
    let starts = [
        outer.start,
        job.start,
        open.start,
        slow.start,
        first_tick - 19_000_000,
    ];
    assert!(starts.is_sorted(), "{starts:?}");
    assert_eq!(events.named("ended elsewhere").count(), 0);
}

#[test]
fn a_deep_stack_keeps_its_innermost_ranges_and_counts_the_rest() {
    let (events, losses) = snapshot("deep", "100k");
    let shown = events.unfinished().len() as u64;
    assert!(shown >= 198, "{shown}");
    assert_eq!(shown + losses.hidden_ranges, 1000);
}

#[test]
fn short_threads_share_blocks() {
    // The threads nearly fill the pool, and each wait for a core would add a record.
    let program = scenario("short-threads 300").without_cpu_clock();
    let (events, losses) = snapshot_of(program.env("ANNOTATE_FLIGHT", "100k"));
    assert_eq!(
        (consecutive(events.named("short")), losses),
        (0..300, Losses::default())
    );
    for range in &events.all {
        assert_eq!(range.thread, format!("t{}", range.payload.unwrap()));
    }
}

#[test]
fn sites_beyond_the_table_of_labels_lose_only_their_names() {
    let mut running = start(scenario("many-sites").env("ANNOTATE_FLIGHT", "100k"));
    let (events, _) = Events::snapshot(&Host::new(running.id()).flight_pool());
    let unnamed = events
        .named("(other)")
        .filter(|it| it.kind == Kind::PushPop);
    assert!(
        unnamed
            .map(|it| (it.depth, it.is_unfinished))
            .any(|it| it == (1, false))
    );
    assert_eq!(
        (events.all.len(), events.unfinished()),
        (205, vec!["first"])
    );
    crate::go_on(&mut running);
    running
        .wait()
        .one_message(&["no room for the names", "larger"]);
}

#[test]
fn a_quiet_process_keeps_time() {
    const TOLERANCE: u64 = 50_000;
    let (events, _) = snapshot("quiet-clock", "1");
    assert_eq!(events.all.len(), 16);
    for (mark, next) in events.named("before").zip(events.named("after")) {
        let bounds = mark.payload.unwrap() - TOLERANCE..next.payload.unwrap() + TOLERANCE;
        assert!(bounds.contains(&mark.start), "{mark:?}");
    }
}

#[test]
fn a_live_reader_of_a_small_pool_sees_no_torn_block() {
    let running = start(scenario("busy 2 1000000").env("ANNOTATE_FLIGHT", "100k"));
    let pool = Host::new(running.id()).flight_pool();
    let mut steps = 0;
    while steps < 100_000 {
        let (events, outcome) = Events::snapshot(&pool);
        assert_eq!(outcome.losses.damaged_blocks, 0);
        let tids = BTreeSet::from_iter(events.all.iter().map(|it| it.tid));
        for tid in tids {
            steps += consecutive(events.named("step").filter(|it| it.tid == tid)).count();
        }
    }
}
