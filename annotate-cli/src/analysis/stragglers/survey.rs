//! The profile of every process or thread, and further reads of chosen processes.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use annotate_trace::summary::SummaryRow;
use anyhow::{Result, ensure};

use super::profile::{Profile, Tally, Times};
use super::rows::{Rows, own_key};
use crate::analysis::ranges::{Range, RangeSink, Ranges};
use crate::analysis::row_identity::RowKey;
use crate::analysis::summaries::Unit;
use crate::source::{Process, Sources, thread_label};

/// A process, or one of its threads.
pub(crate) struct Member {
    pub(crate) process: Process,
    pub(crate) thread: Option<String>,
    /// A thread's has the span of its process.
    pub(crate) profile: Profile,
    /// Whether its file lacks some of its calls.
    pub(super) is_partial: bool,
    /// The index of its file, and its place among that file's processes.
    address: (usize, usize),
}

/// Those that have ranges, in the order of their ranks.
pub(crate) struct Survey {
    pub(crate) members: Vec<Member>,
    pub(crate) rows: Rows,
}

impl Survey {
    pub(crate) fn of(sources: &Sources, unit: Unit) -> Result<Self> {
        let mut survey = Self {
            members: Vec::new(),
            rows: Rows::default(),
        };
        sources.for_each(
            |source| {
                let file = source.index;
                let sink = || Ranges::new(Tallies::new(unit, file));
                let mut done = source.read(sink)?.sink.done;
                let lacks = Vec::from_iter(source.processes().map(|(_, it)| it.has_lost_events()));
                for (member, _) in &mut done {
                    member.is_partial = lacks.get(member.address.1) == Some(&true);
                }
                Ok(done)
            },
            |done| {
                (done.into_iter()).for_each(|(member, rows)| survey.add(member, rows));
                Ok(())
            },
        )?;
        for (file, saved) in sources.summaries() {
            let rows = saved.rows.iter();
            let rows = rows.filter(|row| sources.selection.keeps_domain(&row.domain));
            let key = |row: &SummaryRow| own_key(&row.domain, &row.name, &row.module);
            let rows = Vec::from_iter(rows.map(|row| (key(row), Times::of_saved(row))));
            let self_times = rows.iter().map(|(_, times)| times.self_time);
            let member = Member {
                process: (saved.process.clone())
                    .unwrap_or_else(|| Process::new(&sources.name(file), 0)),
                thread: None,
                profile: Profile {
                    in_ranges: self_times.fold(0, u64::saturating_add),
                    ..Profile::default()
                },
                is_partial: !saved.is_final,
                address: (file, 0),
            };
            survey.add(member, rows);
        }
        let ids = survey.rows.pair();
        for Member { profile, .. } in &mut survey.members {
            let rows = mem::take(&mut profile.rows).into_iter();
            profile.set_rows(rows.map(|(number, times)| (ids[number], times)));
        }
        survey.members.sort_by_key(|it| it.process.rank());
        Ok(survey)
    }

    fn add(&mut self, mut member: Member, rows: Vec<(RowKey, Times)>) {
        let (keys, times): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        if !keys.is_empty() {
            let numbers = self.rows.add(keys);
            member.profile.set_rows(numbers.into_iter().zip(times));
            self.members.push(member);
        }
    }

    /// Reads `members` again, each with the reader that `begin` makes for its place among them.
    pub(super) fn read_again<R: Reader>(
        &self,
        sources: &Sources,
        members: &[usize],
        begin: impl Fn(usize) -> R + Sync,
    ) -> Result<Vec<R::Output>> {
        let mut by_file: HashMap<usize, HashMap<usize, usize>> = HashMap::new();
        for (place, &member) in members.iter().enumerate() {
            let (file, process) = self.members[member].address;
            by_file.entry(file).or_default().insert(process, place);
        }
        let files = sources.map(|source| {
            let Some(places) = by_file.get(&source.index) else {
                return Ok(Vec::new());
            };
            let mut ranges = Ranges::new(Rereading {
                places,
                begin: &begin,
                process: 0,
                reader: None,
                done: Vec::new(),
            });
            source.read_again(&mut ranges)?;
            Ok(ranges.sink.done)
        })?;
        let done = BTreeMap::from_iter(files.into_iter().flatten());
        ensure!(done.len() == members.len(), "a file changed as it was read");
        Ok(done.into_values().collect())
    }
}

/// Takes in the ranges of one process, as they end.
pub(super) trait Reader {
    type Output: Send;

    fn add(&mut self, range: &Range);

    fn finish(self) -> Self::Output;
}

struct Rereading<'a, R: Reader> {
    places: &'a HashMap<usize, usize>,
    begin: &'a dyn Fn(usize) -> R,
    process: usize,
    reader: Option<(usize, R)>,
    done: Vec<(usize, R::Output)>,
}

impl<R: Reader> RangeSink for Rereading<'_, R> {
    type State = ();

    fn begin_process(&mut self, _: &Process) {
        let place = self.places.get(&self.process);
        self.reader = place.map(|&place| (place, (self.begin)(place)));
        self.process += 1;
    }

    fn end(&mut self, range: Range, (): ()) {
        if let Some((_, reader)) = &mut self.reader {
            reader.add(&range);
        }
    }

    fn end_process(&mut self) {
        let reader = self.reader.take();
        (self.done).extend(reader.map(|(place, reader)| (place, reader.finish())));
    }
}

#[derive(Default)]
struct Tallies {
    is_by_thread: bool,
    process: Process,
    address: (usize, usize),
    /// By the thread's serial number, with its label. 0 takes all that no thread's does.
    open: BTreeMap<u64, (Option<String>, Tally)>,
    done: Vec<(Member, Vec<(RowKey, Times)>)>,
}

impl Tallies {
    fn new(unit: Unit, file: usize) -> Self {
        Self {
            is_by_thread: unit == Unit::Thread,
            address: (file, 0),
            ..Self::default()
        }
    }
}

impl RangeSink for Tallies {
    type State = ();

    fn begin_process(&mut self, process: &Process) {
        self.process = process.clone();
    }

    fn end(&mut self, range: Range, (): ()) {
        let thread = (range.thread.as_deref()).filter(|_| self.is_by_thread);
        let entry = self.open.entry(thread.map_or(0, |it| it.serial));
        let (label, tally) = entry.or_insert_with(|| (None, Tally::within(0..=u64::MAX)));
        // A thread may have been renamed meanwhile.
        if label.is_none() || range.depth == 0 {
            *label = thread.map(thread_label);
        }
        tally.add(&range);
    }

    fn end_process(&mut self) {
        let all = mem::take(&mut self.open).into_values();
        let all = Vec::from_iter(all.map(|(thread, tally)| (thread, tally.finish())));
        let spans = all.iter().filter_map(|(_, (profile, _))| profile.span);
        let span = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        for (thread, (profile, rows)) in all {
            let member = Member {
                process: self.process.clone(),
                thread,
                profile: Profile { span, ..profile },
                is_partial: false,
                address: self.address,
            };
            self.done.push((member, rows));
        }
        self.address.1 += 1;
    }
}
