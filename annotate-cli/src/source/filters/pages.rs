//! Sparse arrays of words that outgrow memory. They are used nearly in order, so few pages are at hand.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Mutex;

use foldhash::HashMap;
use tempfile::SpooledTempFile;

use crate::source::lock::lock;

const PAGE_WORDS: u64 = 4096;
const PAGES_AT_HAND: usize = 61;
/// A smaller store needs no temporary file.
const BYTES_IN_MEMORY: usize = 4 << 20;
/// An array has at most so many more pages than one for each 64 words that were set.
const SPARE_PAGES: u64 = 4096;

/// Where the pages of all arrays lie.
pub(in crate::source) struct Store(Mutex<SpooledTempFile>);

impl Default for Store {
    fn default() -> Self {
        Self(Mutex::new(SpooledTempFile::new(BYTES_IN_MEMORY)))
    }
}

/// A word that was never set is 0.
#[derive(Default)]
pub(super) struct Pages {
    /// By a page's number: its offset in the store, once it has been put away.
    places: HashMap<u64, u64>,
    at_hand: Vec<Option<Page>>,
    words_set: u64,
}

struct Page {
    number: u64,
    is_changed: bool,
    words: Vec<u64>,
}

impl Pages {
    #[inline]
    pub(super) fn get(&mut self, store: &Store, at: u64) -> io::Result<u64> {
        if self.words_set == 0 {
            return Ok(0);
        }
        Ok(self.page(store, at / PAGE_WORDS)?.words[(at % PAGE_WORDS) as usize])
    }

    pub(super) fn set(&mut self, store: &Store, at: u64, word: u64) -> io::Result<()> {
        self.words_set += 1;
        let page = self.page(store, at / PAGE_WORDS)?;
        (page.words[(at % PAGE_WORDS) as usize], page.is_changed) = (word, true);
        Ok(())
    }

    /// Whether it takes far more room than its words would.
    pub(super) fn is_scattered(&self) -> bool {
        self.places.len() as u64 > SPARE_PAGES + self.words_set / 64
    }

    /// Frees its memory.
    pub(super) fn put_all_away(&mut self, store: &Store) -> io::Result<()> {
        let mut pages = std::mem::take(&mut self.at_hand).into_iter().flatten();
        pages.try_for_each(|page| self.put_away(store, &page))
    }

    #[inline]
    fn page(&mut self, store: &Store, number: u64) -> io::Result<&mut Page> {
        let slot = (number % PAGES_AT_HAND as u64) as usize;
        if self
            .at_hand
            .get(slot)
            .and_then(Option::as_ref)
            .is_none_or(|it| it.number != number)
        {
            self.fetch(store, slot, number)?;
        }
        Ok(self.at_hand[slot].as_mut().expect("it has been fetched"))
    }

    #[cold]
    fn fetch(&mut self, store: &Store, slot: usize, number: u64) -> io::Result<()> {
        self.at_hand.resize_with(PAGES_AT_HAND, || None);
        if let Some(older) = self.at_hand[slot].take() {
            self.put_away(store, &older)?;
        }
        let mut words = vec![0; PAGE_WORDS as usize];
        if let Some(&place) = self.places.get(&number) {
            let mut file = lock(&store.0);
            file.seek(SeekFrom::Start(place))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut words))?;
        }
        self.at_hand[slot] = Some(Page {
            number,
            is_changed: false,
            words,
        });
        Ok(())
    }

    fn put_away(&mut self, store: &Store, page: &Page) -> io::Result<()> {
        if !page.is_changed {
            return Ok(());
        }
        let mut file = lock(&store.0);
        let place = self.places.get(&page.number);
        let place = file.seek(place.map_or(SeekFrom::End(0), |&it| SeekFrom::Start(it)))?;
        self.places.insert(page.number, place);
        file.write_all(bytemuck::cast_slice(&page.words))
    }
}

#[cfg(test)]
mod tests {
    use super::{Pages, Store};

    #[test]
    fn words_come_back_from_the_disk() {
        let (store, mut pages) = (Store::default(), Pages::default());
        let places = || (0..3000).map(|it| it * 7919 % 3000 * 500 + ((it % 2) << 45));
        places().for_each(|at| pages.set(&store, at, at + 1).unwrap());
        pages.put_all_away(&store).unwrap();
        assert!(store.0.lock().unwrap().is_rolled());
        assert!(places().all(|at| pages.get(&store, at).unwrap() == at + 1));
        assert_eq!(pages.get(&store, 1).unwrap(), 0);
    }
}
