//! Rows with named columns, as CSV or as JSON.

use std::fmt::Write;

use annotate_trace::model::{FieldValue, Fields, Number};
use annotate_trace::summary::csv_cell;
use annotate_trace::text::printable;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Cell {
    Empty,
    Count(u64),
    Text(String),
    /// A number that need not be a count. In JSON, one that is not finite is a string.
    Number(#[serde(serialize_with = "serialize_number")] Number),
    Json(Value),
}

impl From<u64> for Cell {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

pub(crate) struct Records {
    pub(crate) columns: Vec<&'static str>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

impl Records {
    pub(crate) fn csv(&self) -> String {
        let mut text = self.columns.join(",") + "\n";
        for row in &self.rows {
            write_csv_row(&mut text, row);
        }
        text
    }

    /// An object with `members`, and then the `rows`, one to a line.
    pub(super) fn json(&self, members: impl Iterator<Item = (&'static str, Value)>) -> String {
        let members =
            String::from_iter(members.map(|(name, value)| format!("\"{name}\":{value},")));
        let rows = self.rows.iter().map(|row| {
            let members: IndexMap<_, _> = self.columns.iter().zip(row).collect();
            format!(
                "\n{}",
                serde_json::to_string(&members).expect("every key is text")
            )
        });
        let rows = Vec::from_iter(rows).join(",");
        escaped(&format!("{{{members}\"rows\":[{rows}\n]}}\n"))
    }
}

/// JSON allows some characters in a string that would act on a terminal.
fn escaped(json: &str) -> String {
    let mut text = String::new();
    for character in json.chars() {
        match character {
            '\x7f'.. if printable(character) != character => {
                _ = write!(text, "\\u{:04x}", u32::from(character))
            }
            _ => text.push(character),
        }
    }
    text
}

pub(crate) fn write_csv_row(text: &mut String, row: &[Cell]) {
    for (column, cell) in row.iter().enumerate() {
        if column > 0 {
            text.push(',');
        }
        match cell {
            Cell::Empty => {}
            Cell::Count(count) => _ = write!(text, "{count}"),
            Cell::Text(cell) => *text += &csv_cell(cell),
            Cell::Number(number) => *text += &digits(*number),
            Cell::Json(value) => *text += &csv_cell(&escaped(&value.to_string())),
        }
    }
    text.push('\n');
}

pub(crate) fn fields_as_json(fields: &Fields) -> Value {
    let value_of = |value| match value {
        FieldValue::Number(number) => number_as_json(number),
        FieldValue::Bool(value) => Value::from(value),
        FieldValue::Text(text) => Value::from(text),
    };
    Value::from_iter(fields.iter().map(|(name, value)| (name, value_of(value))))
}

/// Such as `payload=3 word="the"`.
pub(crate) fn fields_as_text(payload: Option<Number>, fields: &Fields) -> String {
    let payload = payload.map(|number| ("payload", FieldValue::Number(number)));
    let texts = payload
        .into_iter()
        .chain(fields.iter())
        .map(|(name, value)| field_as_text(name, value));
    Vec::from_iter(texts).join(" ")
}

pub(crate) fn field_as_text(name: &str, value: FieldValue<'_>) -> String {
    match value {
        FieldValue::Number(number) => format!("{name}={}", digits(number)),
        FieldValue::Bool(value) => format!("{name}={value}"),
        FieldValue::Text(text) => format!("{name}=\"{text}\""),
    }
}

fn digits(number: Number) -> String {
    match number {
        Number::Unsigned(value) => value.to_string(),
        Number::Signed(value) => value.to_string(),
        Number::Float(value) => format!("{value:?}"),
    }
}

fn number_as_json(number: Number) -> Value {
    match number {
        Number::Unsigned(value) => value.into(),
        Number::Signed(value) => value.into(),
        Number::Float(value) if value.is_finite() => value.into(),
        Number::Float(_) => digits(number).into(),
    }
}

fn serialize_number<S: serde::Serializer>(number: &Number, out: S) -> Result<S::Ok, S::Error> {
    number_as_json(*number).serialize(out)
}
