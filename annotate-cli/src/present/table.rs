//! Tables that fit the terminal.

use std::{fmt, io};

pub(crate) use annotate_trace::summary::Align;
use annotate_trace::summary::{GAP, push_cell, shortened};
use annotate_trace::text::for_terminal;
use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

pub(crate) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();

/// A column of text is never squeezed below this.
const LEAST_WIDTH: usize = 8;

/// `None` if the answer goes to no terminal. Then nothing is shortened or left out.
fn terminal_width() -> Option<usize> {
    let (width, _) = terminal_size::terminal_size_of(io::stdout())?;
    Some(width.0.into())
}

/// The lines that draw a tree, for rows of these depths in which each comes before its children.
pub(crate) fn branches(depths: &[usize]) -> Vec<String> {
    /// Deeper rows are indented no further, and say their depth.
    const MOST_INDENTS: usize = 16;
    // By depth: whether a later row of that depth has the same parent.
    let mut goes_on: Vec<bool> = Vec::new();
    let lines = depths.iter().rev().map(|&depth| {
        goes_on.resize(depth + 1, false);
        let above = goes_on[..depth.min(MOST_INDENTS)].iter().skip(1);
        let trunks = String::from_iter(above.map(|&goes_on| if goes_on { "│ " } else { "  " }));
        match (depth, std::mem::replace(&mut goes_on[depth], true)) {
            (0, _) => String::new(),
            (depth, _) if depth > MOST_INDENTS => format!("{trunks}{depth}: "),
            (_, true) => trunks + "├ ",
            (_, false) => trunks + "└ ",
        }
    });
    Vec::from_iter(lines).into_iter().rev().collect()
}

#[derive(Clone)]
pub(crate) struct Table {
    pub(super) aligns: Vec<Align>,
    /// The first is the heading.
    rows: Vec<(Style, Vec<String>)>,
    indent: usize,
    /// How many rows are not shown.
    left_out: usize,
}

impl Table {
    /// How many rows a terminal gets, so that the first are still on the screen at the end.
    const ROWS_ON_TERMINAL: usize = 40;

    pub(crate) fn new(columns: &[(&str, Align)]) -> Self {
        let (headings, aligns) = columns
            .iter()
            .map(|&(name, align)| (for_terminal(name), align))
            .unzip();
        Self {
            aligns,
            rows: vec![(BOLD, headings)],
            indent: 0,
            left_out: 0,
        }
    }

    pub(crate) fn indented(self, indent: usize) -> Self {
        Self { indent, ..self }
    }

    pub(crate) fn row(&mut self, style: Style, cells: impl IntoIterator<Item: AsRef<str>>) {
        let cells = cells.into_iter().map(|cell| for_terminal(cell.as_ref()));
        self.rows.push((style, cells.collect()));
    }

    pub(crate) fn without_empty_columns(mut self) -> Self {
        for column in (1..self.aligns.len()).rev() {
            if self.rows[1..].iter().all(|row| row.1[column].is_empty()) {
                self.aligns.remove(column);
                self.rows
                    .iter_mut()
                    .for_each(|row| drop(row.1.remove(column)));
            }
        }
        self
    }

    /// `cells` has one for each row.
    pub(crate) fn insert_column(
        &mut self,
        at: usize,
        (heading, align): (&str, Align),
        cells: impl Iterator<Item = String>,
    ) {
        self.aligns.insert(at, align);
        for (row, cell) in self
            .rows
            .iter_mut()
            .zip([heading.to_owned()].into_iter().chain(cells))
        {
            row.1.insert(at, for_terminal(&cell));
        }
    }

    /// How many of so many rows are to be shown.
    pub(crate) fn room_for(rows: usize) -> usize {
        match rows > Self::ROWS_ON_TERMINAL + 1 && terminal_width().is_some() {
            true => Self::ROWS_ON_TERMINAL,
            false => rows,
        }
    }

    /// With only the rows that there is room for.
    pub(crate) fn limited(mut self) -> Self {
        let all = self.rows.len() - 1;
        self.rows.truncate(1 + Self::room_for(all));
        self.among(all)
    }

    /// For one that has only some of so many rows.
    pub(crate) fn among(self, rows: usize) -> Self {
        Self {
            left_out: rows + 1 - self.rows.len(),
            ..self
        }
    }

    pub(super) fn headings(&self) -> &[String] {
        &self.rows[0].1
    }

    pub(super) fn body(&self) -> impl Iterator<Item = &[String]> {
        self.rows[1..].iter().map(|row| &*row.1)
    }

    /// The line that tells of the rows that are not shown.
    pub(super) fn rest(&self) -> Option<String> {
        (self.left_out > 0).then(|| {
            format!(
                "… and {} smaller rows. A pipe gets them all.",
                self.left_out
            )
        })
    }

    /// The widest column of text gives way first.
    fn widths(&self, room: Option<usize>) -> Vec<usize> {
        /// Off a terminal, a longer cell sticks out, so that it does not widen every row.
        const MOST_PADDING: usize = 80;
        let widest = |column: usize| self.rows.iter().map(|row| row.1[column].width()).max();
        let limit = room.unwrap_or(MOST_PADDING);
        let columns = 0..self.aligns.len();
        let mut widths =
            Vec::from_iter(columns.clone().map(|at| widest(at).unwrap_or(0).min(limit)));
        let spacing = self.indent + GAP.len() * (widths.len() - 1);
        while room.is_some_and(|room| spacing + widths.iter().sum::<usize>() > room) {
            let texts = columns.clone().filter(|&at| self.aligns[at] == Align::Left);
            match texts.max_by_key(|&at| widths[at]) {
                Some(at) if widths[at] > LEAST_WIDTH => widths[at] -= 1,
                _ => break,
            }
        }
        widths
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let room = terminal_width();
        let widths = self.widths(room);
        for (style, cells) in &self.rows {
            let mut line = " ".repeat(self.indent);
            for ((cell, &width), align) in cells.iter().zip(&widths).zip(&self.aligns) {
                let cell = shortened(cell, room.map_or(usize::MAX, |_| width));
                push_cell(&mut line, &cell, width, *align);
            }
            writeln!(out, "{style}{}{style:#}", line.trim_end())?;
        }
        self.rest()
            .map_or(Ok(()), |rest| writeln!(out, "{DIM}{rest}{DIM:#}"))
    }
}
