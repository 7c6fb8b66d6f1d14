//! The program whose machine code `compiled_away.rs` compares, with and without its annotations.

use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

/// `annotated!(A, B)` is `A` in the annotated build, and `B` or nothing in the plain one.
#[cfg(feature = "annotated")]
macro_rules! annotated {
    ($with:stmt $(, $without:expr)?) => {
        $with
    };
}
#[cfg(not(feature = "annotated"))]
macro_rules! annotated {
    ($with:stmt $(, $without:expr)?) => { $($without)? };
}

#[cfg_attr(
    feature = "annotated",
    annotate::annotate(
        domain = "telltale domain",
        name = format_args!("telltale {rounds}"),
        category = "telltale category",
        color = "red",
        payload = values.iter().max().copied(),
        fields(telltale_count = values.len(), telltale_all = ?values),
        parent = annotate::current(),
        bind = _this,
        capture,
    )
)]
#[unsafe(no_mangle)]
#[inline(never)]
fn subject_keys(values: &[u64], rounds: u64) -> u64 {
    (0..rounds)
        .zip(values)
        .map(|(round, value)| black_box(round) ^ value)
        .sum()
}

#[cfg_attr(feature = "annotated", annotate::annotate(name = "telltale unwinds"))]
#[unsafe(no_mangle)]
#[inline(never)]
fn subject_unwinds(text: String, index: usize) -> u8 {
    let upper = text.to_uppercase();
    upper.as_bytes()[index]
}

struct Total(u64);

#[cfg_attr(feature = "annotated", annotate::annotate(name = "telltale block"))]
impl Total {
    #[unsafe(no_mangle)]
    #[inline(never)]
    fn subject_method(&mut self, more: u64) -> u64 {
        self.0 = black_box(self.0) + more;
        self.0
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn subject_macros(n: u64) -> u64 {
    annotated!(annotate::scope!("telltale scope", payload = n));
    annotated!(let _request = annotate::start!("telltale start"));
    annotated!(annotate::mark!(format_args!("telltale {n}")));
    annotated!(annotate::counter!("telltale counter", n));
    annotated!(annotate::record!(annotate::current(), telltale = %n));
    let tripled;
    annotated!(
        tripled = annotate::scope!("telltale expression" => black_box(n) * 3),
        tripled = black_box(n) * 3
    );
    tripled
}

#[inline(always)]
fn finish(future: impl Future<Output = u64>) -> u64 {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return value;
        }
    }
}

fn maybe(n: u64) -> impl Future<Output = u64> {
    std::future::poll_fn(move |_| black_box(Poll::Ready(n)))
}

#[unsafe(no_mangle)]
#[inline(never)]
fn subject_awaits(n: u64) -> u64 {
    #[cfg_attr(feature = "annotated", annotate::annotate)]
    async fn telltale_default(n: u64) -> u64 {
        maybe(n).await + 1
    }
    finish(telltale_default(n))
}

#[unsafe(no_mangle)]
#[inline(never)]
fn subject_polls(n: u64) -> u64 {
    #[cfg_attr(feature = "annotated", annotate::annotate(name = "telltale polls", polls, payload = n))]
    async fn inner(n: u64) -> u64 {
        maybe(n).await + maybe(n + 2).await
    }
    finish(inner(n))
}

#[unsafe(no_mangle)]
#[inline(never)]
fn subject_stored(n: u64) -> std::pin::Pin<Box<dyn Future<Output = u64>>> {
    #[cfg_attr(feature = "annotated", annotate::annotate(name = "telltale stored", payload = n, fields(n), bind = _this))]
    async fn inner(n: u64) -> u64 {
        maybe(n).await
    }
    Box::pin(inner(n))
}

#[unsafe(no_mangle)]
#[inline(never)]
fn subject_wraps(n: u64) -> u64 {
    let (future, items);
    annotated!(future = annotate::wrap!("telltale future", fields(n) => maybe(n)), future = maybe(n));
    annotated!(items = annotate::wrap!("telltale items" => 0..n), items = 0..n);
    let mut sum = finish(future);
    for item in items {
        sum += black_box(item);
    }
    sum
}

fn main() {
    let n = black_box(2);
    let results = [
        subject_keys(black_box(&[1, 2, 3]), n),
        subject_unwinds(black_box("text").into(), black_box(1)).into(),
        Total(n).subject_method(n),
        subject_macros(n),
        subject_awaits(n),
        subject_polls(n),
        finish(subject_stored(n)),
        subject_wraps(n),
    ];
    println!("{results:?}");
}
