//! The processes of a source, and what takes in their events.

use std::sync::Arc;

use annotate_trace::format::LeftOut;
use annotate_trace::model::{EventSink, ProcessInfo, ThreadInfo};
use annotate_trace::summary::SummaryRow;

use super::recording::Recording;
use super::samples::Stacks;
use super::stop::Stop;

/// One process of a trace or a saved summary.
#[derive(Clone, Debug, Default)]
pub(crate) struct Process {
    /// Its two times are not filled in.
    pub(crate) info: ProcessInfo,
    /// How far its own clock is behind the wall clock. If that is known, its events have the wall
    /// clock's times.
    pub(crate) wall_offset: Option<u64>,
    pub(crate) recording: Recording,
    pub(crate) stop: Option<Stop>,
}

impl Process {
    pub(crate) fn new(title: &str, pid: u32) -> Self {
        let info = ProcessInfo {
            pid,
            title: title.to_owned(),
            ..ProcessInfo::default()
        };
        Self {
            info,
            ..Self::default()
        }
    }

    /// From a pool's header.
    pub(super) fn of_pool(info: &ProcessInfo) -> Self {
        Self {
            wall_offset: info.began_wall.checked_sub(info.began_monotonic),
            recording: Recording::Excerpt,
            stop: None,
            info: ProcessInfo {
                began_wall: 0,
                began_monotonic: 0,
                ..info.clone()
            },
        }
    }

    /// Takes in what a trace of ours says of it in words. An offset of 0 is not known.
    pub(super) fn read_remarks(&mut self, remarks: &str, wall_offset: &str) {
        (self.recording, self.stop) = (Recording::find_in(remarks), Stop::find_in(remarks));
        self.wall_offset = wall_offset.parse().ok().filter(|&offset| offset > 0);
    }

    /// From a title such as `app (rank 3 on node07)`.
    pub(crate) fn rank(&self) -> Option<u64> {
        let (_, rest) = self.info.title.rsplit_once(" (rank ")?;
        rest.split([' ', ')']).next()?.parse().ok()
    }

    /// Takes what it lacks from another file's word on the same process.
    pub(super) fn learn_from(&mut self, other: &Self) {
        if self.info.host.is_empty() {
            self.info.host.clone_from(&other.info.host);
        }
        // The file that covers most of its life counts.
        if !other.info.identity.is_empty()
            && (self.recording == Recording::Excerpt
                || matches!(other.recording, Recording::Launched { .. }))
        {
            self.recording = other.recording;
        }
        let stops = self.stop.take().into_iter().chain(other.stop.clone());
        self.stop = stops.max_by_key(|stop| stop.time);
        if let (None, Some(rank)) = (self.rank(), other.rank()) {
            self.info.title += &format!(" (rank {rank})");
        }
    }

    /// Its title and its id, as viewers show them.
    pub(crate) fn label(&self) -> String {
        match self.info.pid {
            0 => self.info.title.clone(),
            pid => format!("{} {pid}", self.info.title),
        }
    }
}

/// What the pools of one process have in common, even across `exec`.
pub(super) type ProcessKey = (String, u32, String);

pub(super) fn key_of(process: &ProcessInfo) -> ProcessKey {
    (process.host.clone(), process.pid, process.identity.clone())
}

/// Its name and its id.
pub(crate) fn thread_label(thread: &ThreadInfo) -> String {
    format!("{} {}", thread.name, thread.tid)
        .trim_start()
        .to_owned()
}

/// What is known of a process's trace once all of it has been read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extent {
    /// The times of its earliest and latest events, if it has any.
    pub(crate) times: Option<(u64, u64)>,
    /// How many ranges, marks and samples it has.
    pub(crate) events: u64,
    /// Whether the trace stops before its recording did.
    pub(crate) is_cut_short: bool,
    /// What else it lacks, in its own words.
    pub(crate) left_out: Vec<String>,
    /// The serial numbers of the threads whose ids are not the system's, such as a device's streams.
    pub(super) streams: Vec<u64>,
    /// Those of its samples.
    pub(crate) stacks: Arc<Stacks>,
}

impl Extent {
    /// Whether calls of any kind may be missing, and not only those that a filter keeps out.
    pub(crate) fn has_lost_events(&self) -> bool {
        let words = |note: &str| note.replace(|it: char| it.is_ascii_digit(), "");
        let losses = [
            LeftOut::BeyondSize,
            LeftOut::DuringStall,
            LeftOut::Overwritten,
            LeftOut::WithoutRoom,
            LeftOut::DamagedBlocks,
        ];
        let is_loss = |note: &String| {
            losses
                .iter()
                .any(|it| words(&it(0).to_string()) == words(note))
        };
        self.is_cut_short || self.left_out.iter().any(is_loss)
    }

    /// Takes in another part of the process, with `shift` added to its times.
    pub(super) fn add(&mut self, other: &Self, shift: i64) {
        if let Some((first, last)) = other.times {
            let [first, last] = [first, last].map(|it| it.saturating_add_signed(shift));
            let own = self.times.unwrap_or((first, last));
            self.times = Some((own.0.min(first), own.1.max(last)));
        }
        self.events += other.events;
        if self.stacks.is_empty() {
            self.stacks = Arc::clone(&other.stacks);
        } else if !other.stacks.is_empty() {
            Arc::make_mut(&mut self.stacks).add_all(&other.stacks);
        }
        self.is_cut_short |= other.is_cut_short;
        for note in &other.left_out {
            if !self.left_out.contains(note) {
                self.left_out.push(note.clone());
            }
        }
    }
}

/// A summary that a run or a report has saved.
#[derive(Clone, Debug)]
pub(crate) struct SavedSummary {
    /// `None` if the file does not say.
    pub(crate) process: Option<Process>,
    /// Whether its recording had ended.
    pub(crate) is_final: bool,
    pub(crate) rows: Vec<SummaryRow>,
}

/// Takes in the events of one process after another. Every range gets its end, and the numbers of
/// labels, threads and events begin again with each process.
pub(crate) trait TraceSink: EventSink {
    fn begin_process(&mut self, _process: &Process) {}

    fn end_process(&mut self, _process: &Process, _extent: &Extent) {}
}

/// For a read that only wants to know the processes.
#[derive(Clone)]
pub(crate) struct Discard;

impl TraceSink for Discard {}

impl EventSink for Discard {
    annotate_trace::forward_events!(push, pop, end => |_this, _pass| {});
}
