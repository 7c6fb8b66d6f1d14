//! The bits of a gate's state and of a stack entry. No other file knows them.
//!
//! A settled gate holds the low bits of the entry that its site would push, so pushing is one `or`.
//!
//! | Bits | Stale gate | Settled gate | Guard's entry | Push's entry |
//! |---|---|---|---|---|
//! | 0..7 | 0 | who hears the site | who accepted the range | the same |
//! | 7 | 1 | 0 | whether it ends the capture window | the same |
//! | 8 | from here up, the number of the reset | 1 | 1 | 0 |
//! | 9..20 | | the domain | the domain | the domain |
//! | 20 | | whether signal handlers may have ranges | whether it is a guest | 0 |
//! | 21..64 | | 0 | a serial number | 16 bits of depth, a serial number, then 1 |
//!
//! An idle gate is all zeroes. The short cuts compare the low byte alone, in one instruction.
//! A watcher makes a gate stale by writing that byte, with a value from 0x81 up.

use annotate_trace::model::DomainId;

use crate::enabled::backend::BackendSet;
use crate::types::name::MAX_DOMAINS;

const BACKENDS: u64 = BackendSet::ALL.bits() as u64;
const STALE: u64 = 1 << 7;
const ENDS_WINDOW: u64 = 1 << 7;
const LOW_BYTE: u64 = 0xff;
const GUARD: u64 = 1 << 8;
const RESET_SHIFT: u32 = 8;
const DOMAIN_SHIFT: u32 = 9;
const WARY: u64 = 1 << 20;
const GUEST: u64 = 1 << 20;
const SERIAL_SHIFT: u32 = 21;
const DOMAIN: u64 = GUEST - (1 << DOMAIN_SHIFT);
/// Keeps a push's entry from being [`GuardToken::NOTHING`] when its serial number comes round.
const NOT_ZERO: u64 = 1 << 63;

const _: () = assert!(BACKENDS < STALE && (MAX_DOMAINS as u64) + 1 < DOMAIN >> DOMAIN_SHIFT);

/// What a site's gate says: that the library is idle, who hears the site, or that it must ask.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(crate) struct GateState(pub(super) usize);

impl GateState {
    pub(super) const IDLE: Self = Self(0);
    /// Stale, and not yet on the list of gates.
    pub(super) const UNLISTED: Self = Self::stale(0);
    pub(super) const BEING_LISTED: Self = Self::stale(1);

    const fn stale(number: usize) -> Self {
        Self(STALE as usize | number << RESET_SHIFT)
    }

    /// A stale state that differs from those of the resets before, and fits in 32 bits.
    pub(super) fn after_reset(reset: usize) -> Self {
        const RESERVED: usize = 2;
        Self::stale(reset % (1 << 23) + RESERVED)
    }

    #[inline]
    pub(super) fn settled(domain: DomainId, backends: BackendSet) -> Self {
        Self(GUARD as usize | domain.index() << DOMAIN_SHIFT | usize::from(backends.bits()))
    }

    /// For a site that nobody hears, in a program whose signal handlers may have ranges.
    pub(super) fn wary(domain: DomainId) -> Self {
        Self(Self::settled(domain, BackendSet::from_bits(0)).0 | WARY as usize)
    }

    /// No backend is attached.
    #[inline]
    pub(crate) fn is_idle(self) -> bool {
        self == Self::IDLE
    }

    /// The gate is idle, or it is settled that nobody hears the site.
    #[inline]
    pub(crate) fn is_unheard(self) -> bool {
        self.0 as u8 == 0
    }

    /// The same, and it is not [wary](Self::wary).
    #[inline]
    pub(crate) fn is_plainly_unheard(self) -> bool {
        self.0 as u64 & (LOW_BYTE | WARY) == 0
    }

    /// The bits of those who hear the site. Those of a stale gate are no set's.
    #[inline]
    pub(crate) fn hearer_bits(self) -> u8 {
        self.0 as u8
    }

    /// Who hears the site. `None` while the gate is stale.
    #[inline]
    pub(crate) fn backends(self) -> Option<BackendSet> {
        (self.0 as u64 & STALE == 0).then(|| BackendSet::from_bits(self.0 as u8))
    }
}

