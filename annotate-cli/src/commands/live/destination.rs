//! The file to which `run` and `record` write.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, iter};

use annotate_trace::file_kind::is_gzip;
use annotate_trace::format::Lanes;
use annotate_trace::path_pattern::{self, System, siblings};
use anyhow::{Context, Result, anyhow};
use rustix::fs::{FlockOperation, flock};
use tempfile::NamedTempFile;

use crate::commands::convert::Output;
use crate::present;
use crate::source::Sources;

#[derive(clap::Args)]
pub(super) struct OutputArguments {
    /// Write a trace, or whatever else `convert` writes. %h, %p and %q{VAR} are filled in
    #[arg(short, long, value_name = "OUT")]
    output: Option<OsString>,
    /// In the trace, a lane for each `domain` of a thread, or one for each `thread`
    #[arg(long, value_parser = Lanes::parse, requires = "output")]
    lanes: Option<Lanes>,
}

pub(super) struct Destination {
    path: PathBuf,
    pid: u32,
    pub(super) output: Output,
    /// The file that had the name as the recording began. Only that one is replaced.
    older: Option<File>,
}

impl OutputArguments {
    /// To be called before the recording, so that a wrong path costs none. `pid` stands for `%p`.
    /// A `number` goes before the extension.
    pub(super) fn open(&self, pid: u32, number: Option<u32>) -> Result<Option<Destination>> {
        let Some(pattern) = &self.output else {
            return Ok(None);
        };
        let system = System {
            variable: &|name| env::var_os(name),
            host_name: || rustix::system::uname().nodename().to_string_lossy().into(),
            text_of: |bytes| OsStr::from_bytes(bytes).to_owned(),
        };
        let filled = path_pattern::fill_in(pattern, &system)
            .map_err(|reason| anyhow!("{}: {reason}", pattern.display()))?;
        let path = PathBuf::from(filled.around_pids.join(pid.to_string().as_ref()));
        let path = number.map(|it| numbered(&path, it)).unwrap_or(path);
        let cannot_write = || format!("cannot write {}", path.display());
        fs::create_dir_all(path.parent().unwrap_or(&path)).with_context(cannot_write)?;
        let output = Output::create(&path, self.lanes, iter::empty())?;
        let older = match File::options().write(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened.with_context(cannot_write)?),
        };
        Ok(Some(Destination {
            output,
            older,
            path,
            pid,
        }))
    }
}

/// Such as `slow-2.json.gz`.
fn numbered(path: &Path, number: u32) -> PathBuf {
    let unpacked = if is_gzip(path) {
        path.with_extension("")
    } else {
        path.to_owned()
    };
    let (stem, whole) = (unpacked.with_extension(""), path.as_os_str().as_bytes());
    let (before, after) = whole.split_at(stem.as_os_str().len().min(whole.len()));
    OsStr::from_bytes(&[before, format!("-{number}").as_bytes(), after].concat()).into()
}

impl Destination {
    /// For a recording that has nothing to write.
    pub(super) fn warn_of_older_file(&self) {
        if self.older.is_some() {
            present::message(format_args!(
                "{} is still that of an earlier run",
                self.path.display()
            ));
        }
    }

    /// Returns what the file lacks, besides the sources' own notes.
    pub(super) fn write(mut self, sources: &Sources) -> Result<Option<String>> {
        // Millions of ranges take seconds, and a Ctrl-C from someone who sees nothing would lose them.
        if io::stderr().is_terminal() {
            present::message(format_args!("writing {}", self.path.display()));
        }
        let note = match self.output.write(sources, &[]) {
            Ok(note) => note,
            Err(error) => return Err(self.keep_part(error)),
        };
        let shown = self.path.display();
        let (draft, target) = self.output.file.named_draft()?;
        let placed = place(draft, target, self.older, self.pid);
        match placed.with_context(|| format!("cannot write {shown}"))? {
            path if path == *target => present::message(format_args!("wrote {shown}")),
            path => present::message(format_args!(
                "wrote {}, since another process has made {shown} meanwhile; in a job, put the rank in the name",
                path.display()
            )),
        }
        Ok(note)
    }

    /// A recording cannot be made again, and a trace can be read up to any byte. So what was written
    /// before `error` stays, under a name that says so.
    fn keep_part(&self, error: anyhow::Error) -> anyhow::Error {
        let keep = || {
            let (draft, target) = self.output.file.named_draft().ok()?;
            let has_events = self.output.is_trace() && draft.as_file().metadata().ok()?.len() > 0;
            let mut name = OsString::from("partial-");
            name.push(target.file_name().filter(|_| has_events)?);
            place(draft, &target.with_file_name(name), None, self.pid).ok()
        };
        match keep() {
            Some(path) => anyhow!("{error:#}; its beginning is in {}", path.display()),
            None => error,
        }
    }
}

/// Ranks that were all given one name must not replace each other's traces.
fn place(
    mut draft: NamedTempFile,
    target: &Path,
    older: Option<File>,
    pid: u32,
) -> io::Result<PathBuf> {
    if let Some(older) = older {
        let identity = |file: fs::Metadata| (file.dev(), file.ino());
        let is_locked = flock(&older, FlockOperation::NonBlockingLockExclusive)
            == Err(rustix::io::Errno::WOULDBLOCK);
        if !is_locked
            && fs::metadata(target).map(identity).ok() == Some(identity(older.metadata()?))
        {
            draft.persist(target)?;
            return Ok(target.to_owned());
        }
    }
    for path in iter::once(target.to_owned()).chain(siblings(target, pid)) {
        match draft.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => draft = taken.file,
            Err(other) => return Err(other.error),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
