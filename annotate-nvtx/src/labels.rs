//! Labels for registered strings, which make their ranges as cheap to record as a static name's.

use annotate::__private::foreign::{Domain, Label};

use crate::strings::StringHandle;
use crate::table::Table;

/// Python registers every message, even one that it makes at run time. Beyond these two limits a
/// name is copied for each range instead, so that a pool of the default size has room for every label.
const MAX_LABELS: usize = 4096;
const MAX_NAME_BYTES: usize = 200;

struct Entry {
    /// Its domain's id, its name and its category's.
    key: (u16, StringHandle, StringHandle),
    label: Label,
}

/// `None` beyond the limits, and for a handle that has no text.
#[inline(always)]
pub(crate) fn find(domain: Domain, name: StringHandle, category: StringHandle) -> Option<Label> {
    static LABELS: Table<Entry, { 2 * MAX_LABELS }> = Table::new();

    let key = (domain.id(), name, category);
    let hash = name.0 as u64 ^ ((category.0 as u64) << 24) ^ (u64::from(domain.id()) << 48);
    let make = move || {
        let name = name.text().filter(|name| name.len() <= MAX_NAME_BYTES)?;
        let label = domain.new_label(name, category.text());
        Some(Entry { key, label })
    };
    let (_, entry) = LABELS.find_or_add(hash, |entry| entry.key == key, make)?;
    Some(entry.label)
}
