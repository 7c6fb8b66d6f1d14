//! The ids by which a process can be reached.

use std::{fs, iter};

/// Those of its threads that have not left, the main one first. The process's own id stops serving
/// when its main thread leaves, though others run on.
pub(super) fn living(pid: u32) -> impl Iterator<Item = u32> {
    let listed = iter::once_with(move || fs::read_dir(format!("/proc/{pid}/task")));
    let listed = listed.flatten().flatten().flatten();
    let ids = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let all = iter::once(pid).chain(ids.filter(move |&id| id != pid));
    all.filter(|&id| is_alive(id))
}

fn is_alive(id: u32) -> bool {
    let status = fs::read(format!("/proc/{id}/stat")).unwrap_or_default();
    let after_name = status.rsplit(|&byte| byte == b')').next();
    matches!(after_name, Some([b' ', state, ..]) if !b"ZX".contains(state))
}
