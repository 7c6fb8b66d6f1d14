//! Spans that are left out of order, as the NVTX stand-in sees them.

use std::collections::BTreeMap;

use annotate_stand_ins::Kind;
use annotate_tests::{Calls, Lab, Profiler};

use crate::PROGRAM;

fn tool() -> Lab {
    Lab::new().under(Profiler::Nsys)
}

fn calls(lab: &Lab, scenario: &str) -> Calls {
    lab.program(PROGRAM).arg(scenario).run().quiet();
    lab.calls().assert_all_closed();
    lab.calls()
}

#[test]
fn a_span_that_is_still_entered_gets_a_new_range() {
    assert_eq!(
        calls(&tool(), "crossed").lines(),
        [
            "push spans/a",
            "push spans/b",
            "push other/c",
            "pop spans/b",
            "pop spans/a",
            "push spans/b",
            "mark spans/left a",
            "pop spans/b",
            "pop other/c",
        ]
    );
}

#[test]
fn spans_and_guards_do_not_end_one_another() {
    let left_under_a_guard = [
        "push outer",
        "push leaves",
        "mark left",
        "pop leaves",
        "pop outer",
        "mark returned",
    ];
    let outliving_a_guard = [
        "push enters",
        "push inner",
        "pop inner",
        "pop enters",
        "push inner",
        "mark returned",
        "pop inner",
    ];
    let left_under_a_push = [
        "push outer",
        "push by hand",
        "pop by hand",
        "pop outer",
        "mark popped",
    ];
    let lines = calls(&tool(), "beside-guards").lines();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| line.replace(" spans/", " "))),
        [
            &left_under_a_guard[..],
            &outliving_a_guard,
            &left_under_a_push
        ]
        .concat()
    );
}

#[test]
fn a_capture_window_counts_entries_and_outlasts_a_cut_range() {
    let calls = calls(&tool().env("ANNOTATE_CAPTURE", "step:1..3"), "steps");
    assert_eq!(
        calls.only(|call| call.kind == Kind::Mark).lines(),
        ["mark spans/in step 1", "mark spans/in step 2"]
    );
}

#[test]
fn a_domain_can_be_filtered_out() {
    let calls = calls(&tool().env("ANNOTATE_DOMAINS", "-spans"), "crossed");
    assert_eq!(calls.lines(), ["push other/c", "pop other/c"]);
}

/// At each mark, what the program holds is open exactly once. Anything else that is open is a span
/// that waits beneath a guard.
#[test]
fn random_spans_and_guards_are_open_while_they_are_held() {
    let mut stacks = BTreeMap::<String, Vec<(u32, bool)>>::new();
    let (mut checks, mut waits) = (0, 0);
    for call in calls(&tool().mode("nvtx-details"), "random").0 {
        let stack = stacks.entry(call.domain).or_default();
        match call.kind {
            Kind::Push => {
                let (_, payload) = call.detail.split_once("payload ").unwrap();
                let number = payload.trim_end_matches('u').parse().unwrap();
                stack.push((number, call.text == "guard"));
            }
            Kind::Pop => drop(stack.pop()),
            Kind::Mark => {
                let mut held: Vec<u32> = serde_json::from_str(&call.text).unwrap();
                for stack in stacks.values() {
                    for (at, &(number, is_guard)) in stack.iter().enumerate() {
                        if let Some(place) = held.iter().position(|&held| held == number) {
                            held.remove(place);
                            continue;
                        }
                        let is_beneath_a_guard = stack[at..].iter().any(|above| above.1);
                        assert!(!is_guard && is_beneath_a_guard, "{number} in {stacks:?}");
                        waits += 1;
                    }
                }
                assert_eq!(held, [0_u32; 0], "not open in {stacks:?}");
                checks += 1;
            }
            _ => {}
        }
    }
    assert_eq!(checks, 40 * 60);
    assert!(waits > 0, "no span was left beneath a guard");
}
