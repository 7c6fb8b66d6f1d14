//! Programs that a tool attaches to. Each runs until its input is closed.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem, thread};

use annotate::{Domain, scope, start};

use super::{Scenario, argument, in_child, ready, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("busy", busy),
    ("domain-calls", domain_calls),
    ("sandboxed", sandboxed),
    ("fork-when-heard", fork_when_heard),
    ("plugin", plugin),
];

/// Calls `work` again and again on so many threads, with a count.
pub(crate) fn repeat_on_threads(threads: usize, work: impl Fn(u64) + Sync) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                (0..)
                    .take_while(|_| !is_over.load(Ordering::Relaxed))
                    .for_each(&work);
            });
        }
        ready();
        is_over.store(true, Ordering::Relaxed);
    });
}

/// `busy THREADS STEPS`: sleeps for a millisecond after so many steps.
fn busy() {
    let steps: u64 = argument(2);
    repeat_on_threads(argument(1), |number| {
        // SAFETY: no descriptor has that number.
        unsafe { libc::close(-1) };
        scope!("step", payload = number => {
            let _task = start!("task", payload = number);
            scope!("inner", domain = "other");
        });
        assert_eq!(io::Error::last_os_error().raw_os_error(), Some(libc::EBADF));
        if number % steps == 0 {
            sleep(1);
        }
    });
    println!("{:?}", annotate::backends());
}

fn domain_calls() {
    static CALLS: Domain = Domain::new("calls");
    repeat_on_threads(1, |_| {
        CALLS.push("by hand");
        sleep(1);
        CALLS.pop();
    });
}

/// The thread forbids itself all calls but those that its own work and attaching are known to make.
fn sandboxed() {
    const ALLOWED: [libc::c_long; 9] = [
        libc::SYS_clock_gettime,
        libc::SYS_clock_nanosleep,
        libc::SYS_nanosleep,
        libc::SYS_restart_syscall,
        libc::SYS_getpid,
        libc::SYS_gettid,
        libc::SYS_mmap,
        libc::SYS_munmap,
        libc::SYS_prctl,
    ];
    let statement = |code: u32, jt, k| libc::sock_filter {
        code: code as u16,
        jt,
        jf: 0,
        k,
    };
    let mut code = vec![statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for (to_end, call) in (1..=ALLOWED.len() as u8).rev().zip(ALLOWED) {
        code.push(statement(
            libc::BPF_JMP | libc::BPF_JEQ,
            to_end,
            call as u32,
        ));
    }
    code.push(statement(libc::BPF_RET, 0, libc::SECCOMP_RET_KILL_PROCESS));
    code.push(statement(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW));
    thread::spawn(move || {
        let filter = libc::sock_fprog {
            len: code.len() as u16,
            filter: code.as_mut_ptr(),
        };
        // SAFETY: it only takes rights away.
        unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) };
        // SAFETY: the filter is alive, and is copied.
        let result =
            unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter) };
        assert_eq!(result, 0);
        loop {
            scope!("step", fields(user = "ann") => sleep(1));
        }
    });
    ready();
}

fn fork_when_heard() {
    println!("ready");
    while annotate::backends().is_empty() {
        scope!("waiting" => sleep(1));
    }
    scope!("parent");
    in_child(|| {
        scope!("child");
        assert!(annotate::backends().is_empty());
    });
    ready();
}

/// Calls a plugin until the test's first line, and unloads it before the calling thread ends.
fn plugin() {
    let path = CString::new(argument::<String>(1)).unwrap();
    // SAFETY: the plugin is the test's own.
    let open = |flags| unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | flags) };
    let library = open(0);
    // SAFETY: the library is loaded, and the name is a C string.
    let work = unsafe { libc::dlsym(library, c"plugin_work".as_ptr()) };
    assert!(!work.is_null());
    // SAFETY: that is the function's type.
    let work = unsafe { mem::transmute::<*mut libc::c_void, extern "C" fn(u32)>(work) };
    let [is_over, is_unloaded] = &[false; 2].map(AtomicBool::new);
    let (stopped, has_stopped) = std::sync::mpsc::channel();
    thread::scope(|threads| {
        let caller = threads.spawn(move || {
            while !is_over.load(Ordering::Relaxed) {
                work(7);
                sleep(1);
            }
            stopped.send(()).unwrap();
            while !is_unloaded.load(Ordering::Relaxed) {
                sleep(1);
            }
        });
        ready();
        is_over.store(true, Ordering::Relaxed);
        has_stopped.recv().unwrap();
        // SAFETY: nothing calls the plugin any longer.
        unsafe { libc::dlclose(library) };
        is_unloaded.store(true, Ordering::Relaxed);
        caller.join().unwrap();
    });
    assert!(open(libc::RTLD_NOLOAD).is_null(), "the plugin is pinned");
}
