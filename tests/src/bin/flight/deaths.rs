//! Processes that end in every way, and their children.

use std::fs::OpenOptions;
use std::io::{self, Read, Write};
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
    ("workers", workers),
    ("workers-together", workers_together),
    ("bare-clone", bare_clone),
    ("ticks", threads_of_ticks),
    ("rounds-of-ticks", rounds_of_ticks),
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

/// `workers WHERE END`: of twelve workers in turn, the second fails, and the others end by `_exit(0)`.
/// It prints that worker's pid. All end `inside` a range of their own, or `outside`.
fn workers() {
    let (place, end) = (argument::<String>(1), argument::<String>(2));
    // SAFETY: it ends the process.
    let die = || _ = unsafe { libc::raise(libc::SIGKILL) };
    scope!("parent");
    for worker in 0..12 {
        let Some(child) = scenario::fork() else {
            if place == "inside" {
                annotate::push(format_args!("worker {worker}"));
            }
            scope!("handle" => ());
            match &*end {
                _ if worker != 1 => {}
                "in-culprit" => scope!("culprit" => die()),
                "in-request" => {
                    let _request = start!("culprit");
                    die();
                }
                "after-culprit" => {
                    scope!("culprit" => ());
                    die();
                }
                _ => process::exit(3),
            }
            exit_at_once();
        };
        // SAFETY: it takes null for the status.
        assert_eq!(unsafe { libc::waitpid(child, ptr::null_mut(), 0) }, child);
        if worker == 1 {
            println!("{child}");
        }
    }
}

/// Eight healthy workers, none of which ends before all have begun.
fn workers_together() {
    let (mut begun, mut say_begun) = io::pipe().unwrap();
    let (mut released, mut release) = io::pipe().unwrap();
    let children = [(); 8].map(|()| {
        scenario::fork().unwrap_or_else(|| {
            scope!("handle" => ());
            say_begun.write_all(&[0]).unwrap();
            released.read_exact(&mut [0]).unwrap();
            exit_at_once();
        })
    });
    begun.read_exact(&mut [0; 8]).unwrap();
    release.write_all(&[0; 8]).unwrap();
    children.into_iter().for_each(wait_for_child);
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

/// Before each of so many rounds of 1,000 ranges, it waits for the test.
fn rounds_of_ticks() {
    for _ in 0..argument::<u32>(1) {
        ready();
        ticks(1000);
    }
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
