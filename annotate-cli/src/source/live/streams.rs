//! Gives what a launcher reads to sinks as it comes, and keeps nothing of a program that has ended.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::mem;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::launcher::News;
use crate::source::notes::Notes;
use crate::source::pools::Stream;
use crate::source::process::{Discard, Process, TraceSink, key_of};
use crate::source::selection::{Selection, Selector};

/// Each program has a sink of its own.
pub(crate) struct Streams<'a, Sink> {
    selection: &'a Selection,
    new_sink: fn() -> Sink,
    /// The time of the first event, once there has been one.
    start: Option<u64>,
    /// What came before that.
    waiting: Vec<News>,
    /// By number.
    running: HashMap<u64, (Stream, Selector<'a>, Sink)>,
    /// A hash for each process that has had events.
    processes: HashSet<u64>,
    latest_process: Option<Process>,
    domains: BTreeSet<String>,
    notes: Notes,
}

impl<'a, Sink: TraceSink> Streams<'a, Sink> {
    pub(crate) fn new(selection: &'a Selection, new_sink: fn() -> Sink) -> Self {
        Self {
            selection,
            new_sink,
            start: (!selection.has_window()).then_some(0),
            waiting: Vec::new(),
            running: HashMap::default(),
            processes: HashSet::default(),
            latest_process: None,
            domains: BTreeSet::new(),
            notes: Notes::default(),
        }
    }

    /// `news` is from one call of the launcher. `take` gets the sink of each program that has ended.
    pub(crate) fn add(&mut self, news: Vec<News>, mut take: impl FnMut(Sink)) {
        for news in news {
            let is_known = |it: &News| it.program == news.program;
            if !news.is_empty() || self.start.is_some() || self.waiting.iter().any(is_known) {
                self.waiting.push(news);
            }
        }
        self.start = self.start.or_else(|| first_time(&self.waiting));
        let Some(start) = self.start else { return };
        for news in mem::take(&mut self.waiting) {
            self.play(news, start).map(&mut take);
        }
    }

    fn play(&mut self, news: News, start: u64) -> Option<Sink> {
        if !news.is_empty() && !self.running.contains_key(&news.program) {
            let (mut selector, mut sink) =
                (Selector::new(self.selection, start), (self.new_sink)());
            let process = Process::of_pool(&news.process);
            let stream = selector.before(&mut sink, |sink| Stream::begin(process, sink));
            self.running.insert(news.program, (stream, selector, sink));
        }
        let (stream, selector, sink) = self.running.get_mut(&news.program)?;
        selector.before(sink, |sink| stream.play(news.rounds, sink));

        let end = news.end?;
        let (mut stream, mut selector, mut sink) = self.running.remove(&news.program)?;
        let mut extent = selector.before(&mut sink, |sink| stream.end(end.time, sink));
        extent.left_out.extend(end.left_out);
        self.notes.add_those_of(&extent, &stream.process.label());
        self.domains.extend(stream.domains().cloned());
        (self.processes).insert(FixedState::default().hash_one(key_of(&news.process)));
        self.latest_process = Some(stream.process);
        Some(sink)
    }

    /// How many processes have had events, and the last of them to end.
    pub(crate) fn processes(&self) -> Option<(usize, &Process)> {
        Some((self.processes.len(), self.latest_process.as_ref()?))
    }

    /// What the sinks lack.
    pub(crate) fn into_notes(self) -> impl Iterator<Item = String> {
        let complaints = self.selection.complaints(self.domains.iter());
        self.notes.into_lines().chain(complaints)
    }
}

/// The time of the earliest event, if there is any.
fn first_time(news: &[News]) -> Option<u64> {
    let programs = BTreeSet::from_iter(news.iter().map(|it| it.program));
    let first_of = |program| {
        let mut own = news.iter().filter(|it| it.program == program).peekable();
        let mut stream = Stream::begin(Process::of_pool(&own.peek()?.process), &mut Discard);
        own.for_each(|it| stream.play(it.rounds.clone(), &mut Discard));
        Some(stream.end(0, &mut Discard).times?.0)
    };
    programs.into_iter().filter_map(first_of).min()
}
