//! Compares a trace with its plan.

use std::collections::{BTreeMap, HashMap};

use super::{Call, Notice, Plan};
use crate::trace::{Kind, Number, Slice, Trace};

/// Checks that a trace has all that the plan of `seed` makes heard, in order, and nothing else.
pub fn assert_traced(plan: &Plan, trace: &Trace, tids: &[u32], seed: u64) {
    let mut slices: BTreeMap<_, _> = trace.slices.iter().map(|s| (step_of(s), s)).collect();
    assert_eq!(slices.len(), trace.slices.len(), "seed {seed}");

    let mut open = HashMap::new();
    // Beginnings are in one order. Ends are too, but for those of an ending thread.
    let (mut last_start, mut last_end) = (0, 0);
    for Call { thread, notice } in plan.expected() {
        let (kind, tid, heard) = match &notice {
            Notice::Push(heard) => (Kind::PushPop, Some(tids[thread]), heard),
            Notice::Start(heard) => (Kind::StartEnd, None, heard),
            Notice::Mark(heard) => (Kind::Mark, Some(tids[thread]), heard),
            Notice::Pop(heard) | Notice::End(heard) => {
                let end: i64 = open[&heard.step];
                assert!(end >= last_start, "seed {seed}: {notice:?} came early");
                last_end = last_end.max(end);
                continue;
            }
            Notice::Pause | Notice::Resume => continue,
        };
        let slice = slices.remove(&heard.step);
        let slice = slice.unwrap_or_else(|| panic!("seed {seed}: {notice:?} is missing"));
        assert_eq!(
            (slice.kind, slice.tid, &slice.name, &*slice.domain),
            (kind, tid, &heard.name, heard.domain),
            "seed {seed}"
        );
        assert_eq!((slice.depth, slice.unfinished), (heard.depth, false));
        let earliest = last_start.max(last_end);
        assert!(
            slice.start >= earliest,
            "seed {seed}: {notice:?} came early"
        );
        last_start = slice.start;
        open.insert(heard.step, slice.end.unwrap());
    }
    assert!(!open.is_empty(), "seed {seed} makes nothing heard");
    assert!(slices.is_empty(), "seed {seed}: {slices:#?} were heard");
}

fn step_of(slice: &Slice) -> usize {
    match slice.payload {
        Some(Number::Integer(step)) => step.try_into().unwrap(),
        _ => panic!("{slice:?} has no step"),
    }
}
