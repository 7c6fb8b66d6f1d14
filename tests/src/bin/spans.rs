//! Runs the scenario that its first argument names, under the `tracing` layer.
//!
//! A second argument, `lifetimes`, `fields` or `lifetimes+fields`, picks those modes. This crate's own domain is `spans`.

use std::alloc::System;
use std::cell::RefCell;
use std::sync::Barrier;
use std::time::Duration;
use std::{env, fmt, panic, thread};

use annotate::{Counting, Domain, Event, Recording, annotate};
use annotate_tests::on_thread;
use tracing::field::Empty;
use tracing::span::EnteredSpan;
use tracing::{debug, debug_span, error, info, info_span, warn};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry;

#[global_allocator]
static ALLOCATOR: Counting<System> = Counting::new(System);

static SPANS: Domain = Domain::new("spans");

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let layer = match arguments.get(1).map(String::as_str) {
        Some("lifetimes") => annotate::tracing::layer().lifetimes(),
        Some("fields") => annotate::tracing::layer().fields(),
        Some("lifetimes+fields") => annotate::tracing::layer().lifetimes().fields(),
        _ => annotate::tracing::layer(),
    };
    match &*arguments[0] {
        "beside-others" => return beside_others(layer),
        "poisoned" => return poisoned(layer),
        _ => registry().with(layer).init(),
    }
    match &*arguments[0] {
        "tour" => tour(),
        "crossed" => crossed(),
        "beside-guards" => beside_guards(),
        "oldest-first" => leave_oldest_first(arguments[1].parse().unwrap()),
        "split-in-pause" => split_in_pause(),
        "parents" => parents(),
        "split-in-key" => split_in_key(),
        "crowd" => crowd(),
        "destructors" => destructors(),
        "allocations" => allocations(),
        "steps" => steps(),
        "late" => late(&arguments[1]),
        "random" => (0..40).for_each(random),
        other => panic!("no scenario {other:?}"),
    }
}

/// The registry itself allocates only for the first span.
fn allocations() {
    for name in ["first", "later"] {
        annotate::scope!(format_args!("{name}"));
        let span = info_span!("span", user = "ann", payload = Empty);
        span.in_scope(|| span.record("payload", 1));
    }
}

fn tour() {
    let request = info_span!("request", user = "ann", payload = Empty);
    request.in_scope(|| {
        let query = debug_span!(target: "db::pool", "query", payload = -3);
        query.in_scope(|| info!(target: "db::pool", rows = 2, payload = 0.5, "got {} rows", 2));
        request.in_scope(|| warn!(name: "retry", payload = 7_u8, "trying again"));
    });
    request.record("payload", 200_u16);
    on_thread("other", || {
        let _entered = request.enter();
        debug!(user = "ann", ids = ?[1, 2], payload = "text");
        error!(target: "", "no target");
        log::warn!(target: "hyper::client", "{} idle", 3);
    });
}

/// The oldest of three spans is left first. One of them is in another domain.
fn crossed() {
    let a = info_span!("a").entered();
    let b = info_span!("b", payload = 1).entered();
    let c = info_span!(target: "other", "c").entered();
    drop(a);
    info!("left a");
    drop((b, c));
}

/// What tasks on one thread do when each holds the guard of a span across an `.await`.
fn leave_oldest_first(count: usize) {
    let enter = |_| info_span!(parent: None, "request").entered();
    let guards: Vec<_> = (0..count).map(enter).collect();
    thread::sleep(Duration::from_millis(20));
    drop(guards);
}

fn split_in_pause() {
    let [a, b, c] = [info_span!("a"), info_span!("b"), info_span!("c")].map(|span| span.entered());
    annotate::pause();
    drop(a);
    annotate::resume();
    drop((b, c));
}

fn parents() {
    let request = info_span!(
        "request",
        source = "web",
        annotate_id = 1,
        http.status = Empty,
        late = Empty
    );
    request.in_scope(|| {
        info_span!("nested", hit = true, rate = 0.5).in_scope(|| ());
        info_span!(parent: None, "root").in_scope(|| ());
        let older = info_span!("older").entered();
        let split = info_span!("split", early = 0, late = Empty).entered();
        drop(older);
        split.record("late", 1);
        on_thread("recording", || _ = request.record("late", "from afar"));
    });
    on_thread("pool", || {
        info_span!(parent: &request, "job").in_scope(|| ());
        info!(parent: &request, n = 1, "done");
    });
}

/// The span is reopened while the keys of another range are being evaluated.
fn split_in_key() {
    let guard = SPANS.scope("guard");
    let _span = info_span!("span").entered();
    let parent = || {
        drop(guard);
        annotate::current()
    };
    annotate::scope!("keyed", domain = "other", parent = parent());
}

