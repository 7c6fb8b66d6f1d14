//! The lines of `/proc/PID/maps`.

use std::ops::Range;

#[derive(Clone)]
pub(super) struct Mapping {
    pub(super) addresses: Range<u64>,
    permissions: String,
    /// Where it begins in its file.
    pub(super) offset: u64,
    pub(super) inode: u64,
    /// Empty if it has no file.
    pub(super) path: String,
}

pub(super) fn parse(maps: &[u8]) -> Vec<Mapping> {
    let lines = String::from_utf8_lossy(maps);
    lines.lines().filter_map(Mapping::parse).collect()
}

impl Mapping {
    fn parse(line: &str) -> Option<Self> {
        let words = Vec::from_iter(line.splitn(6, ' '));
        let &[addresses, permissions, offset, _device, inode, path] = &words[..] else {
            return None;
        };
        let hexadecimal = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = addresses.split_once('-')?;
        Some(Self {
            addresses: hexadecimal(start)?..hexadecimal(end)?,
            permissions: permissions.to_owned(),
            offset: hexadecimal(offset)?,
            inode: inode.parse().ok()?,
            path: path.trim_start().to_owned(),
        })
    }

    /// Whether it can be read, and may be part of a program or a shared library.
    pub(super) fn may_be_module(&self) -> bool {
        let Self {
            path, permissions, ..
        } = self;
        // Even a read of a device's memory can have an effect.
        let is_file =
            path.starts_with("/dev/shm/") || path.starts_with('/') && !path.starts_with("/dev/");
        is_file && permissions.starts_with('r') && permissions.ends_with('p')
    }

    pub(super) fn is_writable(&self) -> bool {
        self.permissions.contains('w')
    }

    pub(super) fn is_executable(&self) -> bool {
        self.permissions.contains('x')
    }
}
