//! What the writer makes of events: traces and the summary.

mod chrome;
mod csv;
mod lengths;
mod perfetto;
mod protobuf;
mod summary;
mod table;

use std::borrow::Cow;
use std::process;
use std::time::Duration;

use crate::catalog::Label;
use crate::config::{self, PathPattern};
use crate::event::Number;
use crate::{SummaryRow, os};

pub(super) use csv::csv;
pub(super) use summary::Summarizer;
pub(crate) use table::write_table;

/// Perfetto keeps integers as `i64`, and would show those from here up as negative.
const FIRST_NEGATIVE: u64 = 1 << 63;

pub(super) fn for_path(path: &PathPattern, title: &str) -> Box<dyn Format> {
    if path.has_extension("pftrace") || path.has_extension("perfetto-trace") {
        Box::new(perfetto::Perfetto::new(title))
    } else {
        Box::new(chrome::Chrome::new(title))
    }
}

/// A kind of trace file. Its output must load when it is cut at any byte, and must begin with
/// `os::process_identity`, by which a process knows its own trace after an `exec`.
///
/// Each thread's events come in order of time, and an end never comes before its beginning.
pub(super) trait Format: Send {
    /// The bytes so far. The caller removes those that it writes.
    fn output(&mut self) -> &mut Vec<u8>;

    fn push(&mut self, thread: &Thread, range: &Moment<'_>);

    fn pop(&mut self, thread: &Thread, domain: u16, ending: Ending);

    fn start(&mut self, range: &Moment<'_>);

    fn end(&mut self, start: &Moment<'_>, ending: Ending);

    fn mark(&mut self, thread: &Thread, mark: &Moment<'_>);

    /// The value is the sample's payload.
    fn counter(&mut self, thread: &Thread, sample: &Moment<'_>);

    fn rename(&mut self, thread: &Thread);

    fn finish(&mut self) {}
}

#[derive(Default)]
pub(super) struct Thread {
    /// The number of its buffer, which other threads have had before it.
    pub(super) buffer: usize,
    /// Unique in the process, and never 0.
    pub(super) serial: u64,
    /// The system's, which may be used again.
    pub(super) id: u64,
    pub(super) name: String,
}

/// The beginning of a range, a mark, or a counter's sample.
pub(super) struct Moment<'a> {
    /// Unique in the process.
    pub(super) number: u64,
    /// Consecutive from 0.
    pub(super) label_number: u32,
    pub(super) label: &'static Label,
    /// Its name, if the label has none.
    pub(super) text: &'a str,
    pub(super) payload: Option<Number>,
    /// Nanoseconds on the monotonic clock.
    pub(super) time: u64,
}

impl<'a> Moment<'a> {
    fn name(&self) -> &'a str {
        self.label.name.unwrap_or(self.text)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Ending {
    /// That of the range's beginning.
    pub(super) number: u64,
    pub(super) time: u64,
    /// Whether the recording ended before the range did.
    pub(super) is_unfinished: bool,
}

/// The item at `index`, after lengthening the list as far as that.
#[inline(always)]
fn grown_to<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    #[cold]
    #[inline(never)]
    fn grow<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
        items.resize_with(index + 1, T::default);
        &mut items[index]
    }

    if index < items.len() {
        &mut items[index]
    } else {
        grow(items, index)
    }
}

/// Removes the last item that `matches`. It is nearly always the very last.
#[inline(always)]
pub(super) fn remove_newest<T>(items: &mut Vec<T>, matches: impl Fn(&T) -> bool) -> Option<T> {
    items.pop_if(|last| matches(last)).or_else(|| {
        let at = items.iter().rposition(matches)?;
        Some(items.remove(at))
    })
}

/// Perfetto would show a text only as far as its first NUL.
fn without_nul(text: &str) -> Cow<'_, str> {
    match text.contains('\0') {
        true => text.replace('\0', "␀").into(),
        false => text.into(),
    }
}

/// The program's name, and in a job of many ranks which one this is.
pub(super) fn process_title() -> String {
    // The innermost launcher comes first: `torchrun` and `mpirun` run inside Slurm's jobs.
    const RANKS: [&str; 5] = [
        "RANK",
        "OMPI_COMM_WORLD_RANK",
        "PMIX_RANK",
        "PMI_RANK",
        "SLURM_PROCID",
    ];
    let name = os::process_name();
    let rank = |variable| config::variable(variable)?.to_str()?.parse::<u32>().ok();
    match RANKS.into_iter().find_map(rank) {
        Some(rank) => format!("{name} (rank {rank} on {})", os::host_name()),
        None => name,
    }
}

pub(super) fn summary_title(process_title: &str) -> String {
    let title = format!("Summary of {process_title}, pid {}", process::id());
    title.chars().map(crate::report::printable).collect()
}

/// A row's times, in the order of the summary's columns.
fn times(row: &SummaryRow) -> [Duration; 6] {
    [
        row.total,
        row.self_time,
        row.mean,
        row.p50,
        row.p99,
        row.max,
    ]
}
