//! Runs with many ranges open at once.

use std::sync::Barrier;
use std::thread;

use annotate::{annotate, counter, mark, scope, start};

use crate::{Scenario, argument, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("recurse", recurse),
    ("recurse-in-turns", recurse_in_turns),
    ("open-at-once", open_at_once),
];

#[annotate(name = "parse")]
fn parse(depth: u32, at_the_bottom: &dyn Fn()) {
    match depth {
        1 => at_the_bottom(),
        _ => parse(depth - 1, at_the_bottom),
    }
}

/// The arguments are how many ranges are open at the deepest point, and whether it has marks.
fn recurse() {
    scope!("whole");
    parse(argument::<u32>(1) - 1, &|| {
        scope!("elsewhere", domain = "other" => ());
        if argument(2) {
            mark!("bottom");
            counter!("level", f64::NAN);
        }
    });
    scope!("work" => sleep(10));
}

/// Two threads recurse three deep, and the writer meets them in turn at every step.
fn recurse_in_turns() {
    fn descend(depth: u32, step: &dyn Fn()) {
        scope!("descend");
        step();
        if depth > 1 {
            descend(depth - 1, step);
        }
        step();
    }

    let together = Barrier::new(2);
    let step = || {
        together.wait();
        annotate::flush().unwrap();
    };
    thread::scope(|threads| {
        threads.spawn(|| descend(3, &step));
        descend(3, &step);
    });
}

/// The argument is how many start/end ranges are open at once. Ten follow them, one at a time.
fn open_at_once() {
    let open = Vec::from_iter((0..argument(1)).map(|_: u32| start!("connection", domain = "net")));
    open.into_iter().rev().for_each(drop);
    for _ in 0..10 {
        sleep(1);
        drop(start!("later", domain = "net"));
    }
}
