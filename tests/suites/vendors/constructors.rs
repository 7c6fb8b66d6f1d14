//! A constructor holds the loader's lock, so it must not wait for a thread whose tool needs the loader.

use std::path::Path;
use std::time::Duration;

use annotate_tests::{Profiler, stand_in};

use crate::conformance::lab_under;
use crate::{PROGRAM, PROGRAM_WITH_ITT};

const MISSES_EVENTS: &str = "misses events in a library's constructor";
const NOT_PAUSED: &str = "a pause stops only the ranges";

/// Where the main thread is as the library loads, and what is then said if the constructor opens a
/// range, if it pauses, and if its range is one of two in a capture window.
type Meeting = (&'static str, [Option<&'static str>; 3]);

const HARMLESS: [Option<&str>; 3] = [None; 3];
const ALL_WAIT: [Option<&str>; 3] = [Some(MISSES_EVENTS); 3];
const RANGES_WAIT: [Option<&str>; 3] = [Some(MISSES_EVENTS), None, Some(MISSES_EVENTS)];

fn check(program: &Path, profiler: Profiler, meetings: &[Meeting]) {
    for &(place, messages) in meetings {
        for (action, message) in ["range", "pause", "capture"].into_iter().zip(messages) {
            println!("{action} at {place}");
            let mut lab = lab_under(&[profiler]);
            if action == "capture" {
                lab = lab.env("ANNOTATE_CAPTURE", "step:0..2");
            }
            let program = lab.program(program).arg("meet-a-constructor");
            let program = program.arg(stand_in("constructor")).args([place, action]);
            let outcome = program.timeout(Duration::from_secs(30)).run();
            match message {
                Some(message) => outcome.one_message(&[message]),
                None => outcome.quiet(),
            };

            let calls = lab.calls();
            let count = |name| calls.only(|call| call.text.ends_with(name)).0.len();
            calls.assert_all_closed();
            assert_eq!(count("after"), 2, "later ranges are heard");
            assert_eq!(
                count("loaded"),
                usize::from(action == "range"),
                "a pause holds"
            );
            if action == "range" {
                let ranges = if message.is_some() { 1 } else { 2 };
                assert_eq!(count("step"), 2 * ranges);
            }
            let has_a_switch = !matches!(profiler, Profiler::Msprof | Profiler::Rocprof);
            let is_told = action != "range" && has_a_switch && message != Some(NOT_PAUSED);
            assert_eq!(calls.lines().contains(&"pause".to_owned()), is_told);
        }
    }
}

#[test]
fn nvtx() {
    check(PROGRAM.as_ref(), Profiler::Nsys, &[("Handle", RANGES_WAIT)]);
}

#[test]
fn rocprofv3() {
    let in_a_push = [None, Some(NOT_PAUSED), Some(NOT_PAUSED)];
    let meetings = [("Start", ALL_WAIT), ("Push", in_a_push)];
    check(PROGRAM.as_ref(), Profiler::Rocprofv3, &meetings);
}

#[test]
fn rocprof() {
    check(PROGRAM.as_ref(), Profiler::Rocprof, &[("Push", HARMLESS)]);
}

#[test]
fn msprof() {
    let meetings = [
        ("Before", HARMLESS),
        ("Start", RANGES_WAIT),
        ("Handle", RANGES_WAIT),
    ];
    check(PROGRAM.as_ref(), Profiler::Msprof, &meetings);
}

/// Intel's client loads the collector under a lock, and the collector cannot tell when.
#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn vtune() {
    let meetings = [("Before", ALL_WAIT), ("Handle", RANGES_WAIT)];
    check(&PROGRAM_WITH_ITT, Profiler::Vtune, &meetings);
}
