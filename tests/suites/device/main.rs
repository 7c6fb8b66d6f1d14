//! Device time: spans on a `Track`, and ranges on CUDA streams.

#![cfg(all(target_os = "linux", not(feature = "disable")))]

mod streams;
mod tracks;
mod wgpu;

use annotate_tests::trace::{Slice, Trace};

const DEVICE: &str = env!("CARGO_BIN_EXE_device");
const MILLISECOND: i64 = 1_000_000;

/// The slices that lie on a device's lane.
fn spans(trace: &Trace) -> impl Iterator<Item = &Slice> {
    trace.slices.iter().filter(|slice| slice.track.is_some())
}

/// In the order of the alphabet.
fn span_names(trace: &Trace) -> Vec<&str> {
    let mut names = Vec::from_iter(spans(trace).map(|span| &*span.name));
    names.sort_unstable();
    names
}
