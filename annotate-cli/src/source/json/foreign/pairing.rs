//! Makes one range of each beginning and its end.

use std::mem;

use annotate_trace::model::RangeId;
use foldhash::{HashMap, HashSet};

use super::item::{Item, Kind, Text, Texts};
use super::oddities::{Oddities, Oddity};

/// How many of the newest open ranges are searched for an end's name.
const SEARCHED: usize = 256;

/// For the events of one thread.
pub(super) fn pair_on_thread(items: &mut Vec<Item>, oddities: &mut Oddities) {
    if !items.iter().any(|item| item.kind == Kind::End) {
        return;
    }
    items.sort_by_key(|item| item.time);
    let begun = items.iter().filter(|it| matches!(it.kind, Kind::Begin(_)));
    let names = HashSet::from_iter(begun.map(|item| item.name));
    let mut open = Vec::new();
    // By name: the ranges that were open when the one around them ended. They may yet end.
    let mut outlasting: HashMap<Text, Vec<usize>> = HashMap::default();
    for at in 0..items.len() {
        match items[at].kind {
            Kind::Begin(_) => open.push(at),
            Kind::End => {
                // An end need not have its range's name, or any.
                let name = items[at].name;
                let is_any = !names.contains(&name);
                let begun = match newest(&open, |it| is_any || items[it].name == name) {
                    Some(place) => {
                        for inner in open.drain(place + 1..) {
                            outlasting.entry(items[inner].name).or_default().push(inner);
                        }
                        open.pop()
                    }
                    None => outlasting.get_mut(&name).and_then(Vec::pop),
                };
                match begun {
                    Some(begun) => {
                        items[begun].kind = Kind::Begin(items[at].offset);
                        join(items, begun, at);
                    }
                    None => oddities.add(Oddity::StrayEnd, &items[at]),
                }
            }
            _ => {}
        }
    }
    for at in outlasting.into_values().flatten() {
        (items[at].kind, items[at].end) = (Kind::Endless, Some(items[at].time));
    }
    items.retain(|item| item.kind != Kind::End);
}

/// For the async events of all processes. A range belongs to the process in which it began.
pub(super) fn pair_async(items: &mut Vec<Item>, texts: &Texts, oddities: &mut Oddities) {
    items.sort_by_key(|item| item.time);
    // Processes that each count their ids from 1 seldom say that those are local. So an end looks
    // in its own process first.
    for is_across_processes in [false, true] {
        let mut open: HashMap<_, Vec<usize>> = HashMap::default();
        for at in 0..items.len() {
            let item = &items[at];
            let (Kind::AsyncBegin(id) | Kind::AsyncEnd(id), None) = (item.kind, item.end) else {
                continue;
            };
            let pid = (id.is_local || !is_across_processes).then_some(item.pid);
            let open = open.entry((pid, item.domain, id.id)).or_default();
            // Async ranges that share an id need not nest.
            let is_named = |it: usize| texts[item.name].is_empty() || items[it].name == item.name;
            if matches!(item.kind, Kind::AsyncBegin(_)) {
                open.push(at);
            } else if let Some(place) = newest(open, is_named) {
                join(items, open.remove(place), at);
            }
        }
    }
    let mut around: HashMap<_, Vec<(RangeId, i64)>> = HashMap::default();
    let mut count = 0;
    items.retain_mut(|item| {
        let Kind::AsyncBegin(id) = item.kind else {
            if item.end.is_none() {
                oddities.add(Oddity::StrayEnd, item);
            }
            return false;
        };
        let around = around.entry((item.pid, item.domain, id.id)).or_default();
        while around.pop_if(|(_, end)| *end <= item.time).is_some() {}
        count += 1;
        item.kind = Kind::Async(RangeId(count), around.last().map(|&(id, _)| id));
        around.push((RangeId(count), item.end.unwrap_or(i64::MAX)));
        true
    });
}

/// A place in `open`.
fn newest(open: &[usize], is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
    let mut places = (0..open.len()).rev().take(SEARCHED);
    places.find(|&place| is_wanted(open[place]))
}

/// Both then have an `end`.
fn join(items: &mut [Item], begun: usize, ending: usize) {
    let (time, fields) = (items[ending].time, mem::take(&mut items[ending].fields));
    (items[begun].end, items[ending].end) = (Some(time), Some(time));
    let readings = items[ending].thread_time.zip(items[begun].thread_time);
    items[begun].thread_time = readings.and_then(|(last, first)| last.checked_sub(first));
    items[begun].fields.update(&fields);
}
