//! `wrap!` round futures, iterators and streams.

use std::thread;

use annotate::{current, mark, scope, start, wrap};
use futures::executor::block_on;
use futures::{FutureExt, StreamExt, stream};

use crate::{Scenario, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[("wrap", each_kind), ("wrap-steps", steps)];

struct MarkOnDrop;

impl Drop for MarkOnDrop {
    fn drop(&mut self) {
        mark!("inner dropped");
    }
}

fn each_kind() {
    let tokens = stream::iter(0..3).inspect(|_| sleep(20));
    let mut tokens = wrap!("tokens", domain = "llm", payload = 9 => tokens);
    mark!("before the first poll");
    while block_on(tokens.next()).is_some() {}
    mark!("after the last poll");
    assert_eq!(block_on(tokens.next()), None);

    let future = {
        scope!("caller");
        let name = String::from("task 1");
        wrap!(name, parent = current(), fields(name) => async { start!("child").end() })
    };
    thread::spawn(|| block_on(future)).join().unwrap();

    let mut numbers = wrap!("numbers" => 0..5);
    assert_eq!(
        (numbers.len(), numbers.next_back(), numbers.nth(2)),
        (5, Some(4), Some(2))
    );
    assert_eq!(numbers.sum::<u8>(), 3);

    let held = MarkOnDrop;
    let pending = async move {
        let _held = held;
        std::future::pending::<()>().await;
    };
    assert_eq!(wrap!("cancelled" => pending).now_or_never(), None);
    drop(wrap!("never polled" => 0..1));

    annotate::pause();
    let keyed = wrap!("keyed while paused", fields(a = 1) => 0..0);
    let plain = wrap!("made while paused" => 0..0);
    annotate::resume();
    assert_eq!(keyed.chain(plain).count(), 0);
}

/// For a capture window on `step`.
fn steps() {
    for number in 0..4 {
        block_on(wrap!("step", fields(number) => async { mark!("inside", payload = number) }));
    }
}
