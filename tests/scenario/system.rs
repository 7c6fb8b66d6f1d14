//! What tests and their programs ask of the system.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The system's id of this thread.
pub fn thread_id() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The monotonic clock, in nanoseconds. JSON traces are on it.
pub fn monotonic_time() -> i64 {
    time_of(libc::CLOCK_MONOTONIC)
}

/// This thread's CPU clock, in nanoseconds. Where that is refused, it is the monotonic clock.
pub fn cpu_time() -> i64 {
    match time_of(libc::CLOCK_THREAD_CPUTIME_ID) {
        0 => monotonic_time(),
        time => time,
    }
}

fn time_of(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// The wall clock, in nanoseconds. Protobuf traces are on it.
pub fn wall_time() -> i64 {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    since_1970.as_nanos().try_into().unwrap()
}

/// The most memory that this process has had resident, in KiB.
pub fn peak_memory() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let size = line.and_then(|line| line.trim().strip_suffix(" kB"));
    size.expect("a peak in KiB").parse().unwrap()
}

/// Does `work` on a new thread of this name, and returns once it has ended, its destructors too.
pub fn on_thread(name: &str, work: impl FnOnce() + Send) {
    std::thread::scope(|threads| {
        let builder = std::thread::Builder::new().name(name.to_owned());
        builder.spawn_scoped(threads, work).unwrap().join().unwrap();
    });
}

/// Sleeps for so many milliseconds.
pub fn sleep(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}
