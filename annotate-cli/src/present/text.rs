//! An answer for people: lines and tables, for a terminal or as Markdown.

use std::fmt;

use annotate_trace::text::for_terminal;
use anstyle::Style;

use super::markdown;
use super::table::{BOLD, PLAIN, Table};

#[derive(Clone, Default)]
pub(crate) struct Text(pub(super) Vec<Block>);

#[derive(Clone)]
pub(super) enum Block {
    /// It begins with `lead` in bold.
    Line {
        indent: usize,
        lead: String,
        style: Style,
        rest: String,
    },
    /// An empty line.
    Gap,
    Table(Table),
}

impl Text {
    /// Any of these may hold the user's text.
    pub(crate) fn line(self, style: Style, text: impl fmt::Display) -> Self {
        self.indented_line(0, style, text)
    }

    pub(crate) fn indented_line(
        self,
        indent: usize,
        style: Style,
        text: impl fmt::Display,
    ) -> Self {
        self.with_line(indent, "", style, text)
    }

    pub(crate) fn heading(self, lead: impl fmt::Display, rest: &str) -> Self {
        self.with_line(0, lead, PLAIN, rest)
    }

    pub(crate) fn table(mut self, table: Table) -> Self {
        self.0.push(Block::Table(table));
        self
    }

    /// Adds `other` with no empty line before it.
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Adds `other` as a further paragraph.
    pub(crate) fn then(mut self, other: Self) -> Self {
        if !self.0.is_empty() && !other.0.is_empty() {
            self.0.push(Block::Gap);
        }
        self.and(other)
    }

    pub(super) fn markdown(&self) -> String {
        let blocks = self.0.iter().filter_map(|block| match block {
            Block::Line { lead, rest, .. } => Some(markdown::line(lead, rest)),
            Block::Gap => None,
            Block::Table(table) => Some(markdown::table(table)),
        });
        Vec::from_iter(blocks).join("\n")
    }

    fn with_line(
        mut self,
        indent: usize,
        lead: impl fmt::Display,
        style: Style,
        rest: impl fmt::Display,
    ) -> Self {
        let [lead, rest] = [lead.to_string(), rest.to_string()].map(|it| for_terminal(&it));
        self.0.push(Block::Line {
            indent,
            lead,
            style,
            rest,
        });
        self
    }
}

impl From<Table> for Text {
    fn from(table: Table) -> Self {
        Self::default().table(table)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|block| match block {
            Block::Line {
                indent,
                lead,
                style,
                rest,
            } => {
                let bold = if lead.is_empty() { PLAIN } else { BOLD };
                writeln!(
                    out,
                    "{:indent$}{bold}{lead}{bold:#}{style}{rest}{style:#}",
                    ""
                )
            }
            Block::Gap => writeln!(out),
            Block::Table(table) => write!(out, "{table}"),
        })
    }
}
