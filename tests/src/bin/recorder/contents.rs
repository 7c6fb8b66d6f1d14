//! Runs whose every event is known.

use std::thread;
use std::time::{Duration, Instant};

use annotate::{Domain, Event, Recording, annotate, counter, mark, scope, start};
use annotate_tests::trace::{Kind, Number};
use annotate_tests::{arbitrary, monotonic_time, thread_id, wall_time};

use crate::{Scenario, argument, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("every-kind", every_kind),
    ("thread-names", thread_names),
    ("clocks", clocks),
    ("sleeps", sleeps),
    ("mixture", mixture),
    ("namesakes", namesakes),
    ("arbitrary", arbitrary),
    ("counter-extremes", counter_extremes),
];

static A: Domain = Domain::new("a");
static B: Domain = Domain::new("b");

/// Prints the id of the main thread, that of the worker, and the source line of `load`.
fn every_kind() {
    const LINE: u32 = line!();
    #[annotate(domain = "io", category = "disk", payload = bytes)]
    fn load(bytes: i64) {
        scope!("parse", domain = "io");
        mark!("cache miss", domain = "io", payload = 0.5);
    }

    println!("{}", thread_id());
    let request = start!("request", domain = "net", payload = 7_u8);
    let overlapping = start!("overlapping", domain = "net");
    load(-3);
    counter!("queue length", 4, domain = "io");
    A.push("first");
    B.push("second");
    A.pop();
    B.pop();
    let worker = thread::Builder::new().name("worker".into()).spawn(|| {
        println!("{}", thread_id());
        scope!(format_args!("batch {}", thread::current().name().unwrap()));
        request.end();
        counter!("queue length", 2.5, domain = "io");
    });
    worker.unwrap().join().unwrap();
    overlapping.end();
    println!("{LINE}");
}

fn thread_names() {
    let on_thread = |name: Option<&str>, work: fn()| {
        let builder = thread::Builder::new();
        let builder = name.into_iter().fold(builder, |b, n| b.name(n.into()));
        builder.spawn(work).unwrap().join().unwrap();
    };
    on_thread(Some("a name longer than the system's"), || mark!("rust"));
    on_thread(None, || {
        // SAFETY: the name is terminated, and short enough.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"from-the-system".as_ptr()) };
        mark!("system");
    });
    on_thread(Some("replaced"), || {
        annotate::name_thread(format_args!("pool \"{}\"\n", 3));
        mark!("before");
    });
    on_thread(Some("replaced"), || {
        mark!("after");
        annotate::flush().unwrap();
        annotate::name_thread("renamed");
    });
}

/// Prints both clocks before and after each of several marks.
fn clocks() {
    for pause in [0, 1, 20, 120] {
        sleep(pause);
        let before = [monotonic_time(), wall_time()];
        mark!("now");
        let after = [monotonic_time(), wall_time()];
        println!("{} {} {} {}", before[0], after[0], before[1], after[1]);
    }
}

/// Prints how long it took in all, in nanoseconds.
fn sleeps() {
    #[annotate]
    fn recurse(levels: u32) {
        sleep(10);
        if levels > 1 {
            recurse(levels - 1);
        }
    }

    let started = Instant::now();
    let request = start!("request");
    recurse(3);
    A.push("first");
    sleep(20);
    B.push("second");
    sleep(40);
    A.pop();
    sleep(80);
    B.pop();
    request.end();
    println!("{}", started.elapsed().as_nanos());
}

/// Nests, recurses and interleaves at random on several threads. Also records to the first argument.
fn mixture() {
    let path: String = argument(1);
    let recording = Recording::builder().path(path).start().unwrap();
    let work = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let _whole = A.start("whole");
        for _ in 0..3000 {
            let domain = [&A, &B][random.usize(..2)];
            if random.u8(..5) < 2 {
                domain.push(["x", "y", "z"][random.usize(..3)]);
            } else {
                domain.pop();
            }
            let until = Instant::now() + Duration::from_nanos(1 << random.u32(..17));
            while Instant::now() < until {}
        }
    };
    for thread in [1, 2, 3].map(|seed| thread::spawn(move || work(seed))) {
        thread.join().unwrap();
    }
    for row in recording.finish().unwrap().rows() {
        let times = [
            row.total(),
            row.self_time(),
            row.mean(),
            row.p50(),
            row.p99(),
            row.max(),
        ];
        let times = times.map(|time| time.as_nanos());
        println!("{} {} {} {times:?}", row.domain(), row.name(), row.calls());
    }
}

fn namesakes() {
    mod left {
        #[annotate::annotate]
        pub(super) fn run() {}
    }
    mod right {
        #[annotate::annotate]
        pub(super) fn run() {}
    }
    left::run();
    right::run();
    right::run();
}

fn arbitrary() {
    for arbitrary in arbitrary::events(argument(1)) {
        let mut event = Event::new(&arbitrary.name);
        if let Some(category) = arbitrary.category {
            event = event.category(category.leak());
        }
        event = match arbitrary.payload {
            Some(Number::Float(value)) => event.payload(value),
            Some(Number::Integer(value @ ..0)) => event.payload(value as i64),
            Some(Number::Integer(value)) => event.payload(value as u64),
            _ => event,
        };
        let domain = Domain::named(&arbitrary.domain);
        match arbitrary.kind {
            Kind::PushPop => drop(domain.scope(event)),
            Kind::StartEnd => domain.start(event).end(),
            Kind::Mark => domain.mark(event),
        }
    }
}

fn counter_extremes() {
    for value in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        A.counter("not finite", value);
    }
    let awkward = Domain::named("\"\\\n");
    awkward.counter("\"😀\"\t", i64::MIN);
    awkward.counter("\"😀\"\t", u64::MAX);
    awkward.counter("\"😀\"\t", None::<u8>);
    awkward.counter("\"😀\"\t", f64::MAX);
    awkward.counter("\"😀\"\t", true);
}
