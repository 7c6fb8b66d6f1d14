//! Each site caches who hears it. A change must reach it however the threads are timed.
#![cfg(not(feature = "disable"))]

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use annotate::{Domain, Recording};

static RACED: Domain = Domain::new("raced");

/// Whether the range was heard, as its key is evaluated only then.
fn is_heard() -> bool {
    let mut heard = false;
    annotate::scope!(
        "probe",
        domain = "raced",
        payload = std::mem::replace(&mut heard, true)
    );
    heard
}

#[test]
fn a_site_that_other_threads_are_running_follows_every_change_at_once() {
    let is_done = AtomicBool::new(false);
    let mut wrong = Vec::new();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    is_heard();
                }
            });
        }
        let mut expect = |expected, after| wrong.extend((is_heard() != expected).then_some(after));
        expect(false, "loading");
        let recording = Recording::builder().start();
        expect(true, "starting");
        for _ in 0..20_000 {
            annotate::pause();
            expect(false, "pausing");
            annotate::resume();
            expect(true, "resuming");
            RACED.set_enabled(false);
            expect(false, "disabling");
            RACED.set_enabled(true);
            expect(true, "enabling");
        }
        drop(recording);
        expect(false, "finishing");
        is_done.store(true, Ordering::Relaxed);
    });
    assert_eq!(wrong, [""; 0]);
}
