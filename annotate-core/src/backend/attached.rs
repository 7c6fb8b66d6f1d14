//! The backends that are attached, and sets of them.

use super::{Backend, Occurrence, VENDORS};
use crate::catalog::DomainInfo;
use crate::intern::{AtomicRef, leak};

/// The recorder and each vendor.
pub(crate) const SLOTS: usize = 1 + VENDORS.len();

const _: () = assert!(SLOTS <= Audience::BITS as usize, "widen `Audience`");

pub(crate) const RECORDER: Slot = Slot(0);

/// Each backend and its name, at the audience that is that backend alone.
static INSTALLED: [AtomicRef<(&str, &dyn Backend)>; 256] = [const { AtomicRef::new() }; 256];

/// The place of one backend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slot(u8);

impl Slot {
    pub(super) fn vendors() -> impl Iterator<Item = Self> {
        (1..).map(Self)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0)
    }

    /// Fills the slot for the life of the process.
    pub(crate) fn install(self, name: &'static str, backend: &'static dyn Backend) {
        INSTALLED[usize::from(Audience::NOBODY.with(self).0)].get_or_init(|| leak((name, backend)));
    }

    #[inline]
    fn installed(self) -> Option<(&'static str, &'static dyn Backend)> {
        INSTALLED[usize::from(Audience::NOBODY.with(self).0)]
            .get()
            .copied()
    }
}

/// A set of backends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Audience(u8);

impl Audience {
    /// How many low bits of a word hold one.
    pub(crate) const BITS: u32 = 7;
    pub(crate) const NOBODY: Self = Self(0);
    pub(crate) const RECORDER: Self = Self::NOBODY.with(RECORDER);
    pub(crate) const EVERYBODY: Self = Self((1 << Self::BITS) - 1);

    #[inline]
    pub(crate) const fn from_low_bits(word: u64) -> Self {
        Self(word as u8 & Self::EVERYBODY.0)
    }

    #[inline]
    pub(crate) const fn bits(self) -> u8 {
        self.0
    }

    #[inline]
    pub(crate) const fn with(self, slot: Slot) -> Self {
        Self(self.0 | 1 << slot.0)
    }

    #[inline]
    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The backend, if there is exactly one. That is the usual case, and needs no loop.
    #[inline(always)]
    pub(crate) fn only_backend(self) -> Option<&'static dyn Backend> {
        Some(INSTALLED[usize::from(self.0)].get()?.1)
    }

    /// Opens a range in each backend, and returns those that accepted it.
    #[inline]
    pub(crate) fn push(self, range: &Occurrence<'_>) -> Self {
        let accepted = self.backends().filter(|(_, backend)| backend.push(range));
        accepted.fold(Self::NOBODY, |all, (slot, _)| all.with(slot))
    }

    #[inline(always)]
    pub(crate) fn pop(self, domain: &'static DomainInfo) {
        match self.only_backend() {
            Some(backend) => backend.pop(domain),
            None => self.pop_from_each(domain),
        }
    }

    #[inline(never)]
    fn pop_from_each(self, domain: &'static DomainInfo) {
        self.backends().for_each(|(_, backend)| backend.pop(domain));
    }

    /// The recorder first, then the vendors.
    #[inline]
    pub(crate) fn backends(self) -> impl Iterator<Item = (Slot, &'static dyn Backend)> {
        self.slots()
            .filter_map(|slot| Some((slot, slot.installed()?.1)))
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        self.slots().filter_map(|slot| Some(slot.installed()?.0))
    }

    #[inline]
    fn slots(self) -> impl Iterator<Item = Slot> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let slot = (left != 0).then(|| Slot(left.trailing_zeros() as u8))?;
            left &= left - 1;
            Some(slot)
        })
    }
}
