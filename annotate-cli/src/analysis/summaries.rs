//! The summary of each process or thread, and of many together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::time::Duration;

use annotate_trace::device::DEVICE_SUFFIX;
use annotate_trace::forward_events;
use annotate_trace::model::{DomainId, EventSink, RangeEnd, ThreadInfo, TraceEvent};
use annotate_trace::summary::{
    MAX_ROWS, Measures, OTHER_NAMES, Summarizer, SummaryRow, Totals, other_names,
};
use anyhow::Result;
use indexmap::IndexMap;

use crate::source::{Extent, Process, Sources, TraceSink, thread_label};

/// What each summary covers.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Unit {
    Process,
    Thread,
}

/// The rows of one process, or of one of its threads.
pub(crate) struct Summary {
    pub(crate) process: Process,
    /// The index of its file.
    pub(crate) file: usize,
    /// Those of the process's earliest and latest events. A saved summary has none.
    pub(crate) times: Option<(u64, u64)>,
    /// Whether it has the process's calls from its start to its end, as far as its file says.
    pub(crate) is_whole: bool,
    /// `None` for a whole process, and for its start/end ranges, which are on no thread.
    pub(crate) thread: Option<String>,
    pub(crate) rows: Vec<Sum>,
}

/// The ranges of one row, from any number of summaries.
#[derive(Clone, Default)]
pub(crate) struct Sum {
    /// From traces, so with the length of each range.
    traced: Option<Totals>,
    saved: Vec<SummaryRow>,
}

/// A summary for each process or thread. It also returns what they lack.
pub(crate) fn summarize(sources: &Sources, unit: Unit) -> Result<(Vec<Summary>, Vec<String>)> {
    let files = sources.map(|source| Ok(source.read(|| Summarizers::new(unit))?.done))?;
    let mut summaries = Vec::new();
    for (file, own) in files.into_iter().enumerate() {
        summaries.extend(own.into_iter().map(|summary| Summary {
            file,
            is_whole: summary.is_whole && !sources.selection.is_excerpt(),
            ..summary
        }));
    }
    for (file, saved) in sources.summaries() {
        let rows = saved
            .rows
            .iter()
            .filter(|row| sources.selection.keeps_domain(&row.domain));
        let rows = rows.map(|row| Sum::of_rows([row.clone()]));
        summaries.push(Summary {
            process: saved
                .process
                .clone()
                .unwrap_or_else(|| Process::new(&sources.name(file), 0)),
            file,
            times: None,
            is_whole: saved.is_final,
            thread: None,
            rows: rows.collect(),
        });
    }
    let mut notes = sources.notes();
    if sources.selection.has_domains() && sources.summaries().next().is_some() {
        notes.push(
            "a saved summary keeps its self times, which leave out the other domains".to_owned(),
        );
    }
    notes.extend(summaries.iter().find_map(Summary::note_on_shared_rows));
    Ok((summaries, notes))
}

impl Summary {
    fn note_on_shared_rows(&self) -> Option<String> {
        let is_other = |sum: &Sum| sum.identity().1.starts_with(OTHER_NAMES);
        (self.rows.len() > MAX_ROWS && self.rows.iter().any(is_other)).then(shared_rows)
    }
}

pub(crate) fn shared_rows() -> String {
    format!("past {MAX_ROWS} rows, further names share the row {OTHER_NAMES} of their domain")
}

/// The rows of summaries that come one after another. Those that have one name and place are added up.
#[derive(Default)]
pub(crate) struct Total {
    sums: IndexMap<(String, String, String, u32, usize), Sum>,
    /// Whether dynamic names get no row beyond [`MAX_ROWS`], as in the summary of one process.
    is_bounded: bool,
    pub(crate) note: Option<String>,
}

impl Total {
    /// For any number of processes, in memory that does not grow with their names.
    pub(crate) fn bounded() -> Self {
        Self {
            is_bounded: true,
            ..Self::default()
        }
    }

    /// That of all processes in traces. It holds the summaries of only a few at a time.
    pub(crate) fn of(sources: &Sources) -> Result<Self> {
        let mut total = Self::bounded();
        sources.for_each(
            |source| Ok(source.read(|| Summarizers::new(Unit::Process))?.done),
            |summaries| {
                total.add_all(&summaries);
                Ok(())
            },
        )?;
        Ok(total)
    }

