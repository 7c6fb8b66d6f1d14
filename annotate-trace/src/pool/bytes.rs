//! Where a pool is read from, and what can go wrong with that.

use std::{fmt, io};

use super::layout::VERSION;

/// A pool's bytes: in a file, in another process's memory, or in our own.
///
/// The process may be writing them meanwhile. A read must not see older memory than the read before
/// it did, and should take each aligned word in one piece. `pread` does both.
pub trait PoolBytes {
    /// Fills `into` from `offset` bytes into the pool. Both are multiples of 8.
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()>;
}

impl PoolBytes for [u8] {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let rest = usize::try_from(offset).ok().and_then(|at| self.get(at..));
        let part = rest.and_then(|rest| rest.get(..into.len()));
        into.copy_from_slice(part.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }
}

/// Reads `count` words from the word `at` on.
pub(super) fn read_words(
    pool: &(impl PoolBytes + ?Sized),
    at: usize,
    count: usize,
) -> io::Result<Vec<u64>> {
    let mut bytes = vec![0; count * 8];
    if count > 0 {
        pool.read_at(at as u64 * 8, &mut bytes)?;
    }
    let (words, _) = bytes.as_chunks();
    Ok(words.iter().copied().map(u64::from_le_bytes).collect())
}

pub(super) fn read_word(pool: &(impl PoolBytes + ?Sized), at: usize) -> io::Result<u64> {
    let mut bytes = [0; 8];
    pool.read_at(at as u64 * 8, &mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

/// Why a pool cannot be read, or no longer.
#[derive(Debug)]
#[non_exhaustive]
pub enum PoolError {
    /// The bytes do not begin as a pool does.
    NotAPool,
    /// The pool has this version of the format, which is newer than the reader.
    NewerVersion(u64),
    /// The header is impossible, or the bytes end before the pool does.
    Damaged,
    /// The process has freed the pool since it was opened.
    Closed,
    /// A read failed, as those of a process's memory do once it has ended.
    Io(io::Error),
}

impl From<io::Error> for PoolError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for PoolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAPool => f.write_str("it is not a flight recording"),
            Self::NewerVersion(version) => write!(
                f,
                "it has format version {version}, and this annotate reads up to {VERSION}: install a newer one"
            ),
            Self::Damaged => f.write_str("the flight recording is damaged or cut short"),
            Self::Closed => f.write_str("the process has ended the recording"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for PoolError {}
