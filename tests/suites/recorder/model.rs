//! Seeded random programs against the model.

use annotate_tests::Program;
use annotate_tests::model::{Details, Plan, assert_traced};
use annotate_tests::trace::{Kind, Slice, Trace};

use crate::case::{Case, numbers, payload};

cases! {
    perfetto: random_programs_match_the_model;
}

/// In nanoseconds. The programs' ranges fall on both sides of it.
const MIN_DURATION: i64 = 400_000;

fn random_programs_match_the_model(case: &Case) {
    let first_seed = if case.is_json() { 0 } else { 100 };
    let mut seen = Seen::default();
    for seed in (first_seed..).take(if case.in_perfetto { 2 } else { 16 }) {
        check(case, seed, &mut seen);
    }
    let Seen {
        parents,
        late_fields,
        splits,
        short_ranges,
        long_ranges,
    } = seen;
    assert!(
        [parents, late_fields, splits, short_ranges, long_ranges]
            .iter()
            .all(|&count| count > 0),
        "{seen:?}"
    );
}

/// How often the programs came to each thing that they are meant to try.
#[derive(Debug, Default)]
struct Seen {
    parents: usize,
    late_fields: usize,
    splits: usize,
    short_ranges: usize,
    long_ranges: usize,
}

fn check(case: &Case, seed: u64, seen: &mut Seen) {
    let plan = Plan::with_details(seed);
    let mut program = case.traced(Program::new(env!("CARGO_BIN_EXE_model")));
    for (variable, value) in plan.variables() {
        program = program.env(variable, value);
    }
    let program = program.args([&seed.to_string(), case.extension, &MIN_DURATION.to_string()]);
    let tids: Vec<u32> = numbers(&program.run().quiet().stdout);
    let trace = case.trace();
    assert_traced(&plan, &trace, &tids, seed);
    check_details(&plan, &trace, seed, seen);

    let all = Vec::from_iter(&trace.slices);
    let is_kept = |slice: &&Slice| slice.kind == Kind::Mark || slice.duration() >= MIN_DURATION;
    let long = Vec::from_iter(trace.slices.iter().filter(is_kept));
    seen.short_ranges += all.len() - long.len();
    seen.long_ranges += long.iter().filter(|slice| slice.kind != Kind::Mark).count();
    for (stem, expected, has_thread_lanes) in [
        ("lanes", &all, true),
        ("long", &long, false),
        ("both", &long, true),
    ] {
        let found = joined(case.trace_named(stem).slices, seen);
        let shift = found[0].start - expected[0].start;
        let expected = on_lanes(expected, has_thread_lanes, shift);
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected, "seed {seed}, {stem}");
        }
        assert_eq!(found.len(), expected.len(), "seed {seed}, {stem}");
    }
}

/// The slices as a trace of only these shows them. Each protobuf trace has a `shift` of its own
/// from the monotonic clock.
fn on_lanes(slices: &[&Slice], has_thread_lanes: bool, shift: i64) -> Vec<Slice> {
    let place = |(at, &slice): (usize, &&Slice)| {
        let is_around = |older: &&&Slice| {
            older.kind == Kind::PushPop
                && older.tid == slice.tid
                && (has_thread_lanes || older.domain == slice.domain)
                && older.end > Some(slice.start)
        };
        Slice {
            depth: slices[..at].iter().filter(is_around).count(),
            start: slice.start + shift,
            end: slice.end.map(|end| end + shift),
            ..slice.clone()
        }
    };
    slices.iter().enumerate().map(place).collect()
}

/// Joins the parts of each range. It must be split just where an older range of its thread ends.
fn joined(parts: Vec<Slice>, seen: &mut Seen) -> Vec<Slice> {
    let mut slices: Vec<Slice> = Vec::new();
    let mut splits = Vec::new();
    for mut part in parts {
        let Some(split_id) = part.fields.remove("annotate_continues") else {
            slices.push(part);
            continue;
        };
        let is_earlier = |slice: &Slice| slice.fields.get("annotate_split") == Some(&split_id);
        let at = slices.iter().position(is_earlier).expect("an earlier part");
        let whole = &mut slices[at];
        assert_eq!((whole.end, whole.id), (Some(part.start), None));
        splits.push((at, part.start));
        // Each part repeats all that its range began with.
        assert_eq!(
            (&whole.name, &whole.domain, whole.payload, whole.parent),
            (&part.name, &part.domain, part.payload, part.parent)
        );
        (whole.end, whole.id, whole.fields) = (part.end, part.id, part.fields);
    }
    seen.splits += splits.len();
    for (at, time) in splits {
        let is_cause = |older: &Slice| (older.tid, older.end) == (slices[at].tid, Some(time));
        assert!(
            slices[..at].iter().any(is_cause),
            "{:?} at {time}",
            slices[at]
        );
    }
    slices
}

fn check_details(plan: &Plan, trace: &Trace, seed: u64, seen: &mut Seen) {
    let expected = plan.expected_details();
    for slice in &trace.slices {
        let fields = slice.fields.keys();
        let found = Details {
            parent: match slice.parent {
                Some(1..) => Some(Some(payload(trace.parent_of(slice)))),
                Some(0) if slice.kind != Kind::StartEnd => Some(None),
                _ => None,
            },
            fields: fields
                .map(|name| (name.clone(), slice.integer(name) as usize))
                .collect(),
        };
        assert_eq!(found, expected[&payload(slice)], "seed {seed}: {slice:?}");
        seen.parents += usize::from(found.parent.flatten().is_some());
        seen.late_fields += usize::from(found.fields.contains_key("late"));
    }
}
