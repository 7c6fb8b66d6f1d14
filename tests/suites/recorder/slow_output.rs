//! An output that only trickles holds the program up, which is said once.

use std::fs::{self, File};
use std::io::Read;
use std::thread;
use std::time::Duration;

use annotate_tests::Summary;

use crate::case::{Case, leading_ticks};
use crate::failure::run_unharmed;

cases! {
    ours: a_reader_that_trickles;
}

fn a_reader_that_trickles(case: &Case) {
    let pipe = case.make_pipe();
    let reader = thread::spawn(move || {
        let (mut pipe, mut bytes) = (File::open(pipe).unwrap(), Vec::new());
        for _ in 0..100 {
            (&pipe).take(4096).read_to_end(&mut bytes).unwrap();
            thread::sleep(Duration::from_millis(60));
        }
        pipe.read_to_end(&mut bytes).unwrap();
        bytes
    });
    let program = case
        .scenario("work 50000")
        .env("ANNOTATE_SUMMARY", "app.csv");
    run_unharmed(program).one_message(&["waiting for its trace", &case.file("app")]);
    fs::write(case.path("read"), reader.join().unwrap()).unwrap();
    assert_eq!(leading_ticks(&case.trace_named("read")), 50_000);
    assert_eq!(Summary::read(case.scratch.join("app.csv")).calls(), 50_000);
}
