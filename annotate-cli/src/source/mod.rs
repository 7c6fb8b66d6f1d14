//! From files to events.
//!
//! ```text
//! file ──▶ padding ──▶ parts ──▶ (gzip ──▶ parts) ──▶ protobuf or json ──▶ events ──▶ selection ──▶ sink
//! flight file or process ──▶ pools ──────────────────────────────────────────────▶ selection ──▶ sink
//! ```
//!
//! A process that lies in several files passes through `joining` before the selection, and then through `filters`.

mod arguments;
mod content;
mod events;
mod files;
mod filters;
mod findings;
mod input;
mod joining;
mod json;
mod labels;
mod limits;
#[cfg(target_os = "linux")]
pub(crate) mod live;
mod lock;
mod notes;
mod numbers;
mod old_futures;
mod padding;
mod parts;
#[cfg_attr(
    not(target_os = "linux"),
    expect(dead_code, reason = "`live` uses the rest")
)]
mod pools;
mod process;
mod protobuf;
mod recording;
mod refusal;
#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "`live` uses the rest")
)]
mod samples;
mod saved_summary;
mod selection;
mod stop;
mod window;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use rayon::prelude::*;

use self::events::{Contents, Destination};
use self::files::SourceFile;
use self::filters::{Foresight, LookAhead, Sieve, Store};
use self::joining::Joins;
use self::old_futures::OldFutures;
use self::refusal::NoTrace;
use self::selection::Selector;
use crate::present::Progress;

pub(crate) use files::parse_pid;
#[cfg(target_os = "linux")]
pub(crate) use filters::Ending;
pub(crate) use filters::{INHERITED_VALUE, parse_field_name};
#[cfg(target_os = "linux")]
pub(crate) use live::blocked_threads;
pub(crate) use numbers::{as_float, parse_number};
#[cfg(target_os = "linux")]
pub(crate) use pools::{ProcessLog, Spool};
pub(crate) use process::{Discard, Extent, Process, SavedSummary, TraceSink, thread_label};
pub(crate) use recording::Recording;
pub(crate) use samples::{
    BlockedThread, Frame, SAMPLES, Sample, StackId, StackWriter, Stacks, State,
};
pub(crate) use selection::Selection;
pub(crate) use stop::{Cause, Stop};

#[cfg(not(target_os = "linux"))]
pub(crate) fn blocked_threads(_: &[u32]) -> (Vec<BlockedThread>, Vec<String>) {
    Default::default()
}

/// Up to so many files, holding all their answers is better than a read just to learn their processes.
const MOST_HELD_ANSWERS: usize = 64;

/// The files of one SOURCE. They can be read any number of times, and give the same events each time.
pub(crate) struct Sources {
    files: Vec<SourceFile>,
    pub(crate) selection: Selection,
    takes_summaries: bool,
    /// Whether another profiler's files that have one pid, one after the other, are one process.
    joins_windows: bool,
    /// What `--from` and `--to` count from.
    window_start: u64,
    /// From the time that every file has been read.
    joins: OnceLock<Joins>,
    /// `None` without filters, and while the files are read ahead for them.
    foresight: Option<Foresight>,
    /// On filters that match nothing.
    complaints: Vec<String>,
}

/// One of the files, while they are being read.
pub(crate) struct Source<'a> {
    /// Its place among the files.
    pub(crate) index: usize,
    sources: &'a Sources,
    progress: &'a Progress,
    has_been_read: bool,
    /// Whether, of the filters, only `--ranks` applies.
    keeps_all_ranges: bool,
}

impl Sources {
    /// For a question that takes single ranges.
    pub(crate) fn of_traces(
        paths: &[PathBuf],
        pids: &[u32],
        selection: &Selection,
    ) -> Result<Self> {
        Self::new(files::find(paths, pids)?, selection, false).prepared(true)
    }

    /// For a question that saved summaries can answer too.
    pub(crate) fn of_traces_or_summaries(
        paths: &[PathBuf],
        pids: &[u32],
        selection: &Selection,
    ) -> Result<Self> {
        Self::new(files::find(paths, pids)?, selection, true).prepared(true)
    }

    /// The same for repeated runs, which in a container all have one pid.
    pub(crate) fn of_runs(paths: &[PathBuf], pids: &[u32], selection: &Selection) -> Result<Self> {
        let mut sources = Self::new(files::find(paths, pids)?, selection, true);
        sources.joins_windows = false;
        sources.prepared(true)
    }

