//! One thread's open push/pop ranges, heard or not.
//!
//! Each domain's stack is its entries in one shared list. Ranges nearly always close newest first
//! over all domains, so both ends of a range touch only the last entry.

use std::cell::Cell;

use super::gate::Verdict;
use crate::backend::Audience;
use crate::local::Local;
use crate::report;

const MAX_OPEN: usize = 65_536;
const FIRST_CAPACITY: usize = 64;

/// | Bits | A guard's | A push's |
/// |---|---|---|
/// | 0..7 | the backends that accepted it | the same |
/// | 7 | whether it ends the capture window | 0 |
/// | 8 | 1 | 0 |
/// | 9..20 | the domain's number | the same |
/// | 20.. | a serial number | 16 bits of depth, a serial number, then 1 |
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(super) struct Entry(u64);

impl Entry {
    const ENDS_WINDOW: u64 = 1 << Audience::BITS;
    const GUARD: u64 = Verdict::SETTLED as u64;
    const DOMAIN: u64 = (1 << Verdict::BITS) - (1 << Verdict::DOMAIN_SHIFT);
    const SERIAL_STEP: u64 = 1 << Verdict::BITS;
    /// Keeps a push's entry from being [`Token::NOTHING`] when its serial number comes round.
    const NOT_ZERO: u64 = 1 << 63;

    #[inline]
    pub(super) fn domain(self) -> u16 {
        ((self.0 & Self::DOMAIN) >> Verdict::DOMAIN_SHIFT) as u16
    }

    #[inline]
    pub(super) fn heard_by(self) -> Audience {
        Audience::from_low_bits(self.0)
    }

    #[inline]
    pub(super) fn ends_window(self) -> bool {
        self.0 & Self::ENDS_WINDOW != 0
    }

    /// The recorder alone heard it, and it ends no window.
    #[inline]
    pub(super) fn is_only_recorded(self) -> bool {
        self.0 as u8 == Audience::RECORDER.bits()
    }

    fn is_guard(self) -> bool {
        self.0 & Self::GUARD != 0
    }

    /// What `push` returned for it.
    pub(super) fn depth(self) -> Option<usize> {
        let depth = (self.0 >> Verdict::BITS) as u16;
        (!self.heard_by().is_empty()).then_some(depth.into())
    }

    #[inline]
    pub(super) fn token(self) -> Token {
        Token(self.0 & !0xff)
    }

    #[inline]
    pub(super) fn belongs_to(self, token: Token) -> bool {
        self.token() == token
    }
}

/// What a guard keeps: its entry without the low byte. So an entry that equals its token needs
/// nothing done at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(super) struct Token(u64);

impl Token {
    /// The token of a range that is on no stack. No entry belongs to it.
    pub(super) const NOTHING: Self = Self(0);

    #[inline]
    pub(super) fn domain(self) -> u16 {
        Entry(self.0).domain()
    }
}

/// Pushes beyond the limit are only counted, so that their pops close nothing else.
struct Excess {
    domain: u16,
    /// The domain's newest entry at the time. When that closes, they close with it.
    above: Option<Entry>,
    count: u64,
}

pub(super) struct Stack {
    entries: Local<Vec<Entry>>,
    serial: Cell<u64>,
    excess: Local<Vec<Excess>>,
}

impl Stack {
    pub(super) const fn new() -> Self {
        Self {
            entries: Local::new(Vec::new()),
            serial: Cell::new(0),
            excess: Local::new(Vec::new()),
        }
    }

    #[inline(always)]
    fn next_serial(&self) -> u64 {
        let serial = self.serial.get().wrapping_add(Entry::SERIAL_STEP);
        self.serial.set(serial);
        serial
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        // SAFETY: it calls nothing.
        unsafe {
            self.entries
                .with_in_place(|all| all.len() != all.capacity())
        }
    }

    /// Makes room for another entry, unless the limit is reached.
    #[cold]
    pub(super) fn grow(&self) -> bool {
        static FULL: report::Once = report::Once::new();
        let grew = self.entries.with(|all| {
            let more = all.len().max(FIRST_CAPACITY);
            all.len() < MAX_OPEN && all.try_reserve_exact(more).is_ok()
        });
        if !grew {
            FULL.warn(format_args!(
                "a thread has {MAX_OPEN} open ranges, and further ones are not heard: is a pop missing?"
            ));
        }
        grew
    }

    /// Adds the entry that `make` builds on a serial number, if there is room.
    #[inline(always)]
    fn push(&self, make: impl FnOnce(u64) -> u64) -> Option<Entry> {
        let push = |all: &mut Vec<Entry>| {
            (all.len() != all.capacity()).then(|| {
                let entry = Entry(make(self.next_serial()));
                all.push(entry);
                entry
            })
        };
        // SAFETY: a push within the capacity does not allocate, and every `make` is arithmetic.
        unsafe { self.entries.with_in_place(push) }
    }

    /// Adds a guard's entry, for a verdict that is settled and unheard.
    #[inline(always)]
    pub(super) fn push_unheard_guard(&self, verdict: Verdict) -> Option<Token> {
        let entry = self.push(|serial| serial | verdict.bits())?;
        Some(Token(entry.0))
    }

    #[inline(always)]
    pub(super) fn push_guard(&self, verdict: Verdict, ends_window: bool) -> Token {
        let low_bits = verdict.bits() | (Entry::ENDS_WINDOW * u64::from(ends_window));
        let entry = self.push(|serial| serial | low_bits);
        entry.map_or(Token::NOTHING, Entry::token)
    }

