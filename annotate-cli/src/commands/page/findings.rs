//! The sentences with which the page opens.

use annotate_trace::summary::{Measure, POLL_SUFFIX, SummaryRow};
use foldhash::HashMap;

use crate::analysis::call_tree::CallTree;
use crate::analysis::slow_calls::SlowCalls;
use crate::commands::slowest::name_of_part;
use crate::present::page::{Cut, Finding};
use crate::present::{fields_as_text, some_of, time};

/// A call that takes so many times the median is trouble.
const SPIKE: f64 = 3.0;

pub(super) fn most_time(tree: &CallTree, why_empty: &str) -> Finding {
    let mut sites: HashMap<_, u128> = HashMap::default();
    for id in tree.ids().filter(|&id| !tree[id].step.site.is_device) {
        *sites.entry(&tree[id].step.site.name).or_default() += u128::from(tree.own_time(id));
    }
    let all: u128 = sites.values().sum();
    let mut sites = Vec::from_iter(
        sites
            .into_iter()
            .filter(|it| it.1 > 0)
            .map(|(name, nanos)| (nanos, name)),
    );
    sites.sort_unstable_by(|a, b| b.cmp(a));
    let large = (0..)
        .zip(sites)
        .take(3)
        .filter(|(place, it)| *place == 0 || 10 * it.0 >= all);
    let large = large
        .map(|(_, (nanos, name))| format!("{name} ({:.0}%)", 100.0 * nanos as f64 / all as f64));
    let (section, text) = match &Vec::from_iter(large)[..] {
        [] if tree.ids().next().is_none() => ("", why_empty.to_owned()),
        [] => ("", "No time was spent in ranges on the host.".to_owned()),
        large => (
            "flames",
            format!(
                "The most time is in {}, not counting the ranges inside.",
                some_of(large)
            ),
        ),
    };
    Finding {
        section,
        is_trouble: false,
        text: Cut(text),
    }
}

pub(super) fn failures(rows: &[SummaryRow]) -> impl Iterator<Item = Finding> {
    let kinds = [
        (Some(Measure::Panicked), "Panicked"),
        (Some(Measure::Cancelled), "Cancelled"),
        (None, "Not seen whole"),
    ];
    kinds.into_iter().filter_map(|(measure, what)| {
        let failed = rows
            .iter()
            .filter(|it| !it.name.ends_with(POLL_SUFFIX))
            .filter_map(|row| {
                let calls = measure
                    .map_or(Some(row.unfinished), |it| row.measure(it))
                    .filter(|&it| it > 0)?;
                Some(format!("{} ({calls} of {})", row.name, row.calls))
            });
        let failed = Some(Vec::from_iter(failed)).filter(|it| !it.is_empty())?;
        Some(Finding {
            section: "summary",
            is_trouble: measure == Some(Measure::Panicked),
            text: Cut(format!("{what}: {}.", some_of(&failed))),
        })
    })
}

pub(super) fn slowest(name: &str, found: &SlowCalls) -> Option<Finding> {
    let call = found.calls.first()?;
    let ratio = call.range.length.nanos as f64 / call.expected.nanos.max(1) as f64;
    let fields = match fields_as_text(call.range.payload, &call.range.fields) {
        none if none.is_empty() => none,
        fields => format!(" ({fields})"),
    };
    let mut text = format!(
        "The slowest call of {name}{fields} took {}, {ratio:.1} times the median.",
        call.range.length
    );
    // Each part comes before those inside it, and the largest first.
    let depth = |at: usize| call.parts[at].path.len() + usize::from(call.parts[at].is_own_time);
    let innermost = (0..call.parts.len())
        .take_while(|&at| depth(at) == at + 1)
        .last();
    if let Some(part) = innermost.map(|at| &call.parts[at]) {
        let longer = part.time[0].saturating_sub(part.time[1]);
        let manners = [
            (part.excess.computing, ", mostly computing"),
            (part.excess.waiting, ", mostly waiting"),
        ];
        let manner = manners
            .into_iter()
            .find(|it| it.0.is_some_and(|it| it.nanos > longer / 2));
        let place = if part.path.is_empty() {
            "outside the ranges inside it".to_owned()
        } else {
            format!("in {}", name_of_part(part))
        };
        text += &format!(
            " It lost {} {place}{}.",
            time(longer),
            manner.map_or("", |it| it.1)
        );
        if let Some(other) = part.meanwhile.first().filter(|it| !it.is_alike) {
            text += &format!(" That wait ended as {} did.", other.name());
        }
    }
    Some(Finding {
        section: "slowest",
        is_trouble: ratio >= SPIKE,
        text: Cut(text),
    })
}
