//! Which rows of different runs or processes are the same thing.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use annotate_trace::device::DEVICE_SUFFIX;

const ADDRESS: &str = " at 0x";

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

/// A name without what differs from call to call or from run to run: a step's number, as in
/// `ProfilerStep#12`, and the address in Python's `<… at 0x7f3a10>`.
pub(crate) fn plain_name(name: &str) -> Cow<'_, str> {
    let on_host = name.trim_end_matches(DEVICE_SUFFIX);
    if on_host.len() < name.len() {
        return [&plain_name(on_host), &name[on_host.len()..]]
            .concat()
            .into();
    }
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let name = match name.rsplit_once('#') {
        Some((step, number)) if is_number(number) && !step.trim().is_empty() => step.trim_end(),
        _ => name,
    };
    let Some((before, after)) = name.split_once(ADDRESS) else {
        return name.into();
    };
    let rests = after.split(ADDRESS);
    let rests = rests.map(|rest| rest.trim_start_matches(|it: char| it.is_ascii_hexdigit()));
    String::from_iter([before].into_iter().chain(rests)).into()
}

#[cfg(test)]
mod tests {
    use super::{Pairing, plain_name};

    #[test]
    fn numbers_of_steps_and_addresses_are_no_part_of_a_name() {
        for (name, plain) in [
            ("ProfilerStep#12", "ProfilerStep"),
            ("step #3", "step"),
            ("Optimizer.step#SGD.step", "Optimizer.step#SGD.step"),
            ("#12", "#12"),
            (
                "<method append of list object at 0x7f3a10>",
                "<method append of list object>",
            ),
        ] {
            assert_eq!(plain_name(name), plain);
        }
    }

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
