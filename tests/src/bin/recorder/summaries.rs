//! Runs whose summary is read before their end, or whose end is unusual.

use std::{env, thread};

use annotate::{Recording, scope};

use crate::{Scenario, argument, sleep, ticks, wait_for_test};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("ticks-on-demand", ticks_on_demand),
    ("ticks-on-a-thread-that-ends", ticks_on_a_thread_that_ends),
    ("killed-after-steps", killed_after_steps),
    ("with-destructor", with_destructor),
    ("look-at-recording", look_at_recording),
];

/// Prints a line as it starts. Then it records ten ticks for each line that the test sends.
fn ticks_on_demand() {
    println!("ready");
    let mut serve = None;
    for _ in std::io::stdin().lines() {
        serve.get_or_insert_with(|| annotate::start!("serve"));
        ticks(10);
    }
}

/// The last ticks come while no save is due, and then no thread records.
fn ticks_on_a_thread_that_ends() {
    annotate_tests::on_thread("worker", || {
        ticks(1);
        sleep(700);
        ticks(9);
    });
    wait_for_test();
}

fn killed_after_steps() {
    for _ in 0..5 {
        scope!("step" => ticks(10));
    }
    // SAFETY: it only ends the process.
    unsafe { libc::raise(libc::SIGKILL) };
}

/// The argument says what [`DESTRUCTOR`] does. Another thread records to the very end.
fn with_destructor() {
    ticks(3);
    thread::spawn(|| {
        loop {
            scope!("background" => thread::yield_now());
        }
    });
}

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn destructor() {
        if env::args().nth(1).as_deref() != Some("with-destructor") {
            return;
        }
        match &*argument::<String>(1) {
            // SAFETY: it only ends the process.
            "_exit" => unsafe { libc::_exit(0) },
            // SAFETY: nothing of Rust's writes to stderr after this.
            "close" => _ = unsafe { libc::close(libc::STDERR_FILENO) },
            "record" => scope!("destructor" => ()),
            _ => sleep(20),
        }
    }
    destructor
};

/// Starts two recordings of the argument's path, and prints the paths that they really have.
fn look_at_recording() {
    let rows = |summary: annotate::Summary| {
        let rows = summary.rows().iter();
        Vec::from_iter(rows.map(|row| (row.name().to_owned(), row.calls())))
    };
    let expected = |ticks| [("open".to_owned(), 1), ("tick".to_owned(), ticks)];
    let _before = annotate::start!("before");
    let builder = Recording::builder().path(argument::<String>(1));
    let recordings = [builder.clone(), builder].map(|builder| builder.start().unwrap());
    for recording in &recordings {
        println!("{}", recording.path().unwrap().display());
        assert_eq!(rows(recording.summary().unwrap()), []);
    }
    scope!("open");
    ticks(3);
    let late = Recording::builder().start().unwrap();
    assert_eq!((late.path(), rows(late.summary().unwrap())), (None, vec![]));
    assert_eq!(rows(recordings[0].summary().unwrap()), expected(3));
    ticks(2);
    for recording in recordings {
        assert_eq!(rows(recording.summary().unwrap()), expected(5));
        assert_eq!(rows(recording.finish().unwrap()), expected(5));
    }
}
