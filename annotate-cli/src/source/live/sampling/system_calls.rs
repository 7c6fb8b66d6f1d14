//! The system calls in which threads wait.

use std::fs;

/// What a call's first argument is.
#[derive(Clone, Copy)]
enum Argument {
    Descriptor,
    Address,
    Other,
}

macro_rules! calls {
    ($($argument:ident: $($call:ident)*;)*) => {
        &[$($((libc::$call as i64, stringify!($call), Argument::$argument),)*)*]
    };
}

const CALLS: &[(i64, &str, Argument)] = calls! {
    Address: SYS_futex;
    Descriptor: SYS_read SYS_readv SYS_pread64 SYS_write SYS_writev SYS_pwrite64 SYS_recvfrom SYS_recvmsg SYS_sendto
        SYS_sendmsg SYS_accept SYS_accept4 SYS_connect SYS_fsync SYS_fdatasync SYS_flock SYS_fcntl SYS_ioctl SYS_getdents64;
    Other: SYS_nanosleep SYS_clock_nanosleep SYS_ppoll SYS_pselect6 SYS_epoll_pwait SYS_io_uring_enter SYS_wait4
        SYS_waitid SYS_rt_sigtimedwait SYS_rt_sigsuspend SYS_restart_syscall SYS_openat SYS_clone SYS_clone3 SYS_execve
        SYS_mmap SYS_munmap SYS_madvise SYS_mprotect SYS_statx;
};

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(i64, &str, Argument)] =
    calls! { Other: SYS_poll SYS_select SYS_epoll_wait SYS_pause SYS_vfork; };
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(i64, &str, Argument)] = &[];

fn find(number: i64) -> (String, Argument) {
    match CALLS.iter().chain(OLDER_CALLS).find(|it| it.0 == number) {
        Some(&(_, name, argument)) => (name.trim_start_matches("SYS_").to_owned(), argument),
        None => (format!("system call {number}"), Argument::Other),
    }
}

pub(super) fn name(number: i64) -> String {
    find(number).0
}

/// What a thread waits for that gave the call this first argument: a file, a lock or a condition.
pub(super) fn object(
    tid: u32,
    (number, first): (i64, u64),
    name_of: impl FnOnce(u64) -> Option<String>,
) -> Option<String> {
    match find(number).1 {
        Argument::Descriptor => Some(
            fs::read_link(format!("/proc/{tid}/fd/{first}"))
                .ok()?
                .display()
                .to_string(),
        ),
        Argument::Address => name_of(first).or_else(|| Some(format!("{first:#x}"))),
        Argument::Other => None,
    }
}
