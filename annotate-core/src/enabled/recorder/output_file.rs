//! Which file an output goes to, when several processes are given one path.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{process, thread};

use annotate_trace::path_pattern::siblings;
use annotate_trace::text::{contains, stable_hash_of_bytes};

use super::replacement;
use crate::enabled::config::PathPattern;
use crate::enabled::sys::os::{self, Descriptor};
use crate::enabled::sys::report;

pub(crate) struct OutputFile {
    /// `"trace"` or `"summary"`.
    what: &'static str,
    pattern: PathPattern,
    /// The pattern's, or one beside that.
    path: PathBuf,
    state: State,
    /// The bytes written so far.
    length: u64,
    /// The hash of the text that last replaced the file.
    text_hash: u64,
    /// The trace that this process wrote before an `exec`, kept locked so that nobody replaces it.
    _trace_before_exec: Option<Descriptor>,
}

enum State {
    /// The path is tried at the first write.
    Unclaimed,
    /// The path is someone else's, and the first write makes a file beside it.
    Taken,
    Open(Descriptor),
}

impl OutputFile {
    /// Locks and empties the file, unless someone else holds it.
    pub(crate) fn claim(
        what: &'static str,
        pattern: &PathPattern,
        keep_if_from_before_exec: bool,
    ) -> io::Result<Self> {
        let mut file = Self::new(what, pattern, State::Unclaimed);
        match file.try_claim(keep_if_from_before_exec) {
            Ok(()) => Ok(file),
            Err(error) => Err(file.describe(error)),
        }
    }

    /// The parent's path stays the parent's, even if that has ended by the first write.
    pub(super) fn in_forked_child(what: &'static str, pattern: &PathPattern) -> Self {
        let is_parents = !pattern.has_pid() && !pattern.is_device();
        let state = if is_parents {
            State::Taken
        } else {
            State::Unclaimed
        };
        Self::new(what, pattern, state)
    }

    /// For a worker whose parent may never load the library, and so never replace the file.
    pub(super) fn warn_of_earlier_run(&self) {
        #[cfg(target_os = "linux")]
        if matches!(self.state, State::Taken)
            && os::open_own_regular_file(&self.path).is_some_and(|it| os::try_lock_shared(&it))
        {
            let (what, path) = (self.what, self.path.display());
            report::warn(format_args!(
                "{path} is the {what} of an earlier run: this worker's goes beside it, with its pid in the name"
            ));
        }
    }

    fn new(what: &'static str, pattern: &PathPattern, state: State) -> Self {
        Self {
            what,
            pattern: pattern.clone(),
            path: pattern.path(),
            state,
            length: 0,
            text_hash: stable_hash_of_bytes([]),
            _trace_before_exec: None,
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.state, State::Open(_))
    }

    /// Adds the path to an error.
    pub(crate) fn describe(&self, error: io::Error) -> io::Error {
        let (what, path) = (self.what, self.path.display());
        io::Error::new(
            error.kind(),
            format!("cannot write the {what} {path}: {error}"),
        )
    }

