//! Temporary storage for logs, so that a long recording takes little memory.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use annotate_trace::format::LeftOut;

use crate::source::lock::lock;

/// It has no name, so that nothing is left of it however the command ends.
type SpoolFile = Mutex<File>;

/// A clone stores in the same files. Once a store has failed, it takes no more.
#[derive(Clone)]
pub(crate) struct Spool(Arc<Mutex<Files>>);

struct Files {
    folder: PathBuf,
    may_grow: Box<dyn Fn(u64, u64) -> io::Result<()> + Send>,
    current: Option<Arc<SpoolFile>>,
    /// The length of `current`.
    length: u64,
    previous: Weak<SpoolFile>,
    failure: Option<io::Error>,
    /// How many events have come since the failure.
    refused_events: u64,
}

/// Words in a spool. A file's space is freed once none of its words are wanted.
#[derive(Clone)]
pub(in crate::source) struct Stored {
    file: Arc<SpoolFile>,
    offset: u64,
    words: usize,
}

impl Default for Spool {
    fn default() -> Self {
        Self::new(env::temp_dir(), |_, _| Ok(()))
    }
}

impl Spool {
    /// `may_grow` is given the bytes that a file has, and those that are to be added.
    pub(crate) fn new(
        folder: PathBuf,
        may_grow: impl Fn(u64, u64) -> io::Result<()> + Send + 'static,
    ) -> Self {
        Self(Arc::new(Mutex::new(Files {
            folder,
            may_grow: Box::new(may_grow),
            current: None,
            length: 0,
            previous: Weak::new(),
            failure: None,
            refused_events: 0,
        })))
    }

    /// `None` if it has failed, now or before.
    pub(super) fn store(&self, words: &[u64]) -> Option<Stored> {
        let files = &mut *lock(&self.0);
        files.failure.is_none().then_some(())?;
        let stored = files.append(words);
        stored.map_err(|error| files.failure = Some(error)).ok()
    }

    /// For what is of no use unless all of it is stored.
    pub(in crate::source) fn try_store(&self, words: &[u64]) -> io::Result<Stored> {
        lock(&self.0).append(words)
    }

    pub(super) fn has_failed(&self) -> bool {
        lock(&self.0).failure.is_some()
    }

    /// Counts events that are left out because it has failed.
    pub(super) fn count_refused(&self, events: u64) {
        lock(&self.0).refused_events += events;
    }

    /// Says what it has refused, if anything.
    pub(in crate::source) fn note(&self) -> Option<String> {
        let files = lock(&self.0);
        let error = (files.failure.as_ref()).filter(|_| files.refused_events > 0)?;
        Some(format!(
            "{} events after the temporary file in {} could take no more ({error}){}",
            files.refused_events,
            files.folder.display(),
            LeftOut::LAST_WORDS
        ))
    }

    /// Goes on in a new file, so that this one can be freed, unless the one before is still wanted.
    pub(super) fn rotate(&self) {
        let files = &mut *lock(&self.0);
        if files.previous.strong_count() == 0
            && let Some(file) = files.current.take()
        {
            (files.previous, files.length) = (Arc::downgrade(&file), 0);
        }
    }
}

impl Files {
    fn append(&mut self, words: &[u64]) -> io::Result<Stored> {
        let bytes: &[u8] = bytemuck::cast_slice(words);
        let file = match &self.current {
            Some(file) => file,
            None => (self.current).insert(Arc::new(tempfile::tempfile_in(&self.folder)?.into())),
        };
        (self.may_grow)(self.length, bytes.len() as u64)?;
        let (offset, mut locked) = (self.length, lock(file));
        locked.seek(SeekFrom::Start(offset))?;
        // A part that was written is of no use, and may have filled the disk.
        (locked.write_all(bytes)).inspect_err(|_| drop(locked.set_len(offset)))?;
        self.length += bytes.len() as u64;
        Ok(Stored {
            file: Arc::clone(file),
            offset,
            words: words.len(),
        })
    }
}

impl Stored {
    /// In place of what `words` holds.
    pub(in crate::source) fn load(&self, words: &mut Vec<u64>) -> io::Result<()> {
        words.resize(self.words, 0);
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.offset))?;
        file.read_exact(bytemuck::cast_slice_mut(words))
    }
}
