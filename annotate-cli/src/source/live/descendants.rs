//! The processes that a process has started, and theirs.

use std::collections::HashMap;

use super::stat;

/// `pid` and its descendants, without this command, which may be one of them.
pub(super) fn family_of(pid: u32) -> impl Iterator<Item = u32> {
    let all = [pid].into_iter().chain(of(pid));
    all.filter(|&it| it != std::process::id())
}

/// In the order of their ids.
pub(super) fn all_processes() -> impl Iterator<Item = u32> {
    stat::ids_in("/proc".to_owned())
}

/// Each comes after its parent.
pub(super) fn of(pid: u32) -> Vec<u32> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for child in all_processes() {
        if let Some(parent) = stat::parent(child) {
            children.entry(parent).or_default().push(child);
        }
    }
    let (mut found, mut next) = (children.remove(&pid).unwrap_or_default(), 0);
    while let Some(&parent) = found.get(next) {
        found.extend(children.remove(&parent).unwrap_or_default());
        next += 1;
    }
    found
}
