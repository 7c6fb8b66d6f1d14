//! Forked workers that end with no exit handlers, as those of Python's `multiprocessing` do.

use std::{env, thread};

use annotate::{mark, scope, start};
use scenario::{fork, wait_for_child};

use crate::processes::{in_child, load};
use crate::{Scenario, argument, sleep_for_ever, ticks};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("workers", workers),
    ("worker-of-each-ending", worker_of_each_ending),
    ("tasks", tasks),
    ("serving-worker", serving_worker),
    ("many-workers", many_workers),
    ("hot-worker", hot_worker),
    ("idle-worker", idle_worker),
    ("workers-that-load", workers_that_load),
];

fn exit_at_once() -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(0) }
}

fn in_worker(work: impl FnOnce()) {
    in_child(|| {
        work();
        exit_at_once();
    });
}

fn task() {
    scope!("task");
    scope!("part", domain = "other" => ());
}

fn tasks() {
    (0..10).for_each(|_| task());
    exit_at_once();
}

/// Four workers, forked inside a range, run ten tasks each. Prints their pids.
fn workers() {
    scope!("parent");
    let tasks = |count| (0..count).for_each(|_: u32| task());
    in_worker(|| tasks(10));
    in_worker(|| {
        thread::scope(|threads| (0..5).for_each(|_| drop(threads.spawn(|| tasks(2)))));
    });
    in_worker(|| {
        tasks(5);
        scope!("around" => tasks(5));
    });
    in_child(|| tasks(10));
}

/// The last event of each worker is of another kind. Prints their pids.
fn worker_of_each_ending() {
    in_worker(|| mark!("mark"));
    in_worker(|| drop(start!("start/end")));
    in_worker(|| _ = (annotate::push("by hand"), annotate::pop()));
    in_worker(|| {
        scope!("never ends");
        exit_at_once();
    });
}

/// How often the thread has waited.
fn waits() -> u64 {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let mut lines = status.lines();
    let count = lines.find_map(|it| it.strip_prefix("voluntary_ctxt_switches:"));
    count.unwrap().trim().parse().unwrap()
}

/// Prints how often the thread that made the ticks has waited, and its pid.
fn hot_worker() {
    in_worker(|| {
        ticks(argument(1));
        println!("{}", waits());
    });
}

/// Prints how often it has waited in a start/end range that holds 50 tasks, and its pid.
fn serving_worker() {
    in_worker(|| {
        let (request, before) = (start!("request"), waits());
        (0..50).for_each(|_| task());
        println!("{}", waits() - before);
        drop(request);
    });
}

/// So many children exit normally, each with a table of 100 rows. Then a worker does the same.
fn many_workers() {
    for _ in 0..argument::<u32>(1) {
        in_child(|| {
            scope!("rows");
            (0..100).for_each(|row| scope!(format_args!("row {row}") => ()));
        });
    }
    in_worker(|| {
        scope!("rows");
        (0..100).for_each(|row| scope!(format_args!("last {row}") => ()));
    });
}

/// The worker prints its pid, and waits inside a range for the test to end it.
fn idle_worker() {
    let Some(worker) = fork() else {
        scope!("worker");
        ticks(3);
        println!("{}", std::process::id());
        crate::wait_for_test();
        mark!("later");
        sleep_for_ever();
    };
    // SAFETY: a null pointer asks for no status.
    unsafe { libc::waitpid(worker, std::ptr::null_mut(), 0) };
}

/// `workers-that-load LIBRARY VARIABLE VALUE`: two workers in turn set the variable and load the
/// library, whose copy alone then records. Prints their pids.
fn workers_that_load() {
    for number in 0..2 {
        let Some(worker) = fork() else {
            // SAFETY: the process has one thread.
            unsafe { env::set_var(argument::<String>(2), argument::<String>(3)) };
            // SAFETY: the library is loaded, and the name is terminated.
            let symbol = unsafe { libc::dlsym(load(argument(1)), c"plugin_work".as_ptr()) };
            // SAFETY: this is the function's type, and a missing one is `None`.
            let work: Option<extern "C" fn(u32)> = unsafe { std::mem::transmute(symbol) };
            work.unwrap()(number);
            exit_at_once();
        };
        wait_for_child(worker);
        println!("{worker}");
    }
}
