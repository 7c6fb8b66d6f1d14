//! Walks a JSON text of any size, with one value of it in memory at a time.

use std::io::Read;

use anyhow::{Result, anyhow, bail, ensure};

use super::syntax::{Json, Scanner, Stop};
use crate::source::input::Input;
use crate::source::limits;

/// The next byte that is not white space, which stays in the input.
#[inline]
pub(super) fn next_byte(input: &mut Input<impl Read>) -> Result<Option<u8>> {
    loop {
        match input.peek(1)?.first() {
            Some(byte) if byte.is_ascii_whitespace() => input.consume(1),
            next => return Ok(next.copied()),
        }
    }
}

/// What became of a value.
pub(super) enum Taken {
    Whole,
    /// The input ends inside it.
    Torn,
    /// It is no JSON, or is too large. It is still in the input.
    Unreadable(anyhow::Error),
}

/// Has `scan` pass the next value and use it, and then takes that off the input. If the value goes
/// on past the bytes at hand, `scan` is called again with more.
#[inline]
pub(super) fn scan_value(
    input: &mut Input<impl Read>,
    mut scan: impl FnMut(&mut Scanner<'_>) -> Result<Result<()>, Stop>,
) -> Result<Taken> {
    let mut wanted = 1;
    loop {
        let bytes = input.peek(wanted)?;
        let mut scanner = Scanner::new(&bytes[..bytes.len().min(limits::VALUE_BYTES.most)]);
        let cause = match scan(&mut scanner) {
            Ok(used) => {
                let length = used.map(|()| scanner.at)?;
                input.consume(length);
                return Ok(Taken::Whole);
            }
            Err(Stop::Expected(what)) => anyhow!("expected {what}"),
            Err(Stop::TooDeep) => limits::LEVELS.error(),
            Err(_) if bytes.len() > limits::VALUE_BYTES.most => limits::VALUE_BYTES.error(),
            Err(_) if bytes.len() >= wanted => {
                wanted = 2 * bytes.len();
                continue;
            }
            Err(_) => {
                input.consume(input.window().len());
                return Ok(Taken::Torn);
            }
        };
        return Ok(Taken::Unreadable(cause));
    }
}

/// Gives `visit` the next value. Returns `false` if the input ends first.
pub(super) fn take_value(
    input: &mut Input<impl Read>,
    mut visit: impl FnMut(Json<'_>) -> Result<()>,
) -> Result<bool> {
    match scan_value(input, |scanner| scanner.value().map(&mut visit))? {
        Taken::Whole => Ok(true),
        Taken::Torn => Ok(false),
        Taken::Unreadable(cause) => Err(cause),
    }
}

/// Passes a member's value, however large. Returns `false` if the input ends first.
pub(super) fn skip_value(input: &mut Input<impl Read>) -> Result<bool> {
    let (mut depth, mut is_in_string, mut is_escaped) = (0_u64, false, false);
    let mut is_after = |&byte: &u8| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'"' => is_in_string = !is_in_string,
            _ if is_in_string => is_escaped = byte == b'\\',
            b',' | b'}' | b']' if depth == 0 => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        false
    };
    loop {
        let bytes = input.peek(1)?;
        let (available, length) = (bytes.len(), bytes.iter().position(&mut is_after));
        input.consume(length.unwrap_or(available));
        if length.is_some() || available == 0 {
            return Ok(length.is_some());
        }
    }
}

/// The input is at `[` or `{`. Calls `take_item` for each item, up to `close`. Returns whether that
/// came before the input's end.
#[inline]
pub(super) fn take_items<R: Read>(
    input: &mut Input<R>,
    close: u8,
    mut take_item: impl FnMut(&mut Input<R>) -> Result<bool>,
) -> Result<bool> {
    input.consume(1);
    loop {
        match next_byte(input)? {
            None => return Ok(false),
            Some(byte) if byte == close => break,
            // Scripts that join lists of events write a comma too many, or too few.
            Some(b',') => input.consume(1),
            Some(_) if !take_item(input)? => return Ok(false),
            Some(_) => {}
        }
    }
    input.consume(1);
    Ok(true)
}

/// Takes a member's name and its colon. `None` if the input ends first.
pub(super) fn take_key(input: &mut Input<impl Read>) -> Result<Option<String>> {
    let mut key = String::new();
    take_value(input, |name| {
        ensure!(name.is_string(), "expected a name in quotes");
        key = name.text().into_owned();
        Ok(())
    })?;
    match next_byte(input)? {
        None => return Ok(None),
        Some(b':') => input.consume(1),
        Some(_) => bail!("expected `:`"),
    }
    Ok(Some(key))
}
