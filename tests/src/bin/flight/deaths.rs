//! Processes that end in every way, and their children.

use std::fs::OpenOptions;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, ptr, thread};

use annotate::{scope, start};
use annotate_tests::command_line;

use super::{Scenario, argument, exit_at_once, in_child, ready, ticks, wait_for_child};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("end", end),
    ("until-killed", until_killed),
    ("family", family),
    ("bare-clone", bare_clone),
    ("ticks", threads_of_ticks),
    ("ticks-in-turns", ticks_in_turns),
];

fn end() {
    extern "C" fn abort() {
        process::abort();
    }

    scope!("last");
    match &*argument::<String>(1) {
        "wait" => ready(),
        "_exit" => exit_at_once(),
        // SAFETY: the handler is a function of the program's.
        "abort-at-exit" => _ = unsafe { libc::atexit(abort) },
        status => process::exit(status.parse().unwrap()),
    }
}

fn this_program() -> Command {
    let words = command_line(env::current_exe().unwrap());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Two threads take steps. Each keeps the count of those that it has finished in the file.
fn until_killed() {
    let mut options = OpenOptions::new();
    let file = options.read(true).write(true).open(argument::<String>(1));
    let (file, access) = (file.unwrap(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the system chooses the address.
    let at = unsafe {
        libc::mmap(
            ptr::null_mut(),
            16,
            access,
            libc::MAP_SHARED,
            file.as_raw_fd(),
            0,
        )
    };
    assert_ne!(at, libc::MAP_FAILED);
    // SAFETY: the file has two words, and stays mapped.
    let counts = unsafe { &*at.cast::<[AtomicU64; 2]>() };
    for (worker, finished) in counts.iter().enumerate() {
        thread::spawn(move || {
            scope!("root", payload = worker);
            let _session = start!("session", payload = worker);
            for number in 0_u64.. {
                scope!(format_args!("step {number}"), payload = number, fields(worker) => {
                    let _task = start!("task", payload = number, fields(worker));
                    scope!("inner", domain = "other");
                });
                finished.store(number + 1, Ordering::Release);
            }
        });
    }
    while counts.iter().any(|it| it.load(Ordering::Acquire) == 0) {
        thread::yield_now();
    }
    ready();
}

/// A child that ends by `_exit`, one that records nothing, and one that calls `exec`.
fn family() {
    scope!("parent");
    in_child(|| {
        std::mem::forget(start!("child"));
        ticks(3000);
    });
    in_child(|| ());
    in_child(|| {
        scope!("before exec");
        panic!("{}", this_program().args(["end", "_exit"]).exec());
    });
    ticks(10);
    ready();
}

/// A child that runs no fork handler.
fn bare_clone() {
    scope!("parent");
    ticks(10);
    // SAFETY: the process has one thread, and with no flag but the signal this is a plain `fork`.
    let child = unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) };
    if child == 0 {
        (0..1000).for_each(|_| scope!("in the child" => ()));
        exit_at_once();
    }
    wait_for_child(child as libc::pid_t);
    ready();
}

/// `ticks COUNT THREADS`
fn threads_of_ticks() {
    thread::scope(|threads| {
        for _ in 0..argument(2) {
            threads.spawn(|| ticks(argument(1)));
        }
    });
}

/// Twice waits for the test, and then records so many ranges.
fn ticks_in_turns() {
    scope!("whole");
    for _ in 0..2 {
        ready();
        ticks(argument(1));
        println!("{:?}", annotate::backends());
    }
}
