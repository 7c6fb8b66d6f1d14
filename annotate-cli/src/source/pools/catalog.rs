//! The domains and labels of a process, made from those of its copies of the library.

use annotate_trace::list::grown_to;
use annotate_trace::model::{DomainId, LabelId, LabelInfo, SourceLocation};
use foldhash::HashMap;
use indexmap::IndexSet;

/// Labels that say the same are one: code that is in two modules, or is run again by `exec`, has one row.
#[derive(Clone, Default)]
pub(super) struct Catalog {
    pub(super) domains: IndexSet<String>,
    labels: Vec<LabelInfo>,
    /// Several, where a copy has several sites on one line.
    ids: HashMap<Description, Vec<LabelId>>,
    /// By copy, and then by its own label.
    of_copies: Vec<Vec<Option<LabelId>>>,
    /// By copy and the first of a description's ids: how many of those the copy has taken.
    taken: HashMap<(usize, LabelId), usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Description {
    domain: DomainId,
    name: Option<String>,
    category: Option<String>,
    source: Option<SourceLocation<String>>,
    is_poll: bool,
}

impl Catalog {
    #[inline]
    pub(super) fn get(&self, id: LabelId) -> &LabelInfo {
        &self.labels[id.index()]
    }

    /// The process's label for one of a copy's.
    #[inline]
    pub(super) fn translate(&mut self, copy: usize, own: &LabelInfo) -> &LabelInfo {
        let known = self
            .of_copies
            .get(copy)
            .and_then(|it| *it.get(own.id.index())?);
        let id = known.unwrap_or_else(|| self.add(copy, own));
        self.get(id)
    }

    #[cold]
    fn add(&mut self, copy: usize, own: &LabelInfo) -> LabelId {
        let (domain, _) = self.domains.insert_full(own.domain_name.clone());
        let domain = DomainId(domain.try_into().unwrap_or(u16::MAX));
        let description = Description {
            domain,
            name: own.name.clone(),
            category: own.category.clone(),
            source: own.source.clone(),
            is_poll: own.is_poll,
        };
        let (ids, new) = (
            self.ids.entry(description).or_default(),
            LabelId(self.labels.len() as u32),
        );
        let taken = self
            .taken
            .entry((copy, *ids.first().unwrap_or(&new)))
            .or_default();
        if *taken == ids.len() {
            ids.push(new);
            self.labels.push(LabelInfo {
                id: new,
                domain,
                ..own.clone()
            });
        }
        let id = ids[*taken];
        *taken += usize::from(own.source.is_some());
        *grown_to(grown_to(&mut self.of_copies, copy), own.id.index()).insert(id)
    }
}
