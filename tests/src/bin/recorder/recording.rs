//! Runs that drive the recorder from code. The first argument is the extension of their traces.

use std::{fs, mem, thread};

use annotate::{Recording, Summary, scope, start};

use crate::{Scenario, argument, ticks};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("many-recordings", many_recordings),
    ("overlapping-recordings", overlapping_recordings),
    ("racing-recordings", racing_recordings),
    ("unfinished-recordings", unfinished_recordings),
    ("same-path", same_path),
    ("record-to", record_to_argument),
    ("recording-error", recording_error),
];

fn record_to(stem: impl std::fmt::Display) -> Recording {
    let path = format!("{stem}.{}", argument::<String>(1));
    Recording::builder().path(path).start().unwrap()
}

fn calls(summary: &Summary, name: &str) -> u64 {
    let rows = summary.rows().iter().filter(|row| row.name() == name);
    rows.map(annotate::SummaryRow::calls).sum()
}

/// The argument is the whole path. An error is printed.
fn record_to_argument() {
    match Recording::builder().path(argument::<String>(1)).start() {
        Ok(_recording) => ticks(3),
        Err(error) => println!("{:?}: {error}", error.kind()),
    }
}

/// Recording N holds N ticks. None leaves a descriptor or a thread behind.
fn many_recordings() {
    let resources = || {
        ["fd", "task"].map(|kind| {
            let folder = format!("/proc/self/{kind}");
            fs::read_dir(folder).unwrap().count()
        })
    };
    let at_first = resources();
    for number in 0..50 {
        let recording = record_to(number);
        ticks(number);
        assert_eq!(calls(&recording.finish().unwrap(), "tick"), number);
        ticks(1);
    }
    // The writer's thread ends in its own time.
    while resources() != at_first {
        crate::sleep(1);
    }
}

fn overlapping_recordings() {
    annotate::push("before both");
    let range = start!("range before both");
    let early = record_to("early");
    annotate::push("in early");
    let late = record_to("late");
    scope!("in both" => ());
    annotate::push("outlives early");
    early.finish().unwrap();
    range.end();
    for _ in 0..3 {
        annotate::pop();
    }
    scope!("in late" => ());
    late.finish().unwrap();
    scope!("after both" => ());
}

/// Each of four threads makes ten recordings, `THREAD-ROUND`, of 50 ranges named as the recording.
fn racing_recordings() {
    let work = |thread| {
        for round in 0..10 {
            let name = format!("{thread}-{round}");
            let recording = record_to(&name);
            (0..50).for_each(|_| scope!(name => ()));
            assert_eq!(calls(&recording.finish().unwrap(), &name), 50);
        }
    };
    for thread in [0, 1, 2, 3].map(|number| thread::spawn(move || work(number))) {
        thread.join().unwrap();
    }
}

fn unfinished_recordings() {
    mem::forget(record_to("leaked"));
    let dropped = record_to("dropped");
    ticks(2);
    drop(dropped);
    ticks(3);
}

fn same_path() {
    let replaced = record_to("app");
    ticks(1000);
    drop(replaced);
    let _recordings = [(); 3].map(|()| {
        let recording = record_to("app");
        ticks(1);
        recording
    });
}

/// Here the first argument is a whole path. Prints which call failed, and why.
fn recording_error() {
    let path: String = argument(1);
    match Recording::builder().path(path).start() {
        Err(error) => println!("start: {error}"),
        Ok(recording) => {
            ticks(10);
            println!("flush: {}", annotate::flush().unwrap_err());
            println!("finish: {}", recording.finish().unwrap_err());
        }
    }
    let next = Recording::builder().start().unwrap();
    ticks(3);
    annotate::flush().unwrap();
    assert_eq!(calls(&next.finish().unwrap(), "tick"), 3);
}
