//! An output's path, with `~`, `%p`, `%h`, `%q{VAR}` and `%%`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io, process};

use annotate_trace::file_kind::FileKind;
use annotate_trace::path_pattern::{self, Filled, System};
use annotate_trace::text::contains;

use super::Lookup;
use super::value::{invalid, unwrapped};
use crate::enabled::sys::os::{self, FileId};

/// A path with everything filled in but the process id, which a forked child changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PathPattern(Arc<Parts>);

#[derive(Debug, PartialEq)]
struct Parts {
    /// The working directory when the pattern was read: the program may leave it.
    directory: PathBuf,
    around_pids: Vec<OsString>,
    /// The pattern with `%p`, `%h` and `%q{VAR}` left out.
    literal: PathBuf,
    is_literal: bool,
    /// What a device's path led to then: the program may close `/dev/fd/3` and use the number again.
    device: Option<FileId>,
}

impl Parts {
    fn path(&self) -> PathBuf {
        let pid = process::id().to_string();
        self.directory.join(self.with_pid(&pid))
    }

    fn with_pid(&self, pid: &str) -> PathBuf {
        self.around_pids.join(pid.as_ref()).into()
    }
}

fn device_at(path: &Path) -> Option<FileId> {
    os::is_device_path(path).then(|| FileId::at(path))?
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
        let text = pattern.to_string_lossy();
        let mut parts = Parts {
            directory: env::current_dir().unwrap_or_default(),
            around_pids,
            literal,
            is_literal: !["%p", "%h", "%q"].iter().any(|it| contains(&text, it)),
            device: None,
        };
        parts.device = device_at(&parts.path());
        Ok(Self(Arc::new(parts)))
    }

    /// The path for this process.
    pub(crate) fn path(&self) -> PathBuf {
        self.0.path()
    }

    /// Whether some process's path would end in this name.
    pub(crate) fn could_give_name(&self, name: &str) -> bool {
        const PID_DIGITS: usize = 10;
        let name_with = |pid: &str| {
            let path = self.0.with_pid(pid);
            (path.file_name().unwrap_or_default().to_string_lossy()).into_owned()
        };
        // No path holds a NUL.
        let pattern = name_with("\0");
        let Some((before_pid, _)) = pattern.split_once('\0') else {
            return pattern == name;
        };
        let rest = name.strip_prefix(before_pid).unwrap_or_default();
        let digits = rest.bytes().take(PID_DIGITS).take_while(u8::is_ascii_digit);
        (1..=digits.count()).any(|end| name_with(&rest[..end]) == name)
    }

    /// Whether each process gets a path of its own.
    pub(crate) fn has_pid(&self) -> bool {
        self.0.around_pids.len() > 1
    }

    /// Whether it has none of `%p`, `%h` and `%q{VAR}`, and so is the same for every process of a job.
    pub(crate) fn is_literal(&self) -> bool {
        self.0.is_literal
    }

    pub(super) fn has_pid_in_folder(&self) -> bool {
        let mut after_pids = self.0.around_pids.iter().skip(1);
        after_pids.any(|part| part.to_string_lossy().contains(std::path::is_separator))
    }

    /// Whether it is a path such as `/dev/null` or `/dev/fd/3`, beside which no file may be made.
    pub(crate) fn is_device(&self) -> bool {
        os::is_device_path(&self.path())
    }

    /// Whether it is a device's path that no longer leads where it did.
    pub(crate) fn is_redirected(&self) -> bool {
        device_at(&self.path()) != self.0.device
    }

    /// The path whose extension picks the format: in `app.pb.%h`, that is not the host's name.
    pub(crate) fn path_for_format(&self) -> PathBuf {
        let path = self.path();
        match (FileKind::of(&path), FileKind::of(&self.0.literal)) {
            (None, Some(_)) => self.0.literal.clone(),
            _ => path,
        }
    }

    pub(crate) fn kind(&self) -> Option<FileKind> {
        FileKind::of(&self.path_for_format())
    }
}
