//! `ticker SECONDS` emits marks whose payload is the system's monotonic clock just before.

use std::time::{Duration, Instant};
use std::{env, thread};

fn main() {
    let seconds = env::args().nth(1).and_then(|text| text.parse().ok());
    let end = Instant::now() + Duration::from_secs(seconds.expect("a number of seconds"));
    while Instant::now() < end {
        // In a quick run of marks, each is held closely between its payload and the next.
        for _ in 0..8 {
            let now = monotonic_nanos();
            annotate::mark!("tick", payload = now);
        }
        thread::sleep(Duration::from_millis(7));
    }
}

fn monotonic_nanos() -> i64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}
