//! Our stack per domain, on a tool that keeps one stack per thread.

use crate::enabled::backend::{BackendEvent, Fields};
use crate::enabled::catalog::{DomainInfo, Label};

/// A tool whose pop closes the thread's latest push, whatever its domain.
pub(crate) trait OneStackTool {
    fn open(&self, label: &'static Label, name: &str, fields: &Fields);
    fn close_top(&self, label: &'static Label);
}

/// A copy of one thread's stack in such a tool.
///
/// When a range ends below others, those are closed too and opened again.
#[derive(Default)]
pub(crate) struct SingleStack {
    entries: Vec<Pushed>,
    /// The dynamic names of the entries, end to end.
    names: String,
    /// At the index of each entry that has fields, those. The other lists only keep their memory.
    fields: Vec<Fields>,
    /// The lowest entry that has ended, but that the tool still has open.
    lowest_ended: Option<usize>,
}

struct Pushed {
    label: &'static Label,
    /// How much of `names` is this entry's.
    name_bytes: usize,
    has_fields: bool,
    ended: bool,
}

impl SingleStack {
    pub(crate) const fn new() -> Self {
        Self {
            entries: Vec::new(),
            names: String::new(),
            fields: Vec::new(),
            lowest_ended: None,
        }
    }

    pub(crate) fn push(&mut self, range: &BackendEvent<'_>, tool: &impl OneStackTool) {
        self.settle(tool);
        let label = range.label;
        let kept = if label.name.is_some() { "" } else { range.name };
        self.names.push_str(kept);
        let fields = &range.details.fields;
        if !fields.is_empty() {
            self.keep_fields_of_next_entry(fields);
        }
        self.entries.push(Pushed {
            label,
            name_bytes: kept.len(),
            has_fields: !fields.is_empty(),
            ended: false,
        });
        tool.open(label, range.name, fields);
    }

    fn keep_fields_of_next_entry(&mut self, fields: &Fields) {
        let index = self.entries.len();
        if self.fields.len() <= index {
            self.fields.resize_with(index + 1, Fields::new);
        }
        self.fields[index].clear();
        self.fields[index].update(fields);
    }

    /// The fields of the entries above move down with them.
    fn remove(&mut self, index: usize) {
        self.entries.remove(index);
        for above in index + 1..self.fields.len().min(self.entries.len() + 1) {
            self.fields.swap(above - 1, above);
        }
    }

    /// Ends the newest range of `domain`. The tool hears of it at the next `settle` or `push`.
    pub(crate) fn end_newest(&mut self, domain: &DomainInfo) {
        let mut entries = self.entries.iter_mut().enumerate();
        let newest = entries.rfind(|(_, entry)| !entry.ended && entry.label.domain.id == domain.id);
        if let Some((index, entry)) = newest {
            entry.ended = true;
            self.lowest_ended = Some(self.lowest_ended.map_or(index, |lowest| lowest.min(index)));
        }
    }

    /// Closes in the tool the ranges that have ended.
    pub(crate) fn settle(&mut self, tool: &impl OneStackTool) {
        let Some(lowest) = self.lowest_ended.take() else {
            return;
        };
        let mut offset = self.names.len();
        for index in (lowest..self.entries.len()).rev() {
            let Pushed {
                label,
                name_bytes,
                ended,
                ..
            } = self.entries[index];
            tool.close_top(label);
            offset -= name_bytes;
            if ended {
                self.names.drain(offset..offset + name_bytes);
                self.remove(index);
            }
        }
        for (index, entry) in self.entries.iter().enumerate().skip(lowest) {
            let dynamic = &self.names[offset..offset + entry.name_bytes];
            offset += entry.name_bytes;
            let fields = if entry.has_fields {
                &self.fields[index]
            } else {
                &Fields::new()
            };
            tool.open(entry.label, entry.label.name.unwrap_or(dynamic), fields);
        }
    }

    /// Closes only those for which no other has to be opened again.
    pub(crate) fn settle_top(&mut self, tool: &impl OneStackTool) {
        while let Some(entry) = self.entries.pop_if(|entry| entry.ended) {
            tool.close_top(entry.label);
            self.names.truncate(self.names.len() - entry.name_bytes);
        }
        self.lowest_ended.take_if(|at| *at >= self.entries.len());
    }

    /// Closes every range in the tool. Their own pops then find nothing to end.
    pub(crate) fn close_all(&mut self, tool: &impl OneStackTool) {
        for entry in self.entries.iter().rev() {
            tool.close_top(entry.label);
        }
        self.forget();
    }

    /// Empties it with no word to the tool, and frees nothing.
    pub(crate) fn forget(&mut self) {
        self.entries.clear();
        self.names.clear();
        self.lowest_ended = None;
    }
}
