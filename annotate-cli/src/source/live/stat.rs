//! What `/proc/ID/stat` says of a process or a thread. Each gives `None` if that has gone.

use std::fs;

/// A letter, such as `Z` for one that has ended and has not been waited for.
pub(super) fn state(id: u32) -> Option<char> {
    field(id, 0)
}

pub(super) fn parent(id: u32) -> Option<u32> {
    field(id, 1)
}

/// They count from after the name, which may hold any byte.
fn field<T: std::str::FromStr>(id: u32, nth: usize) -> Option<T> {
    let status = fs::read(format!("/proc/{id}/stat")).ok()?;
    let after_name = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
    after_name.split_whitespace().nth(nth)?.parse().ok()
}
