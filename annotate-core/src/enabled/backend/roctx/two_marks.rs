//! A start/end range as a mark at either end, for a tool that pairs a stop by thread and order.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::api::Api;
use crate::enabled::backend::BackendEvent;
use crate::enabled::catalog::Label;
use crate::enabled::sys::fork::{PerProcess, lock};

/// The dynamic name of each open range, for the mark at its end.
fn dynamic_names() -> MutexGuard<'static, BTreeMap<u64, String>> {
    static NAMES: PerProcess<Mutex<BTreeMap<u64, String>>> = PerProcess::new();
    lock(NAMES.get_or_init(|_| Mutex::default()))
}

/// Returns the id for [`end`].
pub(super) fn start(api: &Api, range: &BackendEvent<'_>) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);

    api.mark(range.label.domain, range.name, " (start)");
    let range_id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    if range.label.name.is_none() {
        dynamic_names().insert(range_id, range.name.to_owned());
    }
    range_id
}

pub(super) fn end(api: &Api, label: &Label, range_id: u64) {
    let dynamic_name = || dynamic_names().remove(&range_id).unwrap_or_default().into();
    let name = label.name.map_or_else(dynamic_name, Cow::Borrowed);
    api.mark(label.domain, &name, " (end)");
}
