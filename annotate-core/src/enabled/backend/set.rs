//! The backends that are attached, and sets of them.

use std::sync::atomic::{AtomicU8, Ordering};

use super::interface::{Backend, BackendEvent};
use crate::enabled::catalog::DomainInfo;
use crate::enabled::sys::own_memory::keep;
use crate::types::intern::AtomicRef;

/// Each backend and its name, at the bits of the set that holds that backend alone.
static INSTALLED: [AtomicRef<(&str, &dyn Backend)>; 256] = [const { AtomicRef::new() }; 256];

static OURS: AtomicU8 = AtomicU8::new(0);

/// A backend's bit in a [`BackendSet`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BackendId(u8);

impl BackendId {
    /// The fourth vendor's, unless a backend that must come before all others has taken it.
    pub(crate) const FIRST: Self = Self(0);
    pub(crate) const RECORDER: Self = Self(1);
    pub(crate) const POOLS: Self = Self(Self::STREAM_TIMER.0 - 1);
    /// It comes last, so that a range has ended before its timer calls the driver. A process with
    /// every vendor attached has no timer.
    pub(crate) const STREAM_TIMER: Self = Self(BackendSet::CAPACITY as u8 - 1);

    pub(super) fn for_vendors() -> impl Iterator<Item = Self> {
        let ids = (2..Self::POOLS.0)
            .map(Self)
            .chain([Self::FIRST, Self::STREAM_TIMER]);
        ids.filter(|id| id.installed().is_none())
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0)
    }

    /// Gives the id to `backend` for the life of the process.
    pub(crate) fn install(self, name: &'static str, backend: &'static dyn Backend) {
        INSTALLED[usize::from(BackendSet::EMPTY.with(self).0)]
            .get_or_init(|| keep((name, backend)));
        OURS.fetch_or(u8::from(backend.is_ours()) << self.0, Ordering::Relaxed);
    }

    #[inline]
    fn installed(self) -> Option<(&'static str, &'static dyn Backend)> {
        INSTALLED[usize::from(BackendSet::EMPTY.with(self).0)]
            .get()
            .copied()
    }
}

/// A set of backends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BackendSet(u8);

impl BackendSet {
    /// How many backends a process can have, and so how many bits a set takes.
    pub(crate) const CAPACITY: usize = 7;
    pub(crate) const EMPTY: Self = Self(0);
    pub(crate) const RECORDER: Self = Self::EMPTY.with(BackendId::RECORDER);
    pub(crate) const POOLS: Self = Self::EMPTY.with(BackendId::POOLS);
    pub(crate) const ALL: Self = Self((1 << Self::CAPACITY) - 1);

    #[inline]
    pub(crate) const fn from_bits(bits: u8) -> Self {
        Self(bits & Self::ALL.0)
    }

    #[inline]
    pub(crate) const fn bits(self) -> u8 {
        self.0
    }

    #[inline]
    pub(crate) const fn with(self, id: BackendId) -> Self {
        Self(self.0 | 1 << id.0)
    }

    pub(crate) fn contains(self, id: BackendId) -> bool {
        self.with(id) == self
    }

    #[inline]
    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline]
    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Those that make our own traces.
    pub(crate) fn ours(self) -> Self {
        Self(self.0 & OURS.load(Ordering::Relaxed))
    }

    /// The backend, if there is exactly one. That is the usual case, and needs no loop.
    #[inline(always)]
    pub(crate) fn only_backend(self) -> Option<&'static dyn Backend> {
        Self::backend_with_bits(self.0)
    }

    /// The same for a byte that need not be a set.
    #[inline(always)]
    pub(crate) fn backend_with_bits(bits: u8) -> Option<&'static dyn Backend> {
        Some(INSTALLED[usize::from(bits)].get()?.1)
    }

    /// Opens a range in each backend, and returns those that accepted it.
    #[inline(always)]
    pub(crate) fn push(self, range: &BackendEvent<'_>) -> Self {
        match self.only_backend() {
            Some(backend) if backend.push(range) => self,
            Some(_) => Self::EMPTY,
            None => self.push_to_each(range),
        }
    }

    #[inline(never)]
    fn push_to_each(self, range: &BackendEvent<'_>) -> Self {
        let accepted = self.iter().filter(|(_, backend)| backend.push(range));
        accepted.fold(Self::EMPTY, |all, (id, _)| all.with(id))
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
        self.iter().for_each(|(_, backend)| backend.pop(domain));
    }

    /// In the order of their ids.
    #[inline]
    pub(crate) fn iter(self) -> impl Iterator<Item = (BackendId, &'static dyn Backend)> {
        self.ids().filter_map(|id| Some((id, id.installed()?.1)))
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        self.ids().filter_map(|id| Some(id.installed()?.0))
    }

    #[inline]
    fn ids(self) -> impl Iterator<Item = BackendId> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let id = (left != 0).then(|| BackendId(left.trailing_zeros() as u8))?;
            left &= left - 1;
            Some(id)
        })
    }
}
