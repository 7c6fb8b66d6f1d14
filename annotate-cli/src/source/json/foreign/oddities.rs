//! What is left out of another profiler's file or is doubtful in it, and the notes that say so.

use indexmap::{IndexMap, IndexSet};

use super::item::{Item, Text, Texts};
use crate::present::some_of;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Oddity {
    StrayEnd,
    LostEnd,
    AtTimeZero,
    OutOfTime,
    HoldsKernels,
    CrossesMany,
}

impl Oddity {
    fn words(self) -> &'static str {
        match self {
            Self::StrayEnd => "ends that have no beginning are left out",
            Self::LostEnd => {
                "ranges that never ended, though the one around them did, are left out"
            }
            Self::AtTimeZero => "events at time 0, long before all others, are left out",
            Self::OutOfTime => "events whose times are out of range are left out",
            Self::HoldsKernels => {
                "kernels that outlast a later kernel of their stream may have wrong lengths"
            }
            Self::CrossesMany => {
                "the self times and parents of ranges that cross very many others are left out"
            }
        }
    }
}

/// For each kind: how many there are, and their names.
#[derive(Default)]
pub(super) struct Oddities(IndexMap<Oddity, (u64, IndexSet<Text>)>);

impl Oddities {
    pub(super) fn add(&mut self, oddity: Oddity, item: &Item) {
        let (count, names) = self.0.entry(oddity).or_default();
        *count += 1;
        names.insert(item.name);
    }

    /// The notes on those that were added since the last call.
    pub(super) fn take_notes(&mut self, texts: &Texts) -> Vec<String> {
        const SHOWN_CHARACTERS: usize = 60;
        let notes = self.0.drain(..).map(|(oddity, (count, names))| {
            let names = names.iter().map(|&name| &texts[name]);
            let names = names.filter(|name| !name.is_empty());
            let names = Vec::from_iter(names.map(|name| format!("\"{name:.SHOWN_CHARACTERS$}\"")));
            match names.is_empty() {
                true => format!("{} ({count})", oddity.words()),
                false => format!("{} ({count}: {})", oddity.words(), some_of(&names)),
            }
        });
        notes.collect()
    }
}
