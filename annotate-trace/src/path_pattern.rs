//! An output's path, with `~`, `%p`, `%h`, `%q{VAR}` and `%%`, and the names beside it.

use std::ffi::{OsStr, OsString};
use std::mem;
use std::path::{self, Path, PathBuf};

use crate::file_kind::{FileKind, is_gzip};

const QUOTES: [char; 2] = ['"', '\''];

/// What a pattern needs to know of the system.
#[expect(missing_debug_implementations, reason = "it holds only functions")]
pub struct System<'a> {
    /// The value of an environment variable.
    pub variable: &'a dyn Fn(&str) -> Option<OsString>,
    /// The machine's name.
    pub host_name: fn() -> String,
    /// Whether such a folder exists.
    pub is_folder: fn(&Path) -> bool,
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
    refuse_shell_syntax(&pattern.to_string_lossy(), system)?;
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

/// Refuses what only a shell would have understood. Most of it could also be a file's name.
fn refuse_shell_syntax(pattern: &str, system: &System<'_>) -> Result<(), &'static str> {
    let is_whole_path = |text: &str| FileKind::of(text.as_ref()).is_some();
    if pattern.starts_with(QUOTES) || pattern.ends_with(QUOTES) {
        Err("it begins or ends with a quote, but is not one quoted path")
    } else if has_shell_variable(pattern, system) {
        Err("no shell has filled in its variable: write %q{VAR}")
    } else if pattern.starts_with(['&', '>', '<', '|']) || pattern.contains(">&") {
        Err("no shell has made its redirection: write a path, such as /dev/stdout or /dev/fd/3")
    } else if let Some((before, _)) = pattern.split_once(" #")
        && is_whole_path(before)
    {
        Err("it seems to end in a comment, which needs a line of its own")
    } else {
        Ok(())
    }
}

/// `$VAR`, `${VAR}`, `$(command)` or `$$`, but for one in the name of a folder that exists.
fn has_shell_variable(pattern: &str, system: &System<'_>) -> bool {
    let is_variable = |at: usize| {
        let begins_name = |next: char| next.is_alphanumeric() || "_{($".contains(next);
        let mut folders = Path::new(pattern).ancestors().skip(1);
        pattern[at + 1..].starts_with(begins_name)
            && !folders.any(|folder| folder.as_os_str().len() > at && (system.is_folder)(folder))
    };
    pattern.starts_with('$') || pattern.match_indices('$').any(|(at, _)| is_variable(at))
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
        [stem.as_os_str(), number.as_ref()].join(".".as_ref())
    };
    if let Some(extension) = path.extension() {
        name.extend([".".as_ref(), extension]);
    }
    path.with_file_name(name)
}
