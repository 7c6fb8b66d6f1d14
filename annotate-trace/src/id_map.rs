//! A map from the number of an event, a range or a clock.
//!
//! Each kind of `HashMap` adds about 4 kB to a program. These maps all share one kind, which gives
//! the place of each value in a list.

use std::collections::{HashMap, TryReserveError};

#[derive(Clone, Debug)]
pub(crate) struct IdMap<V> {
    places: Places,
    entries: Vec<(u64, V)>,
}

/// The part that is the same for every type of value, and so is compiled once.
#[derive(Clone, Debug, Default)]
struct Places(HashMap<u64, usize>);

impl Places {
    #[inline(never)]
    fn get(&self, id: u64) -> Option<usize> {
        self.0.get(&id).copied()
    }

    /// The id's place, which becomes `next` if it has none.
    #[inline(never)]
    fn get_or(&mut self, id: u64, next: usize) -> usize {
        *self.0.entry(id).or_insert(next)
    }

    /// Gives the place of `id` to `last`, and returns it.
    #[inline(never)]
    fn swap_remove(&mut self, id: u64, last: u64) -> Option<usize> {
        let place = self.0.remove(&id)?;
        if last != id {
            *self.0.get_mut(&last)? = place;
        }
        Some(place)
    }
}

impl<V> Default for IdMap<V> {
    fn default() -> Self {
        Self {
            places: Places::default(),
            entries: Vec::new(),
        }
    }
}

impl<V> IdMap<V> {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// In no useful order.
    pub(crate) fn entries(&self) -> &[(u64, V)] {
        &self.entries
    }

    pub(crate) fn get(&self, id: u64) -> Option<&V> {
        Some(&self.entries[self.places.get(id)?].1)
    }

    pub(crate) fn get_mut(&mut self, id: u64) -> Option<&mut V> {
        Some(&mut self.entries[self.places.get(id)?].1)
    }

    pub(crate) fn get_or_default(&mut self, id: u64) -> &mut V
    where
        V: Default,
    {
        let place = self.places.get_or(id, self.len());
        if place == self.len() {
            self.entries.push((id, V::default()));
        }
        &mut self.entries[place].1
    }

    /// Sets aside the memory for one more entry.
    pub(crate) fn try_reserve(&mut self) -> Result<(), TryReserveError> {
        self.places.0.try_reserve(1)?;
        self.entries.try_reserve(1)
    }

    pub(crate) fn insert(&mut self, id: u64, value: V) {
        let place = self.places.get_or(id, self.len());
        match self.entries.get_mut(place) {
            Some(entry) => entry.1 = value,
            None => self.entries.push((id, value)),
        }
    }

    pub(crate) fn remove(&mut self, id: u64) -> Option<V> {
        let place = self.places.swap_remove(id, self.entries.last()?.0)?;
        Some(self.entries.swap_remove(place).1)
    }
}

#[cfg(test)]
mod tests {
    use super::{HashMap, IdMap};

    #[test]
    fn holds_what_a_hash_map_holds() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ours, mut standard) = (IdMap::default(), HashMap::new());
        for step in 0..5000 {
            let id = random.u64(..40);
            match random.u8(..3) {
                0 => assert_eq!(ours.remove(id), standard.remove(&id)),
                1 => assert_eq!(ours.get_or_default(id), standard.entry(id).or_default()),
                _ => {
                    ours.insert(id, step);
                    standard.insert(id, step);
                }
            }
            assert_eq!(ours.get(id), standard.get(&id));
            assert_eq!(HashMap::from_iter(ours.entries().to_vec()), standard);
        }
    }
}
