//! The limits on names and domains, each with its one warning.

use crate::enabled::sys::report;
use crate::types::name::{MAX_DOMAINS, OTHER};
use crate::types::text::{self, MAX_BYTES};

/// Cuts `name` to the limit on users' text.
pub(crate) fn within_limit(name: &str) -> &str {
    if name.len() <= MAX_BYTES {
        return name;
    }
    warn_of_long_text();
    text::cut(name, MAX_BYTES)
}

pub(crate) fn warn_of_long_text() {
    static WARNING: report::Once = report::Once::new();
    WARNING.warn(format_args!(
        "a name or a field is longer than {MAX_BYTES} bytes: such texts are cut there"
    ));
}

pub(crate) fn warn_of_too_many_domains() {
    static WARNING: report::Once = report::Once::new();
    WARNING.warn(format_args!(
        "more than {MAX_DOMAINS} domains: further ones share the domain {OTHER:?}"
    ));
}
