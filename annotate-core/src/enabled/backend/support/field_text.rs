//! Fields, spelled out for a tool that takes only text: `handle id=7 user="ann"`.
//!
//! A text is always in quotes, and a float never looks like an integer, so each value reads back as
//! it was.

use std::ffi::c_char;
use std::fmt::Write;

use super::c_text::with_c_text;
use super::text_buffer::{TextBuffer, push_without_nul};
use annotate_trace::model::{FieldValue, Number};
use annotate_trace::text::printable;

use crate::enabled::backend::Fields;

/// Lends the parts of a name, and the fields after them, as a C string.
#[inline]
pub(crate) fn with_name_and_fields<R>(
    name: &[&str],
    fields: &Fields,
    call: impl FnOnce(*const c_char) -> R,
) -> R {
    if fields.is_empty() {
        return with_c_text(name, call);
    }
    call(name_and_fields(name, fields).as_c_text().as_ptr())
}

/// The parts of a name, and then each field. It holds no NUL.
pub(crate) fn name_and_fields(name: &[&str], fields: &Fields) -> TextBuffer {
    let mut text = TextBuffer::borrow();
    for part in name {
        push_without_nul(&mut text, part);
    }
    for (name, value) in fields.iter() {
        push_field(&mut text, name, value);
    }
    text
}

/// Appends a space and `name=value`.
pub(crate) fn push_field(text: &mut String, name: &str, value: FieldValue<'_>) {
    let is_plain = |it: char| match it.is_ascii() {
        true => it.is_ascii_alphanumeric() || matches!(it, '_' | '.'),
        // `is_alphanumeric` would add its tables to every program.
        false => !it.is_whitespace() && printable(it) == it,
    };
    text.push(' ');
    if !name.is_empty() && name.chars().all(is_plain) {
        text.push_str(name);
    } else {
        push_quoted(text, name);
    }
    text.push('=');
    // Writing to a `String` cannot fail.
    let _ = match value {
        FieldValue::Number(Number::Unsigned(value)) => write!(text, "{value}"),
        FieldValue::Number(Number::Signed(value)) => write!(text, "{value}"),
        FieldValue::Number(Number::Float(value)) => write!(text, "{value:?}"),
        FieldValue::Bool(value) => write!(text, "{value}"),
        FieldValue::Text(value) => return push_quoted(text, value),
    };
}

/// A Rust string literal. Unlike `{:?}` it escapes no letter or accent, whatever Rust's version.
fn push_quoted(text: &mut String, value: &str) {
    text.push('"');
    for character in value.chars() {
        if character.is_control() || matches!(character, '"' | '\\') {
            text.extend(character.escape_debug());
        } else {
            text.push(character);
        }
    }
    text.push('"');
}

#[cfg(test)]
mod tests {
    use super::{FieldValue, Number, push_field};

    #[test]
    fn no_two_fields_are_spelled_alike() {
        let float = |value| FieldValue::Number(Number::Float(value));
        for (name, value, spelled) in [
            ("n", FieldValue::Number(Number::Unsigned(1)), " n=1"),
            ("n", float(1.0), " n=1.0"),
            ("n", float(1e300), " n=1e300"),
            ("n", float(f64::NAN), " n=NaN"),
            ("n", FieldValue::Text("1"), r#" n="1""#),
            ("http.名", FieldValue::Bool(true), " http.名=true"),
            ("a=1 b", FieldValue::Text(""), r#" "a=1 b"="""#),
            ("", FieldValue::Text("e\u{301}'␀"), " \"\"=\"e\u{301}'␀\""),
            (
                "n",
                FieldValue::Text("\" b=\\\0\n\x1b"),
                r#" n="\" b=\\\0\n\u{1b}""#,
            ),
        ] {
            let mut text = String::new();
            push_field(&mut text, name, value);
            assert_eq!(text, spelled);
        }
    }
}
