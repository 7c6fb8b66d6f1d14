//! The ways in which a process ends.

use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::{mem, thread};

use annotate::{scope, start};
use annotate_tests::monotonic_time;

use crate::{Scenario, argument, sleep, sleep_for_ever, ticks, wait_for_test};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("nothing", || {}),
    ("leave-open", leave_open),
    ("flush-then-end", flush_then_end),
    ("exit-while-busy", exit_while_busy),
    ("paced", paced),
    ("signal-handlers", signal_handlers),
];

/// Ends the process in the way that the first argument names.
fn end() {
    match &*argument::<String>(1) {
        "return" => {}
        "panic" => panic!("on purpose"),
        "exit" => process::exit(7),
        "exit-on-thread" => thread::spawn(|| process::exit(7)).join().unwrap(),
        "abort" => {
            forbid_core_dump();
            process::abort();
        }
        // SAFETY: it only ends the process.
        "_exit" => unsafe { libc::_exit(7) },
        "exec" => panic!("{}", Command::new("true").exec()),
        other => panic!("no such ending as {other}"),
    }
}

fn forbid_core_dump() {
    crate::failure::set_limit(libc::RLIMIT_CORE, 0);
}

/// Runs `work` on a thread that then sleeps for ever, holding what `work` returns.
fn on_sleeper<T>(work: impl FnOnce() -> T + Send + 'static) {
    let (done, finished) = mpsc::channel();
    thread::spawn(move || {
        let _held = work();
        done.send(()).unwrap();
        sleep_for_ever()
    });
    finished.recv().unwrap();
}

fn leave_open() {
    on_sleeper(|| (annotate::push("outer"), annotate::push("inner")));
    mem::forget(start!("leaked"));
    ticks(10);
    scope!("guarded");
    end();
}

fn flush_then_end() {
    on_sleeper(|| ticks(100));
    ticks(5000);
    scope!("open");
    annotate::flush().unwrap();
    end();
}

/// Prints how many ranges had certainly ended when it began to exit.
fn exit_while_busy() {
    static ENDED: AtomicU64 = AtomicU64::new(0);
    for _ in 0..4 {
        thread::spawn(|| {
            loop {
                scope!("outer" => thread::spawn(|| ticks(20)).join().unwrap());
                ENDED.fetch_add(20, Ordering::SeqCst);
            }
        });
    }
    while ENDED.load(Ordering::SeqCst) < 2000 {
        sleep(1);
    }
    println!("{}", ENDED.load(Ordering::SeqCst));
}

/// Prints `NAME PAYLOAD TIME` after each range, until the test says to end.
fn paced() {
    fn pace(name: &str, ranges: u64) {
        for number in 0..ranges {
            scope!(name, payload = number => sleep(2));
            println!("{name} {number} {}", monotonic_time());
        }
    }

    forbid_core_dump();
    // SAFETY: the default action runs no code of ours. A shell may have had the signal ignored.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    scope!("whole run");
    on_sleeper(|| pace("sleeper", 3));
    thread::spawn(|| pace("left", u64::MAX));
    thread::spawn(|| pace("right", u64::MAX));
    wait_for_test();
    end();
}

/// Prints what becomes of each standard signal on the main thread.
fn signal_handlers() {
    ticks(1);
    annotate::flush().unwrap();
    // SAFETY: zeros are a valid value of this plain C struct.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    let mut blocked = action.sa_mask;
    // SAFETY: a null set changes nothing, and `blocked` is valid for the write.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked) };
    for signal in 1..32 {
        // SAFETY: a null action changes nothing, and `action` is valid for the write.
        unsafe { libc::sigaction(signal, std::ptr::null(), &mut action) };
        // SAFETY: the set is initialised.
        let is_blocked = unsafe { libc::sigismember(&blocked, signal) };
        // 0 is the default action, 1 ignores the signal, and the rest are handlers.
        println!("{signal} {} {is_blocked}", action.sa_sigaction.min(2));
    }
}