    /// Adds an entry for `pop` to close, and returns its depth if it was heard.
    pub(super) fn push_by_hand(&self, verdict: Verdict) -> Option<usize> {
        let fixed = Entry(verdict.bits() & !Entry::GUARD | Entry::NOT_ZERO);
        let depth = fixed.depth().map_or(0, |_| self.heard_in(fixed.domain()));
        self.push(|serial| serial << u16::BITS | (depth as u64) << Verdict::BITS | fixed.0)?
            .depth()
    }

    /// How many of the domain's open ranges were heard.
    fn heard_in(&self, domain: u16) -> usize {
        self.entries.with(|all| {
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
    pub(super) fn push_excess(&self, domain: u16) {
        let above = self.newest(domain);
        self.excess.with(|all| {
            if let Some(same) = all
                .iter_mut()
                .find(|e| (e.domain, e.above) == (domain, above))
            {
                same.count += 1;
                return;
            }
            let is_open = |entry| self.entries.with(|entries| entries.contains(&entry));
            all.retain(|excess| excess.above.is_none_or(is_open));
            all.push(Excess {
                domain,
                above,
                count: 1,
            });
        });
    }

    /// Removes the domain's newest range, unless it is a guard's or was only counted.
    pub(super) fn pop_by_hand(&self, domain: u16) -> Option<Entry> {
        let newest = self.newest(domain);
        let was_excess = self.excess.with(|all| {
            let is_newest =
                |e: &&mut Excess| (e.domain, e.above) == (domain, newest) && e.count > 0;
            all.iter_mut().find(is_newest).map(|e| e.count -= 1)
        });
        if was_excess.is_some() || newest?.is_guard() {
            return None;
        }
        self.remove_newest(domain)
    }

    /// Removes the last entry if `wanted` says so.
    #[inline(always)]
    fn pop_if(&self, wanted: impl FnOnce(Entry) -> bool) -> Option<Entry> {
        // SAFETY: a pop does not allocate, and every `wanted` is a comparison.
        unsafe {
            self.entries
                .with_in_place(|all| all.pop_if(|last| wanted(*last)))
        }
    }

    /// Removes the guard's entry if it is the last, and needs nothing done at its end.
    #[inline(always)]
    pub(super) fn pop_unheard_guard(&self, token: Token) -> bool {
        self.pop_if(|last| last.0 == token.0).is_some()
    }

    /// Removes the guard's entry if it is the last.
    #[inline(always)]
    pub(super) fn pop_guard(&self, token: Token) -> Option<Entry> {
        self.pop_if(|last| last.belongs_to(token))
    }

    pub(super) fn pop_any(&self) -> Option<Entry> {
        self.pop_if(|_| true)
    }

    pub(super) fn holds(&self, token: Token) -> bool {
        self.entries
            .with(|all| all.iter().rev().any(|entry| entry.belongs_to(token)))
    }

    /// Every token that it [`holds`](Self::holds).
    #[cfg(feature = "tracing")]
    pub(super) fn tokens(&self) -> std::collections::BTreeSet<Token> {
        self.entries
            .with(|all| all.iter().map(|entry| entry.token()).collect())
    }

    /// Adds an unheard guard's entry, in a domain whose number no real one has.
    #[cfg(feature = "tracing")]
    pub(super) fn push_marker(&self) -> Option<Token> {
        let entry = self.push(|serial| serial | Entry::GUARD | Entry::DOMAIN)?;
        Some(Token(entry.0))
    }

    /// Whether the ranges that would close with this guard's all pass the test.
    #[cfg(feature = "tracing")]
    pub(super) fn all_above(&self, token: Token, test: impl Fn(Entry) -> bool) -> bool {
        self.entries.with(|all| {
            let from_token = all.iter().skip_while(|entry| !entry.belongs_to(token));
            let mut above = from_token
                .skip(1)
                .filter(|entry| entry.domain() == token.domain());
            above.all(|entry| test(*entry))
        })
    }

    fn newest(&self, domain: u16) -> Option<Entry> {
        self.entries
            .with(|all| all.iter().rfind(|entry| entry.domain() == domain).copied())
    }

    pub(super) fn remove_newest(&self, domain: u16) -> Option<Entry> {
        self.entries.with(|all| {
            let at = all.iter().rposition(|entry| entry.domain() == domain)?;
            Some(all.remove(at))
        })
    }

    /// Makes every open range an unheard one.
    pub(super) fn forget_audiences(&self) {
        let forget = |entry: &mut Entry| entry.0 &= !u64::from(Audience::EVERYBODY.bits());
        self.entries.with(|all| all.iter_mut().for_each(forget));
        self.excess
            .with(|all| all.iter_mut().flat_map(|e| &mut e.above).for_each(forget));
    }

    pub(super) fn free(&self) {
        drop((self.entries.take(), self.excess.take()));
    }
}

#[cfg(test)]
mod tests {
    use super::{Audience, Entry, Stack, Token, Verdict};
    use crate::catalog::DomainInfo;

    /// A push's serial number is zero after 2^28 ranges.
    #[test]
    fn a_guard_on_no_stack_closes_no_push() {
        DomainInfo::named("any");
        let first_domain = DomainInfo::numbered(0).unwrap();
        for audience in [Audience::NOBODY, Audience::RECORDER] {
            let stack = Stack::new();
            stack.grow();
            stack.serial.set(((1 << 28) - 1) * Entry::SERIAL_STEP);
            stack.push_by_hand(Verdict::new(first_domain, audience));
            assert!(!stack.pop_unheard_guard(Token::NOTHING));
            assert!(stack.pop_guard(Token::NOTHING).is_none());
            assert!(stack.pop_by_hand(0).is_some());
            stack.free();
        }
    }
}
