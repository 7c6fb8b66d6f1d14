//! What the writer's thread does with records: replays them into every session.

use std::io;

use annotate_trace::model::{LabelId, LabelInfo, SourceLocation};
use annotate_trace::replay::{MAX_OPEN_RANGES, Replay};
use annotate_trace::summary::SummaryRow;

use super::session::{Session, SessionId};
use super::{clock, watchdog};
use crate::enabled::catalog::Label;
use crate::enabled::sys::{os, report};

pub(super) struct Writer {
    replay: Replay,
    sessions: Vec<Session>,
}

impl Writer {
    pub(super) fn new() -> Self {
        clock::choose();
        Self {
            replay: Replay::new(clock::reading()),
            sessions: Vec::new(),
        }
    }

    pub(super) fn has_no_sessions(&self) -> bool {
        self.sessions.is_empty()
    }

    pub(super) fn add(&mut self, mut session: Session) {
        session.begin_at(self.replay.next_event());
        self.sessions.push(session);
    }

    /// `all` is in the order of the labels' ids.
    pub(super) fn learn_labels(&mut self, all: &[&'static Label]) {
        while let Some(label) = all.get(self.replay.next_label().index()) {
            self.replay
                .add_label(label_info(label, self.replay.next_label()));
        }
    }

    /// Takes in the records that were just taken from one buffer.
    pub(super) fn read(&mut self, buffer: usize, mut words: &[u64]) {
        self.replay.add_clock_reading(clock::reading());
        while !words.is_empty() {
            words = self.replay.read_batch(buffer, words, &mut self.sessions);
            for session in &mut self.sessions {
                session.write_if_due(self.replay.next_event());
            }
            watchdog::note_progress();
        }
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
        for session in &mut self.sessions {
            session.count_loss(lost);
            session.write(self.replay.next_event());
        }
        watchdog::note_progress();
    }

    /// Says whether all that was read is in the files.
    pub(super) fn check(&self) -> io::Result<()> {
        self.sessions.iter().try_for_each(Session::check)
    }

    pub(super) fn finish(&mut self, id: SessionId) -> io::Result<Vec<SummaryRow>> {
        let Some(at) = self
            .sessions
            .iter()
            .position(|session| session.settings().id == id)
        else {
            return Err(io::Error::other("the recording did not survive a fork"));
        };
        let mut session = self.sessions.remove(at);
        self.replay
            .end_open_ranges(os::monotonic_nanos(), &mut session);
        session.finish()
    }

    /// Returns the table that is owed to stderr, which may be empty. The sessions stay, since the
    /// program may yet ask its own recordings for their summaries.
    pub(super) fn finish_all(&mut self) -> String {
        let mut table = String::new();
        let now = os::monotonic_nanos();
        for session in &mut self.sessions {
            self.replay.end_open_ranges(now, session);
            session.finish_at_exit(&mut table);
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
