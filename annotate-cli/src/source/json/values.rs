//! Walks a JSON text of any size. `serde_json` gets one value of it at a time.

use std::io::Read;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::source::input::Input;
use crate::source::limits;

/// The next byte that is not white space, which stays in the input.
pub(super) fn next_byte(input: &mut Input<impl Read>) -> Result<Option<u8>> {
    loop {
        let bytes = input.peek(1)?;
        let rest = bytes.trim_ascii_start();
        let (blanks, next) = (bytes.len() - rest.len(), rest.first().copied());
        input.consume(blanks);
        if next.is_some() || blanks == 0 {
            return Ok(next);
        }
    }
}

/// Gives `visit` the text of the next value, and then takes it off the input. Returns `false` if the
/// input ends first.
pub(super) fn take_value(
    input: &mut Input<impl Read>,
    visit: impl FnOnce(&[u8]) -> Result<()>,
) -> Result<bool> {
    next_byte(input)?;
    let mut wanted = 1;
    let length = loop {
        let bytes = input.peek(wanted)?;
        let (available, is_all) = (bytes.len(), bytes.len() < wanted);
        // `1.` or `-` is malformed, unless more of the number follows.
        let end = bytes
            .iter()
            .rposition(|byte| !b".-+eE".contains(byte))
            .map_or(0, |at| at + 1);
        let mut values =
            serde_json::Deserializer::from_slice(&bytes[..end]).into_iter::<IgnoredAny>();
        match values.next() {
            // A number at the very end may go on.
            Some(Ok(_)) if values.byte_offset() < end || is_all => break values.byte_offset(),
            Some(Err(error)) if !error.is_eof() => return Err(without_position(&error)),
            _ if is_all => {
                input.consume(available);
                return Ok(false);
            }
            _ => limits::VALUE_BYTES.check(available)?,
        }
        wanted = 2 * available + 1;
    };
    limits::VALUE_BYTES.check(length)?;
    visit(&input.window()[..length])?;
    input.consume(length);
    Ok(true)
}

/// The input is at `[` or `{`. Calls `take_item` for each item, up to `close`. Returns whether that
/// came before the input's end.
pub(super) fn take_items<R: Read>(
    input: &mut Input<R>,
    close: u8,
    mut take_item: impl FnMut(&mut Input<R>) -> Result<bool>,
) -> Result<bool> {
    input.consume(1);
    let mut needs_comma = false;
    loop {
        match next_byte(input)? {
            None => return Ok(false),
            Some(byte) if byte == close => break,
            Some(b',') if needs_comma => input.consume(1),
            Some(_) if needs_comma => bail!("expected `,` or `{}`", char::from(close)),
            Some(_) if !take_item(input)? => return Ok(false),
            Some(_) => {}
        }
        needs_comma = !needs_comma;
    }
    input.consume(1);
    Ok(true)
}

/// Takes a member's name and its colon. `None` if the input ends first.
pub(super) fn take_key(input: &mut Input<impl Read>) -> Result<Option<String>> {
    let mut key = String::new();
    take_value(input, |text| parse(text).map(|parsed| key = parsed))?;
    let Some(colon) = next_byte(input)? else {
        return Ok(None);
    };
    ensure!(colon == b':', "expected `:`");
    input.consume(1);
    Ok(Some(key))
}

pub(super) fn parse<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<T> {
    serde_json::from_slice(text).map_err(|error| without_position(&error))
}

/// The line and column are within one value, and would mislead.
fn without_position(error: &serde_json::Error) -> anyhow::Error {
    let text = error.to_string();
    anyhow!(
        "{}",
        text.rsplit_once(" at line ")
            .map_or(&*text, |(cause, _)| cause)
    )
}
