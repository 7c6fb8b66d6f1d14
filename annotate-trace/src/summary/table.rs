//! The summary as a table for a terminal.

use std::collections::HashMap;
use std::iter;

use unicode_width::UnicodeWidthStr;

use super::SummaryRow;
use crate::text::for_terminal;

const MAX_WIDTH: usize = 100;
/// For the column `unfinished` and the signs of bounds, which would otherwise squeeze the names.
const WIDTH_FOR_BOUNDS: usize = 24;
const LEAST_ROOM_FOR_TEXT: usize = 12;
const GAP: &str = "  ";
/// The last is shown only if a row has such calls.
const HEADINGS: [&str; 10] = [
    "domain",
    "name",
    "calls",
    "total",
    "self",
    "mean",
    "p50",
    "p99",
    "max",
    "unfinished",
];
const TEXT_COLUMNS: usize = 2;

/// The lines of the table, with no line break after the last.
pub fn table<'a>(rows: impl IntoIterator<Item = &'a SummaryRow>) -> String {
    let rows = Vec::from_iter(rows);
    let has_bounds = rows.iter().any(|row| row.unfinished > 0);
    table_within(
        Some(MAX_WIDTH + WIDTH_FOR_BOUNDS * usize::from(has_bounds)),
        rows,
    )
}

/// The same in another width. With `None`, names are shortened only if they are very long.
pub fn table_within<'a>(
    width: Option<usize>,
    rows: impl IntoIterator<Item = &'a SummaryRow>,
) -> String {
    let rows = Vec::from_iter(rows);
    if rows.is_empty() {
        return "No ranges were recorded.".to_owned();
    }
    let lines = cells(&rows);
    let widths = widths(&lines, width.unwrap_or(2 * MAX_WIDTH));
    let aligned = |line: &Vec<String>| {
        let cells = (0..line.len()).map(|column| {
            let cell = shortened(&line[column], widths[column]);
            let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
            if column < TEXT_COLUMNS {
                cell + &padding
            } else {
                padding + &cell
            }
        });
        Vec::from_iter(cells).join(GAP).trim_end().to_owned()
    };
    Vec::from_iter(lines.iter().map(aligned)).join("\n")
}

fn cells(rows: &[&SummaryRow]) -> Vec<Vec<String>> {
    let mut uses = HashMap::new();
    for row in rows {
        *uses.entry((&row.domain, &row.name)).or_insert(0) += 1;
    }
    let lines = rows.iter().map(|row| {
        let name = match (
            uses[&(&row.domain, &row.name)],
            row.module.rsplit("::").next(),
        ) {
            (2.., Some("")) if row.line > 0 => format!("{} (line {})", row.name, row.line),
            (2.., Some(module)) if row.line > 0 => format!("{} ({module}:{})", row.name, row.line),
            _ => row.name.clone(),
        };
        let [total, self_time, mean, p50, p99, max] = row.lengths().map(|it| it.to_string());
        let (domain, name, calls) = (
            for_terminal(&row.domain),
            for_terminal(&name),
            row.calls.to_string(),
        );
        let unfinished = (row.unfinished > 0).then(|| row.unfinished.to_string());
        [
            domain,
            name,
            calls,
            total,
            self_time,
            mean,
            p50,
            p99,
            max,
            unfinished.unwrap_or_default(),
        ]
    });
    let shown = HEADINGS.len() - usize::from(rows.iter().all(|row| row.unfinished == 0));
    let lines = iter::once(HEADINGS.map(str::to_owned)).chain(lines);
    lines.map(|line| line[..shown].to_vec()).collect()
}

/// Numbers get the room that they need. The name gets most of what is left.
fn widths(lines: &[Vec<String>], width: usize) -> Vec<usize> {
    let widest = |column: usize| {
        lines
            .iter()
            .map(|line| line[column].width())
            .max()
            .unwrap_or(0)
    };
    let mut widths = Vec::from_iter((0..lines[0].len()).map(widest));
    let numbers: usize = widths[TEXT_COLUMNS..].iter().sum();
    let room = width.saturating_sub(numbers + GAP.len() * (widths.len() - 1));
    let room = room.max(LEAST_ROOM_FOR_TEXT);
    widths[0] = widths[0].min((room / 3).max(room.saturating_sub(widths[1])));
    widths[1] = widths[1].min(room - widths[0]);
    widths
}

/// Leaves out the middle of a text that is too wide: names differ most at their ends.
pub fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let cuts = || text.char_indices().map(|(at, _)| at);
    let starts = cuts().map(|at| &text[..at]);
    let start = starts
        .take_while(|start| start.width() < width / 2)
        .last()
        .unwrap_or_default();
    let shortened = cuts().rev().map(|at| format!("{start}…{}", &text[at..]));
    shortened
        .take_while(|text| text.width() <= width)
        .last()
        .unwrap_or_default()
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
