//! Which words are in which files.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::thread;
use std::time::Duration;

use annotate::{annotate, scope};
use annotate_examples::is_planted;

#[derive(Default)]
pub(crate) struct Index {
    places: HashMap<String, Vec<Place>>,
    pub(crate) words: usize,
    pub(crate) files: usize,
}

/// How often a word is used in one file.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) file: usize,
    pub(crate) uses: usize,
}

// Each method gets a range, such as `Index::add`. Its own attribute overrides these keys.
#[annotate(domain = "index", category = "build")]
impl Index {
    /// A word is a run of letters and digits, in any case.
    #[annotate(color = "#76B900", payload = text.len())]
    pub(crate) fn add(&mut self, file: usize, text: &str) {
        let text = text.to_lowercase();
        let counts = scope!("count words", domain = "index", category = "build" => count(&text));
        for (word, uses) in counts {
            let places = self.places.entry(word.to_owned()).or_default();
            places.push(Place { file, uses });
            self.words += uses;
        }
        self.files += 1;
    }

    #[annotate(payload = other.files)]
    pub(crate) fn merge(&mut self, other: Self) {
        for (word, places) in other.places {
            self.places.entry(word).or_default().extend(places);
        }
        self.words += other.words;
        self.files += other.files;
    }

    /// The most used words, each with its number of uses.
    #[annotate(category = "query")]
    pub(crate) fn commonest(&self, how_many: usize) -> Vec<(&str, usize)> {
        let uses = |places: &[Place]| places.iter().map(|place| place.uses).sum();
        let words = self.places.iter();
        let mut words: Vec<_> = words.map(|(word, at)| (&**word, uses(at))).collect();
        words.sort_unstable_by_key(|&(word, uses)| (Reverse(uses), word));
        words.truncate(how_many);
        words
    }

    /// The files that have the word, from the one that uses it most.
    #[annotate(category = "query")]
    pub(crate) fn find(&self, word: &str) -> Vec<Place> {
        let places = self.places.get(&word.to_lowercase());
        let mut places = places.cloned().unwrap_or_default();
        places.sort_unstable_by_key(|place| (Reverse(place.uses), place.file));
        places
    }

    // Too short to be worth a range.
    #[annotate(skip)]
    pub(crate) fn distinct_words(&self) -> usize {
        self.places.len()
    }
}

fn count(text: &str) -> HashMap<&str, usize> {
    if is_planted("regression") {
        thread::sleep(Duration::from_millis(1));
    }
    let mut counts = HashMap::new();
    let words = text.split(|character: char| !character.is_alphanumeric());
    for word in words.filter(|word| !word.is_empty()) {
        *counts.entry(word).or_default() += 1;
    }
    counts
}
