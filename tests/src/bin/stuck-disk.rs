//! Usage: `stuck-disk RANGES stays|recovers|recovers-beside-summary`. Records while writes to files
//! block, as on a network file system that has lost its server. Those with `app.csv` or `healthy` in
//! their names are spared. It prints `done`, and exits with status 7.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, process, thread};

use annotate::{Recording, scope};

static IS_STUCK: AtomicBool = AtomicBool::new(false);

/// Takes the place of the C library's function, throughout this program.
#[unsafe(no_mangle)]
unsafe extern "C" fn write(descriptor: c_int, bytes: *const c_void, length: usize) -> isize {
    let path = fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
    let is_spared = ["app.csv", "healthy"]
        .iter()
        .any(|name| path.to_string_lossy().contains(name));
    let may_block = descriptor > libc::STDERR_FILENO && !is_spared;
    while may_block && IS_STUCK.load(Ordering::Relaxed) {
        thread::sleep(Duration::from_millis(10));
    }
    // SAFETY: the caller keeps the system call's contract.
    unsafe { libc::syscall(libc::SYS_write, descriptor, bytes, length) as isize }
}

fn main() {
    let [_, ranges, outcome] = Vec::from_iter(env::args()).try_into().unwrap();
    annotate::push("around");
    annotate::flush().unwrap();
    IS_STUCK.store(true, Ordering::Relaxed);
    for number in 0..ranges.parse::<u32>().unwrap() {
        scope!("tick", payload = number);
    }
    annotate::pop();

    if outcome == "recovers" {
        let refused = Recording::builder().path("refused.json").start();
        refused.expect_err("the writer is stuck");
        IS_STUCK.store(false, Ordering::Relaxed);
        while annotate::flush().is_err_and(|error| error.to_string().contains("unwritten")) {
            thread::sleep(Duration::from_millis(10));
        }
        scope!("recovered");
    } else if outcome == "recovers-beside-summary" {
        annotate::flush().expect_err("the trace is stuck");
        let other = Recording::builder().start().unwrap();
        assert!(other.finish().unwrap().rows().is_empty());
        IS_STUCK.store(false, Ordering::Relaxed);
        while annotate::flush().is_err_and(|error| error.to_string().contains("cut short")) {
            thread::sleep(Duration::from_millis(10));
        }
        scope!("recovered");
    }
    println!("done");
    process::exit(7);
}
