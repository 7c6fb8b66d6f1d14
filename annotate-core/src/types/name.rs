//! How sites and domains are named.

/// The domain of a range that names none. It is each vendor's own default domain.
pub(crate) const DEFAULT_DOMAIN: &str = "default";

/// Stands for every domain, or summary row, beyond the limit on their number.
pub(crate) const OTHER: &str = "(other)";

pub(crate) const MAX_DOMAINS: usize = 1024;

/// What a macro knows of a range's name.
#[derive(Clone, Copy, Debug)]
pub enum Name {
    /// The whole name.
    Fixed(&'static str),
    /// A prefix and a function, to be joined with `::`.
    Member(&'static str, &'static str),
    /// A function that may be a method, and the `type_name` of an item declared inside it.
    Function(&'static str, fn() -> &'static str),
    /// Each call gives its own.
    Dynamic,
}

/// Fails the build when a site's constant domain is empty.
pub(crate) const fn check_domain(domain: &str) {
    assert!(
        !domain.is_empty(),
        "the domain is empty: give it a name, or leave `domain` out"
    );
}
