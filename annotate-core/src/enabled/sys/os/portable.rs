//! What macOS and Windows do with the standard library alone.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::AtomicU64;

pub(crate) fn write_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub(crate) fn write_stdout(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes());
}

/// Only Linux has a way to discard the signals.
pub(crate) fn without_write_signals(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    write()
}

/// Runs `handler` when this thread ends. Returns `false` if that is already past.
pub(crate) fn at_thread_exit(handler: fn()) -> bool {
    struct OnExit(Cell<Option<fn()>>);

    impl Drop for OnExit {
        fn drop(&mut self) {
            if let Some(handler) = self.0.get() {
                handler();
            }
        }
    }

    thread_local! {
        static ON_EXIT: OnExit = const { OnExit(Cell::new(None)) };
    }
    ON_EXIT.try_with(|cell| cell.0.set(Some(handler))).is_ok()
}

/// The library's threads are left to the system's defaults.
pub(crate) fn remember_scheduling() {}

/// Text that tells this process from all others, and that `exec` does not change.
pub(crate) fn process_identity() -> Option<String> {
    None
}

/// Only Linux has pools that outlast an `exec`.
pub(crate) fn program_id() -> u64 {
    0
}

/// Whether the kernel keeps its own time with the CPU's counter.
pub(crate) fn kernel_clock_is(_source: &str) -> bool {
    false
}

/// Only Linux tells of a `fork` from before the library was loaded.
pub(crate) fn is_forked_without_exec() -> bool {
    false
}

pub(crate) fn words_shared_with_forks(_count: usize) -> Option<&'static [AtomicU64]> {
    None
}

/// It is asked for only by those who share words.
pub(crate) fn parent_pid() -> u32 {
    0
}
