//! The NAME of a command line, and the names nearest to one that matches nothing.

use std::collections::BTreeSet;

use anyhow::anyhow;

use super::row_identity::plain_name;

/// Whether `name` is `pattern`, is that with a step's number, or begins as a pattern that ends with `*` does.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    (name.starts_with(pattern) && (name == pattern || plain_name(name) == pattern))
        || pattern
            .strip_suffix('*')
            .is_some_and(|start| name.starts_with(start))
}

/// The error for a pattern that matches none of `names`.
pub(crate) fn no_match<'a>(
    pattern: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> anyhow::Error {
    const SHOWN: usize = 5;
    /// The comparison takes quadratic time.
    const COMPARED_CHARACTERS: usize = 100;
    let comparable =
        |name: &str| String::from_iter(name.to_lowercase().chars().take(COMPARED_CHARACTERS));
    let wanted = comparable(pattern.trim_end_matches('*'));
    let likeness = |name: &str| {
        let name = comparable(name);
        let last_segment = name.rsplit("::").next().unwrap_or_default();
        let spelling =
            [&*name, last_segment].map(|it| strsim::normalized_damerau_levenshtein(&wanted, it));
        spelling[0].max(spelling[1]) + f64::from(name.contains(&wanted))
    };
    let mut names = Vec::from_iter(
        BTreeSet::from_iter(names)
            .into_iter()
            .map(|name| (likeness(name), name)),
    );
    names.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest = Vec::from_iter(
        names
            .iter()
            .take(SHOWN)
            .map(|(_, name)| format!("\"{name}\"")),
    );
    match nearest.is_empty() {
        true => anyhow!("no range is called \"{pattern}\": there are no ranges at all"),
        false => anyhow!(
            "no range is called \"{pattern}\"; the nearest names are {}",
            nearest.join(", ")
        ),
    }
}
