//! From records to events: pairs each end with its beginning, and hands both to every session.

use std::collections::HashMap;
use std::{io, mem};

use super::clock::Clock;
use super::format::{Ending, Moment, Thread, remove_newest};
use super::pulse;
use super::record::{Kind, Record};
use super::session::{Session, SessionId};
use crate::catalog::Label;
use crate::{SummaryRow, report};

/// Only a leak comes near it.
const MAX_OPEN_SPANS: usize = 1 << 20;

/// Outputs get to write after this many records, which bounds what they hold.
const BATCH: usize = 256;

pub(super) struct Writer {
    sessions: Vec<Session>,
    clock: Clock,
    labels: Vec<&'static Label>,
    /// By buffer.
    owners: Vec<Owner>,
    threads_seen: u64,
    /// Each new event takes the next number, by which a session knows whether it saw a beginning.
    events_seen: u64,
    /// Open start/end ranges, by ticket.
    spans: HashMap<u64, OpenSpan>,
    /// Ends whose start may be in a buffer that was drained just before it: from this round, and
    /// from the one before.
    early_ends: [Vec<(u64, u64)>; 2],
}

/// The thread that has a buffer.
#[derive(Default)]
struct Owner {
    thread: Thread,
    /// Each open push's domain and event number, oldest first.
    open: Vec<(u16, u64)>,
    latest: u64,
}

struct OpenSpan {
    number: u64,
    label_number: u32,
    label: &'static Label,
    text: Box<str>,
    began: u64,
}

impl OpenSpan {
    fn end(&self, sessions: &mut [Session], time: u64, is_unfinished: bool) {
        let start = Moment {
            number: self.number,
            label_number: self.label_number,
            label: self.label,
            text: &self.text,
            payload: None,
            time: self.began,
        };
        let ending = Ending {
            number: self.number,
            // Two threads' clocks may disagree by a little.
            time: time.max(self.began),
            is_unfinished,
        };
        for session in sessions {
            session.end(&start, ending);
        }
    }
}

impl Writer {
    pub(super) fn new() -> Self {
        Self {
            sessions: Vec::new(),
            clock: Clock::new(),
            labels: Vec::new(),
            owners: Vec::new(),
            threads_seen: 0,
            events_seen: 0,
            spans: HashMap::new(),
            early_ends: Default::default(),
        }
    }

    pub(super) fn has_no_outputs(&self) -> bool {
        self.sessions.is_empty()
    }

    pub(super) fn add(&mut self, mut session: Session) {
        session.begin_at(self.events_seen);
        self.sessions.push(session);
    }

