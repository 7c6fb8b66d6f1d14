//! Keeps what a launcher reads, for a trace that is written at the end.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::launcher::News;
use super::sampling::Sampled;
use crate::source::pools::{ProcessLog, ProgramLog, Spool};
use crate::source::process::{ProcessKey, key_of};
use crate::source::recording::Recording;

pub(crate) struct Logs {
    spool: Spool,
    processes: IndexMap<ProcessKey, ProcessLog>,
    /// By number, the programs that have had news and still run.
    running: HashMap<u64, ProgramLog>,
}

impl Logs {
    pub(crate) fn new(spool: Spool) -> Self {
        Self {
            spool,
            processes: IndexMap::new(),
            running: HashMap::default(),
        }
    }

    pub(crate) fn add(&mut self, news: News) {
        if !news.is_empty() {
            let log = self.running.entry(news.program);
            (log.or_insert_with(|| ProgramLog::new(&self.spool))).add(&news.rounds, u64::MAX);
        }
        let Some(end) = news.end else { return };
        let Some(mut program) = self.running.remove(&news.program) else {
            return;
        };
        program.close(end.time);
        let log = self.processes.entry(key_of(&news.process));
        let log = log.or_insert_with(|| ProcessLog::new(&news.process));
        log.process.info.title = news.process.title;
        log.programs.push(program);
        log.left_out.extend(end.left_out);
    }

    /// The processes that have events, in the order in which they began, and then those with only samples. The first gets `notes`, and
    /// the spool's. If there is none, they stay.
    pub(crate) fn finish(
        mut self,
        sampled: Option<Sampled>,
        has_crashed: bool,
        notes: &mut Vec<String>,
    ) -> Vec<ProcessLog> {
        self.processes.sort_by_cached_key(|_, log| log.start());
        let logs = self.processes.into_values();
        let mut logs = Vec::from_iter(logs.filter(ProcessLog::has_events));
        notes.extend(sampled.into_iter().flat_map(|it| it.add_to(&mut logs)));
        let recording = Recording::Launched {
            number: fastrand::u64(..),
            has_crashed,
        };
        logs.iter_mut()
            .for_each(|log| log.process.recording = recording);
        notes.extend(self.spool.note());
        if let Some(first) = logs.first_mut() {
            first.left_out.append(notes);
        }
        logs
    }
}
