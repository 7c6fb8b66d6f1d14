//! Gzip members. A file of any number of them is one valid gzip file.

use crc::{CRC_32_ISO_HDLC, Crc, Table};
use miniz_oxide::deflate::compress_to_vec;

/// Deflate, with no name, time or system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// The quickest level that looks for more than one match.
const LEVEL: u8 = 2;
const CRC: &Crc<u32, Table<16>> = &Crc::<u32, Table<16>>::new(&CRC_32_ISO_HDLC);

/// How a member holds its bytes.
#[derive(Clone, Copy)]
pub(super) enum Packing {
    /// As they are, so that a search of the file finds their text.
    Stored,
    /// It takes 64 KiB of the stack.
    Compressed,
}

/// The most that a member of `bytes` takes.
pub(super) fn max_member_bytes(bytes: usize) -> usize {
    bytes + bytes / 8 + 32
}

/// A whole gzip file. `None` if there is no memory for that.
pub fn gzipped(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut file = Vec::new();
    append_member(&mut file, bytes, Packing::Compressed).map(|()| file)
}

/// Appends `bytes` to `file` as one member. `None` if there is no memory for that.
pub(super) fn append_member(file: &mut Vec<u8>, bytes: &[u8], packing: Packing) -> Option<()> {
    const LAST_STORED_BLOCK: u8 = 1;
    file.try_reserve(max_member_bytes(bytes.len())).ok()?;
    file.extend(HEADER);
    match (packing, u16::try_from(bytes.len())) {
        // Any thread of the program's may begin a trace, however small its stack.
        (Packing::Stored, Ok(length)) => {
            file.push(LAST_STORED_BLOCK);
            file.extend([length, !length].map(u16::to_le_bytes).as_flattened());
            file.extend(bytes);
        }
        _ => file.extend(compress_to_vec(bytes, LEVEL)),
    }
    file.extend(
        [CRC.checksum(bytes), bytes.len() as u32]
            .map(u32::to_le_bytes)
            .as_flattened(),
    );
    Some(())
}
