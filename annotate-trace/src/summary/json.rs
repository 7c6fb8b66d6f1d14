//! The summary as JSON.

use std::fmt::Write;

use super::{Heading, SummaryRow, TIME_COLUMNS, UNFINISHED_COLUMN};
use crate::format::json::Json;

/// One object, whose `rows` have the CSV's columns as their members. Each row has a line.
pub fn json(heading: Heading<'_>, rows: &[SummaryRow]) -> String {
    let Heading { pid, is_final, .. } = heading;
    let quoted = |text: &str| {
        let mut json = Json::default();
        json.string(text);
        String::from_utf8(json.bytes).unwrap_or_default()
    };
    let process = quoted(heading.process);
    let mut text = format!(r#"{{"process":{process},"pid":{pid},"final":{is_final},"rows":["#);
    for (number, row) in rows.iter().enumerate() {
        let _ = write!(
            text,
            "{}\n{{\"domain\":{},\"name\":{},\"module\":{},\"line\":{},\"calls\":{}",
            if number == 0 { "" } else { "," },
            quoted(&row.domain),
            quoted(&row.name),
            quoted(&row.module),
            row.line,
            row.calls
        );
        for (column, time) in TIME_COLUMNS.iter().zip(&row.times()) {
            let _ = write!(text, r#","{column}":{}"#, time.as_nanos());
        }
        let _ = write!(text, r#","{UNFINISHED_COLUMN}":{}}}"#, row.unfinished);
    }
    text + "\n]}\n"
}
