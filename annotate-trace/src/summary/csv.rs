//! The summary as CSV.

use std::fmt::Write;

use super::{SummaryRow, TIME_COLUMNS};
use crate::text::printable;

/// The heading and a line for each row.
pub fn csv(rows: &[SummaryRow]) -> String {
    let mut text = format!("domain,name,module,line,calls,{}\n", TIME_COLUMNS.join(","));
    for row in rows {
        let [domain, name, module] =
            [&row.domain, &row.name, &row.module].map(|text| csv_cell(text));
        let _ = write!(text, "{domain},{name},{module},{},{}", row.line, row.calls);
        for time in row.times() {
            let _ = write!(text, ",{}", time.as_nanos());
        }
        text.push('\n');
    }
    text
}

/// Text that neither a spreadsheet nor a terminal will act on.
pub fn csv_cell(text: &str) -> String {
    const BLANKS: [char; 3] = ['\t', '\r', '\n'];
    let is_formula =
        text.starts_with(BLANKS) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let characters = text
        .chars()
        .map(|c| if BLANKS.contains(&c) { c } else { printable(c) });
    let cell: String = is_formula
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
