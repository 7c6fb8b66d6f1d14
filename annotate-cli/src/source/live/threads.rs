//! The ids by which a process can be reached.

use std::{fs, iter};

use super::stat;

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
    stat::state(id).is_some_and(|state| !matches!(state, 'Z' | 'X'))
}
