//! The open start/end ranges. They are kept by id, since a client may end one twice, or end any number.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use annotate::__private::StartEndRange;
use annotate::__private::foreign::{Annotation, ProcessLocal, Warning};

/// The id of a range that is not kept.
pub(crate) const NO_RANGE: u64 = 0;

const MAX_OPEN: usize = 1 << 18;

static OPEN: ProcessLocal<BTreeMap<u64, StartEndRange>> = ProcessLocal::new();

pub(crate) fn start(range: Annotation<'_>) -> Option<u64> {
    /// A forked child goes on from it, so the ids of its parent's ranges end none of its own.
    static LAST_ID: AtomicU64 = AtomicU64::new(NO_RANGE);
    static FULL: Warning = Warning::new();

    if OPEN.with(|open| open.len())? >= MAX_OPEN {
        FULL.warn(format_args!(
            "{MAX_OPEN} NVTX start/end ranges are open, and further ones are not heard: is an end missing?"
        ));
        return None;
    }
    let (range, id) = (range.start()?, LAST_ID.fetch_add(1, Ordering::Relaxed) + 1);
    OPEN.with(|open| open.insert(id, range))?;
    Some(id)
}

pub(crate) fn end(id: u64) {
    // The range ends as it is dropped, when the lock is free again.
    drop(OPEN.with(|open| open.remove(&id)));
}
