//! Labels for registered strings, which make their ranges as cheap to record as a static name's.

use annotate::__private::foreign::{Domain, Label};

use crate::strings::StringHandle;
use crate::table::Table;

/// Python registers every message, even one that it makes at run time. Beyond these two limits a
/// name is copied for each range instead, so that a pool of the default size has room for every label.
const MAX_LABELS: usize = 4096;
const MAX_NAME_BYTES: usize = 200;

struct Entry {
    key: u64,
    label: Label,
}

/// `None` beyond the limits. Both handles must be `NONE` or have been given out.
#[inline]
pub(crate) fn find(domain: Domain, name: StringHandle, category: StringHandle) -> Option<Label> {
    const HANDLE_BITS: u32 = 24;
    static LABELS: Table<Entry, { 2 * MAX_LABELS }> = Table::new();

    let key =
        (u64::from(domain.id()) << HANDLE_BITS | category.0 as u64) << HANDLE_BITS | name.0 as u64;
    let make = || {
        let name = name.text().filter(|name| name.len() <= MAX_NAME_BYTES)?;
        let label = domain.new_label(name, category.text());
        Some(Entry { key, label })
    };
    let (_, entry) = LABELS.find_or_add(key, |entry| entry.key == key, make)?;
    Some(entry.label)
}
