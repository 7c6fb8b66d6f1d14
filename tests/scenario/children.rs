//! Forked children.

use libc::pid_t;

/// Returns the child's pid, or `None` in the child.
pub fn fork() -> Option<pid_t> {
    // SAFETY: children use only the allocator and the library, which both allow it.
    let pid = unsafe { libc::fork() };
    assert!(pid >= 0, "cannot fork");
    (pid > 0).then_some(pid)
}

/// Panics unless the child exits with status 0.
pub fn wait_for_child(child: pid_t) {
    let mut status = 0;
    // SAFETY: `status` is valid for the write.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0, "the status of child {child}");
}

/// Runs `work` in a child, which then exits. Waits for it, and returns its pid.
pub fn in_child(work: impl FnOnce()) -> pid_t {
    let Some(child) = fork() else {
        work();
        // `process::exit` takes a lock of Rust's own, which a thread that was starting or ending at
        // the fork has left held.
        // SAFETY: it only runs the exit handlers, and ends the process.
        unsafe { libc::exit(0) };
    };
    wait_for_child(child);
    child
}
