//! An answer, with all that each of its forms needs.

use serde_json::Value;

use super::{DIM, Format, Records, Text};

/// JSON holds all that the table says, so the table's opening sentence is no part of `text`.
pub(crate) struct Answer<'a> {
    /// `None` for a table that stands alone.
    pub(crate) headline: Option<String>,
    /// What follows the headline.
    pub(crate) text: &'a dyn Fn() -> Text,
    pub(crate) records: &'a dyn Fn() -> Records,
    /// For JSON: what the table says and the records do not.
    pub(crate) members: Vec<(&'static str, Value)>,
    /// What it lacks.
    pub(crate) notes: &'a [String],
}

impl Answer<'_> {
    pub(crate) fn written(self, format: Format) -> String {
        let for_people = |sentence: Option<String>| {
            let headline = sentence.map(|it| Text::default().heading(it, ""));
            headline.unwrap_or_default().then((self.text)())
        };
        match (format, self.headline) {
            (Format::Csv, _) => (self.records)().csv(),
            (Format::Json, sentence) => {
                let first = [("notes", self.notes.into()), ("headline", sentence.into())];
                (self.records)().json(first.into_iter().chain(self.members))
            }
            (Format::Table, sentence) => for_people(sentence).to_string(),
            // Its readers do not see stderr.
            (Format::Markdown, sentence) => {
                let add_note = |text: Text, note| text.line(DIM, format_args!("Note: {note}"));
                self.notes
                    .iter()
                    .fold(for_people(sentence), add_note)
                    .markdown()
            }
        }
    }
}
