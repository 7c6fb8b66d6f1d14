//! Runs with more than one process, or more than one copy of the library.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, process, thread};

use annotate::{Recording, mark, scope, start};
use annotate_tests::{command_line, wall_time};
use scenario::{fork, wait_for_child};

use crate::{Scenario, argument, ticks, wait_for_test};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("forks", forks),
    ("fork-into-threads", fork_into_threads),
    ("fork-beside-set-var", fork_beside_set_var),
    ("fork-family", fork_family),
    ("fork-recording", fork_recording),
    ("fork-and-redirect", fork_and_redirect),
    ("close-and-spawn", close_and_spawn),
    ("daemon", daemon),
    ("spawn-self", spawn_self),
    ("exec-self", exec_self),
    ("hold", hold),
    ("rank", rank),
    ("plugins", plugins),
    ("range-during-load", range_during_load),
];

/// Runs `work` in a child, waits for it, and prints its pid.
pub(crate) fn in_child(work: impl FnOnce()) {
    println!("{}", scenario::in_child(work));
}

/// Forks while other threads record, start and flush. Last, prints how many ticks they made.
fn forks() {
    static STOP: AtomicBool = AtomicBool::new(false);
    let keep_busy = |round: fn()| {
        thread::spawn(move || {
            let rounds = std::iter::from_fn(|| (!STOP.load(Ordering::Relaxed)).then(round));
            rounds.inspect(|()| crate::sleep(1)).count()
        })
    };
    let threads = [
        keep_busy(|| ticks(10)),
        keep_busy(|| thread::scope(|threads| drop(threads.spawn(|| ticks(10))))),
        keep_busy(|| {
            ticks(10);
            annotate::flush().unwrap();
        }),
        keep_busy(|| {
            let recording = Recording::builder().path("/dev/null").start().unwrap();
            ticks(10);
            recording.finish().unwrap();
        }),
    ];
    for number in 0..argument::<u32>(1) {
        scope!("fork");
        in_child(|| scope!("child", payload = number => ()));
    }
    STOP.store(true, Ordering::Relaxed);
    let rounds = threads.map(|thread| thread.join().unwrap());
    println!("{}", 10 * rounds.iter().sum::<usize>());
}

/// Each child's first events come from several threads at once, and another of the parent's
/// threads is forever asking what to flush.
fn fork_into_threads() {
    // A thread that is still starting holds a lock that the child's `spawn` would need.
    static STARTED: Barrier = Barrier::new(2);
    thread::spawn(|| {
        STARTED.wait();
        loop {
            annotate::flush().unwrap();
        }
    });
    STARTED.wait();
    for _ in 0..argument::<u32>(1) {
        in_child(|| {
            let together = Barrier::new(4);
            let work = || (together.wait(), ticks(1));
            thread::scope(|threads| drop([work; 4].map(|work| threads.spawn(work))));
        });
    }
}

/// Most children inherit Rust's lock on the environment from a thread that they do not have.
fn fork_beside_set_var() {
    thread::spawn(|| {
        loop {
            // SAFETY: no thread reads the environment but through Rust's lock.
            unsafe { env::set_var("BUSY", "1") };
        }
    });
    for _ in 0..20 {
        in_child(|| ticks(1));
    }
}

/// Prints the pids of a child with no event, a grandchild, and its parent.
fn fork_family() {
    in_child(|| {});
    let guard = annotate::Domain::named("default").scope("guard");
    let range = start!("range");
    annotate::push("push");
    let Some(child) = fork() else {
        assert_eq!(annotate::push("child"), Some(0));
        in_child(|| mark!("grandchild"));
        assert_eq!([annotate::pop(), annotate::pop()], [Some(0), None]);
        drop((guard, range));
        return;
    };
    wait_for_child(child);
    println!("{child}");
    assert_eq!(annotate::pop(), Some(1));
}

fn fork_recording() {
    let path: String = argument(1);
    let recording = Recording::builder().path(path).start().unwrap();
    scope!("before" => ());
    let child = fork();
    scope!(if child.is_some() { "parent" } else { "child" } => ());
    let rows = recording.finish().unwrap().rows().len();
    assert_eq!(rows, if child.is_some() { 2 } else { 1 });
    if let Some(child) = child {
        wait_for_child(child);
        println!("{child}");
    }
}

/// The child makes a file of its own its standard output, and then records.
fn fork_and_redirect() {
    in_child(|| {
        let file = File::create("host.txt").unwrap();
        // SAFETY: both descriptors are open.
        unsafe { libc::dup2(file.as_raw_fd(), libc::STDOUT_FILENO) };
        ticks(1);
    });
}

