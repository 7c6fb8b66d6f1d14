//! The `tracing` layer.

#![cfg(target_os = "linux")]

#[cfg(not(feature = "disable"))]
mod fields;
#[cfg(not(feature = "disable"))]
mod order;
#[cfg(not(feature = "disable"))]
mod timeline;

use annotate_tests::{Lab, Profiler};

const PROGRAM: &str = env!("CARGO_BIN_EXE_spans");

#[test]
fn other_layers_see_the_same_with_ours_as_without() {
    for lab in [Lab::new(), Lab::new().under(Profiler::Nsys)] {
        for mode in ["entries", "lifetimes", "fields", "lifetimes+fields"] {
            let outcome = lab.program(PROGRAM).args(["beside-others", mode]).run();
            let tours: Vec<_> = outcome.stdout.split_terminator("---\n").collect();
            assert!(tours[0].contains("got 2 rows") && !tours[0].contains("query"));
            assert_eq!(tours, [tours[0]; 4]);
        }
    }
}

#[test]
#[cfg(not(feature = "disable"))]
fn its_own_allocations_are_not_the_programs() {
    use annotate_tests::{Program, Scratch, Summary};
    for mode in ["entries", "lifetimes", "fields", "lifetimes+fields"] {
        let scratch = Scratch::new();
        let program = Program::new(PROGRAM).args(["allocations", mode]);
        program.env("ANNOTATE_SUMMARY", scratch.join("a.csv")).run();
        let summary = Summary::read(scratch.join("a.csv"));
        assert_eq!(summary.only("later").allocations, Some(0), "{mode}");
    }
}

#[test]
#[cfg(feature = "disable")]
fn with_disable_it_does_nothing() {
    let lab = Lab::new().under(Profiler::Nsys);
    lab.program(PROGRAM).arg("tour").run().quiet();
    assert_eq!(lab.calls().loaded(), [""; 0]);
}
