//! Runs that choose what is heard, or let the environment choose.

use std::fmt::{self, Display};
use std::panic::catch_unwind;
use std::thread;

use annotate::{Domain, Recording, annotate, mark, scope, start};

use crate::Scenario;

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("depths", depths),
    ("training", training),
    ("late-attach", late_attach),
    ("lazy-keys", lazy_keys),
    ("busy-keys", busy_keys),
];

static A: Domain = Domain::new("a");
static B: Domain = Domain::new("b");

fn depths() {
    println!("{:?}", [annotate::push("x")]);
    println!("{:?}", [A.push("x"), A.push("x")]);
    println!("{:?}", [B.push("x"), B.push("x")]);
    println!("{:?}", [A.pop(), A.pop(), A.pop()]);
}

/// Thirty steps, each with work on two threads. Every event's payload is its step.
fn training() {
    struct Trainer;

    #[annotate(domain = "model")]
    impl Trainer {
        #[annotate(payload = number)]
        fn update(&self, number: u32) {}
    }

    #[annotate(domain = "train", payload = number)]
    fn step(number: u32) {
        let load = move || scope!("load", domain = "io.disk", payload = number => ());
        thread::spawn(load).join().unwrap();
        start!("fetch", domain = "io.net", payload = number).end();
        Trainer.update(number);
    }

    for number in 0..30 {
        // Calls are counted over all threads.
        thread::spawn(move || step(number)).join().unwrap();
        mark!("between", payload = number);
    }
    println!("trained");
}

/// Prints what each push and pop returns, before, during and between recordings.
fn late_attach() {
    let start = || Recording::builder().start().unwrap();
    let finish = |recording: Recording| {
        let summary = recording.finish().unwrap();
        let rows = summary.rows().iter().map(|row| (row.name(), row.calls()));
        println!("{:?}", Vec::from_iter(rows));
    };
    let early_guard = A.scope("guard before any backend");
    println!("{:?} {:?}", A.push("before any"), annotate::backends());

    let first = start();
    println!("{:?} {:?}", A.push("first"), annotate::backends());
    drop(early_guard);
    finish(first);
    println!("{:?} {:?}", A.push("between"), annotate::backends());

    let second = start();
    println!("{:?}", A.push("second"));
    println!("{:?}", [A.pop(), A.pop(), A.pop(), A.pop()]);
    finish(second);
}

/// Prints the word of each key that is evaluated.
fn lazy_keys() {
    fn evaluated(word: &str) -> usize {
        println!("{word}");
        word.len()
    }

    #[annotate(domain = "a", name = evaluated(word), payload = evaluated(word))]
    fn ranges(word: &str) {
        scope!(evaluated(word), domain = "a");
        mark!("mark", domain = "a", payload = evaluated(word));
        start!(evaluated(word), domain = "a").end();
    }

    annotate::pause();
    ranges("paused");
    annotate::resume();
    annotate::pause_thread();
    ranges("thread paused");
    annotate::resume_thread();
    A.set_enabled(false);
    ranges("disabled");
    A.set_enabled(true);
    ranges("heard");
}

/// Keys that reach other ranges, call the library, or panic.
fn busy_keys() {
    type Work = fn();

    struct Name(Work);

    impl Display for Name {
        fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("busy")?;
            self.0();
            formatter.write_str(" name")
        }
    }

    struct Failing;

    impl Display for Failing {
        fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("failing").and(Err(fmt::Error))
        }
    }

    #[annotate(domain = "a")]
    fn reach_ranges() {
        assert_eq!(A.push("unheard"), None);
        assert_eq!(A.pop(), None);
        mark!("unheard", domain = "a");
        start!("unheard", domain = "a").end();
        annotate::flush().unwrap();
    }

    fn panic() {
        std::panic::resume_unwind(Box::new(()));
    }

    fn payload(work: Work) -> u8 {
        work();
        1
    }

    assert_eq!(A.push("outer"), Some(0));
    for work in [reach_ranges as Work, panic] {
        let ways: [fn(Work); 6] = [
            |work| scope!(Name(work), domain = "a" => ()),
            |work| scope!("payload", domain = "a", payload = payload(work) => ()),
            |work| drop(A.scope(format_args!("{}", Name(work)))),
            |work| start!(Name(work), domain = "a").end(),
            |work| mark!(Name(work), domain = "a"),
            |work| annotate::name_thread(Name(work)),
        ];
        println!("{:?}", ways.map(|way| catch_unwind(|| way(work)).is_ok()));
    }
    mark!(Failing, domain = "a");
    assert_eq!(A.push("after"), Some(1));
    assert_eq!([A.pop(), A.pop(), A.pop()], [Some(1), Some(0), None]);
}
