//! A process's threads.

use std::{fs, iter};

use anyhow::{Result, ensure};

use super::stat;

/// For before threads are sampled. In the `/proc` of another pid namespace, our ids mean other processes.
pub(crate) fn check_proc() -> Result<()> {
    let is_ours = match fs::read_link("/proc/self") {
        Ok(own) => own.as_os_str() == &*std::process::id().to_string(),
        Err(_) => !fs::exists("/proc/1").unwrap_or(false),
    };
    ensure!(
        is_ours,
        "threads cannot be sampled, since /proc is that of another pid namespace; mount ours, as `unshare --mount-proc` does"
    );
    Ok(())
}

/// With those that have left and have yet to be waited for.
pub(super) fn listed(pid: u32) -> impl Iterator<Item = u32> {
    stat::ids_in(format!("/proc/{pid}/task"))
}

/// Those that have not left, the main one first. The process's own id stops serving when its main
/// thread leaves, though others run on.
pub(super) fn living(pid: u32) -> impl Iterator<Item = u32> {
    let all = iter::once(pid).chain(listed(pid).filter(move |&id| id != pid));
    all.filter(|&id| is_alive(id))
}

fn is_alive(id: u32) -> bool {
    stat::state(id).is_some_and(|state| !matches!(state, 'Z' | 'X'))
}
