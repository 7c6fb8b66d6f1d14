//! The handles of names that no label keeps. ITT takes a name only as a handle, and never frees one.

use super::client::{Client, NameHandle};
use crate::enabled::catalog::Cached;
use crate::enabled::sys::report;
use crate::types::intern::InternTable;
use crate::types::name::OTHER;
use annotate_trace::text::stable_hash;

const MAX_NAMES: usize = 1024;

pub(super) static DYNAMIC_NAMES: Names = Names::new("dynamic names");
pub(super) static FIELD_NAMES: Names = Names::new("names of fields");

/// The first [`MAX_NAMES`] names of one kind. Further ones share a handle.
pub(super) struct Names {
    kind: &'static str,
    /// Each name, after its hash.
    known: InternTable<(u64, Box<str>, Cached<NameHandle>), MAX_NAMES>,
    other: Cached<NameHandle>,
    full: report::Once,
}

impl Names {
    const fn new(kind: &'static str) -> Self {
        Self {
            kind,
            known: InternTable::new(),
            other: Cached::new(),
            full: report::Once::new(),
        }
    }

    pub(super) fn handle(&self, client: Client, text: &str) -> Option<NameHandle> {
        let hash = stable_hash(text);
        let found = self.known.intern(
            hash as usize,
            |(known_hash, known, _)| *known_hash == hash && **known == *text,
            |_| (hash, text.into(), Cached::new()),
        );
        if let Some((_, _, cached)) = found {
            return cached.get_or_ask_tool(|| client.create_name(text));
        }
        self.full.warn(format_args!(
            "itt: more than {MAX_NAMES} different {}: further ones are shown as {OTHER:?}",
            self.kind
        ));
        self.other.get_or_ask_tool(|| client.create_name(OTHER))
    }
}
