//! What reading has shown of the files as a whole: what an answer from them lacks, and why there can be none.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::Sources;
use super::notes::Notes;
use super::process::Process;
use crate::present::some_of;

impl Sources {
    /// What an answer from these files lacks.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = Notes::default();
        let counts_summaries = self.counts_summaries();
        for (index, file) in self.files.iter().enumerate() {
            let (name, Some(contents)) = (self.name(index), file.contents.get()) else {
                continue;
            };
            let Some(contents) = contents else {
                notes.add("passed over, as no trace or summary", name);
                continue;
            };
            if !contents.summaries.is_empty() && !counts_summaries {
                notes.add("passed over, as a summary among traces", name.clone());
            } else if contents.summaries.iter().any(|summary| !summary.is_final) {
                notes.add("the summary was saved before its run ended", name.clone());
            }
            if contents.has_nameless_trace {
                notes.add("a trace was cut short before its first event", name.clone());
            }
            for (place, (process, extent)) in contents.processes.iter().enumerate() {
                let subject = match contents.processes.len() {
                    1 => name.clone(),
                    _ => format!("{} in {name}", process.label()),
                };
                notes.add_those_of(extent, &subject);
                let joins = self.joins.get().into_iter();
                for (text, whole) in joins.flat_map(|it| it.notes((index, place))) {
                    notes.add(text, whole.map_or_else(|| subject.clone(), Process::label));
                }
            }
        }
        let traced = self.contents().flat_map(|(_, contents)| &contents.domains);
        let saved = self
            .summaries()
            .flat_map(|(_, it)| it.rows.iter().map(|row| &row.domain));
        notes
            .into_lines()
            .chain(self.selection.complaints(traced.chain(saved)))
            .chain(self.complaints.iter().cloned())
            .collect()
    }

    /// Fails if there is nothing to answer from, or a trace would count twice.
    pub(super) fn check(&self) -> Result<()> {
        let is_all_read = self.files.iter().all(|it| it.contents.get().is_some());
        if is_all_read && self.all_processes().next().is_none() && self.summaries().next().is_none()
        {
            if let Some((index, _)) = self.contents().find(|(_, it)| !it.summaries.is_empty()) {
                bail!(
                    "{}: it is a summary, and this takes single ranges, which only a trace has",
                    self.name(index)
                );
            }
            let names = Vec::from_iter((0..self.files.len()).map(|index| self.name(index)));
            bail!("{}: there is no trace to read", some_of(&names));
        }
        let mut seen = HashMap::new();
        let parts = (self.contents())
            .flat_map(|(index, it)| it.processes.iter().map(move |it| (index, it)));
        for (index, (process, extent)) in parts.filter(|(_, (_, extent))| extent.events > 0) {
            let key = (
                process.info.pid,
                &process.info.title,
                extent.times,
                extent.events,
            );
            if let Some(other) = seen.insert(key, index) {
                let (name, other, process) = (self.name(index), self.name(other), process.label());
                bail!("{name} repeats the trace of {process} in {other}, which would count twice");
            }
        }
        Ok(())
    }
}
