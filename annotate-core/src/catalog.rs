//! What is known for good: domains, categories, and the fixed part of each kind of event.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::backend::Handles;
use crate::intern::{AtomicRef, Table, leak};
use crate::name::{DEFAULT_DOMAIN, MAX_DOMAINS, OTHER};
use crate::{config, report, text};

const MAX_CATEGORIES: usize = 4096;
const MAX_COUNTERS: usize = 4096;

static DOMAINS: Table<DomainInfo, MAX_DOMAINS> = Table::new();
static OTHER_DOMAINS: AtomicRef<DomainInfo> = AtomicRef::new();

pub(crate) struct DomainInfo {
    pub(crate) name: &'static str,
    /// Consecutive from 0, and at most [`MAX_DOMAINS`].
    pub(crate) number: u16,
    pub(crate) handles: Handles,
    enabled: AtomicBool,
    /// Whether `ANNOTATE_DOMAINS` has the last word on `enabled`.
    decided: bool,
    unnamed: AtomicRef<Label>,
}

impl DomainInfo {
    pub(crate) fn named(name: &'static str) -> &'static Self {
        let name = within_limit(name);
        DOMAINS
            .intern(0, |domain| domain.name == name, |n| Self::new(name, n))
            .unwrap_or_else(|| {
                too_many_domains();
                OTHER_DOMAINS.get_or_init(|| leak(Self::new(OTHER, MAX_DOMAINS)))
            })
    }

    #[inline]
    pub(crate) fn numbered(number: u16) -> Option<&'static Self> {
        let listed = DOMAINS.get(usize::from(number)).and_then(AtomicRef::get);
        listed.or_else(|| OTHER_DOMAINS.get())
    }

    /// Those that the program has used so far.
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        DOMAINS.iter().map_while(AtomicRef::get)
    }

    fn new(name: &'static str, number: usize) -> Self {
        let decision = config::get().domains.decide(name);
        if decision == Some(false) {
            report::log(format_args!("ANNOTATE_DOMAINS drops the domain {name:?}"));
        }
        Self {
            name,
            number: number as u16,
            handles: Handles::new(),
            enabled: AtomicBool::new(decision.unwrap_or(true)),
            decided: decision.is_some(),
            unnamed: AtomicRef::new(),
        }
    }

    pub(crate) fn is_default(&self) -> bool {
        self.name == DEFAULT_DOMAIN
    }

    #[inline]
    pub(crate) fn is_enabled(&self) -> bool {
        self.enabled.load(Ordering::Relaxed)
    }

    /// Returns whether the setting changed.
    pub(crate) fn set_enabled(&self, enabled: bool) -> bool {
        !self.decided && self.enabled.swap(enabled, Ordering::Relaxed) != enabled
    }

    /// The label of events that are made by hand, and bring their own name.
    #[inline]
    pub(crate) fn label(&'static self, category: Option<&'static str>) -> &'static Label {
        let category = category.and_then(|name| self.category(name));
        let cell = category.map_or(&self.unnamed, |category| &category.unnamed);
        cell.get_or_init(|| {
            leak(Label {
                category,
                ..Label::new(self, None)
            })
        })
    }

    pub(crate) fn category(&'static self, name: &'static str) -> Option<&'static Category> {
        static CATEGORIES: Table<Category, MAX_CATEGORIES> = Table::new();
        static FULL: report::Once = report::Once::new();

        let name = Some(within_limit(name)).filter(|name| !name.is_empty())?;
        let found = CATEGORIES.intern(
            self.hash_of(name),
            |category| category.domain == self.number && category.name == name,
            |number| Category {
                name,
                number: number as u32 + 1,
                handles: Handles::new(),
                domain: self.number,
                unnamed: AtomicRef::new(),
            },
        );
        if found.is_none() {
            FULL.warn(format_args!(
                "more than {MAX_CATEGORIES} categories: further ones are left off their ranges"
            ));
        }
        found
    }

    /// The label that every sample of one counter shares, wherever it is taken.
    pub(crate) fn counter(&'static self, name: &'static str) -> Option<&'static Label> {
        static COUNTERS: Table<Label, MAX_COUNTERS> = Table::new();
        static FULL: report::Once = report::Once::new();

        let name = within_limit(name);
        let found = COUNTERS.intern(
            self.hash_of(name),
            |label| label.domain.number == self.number && label.name == Some(name),
            |_| Label::new(self, Some(name)),
        );
        if found.is_none() {
            FULL.warn(format_args!(
                "more than {MAX_COUNTERS} counters: further ones are not recorded"
            ));
        }
        found
    }

    fn hash_of(&self, name: &str) -> usize {
        stable_hash(name.as_bytes()).wrapping_add(u64::from(self.number) * 61) as usize
    }
}

/// A named group of events inside one domain.
pub(crate) struct Category {
    pub(crate) name: &'static str,
    /// Unique in the process, and never 0.
    pub(crate) number: u32,
    pub(crate) handles: Handles,
    domain: u16,
    unnamed: AtomicRef<Label>,
}

/// What all the events of one site, or of one counter, have in common.
pub(crate) struct Label {
    pub(crate) domain: &'static DomainInfo,
    /// `None` when each event brings its own.
    pub(crate) name: Option<&'static str>,
    pub(crate) color: Option<u32>,
    pub(crate) category: Option<&'static Category>,
    pub(crate) source: Option<Source>,
    /// Whether its ranges are the single polls of an async range.
    pub(crate) is_poll: bool,
    pub(crate) handles: Handles,
    poll: AtomicRef<Label>,
    counter: AtomicRef<Label>,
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
            handles: Handles::new(),
            poll: AtomicRef::new(),
            counter: AtomicRef::new(),
        }
    }

    /// The counter of this label's domain and name.
    pub(crate) fn as_counter(&self) -> Option<&'static Self> {
        if self.counter.get().is_none() {
            self.counter.replace(None, self.domain.counter(self.name?)?);
        }
        self.counter.get()
    }

    /// The label of this one's polls.
    pub(crate) fn poll(&self) -> &'static Self {
        self.poll.get_or_init(|| {
            leak(Self {
                is_poll: true,
                handles: Handles::new(),
                poll: AtomicRef::new(),
                counter: AtomicRef::new(),
                ..*self
            })
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub(crate) module: &'static str,
    pub(crate) file: &'static str,
    pub(crate) line: u32,
}

/// Cuts `name` to the limit on users' text.
pub(crate) fn within_limit(name: &str) -> &str {
    if name.len() <= text::MAX_BYTES {
        return name;
    }
    name_too_long();
    text::cut(name, text::MAX_BYTES)
}

pub(crate) fn name_too_long() {
    static WARNING: report::Once = report::Once::new();
    let limit = text::MAX_BYTES;
    WARNING.warn(format_args!(
        "a name is longer than {limit} bytes: such names are cut there"
    ));
}

pub(crate) fn too_many_domains() {
    static WARNING: report::Once = report::Once::new();
    WARNING.warn(format_args!(
        "more than {MAX_DOMAINS} domains: further ones share the domain {OTHER:?}"
    ));
}

/// FNV-1a, which gives the same in every run and release.
pub(crate) fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
