//! Runs with very many events. Each prints its peak memory, in KiB.

use std::sync::Barrier;
use std::thread;

use annotate::{annotate, scope};
use annotate_tests::peak_memory;

use crate::{Scenario, argument};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("many-threads", many_threads),
    ("short-threads", short_threads),
    ("distinct-names", distinct_names),
];

#[annotate(domain = "volume")]
fn outer() {
    scope!("inner", domain = "volume");
}

fn report_memory() {
    annotate::flush().unwrap();
    println!("{}", peak_memory());
}

/// The arguments are how many threads run at once, and how many ranges they record in all.
fn many_threads() {
    let (count, ranges): (usize, usize) = (argument(1), argument(2));
    let together = Barrier::new(count);
    thread::scope(|threads| {
        for _ in 0..count {
            threads.spawn(|| {
                together.wait();
                (0..ranges / count / 2).for_each(|_| outer());
                together.wait();
            });
        }
    });
    report_memory();
}

/// The argument is how many threads there are, eight at a time, with two ranges each.
fn short_threads() {
    for _ in 0..argument::<usize>(1) / 8 {
        for thread in [(); 8].map(|()| thread::spawn(outer)) {
            thread.join().unwrap();
        }
    }
    report_memory();
}

/// The argument is how many ranges there are, each with a name of its own.
fn distinct_names() {
    for number in 0..argument::<usize>(1) {
        scope!(format_args!("name {number}"), domain = "volume");
    }
    report_memory();
}