/// Closes every descriptor, and so gives up its locks, and then runs itself.
fn close_and_spawn() {
    ticks(5);
    annotate::flush().unwrap();
    crate::failure::close_every_descriptor();
    this_program(&["work", "3"]).status().unwrap();
    ticks(5);
}

/// The parent ends at once. The child says so once it has, and stays until the test lets it go.
fn daemon() {
    mark!("parent");
    let parent = process::id();
    if fork().is_some() {
        // SAFETY: it only ends the process. As in `daemon(3)`, nothing gets to unlock the file.
        unsafe { libc::_exit(0) };
    }
    while std::os::unix::process::parent_id() == parent {
        crate::sleep(1);
    }
    println!("orphaned");
    wait_for_test();
}

fn this_program(arguments: &[&str]) -> process::Command {
    let words = command_line(env::current_exe().unwrap());
    let mut command = process::Command::new(&words[0]);
    command.args(&words[1..]).args(arguments);
    command
}

fn exec_self() {
    mark!("before");
    annotate::flush().unwrap();
    panic!("{}", this_program(&["work", "3"]).exec());
}

/// Before its own first event, runs itself with no event and with some. Prints the latter's pid.
fn spawn_self() {
    let run = |arguments: &[&str]| {
        let mut command = this_program(arguments);
        let mut child = command.stdout(process::Stdio::null()).spawn().unwrap();
        child.wait().unwrap();
        child.id()
    };
    run(&["nothing"]);
    println!("{}", run(&["work", "3"]));
    mark!("parent");
}

fn hold() {
    println!("loaded");
    wait_for_test();
    mark!("holder");
}

/// Begins a range named for the first argument, prints the wall clock around that, and waits.
fn rank() {
    let before = wall_time();
    let rank: u32 = argument(1);
    annotate::name_thread(format_args!("rank {rank}"));
    let _job = start!("job", payload = rank);
    scope!(format_args!("rank {rank}"));
    println!("{before} {}", wall_time());
    wait_for_test();
    annotate::counter!("rank", rank);
    ticks(10);
    let builder = thread::Builder::new().name(format!("worker {rank}"));
    let worker = builder.spawn(move || mark!("worker", payload = rank));
    worker.unwrap().join().unwrap();
}

pub(crate) fn load(path: String) -> *mut libc::c_void {
    let path = CString::new(path).unwrap();
    // SAFETY: the path is terminated, and the library is the tests' own.
    unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }
}

pub(crate) fn is_loaded(path: &str) -> bool {
    let path = CString::new(path).unwrap();
    // SAFETY: the path is terminated, and `RTLD_NOLOAD` runs no code.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD) };
    if library.is_null() {
        return false;
    }
    // SAFETY: this gives back the reference that the look-up took.
    unsafe { libc::dlclose(library) };
    true
}

/// The library's constructor waits for another thread, which meanwhile runs the first range.
fn range_during_load() {
    let started = Barrier::new(2);
    thread::scope(|threads| {
        threads.spawn(|| {
            started.wait();
            let _pipe = File::create(env::var_os("PLUGIN_WAITS_FOR").unwrap()).unwrap();
            ticks(1);
        });
        started.wait();
        assert!(!load(argument(1)).is_null());
    });
}

/// Loads each library that is named, and unloads it while a thread that used it is still alive.
///
/// Prints for each whether it then `stays` in memory or is `gone`.
fn plugins() {
    let paths = Vec::from_iter(env::args().skip(2));
    let libraries: Vec<_> = paths.iter().cloned().map(load).collect();
    for (number, (library, path)) in (0..).zip(libraries.into_iter().zip(&paths)) {
        assert!(!library.is_null(), "library {number}");
        // SAFETY: the library is loaded, and the name is terminated.
        let symbol = unsafe { libc::dlsym(library, c"plugin_work".as_ptr()) };
        // SAFETY: this is the function's type, and a missing one is `None`.
        let work: Option<extern "C" fn(u32)> = unsafe { std::mem::transmute(symbol) };
        let turns = Barrier::new(2);
        thread::scope(|threads| {
            threads.spawn(|| {
                work.unwrap()(number);
                turns.wait();
                turns.wait();
            });
            turns.wait();
            // SAFETY: nothing of the library is used after this.
            assert_eq!(unsafe { libc::dlclose(library) }, 0);
            println!("{}", if is_loaded(path) { "stays" } else { "gone" });
            turns.wait();
        });
    }
    // Long enough for each copy's writer to wake up in code that might be gone.
    crate::sleep(120);
    mark!("host");
}
