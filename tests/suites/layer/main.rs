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
#[cfg(feature = "disable")]
fn with_disable_it_does_nothing() {
    let lab = Lab::new().under(Profiler::Nsys);
    lab.program(PROGRAM).arg("tour").run().quiet();
    assert_eq!(lab.calls().loaded(), [""; 0]);
}