    /// Returns how many bytes went in: none if a pipe is full, or has no reader yet.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.open()?;
        let State::Open(descriptor) = &self.state else {
            return Ok(0);
        };
        let written = match descriptor.file() {
            Some(mut file) => file.write(bytes),
            None => {
                self.state = self.reopened(descriptor)?;
                return self.write(bytes);
            }
        };
        let written = written.inspect(|&count| self.length += count as u64);
        written.or_else(|error| match error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted => Ok(0),
            _ => Err(error),
        })
    }

    /// Makes `text` the whole of a regular file, which stays locked.
    pub(super) fn replace(&mut self, text: &[u8]) -> io::Result<()> {
        let result = self.try_replace(text);
        match &self.state {
            // The program closed the descriptor at that very moment.
            State::Open(closed) if result.is_err() && closed.file().is_none() => {
                self.try_replace(text)
            }
            _ => result,
        }
    }

    fn try_replace(&mut self, text: &[u8]) -> io::Result<()> {
        match &self.state {
            State::Open(closed) if closed.file().is_none() => {
                // Another process's file may have both the length and the inode number of ours.
                let is_ours = || {
                    fs::read(&self.path)
                        .is_ok_and(|now| stable_hash_of_bytes(now) == self.text_hash)
                };
                self.state = match self.reopened(closed) {
                    Ok(state) if is_ours() => state,
                    _ => State::Taken,
                };
            }
            State::Open(moved) if !moved.is_at(&self.path) => self.state = State::Unclaimed,
            _ => {}
        }
        self.open()?;
        let State::Open(descriptor) = &mut self.state else {
            return Err(io::Error::other("it is no longer a regular file"));
        };
        replacement::replace(descriptor, &self.path, text)?;
        self.length = text.len() as u64;
        self.text_hash = stable_hash_of_bytes(text.iter().copied());
        Ok(())
    }

    fn open(&mut self) -> io::Result<()> {
        if let State::Unclaimed = self.state {
            self.try_claim(false)?;
        }
        if let State::Taken = self.state {
            self.create_sibling()?;
        }
        Ok(())
    }

    /// Returns `false` if there is still no room after `timeout`.
    pub(crate) fn wait_for_room(&self, timeout: Duration) -> bool {
        if let State::Open(descriptor) = &self.state {
            return descriptor.wait_for_room(timeout);
        }
        thread::sleep(timeout);
        false
    }

    fn try_claim(&mut self, keep_if_from_before_exec: bool) -> io::Result<()> {
        if self.pattern.is_redirected() {
            return Err(io::Error::other(
                "the program has closed it, or made it another file",
            ));
        }
        let descriptor = match create_or_open(&self.path) {
            Ok(Some(descriptor)) => descriptor,
            Ok(None) if self.pattern.is_device() => {
                return Err(io::Error::other("another process is writing to it"));
            }
            Ok(None) => {
                self.state = State::Taken;
                return Ok(());
            }
            Err(error) if os::is_pipe_without_reader(&self.path, &error) => return Ok(()),
            Err(error) => return Err(error),
        };
        if let Some(file) = descriptor.file()
            && self.own_length(file)?.is_some()
        {
            if keep_if_from_before_exec && is_by_this_process(&self.path) {
                (self.state, self._trace_before_exec) = (State::Taken, Some(descriptor));
                return Ok(());
            }
            file.set_len(0)?;
        }
        self.opened(descriptor);
        Ok(())
    }

    /// `None` unless all of the file is ours: `/dev/stdout` may be a regular file too, but is not.
    fn own_length(&self, file: &File) -> io::Result<Option<u64>> {
        let metadata = file.metadata()?;
        Ok((metadata.is_file() && !self.pattern.is_device()).then_some(metadata.len()))
    }

    /// Carries on after the program has closed our descriptor, as daemons do. That released the lock,
    /// so another process may have taken the file.
    fn reopened(&self, closed: &Descriptor) -> io::Result<State> {
        if closed.is_at(&self.path)
            && let Ok(Some(fresh)) = Descriptor::claim(&self.path, &mut OpenOptions::new())
            && let Some(file) = fresh.file()
            && self.own_length(file)?.is_none_or(|now| now == self.length)
        {
            return Ok(State::Open(fresh));
        }
        if self.length == 0 && !self.pattern.is_device() {
            return Ok(State::Taken);
        }
        Err(io::Error::other(
            "the program closed its descriptor, and the file has since been taken or removed",
        ))
    }

    /// It replaces nothing.
    fn create_sibling(&mut self) -> io::Result<()> {
        for sibling in siblings(&self.path.clone(), process::id()) {
            self.path = sibling;
            match create(&self.path, OpenOptions::new().create_new(true)) {
                Ok(Some(descriptor)) => {
                    self.opened(descriptor);
                    break;
                }
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn opened(&mut self, descriptor: Descriptor) {
        let (what, path) = (self.what, self.path.display());
        report::log(format_args!("recorder: the {what} goes to {path}"));
        self.state = State::Open(descriptor);
    }
}

/// Between our opening a file and locking it, its holder may have renamed another into its place.
fn create_or_open(path: &Path) -> io::Result<Option<Descriptor>> {
    match create(path, OpenOptions::new().create(true))? {
        Some(replaced) if !replaced.is_at(path) => {
            drop(replaced);
            create(path, OpenOptions::new().create(true))
        }
        claimed => Ok(claimed),
    }
}

fn create(path: &Path, options: &mut OpenOptions) -> io::Result<Option<Descriptor>> {
    match (Descriptor::claim(path, options), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            Descriptor::claim(path, options)
        }
        (result, _) => result,
    }
}

/// Every format begins with the identity of the process that wrote it.
fn is_by_this_process(path: &Path) -> bool {
    let mut header = [0; 4096];
    File::open(path).is_ok_and(|mut file| file.read(&mut header).is_ok())
        && os::process_identity().is_some_and(|id| contains(&String::from_utf8_lossy(&header), &id))
}
