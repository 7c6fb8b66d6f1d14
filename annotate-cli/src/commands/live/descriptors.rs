//! What `run` does with its own descriptors, once the command has been started with its copies.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Closes the pipes and sockets that we were started with, but for stderr, which gets the summary.
/// Otherwise their other ends would not see the command close them. A file stays open: closing it
/// would give up a lock that only we have inherited.
pub(super) fn close_inherited() {
    let null = File::options().read(true).write(true).open("/dev/null");
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten();
    let has_other_end = |link: &fs::DirEntry| {
        fs::metadata(link.path())
            .is_ok_and(|it| it.file_type().is_fifo() || it.file_type().is_socket())
    };
    let entries = entries.flatten().filter(has_other_end);
    for number in entries.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok()) {
        // SAFETY: it only reads the descriptor's flags.
        let is_inherited = unsafe { libc::fcntl(number, libc::F_GETFD) } == 0;
        if let (libc::STDIN_FILENO | libc::STDOUT_FILENO, Ok(null)) = (number, &null) {
            // SAFETY: the number stays open, so that no file of ours gets it.
            unsafe { libc::dup2(null.as_raw_fd(), number) };
        } else if number > libc::STDERR_FILENO && is_inherited {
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
