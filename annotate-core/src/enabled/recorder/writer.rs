//! What the writer's thread does with records: replays them into every session.

use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use annotate_trace::model::{LabelId, LabelInfo, SourceLocation};
use annotate_trace::replay::{MAX_OPEN_RANGES, Replay};
use annotate_trace::summary::SummaryRow;

use super::buffer::WORDS;
use super::late_fields::LateFieldQueue;
use super::session::{Session, SessionId};
use super::summary_output::SummaryOutput;
use super::{file_thread, memory, watchdog};
use crate::enabled::backend::records::clock;
use crate::enabled::catalog::Label;
use crate::enabled::sys::fork::lock;
use crate::enabled::sys::{os, report};

/// A thread may append an end some time after it read the clock, as when it waits for room. So an
/// open range is judged by the age that it had at least twice this long ago.
const JUDGE_AGES_EVERY_NANOS: u64 = 40_000_000;

/// The label of the marks that say where events were lost. It has no name, and any domain.
pub(super) const GAP_LABEL: LabelId = LabelId(0);

pub(super) struct Writer {
    replay: Replay,
    sessions: Vec<Session>,
    /// One more than the highest number of a buffer.
    buffer_count: usize,
    /// Empty. It changes places with the records of the queue of late fields.
    late_words: Vec<u64>,
    /// The last two times at which the ages of open ranges were judged, the older first.
    judged_at: [u64; 2],
    /// How many words the exiting thread had appended, when the summary was written before exit.
    words_before_exit: Option<u64>,
    /// Whether records have been read since a worker's summary was last saved.
    pub(super) has_unsaved_records: bool,
}

impl Writer {
    pub(super) fn new() -> Self {
        clock::choose();
        Self {
            replay: Replay::new(clock::reading()),
            sessions: Vec::new(),
            buffer_count: 0,
            late_words: Vec::new(),
            judged_at: [0; 2],
            words_before_exit: None,
            has_unsaved_records: false,
        }
    }

    pub(super) fn has_no_sessions(&self) -> bool {
        self.sessions.is_empty()
    }

    pub(super) fn add(&mut self, mut session: Session) {
        session.first = self.replay.next_event();
        self.sessions.push(session);
    }

    /// To be called as the writer's thread starts, and when the sessions have changed.
    pub(super) fn isolate_files(&mut self) {
        let has_several = self.sessions.len() > 1;
        let mut needs_thread = false;
        for session in &mut self.sessions {
            needs_thread |= session.isolate_files(has_several);
        }
        if needs_thread {
            file_thread::start();
        }
    }

    /// Takes in the records that were just taken from one buffer. `labels` is in the order of their
    /// ids, and each that the records name was added before they were appended.
    pub(super) fn read(
        &mut self,
        buffer: usize,
        words: &mut [u64],
        labels: &Mutex<Vec<&'static Label>>,
    ) {
        self.replay.add_clock_reading(clock::reading());
        self.buffer_count = self.buffer_count.max(buffer + 1);
        self.has_unsaved_records = true;
        if self.sessions.iter_mut().any(|it| it.trace().is_some()) {
            self.replay.mark_long_ranges(words);
        }
        let mut words = &*words;
        while !words.is_empty() && self.sessions.iter().any(Session::wants_events) {
            let label_count = lock(labels).len();
            if !memory::is_enough_to_read(label_count + self.buffer_count) {
                self.run_out_of_memory();
                break;
            }
            self.learn_labels(&lock(labels)[..label_count]);
            words = self.replay_some(buffer, words);
        }
        self.replay.skip(buffer, words);
        watchdog::note_progress();
    }

    /// To be called between taking a buffer's records and reading them.
    pub(super) fn read_late_fields(&mut self, queue: &LateFieldQueue) {
        queue.take(&mut self.late_words);
        if !self.late_words.is_empty() && self.sessions.iter().any(Session::wants_events) {
            self.replay.read_late_fields(&self.late_words);
            if !memory::is_enough_to_read(0) || self.replay.is_out_of_memory() {
                self.run_out_of_memory();
            }
        }
        self.late_words.clear();
    }

