//! Usage: `stuck-disk RANGES stays|recovers write|writer`. Records while every write to a trace
//! blocks, as on a network file system that has lost its server, or while the writer's thread itself
//! is blocked. It prints `done`, and exits with status 7.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, process, thread};

use annotate::{Recording, scope};
use annotate_tests::thread_id;

static WRITES_BLOCK: AtomicBool = AtomicBool::new(false);
static WRITER_BLOCKS: AtomicBool = AtomicBool::new(false);

fn wait_while(flag: &AtomicBool) {
    while flag.load(Ordering::Relaxed) {
        thread::sleep(Duration::from_millis(10));
    }
}

/// Takes the place of the C library's function, throughout this program.
#[unsafe(no_mangle)]
unsafe extern "C" fn write(descriptor: c_int, bytes: *const c_void, length: usize) -> isize {
    let path = fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
    if descriptor > libc::STDERR_FILENO && !path.ends_with("app.csv") {
        wait_while(&WRITES_BLOCK);
    }
    // SAFETY: the caller keeps the system call's contract.
    unsafe { libc::syscall(libc::SYS_write, descriptor, bytes, length) as isize }
}

/// The same. The writer calls it when it checks for spare memory, before it reads a buffer.
#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(start: *mut c_void, length: usize) -> c_int {
    if thread_id() != process::id() {
        wait_while(&WRITER_BLOCKS);
    }
    // SAFETY: the caller keeps the system call's contract.
    unsafe { libc::syscall(libc::SYS_munmap, start, length) as c_int }
}

fn main() {
    let [_, ranges, outcome, place] = Vec::from_iter(env::args()).try_into().unwrap();
    let is_writer = place == "writer";
    let is_stuck = if is_writer {
        &WRITER_BLOCKS
    } else {
        &WRITES_BLOCK
    };
    annotate::push("around");
    annotate::flush().unwrap();
    is_stuck.store(true, Ordering::Relaxed);
    for number in 0..ranges.parse::<u32>().unwrap() {
        scope!("tick", payload = number);
    }
    annotate::pop();

    if outcome == "recovers" {
        if is_writer {
            let refused = Recording::builder().path("refused.json").start();
            refused.expect_err("the writer is stuck");
        } else {
            annotate::flush().expect_err("the file is stuck");
            let other = Recording::builder().start().unwrap();
            assert!(other.finish().unwrap().rows().is_empty());
        }
        is_stuck.store(false, Ordering::Relaxed);
        let still_stuck = if is_writer { "unwritten" } else { "cut short" };
        while annotate::flush().is_err_and(|error| error.to_string().contains(still_stuck)) {
            thread::sleep(Duration::from_millis(10));
        }
        scope!("recovered");
    }
    println!("done");
    process::exit(7);
}
