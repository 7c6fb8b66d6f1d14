//! The names of categories, which each domain numbers for itself.

use std::sync::atomic::{AtomicUsize, Ordering};

use annotate::__private::foreign::{Domain, Warning};

use crate::strings::StringHandle;
use crate::table::Table;

const MAX_CATEGORIES: usize = 4096;

struct Category {
    key: u64,
    /// A [`StringHandle`]. Its release and acquire order the string before its use.
    name: AtomicUsize,
}

pub(crate) fn set_name(domain: Domain, number: u32, name: &str) {
    if let Some(category) = find(domain, number) {
        let name = StringHandle::register(name);
        category.name.store(name.0, Ordering::Release);
    }
}

/// A category is called by its number until it is given a name.
#[inline]
pub(crate) fn name(domain: Domain, number: u32) -> StringHandle {
    find(domain, number).map_or(StringHandle::NONE, |category| {
        StringHandle(category.name.load(Ordering::Acquire))
    })
}

/// `None` for 0, which stands for no category, and beyond the limit.
#[inline]
fn find(domain: Domain, number: u32) -> Option<&'static Category> {
    static CATEGORIES: Table<Category, { 2 * MAX_CATEGORIES }> = Table::new();
    static FULL: Warning = Warning::new();

    if number == 0 {
        return None;
    }
    let key = u64::from(domain.id()) << u32::BITS | u64::from(number);
    let make = || {
        let name = StringHandle::register(&number.to_string()).0.into();
        Some(Category { key, name })
    };
    let found = CATEGORIES.find_or_add(key, |category| category.key == key, make);
    if found.is_none() {
        FULL.warn(format_args!(
            "more than {MAX_CATEGORIES} NVTX categories: further ones are left off their ranges"
        ));
    }
    Some(found?.1)
}
