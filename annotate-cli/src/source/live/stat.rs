//! Which processes and threads `/proc` lists, and what `/proc/ID/stat` says of one. That is `None` if it has gone.

use std::{fs, iter};

/// The ids in a folder of `/proc`, in their order. It is opened only when the first is asked for.
pub(super) fn ids_in(folder: String) -> impl Iterator<Item = u32> {
    let entries = iter::once_with(|| fs::read_dir(folder)).flatten().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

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
