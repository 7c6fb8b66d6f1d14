//! Keeps the writer from aborting the program for want of memory.
//!
//! The tables that have no small bound, those of open start/end ranges and of unwritten bytes, grow
//! by `try_reserve`. All else grows by little for each buffer that is read, or doubles a table that
//! has an entry for each label or thread. So the writer reads only while there is that much to spare.

use std::io;

use crate::enabled::sys::os;

const SPARE_BYTES: usize = 8 << 20;
const SPARE_BYTES_PER_ENTRY: usize = 1 << 10;

/// `entries` is the number of labels and threads.
pub(super) fn is_enough_to_read(entries: usize) -> bool {
    os::has_spare_memory(SPARE_BYTES + entries * SPARE_BYTES_PER_ENTRY)
}

/// Whether a summary that takes `bytes` to finish can be copied too.
pub(super) fn is_enough_to_copy_summary(bytes: usize) -> bool {
    os::has_spare_memory(SPARE_BYTES + 2 * bytes)
}

pub(super) fn error() -> io::Error {
    io::ErrorKind::OutOfMemory.into()
}
