//! The summary as JSON.

use super::{COLUMNS, Heading, SummaryRow, TEXT_COLUMNS};
use crate::format::json::Json;
use crate::model::{FieldValue, Number};

/// One object, whose `rows` have the CSV's columns as their members. Each row has a line.
pub fn json(heading: Heading<'_>, rows: &[SummaryRow]) -> String {
    let mut json = Json::default();
    json.raw(b"{")
        .member("process", FieldValue::Text(heading.process))
        .member(
            "pid",
            FieldValue::Number(Number::Unsigned(heading.pid.into())),
        )
        .member("final", FieldValue::Bool(heading.is_final))
        .raw(b",\"rows\":[");
    for (number, row) in rows.iter().enumerate() {
        json.raw(if number == 0 { b"\n{" } else { b",\n{" });
        for (column, text) in COLUMNS.iter().zip(row.texts()) {
            json.member(column, FieldValue::Text(text));
        }
        for (column, number) in COLUMNS[TEXT_COLUMNS..].iter().zip(row.numbers()) {
            json.key(column);
            match number {
                Some(number) => json.digits(Number::Unsigned(number)),
                None => json.raw(b"null"),
            };
        }
        json.raw(b"}");
    }
    json.raw(b"\n]}\n");
    String::from_utf8(json.bytes).unwrap_or_default()
}
