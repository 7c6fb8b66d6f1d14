//! An answer, with all that each of its forms needs.

use serde_json::Value;

use super::{Format, Records, headline};

/// JSON holds all that the table says, so the table's opening sentence is no part of `table`.
pub(crate) struct Answer<'a> {
    /// `None` for a table that stands alone.
    pub(crate) headline: Option<String>,
    /// What follows the headline.
    pub(crate) table: &'a dyn Fn() -> String,
    pub(crate) records: &'a dyn Fn() -> Records,
    /// For JSON: what the table says and the records do not.
    pub(crate) members: Vec<(&'static str, Value)>,
    /// What it lacks.
    pub(crate) notes: &'a [String],
}

impl Answer<'_> {
    pub(crate) fn text(self, format: Format) -> String {
        match (format, self.headline) {
            (Format::Csv, _) => (self.records)().csv(),
            (Format::Json, sentence) => {
                let first = [("notes", self.notes.into()), ("headline", sentence.into())];
                (self.records)().json(first.into_iter().chain(self.members))
            }
            (Format::Table, None) => (self.table)(),
            (Format::Table, Some(sentence)) => match (self.table)() {
                rest if rest.is_empty() => headline(sentence),
                rest => format!("{}\n{rest}", headline(sentence)),
            },
        }
    }
}
