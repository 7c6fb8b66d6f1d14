//! Usage: `states STATE CALLS`. Puts `annotate` in a state that only calls can reach, and then calls a
//! subject for callgrind.

use std::env;

use annotate::{Domain, Recording};
use subjects::{LIBRARIES, Subject, call};

static BENCH: Domain = Domain::new("bench");

const MAX_COUNTERS: usize = 4096;

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let (state, calls) = (&*arguments[0], arguments[1].parse().expect("a number"));
    let recording = Recording::builder().start().expect("a recording");
    let subject: Subject = match state.split(' ').next() {
        Some("macro") => counter_macro,
        Some("call") => counter_call,
        _ => {
            LIBRARIES
                .iter()
                .find(|it| it.name == "annotate")
                .expect("its feature")
                .subjects[0]
                .1
        }
    };
    if state.ends_with("within") {
        subject(0);
    }
    if state != "finished" {
        for number in 0..MAX_COUNTERS {
            BENCH.counter(format!("counter {number}").leak(), 0);
        }
    }
    subject(0);
    if state == "finished" {
        drop(recording);
        subject(0);
    }
    call(subject, 0..calls);
}

fn counter_macro(x: u64) -> u64 {
    annotate::counter!("queue length", x, domain = "bench");
    x
}

fn counter_call(x: u64) -> u64 {
    BENCH.counter("queue length", x);
    x
}
