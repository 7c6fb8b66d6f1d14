//! The facts and the parents of those ranges of a process that a later read cannot work out as it goes:
//! those with late facts, those with ids, and the ancestors of those.

use std::io;

use annotate_trace::model::{EventId, RangeId};

use super::facts::{Facts, ValueBytes};
use super::pages::{Pages, Store};

/// For each range: its facts with the kind of its parent, that parent, and the place of its value.
const NODE_WORDS: u64 = 3;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Parent {
    #[default]
    None,
    /// The range around it on its thread, by its beginning.
    Around(EventId),
    Named(RangeId),
}

#[derive(Default)]
pub(super) struct Lineage {
    /// By a range's beginning.
    nodes: Pages,
    /// By a range's id: 1 more than its beginning.
    beginnings: Pages,
    /// Each value's length and bytes, one after the other.
    values: Pages,
    value_words: u64,
}

impl Lineage {
    pub(super) fn set(
        &mut self,
        store: &Store,
        range: EventId,
        facts: &Facts,
        parent: Parent,
    ) -> io::Result<()> {
        let (kind, parent) = match parent {
            Parent::None => (1, 0),
            Parent::Around(EventId(around)) => (2, around),
            Parent::Named(RangeId(id)) => (3, id),
        };
        let value = facts
            .value
            .as_ref()
            .map_or(Ok(0), |it| self.add_value(store, it))?;
        let first = kind << 32 | u64::from(facts.known) << 16 | u64::from(facts.holds);
        let mut words = (range.0.wrapping_mul(NODE_WORDS)..).zip([first, parent, value]);
        words.try_for_each(|(at, word)| self.nodes.set(store, at, word))
    }

    pub(super) fn name(&mut self, store: &Store, id: RangeId, range: EventId) -> io::Result<()> {
        if self.beginnings.is_scattered() {
            return Err(io::Error::other(
                "the ranges' ids are too scattered to be ours",
            ));
        }
        self.beginnings.set(store, id.0, range.0 + 1)
    }

    #[inline]
    pub(super) fn get(
        &mut self,
        store: &Store,
        range: EventId,
    ) -> io::Result<Option<(Facts, Parent)>> {
        let at = range.0.wrapping_mul(NODE_WORDS);
        let first = self.nodes.get(store, at)?;
        let parent = match first >> 32 {
            0 => return Ok(None),
            1 => Parent::None,
            2 => Parent::Around(EventId(self.nodes.get(store, at + 1)?)),
            _ => Parent::Named(RangeId(self.nodes.get(store, at + 1)?)),
        };
        let value = self.nodes.get(store, at + 2)?;
        let facts = Facts {
            known: (first >> 16) as u16,
            holds: first as u16,
            value: (value > 0).then(|| self.value(store, value)).transpose()?,
        };
        Ok(Some((facts, parent)))
    }

    /// Those of a parent, with all that it inherits. Each ancestor keeps the result, so that no chain is
    /// followed twice, and a circle in a damaged file ends.
    pub(super) fn facts_of(&mut self, store: &Store, mut next: Parent) -> io::Result<Facts> {
        let (mut chain, mut facts) = (Vec::new(), Facts::default());
        while let Some(range) = self.beginning_of(store, next)?
            && let Some((own, parent)) = self.get(store, range)?
        {
            if parent == Parent::None {
                facts = own;
                break;
            }
            self.set(store, range, &own, Parent::None)?;
            chain.push((range, own));
            next = parent;
        }
        for (range, own) in chain.into_iter().rev() {
            facts = own.under(&facts);
            self.set(store, range, &facts, Parent::None)?;
        }
        Ok(facts)
    }

    pub(super) fn put_away(&mut self, store: &Store) -> io::Result<()> {
        let all = [&mut self.nodes, &mut self.beginnings, &mut self.values];
        all.into_iter().try_for_each(|it| it.put_all_away(store))
    }

    fn beginning_of(&mut self, store: &Store, parent: Parent) -> io::Result<Option<EventId>> {
        Ok(match parent {
            Parent::None => None,
            Parent::Around(range) => Some(range),
            Parent::Named(id) => self
                .beginnings
                .get(store, id.0)?
                .checked_sub(1)
                .map(EventId),
        })
    }

    /// Returns its place, which is never 0.
    fn add_value(&mut self, store: &Store, bytes: &[u8]) -> io::Result<u64> {
        let place = self.value_words + 1;
        let words = bytes
            .chunks(size_of::<u64>())
            .map(|chunk| chunk.iter().rfold(0, |word, &it| word << 8 | u64::from(it)));
        for word in [bytes.len() as u64].into_iter().chain(words) {
            self.value_words += 1;
            self.values.set(store, self.value_words, word)?;
        }
        Ok(place)
    }

    fn value(&mut self, store: &Store, mut place: u64) -> io::Result<ValueBytes> {
        let length = self.values.get(store, place)? as usize;
        let mut bytes = ValueBytes::new();
        while bytes.len() < length {
            place += 1;
            bytes.extend(self.values.get(store, place)?.to_le_bytes());
        }
        bytes.truncate(length);
        Ok(bytes)
    }
}
