//! Seeded random programs against the model.

use std::collections::{BTreeMap, HashMap};

use annotate_tests::Program;
use annotate_tests::model::{Call, Notice, Plan};
use annotate_tests::trace::Kind;

use crate::case::{Case, numbers, payload};

cases! {
    perfetto: random_programs_match_the_model;
}

fn random_programs_match_the_model(case: &Case) {
    let first_seed = if case.is_json() { 0 } else { 100 };
    for seed in (first_seed..).take(if case.in_perfetto { 2 } else { 16 }) {
        check(case, seed);
    }
}

fn check(case: &Case, seed: u64) {
    let plan = Plan::new(seed);
    let mut program = case.traced(Program::new(env!("CARGO_BIN_EXE_model")));
    for (variable, value) in plan.variables() {
        program = program.env(variable, value);
    }
    let tids: Vec<u32> = numbers(&program.arg(seed.to_string()).run().quiet().stdout);
    let trace = case.trace();
    let mut slices: BTreeMap<_, _> = trace.slices.iter().map(|s| (payload(s), s)).collect();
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
