//! The one entry that all uses of a domain's name share.

use std::sync::atomic::{AtomicBool, Ordering};

use annotate_trace::model::DomainId;
use annotate_trace::text::stable_hash;

use super::cache::Cache;
use super::limits::{warn_of_too_many_domains, within_limit};
use crate::enabled::config;
use crate::enabled::sys::own_memory::keep;
use crate::enabled::sys::own_vec::keep_text;
use crate::enabled::sys::report;
use crate::types::intern::{AtomicRef, InternTable};
use crate::types::name::{DEFAULT_DOMAIN, MAX_DOMAINS, OTHER};

static DOMAINS: InternTable<DomainInfo, MAX_DOMAINS> = InternTable::new();
static OTHER_DOMAINS: AtomicRef<DomainInfo> = AtomicRef::new();

pub(crate) struct DomainInfo {
    pub(crate) name: &'static str,
    /// At most [`MAX_DOMAINS`], which is the id of [`OTHER`].
    pub(crate) id: DomainId,
    pub(crate) cache: Cache,
    is_enabled: AtomicBool,
    /// Whether `ANNOTATE_DOMAINS` has the last word on `is_enabled`.
    is_decided: bool,
}

impl DomainInfo {
    pub(crate) fn named(name: &str) -> &'static Self {
        let name = within_limit(name);
        let make = |number| keep(Self::new(keep_text(&[name]), number));
        DOMAINS
            .intern_kept(
                stable_hash(name) as usize,
                |domain| domain.name == name,
                make,
            )
            .unwrap_or_else(|| {
                warn_of_too_many_domains();
                OTHER_DOMAINS.get_or_init(|| keep(Self::new(OTHER, MAX_DOMAINS)))
            })
    }

    #[inline]
    pub(crate) fn with_id(id: DomainId) -> Option<&'static Self> {
        let listed = DOMAINS.get(id.index());
        listed.or_else(|| OTHER_DOMAINS.get())
    }

    /// The domains that the program has used so far.
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        (0..).map_while(|number| DOMAINS.get(number))
    }

    fn new(name: &'static str, number: usize) -> Self {
        let decision = config::get().domains.decide(name);
        if decision == Some(false) {
            report::log(format_args!("ANNOTATE_DOMAINS drops the domain {name:?}"));
        }
        Self {
            name,
            id: DomainId(number as u16),
            cache: Cache::new(),
            is_enabled: AtomicBool::new(decision.unwrap_or(true)),
            is_decided: decision.is_some(),
        }
    }

    pub(crate) fn is_default(&self) -> bool {
        self.name == DEFAULT_DOMAIN
    }

    #[inline]
    pub(crate) fn is_enabled(&self) -> bool {
        self.is_enabled.load(Ordering::Relaxed)
    }

    /// Returns whether the setting changed.
    pub(crate) fn set_enabled(&self, enabled: bool) -> bool {
        !self.is_decided && self.is_enabled.swap(enabled, Ordering::Relaxed) != enabled
    }

    /// A hash of something that has this name inside the domain.
    pub(super) fn hash_of(&self, name: &str) -> usize {
        stable_hash(name).wrapping_add(u64::from(self.id.0) * 61) as usize
    }
}
