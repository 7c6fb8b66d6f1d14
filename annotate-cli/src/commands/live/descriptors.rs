//! What `run` does with its own descriptors, once the command has been started with its copies.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Closes all that we were started with but stderr, which gets the summary. Otherwise the other end
/// of a pipe would not see the command close it.
pub(super) fn close_inherited() {
    // The standard numbers stay taken, so that no file of ours gets one.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        for standard in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
            // SAFETY: the number stays open, as its users expect.
            unsafe { libc::dup2(null.as_raw_fd(), standard) };
        }
    }
    let entries = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    for number in numbers.filter(|&number| number > libc::STDERR_FILENO) {
        // SAFETY: it only reads the descriptor's flags.
        if unsafe { libc::fcntl(number, libc::F_GETFD) } == 0 {
            // SAFETY: all of our own have `FD_CLOEXEC`, so nothing here owns this one.
            unsafe { libc::close(number) };
        }
    }
}

/// Each pool takes a descriptor.
pub(super) fn raise_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}
