//! The same functions under each profiling library.
//!
//! They are in a library crate, as most annotated code is, and a thread-local costs more there.

mod body;
mod libraries;

use std::hint::black_box;
use std::path::Path;

pub use libraries::LIBRARIES;

/// One call of the subject `hot_loop` makes this many passes over this many elements.
pub const HOT_LOOP_PASSES: usize = 100;
pub const HOT_LOOP_ELEMENTS: usize = 4096;

/// A function whose cost is measured.
pub type Subject = fn(u64) -> u64;

/// One way to annotate the subjects.
pub struct Library {
    pub name: &'static str,
    pub subjects: &'static [(&'static str, Subject)],
    /// Starts to record, into the file if there is one.
    pub record: fn(Option<&Path>) -> Box<dyn Recorder>,
}

/// A library that is recording.
pub trait Recorder: Sync {
    /// Makes some calls: one frame, or one trace, for the libraries that need those.
    fn batch(&self, calls: &dyn Fn()) {
        calls();
    }

    /// Waits until everything so far has been written.
    fn flush(&self) {}

    /// How many ranges it has received, if it can tell.
    fn ranges(&self) -> Option<u64> {
        None
    }
}

/// For a library that needs no set-up and no flush.
impl Recorder for () {}

/// Calls a subject through a pointer, once with each argument.
#[inline(never)]
pub fn call(subject: Subject, arguments: std::ops::Range<u64>) {
    let subject = black_box(subject);
    for argument in arguments {
        subject(argument);
    }
}
