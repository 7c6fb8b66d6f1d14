//! The summary as a table for a terminal.

use std::fmt::Display;

use unicode_width::UnicodeWidthStr;

use super::{Measure, SummaryRow};
use crate::id_map::IdMap;
use crate::text::{for_terminal, stable_hash};

const MAX_WIDTH: usize = 100;
/// For the signs of bounds, and for each column that not every table has. They would otherwise squeeze the names.
const EXTRA_WIDTH: usize = 12;
const LEAST_ROOM_FOR_TEXT: usize = 12;
/// What stands between two columns.
pub const GAP: &str = "  ";
/// Those that every table has.
const HEADINGS: [&str; 9] = [
    "domain", "name", "calls", "total", "self", "mean", "p50", "p99", "max",
];
const TEXT_COLUMNS: usize = 2;

/// The side of its column on which a cell stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Align {
    /// For text, which may be shortened.
    Left,
    /// For numbers, which never are.
    Right,
}

/// The lines of the table, with no line break after the last.
pub fn table<'a>(rows: impl IntoIterator<Item = &'a SummaryRow>) -> String {
    lay_out(&Vec::from_iter(rows))
}

fn lay_out(rows: &[&SummaryRow]) -> String {
    if rows.is_empty() {
        return "No ranges were recorded.".to_owned();
    }
    let has_bounds = rows.iter().any(|row| row.unfinished > 0);
    let cells = cells(rows, has_bounds);
    let columns = cells.len() / (rows.len() + 1);
    let extras = columns - HEADINGS.len() + usize::from(has_bounds);
    let widths = widths(&cells, columns, MAX_WIDTH + EXTRA_WIDTH * extras);
    let mut text = String::new();
    for line in cells.chunks(columns) {
        for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
            let align = if column < TEXT_COLUMNS {
                Align::Left
            } else {
                Align::Right
            };
            push_cell(&mut text, &shortened(cell, width), width, align);
        }
        text.truncate(text.trim_ascii_end().len());
        text.push('\n');
    }
    text.pop();
    text
}

/// Appends a cell that is padded to `width`, and the gap after it.
pub fn push_cell(line: &mut String, cell: &str, width: usize, align: Align) {
    let padding = " ".repeat(width.saturating_sub(width_of(cell)));
    line.extend(match align {
        Align::Left => [cell, &padding, GAP],
        Align::Right => [&padding, cell, GAP],
    });
}

/// In a terminal's columns.
#[inline(never)]
fn width_of(text: &str) -> usize {
    text.width()
}

/// Line after line, from the headings on.
fn cells(rows: &[&SummaryRow], has_bounds: bool) -> Vec<String> {
    let key = |row: &SummaryRow| stable_hash(&format!("{}\0{}", row.domain, row.name));
    let mut uses: IdMap<u64> = IdMap::default();
    for row in rows {
        *uses.get_or_default(key(row)) += 1;
    }
    let mut cells = Vec::new();
    let mut push = |cell: &dyn Display| push_text(&mut cells, cell);
    HEADINGS.iter().for_each(|heading| push(heading));
    if has_bounds {
        push(&"unfinished");
    }
    let shown = Measure::telling(rows);
    shown.iter().for_each(|it| push(&it.heading()));
    for row in rows {
        let SummaryRow { name, line, .. } = row;
        push(&row.domain);
        match (uses.get(key(row)), row.module.rsplit(':').next()) {
            (Some(2..), Some("")) if *line > 0 => push(&format_args!("{name} (line {line})")),
            (Some(2..), Some(module)) if *line > 0 => {
                push(&format_args!("{name} ({module}:{line})"))
            }
            _ => push(name),
        }
        push(&row.calls);
        row.lengths().iter().for_each(|length| push(length));
        match row.unfinished {
            0 if has_bounds => push(&""),
            0 => {}
            count => push(&count),
        }
        shown.iter().for_each(|it| push(&it.text(row)));
    }
    cells
}

#[inline(never)]
fn push_text(cells: &mut Vec<String>, cell: &dyn Display) {
    cells.push(for_terminal(&cell.to_string()));
}

/// Numbers get the room that they need. The name gets most of what is left.
fn widths(cells: &[String], columns: usize, width: usize) -> Vec<usize> {
    let mut widths = vec![0; columns];
    for line in cells.chunks(columns) {
        for (widest, cell) in widths.iter_mut().zip(line) {
            *widest = width_of(cell).max(*widest);
        }
    }
    let numbers: usize = widths[TEXT_COLUMNS..].iter().sum();
    let room = width.saturating_sub(numbers + GAP.len() * (widths.len() - 1));
    let room = room.max(LEAST_ROOM_FOR_TEXT);
    widths[0] = widths[0].min((room / 3).max(room.saturating_sub(widths[1])));
    widths[1] = widths[1].min(room - widths[0]);
    widths
}

/// Leaves out the middle of a text that is too wide: names differ most at their ends.
pub fn shortened(text: &str, width: usize) -> String {
    if width_of(text) <= width {
        return text.to_owned();
    }
    let mut start = "";
    for (at, _) in text.char_indices() {
        if width_of(&text[..at]) >= width / 2 {
            break;
        }
        start = &text[..at];
    }
    let mut shortened = String::new();
    for (at, _) in text.char_indices().rev() {
        let longer = format!("{start}…{}", &text[at..]);
        if width_of(&longer) > width {
            break;
        }
        shortened = longer;
    }
    shortened
}

#[cfg(test)]
mod tests {
    use super::shortened;

    #[test]
    fn wide_text_keeps_both_ends() {
        assert_eq!(shortened("Model::forward", 14), "Model::forward");
        assert_eq!(shortened("Model::forward", 10), "Mode…rward");
        assert_eq!(shortened("前向传播反向传播", 9), "前…向传播");
    }
}
