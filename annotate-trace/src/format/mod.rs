//! The kinds of trace file.

mod chrome;
mod device_lanes;
pub(crate) mod json;
mod left_out;
mod nesting;
mod perfetto;
mod protobuf;
mod track_pool;
mod usual;

use std::path::Path;

use crate::file_kind::is_protobuf_trace;
use crate::model::{EventSink, LabelInfo, ProcessInfo, TraceEvent};
use crate::text::lower_case;

pub use left_out::LeftOut;
pub use nesting::MAX_DEPTH;
pub use perfetto::{DEVICE_LANE, ENDS_WITH_EMPTY_PACKET, schema};
pub use usual::{MEASURED, Stated, Usual};

/// Perfetto keeps integers as `i64`, and would show those from here up as negative.
const FIRST_NEGATIVE: u64 = 1 << 63;

/// No format writes more for one byte of the user's text, or of [`Fields`](crate::fields::Fields).
pub(crate) const MAX_BYTES_PER_BYTE: usize = "\\u001b".len();

/// No format writes more for an end, besides its range's texts and its late fields.
const MAX_END_BYTES: usize = 448;

/// Turns events into the bytes of a trace file.
///
/// The file must load when it is cut at any byte. It must have [`ProcessInfo::identity`] near its
/// beginning, by which a process knows its own trace after an `exec`.
pub trait Format: EventSink + Send {
    /// The bytes so far. The caller removes those that it has written.
    fn output(&mut self) -> &mut Vec<u8>;

    /// Says what the trace lacks, in the metadata of its process.
    fn note(&mut self, left_out: LeftOut) {
        self.note_text(&left_out.to_string());
    }

    /// The same, in the words of the trace that this one is made from.
    fn note_text(&mut self, left_out: &str);

    /// The most that the end of `range` takes, with its ids and usage but with no fields.
    fn max_end_bytes(&self, _range: &TraceEvent<'_>) -> usize {
        MAX_END_BYTES
    }

    /// Whether [`MAX_DEPTH`] has ever kept a range or a mark out.
    fn has_left_out_deep_events(&self) -> bool {
        false
    }

    /// Whether an event is missing because a table could not grow.
    fn is_out_of_memory(&self) -> bool {
        false
    }

    /// Adds whatever follows the last event.
    fn finish(&mut self);
}

/// Which of a thread's push/pop ranges and marks share a lane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Lanes {
    /// Those of one domain.
    #[default]
    Domain,
    /// All of them. The events must come through [`ThreadLanes`](crate::filter::ThreadLanes).
    Thread,
}

impl Lanes {
    /// The label of a protobuf trace's process that says that it has [`Lanes::Thread`].
    pub const THREAD_LABEL: &str = "each thread has one lane and a slice's category is its domain";

    /// What the name of a [`Lanes::Thread`] lane has in brackets.
    pub const ALL_DOMAINS: &str = "all domains";

    /// Reads `domain` or `thread`. Case and a plural are ignored.
    pub fn parse(text: &str) -> Result<Self, String> {
        match lower_case(text.trim().as_ref()).as_str() {
            "domain" | "domains" => Ok(Self::Domain),
            "thread" | "threads" => Ok(Self::Thread),
            _ => Err("expected domain or thread".to_owned()),
        }
    }

    /// What the name of a label's lane has in brackets.
    fn title(self, label: &LabelInfo) -> &str {
        match self {
            Self::Domain => &label.domain_name,
            Self::Thread => Self::ALL_DOMAINS,
        }
    }
}

/// Begins a trace of `process`, in the format that the extension of `path` asks for. `remark` is a
/// sentence on how the process was recorded.
pub fn for_path(
    path: &Path,
    process: &ProcessInfo,
    lanes: Lanes,
    remark: Option<&str>,
) -> Box<dyn Format> {
    if is_protobuf_trace(path) {
        Box::new(perfetto::Perfetto::new(process, lanes, remark))
    } else {
        Box::new(chrome::Chrome::new(process, lanes, remark))
    }
}
