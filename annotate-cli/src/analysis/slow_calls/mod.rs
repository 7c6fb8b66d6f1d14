//! The slowest calls of one name, and what took longer in them than in the median call.

mod ancestors;
mod meanwhile;
mod parts;
mod search;

use std::sync::Arc;

use annotate_trace::device::DEVICE_SUFFIX;
use annotate_trace::summary::Length;
use anyhow::{Error, Result, anyhow};

use self::parts::compare;
use self::search::{Address, Search};
use super::call_tree::{Calls, read_tree};
use super::ranges::{Range, Ranges};
use crate::names;
use crate::source::{Process, Sources};

pub(crate) use ancestors::Ancestor;
pub(crate) use meanwhile::Meanwhile;
pub(crate) use parts::{Excess, Part};
pub(crate) use search::{Question, Size};

pub(crate) struct SlowCalls {
    /// How many calls there were in all.
    pub(crate) count: u64,
    pub(crate) panicked: u64,
    pub(crate) cancelled: u64,
    /// Of the calls whose lengths are known, if there are any.
    pub(crate) median: Size,
    /// The slowest first.
    pub(crate) calls: Vec<SlowCall>,
    pub(crate) notes: Vec<String>,
}

pub(crate) struct SlowCall {
    pub(crate) process: Process,
    pub(crate) range: Range,
    address: Address,
    pub(crate) size: Size,
    /// What the median call would have taken for as many units.
    pub(crate) expected: Length,
    /// Those that have fields, the nearest first.
    pub(crate) ancestors: Vec<Ancestor>,
    pub(crate) excess: Excess,
    /// In it, and in the median call.
    pub(crate) allocations: Option<[u64; 2]>,
    /// Each before the parts inside it.
    pub(crate) parts: Vec<Part>,
}

pub(crate) fn find(sources: &Sources, question: Question<'_>) -> Result<SlowCalls> {
    let (pattern, mut all) = (question.pattern, Search::new(question, 0));
    sources.for_each(
        |source| {
            let file = source.index;
            Ok(source
                .read(|| Ranges::new(Search::new(question, file)))?
                .sink)
        },
        |search| {
            all.add_all(search);
            Ok(())
        },
    )?;
    // Polls stand in for futures that began before the trace did. A launch and its work on a device
    // are not calls of one kind.
    let on_device = all.on_device.count;
    let (found, left_on_device) = match [&mut all.calls, &mut all.polls]
        .into_iter()
        .find(|it| it.count + it.without_units > 0)
    {
        Some(on_host) => (std::mem::take(on_host), on_device),
        None => (std::mem::take(&mut all.on_device), 0),
    };
    let Some((median, median_address)) = found.median() else {
        return Err(why_none(sources, question, &all, found.without_units));
    };

    let mut addresses = Vec::from_iter(found.slowest.keys().map(|&(_, address)| address));
    let median_number = addresses
        .iter()
        .position(|&it| it == median_address)
        .unwrap_or(addresses.len());
    addresses.push(median_address);
    let files = sources.map(|source| {
        let numbered = addresses.iter().enumerate().rev();
        let in_file = numbered.filter(|(_, address)| address.0 == source.index);
        let calls: Calls = in_file
            .map(|(number, &(_, process, id))| ((process, id), number))
            .collect();
        (!calls.is_empty())
            .then(|| read_tree(source, &calls))
            .transpose()
    })?;
    let tree_of = |number: usize| Some(files[addresses[number].0].as_ref()?.of_call(number));
    let usual = tree_of(median_number).unwrap_or_default();
    let mut notes = sources.notes();
    let (mut limit_note, mut is_opaque) = (usual.note(), false);
    notes.extend((left_on_device > 0).then(|| {
        format!("spans on a device that match too are left out ({left_on_device}); their names end with \"{DEVICE_SUFFIX}\"")
    }));
    notes.extend(
        question
            .per
            .filter(|_| found.without_units > 0)
            .map(|field| {
                format!(
                    "calls whose {field} is no number above 0 are left out ({})",
                    found.without_units
                )
            }),
    );
    let (mut calls, stacks) = (Vec::new(), sources.stacks());
    for (number, call) in found.slowest.into_values().enumerate() {
        let (range, scale) = (call.range, call.size.units / median.units);
        let expected = Length {
            nanos: parts::scaled(median.length.nanos, scale),
            ..median.length
        };
        let tree = tree_of(number).unwrap_or_default();
        limit_note = limit_note.or(tree.note());
        let is_ours = range.site.source.line > 0;
        is_opaque |=
            is_ours && tree.ids().count() == 1 && tree.ids().all(|id| tree[id].is_opaque());
        let excess = range.length.nanos.saturating_sub(expected.nanos);
        let (whole, parts) = compare(&tree, &usual, scale, excess, &stacks).unzip();
        calls.push(SlowCall {
            address: addresses[number],
            excess: whole.as_ref().map(|it| it.excess).unwrap_or_default(),
            allocations: whole.and_then(|it| it.allocations),
            process: Arc::unwrap_or_clone(call.process),
            size: call.size,
            expected,
            ancestors: Vec::new(),
            parts: parts.unwrap_or_default(),
            range,
        });
    }
    notes.extend(limit_note);
    notes.extend(is_opaque.then(|| {
        format!("no range is known to lie inside {pattern}; if it is a future, the key `polls` would show its parts")
    }));
    Ok(SlowCalls {
        count: found.count,
        panicked: found.panicked,
        cancelled: found.cancelled,
        median,
        calls,
        notes,
    })
}

