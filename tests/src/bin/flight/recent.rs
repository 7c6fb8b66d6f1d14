//! What a pool keeps when it cannot keep everything.

use std::sync::Barrier;
use std::thread;

use annotate::{Flight, annotate, scope, start};
use annotate_tests::model::Plan;
use annotate_tests::{monotonic_time, on_thread};

use super::{Scenario, argument, ready, sleep, ticks};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("bare", bare),
    ("blocked", blocked),
    ("old-ranges", old_ranges),
    ("sample", sample),
    ("deep", deep),
    ("short-threads", short_threads),
    ("many-sites", many_sites),
    ("quiet-clock", quiet_clock),
    ("model", model),
    ("from-code", from_code),
    ("dump", dump),
];

#[annotate]
fn bare_range() {}

fn bare() {
    (0..argument(1)).for_each(|_: u64| bare_range());
    ready();
}

/// So many threads block three ranges deep, and then short threads and a busy one lap the pool.
fn blocked() {
    let count: usize = argument(1);
    let all_blocked = &*Box::leak(Box::new(Barrier::new(count + 1)));
    scope!("main");
    for number in 0..count {
        let thread = thread::Builder::new().stack_size(64 << 10);
        let block = move || {
            scope!("worker", payload = number);
            scope!("request", domain = "io", fields(user = "ann"));
            scope!("lock");
            all_blocked.wait();
            loop {
                thread::park();
            }
        };
        thread.name(format!("w{number}")).spawn(block).unwrap();
    }
    all_blocked.wait();
    (0..500).for_each(|_| on_thread("short", bare_range));
    (0..600_000).for_each(|_| bare_range());
    ready();
}

/// Ranges that begin several laps before the end.
fn old_ranges() {
    let outer = scope_guard("outer");
    scope!(
        format_args!("job {}", 7),
        domain = "jobs",
        payload = 7,
        fields(user = "ann")
    );
    let _open = start!(
        "open",
        parent = outer.id(),
        fields(id = 1, prompt = "x".repeat(900))
    );
    let slow = start!(format_args!("slow {}", 2), fields(id = 2));
    let mut early = Some(start!("ended early"));
    // Its block stays, with the start, while the block that has the end is overwritten.
    let stays = &*Box::leak(Box::new(Barrier::new(2)));
    let (sender, receiver) = std::sync::mpsc::channel();
    thread::spawn(move || {
        sender.send(start!("ended elsewhere")).unwrap();
        stays.wait();
    });
    drop(receiver.recv().unwrap());
    on_thread("gone", || {
        scope!("in a thread that ended");
        early.take();
    });
    sleep(20);
    ticks(20_000);
    annotate::record!(slow.id(), result = "ok");
    slow.end();
    ready();
}

/// Something of every kind that a pool can hold, in a few laps of the smallest.
fn sample() {
    let outer = scope_guard("outer");
    scope!(
        format_args!("job {}", 7),
        domain = "jobs",
        fields(user = "ann")
    );
    let _open = start!("open", parent = outer.id(), fields(id = 1));
    let slow = start!(format_args!("slow {}", 2), fields(id = 2));
    ticks(3000);
    scope!("long", category = "texts", fields(text = "x".repeat(4000)) => ());
    scope!("sleep" => sleep(20));
    on_thread("helper", || annotate::mark!("mark"));
    annotate::counter!("level", 3);
    annotate::record!(slow.id(), result = "ok");
    slow.end();
    ready();
}

fn scope_guard(name: &str) -> annotate::Scope {
    static DOMAIN: annotate::Domain = annotate::Domain::new("default");
    DOMAIN.scope(name)
}

fn deep() {
    #[annotate]
    fn descend(levels: u32) {
        if levels > 1 {
            return descend(levels - 1);
        }
        ticks(20_000);
        ready();
    }
    descend(1000);
}

fn short_threads() {
    for number in 0..argument::<u64>(1) {
        on_thread(
            &format!("t{number}"),
            || scope!("short", payload = number => ()),
        );
    }
    ready();
}

/// Counters have labels too, and these have long names.
fn many_sites() {
    static DOMAIN: annotate::Domain = annotate::Domain::new("default");
    scope!("first");
    for number in 0..200 {
        DOMAIN.counter(format!("{number:>400}").leak(), 1);
    }
    DOMAIN.counter("ten bytes.".repeat(20).leak(), 1);
    DOMAIN.counter("ten bytes!".repeat(10).leak(), 1);
    scope!("a site whose long name does not fit in what is left of the table of labels, however that has been filled, since this is longer than the shortest of the names that the counters above have" => bare_range());
    ready();
}

/// Each mark lies between the times in its field and in the next one's.
fn quiet_clock() {
    for pause in [0, 0, 1, 5, 30, 150, 600, 0] {
        sleep(pause);
        annotate::mark!("before", payload = monotonic_time());
        annotate::mark!("after", payload = monotonic_time());
    }
    ready();
}

fn model() {
    for thread in Plan::new(argument(1)).perform() {
        println!("{thread}");
    }
    annotate::dump(argument::<String>(2)).unwrap();
}

/// `from-code SIZE FILE`, with `-` for no file.
fn from_code() {
    let error = annotate::dump("early.json").unwrap_err();
    assert!(error.to_string().contains("ANNOTATE_FLIGHT=1"), "{error}");
    bare_range();
    let (mut builder, file) = (Flight::builder().size(argument(1)), argument::<String>(2));
    if file != "-" {
        builder = builder.file(file);
    }
    let flight = match builder.start() {
        Ok(flight) => flight,
        Err(error) => return println!("{:?}: {error}", error.kind()),
    };
    assert_eq!(Flight::builder().start().unwrap().path(), flight.path());
    println!("{:?} {:?}", flight.path(), annotate::backends());
    scope!("open");
    ticks(10_000);
    annotate::dump("app.json").unwrap();
}

fn dump() {
    // SAFETY: it restores the default action, which ends the process.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    scope!("open");
    ticks(argument(1));
    if let Err(error) = annotate::dump(argument::<String>(2)) {
        println!("{error}");
    }
}