/// Tells a thread's entries apart. It is kept shifted into place.
#[derive(Clone, Copy)]
pub(super) struct Serial(u64);

impl Serial {
    pub(super) const fn new(number: u64) -> Self {
        Self(number << SERIAL_SHIFT)
    }

    #[inline]
    pub(super) fn next(self) -> Self {
        Self(self.0.wrapping_add(1 << SERIAL_SHIFT))
    }
}

/// One open push/pop range, heard or not.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(super) struct StackEntry(u64);

impl StackEntry {
    /// `state` is settled, and holds the backends that accepted the range.
    #[inline]
    pub(super) fn of_guard(state: GateState, serial: Serial, ends_window: bool) -> Self {
        Self(serial.0 | state.0 as u64 | (ENDS_WINDOW * u64::from(ends_window)))
    }

    pub(super) fn as_guest(self) -> Self {
        Self(self.0 | GUEST)
    }

    /// Whether another copy of the library has opened the range.
    #[inline]
    pub(super) fn is_guest(self) -> bool {
        self.0 & GUEST != 0
    }

    #[inline]
    pub(super) fn of_push(
        domain: DomainId,
        heard_by: BackendSet,
        serial: Serial,
        depth: u16,
        ends_window: bool,
    ) -> Self {
        let state = GateState::settled(domain, heard_by);
        let low_bits = Self::of_guard(state, Serial(0), ends_window).0 & !GUARD;
        Self(NOT_ZERO | serial.0 << u16::BITS | u64::from(depth) << SERIAL_SHIFT | low_bits)
    }

    #[inline]
    pub(super) fn domain(self) -> DomainId {
        DomainId(((self.0 & DOMAIN) >> DOMAIN_SHIFT) as u16)
    }

    #[inline]
    pub(super) fn heard_by(self) -> BackendSet {
        BackendSet::from_bits(self.0 as u8)
    }

    /// The same range, heard by nobody.
    pub(super) fn unheard(self) -> Self {
        Self(self.0 & !BACKENDS)
    }

    #[inline]
    pub(super) fn ends_window(self) -> bool {
        self.0 & ENDS_WINDOW != 0
    }

    /// Whether this is the guard's entry, and has not changed.
    #[inline(always)]
    pub(super) fn is_exactly(self, token: GuardToken) -> bool {
        self.0 == token.0
    }

    /// Whether this is a push's entry in `domain`, heard by exactly these backends, and ends no window.
    #[inline(always)]
    pub(super) fn is_push(self, domain: DomainId, heard_by: BackendSet) -> bool {
        let low_bits = self.0 & ((1 << SERIAL_SHIFT) - 1);
        low_bits == GateState::settled(domain, heard_by).0 as u64 & !GUARD
    }

    pub(super) fn is_guard(self) -> bool {
        self.0 & GUARD != 0
    }

    /// For a push's entry, what `push` returned.
    #[inline]
    pub(super) fn depth(self) -> Option<usize> {
        let depth = (self.0 >> SERIAL_SHIFT) as u16;
        (!self.heard_by().is_empty()).then_some(depth.into())
    }

    #[inline]
    pub(super) fn token(self) -> GuardToken {
        GuardToken(self.0)
    }
}

/// What a guard keeps to find its entry: a copy. Comparisons ignore its low byte, which may change.
#[derive(Clone, Copy, Debug, Eq)]
#[repr(transparent)]
pub(crate) struct GuardToken(u64);

impl GuardToken {
    /// The token of a range that is on no stack. No entry has it.
    pub(crate) const NOTHING: Self = Self(LOW_BYTE);

    #[inline]
    pub(crate) fn domain(self) -> DomainId {
        StackEntry(self.0).domain()
    }

    /// It rises with each range of a thread.
    #[allow(dead_code, reason = "only the `tracing` layer asks")]
    pub(super) fn serial(self) -> u64 {
        self.0 >> SERIAL_SHIFT
    }

    /// The bits of those who accepted the range. If it ends the window or is on no stack, they are no set's.
    #[inline]
    pub(crate) fn hearer_bits(self) -> u8 {
        self.0 as u8
    }
}

impl PartialEq for GuardToken {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 ^ other.0 <= LOW_BYTE
    }
}
