//! An output's path, with `~`, `%p`, `%h`, `%q{VAR}` and `%%`, and the names beside it.

use std::ffi::{OsStr, OsString};
use std::mem;
use std::path::{self, Path, PathBuf};

use crate::file_kind::is_gzip;

/// What a pattern needs to know of the system.
#[expect(missing_debug_implementations, reason = "it holds only functions")]
pub struct System<'a> {
    /// The value of an environment variable.
    pub variable: &'a dyn Fn(&str) -> Option<OsString>,
    /// The machine's name.
    pub host_name: fn() -> String,
    /// The reverse of [`OsStr::as_encoded_bytes`].
    pub text_of: fn(&[u8]) -> OsString,
}

/// A path with everything filled in but the process id.
#[derive(Debug)]
pub struct Filled {
    /// Joined by the process id, they are the path.
    pub around_pids: Vec<OsString>,
    /// The pattern with `%p`, `%h` and `%q{VAR}` left out.
    pub literal: PathBuf,
}

/// The error says what is wrong with the pattern.
pub fn fill_in(pattern: &OsStr, system: &System<'_>) -> Result<Filled, String> {
    const EXPECTED: &str = "expected %p, %h, %q{VAR} or %% after a percent sign";
    if pattern
        .to_string_lossy()
        .split(path::is_separator)
        .any(is_shell_variable)
    {
        return Err("no shell has filled in its variable: write %q{VAR}".to_owned());
    }
    let mut around_pids = Vec::new();
    let mut literal = OsString::new();
    let (mut piece, mut rest) = split_off_home(pattern.as_encoded_bytes(), system)?;
    while let Some((text, tail)) = split_at_byte(rest, b'%') {
        piece.push((system.text_of)(text));
        literal.push((system.text_of)(text));
        rest = tail.get(1..).ok_or(EXPECTED)?;
        match tail {
            [b'%', ..] => piece.push("%"),
            [b'h', ..] => piece.push((system.host_name)()),
            [b'p', ..] => around_pids.push(mem::take(&mut piece)),
            [b'q', b'{', tail @ ..] => {
                let (name, tail) = split_at_byte(tail, b'}').ok_or(EXPECTED)?;
                piece.push(required(&String::from_utf8_lossy(name), system)?);
                rest = tail;
            }
            _ => return Err(EXPECTED.to_owned()),
        }
    }
    piece.push((system.text_of)(rest));
    literal.push((system.text_of)(rest));
    around_pids.push(piece);
    Ok(Filled {
        around_pids,
        literal: literal.into(),
    })
}

/// Whether a whole part of a path is `$VAR` or `${VAR}`. A folder called `$HOME` is a trap for
/// whoever deletes it.
fn is_shell_variable(part: &str) -> bool {
    let braced = part
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'));
    braced
        .or_else(|| part.strip_prefix('$'))
        .is_some_and(|name| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name
                    .chars()
                    .all(|it| it.is_ascii_alphanumeric() || it == '_')
        })
}

/// The home folder, if the pattern begins with `~` for it, and the rest of the pattern.
fn split_off_home<'a>(
    pattern: &'a [u8],
    system: &System<'_>,
) -> Result<(OsString, &'a [u8]), String> {
    // Not `env::home_dir`, which may load the system's name service while we are being loaded.
    const HOME: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };
    let is_separator = |byte: &u8| path::is_separator(char::from(*byte));
    match pattern {
        [b'~', rest @ ..] if rest.first().is_none_or(is_separator) => {
            Ok((required(HOME, system)?, rest))
        }
        [b'~', rest @ ..] if rest.iter().any(is_separator) => {
            Err("only ~/ stands for a home folder: write the whole path".to_owned())
        }
        _ => Ok((OsString::new(), pattern)),
    }
}

fn required(name: &str, system: &System<'_>) -> Result<OsString, String> {
    (system.variable)(name)
        .filter(|value| !value.is_empty())
        .ok_or_else(|| format!("the variable {name} is not set"))
}

fn split_at_byte(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

/// `app.<pid>.json`, `app.<pid>-2.json` and so on.
pub fn siblings(path: &Path, pid: u32) -> impl Iterator<Item = PathBuf> {
    (1_u32..).map(move |attempt| match attempt {
        1 => numbered(path, &pid.to_string()),
        _ => numbered(path, &format!("{pid}-{attempt}")),
    })
}

/// Puts `number` before the extension, and before both of `app.json.gz`.
fn numbered(path: &Path, number: &str) -> PathBuf {
    let stem = Path::new(path.file_stem().unwrap_or_default());
    let mut name = if is_gzip(path) && !is_gzip(stem) {
        numbered(stem, number).into_os_string()
    } else {
        let mut name = stem.as_os_str().to_owned();
        name.extend([".", number].map(OsStr::new));
        name
    };
    if let Some(extension) = path.extension() {
        name.extend([".".as_ref(), extension]);
    }
    path.with_file_name(name)
}
