//! The summary as JSON.

use std::io::Write;

use super::{Heading, SummaryRow, TIME_COLUMNS, UNFINISHED_COLUMN};
use crate::format::json::Json;

/// One object, whose `rows` have the CSV's columns as their members. Each row has a line.
pub fn json(heading: Heading<'_>, rows: &[SummaryRow]) -> String {
    let Heading { pid, is_final, .. } = heading;
    let mut json = Json::default();
    json.raw(b"{\"process\":").string(heading.process);
    let _ = write!(json.bytes, ",\"pid\":{pid},\"final\":{is_final},\"rows\":[");
    for (number, row) in rows.iter().enumerate() {
        json.raw(if number == 0 { b"\n" } else { b",\n" });
        json.raw(b"{\"domain\":").string(&row.domain);
        json.raw(b",\"name\":").string(&row.name);
        json.raw(b",\"module\":").string(&row.module);
        let _ = write!(json.bytes, ",\"line\":{},\"calls\":{}", row.line, row.calls);
        for (column, time) in TIME_COLUMNS.into_iter().zip(row.times()) {
            let _ = write!(json.bytes, ",\"{column}\":{}", time.as_nanos());
        }
        let _ = write!(json.bytes, ",\"{UNFINISHED_COLUMN}\":{}}}", row.unfinished);
    }
    json.raw(b"\n]}\n");
    String::from_utf8_lossy(&json.bytes).into_owned()
}
