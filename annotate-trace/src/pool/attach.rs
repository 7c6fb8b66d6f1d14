//! What a watcher and a running process agree on, so that the watcher can find the process's pools and
//! ask for one. `docs/flight-format.md` outlines the steps, to which these rules belong:
//!
//! - Each request is answered once. A ring can be missed and a request overwritten, so a watcher
//!   repeats both until it has its answer.
//! - Only the request in `Owner` has a heartbeat or a leave that counts. If that heartbeat stands
//!   still, its watcher has died, and another makes new requests until the lease is over.
//! - The heartbeat needs a thread of its own: one round of a busy process can outlast the lease.

use std::time::Duration;

use super::layout::{MAX_SIZE, MIN_SIZE};

/// The name of the ELF note that each copy of the library has, with its NUL.
pub const NOTE_NAME: &[u8] = b"annotate\0";
/// That note's type. It holds two `i32`s: the distances from each, as linked, to the descriptor and
/// to the module's ELF header. Version 1 has only the first.
pub const NOTE_TYPE: u32 = 1;

/// The first word of a descriptor, from the time that its library has started.
pub const MAGIC: [u8; 8] = *b"ANNODESC";
/// The version of the protocol that this crate describes.
pub const VERSION: u64 = 2;

/// A process ends an attachment whose heartbeat it has not seen change for this long.
pub const LEASE: Duration = Duration::from_secs(2);

/// So many bytes before the [door](Word::Door) are flags. A watcher raises one while it writes.
pub const FLAG_BYTES: u64 = 4096;

/// What a watcher writes to the doorbell.
pub const RING: u8 = 1;
/// Where a gate holds the address of the next, or 0, in bytes from its own address.
pub const NEXT_GATE_OFFSET: u64 = 8;

/// What a watcher writes to the first byte of each gate, the `nth` time that it rings. It is never
/// 0x80, which would make a site list itself twice.
pub fn gate_byte(nth: u64) -> u8 {
    0x81 + (nth % 0x7f) as u8
}

/// The length of a descriptor, in 64-bit words.
pub const DESCRIPTOR_WORDS: usize = 16;

/// The words of a descriptor. A watcher writes the last three, and no others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word {
    /// [`MAGIC`].
    Magic,
    /// [`VERSION`].
    Version,
    /// An [`Availability`].
    Availability,
    /// The address of the doorbell, which is one byte.
    Doorbell,
    /// The address of the word that holds the address of the first gate, or 0.
    Gates,
    /// The address of the flight recorder's pool, or 0.
    FlightPool,
    /// The address of the owner's pool, or 0. It is written before the owner is.
    WatcherPool,
    /// The request of the watcher that is attached, or 0.
    Owner,
    /// A [`Refusal`]. It is written before the request that it is for.
    Refusal,
    /// The latest request that was refused.
    Refused,
    /// The address of a byte that each of a watcher's writes begins with, and that the process unmaps
    /// to make those fail. It is 0 if no watcher may write.
    Door,
    /// From a watcher: a [`Request`].
    Request,
    /// From the owner: [`Request::heartbeat`].
    Heartbeat,
    /// From a watcher: its request again, to withdraw it or to detach.
    Leave,
}

impl Word {
    /// Its distance from the start of the descriptor, in bytes.
    pub fn offset(self) -> u64 {
        self as u64 * 8
    }
}

/// Whether a copy of the library takes requests. A watcher writes nothing unless it is `Ready`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Availability {
    /// It does.
    Ready = 1,
    /// `ANNOTATE_ATTACH=0` is set. A flight recorder can still be read.
    Declined,
    /// The process is exiting, or unloading this copy.
    Gone,
}

/// Why a request was not served.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    /// Another watcher is attached.
    Busy = 1,
    /// The process could not map the pool.
    NoMemory,
}

/// A watcher's request for a pool, in one word, so that two watchers' requests cannot mix.
///
/// | Bits | |
/// |---|---|
/// | 0..6 | the pool's size, as a power of two |
/// | 6 | whether the kernel keeps time with the processor's counter |
/// | 7..16 | 0 |
/// | 16..64 | a random number |
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request(pub u64);

impl Request {
    const SIZE: u64 = 0x3f;
    const TRUSTS_COUNTER: u64 = 1 << 6;
    const TOKEN: u64 = !0xffff;

    /// `size` is rounded up to a power of two. `clock_source` is the text of
    /// `/sys/devices/system/clocksource/clocksource0/current_clocksource`, which the process may
    /// not be allowed to open.
    pub fn new(random: u64, size: u64, clock_source: &str) -> Self {
        let size = size.clamp(MIN_SIZE, MAX_SIZE).next_power_of_two();
        let trusts_counter = matches!(clock_source.trim(), "tsc" | "arch_sys_counter");
        Self(
            random << Self::TOKEN.trailing_zeros()
                | (Self::TRUSTS_COUNTER * u64::from(trusts_counter))
                | u64::from(size.ilog2()),
        )
    }

    /// The bytes of blocks that the watcher asks for.
    pub fn size(self) -> u64 {
        1 << (self.0 & Self::SIZE)
    }

    /// Whether records may be stamped with the processor's counter.
    pub fn trusts_counter(self) -> bool {
        self.0 & Self::TRUSTS_COUNTER != 0
    }

    /// The `nth` heartbeat of the watcher that made this request.
    pub fn heartbeat(self, nth: u64) -> u64 {
        self.0 & Self::TOKEN | nth & !Self::TOKEN
    }

    /// Whether `heartbeat` is from the watcher that made this request.
    pub fn has_sent(self, heartbeat: u64) -> bool {
        (self.0 ^ heartbeat) & Self::TOKEN == 0
    }
}

/// What a watcher has read of a descriptor.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor([u64; DESCRIPTOR_WORDS]);

impl Descriptor {
    /// `None` without the magic: the library has not started yet, or has been unloaded.
    pub fn from_bytes(bytes: &[u8; DESCRIPTOR_WORDS * 8]) -> Option<Self> {
        let (words, _) = bytes.as_chunks();
        (words[0] == MAGIC).then(|| Self(std::array::from_fn(|at| u64::from_le_bytes(words[at]))))
    }

    /// One word. With a [`Word::Version`] above [`VERSION`], the later ones mean nothing, and with
    /// one below, those from [`Word::Door`] on.
    pub fn get(&self, word: Word) -> u64 {
        self.0[word as usize]
    }

    /// Whether it takes requests.
    pub fn availability(&self) -> Availability {
        let known = [Availability::Ready, Availability::Declined];
        let is_it = |it: &Availability| *it as u64 == self.get(Word::Availability);
        known.into_iter().find(is_it).unwrap_or(Availability::Gone)
    }

    /// The address of the pool that serves `request`, or why there is none. `None` until the
    /// process has answered, and again once the attachment has ended.
    pub fn answer_to(&self, request: Request) -> Option<Result<u64, Refusal>> {
        if self.get(Word::Owner) == request.0 {
            return Some(self.get(Word::WatcherPool))
                .filter(|&at| at != 0)
                .map(Ok);
        }
        let is_it = |it: &Refusal| *it as u64 == self.get(Word::Refusal);
        let refusal = [Refusal::Busy, Refusal::NoMemory].into_iter().find(is_it)?;
        (self.get(Word::Refused) == request.0).then_some(Err(refusal))
    }
}
