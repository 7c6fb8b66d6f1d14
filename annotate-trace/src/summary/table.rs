//! The summary as a table for a terminal.

use std::collections::HashMap;
use std::iter;
use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::SummaryRow;
use crate::text::for_terminal;

const MAX_WIDTH: usize = 100;
const LEAST_ROOM_FOR_TEXT: usize = 12;
const GAP: &str = "  ";
const HEADINGS: [&str; 9] = [
    "domain", "name", "calls", "total", "self", "mean", "p50", "p99", "max",
];
const TEXT_COLUMNS: usize = 2;

/// The lines of the table, with no line break after the last.
pub fn table<'a>(rows: impl IntoIterator<Item = &'a SummaryRow>) -> String {
    table_within(Some(MAX_WIDTH), rows)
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
    let aligned = |line: &[String; 9]| {
        let cells: [String; 9] = std::array::from_fn(|column| {
            let cell = shortened(&line[column], widths[column]);
            let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
            if column < TEXT_COLUMNS {
                cell + &padding
            } else {
                padding + &cell
            }
        });
        cells.join(GAP)
    };
    Vec::from_iter(lines.iter().map(aligned)).join("\n")
}

fn cells(rows: &[&SummaryRow]) -> Vec<[String; 9]> {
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
        let [total, self_time, mean, p50, p99, max] = row.times().map(readable);
        let (domain, name, calls) = (
            for_terminal(&row.domain),
            for_terminal(&name),
            row.calls.to_string(),
        );
        [domain, name, calls, total, self_time, mean, p50, p99, max]
    });
    iter::once(HEADINGS.map(str::to_owned))
        .chain(lines)
        .collect()
}

/// Numbers get the room that they need. The name gets most of what is left.
fn widths(lines: &[[String; 9]], width: usize) -> [usize; 9] {
    let widest = |column: usize| {
        lines
            .iter()
            .map(|line| line[column].width())
            .max()
            .unwrap_or(0)
    };
    let mut widths: [usize; 9] = std::array::from_fn(widest);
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

/// Three significant digits and a unit.
pub fn readable(time: Duration) -> String {
    const UNITS: [(f64, &str); 5] = [
        (1e3, "µs"),
        (1e6, "ms"),
        (1e9, "s"),
        (6e10, "min"),
        (3.6e12, "h"),
    ];
    let nanos = time.as_nanos() as f64;
    if nanos < 1e3 {
        return format!("{nanos} ns");
    }
    let fitting = UNITS.into_iter().find(|(size, _)| nanos / size < 999.5);
    let (size, unit) = fitting.unwrap_or(UNITS[UNITS.len() - 1]);
    let value = nanos / size;
    let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
    format!("{value:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{readable, shortened};

    #[test]
    fn times_have_three_digits() {
        for (nanos, expected) in [
            (0, "0 ns"),
            (999, "999 ns"),
            (1000, "1.00 µs"),
            (9996, "10.0 µs"),
            (123_456, "123 µs"),
            (999_600, "1.00 ms"),
            (59_000_000_000, "59.0 s"),
            (1_200_000_000_000, "20.0 min"),
            (3_600_000_000_000_000_000, "1000000 h"),
        ] {
            assert_eq!(readable(Duration::from_nanos(nanos)), expected);
        }
    }

    #[test]
    fn wide_text_keeps_both_ends() {
        assert_eq!(shortened("Model::forward", 14), "Model::forward");
        assert_eq!(shortened("Model::forward", 10), "Mode…rward");
        assert_eq!(shortened("前向传播反向传播", 9), "前…向传播");
    }
}
