//! One thread's open push/pop ranges, heard or not.
//!
//! Each domain's stack is its entries in one shared list. Ranges nearly always close newest first
//! over all domains, so both ends of a range touch only the last entry.

use std::cell::Cell;

use annotate_trace::model::{DomainId, RangeId};

use super::layout::{GateState, GuardToken, Serial, StackEntry};
use crate::enabled::backend::BackendSet;
use crate::enabled::sys::local::{Local, LocalVec};
use crate::enabled::sys::own_vec::OwnVec;
use crate::enabled::sys::report;

const MAX_OPEN: usize = 65_536;
const FIRST_CAPACITY: usize = 64;

pub(super) struct Stack {
    entries: LocalVec<StackEntry>,
    serial: Cell<Serial>,
    overflow: LocalVec<Overflow>,
    /// By position: the ids that have been asked for. A pop leaves its id here, so each counts only
    /// while its token is the entry's.
    ids: Local<OwnVec<Option<(GuardToken, RangeId)>>>,
}

/// Pushes beyond the limit. They are only counted, so that their pops close nothing else.
#[derive(Clone, Copy)]
struct Overflow {
    domain: DomainId,
    /// The domain's newest entry at the time. When that entry closes, the pushes close with it.
    above: Option<StackEntry>,
    count: u64,
}

impl Stack {
    pub(super) const fn new() -> Self {
        Self {
            entries: LocalVec::new(),
            serial: Cell::new(Serial::new(0)),
            overflow: LocalVec::new(),
            ids: Local::new(OwnVec::new()),
        }
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.entries.has_room()
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.entries.last().is_none()
    }

    /// Makes room for another entry, unless the limit is reached.
    #[cold]
    pub(super) fn grow(&self) -> bool {
        static FULL: report::Once = report::Once::new();
        let grew = self.entries.with(|all| {
            let more = all.len().max(FIRST_CAPACITY);
            all.len() < MAX_OPEN && all.reserve(more)
        });
        if !grew {
            FULL.warn(format_args!(
                "a thread has {MAX_OPEN} open ranges, and further ones are not heard: is a pop missing?"
            ));
        }
        grew
    }

    /// Adds the entry that `make` builds on a new serial number, if there is room.
    #[inline(always)]
    fn push(&self, make: impl FnOnce(Serial) -> StackEntry) -> Option<StackEntry> {
        let entry = make(self.serial.get());
        self.entries.push_if_room(entry).then(|| {
            self.serial.set(self.serial.get().next());
            entry
        })
    }

    /// Adds a guard's entry, for a state that is settled and not wary.
    #[inline(always)]
    pub(super) fn try_push_guard(&self, state: GateState) -> Option<GuardToken> {
        let entry = self.push(|serial| StackEntry::of_guard(state, serial, false));
        entry.map(StackEntry::token)
    }

    pub(super) fn push_guest(&self, state: GateState) -> Option<GuardToken> {
        let entry = self.push(|serial| StackEntry::of_guard(state, serial, false).as_guest());
        entry.map(StackEntry::token)
    }

    #[inline(always)]
    pub(super) fn push_guard(&self, state: GateState, ends_window: bool) -> GuardToken {
        let entry = self.push(|serial| StackEntry::of_guard(state, serial, ends_window));
        entry.map_or(GuardToken::NOTHING, StackEntry::token)
    }

    /// Adds an entry for `pop` to close, and returns its depth if it was heard.
    #[inline(always)]
    pub(super) fn push_by_hand(
        &self,
        domain: DomainId,
        heard_by: BackendSet,
        ends_window: bool,
    ) -> Option<usize> {
        let depth = if heard_by.is_empty() || self.is_empty() {
            0
        } else {
            self.heard_in(domain)
        };
        self.push(|serial| {
            StackEntry::of_push(domain, heard_by, serial, depth as u16, ends_window)
        })?
        .depth()
    }

    /// How many of the domain's open ranges were heard.
    fn heard_in(&self, domain: DomainId) -> usize {
        self.read(|all| {
            let mut guards = 0;
            for entry in all.iter().rev().filter(|entry| entry.domain() == domain) {
                match entry.depth() {
                    Some(_) if entry.is_guard() => guards += 1,
                    Some(depth) => return depth + 1 + guards,
                    None => {}
                }
            }
            guards
        })
    }

