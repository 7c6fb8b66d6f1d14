//! A bound on the distinct texts that MSPTI is given, since it never frees one.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use annotate_trace::text::stable_hash;

use crate::enabled::sys::report;

const MAX_TEXTS: usize = 30_000;

/// More than twice [`MAX_TEXTS`], so a search soon meets an empty slot.
const SLOTS: usize = 1 << 16;

/// What ranges may spend, or what marks may. A field that differs in every call costs no range its name.
pub(super) struct Quotas {
    /// For dynamic names. Static ones are as few as their sites, and need no bound.
    pub(super) names: Quota,
    /// For texts with fields, or with a sample's value.
    pub(super) details: Quota,
}

impl Quotas {
    pub(super) fn new(is_bounded: bool) -> Self {
        let slots = if is_bounded { SLOTS } else { 0 };
        let quota = || Quota {
            fingerprints: (0..slots).map(|_| AtomicU32::new(0)).collect(),
            spent: AtomicUsize::new(0),
        };
        Self {
            names: quota(),
            details: quota(),
        }
    }
}

/// Every access is relaxed: a race only lets a few more texts through.
pub(super) struct Quota {
    /// A hash table of the texts that the tool has kept, with 0 for none. Empty if there is no bound.
    fingerprints: Box<[AtomicU32]>,
    spent: AtomicUsize,
}

impl Quota {
    /// Calls `send`, which returns whether the tool kept the text. Returns `false` instead if the
    /// text is new and the quota is spent.
    pub(super) fn offer(&self, text: &CStr, send: &mut dyn FnMut(&CStr) -> bool) -> bool {
        if self.fingerprints.is_empty() {
            send(text);
            return true;
        }
        let hash = stable_hash(&text.to_string_lossy());
        let fingerprint = (hash >> 32) as u32 | 1;
        let slots = || {
            (0..SLOTS).map(|step| &self.fingerprints[(hash as usize).wrapping_add(step) % SLOTS])
        };
        let is_new = !slots()
            .map(|slot| slot.load(Ordering::Relaxed))
            .take_while(|&held| held != 0)
            .any(|held| held == fingerprint);
        if is_new && self.spent.load(Ordering::Relaxed) >= MAX_TEXTS {
            warn_of_spent_quota();
            return false;
        }
        if send(text) && is_new {
            let claim = |slot: &AtomicU32| {
                slot.compare_exchange(0, fingerprint, Ordering::Relaxed, Ordering::Relaxed)
            };
            let claimed = slots()
                .map(claim)
                .find(|it| it.is_ok() || *it == Err(fingerprint));
            if claimed == Some(Ok(0)) {
                self.spent.fetch_add(1, Ordering::Relaxed);
            }
        }
        true
    }
}

fn warn_of_spent_quota() {
    static WARNING: report::Once = report::Once::new();
    WARNING.warn(format_args!(
        "MSPTI never frees a text, and has been given {MAX_TEXTS} different ones: \
         it gets no further new fields, values or dynamic names of that kind"
    ));
}
