//! Usage: `refused-threads RANGES`. Records while no thread can be started, as in a sandbox. It
//! prints how often one was asked for, and the whole seconds that the ranges took.

use std::env;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

static REQUESTS: AtomicU32 = AtomicU32::new(0);

/// Takes the place of the C library's function, throughout this program.
#[unsafe(no_mangle)]
extern "C" fn pthread_create(
    _: *mut c_void,
    _: *const c_void,
    _: *const c_void,
    _: *mut c_void,
) -> c_int {
    REQUESTS.fetch_add(1, Ordering::Relaxed);
    libc::EPERM
}

fn main() {
    let began = Instant::now();
    for _ in 0..env::args().nth(1).unwrap().parse::<u32>().unwrap() {
        annotate::scope!("tick");
    }
    println!(
        "{} {}",
        REQUESTS.load(Ordering::Relaxed),
        began.elapsed().as_secs()
    );
}
