//! The kinds of trace file.

mod chrome;
mod json;
mod nesting;
mod perfetto;
mod protobuf;

use std::path::Path;

use crate::file_kind::FileKind;
use crate::model::{EventSink, ProcessInfo};

pub use nesting::MAX_DEPTH;

/// Perfetto keeps integers as `i64`, and would show those from here up as negative.
const FIRST_NEGATIVE: u64 = 1 << 63;

/// Turns events into the bytes of a trace file.
///
/// The file must load when it is cut at any byte. It must have [`ProcessInfo::identity`] near its
/// beginning, by which a process knows its own trace after an `exec`.
pub trait Format: EventSink + Send {
    /// The bytes so far. The caller removes those that it has written.
    fn output(&mut self) -> &mut Vec<u8>;

    /// Whether [`MAX_DEPTH`] has ever kept a range or a mark out.
    fn has_left_out_deep_events(&self) -> bool {
        false
    }

    /// Whether an event is missing because a table could not grow.
    fn is_out_of_memory(&self) -> bool {
        false
    }

    /// Adds whatever follows the last event.
    fn finish(&mut self) {}
}

/// Begins a trace of `process`, in the format that the extension of `path` asks for.
pub fn for_path(path: &Path, process: &ProcessInfo) -> Box<dyn Format> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_ascii_lowercase();
    let is_protobuf = match FileKind::of(path) {
        Some(kind) => kind == FileKind::Protobuf,
        // These two mean nothing else, even in `app.pftrace.node07`.
        None => name.contains(".pftrace") || name.contains(".perfetto-trace"),
    };
    if is_protobuf {
        Box::new(perfetto::Perfetto::new(process))
    } else {
        Box::new(chrome::Chrome::new(process))
    }
}
