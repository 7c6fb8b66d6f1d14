//! Temporary storage for logs, so that a long recording takes little memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// It has no name, so that nothing is left of it however the command ends.
type SpoolFile = Mutex<File>;

/// A clone stores in the same files.
#[derive(Clone, Default)]
pub(in crate::source) struct Spool(Arc<Mutex<Files>>);

#[derive(Default)]
struct Files {
    current: Option<Arc<SpoolFile>>,
    /// The length of `current`.
    length: u64,
    previous: Weak<SpoolFile>,
}

/// Bytes in a spool. A file's space is freed once none of its bytes are wanted.
#[derive(Clone)]
pub(super) struct Stored {
    file: Arc<SpoolFile>,
    offset: u64,
    length: usize,
}

impl Spool {
    pub(super) fn store(&self, bytes: &[u8]) -> io::Result<Stored> {
        let files = &mut *lock(&self.0);
        let file = match &files.current {
            Some(file) => file,
            None => files.current.insert(Arc::new(tempfile::tempfile()?.into())),
        };
        let (offset, mut locked) = (files.length, lock(file));
        locked.seek(SeekFrom::Start(offset))?;
        locked.write_all(bytes)?;
        files.length += bytes.len() as u64;
        Ok(Stored {
            file: Arc::clone(file),
            offset,
            length: bytes.len(),
        })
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

impl Stored {
    pub(super) fn load(&self) -> io::Result<Vec<u8>> {
        let (mut bytes, mut file) = (vec![0; self.length], lock(&self.file));
        file.seek(SeekFrom::Start(self.offset))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