fn beside_guards() {
    #[annotate(domain = "spans")]
    fn leaves(span: EnteredSpan) {
        drop(span);
        info!("left");
    }

    #[annotate(domain = "spans")]
    fn enters() -> EnteredSpan {
        info_span!("inner").entered()
    }

    leaves(info_span!("outer").entered());
    info!("returned");

    let inner = enters();
    info!("returned");
    drop(inner);

    let outer = info_span!("outer").entered();
    SPANS.push("by hand");
    drop(outer);
    SPANS.pop();
    info!("popped");
}

/// Eight threads are in one span at once, again and again.
fn crowd() {
    let (span, barrier) = (info_span!("shared"), Barrier::new(8));
    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| (0..50).for_each(|_| span.in_scope(|| _ = barrier.wait())));
        }
    });
}

fn destructors() {
    struct Cache;

    impl Drop for Cache {
        fn drop(&mut self) {
            info_span!("flush").in_scope(|| info!("flushed"));
        }
    }

    thread_local! {
        static CACHE: Cache = const { Cache };
        static HELD: RefCell<Option<EnteredSpan>> = const { RefCell::new(None) };
    }

    on_thread("caching", || {
        // First, so that the registry's own thread-locals outlive ours.
        info_span!("fill").in_scope(|| ());
        CACHE.with(|_| ());
        HELD.set(Some(info_span!("held").entered()));
    });
    on_thread("forgetful", || {
        std::mem::forget(info_span!("forgotten").entered());
    });
    info!("all ended");
}

/// Each step's range is cut in two by an older span that is left inside it.
fn steps() {
    for number in 0..5 {
        let older = info_span!("older").entered();
        let _step = info_span!("step", payload = number).entered();
        drop(older);
        info!("in step {number}");
    }
}

/// Starts recording to `path` while a span is entered.
fn late(path: &str) {
    let early = info_span!("early");
    let entered = early.enter();
    let recording = Recording::builder().path(path).start().unwrap();
    early.in_scope(|| info!("again"));
    info_span!("late").in_scope(|| drop(entered));
    recording.finish().unwrap();
}

/// Enters and leaves spans in any order, and guards newest first. Each has a number as its payload,
/// and after each change a mark lists the numbers of those that are open.
fn random(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut spans, mut guards) = (Vec::new(), Vec::new());
    for number in 0..60_u32 {
        match random.u8(0..8) {
            0 => spans.push((
                number,
                info_span!(target: "other", "span", payload = number).entered(),
            )),
            1 | 2 => spans.push((number, info_span!("span", payload = number).entered())),
            3 | 4 => {
                let domain = Domain::named(random.choice(["spans", "other"]).unwrap());
                guards.push((number, domain.scope(Event::new("guard").payload(number))));
            }
            5 => drop(guards.pop()),
            _ if spans.is_empty() => {}
            _ => drop(spans.remove(random.usize(..spans.len()))),
        }
        let open = spans.iter().map(|span| span.0);
        let open: Vec<_> = open.chain(guards.iter().map(|guard| guard.0)).collect();
        annotate::mark!(format_args!("{open:?}"));
    }
    while guards.pop().is_some() {}
}

/// Prints the tour twice, under each kind of filter: without our layer, and then with it.
fn beside_others(layer: annotate::tracing::Layer) {
    fn printer<S>() -> impl tracing_subscriber::Layer<S>
    where
        S: tracing::Subscriber + for<'a> registry::LookupSpan<'a>,
    {
        let printer = tracing_subscriber::fmt::layer().without_time();
        printer.with_span_events(FmtSpan::FULL)
    }

    fn tour_under(subscriber: impl tracing::Subscriber + Send + Sync) {
        tracing::subscriber::with_default(subscriber, tour);
        println!("---");
    }

    let (info, ours) = (LevelFilter::INFO, annotate::tracing::layer);
    tour_under(registry().with(printer().with_filter(info)));
    tour_under(registry().with(printer().with_filter(info)).with(layer));
    tour_under(registry().with(info).with(printer()));
    tour_under(registry().with(ours()).with(info).with(printer()));
}

/// A field's `Debug` panics while the `fmt` layer holds the span's extensions.
fn poisoned(layer: annotate::tracing::Layer) {
    panic::set_hook(Box::new(|_| {}));
    let printer = tracing_subscriber::fmt::layer();
    registry().with(layer).with(printer).init();

    struct Faulty;

    impl fmt::Debug for Faulty {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            panic!("a faulty Debug")
        }
    }

    let outcome = panic::catch_unwind(|| {
        let span = info_span!("doomed", payload = 1, later = Empty).entered();
        span.record("later", tracing::field::debug(Faulty));
    });
    assert!(outcome.is_err());
}
