//! Programs that are short of memory, or strict about their threads.

use std::sync::Barrier;
use std::{fs, mem, thread};

use annotate::{Domain, Recording, scope, start};
use annotate_tests::peak_memory;

use crate::failure::{finish, set_limit};
use crate::{Scenario, argument, ticks};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("short-of-memory", short_of_memory),
    ("recordings-short-of-memory", recordings_short_of_memory),
    ("burst-of-threads", burst_of_threads),
    ("threads-outlive-recording", threads_outlive_recording),
    ("pinned", pinned),
    ("no-new-threads", no_new_threads),
];

/// The rest of the line that begins with `key`, in a `status` file of `/proc`.
fn status_field(folder: &str, key: &str) -> String {
    let status = fs::read_to_string(format!("{folder}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(key));
    value.unwrap().trim().to_owned()
}

fn memory_kib(key: &str) -> u64 {
    let size = status_field("/proc/self", key);
    size.trim_end_matches(" kB").parse().unwrap()
}

/// Leaves the process 24 MiB more addresses than it has with the recorder running.
fn limit_memory() {
    scope!("first" => ());
    annotate::flush().unwrap();
    set_limit(libc::RLIMIT_AS, (memory_kib("VmSize:") + 24 * 1024) * 1024);
}

/// Takes no memory of its own, and makes the writer take more than there is.
fn exhaust_writer(how: &str) {
    let long = "x".repeat(4000);
    match how {
        "open-ranges" => (0..1_000_000).for_each(|_| mem::forget(start!("open"))),
        "named-ranges" => (0..50_000).for_each(|n| mem::forget(start!(format_args!("{n} {long}")))),
        "rows" => (0..9000).for_each(|n| scope!(format_args!("{n} {long}") => ())),
        _ => panic!("no way is called {how}"),
    }
}

fn short_of_memory() {
    limit_memory();
    exhaust_writer(&argument::<String>(1));
    finish();
}

/// The first recording runs out of memory, and the second does not.
fn recordings_short_of_memory() {
    let first = Recording::builder().start().unwrap();
    limit_memory();
    scope!("around");
    exhaust_writer("open-ranges");
    println!("{:?}", first.finish().unwrap_err().kind());
    let second = Recording::builder().path(argument::<String>(1));
    let second = second.start().unwrap();
    ticks(100);
    println!("{}", second.finish().unwrap().rows()[0].calls());
}

/// Runs `work` on so many threads, which all live until `meanwhile` has returned.
fn on_threads(count: usize, work: impl Fn() + Sync, meanwhile: impl FnOnce()) {
    let together = Barrier::new(count + 1);
    thread::scope(|threads| {
        let spawn = |_| {
            let builder = thread::Builder::new().stack_size(64 * 1024);
            let run = || {
                work();
                together.wait();
                together.wait();
            };
            builder.spawn_scoped(threads, run).unwrap()
        };
        let all = Vec::from_iter((0..count).map(spawn));
        together.wait();
        meanwhile();
        together.wait();
        all.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

/// The arguments are the number of names on the main thread, and of threads in each of two bursts.
/// Prints the KiB of addresses that the first burst's end gave back, and the peak memory.
fn burst_of_threads() {
    static DOMAIN: Domain = Domain::new("burst");
    for number in 0..argument::<u32>(1) {
        drop(DOMAIN.scope(format_args!("name {number}")));
    }
    let flush = || annotate::flush().unwrap();
    flush();
    // Each stays open while its thread's buffer is freed, and another is made in its place.
    let work = || mem::forget(start!("outlasting"));
    let work = || scope!("late" => work());
    let mut during = 0;
    on_threads(argument(2), work, || {
        flush();
        during = memory_kib("VmSize:");
    });
    flush();
    let given_back = during.saturating_sub(memory_kib("VmSize:"));
    on_threads(argument(2), work, flush);
    println!("{given_back} {}", peak_memory());
}

/// Prints the KiB of addresses that the threads' end gave back, after the recording had finished.
fn threads_outlive_recording() {
    let recording = Recording::builder().start().unwrap();
    let mut during = 0;
    on_threads(
        argument(1),
        || ticks(1),
        || {
            recording.finish().unwrap();
            while !library_threads().is_empty() {
                thread::yield_now();
            }
            during = memory_kib("VmSize:");
        },
    );
    println!("{}", during.saturating_sub(memory_kib("VmSize:")));
}

fn library_threads() -> Vec<libc::pid_t> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let is_ours = |task: &fs::DirEntry| {
        fs::read_to_string(task.path().join("comm")).is_ok_and(|name| name == "annotate\n")
    };
    let id = |task: fs::DirEntry| task.file_name().to_str().unwrap().parse().unwrap();
    tasks.filter(is_ours).map(id).collect()
}

fn describe_scheduling(thread: libc::pid_t) -> String {
    let processors = status_field(&format!("/proc/self/task/{thread}"), "Cpus_allowed_list:");
    // SAFETY: it takes only a number.
    let policy = unsafe { libc::sched_getscheduler(thread) };
    format!("processors {processors}, policy {policy}")
}

/// Prints how it is scheduled at first, then with one processor and another policy, and then how
/// each of the library's threads is. Any user may take `SCHED_BATCH`, which is inherited as a
/// real-time policy is.
fn pinned() {
    let main_thread = std::process::id().cast_signed();
    println!("{}", describe_scheduling(main_thread));
    // SAFETY: all zeroes is a `cpu_set_t`.
    let mut set: libc::cpu_set_t = unsafe { mem::zeroed() };
    // SAFETY: it takes no argument.
    let processor = unsafe { libc::sched_getcpu() };
    // SAFETY: the number is within the set.
    unsafe { libc::CPU_SET(processor as usize, &mut set) };
    // SAFETY: the size is that of the set.
    let result = unsafe { libc::sched_setaffinity(0, size_of_val(&set), &set) };
    assert_eq!(result, 0);
    let parameters = libc::sched_param { sched_priority: 0 };
    // SAFETY: the pointer is to a live value.
    let result = unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &parameters) };
    assert_eq!(result, 0);
    ticks(1);
    annotate::flush().unwrap();
    println!("{}", describe_scheduling(main_thread));
    for thread in library_threads() {
        println!("{}", describe_scheduling(thread));
    }
}

/// Once the library's threads run, a new thread would kill the process.
fn no_new_threads() {
    ticks(1);
    let instruction = |code: u32, jt, k: u32| libc::sock_filter {
        code: code as u16,
        jt,
        jf: 0,
        k,
    };
    let if_call_is =
        |call: libc::c_long, skip| instruction(libc::BPF_JMP | libc::BPF_JEQ, skip, call as u32);
    let mut filter = [
        instruction(libc::BPF_LD | libc::BPF_ABS, 0, 0),
        if_call_is(libc::SYS_clone, 2),
        if_call_is(libc::SYS_clone3, 1),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_KILL_PROCESS),
    ];
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    // SAFETY: it takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) };
    let (operation, flags) = (
        libc::SECCOMP_SET_MODE_FILTER,
        libc::SECCOMP_FILTER_FLAG_TSYNC,
    );
    // SAFETY: the pointer is to a live program.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, operation, flags, &program) };
    assert_eq!(result, 0);
    ticks(100_000);
}
