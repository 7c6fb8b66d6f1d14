//! Named groups of events inside one domain.

use annotate_trace::model::DomainId;

use super::cache::Cache;
use super::domain::DomainInfo;
use super::limits::within_limit;
use crate::enabled::sys::own_memory::keep;
use crate::enabled::sys::own_vec::keep_text;
use crate::enabled::sys::report;
use crate::types::intern::InternTable;

pub(super) const MAX_CATEGORIES: usize = 4096;

pub(crate) struct Category {
    pub(crate) name: &'static str,
    /// Unique in the process, from 1 to [`MAX_CATEGORIES`].
    pub(crate) number: u32,
    pub(crate) cache: Cache,
    domain: DomainId,
}

impl Category {
    /// `None` for an empty name, and beyond the limit.
    pub(crate) fn named(domain: &DomainInfo, name: &str) -> Option<&'static Self> {
        static CATEGORIES: InternTable<Category, MAX_CATEGORIES> = InternTable::new();
        static FULL: report::Once = report::Once::new();

        if name.is_empty() {
            return None;
        }
        let name = within_limit(name);
        let found = CATEGORIES.intern_kept(
            domain.hash_of(name),
            |category| category.domain == domain.id && category.name == name,
            |number| {
                keep(Self {
                    name: keep_text(&[name]),
                    number: number as u32 + 1,
                    cache: Cache::new(),
                    domain: domain.id,
                })
            },
        );
        if found.is_none() {
            FULL.warn(format_args!(
                "more than {MAX_CATEGORIES} categories: further ones are left off their ranges"
            ));
        }
        found
    }
}
