//! This library's fields, parents and `skip(inline)`.

use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use annotate::{annotate, current, record, scope, start};

use crate::body::tiny;
use crate::{HOT_LOOP_ELEMENTS, HOT_LOOP_PASSES, Library};

pub(super) const LIBRARY: Library = Library {
    name: "annotate-fields",
    subjects: &[
        ("fields", fields),
        ("parent", parent),
        ("current", asks_for_current),
        ("record", late_field),
        ("start_end", start_end),
        ("task", task),
        ("hot_loop", hot_loop),
    ],
    ..super::annotate::LIBRARY
};

#[annotate(domain = "bench", fields(id = x, bytes = x * 3, user = "ann@example.org"))]
#[inline(never)]
fn fields(x: u64) -> u64 {
    tiny(x)
}

#[inline(never)]
fn parent(x: u64) -> u64 {
    scope!("parent", domain = "bench", parent = current());
    tiny(x)
}

#[inline(never)]
fn asks_for_current(x: u64) -> u64 {
    black_box(current());
    tiny(x)
}

#[annotate(domain = "bench", bind = this)]
#[inline(never)]
fn late_field(x: u64) -> u64 {
    let result = tiny(x);
    record!(this, result);
    result
}

/// The range of an `async fn`.
#[inline(never)]
fn start_end(x: u64) -> u64 {
    let _range = start!("start_end", domain = "bench");
    tiny(x)
}

fn task(x: u64) -> u64 {
    #[annotate(domain = "bench", polls)]
    async fn parent(x: u64) -> u64 {
        child(x).await + child(x).await
    }

    #[annotate(domain = "bench")]
    async fn child(x: u64) -> u64 {
        tiny(x)
    }

    match pin!(parent(x)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(sum) => sum,
        Poll::Pending => unreachable!("nothing waits"),
    }
}

/// The type of the subject `hot_loop`, as one annotated block.
#[derive(Clone, Copy)]
struct Element(f32);

#[annotate(domain = "bench", skip(inline))]
impl Element {
    #[inline]
    fn new(x: f32) -> Self {
        Self(x)
    }

    #[inline]
    fn get(self) -> f32 {
        self.0
    }

    #[inline(always)]
    fn axpy(self, a: f32, y: Self) -> Self {
        Self::new(self.get() * a + y.get())
    }

    #[inline(never)]
    fn run(x: &[Self], y: &mut [Self], a: f32) {
        for (x, y) in x.iter().zip(y) {
            *y = x.axpy(a, *y);
        }
    }
}

fn hot_loop(_: u64) -> u64 {
    let [x, mut y] = [[Element(1.0); HOT_LOOP_ELEMENTS]; 2];
    for _ in 0..HOT_LOOP_PASSES {
        Element::run(black_box(&x), black_box(&mut y), 0.5);
    }
    y[0].0 as u64
}
