//! Where each frame of the page's flame graph lies.

use std::cmp::Reverse;

use indexmap::IndexSet;

use crate::analysis::call_tree::{CallTree, ROOT};
use crate::present::page::{Cut, Frame};
use crate::present::time;

const MOST_FRAMES: usize = 600;
const MOST_DEPTH: usize = 64;
/// A narrower frame could not be chosen.
const LEAST_PERCENT: f64 = 0.05;

/// In degrees. Steps of the second keep any number of hues apart.
const FIRST_HUE: usize = 215;
const GOLDEN_ANGLE: usize = 137;

/// The widest, each before its children. A device's time would widen the host's frames, so it has none.
pub(super) fn frames(tree: &CallTree) -> Vec<Frame> {
    let mut widths = vec![0_u128; 1 + tree.ids().count()];
    for id in tree.ids().rev().filter(|&id| !tree[id].step.site.is_device) {
        widths[id] += u128::from(tree.own_time(id));
        widths[tree[id].parent] += widths[id];
    }
    let percent = |nanos: u128| (1e6 * nanos as f64 / widths[ROOT].max(1) as f64).round() / 1e4;
    // A parent is at least as wide as its child, and has the lower id.
    let mut widest = Vec::from_iter(
        tree.ids()
            .filter(|&id| tree[id].depth <= MOST_DEPTH && percent(widths[id]) >= LEAST_PERCENT),
    );
    widest.sort_by_key(|&id| Reverse(widths[id]));
    widest.truncate(MOST_FRAMES);
    // By node: where its next child begins.
    let (mut next, mut domains) = (vec![0; widths.len()], IndexSet::new());
    let frames = widest.into_iter().map(|id| {
        let (node, left) = (&tree[id], next[tree[id].parent]);
        (next[id], next[node.parent]) = (left, left + widths[id]);
        Frame {
            name: Cut(node.step.site.name.clone()),
            time: time(widths[id].try_into().unwrap_or(u64::MAX)),
            depth: node.depth - 1,
            left: percent(left),
            width: percent(widths[id]),
            hue: (FIRST_HUE + GOLDEN_ANGLE * domains.insert_full(&node.step.site.domain).0) % 360,
        }
    });
    frames.collect()
}
