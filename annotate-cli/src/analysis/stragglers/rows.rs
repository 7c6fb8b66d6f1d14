//! One number for each row that is the same thing in all processes.

use std::sync::Arc;

use annotate_trace::summary::POLL_SUFFIX;
use indexmap::IndexSet;

use crate::analysis::ranges::{Range, Site};
use crate::analysis::row_identity::{Pairing, RowKey};
use crate::names::plain_name;

pub(crate) type RowId = usize;

/// A row as one process knows it: its key, with the module whether that is needed or not.
pub(super) fn own_key(domain: &str, name: &str, module: &str) -> RowKey {
    RowKey {
        domain: domain.to_owned(),
        name: plain_name(name).into_owned(),
        module: module.to_owned(),
    }
}

#[derive(Default)]
pub(crate) struct Rows {
    pairing: Pairing,
    own_keys: IndexSet<RowKey>,
    /// For each of `own_keys`, once they are paired.
    ids: Vec<RowId>,
    paired: IndexSet<RowKey>,
}

impl Rows {
    /// Takes in the rows of one process. Each gets a number that [`Self::pair`] turns into its id.
    pub(super) fn add(&mut self, keys: Vec<RowKey>) -> Vec<usize> {
        let side = keys.iter().map(|it| (&*it.domain, &*it.name, &*it.module));
        self.pairing.add_side(side);
        let numbers = keys.into_iter().map(|key| self.own_keys.insert_full(key).0);
        numbers.collect()
    }

    pub(super) fn pair(&mut self) -> &[RowId] {
        for own in &self.own_keys {
            let key = self.pairing.key(&own.domain, &own.name, &own.module);
            self.ids.push(self.paired.insert_full(key).0);
        }
        &self.ids
    }

    pub(super) fn id(&self, own: &RowKey) -> Option<RowId> {
        Some(self.ids[self.own_keys.get_index_of(own)?])
    }

    pub(crate) fn key(&self, row: RowId) -> &RowKey {
        &self.paired[row]
    }
}

/// Remembers what recent sites stand for, since making a key takes longer than reading a range.
pub(super) struct SiteCache<T>(Vec<Option<(Arc<Site>, T)>>);

impl<T: Copy> SiteCache<T> {
    const SITES: usize = 509;

    pub(super) fn new() -> Self {
        Self(vec![None; 2 * Self::SITES])
    }

    pub(super) fn get(&mut self, range: &Range, find: impl FnOnce(RowKey) -> T) -> T {
        let site = &range.site;
        let at = Arc::as_ptr(site).addr() % Self::SITES;
        match &mut self.0[2 * at + usize::from(range.is_poll)] {
            Some((known, value)) if Arc::ptr_eq(known, site) => *value,
            slot => {
                let mut key = own_key(&site.domain, &site.name, &site.source.module);
                if range.is_poll {
                    key.name += POLL_SUFFIX;
                }
                slot.insert((Arc::clone(site), find(key))).1
            }
        }
    }
}
