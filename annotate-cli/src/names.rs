//! The NAME of a command line, and the names nearest to one that matches nothing.

use std::borrow::Cow;
use std::collections::BTreeSet;

use annotate_trace::device::DEVICE_SUFFIX;
use annotate_trace::model::TraceEvent;
use annotate_trace::summary::POLL_SUFFIX;
use anyhow::anyhow;

pub(crate) const ADDRESS: &str = " at 0x";

/// A name without what differs from call to call or from run to run: a step's number, as in
/// `ProfilerStep#12`, and the address in Python's `<… at 0x7f3a10>`.
pub(crate) fn plain_name(name: &str) -> Cow<'_, str> {
    let on_host = name.trim_end_matches(DEVICE_SUFFIX);
    if on_host.len() < name.len() {
        return [&plain_name(on_host), &name[on_host.len()..]]
            .concat()
            .into();
    }
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let name = match name.rsplit_once('#') {
        Some((step, number)) if is_number(number) && !step.trim().is_empty() => step.trim_end(),
        _ => name,
    };
    let Some((before, after)) = name.split_once(ADDRESS) else {
        return name.into();
    };
    let rests = after.split(ADDRESS);
    let rests = rests.map(|rest| rest.trim_start_matches(|it: char| it.is_ascii_hexdigit()));
    String::from_iter([before].into_iter().chain(rests)).into()
}

/// Whether `name` is `pattern`, is that with a step's number, or begins as a pattern that ends with `*` does.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    (name.starts_with(pattern) && (name == pattern || plain_name(name) == pattern))
        || pattern
            .strip_suffix('*')
            .is_some_and(|start| name.starts_with(start))
}

/// The same for a range that begins. A poll goes by its future's name too, and a device's span only with its suffix.
pub(crate) fn matches_event(pattern: &str, range: &TraceEvent<'_>) -> bool {
    let of_polls = pattern
        .strip_suffix(POLL_SUFFIX)
        .filter(|_| range.label.is_poll);
    match range.device_track() {
        Some(_) => matches(pattern, &[range.name(), DEVICE_SUFFIX].concat()),
        None => matches(of_polls.unwrap_or(pattern), range.name()),
    }
}

/// The error for a pattern that matches none of `names`.
pub(crate) fn no_match<'a>(
    pattern: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> anyhow::Error {
    let mut names = names.into_iter().peekable();
    match names.peek() {
        None => anyhow!("no range is called \"{pattern}\": there are no ranges at all"),
        Some(_) => anyhow!(
            "no range is called \"{pattern}\"; {}",
            nearest("names", pattern, names)
        ),
    }
}

/// The same for a field.
pub(crate) fn no_field<'a>(field: &str, fields: impl IntoIterator<Item = &'a str>) -> String {
    format!(
        "no range has a field \"{field}\"; {}",
        nearest("fields", field, fields)
    )
}

/// A clause that offers those of `names` that are most like `pattern`. `what` they are is a plural.
pub(crate) fn nearest<'a>(
    what: &str,
    pattern: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> String {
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
        true => format!("there are no {what} at all"),
        false => format!("the nearest {what} are {}", nearest.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::plain_name;

    #[test]
    fn numbers_of_steps_and_addresses_are_no_part_of_a_name() {
        for (name, plain) in [
            ("ProfilerStep#12", "ProfilerStep"),
            ("step #3", "step"),
            ("Optimizer.step#SGD.step", "Optimizer.step#SGD.step"),
            ("#12", "#12"),
            (
                "<method append of list object at 0x7f3a10>",
                "<method append of list object>",
            ),
        ] {
            assert_eq!(plain_name(name), plain);
        }
    }
}
