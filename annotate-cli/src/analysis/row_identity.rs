//! Which rows of different runs or processes are the same thing.

use std::collections::{HashMap, HashSet};

use annotate_trace::device::DEVICE_SUFFIX;

use crate::names::{ADDRESS, plain_name};

/// What a row is paired by.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct RowKey {
    pub(crate) domain: String,
    /// A [plain name](plain_name).
    pub(crate) name: String,
    /// Empty if the domain and the name are enough, so that a function may move.
    pub(crate) module: String,
}

/// Knows the names that only their modules tell apart. Give it every side before asking for a key.
#[derive(Default)]
pub(crate) struct Pairing {
    ambiguous: HashSet<(String, String)>,
    /// The domains and plain names, such as that of `shard #2`, whose numbers are no steps'.
    numbered: HashSet<(String, String)>,
}

impl Pairing {
    /// The domain, name and module of each row of one side: a process, or all runs of one build.
    pub(crate) fn add_side<'a>(
        &mut self,
        rows: impl IntoIterator<Item = (&'a str, &'a str, &'a str)>,
    ) {
        let mut modules = HashMap::new();
        for (domain, name, module) in rows {
            let name = plain_name(name);
            if *modules.entry((domain, name.clone())).or_insert(module) != module {
                self.ambiguous
                    .insert((domain.to_owned(), name.into_owned()));
            }
        }
    }

    /// The domain, name and most calls by one process of each row of two sides. A number is no step's if its
    /// name is called several times, and both sides have the same numbers.
    pub(crate) fn keep_numbers(&mut self, sides: [&[(&str, &str, u64)]; 2]) {
        let mut kinds: HashMap<_, ([HashSet<&str>; 2], bool)> = HashMap::new();
        for (side, rows) in sides.into_iter().enumerate() {
            for &(domain, name, calls) in rows {
                let (names, repeats) = kinds.entry((domain, plain_name(name))).or_default();
                names[side].insert(name);
                *repeats |= calls > 1 && !name.contains(ADDRESS) && !name.ends_with(DEVICE_SUFFIX);
            }
        }
        let numbered = kinds
            .into_iter()
            .filter(|(_, ([old, new], repeats))| *repeats && old == new);
        self.numbered = numbered
            .map(|((domain, name), _)| (domain.to_owned(), name.into_owned()))
            .collect();
    }

    pub(crate) fn key(&self, domain: &str, name: &str, module: &str) -> RowKey {
        let pair = (domain.to_owned(), plain_name(name).into_owned());
        let is_numbered = self.numbered.contains(&pair);
        let is_ambiguous = self.ambiguous.contains(&pair);
        RowKey {
            domain: pair.0,
            name: if is_numbered { name.to_owned() } else { pair.1 },
            module: if is_ambiguous { module } else { "" }.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Pairing;

    #[test]
    fn a_module_counts_only_where_one_side_needs_it() {
        let mut pairing = Pairing::default();
        pairing.add_side([
            ("d", "parse", "json"),
            ("d", "parse", "xml"),
            ("d", "load", "old"),
            ("d", "shard #2", "read"),
            ("d", "shard #2", "write"),
        ]);
        pairing.keep_numbers([&[("d", "shard #2", 9)]; 2]);
        assert_ne!(
            pairing.key("d", "shard #2", "read"),
            pairing.key("d", "shard #2", "write")
        );
        pairing.add_side([("d", "parse", "json"), ("d", "load", "new")]);
        assert_ne!(
            pairing.key("d", "parse", "json"),
            pairing.key("d", "parse", "xml")
        );
        assert_eq!(
            pairing.key("d", "load", "old"),
            pairing.key("d", "load", "new")
        );
    }
}