    /// What this command has recorded.
    #[cfg(target_os = "linux")]
    pub(crate) fn of_logs(logs: Vec<ProcessLog>, selection: &Selection) -> Result<Self> {
        let files = logs.into_iter().map(SourceFile::of_log);
        let sources = Self::new(files.collect(), selection, false);
        // Each log is a whole process.
        sources.joins.get_or_init(Joins::default);
        // A recording cannot be made again, so a filter that matches nothing is no error.
        sources.prepared(false)
    }

    fn new(files: Vec<SourceFile>, selection: &Selection, takes_summaries: bool) -> Self {
        Self {
            files,
            selection: selection.clone(),
            takes_summaries: takes_summaries && !selection.needs_ranges(),
            window_start: 0,
            joins_windows: true,
            joins: OnceLock::new(),
            foresight: None,
            complaints: Vec::new(),
        }
    }

    /// Checks the selection, and finds what it must know in advance.
    fn prepared(mut self, refuses_mistakes: bool) -> Result<Self> {
        self.selection.check()?;
        if self.selection.has_filters() {
            self.look_ahead(refuses_mistakes)?;
        }
        if self.selection.has_window() {
            self.survey()?;
            self.window_start = self.start();
        }
        Ok(self)
    }

    fn look_ahead(&mut self, refuses_mistakes: bool) -> Result<()> {
        let (selection, store) = (std::mem::take(&mut self.selection), Store::default());
        let filters = &selection.filters;
        let findings =
            self.map(|source| source.read(|| LookAhead::new(filters, &store))?.finish())?;
        let foresight = Foresight::new(filters, store, findings);
        let saved = self.summaries().filter_map(|(_, it)| it.process.as_ref());
        let complaints =
            foresight.complaints(filters, self.all_processes().map(|it| it.1).chain(saved));
        if let Some(mistake) = complaints
            .iter()
            .find(|it| it.is_mistake && refuses_mistakes)
        {
            bail!("{}", mistake.text);
        }
        self.complaints = complaints.into_iter().map(|it| it.text).collect();
        (self.selection, self.foresight) = (selection, Some(foresight));
        Ok(())
    }

