//! Spans whose timestamps the program gives.

use std::io::stdin;
use std::time::{Duration, Instant};

use annotate::{Domain, Event, Track, annotate, scope};
use annotate_tests::on_thread;

use crate::{MILLISECOND, Scenario, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("steps", steps),
    ("steps-on-request", steps_on_request),
    ("overlapping", overlapping),
    ("unheard", unheard),
    ("bad-times", bad_times),
    ("many-tracks", many_tracks),
];

static GPU: Domain = Domain::new("gpu");
static QUEUE: Track = Track::named("gpu 0");

/// The device's clock, at the first step.
const EPOCH: u64 = 1 << 62;

fn steps() {
    let began = Instant::now();
    (0..3).for_each(|_| step(began));
}

/// Runs `steps` for each line of input, and says whether that was heard.
fn steps_on_request() {
    println!("ready");
    for _ in stdin().lines() {
        let is_heard = GPU.is_enabled();
        if is_heard {
            steps();
        }
        println!("{is_heard}");
    }
}

/// Two kernels run back to back, for 2 ms and 1 µs. Another thread reports a copy of 1 ms.
#[annotate(domain = "app")]
fn step(began: Instant) {
    let (launch, submitted) =
        scope!("launch", domain = "gpu" => (annotate::current(), Instant::now()));
    sleep(3);
    let start = EPOCH + (submitted - began).as_nanos() as u64;
    let (middle, queue) = (start + 2 * MILLISECOND, QUEUE.parent(launch));
    let multiply = Event::new("multiply").category("math").payload(7);
    queue.record(&GPU, multiply, submitted, start..middle);
    queue.record(&GPU, "launch", submitted, middle..middle + 1000);
    let copy =
        || Track::named(format!("copy {}", 1)).record(&GPU, "copy", submitted, 0..MILLISECOND);
    on_thread("collector", copy);
}

/// Each span's payload is its length. They overlap, nest, touch, come in any order, and are older than the trace.
fn overlapping() {
    let mut random = fastrand::Rng::with_seed(1);
    let submitted = Instant::now() - Duration::from_secs(2);
    QUEUE.record(&GPU, Event::new("span").payload(0), submitted, 0..0);
    for nth in 0..300 {
        let (start, length) = ((nth + random.u64(..8)) * 1000, random.u64(..6) * 1000);
        let span = Event::new("span").payload(length);
        QUEUE.record(&GPU, span, submitted, start..start + length);
    }
}

fn unheard() {
    static OTHER: Domain = Domain::new("other");
    let record = |domain, name| QUEUE.record(domain, name, Instant::now(), 0..1000);
    annotate::pause();
    record(&GPU, "paused");
    annotate::resume();
    annotate::pause_thread();
    record(&GPU, "thread paused");
    annotate::resume_thread();
    record(&OTHER, "other domain");
    record(&GPU, "heard");
}

#[expect(clippy::reversed_empty_ranges, reason = "it is the fault")]
fn bad_times() {
    let (now, century) = (Instant::now(), Duration::from_secs(100 * 365 * 24 * 3600));
    for _ in 0..2 {
        QUEUE.record(&GPU, "backwards", now, 2000..1000);
        QUEUE.record(&GPU, "unwritten start", now, 0..EPOCH);
        QUEUE.record(&GPU, "all of time", now, 0..u64::MAX);
        QUEUE.record(&GPU, "future", now + century, 0..1000);
        QUEUE.record(&GPU, "past", now - century, 0..1000);
        QUEUE.record(&GPU, "last tick", now, u64::MAX - 1000..u64::MAX);
        QUEUE.record(&GPU, "first tick", now, 0..1000);
    }
}

fn many_tracks() {
    for number in 0..1100 {
        Track::named(format!("queue {number}")).record(&GPU, "span", Instant::now(), 0..1000);
    }
}
