//! An output's path, with `~`, `%p`, `%h`, `%q{VAR}` and `%%`.

use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::{env, mem, process};

use annotate_trace::file_kind::FileKind;

use super::Lookup;
use super::value::{QUOTES, unwrapped};
use crate::enabled::sys::os::{self, FileId};

/// A path with everything filled in but the process id, which a forked child changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PathPattern {
    /// The working directory when the pattern was read: the program may leave it.
    directory: PathBuf,
    around_pids: Vec<OsString>,
    /// The pattern with `%p`, `%h` and `%q{VAR}` left out.
    literal: PathBuf,
    /// What a device's path led to then: the program may close `/dev/fd/3` and use the number again.
    device: Option<FileId>,
}

impl PathPattern {
    pub(super) fn parse(pattern: &OsStr, lookup: Lookup<'_>) -> Result<Self, String> {
        const EXPECTED: &str = "expected %p, %h, %q{VAR} or %% after a percent sign";
        refuse_shell_syntax(&pattern.to_string_lossy())?;
        let mut around_pids = Vec::new();
        let mut literal = OsString::new();
        let (mut piece, mut rest) = split_off_home(pattern.as_encoded_bytes(), lookup)?;
        while let Some((text, tail)) = split_at_byte(rest, b'%') {
            piece.push(os::path_from_bytes(text));
            literal.push(os::path_from_bytes(text));
            rest = tail.get(1..).ok_or(EXPECTED)?;
            match tail {
                [b'%', ..] => piece.push("%"),
                [b'h', ..] => piece.push(os::host_name()),
                [b'p', ..] => around_pids.push(mem::take(&mut piece)),
                [b'q', b'{', tail @ ..] => {
                    let (name, tail) = split_at_byte(tail, b'}').ok_or(EXPECTED)?;
                    piece.push(required(&String::from_utf8_lossy(name), lookup)?);
                    rest = tail;
                }
                _ => return Err(EXPECTED.to_owned()),
            }
        }
        piece.push(os::path_from_bytes(rest));
        literal.push(os::path_from_bytes(rest));
        around_pids.push(piece);
        let mut pattern = Self {
            directory: env::current_dir().unwrap_or_default(),
            around_pids,
            literal: literal.into(),
            device: None,
        };
        pattern.device = pattern.device_now();
        Ok(pattern)
    }

    /// The path for this process.
    pub(crate) fn path(&self) -> PathBuf {
        let pid = process::id().to_string();
        self.directory.join(self.around_pids.join(pid.as_ref()))
    }

    /// Whether some process's path would end in this name.
    pub(crate) fn could_give_name(&self, name: &str) -> bool {
        // No path holds a NUL.
        let path = PathBuf::from(self.around_pids.join("\0".as_ref()));
        let pattern = path.file_name().unwrap_or_default().to_string_lossy();
        let after_prefix = pattern.find('\0').and_then(|at| name.get(at..));
        let digits = after_prefix.unwrap_or_default();
        let count = digits.bytes().take_while(u8::is_ascii_digit).count();
        pattern == name || (1..=count).any(|end| pattern.replace('\0', &digits[..end]) == name)
    }

    /// Whether each process gets a path of its own.
    pub(crate) fn has_pid(&self) -> bool {
        self.around_pids.len() > 1
    }

    /// Whether it is a path such as `/dev/null` or `/dev/fd/3`, beside which no file may be made.
    pub(crate) fn is_device(&self) -> bool {
        os::is_device_path(&self.path())
    }

    /// Whether it is a device's path that no longer leads where it did.
    pub(crate) fn is_redirected(&self) -> bool {
        self.device_now() != self.device
    }

    fn device_now(&self) -> Option<FileId> {
        self.is_device().then(|| FileId::at(&self.path()))?
    }

    /// The path whose extension picks the format: in `app.pb.%h`, that is not the host's name.
    pub(crate) fn path_for_format(&self) -> PathBuf {
        let path = self.path();
        match (FileKind::of(&path), FileKind::of(&self.literal)) {
            (None, Some(_)) => self.literal.clone(),
            _ => path,
        }
    }

    pub(crate) fn kind(&self) -> Option<FileKind> {
        FileKind::of(&self.path_for_format())
    }
}

/// Refuses what only a shell would have understood. Most of it could also be a file's name.
fn refuse_shell_syntax(pattern: &str) -> Result<(), &'static str> {
    let is_whole_path = |text: &str| FileKind::of(text.as_ref()).is_some();
    if pattern.starts_with(QUOTES) || pattern.ends_with(QUOTES) {
        Err("it begins or ends with a quote, but is not one quoted path")
    } else if has_shell_variable(pattern) {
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
fn has_shell_variable(pattern: &str) -> bool {
    let is_variable = |at: usize| {
        let begins_name = |next: char| next.is_alphanumeric() || "_{($".contains(next);
        let mut folders = Path::new(pattern).ancestors().skip(1);
        pattern[at + 1..].starts_with(begins_name)
            && !folders.any(|folder| folder.as_os_str().len() > at && folder.is_dir())
    };
    pattern.starts_with('$') || pattern.match_indices('$').any(|(at, _)| is_variable(at))
}

/// The home folder, if the pattern begins with `~` for it, and the rest of the pattern.
fn split_off_home<'a>(
    pattern: &'a [u8],
    lookup: Lookup<'_>,
) -> Result<(OsString, &'a [u8]), String> {
    // Not `env::home_dir`, which may load the system's name service while we are being loaded.
    const HOME: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };
    let is_separator = |byte: &u8| path::is_separator(char::from(*byte));
    match pattern {
        [b'~', rest @ ..] if rest.first().is_none_or(is_separator) => {
            Ok((required(HOME, lookup)?, rest))
        }
        [b'~', rest @ ..] if rest.iter().any(is_separator) => {
            Err("only ~/ stands for a home folder: write the whole path".to_owned())
        }
        _ => Ok((OsString::new(), pattern)),
    }
}

fn required(name: &str, lookup: Lookup<'_>) -> Result<OsString, String> {
    let value = lookup(name).map(|value| unwrapped(&value));
    value
        .filter(|value| !value.is_empty())
        .ok_or_else(|| format!("the variable {name} is not set"))
}

fn split_at_byte(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}
