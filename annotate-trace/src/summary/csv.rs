//! The summary as CSV.

use std::fmt::Write;

use super::{COLUMNS, SummaryRow};
use crate::text::printable;

const BLANKS: [char; 3] = ['\t', '\r', '\n'];

/// The heading and a line for each row.
pub fn csv(rows: &[SummaryRow]) -> String {
    let mut text = COLUMNS.join(",");
    for row in rows {
        let [domain, name, module] = row.texts().map(csv_cell);
        let _ = write!(text, "\n{domain},{name},{module}");
        for number in row.numbers() {
            let _ = match number {
                Some(number) => write!(text, ",{number}"),
                None => text.write_str(","),
            };
        }
    }
    text + "\n"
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
