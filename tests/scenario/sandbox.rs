//! What a container's filter does to a program.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

/// From now on, a system call fails with `EPERM` for this thread and all that it starts: always, or
/// with this first argument. It allocates nothing, so it may run between `fork` and `exec`.
pub fn refuse(call: libc::c_long, first_argument: Option<u32>) {
    const FIRST_ARGUMENT: u32 = 16;
    let step = |code: u32, skip: u8, k: u32| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip,
        k,
    };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 3, call as u32),
        step(BPF_LD | BPF_W | BPF_ABS, 0, FIRST_ARGUMENT),
        step(
            BPF_JMP | BPF_JEQ,
            first_argument.is_some().into(),
            first_argument.unwrap_or(0),
        ),
        step(BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    // SAFETY: it only takes rights away.
    unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) };
    // SAFETY: the pointer is to a live filter.
    let result = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter) };
    assert_eq!(result, 0);
}