    /// Counts a push for which there was no room.
    #[cold]
    pub(super) fn count_overflow(&self, domain: DomainId) {
        let above = self.newest(domain);
        self.overflow.with(|all| {
            if let Some(same) = all
                .iter_mut()
                .find(|it| (it.domain, it.above) == (domain, above))
            {
                same.count += 1;
                return;
            }
            let is_open = |entry| self.read(|entries| entries.contains(&entry));
            all.retain(|overflow| overflow.above.is_none_or(is_open));
            all.push(Overflow {
                domain,
                above,
                count: 1,
            });
        });
    }

    /// Removes the domain's newest range, unless it is a guard's or was only counted.
    pub(super) fn pop_by_hand(&self, domain: DomainId) -> Option<StackEntry> {
        let newest = self.newest(domain);
        let counted = self.overflow.with(|all| {
            let is_newest =
                |it: &&mut Overflow| (it.domain, it.above) == (domain, newest) && it.count > 0;
            all.iter_mut()
                .find(is_newest)
                .map(|overflow| overflow.count -= 1)
        });
        if counted.is_some() || newest?.is_guard() {
            return None;
        }
        self.remove_newest(domain)
    }

    /// Whether any push has been only counted.
    #[inline(always)]
    pub(super) fn has_overflowed(&self) -> bool {
        self.overflow.last().is_some()
    }

    #[inline(always)]
    pub(super) fn last(&self) -> Option<StackEntry> {
        self.entries.last()
    }

    #[inline(always)]
    pub(super) fn pop(&self) -> Option<StackEntry> {
        self.entries.pop()
    }

    /// Removes the guard's entry if that is the last, and is as it was made.
    #[inline(always)]
    pub(super) fn pop_guard(&self, token: GuardToken) -> Option<StackEntry> {
        let last = self.last().filter(|last| last.is_exactly(token))?;
        self.pop().and(Some(last))
    }

    /// Lends the entries, oldest first.
    pub(super) fn read<R>(&self, look: impl FnOnce(&[StackEntry]) -> R) -> R {
        self.entries.with(|all| look(all))
    }

    /// The id of the entry at position `at`, which has `token`.
    pub(super) fn id_at(&self, at: usize, token: GuardToken) -> Option<RangeId> {
        let (owner, id) = self.ids.with(|ids| *ids.get(at)?)?;
        (owner == token).then_some(id)
    }

    pub(super) fn set_id_at(&self, at: usize, token: GuardToken, id: RangeId) {
        self.ids.with(|ids| {
            while ids.len() <= at && ids.push(None) {}
            if let Some(place) = ids.get_mut(at) {
                *place = Some((token, id));
            }
        });
    }

    pub(super) fn holds(&self, token: GuardToken) -> bool {
        self.read(|all| all.iter().rev().any(|entry| entry.token() == token))
    }

    pub(super) fn newest(&self, domain: DomainId) -> Option<StackEntry> {
        self.read(|all| all.iter().rfind(|entry| entry.domain() == domain).copied())
    }

    pub(super) fn remove_newest(&self, domain: DomainId) -> Option<StackEntry> {
        self.entries.with(|all| {
            let at = all.iter().rposition(|entry| entry.domain() == domain)?;
            self.ids
                .with(|ids| (at < ids.len()).then(|| ids.remove(at)));
            Some(all.remove(at))
        })
    }

    #[cold]
    pub(super) fn make_last_unheard(&self) {
        if let Some(last) = self.entries.pop() {
            self.entries.push_if_room(last.unheard());
        }
    }

    /// Makes every open range an unheard one.
    pub(super) fn forget_backends(&self) {
        let forget = |entry: &mut StackEntry| *entry = entry.unheard();
        self.entries.with(|all| all.iter_mut().for_each(forget));
        self.overflow
            .with(|all| all.iter_mut().flat_map(|it| &mut it.above).for_each(forget));
    }

    pub(super) fn free(&self) {
        self.entries.free();
        self.overflow.free();
        self.ids.take();
    }
}

#[cfg(test)]
mod tests {
    use super::{BackendSet, DomainId, GuardToken, Serial, Stack};

    /// A push's serial number is zero after 2^27 ranges.
    #[test]
    fn a_guard_on_no_stack_closes_no_push() {
        for backends in [BackendSet::EMPTY, BackendSet::RECORDER] {
            let stack = Stack::new();
            stack.grow();
            stack.serial.set(Serial::new(1 << 27));
            stack.push_by_hand(DomainId(0), backends, false);
            assert_ne!(stack.last().unwrap().token(), GuardToken::NOTHING);
            assert!(stack.pop_by_hand(DomainId(0)).is_some());
            stack.free();
        }
    }
}
