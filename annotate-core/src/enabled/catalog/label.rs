//! The part of an event that is the same at every call.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use annotate_trace::model::{LabelId, SourceLocation};

use super::cache::{Cache, Cached};
use super::category::{Category, MAX_CATEGORIES};
use super::domain::DomainInfo;
use super::limits::within_limit;
use crate::enabled::sys::own_memory::keep;
use crate::enabled::sys::own_vec::keep_text;
use crate::enabled::sys::report;
use crate::types::intern::{AtomicRef, InternTable};
use crate::types::name::MAX_DOMAINS;

const MAX_COUNTERS: usize = 4096;

/// What all the events of one site, or of one counter, have in common.
pub(crate) struct Label {
    pub(crate) domain: &'static DomainInfo,
    /// `None` when each event brings its own.
    pub(crate) name: Option<&'static str>,
    pub(crate) color: Option<u32>,
    pub(crate) category: Option<&'static Category>,
    pub(crate) source: Option<SourceLocation<&'static str>>,
    /// Whether its ranges are the single polls of an async range.
    pub(crate) is_poll: bool,
    /// The number by which this process's records refer to the label.
    pub(crate) id: Cached<LabelId>,
    /// For each kind of pool, where the label lies in one of them.
    pub(crate) in_pools: [AtomicU64; 3],
    pub(crate) cache: Cache,
    poll: AtomicRef<Label>,
    counter: AtomicRef<Label>,
    /// Whether `counter` stays empty, because there are too many counters.
    has_no_counter: AtomicBool,
}

impl Label {
    pub(crate) fn new(domain: &'static DomainInfo, name: Option<&'static str>) -> Self {
        Self {
            domain,
            name,
            color: None,
            category: None,
            source: None,
            is_poll: false,
            id: Cached::new(),
            in_pools: Default::default(),
            cache: Cache::new(),
            poll: AtomicRef::new(),
            counter: AtomicRef::new(),
            has_no_counter: AtomicBool::new(false),
        }
    }

    /// The label of events that have no site, and bring their own name.
    #[inline]
    pub(crate) fn unnamed(
        domain: &'static DomainInfo,
        category: Option<&'static str>,
    ) -> &'static Self {
        static BY_DOMAIN: [AtomicRef<Label>; MAX_DOMAINS + 1] =
            [const { AtomicRef::new() }; MAX_DOMAINS + 1];
        static BY_CATEGORY: [AtomicRef<Label>; MAX_CATEGORIES + 1] =
            [const { AtomicRef::new() }; MAX_CATEGORIES + 1];

        let category = category.and_then(|name| Category::named(domain, name));
        let cell = match category {
            Some(category) => &BY_CATEGORY[category.number as usize],
            None => &BY_DOMAIN[domain.id.index()],
        };
        cell.get_or_init(|| {
            keep(Self {
                category,
                ..Self::new(domain, None)
            })
        })
    }

    /// The label that every sample of one counter shares, wherever it is taken.
    pub(crate) fn of_counter(domain: &'static DomainInfo, name: &str) -> Option<&'static Self> {
        static COUNTERS: InternTable<Label, MAX_COUNTERS> = InternTable::new();
        static FULL: report::Once = report::Once::new();

        let name = within_limit(name);
        let found = COUNTERS.intern_kept(
            domain.hash_of(name),
            |label| label.domain.id == domain.id && label.name == Some(name),
            |_| keep(Self::new(domain, Some(keep_text(&[name])))),
        );
        if found.is_none() {
            FULL.warn(format_args!(
                "more than {MAX_COUNTERS} counters: further ones are not recorded"
            ));
        }
        found
    }

    /// The label of the counter that has this label's domain and name.
    pub(crate) fn as_counter(&self) -> Option<&'static Self> {
        if self.counter.get().is_none() && !self.has_no_counter.load(Ordering::Relaxed) {
            let counter = Self::of_counter(self.domain, self.name?);
            self.counter.replace(None, counter);
            self.has_no_counter
                .store(counter.is_none(), Ordering::Relaxed);
        }
        self.counter.get()
    }

    /// The label of the polls inside this label's ranges.
    pub(crate) fn as_poll(&self) -> &'static Self {
        self.poll.get_or_init(|| {
            keep(Self {
                color: self.color,
                category: self.category,
                source: self.source,
                is_poll: true,
                ..Self::new(self.domain, self.name)
            })
        })
    }
}
