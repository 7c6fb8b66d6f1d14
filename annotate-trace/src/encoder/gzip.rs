//! Gzip members. A file of any number of them is one valid gzip file.

use zlib_rs::{DeflateConfig, ReturnCode, compress_bound, compress_slice};

/// Keeps the bytes as they are, so that a search of the file finds their text.
pub(super) const STORED: i32 = 0;
/// The quickest level that fits its codes to the data.
pub(super) const FAST: i32 = 2;

/// The most that a member of `bytes` takes.
pub(super) fn max_member_bytes(bytes: usize) -> usize {
    /// The bound is for zlib's header and trailer, which are shorter by this much.
    const LONGER_WRAPPER: usize = 12;
    compress_bound(bytes) + LONGER_WRAPPER
}

/// A whole gzip file. `None` if there is no memory for that.
pub fn gzipped(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut file = Vec::new();
    append_member(&mut file, bytes, FAST).map(|()| file)
}

/// Appends `bytes` to `file` as one member. `None` if there is no memory for that.
pub(super) fn append_member(file: &mut Vec<u8>, bytes: &[u8], level: i32) -> Option<()> {
    /// The largest window, plus the 16 that asks for gzip's header.
    const GZIP_WINDOW_BITS: i32 = 15 + 16;
    let (start, room) = (file.len(), max_member_bytes(bytes.len()));
    file.try_reserve(room).ok()?;
    file.resize(start + room, 0);
    let config = DeflateConfig {
        level,
        window_bits: GZIP_WINDOW_BITS,
        ..DeflateConfig::default()
    };
    let (member, code) = compress_slice(&mut file[start..], bytes, config);
    let length = (code == ReturnCode::Ok).then_some(member.len());
    file.truncate(start + length.unwrap_or(0));
    length.map(drop)
}