    pub(crate) fn add_all(&mut self, summaries: &[Summary]) {
        summaries.iter().for_each(|summary| self.add(summary));
    }

    fn add(&mut self, summary: &Summary) {
        // Two sites of one process may be on one line, and then keep a row each.
        let mut repeats = HashMap::new();
        for sum in &summary.rows {
            let identity @ (domain, name, module, line) = sum.identity();
            let repeat = repeats.entry(identity).and_modify(|count| *count += 1);
            let key = (
                domain.into(),
                name.into(),
                module.into(),
                line,
                *repeat.or_insert(0),
            );
            let is_full = self.is_bounded && self.sums.len() >= MAX_ROWS;
            match sum.traced.as_ref().filter(|it| it.has_dynamic_name) {
                Some(totals) if is_full && !self.sums.contains_key(&key) => self.share_row(totals),
                _ => self.sums.entry(key).or_default().add(sum),
            }
        }
        self.note = self.note.take().or_else(|| summary.note_on_shared_rows());
    }

    fn share_row(&mut self, totals: &Totals) {
        let is_device = totals.name.ends_with(DEVICE_SUFFIX);
        let name = other_names(is_device);
        let key = (totals.domain.clone(), name.clone(), String::new(), 0, 0);
        let shared = &mut self.sums.entry(key).or_default().traced;
        let shared = shared.get_or_insert_with(|| Totals {
            domain: totals.domain.clone(),
            name,
            ..Totals::default()
        });
        shared.add(totals);
        self.note = Some(shared_rows());
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    pub(crate) fn into_sums(self) -> Vec<Sum> {
        self.sums.into_values().collect()
    }
}

/// Adds up the rows that have one name and place.
pub(crate) fn add_up(summaries: &[Summary]) -> Vec<Sum> {
    let mut total = Total::default();
    total.add_all(summaries);
    total.into_sums()
}

/// With the largest total first.
pub(crate) fn sorted_rows(sums: &[Sum]) -> Vec<SummaryRow> {
    let mut rows = Vec::from_iter(sums.iter().filter_map(Sum::row));
    rows.sort_by_key(|row| Reverse(row.total));
    rows
}

impl Sum {
    /// As if each came from a saved summary.
    pub(crate) fn of_rows(rows: impl IntoIterator<Item = SummaryRow>) -> Self {
        Self {
            traced: None,
            saved: rows.into_iter().collect(),
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        match (&mut self.traced, &other.traced) {
            (Some(own), Some(other)) => own.add(other),
            (None, other) => self.traced.clone_from(other),
            (Some(_), None) => {}
        }
        self.saved.extend_from_slice(&other.saved);
    }

    /// Its domain, name, module and line.
    pub(crate) fn identity(&self) -> (&str, &str, &str, u32) {
        match (&self.traced, self.saved.first()) {
            (Some(it), _) => (&it.domain, &it.name, &it.module, it.line),
            (None, Some(it)) => (&it.domain, &it.name, &it.module, it.line),
            (None, None) => Default::default(),
        }
    }

    /// In nanoseconds.
    pub(crate) fn self_time(&self) -> u64 {
        let saved = self.saved.iter().map(|row| row.self_time.as_nanos() as u64);
        saved.fold(
            self.traced.as_ref().map_or(0, |it| it.self_time),
            u64::saturating_add,
        )
    }

    pub(crate) fn calls(&self) -> u64 {
        let saved = self.saved.iter().map(|row| row.calls);
        saved.fold(
            self.traced.as_ref().map_or(0, Totals::calls),
            u64::saturating_add,
        )
    }

    /// A saved summary has none.
    pub(crate) fn file(&self) -> Option<&str> {
        Some(&*self.traced.as_ref()?.file).filter(|file| !file.is_empty())
    }

    /// Whether its percentiles are estimates: those of saved summaries cannot be added up.
    pub(crate) fn is_estimate(&self) -> bool {
        self.saved.len() + usize::from(self.traced.is_some()) > 1
    }

    /// An estimated percentile is that percentile of the summaries' own, weighted by their calls.
    pub(crate) fn row(&self) -> Option<SummaryRow> {
        let traced = self.traced.clone().and_then(Totals::into_row);
        let rows = Vec::from_iter(traced.iter().chain(&self.saved));
        let mut timed = rows.clone();
        if timed.iter().any(|row| row.unfinished < row.calls) {
            timed.retain(|row| row.unfinished < row.calls);
        }
        let calls: u128 = timed.iter().map(|row| u128::from(row.timed_calls())).sum();
        let percentile = |percent: u128, of: fn(&SummaryRow) -> Duration| {
            let (mut sorted, mut below) = (timed.clone(), 0);
            sorted.sort_by_key(|row| of(row));
            let found = sorted.into_iter().find(|row| {
                below += u128::from(row.timed_calls());
                below * 100 >= calls * percent
            });
            found.map(of)
        };
        let sum = |of: fn(&SummaryRow) -> Duration| {
            rows.iter()
                .map(|row| of(row))
                .fold(Duration::ZERO, Duration::saturating_add)
        };
        let count = |of: fn(&SummaryRow) -> u64| {
            rows.iter().map(|row| of(row)).fold(0, u64::saturating_add)
        };
        let lengths = timed
            .iter()
            .map(|row| row.mean.as_nanos() * u128::from(row.timed_calls()));
        let mean = lengths.fold(0, u128::saturating_add).checked_div(calls)?;
        let mut measures = Measures::default();
        rows.iter().for_each(|row| measures.add(&row.measures));
        Some(SummaryRow {
            measures,
            calls: count(|row| row.calls),
            unfinished: count(|row| row.unfinished),
            total: sum(|row| row.total),
            self_time: sum(|row| row.self_time),
            mean: Duration::from_nanos(mean as u64),
            p50: percentile(50, |row| row.p50)?,
            p99: percentile(99, |row| row.p99)?,
            max: rows.iter().map(|row| row.max).max()?,
            ..(*rows.first()?).clone()
        })
    }
}

/// The recorder's own summarizer, once for each process or thread.
pub(crate) struct Summarizers {
    unit: Unit,
    /// It takes all that no thread's does.
    of_process: Summarizer,
    /// By serial number, with the thread's label.
    of_threads: BTreeMap<u64, (String, Summarizer)>,
    pub(crate) done: Vec<Summary>,
}

impl Summarizers {
    pub(crate) fn new(unit: Unit) -> Self {
        Self {
            unit,
            of_process: Summarizer::default(),
            of_threads: BTreeMap::new(),
            done: Vec::new(),
        }
    }

