//! Runs whose output may go wrong. Each prints `done`, and exits with status 7.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process;

use annotate::mark;

use crate::{Scenario, argument, sleep, ticks, wait_for_test};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("work", work),
    ("work-on-cue", work_on_cue),
    ("size-limit", size_limit),
    ("close-descriptors", close_descriptors),
    ("outlast-stall", outlast_stall),
    ("long-table", long_table),
];

pub(crate) fn set_limit(resource: libc::__rlimit_resource_t, value: u64) {
    let limit = libc::rlimit {
        rlim_cur: value,
        rlim_max: value,
    };
    // SAFETY: `limit` is valid for the read.
    assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
}

/// As in a host that is not written in Rust, a write to a closed pipe would be fatal.
fn die_of_closed_pipes() {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

pub(crate) fn finish() {
    println!("done");
    process::exit(7);
}

/// Records as many ranges as the first argument says.
fn work() {
    die_of_closed_pipes();
    ticks(argument(1));
    finish();
}

fn work_on_cue() {
    mark!("ready");
    annotate::flush().unwrap();
    println!("ready");
    wait_for_test();
    work();
}

fn size_limit() {
    set_limit(libc::RLIMIT_FSIZE, argument(2));
    work();
}

pub(crate) fn close_every_descriptor() {
    for descriptor in 3..4096 {
        // SAFETY: nothing in this program uses one of them.
        unsafe { libc::close(descriptor) };
    }
}

/// Does as a daemon does, after as many ranges as the first argument says, and opens its own files.
fn close_descriptors() {
    ticks(argument(1));
    annotate::flush().unwrap();
    close_every_descriptor();
    let create = |number| File::create(format!("host-{number}.txt")).unwrap();
    let files: Vec<_> = (0..16).map(create).collect();
    ticks(1000);
    let _ = annotate::flush();
    for mut file in &files {
        file.write_all(b"the host's").unwrap();
    }
    finish();
}

/// Records more than fits while nobody reads, and once the test reads again, a last range.
fn outlast_stall() {
    ticks(argument(1));
    // Otherwise a slow writer could reach the last ticks after the reader is back, and keep them.
    annotate::flush().expect_err("nobody reads yet");
    println!("not held up");
    wait_for_test();
    while annotate::flush().is_err_and(|error| error.to_string().contains("cut short")) {
        sleep(10);
    }
    annotate::scope!("recovered" => ());
    finish();
}

/// Makes a pipe its stderr, opened with the flags in the second argument, and has more rows than
/// that holds.
fn long_table() {
    let mut options = File::options();
    let options = options.write(true).custom_flags(argument(2));
    let pipe = options.open(argument::<String>(1)).unwrap();
    // SAFETY: both descriptors are open.
    unsafe { libc::dup2(pipe.as_raw_fd(), libc::STDERR_FILENO) };
    for number in 0..2000 {
        annotate::scope!(format_args!("row {number}"));
    }
    finish();
}
