//! An output's path, with `%p`, `%h`, `%q{VAR}` and `%%`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, mem, process};

use super::Lookup;
use crate::enabled::sys::os::{self, FileId};

/// A path with everything filled in but the process id, which a forked child changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PathPattern {
    /// The working directory when the pattern was read: the program may leave it.
    directory: PathBuf,
    around_pids: Vec<OsString>,
    /// What a device's path led to then: the program may close `/dev/fd/3` and use the number again.
    device: Option<FileId>,
}

impl PathPattern {
    /// A pattern that the program gave, not the environment.
    pub(crate) fn from_code(path: &Path) -> Result<Self, String> {
        Self::parse(path.as_os_str(), &super::variable)
    }

    pub(super) fn parse(pattern: &OsStr, lookup: Lookup<'_>) -> Result<Self, String> {
        const EXPECTED: &str = "expected %p, %h, %q{VAR} or %% after a percent sign";
        let mut around_pids = Vec::new();
        let mut piece = OsString::new();
        let mut rest = pattern.as_encoded_bytes();
        while let Some((literal, tail)) = split_at_byte(rest, b'%') {
            piece.push(os::path_from_bytes(literal));
            rest = tail.get(1..).ok_or(EXPECTED)?;
            match tail {
                [b'%', ..] => piece.push("%"),
                [b'h', ..] => piece.push(os::host_name()),
                [b'p', ..] => around_pids.push(mem::take(&mut piece)),
                [b'q', b'{', tail @ ..] => {
                    let (name, tail) = split_at_byte(tail, b'}').ok_or(EXPECTED)?;
                    let name = String::from_utf8_lossy(name);
                    let value = lookup(&name);
                    piece.push(value.ok_or_else(|| format!("the variable {name} is not set"))?);
                    rest = tail;
                }
                _ => return Err(EXPECTED.to_owned()),
            }
        }
        piece.push(os::path_from_bytes(rest));
        around_pids.push(piece);
        let mut pattern = Self {
            directory: env::current_dir().unwrap_or_default(),
            around_pids,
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

    /// Whether each process gets a path of its own.
    pub(crate) fn has_pid(&self) -> bool {
        self.around_pids.len() > 1
    }

    /// Whether it is a path such as `/dev/null` or `/dev/fd/3`, beside which no file may be made.
    pub(crate) fn is_device(&self) -> bool {
        let path = self.path();
        let is_in = |folder: &str| path.parent() == Some(folder.as_ref());
        is_in("/dev") || is_in("/dev/fd") || is_in("/dev/pts") || path.starts_with("/proc")
    }

    /// Whether it is a device's path that no longer leads where it did.
    pub(crate) fn is_redirected(&self) -> bool {
        self.device_now() != self.device
    }

    fn device_now(&self) -> Option<FileId> {
        self.is_device().then(|| FileId::at(&self.path()))?
    }

    pub(crate) fn has_extension(&self, extension: &str) -> bool {
        let path = self.path();
        path.extension()
            .is_some_and(|found| found.eq_ignore_ascii_case(extension))
    }
}

fn split_at_byte(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}
