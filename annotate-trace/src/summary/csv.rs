//! The summary as CSV.

use std::fmt::Write;

use super::{FIRST_COLUMNS, SummaryRow, TIME_COLUMNS, UNFINISHED_COLUMN};
use crate::text::printable;

const BLANKS: [char; 3] = ['\t', '\r', '\n'];

/// The heading and a line for each row.
pub fn csv(rows: &[SummaryRow]) -> String {
    let mut text = format!(
        "{},{},{UNFINISHED_COLUMN}\n",
        FIRST_COLUMNS.join(","),
        TIME_COLUMNS.join(",")
    );
    for row in rows {
        let [domain, name, module] =
            [&row.domain, &row.name, &row.module].map(|text| csv_cell(text));
        let _ = write!(text, "{domain},{name},{module},{},{}", row.line, row.calls);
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
    let characters = text
        .chars()
        .map(|c| if BLANKS.contains(&c) { c } else { printable(c) });
    let cell: String = is_formula(text)
        .then_some('\'')
        .into_iter()
        .chain(characters)
        .collect();
    // Some spreadsheets split at semicolons.
    if cell.contains(BLANKS) || cell.contains([',', ';', '"']) {
        format!("\"{}\"", cell.replace('"', "\"\""))
    } else {
        cell
    }
}
