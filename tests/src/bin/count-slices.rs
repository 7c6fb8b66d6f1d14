//! Usage: `count-slices TRACE`. Prints how many slices a complete trace has at each depth.
//!
//! An optimised build of this reads files that a test's own build would take minutes over.

use annotate_tests::trace::{Ending, Trace};

fn main() {
    let path = std::env::args_os().nth(1).expect("a trace");
    let mut counts = Vec::new();
    Trace::stream(path, Ending::Complete, |_, slice| {
        assert!(!slice.unfinished, "{slice:?}");
        counts.resize(counts.len().max(slice.depth + 1), 0_u64);
        counts[slice.depth] += 1;
    });
    println!("{counts:?}");
}
