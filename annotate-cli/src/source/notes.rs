//! The notes on what an answer lacks. Subjects that have the same note share a line.

use indexmap::IndexMap;

use super::process::Extent;
use crate::present::some_of;

/// By text: the files or processes of which it is true.
#[derive(Default)]
pub(super) struct Notes(IndexMap<String, Vec<String>>);

impl Notes {
    pub(super) fn add(&mut self, text: &str, subject: String) {
        self.0.entry(text.to_owned()).or_default().push(subject);
    }

    pub(super) fn add_those_of(&mut self, extent: &Extent, subject: &str) {
        const CUT: &str =
            "the trace was cut short, and ranges that are open when it ends count up to there";
        if extent.is_cut_short {
            self.add(CUT, subject.to_owned());
        }
        for text in &extent.left_out {
            self.add(text, subject.to_owned());
        }
    }

    pub(super) fn into_lines(self) -> impl Iterator<Item = String> {
        let notes = self.0.into_iter();
        notes.map(|(text, subjects)| format!("{}: {text}", some_of(&subjects)))
    }
}
