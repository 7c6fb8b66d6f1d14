//! The subjects for CPU time and `Counting`.
//!
//! ```text
//! usage plain CALLS, usage counting CALLS   for callgrind
//! usage ranges MICROSECONDS                 prints the median nanoseconds for a batch of such ranges
//! ```

use std::alloc::{GlobalAlloc, Layout, System};
use std::env;
use std::hint::black_box;
use std::time::{Duration, Instant};

use annotate::Counting;

fn main() {
    let arguments = Vec::from_iter(env::args().skip(1));
    let number = arguments[1].parse().expect("a number");
    match &*arguments[0] {
        "plain" => subjects::call(|it| allocate(&System, it), 0..number),
        "counting" => subjects::call(|it| allocate(&Counting::new(System), it), 0..number),
        "ranges" => println!("{}", ranges(Duration::from_micros(number)).as_nanos()),
        other => panic!("no command is called {other}"),
    }
}

#[inline(always)]
fn allocate(allocator: &impl GlobalAlloc, number: u64) -> u64 {
    let layout = black_box(Layout::new::<[u64; 4]>());
    // SAFETY: the size is not 0.
    let block = black_box(unsafe { allocator.alloc(layout) });
    // SAFETY: it has just been allocated so.
    unsafe { allocator.dealloc(block, layout) };
    number
}

fn ranges(length: Duration) -> Duration {
    let batch = |_| {
        let start = Instant::now();
        for _ in 0..1_000_000 / length.as_nanos() {
            annotate::scope!("spin");
            let began = Instant::now();
            while began.elapsed() < length {}
        }
        start.elapsed()
    };
    let mut times = Vec::from_iter((0..101).map(batch));
    times.sort();
    times[times.len() / 2]
}
