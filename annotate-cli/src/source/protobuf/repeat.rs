//! Nearly every packet differs from an earlier one only in its time, and need not be decoded again.

use annotate_trace::format::schema::packet;

use super::wire::take_varint;

/// The bytes of a short packet after its time, and their number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Shape(u128);

/// The time and the shape of the packet that is the first `length` of `bytes`. `None` if it is long,
/// does not begin with its time, or is among the last few.
#[inline(always)]
pub(super) fn split_time(bytes: &[u8], length: usize) -> Option<(u64, Shape)> {
    const TIME_TAG: u8 = (packet::TIMESTAMP << 3) as u8;
    let mut rest = bytes.strip_prefix(&[TIME_TAG])?;
    let time = take_varint(&mut rest)?;
    let length = length.checked_sub(bytes.len() - rest.len())?;
    if !(1..size_of::<Shape>()).contains(&length) {
        return None;
    }
    // The shift drops the bytes of later packets, and leaves the lowest byte free.
    let own = u128::from_le_bytes(*rest.first_chunk()?) << (8 * (size_of::<Shape>() - length));
    Some((time, Shape(own | length as u128)))
}