    fn learn_labels(&mut self, all: &[&'static Label]) {
        while let Some(label) = all.get(self.replay.next_label().index()) {
            let label = label_info(label, self.replay.next_label());
            self.replay.add_label(label);
        }
        if let Some(label) = all.get(GAP_LABEL.index()) {
            for trace in self.sessions.iter_mut().filter_map(Session::trace) {
                (trace.gap_label).get_or_insert_with(|| label_info(label, GAP_LABEL));
            }
        }
    }

    /// Replays about as many words as a ring holds, and returns the rest.
    fn replay_some<'a>(&mut self, buffer: usize, mut words: &'a [u64]) -> &'a [u64] {
        let left_over = words.len().saturating_sub(WORDS);
        while words.len() > left_over {
            words = self.replay.read_batch(buffer, words, &mut self.sessions);
            if self.replay.is_out_of_memory() {
                self.run_out_of_memory();
                break;
            }
            for session in &mut self.sessions {
                session.write_if_due(self.replay.next_event());
            }
            watchdog::note_progress();
        }
        words
    }

    /// Fails every output, and leaves the memory to the program. Later sessions start afresh.
    pub(super) fn run_out_of_memory(&mut self) {
        self.replay.forget_open_ranges();
        self.sessions
            .iter_mut()
            .for_each(Session::run_out_of_memory);
    }

    /// Frees what is kept for a buffer that has been read for the last time.
    pub(super) fn forget_buffer(&mut self, buffer: usize) {
        self.replay.end_buffer(buffer, &mut self.sessions);
    }

    /// To be called when every buffer has been read once. `lost` events never reached a buffer.
    pub(super) fn end_round(&mut self, lost: u64) {
        static FULL: report::Once = report::Once::new();

        self.replay.end_round(&mut self.sessions);
        self.replay.add_clock_reading(clock::reading());
        if self.replay.has_left_out_ranges() {
            FULL.warn(format_args!(
                "{MAX_OPEN_RANGES} start/end ranges are open, and further ones are not recorded"
            ));
        }
        let (now, [older, newer]) = (os::monotonic_nanos(), self.judged_at);
        if now - newer >= JUDGE_AGES_EVERY_NANOS {
            self.judged_at = [newer, now];
            self.release_old_ranges(older);
        }
        for session in &mut self.sessions {
            session.count_loss(lost);
            session.end_round(&self.replay);
        }
        self.forget_unwanted_ranges();
        watchdog::note_progress();
    }

    /// Records are skipped while no session wants them, so the open ranges would never end.
    fn forget_unwanted_ranges(&mut self) {
        if !self.sessions.iter().any(Session::wants_events) {
            self.replay.forget_open_ranges();
        }
    }

    /// Lets the ranges into the traces that were open, and had their minimum duration, at `time`.
    fn release_old_ranges(&mut self, time: u64) {
        for trace in self.sessions.iter_mut().filter_map(Session::trace) {
            trace.release_old_ranges(time, self.replay.next_event());
        }
    }

    /// Says whether all that happened up to `time` is in the files. It has all been read.
    pub(super) fn flush(&mut self, time: u64) -> io::Result<()> {
        self.release_old_ranges(time);
        for trace in self.sessions.iter_mut().filter_map(Session::trace) {
            trace.write(self.replay.next_event());
        }
        self.sessions.iter().try_for_each(Session::check)
    }

    /// Waits until a summary that is a regular file has every range so far.
    pub(super) fn save_summary(&mut self) {
        for session in self.sessions.iter_mut().filter(|it| it.replaces_summary()) {
            session.write_summary(&self.replay, &mut SummaryOutput::save);
        }
    }

    /// Has the next writes make the outputs, even if they bring no event.
    pub(super) fn expect_ranges(&mut self) {
        self.sessions.iter_mut().for_each(Session::expect_ranges);
        self.has_unsaved_records = true;
    }

    /// Waits until the summary so far would outlast the process.
    pub(super) fn save_in_worker(&mut self) {
        if std::mem::take(&mut self.has_unsaved_records) {
            for session in &mut self.sessions {
                session.write_summary(&self.replay, &mut SummaryOutput::save_in_worker);
            }
        }
    }

    fn position(&self, id: SessionId) -> io::Result<usize> {
        let at = self
            .sessions
            .iter()
            .position(|session| session.settings().id == id);
        at.ok_or_else(|| io::Error::other("the recording did not survive a fork"))
    }

    pub(super) fn rows_so_far(&self, id: SessionId) -> io::Result<Vec<SummaryRow>> {
        self.sessions[self.position(id)?].rows_so_far(&self.replay)
    }

    pub(super) fn trace_path(&mut self, id: SessionId) -> Option<PathBuf> {
        let at = self.position(id).ok()?;
        Some(self.sessions[at].trace()?.path(self.replay.next_event()))
    }

    pub(super) fn finish(&mut self, id: SessionId) -> io::Result<Vec<SummaryRow>> {
        let at = self.position(id)?;
        let mut session = self.sessions.remove(at);
        self.replay
            .end_open_ranges(os::monotonic_nanos(), &mut session);
        self.forget_unwanted_ranges();
        session.finish()
    }

    /// Writes the summary as if this were the end. Returns the table that is owed to a standard stream,
    /// which may be empty. The exiting thread has appended `words`.
    pub(super) fn save_before_exit(&mut self, words: u64) -> String {
        (self.words_before_exit, self.has_unsaved_records) = (Some(words), false);
        let mut table = String::new();
        for session in &mut self.sessions {
            session.write_summary(&self.replay, &mut |it, rows| {
                it.write_final(rows, &mut table)
            });
        }
        table
    }

    /// The same, for the last time. The sessions stay, since the program may yet ask its own
    /// recordings for their summaries.
    pub(super) fn finish_all(&mut self, words: u64) -> String {
        // Other threads are cut off by any exit, so what they have added since does not count.
        let has_later_events = self.words_before_exit != Some(words);
        let mut table = String::new();
        let now = os::monotonic_nanos();
        for session in &mut self.sessions {
            self.replay.end_open_ranges(now, session);
            session.finish_at_exit(has_later_events, &mut table);
        }
        table
    }
}

fn label_info(label: &Label, id: LabelId) -> LabelInfo {
    LabelInfo {
        id,
        domain: label.domain.id,
        domain_name: label.domain.name.to_owned(),
        name: label.name.map(str::to_owned),
        category: label.category.map(|category| category.name.to_owned()),
        source: label.source.map(|source| SourceLocation {
            module: source.module.to_owned(),
            file: source.file.to_owned(),
            line: source.line,
        }),
        is_poll: label.is_poll,
    }
}