    /// A summarizer's table of threads is as long as the highest index, so each thread's gets 0.
    fn of_thread(&mut self, thread: &ThreadInfo) -> (&mut Summarizer, ThreadInfo) {
        let entry = self.of_threads.entry(thread.serial);
        let (_, summarizer) =
            entry.or_insert_with(|| (thread_label(thread), Summarizer::default()));
        (summarizer, ThreadInfo::default())
    }
}

impl TraceSink for Summarizers {
    fn end_process(&mut self, process: &Process, extent: &Extent) {
        let is_whole =
            process.recording.is_whole() && process.stop.is_none() && !extent.has_lost_events();
        let threads = mem::take(&mut self.of_threads).into_values();
        let threads = threads.map(|(label, summarizer)| (Some(label), summarizer));
        for (thread, summarizer) in threads.chain([(None, mem::take(&mut self.of_process))]) {
            let rows = summarizer.into_totals().map(|mut totals| {
                totals.lengths.shrink();
                totals.bounds.shrink();
                Sum {
                    traced: Some(totals),
                    saved: Vec::new(),
                }
            });
            self.done.push(Summary {
                process: process.clone(),
                file: 0,
                times: extent.times,
                is_whole,
                thread,
                rows: rows.collect(),
            });
        }
    }
}

impl EventSink for Summarizers {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        if self.unit == Unit::Process {
            return self.of_process.push(thread, range);
        }
        let (summarizer, thread) = self.of_thread(thread);
        summarizer.push(&thread, range);
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        if self.unit == Unit::Process {
            return self.of_process.pop(thread, domain, end);
        }
        let (summarizer, thread) = self.of_thread(thread);
        summarizer.pop(&thread, domain, end);
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        match self.of_threads.get_mut(&thread.serial) {
            Some((_, summarizer)) => summarizer.mark(&ThreadInfo::default(), mark),
            None => self.of_process.mark(thread, mark),
        }
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        if let Some((label, _)) = self.of_threads.get_mut(&thread.serial) {
            *label = thread_label(thread);
        }
    }

    forward_events!(start, end => |this, pass| pass(&mut this.of_process));
}
