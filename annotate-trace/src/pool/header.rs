//! The part of a pool's header that never changes.

use std::io;

use super::bytes::{PoolBytes, PoolError, read_word, read_words};
use super::layout::{HEADER_WORDS, Layout, MAGIC, VERSION, counter};
use crate::model::ProcessInfo;
use crate::record::{put_text, take_text};
use crate::text::cut;

/// No time is later, so that a sink can add two of them.
pub(super) const MAX_TIME: u64 = u64::MAX / 2;

/// Where the header holds [`Header::id`].
pub(super) const ID: usize = 6;
/// Where the title, the host and the identity lie, one after the other.
const TEXTS: usize = 32;
/// A longer text is cut.
const MAX_TEXT_BYTES: usize = 512;

/// What a pool says of itself and of its process.
#[derive(Clone, Debug)]
pub struct Header {
    /// Where its parts are.
    pub layout: Layout,
    /// Tells it from a later pool at the same address. For a watcher's pool, the watcher's request.
    pub id: u64,
    /// In a watcher's pool the texts are empty, and the pid is the one in the process's own namespace.
    pub process: ProcessInfo,
    /// The records' clock at `process.began_monotonic`.
    pub began_ticks: u64,
    /// The same for the copies of the library in a process, and another after `exec`. May be 0.
    pub program: u64,
}

impl Header {
    /// Gives `put` each position and its word. The magic comes last. It allocates nothing.
    pub fn encode(&self, mut put: impl FnMut(usize, u64)) {
        let Self {
            layout, process, ..
        } = self;
        let numbers = [
            VERSION,
            layout.block_words as u64,
            layout.blocks as u64,
            layout.slots as u64,
            layout.label_words as u64,
            self.id,
            process.pid.into(),
            self.began_ticks,
            process.began_monotonic,
            process.began_wall,
            self.program,
        ];
        (1..).zip(numbers).for_each(|(at, word)| put(at, word));
        let mut at = TEXTS;
        for text in [&process.title, &process.host, &process.identity] {
            put_text(Some(cut(text, MAX_TEXT_BYTES)), &mut |word| {
                put(at, word);
                at += 1;
            });
        }
        put(0, u64::from_le_bytes(MAGIC));
    }

    /// Reads the header, and checks that the whole pool is there.
    pub fn read(pool: &(impl PoolBytes + ?Sized)) -> Result<Self, PoolError> {
        let at_end = |meaning| {
            move |error: io::Error| match error.kind() {
                io::ErrorKind::UnexpectedEof => meaning,
                _ => PoolError::Io(error),
            }
        };
        if read_word(pool, 0).map_err(at_end(PoolError::NotAPool))? != u64::from_le_bytes(MAGIC) {
            return Err(PoolError::NotAPool);
        }
        let version = read_word(pool, 1).map_err(at_end(PoolError::Damaged))?;
        if version > VERSION {
            return Err(PoolError::NewerVersion(version));
        }
        let words = read_words(pool, 0, HEADER_WORDS).map_err(at_end(PoolError::Damaged))?;
        let header = Self::decode(&words).ok_or(PoolError::Damaged)?;
        read_word(pool, header.layout.words() - 1).map_err(at_end(PoolError::Damaged))?;
        Ok(header)
    }

    /// About when the process last wrote to the pool, in nanoseconds since 1970.
    pub fn last_written(&self, pool: &(impl PoolBytes + ?Sized)) -> io::Result<u64> {
        let latest = read_word(pool, counter::LATEST_READING)?;
        let age = latest.saturating_sub(self.process.began_monotonic);
        Ok(self.process.began_wall.saturating_add(age))
    }

    /// The process's monotonic clock at `wall` nanoseconds since 1970, in whatever time namespace
    /// it is. It is off by as much as the wall clock has been set since the pool began.
    pub fn monotonic_at(&self, wall: u64) -> u64 {
        let age = wall.saturating_sub(self.process.began_wall);
        self.process.began_monotonic.saturating_add(age)
    }

    fn decode(words: &[u64]) -> Option<Self> {
        let length = |at: usize| usize::try_from(words[at]).ok();
        let time = |at: usize| Some(words[at]).filter(|&time| time <= MAX_TIME);
        let mut texts = &words[TEXTS..];
        let header = Self {
            layout: Layout {
                block_words: length(2)?,
                blocks: length(3)?,
                slots: length(4)?,
                label_words: length(5)?,
            },
            id: words[ID],
            process: ProcessInfo {
                pid: words[7].try_into().ok()?,
                title: take_text(&mut texts)??,
                host: take_text(&mut texts)??,
                identity: take_text(&mut texts)??,
                began_monotonic: time(9)?,
                began_wall: time(10)?,
            },
            began_ticks: words[8],
            program: words[11],
        };
        (words[1] > 0 && header.layout.is_possible()).then_some(header)
    }
}
