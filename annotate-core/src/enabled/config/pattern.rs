//! An output's path, with `~`, `%p`, `%h`, `%q{VAR}` and `%%`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, io, process};

use annotate_trace::file_kind::FileKind;
use annotate_trace::path_pattern::{self, Filled, System};

use super::Lookup;
use super::value::{invalid, unwrapped};
use crate::enabled::sys::os::{self, FileId};

/// A path with everything filled in but the process id, which a forked child changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PathPattern {
    /// The working directory when the pattern was read: the program may leave it.
    directory: PathBuf,
    around_pids: Vec<OsString>,
    /// The pattern with `%p`, `%h` and `%q{VAR}` left out.
    literal: PathBuf,
    is_literal: bool,
    /// What a device's path led to then: the program may close `/dev/fd/3` and use the number again.
    device: Option<FileId>,
}

impl PathPattern {
    /// A path that the program gave. No word is a keyword there.
    pub(crate) fn from_code(
        path: &Path,
        parse: fn(&OsStr, Lookup<'_>) -> Result<Self, String>,
    ) -> io::Result<Self> {
        parse(&unwrapped(path.as_os_str()), &super::variable)
            .map_err(|problem| invalid(format!("{}: {problem}", path.display())))
    }

    pub(crate) fn parse(pattern: &OsStr, lookup: Lookup<'_>) -> Result<Self, String> {
        let system = System {
            variable: &|name| lookup(name).map(|value| unwrapped(&value)),
            host_name: os::host_name,
            text_of: os::path_from_bytes,
        };
        let Filled {
            around_pids,
            literal,
        } = path_pattern::fill_in(pattern, &system)?;
        let mut pattern = Self {
            directory: env::current_dir().unwrap_or_default(),
            around_pids,
            literal,
            is_literal: !["%p", "%h", "%q"]
                .iter()
                .any(|it| pattern.to_string_lossy().contains(it)),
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

    /// Whether it has none of `%p`, `%h` and `%q{VAR}`, and so is the same for every process of a job.
    pub(crate) fn is_literal(&self) -> bool {
        self.is_literal
    }

    pub(super) fn has_pid_in_folder(&self) -> bool {
        let mut after_pids = self.around_pids.iter().skip(1);
        after_pids.any(|part| part.to_string_lossy().contains(std::path::is_separator))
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