fn why_none(
    sources: &Sources,
    question: Question<'_>,
    search: &Search<'_>,
    without_units: u64,
) -> Error {
    let Question { pattern, per, .. } = question;
    if let Some(field) = per.filter(|_| without_units > 0) {
        if search.other_fields.contains(field) {
            return anyhow!("in no call of {pattern} is {field} a number above 0");
        }
        let others = names::nearest(
            "fields",
            field,
            search.other_fields.iter().map(String::as_str),
        );
        return anyhow!(
            "no call of {pattern} has a number above 0 in its own field {field}; {others}"
        );
    }
    let names = search.other_sites.iter().map(|site| &*site.name);
    sources.selection.qualified(names::no_match(pattern, names))
}

impl SlowCalls {
    /// Gives each call its ancestors, and each part that waited what else ran in its process. Each takes a read.
    pub(crate) fn find_surroundings(&mut self, sources: &Sources) -> Result<()> {
        let mut by_file = sources.map(|source| {
            let numbered = self.calls.iter().enumerate();
            let own = Vec::from_iter(numbered.filter(|it| it.1.address.0 == source.index));
            let calls: Calls = (own.iter())
                .map(|(number, call)| ((call.address.1, call.address.2), *number))
                .collect();
            let waits = Vec::from_iter(own.iter().flat_map(|(_, call)| {
                (call.parts.iter()).filter_map(|it| Some((call.address.1, it.wait?)))
            }));
            let ancestors = (!calls.is_empty()).then(|| ancestors::find(source, &calls));
            let meanwhile = (!waits.is_empty()).then(|| meanwhile::find(source, &waits));
            Ok((
                ancestors.transpose()?.unwrap_or_default(),
                meanwhile.transpose()?.unwrap_or_default().into_iter(),
            ))
        })?;
        for (number, call) in self.calls.iter_mut().enumerate() {
            let (ancestors, meanwhile) = &mut by_file[call.address.0];
            call.ancestors = ancestors.remove(&number).unwrap_or_default();
            for part in call.parts.iter_mut().filter(|it| it.wait.is_some()) {
                part.meanwhile = meanwhile.next().unwrap_or_default();
            }
        }
        Ok(())
    }
}
