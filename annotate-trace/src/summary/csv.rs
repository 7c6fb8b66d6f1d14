//! The summary as CSV.

use std::fmt::Write;

use super::{FIRST_COLUMNS, SummaryRow, TIME_COLUMNS, UNFINISHED_COLUMN};
use crate::text::printable;

const BLANKS: [char; 3] = ['\t', '\r', '\n'];

/// The heading and a line for each row.
pub fn csv(rows: &[SummaryRow]) -> String {
    let mut text = String::new();
    for column in FIRST_COLUMNS.iter().chain(&TIME_COLUMNS) {
        let _ = write!(text, "{column},");
    }
    let _ = writeln!(text, "{UNFINISHED_COLUMN}");
    for row in rows {
        for cell in [&row.domain, &row.name, &row.module] {
            let _ = write!(text, "{},", csv_cell(cell));
        }
        let _ = write!(text, "{},{}", row.line, row.calls);
        for time in row.times() {
            let _ = write!(text, ",{}", time.as_nanos());
        }
        let _ = writeln!(text, ",{}", row.unfinished);
    }
    text
}

/// Whether a spreadsheet would run the text, so that [`csv_cell`] puts `'` before it.
pub fn is_formula(text: &str) -> bool {
    text.starts_with(BLANKS) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Text that neither a spreadsheet nor a terminal will act on.
pub fn csv_cell(text: &str) -> String {
    // Some spreadsheets split at semicolons.
    let is_quoted = text.contains(|it| BLANKS.contains(&it) || matches!(it, ',' | ';' | '"'));
    let quote = if is_quoted { "\"" } else { "" };
    let mut cell = quote.to_owned() + if is_formula(text) { "'" } else { "" };
    for character in text.chars() {
        match character {
            '"' => cell.push_str("\"\""),
            _ if BLANKS.contains(&character) => cell.push(character),
            _ => cell.push(printable(character)),
        }
    }
    cell + quote
}