    /// Those of the files that may be traces.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files
            .iter()
            .filter(|file| !file.is_earlier_output())
            .map(|file| &*file.path)
    }

    /// Reads every file that has not been read, to learn its processes and their times.
    pub(crate) fn survey(&self) -> Result<()> {
        let progress = self.progress();
        let is_unread = |&index: &usize| self.files[index].contents.get().is_none();
        let unread = Vec::from_iter((0..self.files.len()).filter(is_unread));
        self.answer_for(&unread, &progress, |source| source.read(|| Discard))?;
        self.check()?;
        if self.joins.get().is_none() {
            // A range must not be given a parent in a domain that is then left out.
            let domains = self.selection.of_domains();
            let read = |index, sink: &mut dyn TraceSink| {
                let mut source = self.source(index, &progress);
                Selector::new(&domains, 0).before(sink, |sink| source.read_own(sink))
            };
            let joins = Joins::find(self.contents(), self.joins_windows, read)?;
            self.joins.get_or_init(|| joins);
        }
        Ok(())
    }

    /// Calls `answer` for each file, on all cores. A process that lies in several files is read with one of them.
    ///
    /// Only reading tells which those are. So unless the files have been read before, `answer` may be
    /// called a second time, and its first result dropped.
    pub(crate) fn map<T: Send>(
        &self,
        answer: impl Fn(&mut Source<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let all = Vec::from_iter(0..self.files.len());
        let was_joined = self.joins.get().is_some();
        let mut answers = self.answer_for(&all, &self.progress(), &answer)?;
        if !was_joined {
            self.survey()?;
            let changed = Vec::from_iter(all.into_iter().filter(|&it| self.joins_of(it).is_some()));
            let again = self.answer_for(&changed, &self.progress(), &answer)?;
            (changed.into_iter().zip(again)).for_each(|(index, it)| answers[index] = it);
        }
        self.check()?;
        Ok(answers)
    }

    /// The same for large answers. They go to `take` in order, a few at a time.
    pub(crate) fn for_each<T: Send>(
        &self,
        answer: impl Fn(&mut Source<'_>) -> Result<T> + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let batch = (4 * rayon::current_num_threads()).min(256);
        if self.joins.get().is_none() {
            if self.files.len() <= batch.max(MOST_HELD_ANSWERS) {
                return self.map(answer)?.into_iter().try_for_each(take);
            }
            // What has been taken cannot be taken back.
            self.survey()?;
        }
        let progress = self.progress();
        for indexes in Vec::from_iter(0..self.files.len()).chunks(batch) {
            let answers = self.answer_for(indexes, &progress, &answer)?;
            answers.into_iter().try_for_each(&mut take)?;
        }
        self.check()
    }

    fn answer_for<T: Send>(
        &self,
        indexes: &[usize],
        progress: &Progress,
        answer: impl Fn(&mut Source<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let indexes = indexes.par_iter().with_max_len(1);
        (indexes.map(|&index| answer(&mut self.source(index, progress)))).collect()
    }

    fn source<'a>(&'a self, index: usize, progress: &'a Progress) -> Source<'a> {
        Source {
            index,
            sources: self,
            progress,
            has_been_read: false,
            keeps_all_ranges: false,
        }
    }

    fn selector(&self) -> Selector<'_> {
        Selector::new(&self.selection, self.window_start)
    }

    fn progress(&self) -> Progress {
        Progress::new(self.files.iter().map(|file| file.size).sum())
    }

    /// `None` if the file gives just what it holds.
    fn joins_of(&self, index: usize) -> Option<&Joins> {
        self.joins.get().filter(|joins| joins.changes(index))
    }

    /// The processes of the files that have been read, each with the index of the file that gives it.
    pub(crate) fn processes(&self) -> impl Iterator<Item = (usize, &Process, &Extent)> {
        self.all_processes()
            .filter(|it| self.selection.filters.keeps_process(it.1))
    }

    /// The same with the ranks that are left out.
    fn all_processes(&self) -> impl Iterator<Item = (usize, &Process, &Extent)> {
        (0..self.files.len()).flat_map(|index| {
            (self.processes_of(index)).map(move |(process, extent)| (index, process, extent))
        })
    }

    fn processes_of(&self, index: usize) -> impl Iterator<Item = (&Process, &Extent)> {
        let contents = self.files[index].contents.get().and_then(Option::as_ref);
        let parts = contents.into_iter().flat_map(|it| &it.processes);
        parts
            .enumerate()
            .filter_map(move |(place, part)| match self.joins.get() {
                Some(joins) => joins.process((index, place), part),
                None => Some((&part.0, &part.1)),
            })
    }

    /// The saved summaries among the files that have been read, each with its file's index.
    pub(crate) fn summaries(&self) -> impl Iterator<Item = (usize, &SavedSummary)> {
        let counts = self.counts_summaries();
        let files = self.contents().filter(move |_| counts);
        let all =
            files.flat_map(|(index, it)| it.summaries.iter().map(move |summary| (index, summary)));
        all.filter(|(_, it)| {
            self.selection
                .filters
                .keeps_process(&it.process.clone().unwrap_or_default())
        })
    }

    /// A folder or a glob often has both the trace and the summary of a run, which must not count twice.
    fn counts_summaries(&self) -> bool {
        self.takes_summaries && self.all_processes().next().is_none()
    }

    /// Those of all samples. Every file must have been read.
    pub(crate) fn stacks(&self) -> Stacks {
        let (mut all, mut added) = (Stacks::default(), HashSet::new());
        let own = self.processes().map(|(.., extent)| &extent.stacks);
        own.filter(|it| added.insert(Arc::as_ptr(it)))
            .for_each(|it| all.add_all(it));
        all
    }

    /// Whether a file that has been read holds nothing but samples, whatever the selection keeps.
    pub(crate) fn has_only_samples(&self, index: usize) -> bool {
        let contents = self.files[index].contents.get().and_then(Option::as_ref);
        contents.is_some_and(|it| it.domains.iter().all(|name| name == SAMPLES))
    }

    pub(crate) fn name(&self, index: usize) -> String {
        self.files[index].path.display().to_string()
    }

    /// The time of the first event. Every file must have been read.
    pub(crate) fn start(&self) -> u64 {
        let times = self.all_processes().filter_map(|(.., extent)| extent.times);
        times.map(|(earliest, _)| earliest).min().unwrap_or(0)
    }

    /// The time at which `--from` lies, or 0.
    pub(crate) fn window_from(&self) -> u64 {
        self.selection.window(self.window_start).0
    }

    /// From the first event to the last. Every file must have been read.
    pub(crate) fn length(&self) -> u64 {
        let ends = self
            .processes()
            .filter_map(|(.., extent)| Some(extent.times?.1));
        ends.max().unwrap_or(0).saturating_sub(self.start())
    }

    /// When the ranges that are unfinished were last seen open, in words.
    pub(crate) fn last_moment(&self) -> String {
        self.selection.last_moment(self.length())
    }

    fn contents(&self) -> impl Iterator<Item = (usize, &Contents)> {
        let files = self.files.iter().enumerate();
        files.filter_map(|(index, file)| Some((index, file.contents.get()?.as_ref()?)))
    }
}

impl Source<'_> {
    /// For what lies around the ranges that the filters keep. Processes and ranges keep their numbers.
    pub(crate) fn unfiltered(&mut self) -> &mut Self {
        self.keeps_all_ranges = true;
        self
    }

    /// Gives the file's events to a new sink, and returns that.
    pub(crate) fn read<S: TraceSink>(&mut self, mut new_sink: impl FnMut() -> S) -> Result<S> {
        let file = &self.sources.files[self.index];
        if file.contents.get().is_some() {
            let mut sink = new_sink();
            return self.read_again(&mut sink).map(|()| sink);
        }
        let mut old_futures = OldFutures::default();
        loop {
            let mut sink = new_sink();
            let mut selector = self.sources.selector();
            let mut contents =
                selector.before(&mut sink, |sink| self.read_into(sink, old_futures))?;
            match contents.take_if(|it| it.old_futures.take_misread()) {
                Some(misread) => old_futures = misread.old_futures,
                None => {
                    file.contents.get_or_init(|| contents);
                    return Ok(sink);
                }
            }
        }
    }

    /// The same for a file that needs only one sink: one that has been read before, or is
    /// [flat](Self::flat_processes).
    pub(crate) fn read_again(&mut self, sink: &mut dyn TraceSink) -> Result<()> {
        let mut selector = self.sources.selector();
        selector.before(sink, |sink| match &self.sources.foresight {
            None => self.read_joined(sink),
            Some(_) if self.processes().next().is_none() => Ok(()),
            Some(foresight) => {
                let mut sieve =
                    Sieve::new(&self.sources.selection.filters, foresight, self.index, sink);
                sieve.keeps_all_ranges = self.keeps_all_ranges;
                self.read_joined(&mut sieve).and(sieve.finish())
            }
        })
    }

    fn read_joined(&mut self, sink: &mut dyn TraceSink) -> Result<()> {
        match self.sources.joins_of(self.index) {
            Some(joins) => joins.read(self.index, sink, |sink| self.read_own(sink)),
            None => self.read_own(sink),
        }
    }

    /// All that the file itself holds.
    fn read_own(&mut self, sink: &mut dyn TraceSink) -> Result<()> {
        let file = &self.sources.files[self.index];
        let old_futures = match file.contents.get() {
            Some(None) => return Ok(()),
            Some(Some(contents)) => contents.old_futures.clone(),
            None => OldFutures::default(),
        };
        let contents = self.read_into(sink, old_futures)?;
        file.contents.get_or_init(|| contents);
        Ok(())
    }

    /// Its processes, each with a time that no event comes before, if it is known without a read
    /// that no range has a parent.
    pub(crate) fn flat_processes(&self) -> Option<Vec<(Process, u64)>> {
        let logs = self.sources.files[self.index].logs.as_ref();
        let logs = logs
            .filter(|_| {
                self.sources.joins_of(self.index).is_none() && self.sources.foresight.is_none()
            })?
            .iter();
        logs.map(|log| Some((log.process.clone(), log.start_if_flat()?)))
            .collect()
    }

    /// Its processes, once it has been read.
    pub(crate) fn processes(&self) -> impl Iterator<Item = (&Process, &Extent)> {
        let filters = &self.sources.selection.filters;
        (self.sources.processes_of(self.index)).filter(|it| filters.keeps_process(it.0))
    }

    /// `None` if the file is passed over.
    fn read_into(
        &mut self,
        sink: &mut dyn TraceSink,
        old_futures: OldFutures,
    ) -> Result<Option<Contents>> {
        let file = &self.sources.files[self.index];
        if std::mem::replace(&mut self.has_been_read, true) {
            self.progress.lengthen(file.size);
        }
        let contents = Contents {
            old_futures,
            ..Contents::default()
        };
        let mut to = Destination {
            sink,
            contents,
            least_length: self.sources.selection.least_length(),
        };
        let result = match &file.logs {
            Some(logs) => logs.iter().try_for_each(|log| Ok(log.read(&mut to)?)),
            None => (file.open().map_err(Into::into))
                .and_then(|file| content::read(&mut self.progress.watch(file), &mut to)),
        };
        let contents = to.contents;
        let must_be_trace = !file.is_from_folder || !contents.processes.is_empty();
        match result {
            Err(error) if error.is::<NoTrace>() && !must_be_trace => Ok(None),
            Err(error) => Err(error.context(self.sources.name(self.index))),
            Ok(()) => Ok(Some(contents)),
        }
    }
}