    pub(super) fn learn_labels(&mut self, all: &[&'static Label]) {
        self.labels.extend(all.iter().skip(self.labels.len()));
    }

    /// Takes in the records of one buffer.
    pub(super) fn read(&mut self, buffer: usize, mut words: &[u64]) {
        if self.owners.len() <= buffer {
            self.owners.resize_with(buffer + 1, Owner::default);
        }
        let mut owner = mem::take(&mut self.owners[buffer]);
        owner.thread.buffer = buffer;
        let mut scratch = Vec::new();
        while !words.is_empty() {
            for _ in 0..BATCH {
                // The first arm is compiled knowing that there is no payload or text.
                if let Some((record, ticks)) = Record::decode_bare(&mut words) {
                    self.take_in(&mut owner, record, ticks);
                } else if let Some(rest) = self.read_one(&mut owner, words, &mut scratch) {
                    words = rest;
                } else {
                    words = &[];
                    break;
                }
            }
            for session in &mut self.sessions {
                session.write_if_due(self.events_seen);
            }
            pulse::beat();
        }
        self.owners[buffer] = owner;
    }

    /// Returns the words that follow the record.
    #[inline(never)]
    fn read_one<'a>(
        &mut self,
        owner: &mut Owner,
        mut words: &'a [u64],
        scratch: &mut Vec<u8>,
    ) -> Option<&'a [u64]> {
        let (record, ticks) = Record::decode(&mut words, scratch)?;
        self.take_in(owner, record, ticks);
        Some(words)
    }

    #[inline(always)]
    fn take_in(&mut self, owner: &mut Owner, record: Record<'_>, ticks: u64) {
        // Reads of the counter can be reordered, and a thread can change processor.
        owner.latest = owner.latest.max(self.clock.nanos(ticks));
        match record.kind {
            Kind::Push => self.push(owner, record),
            Kind::Pop => self.pop(owner, record.subject as u16),
            _ => self.other(owner, record),
        }
    }

    #[inline(always)]
    fn moment<'a>(&mut self, record: Record<'a>, time: u64) -> Option<Moment<'a>> {
        self.events_seen += 1;
        Some(Moment {
            number: self.events_seen - 1,
            label_number: record.subject,
            label: self.labels.get(record.subject as usize)?,
            text: record.text,
            payload: record.payload,
            time,
        })
    }

    #[inline(always)]
    fn push(&mut self, owner: &mut Owner, record: Record<'_>) {
        let Some(range) = self.moment(record, owner.latest) else {
            return;
        };
        owner.open.push((range.label.domain.number, range.number));
        for session in &mut self.sessions {
            session.push(&owner.thread, &range);
        }
    }

    #[inline(always)]
    fn pop(&mut self, owner: &mut Owner, domain: u16) {
        let Some((_, number)) = remove_newest(&mut owner.open, |open| open.0 == domain) else {
            return;
        };
        let ending = Ending {
            number,
            time: owner.latest,
            is_unfinished: false,
        };
        for session in &mut self.sessions {
            session.pop(&owner.thread, domain, ending);
        }
    }

    #[inline(never)]
    fn other(&mut self, owner: &mut Owner, record: Record<'_>) {
        let (ticket, time) = (record.ticket.unwrap_or_default(), owner.latest);
        match record.kind {
            Kind::ThreadBegan => {
                self.threads_seen += 1;
                owner.thread.serial = self.threads_seen;
                owner.thread.id = ticket;
                record.text.clone_into(&mut owner.thread.name);
            }
            Kind::ThreadRenamed => {
                record.text.clone_into(&mut owner.thread.name);
                self.sessions
                    .iter_mut()
                    .for_each(|session| session.rename(&owner.thread));
            }
            Kind::End if self.end(ticket, time) => {}
            Kind::End => self.early_ends[0].push((ticket, time)),
            kind => match (kind, self.moment(record, time)) {
                (_, None) => {}
                (Kind::Start, Some(range)) => self.start(ticket, &range),
                (Kind::Mark, Some(mark)) => {
                    self.sessions
                        .iter_mut()
                        .for_each(|s| s.mark(&owner.thread, &mark));
                }
                (_, Some(sample)) => {
                    self.sessions
                        .iter_mut()
                        .for_each(|s| s.counter(&owner.thread, &sample));
                }
            },
        }
    }

    fn start(&mut self, ticket: u64, range: &Moment<'_>) {
        static FULL: report::Once = report::Once::new();
        if self.spans.len() == MAX_OPEN_SPANS {
            return FULL.warn(format_args!(
                "{MAX_OPEN_SPANS} start/end ranges are open, and further ones are not recorded"
            ));
        }
        let span = OpenSpan {
            number: range.number,
            label_number: range.label_number,
            label: range.label,
            text: range.text.into(),
            began: range.time,
        };
        self.spans.insert(ticket, span);
        self.sessions
            .iter_mut()
            .for_each(|session| session.start(range));
    }

    /// Returns whether the range's start has been seen.
    fn end(&mut self, ticket: u64, time: u64) -> bool {
        let span = self.spans.remove(&ticket);
        span.map(|span| span.end(&mut self.sessions, time, false))
            .is_some()
    }

    /// To be called when every buffer has been read once. `lost` events never reached a buffer.
    pub(super) fn end_round(&mut self, lost: u64) {
        let [mut recent, older] = mem::take(&mut self.early_ends);
        for (ticket, time) in older {
            self.end(ticket, time);
        }
        recent.retain(|&(ticket, time)| !self.end(ticket, time));
        self.early_ends[1] = recent;
        self.clock.now();
        for session in &mut self.sessions {
            session.count_loss(lost);
            session.write(self.events_seen);
        }
        pulse::beat();
    }

    /// Says whether all that was read is in the files.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.sessions.iter().try_for_each(Session::check)
    }

    pub(super) fn finish(&mut self, id: SessionId) -> io::Result<Vec<SummaryRow>> {
        let Some(at) = self.sessions.iter().position(|s| s.plan().id == id) else {
            return Err(io::Error::other("the recording did not survive a fork"));
        };
        let mut session = self.sessions.remove(at);
        let now = self.clock.now();
        self.end_open_ranges(&mut session, now);
        session.finish()
    }

    /// Returns the table that is owed to stderr, which may be empty.
    pub(super) fn finish_all(&mut self) -> String {
        let mut table = String::new();
        let now = self.clock.now();
        let mut sessions = mem::take(&mut self.sessions);
        for session in &mut sessions {
            self.end_open_ranges(session, now);
            session.finish_at_exit(&mut table);
        }
        // The program may yet ask its own recordings for their summaries.
        self.sessions = sessions;
        table
    }

    fn end_open_ranges(&self, session: &mut Session, now: u64) {
        for owner in &self.owners {
            for &(domain, number) in owner.open.iter().rev() {
                let ending = Ending {
                    number,
                    time: now.max(owner.latest),
                    is_unfinished: true,
                };
                session.pop(&owner.thread, domain, ending);
            }
        }
        for span in self.spans.values() {
            span.end(std::slice::from_mut(session), now, true);
        }
    }
}
