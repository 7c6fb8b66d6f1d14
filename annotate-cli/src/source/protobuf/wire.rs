//! Protobuf's wire format, read in place. A general decoder would copy every packet.

use annotate_trace::format::schema::PACKET;
use anyhow::{Context, Result, bail};

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    /// A varint, or the bits of a fixed number.
    Number(u64),
    /// A string or a message.
    Bytes(&'a [u8]),
}

/// Takes a varint off `bytes`. `None` if it is cut short or too long.
#[inline(always)]
pub(super) fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[inline(always)]
fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, Value<'a>)> {
    let tag = take_varint(bytes)?;
    let value = match tag & 7 {
        0 => Value::Number(take_varint(bytes)?),
        1 => Value::Number(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?)),
        2 => {
            let length = usize::try_from(take_varint(bytes)?).ok()?;
            Value::Bytes(bytes.split_off(..length)?)
        }
        _ => return None,
    };
    Some((tag >> 3, value))
}

/// Gives `visit` the number and the value of each field of a message.
#[inline(always)]
pub(super) fn each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u64, Value<'a>) -> Result<()>,
) -> Result<()> {
    while !message.is_empty() {
        let (number, value) = take_field(&mut message).context("a packet is malformed")?;
        visit(number, value)?;
    }
    Ok(())
}

pub(super) fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).ok().context("a text is not UTF-8")
}

/// For a field that no release writes. To pass over it would hide damage.
#[cold]
pub(super) fn unknown_field(number: u64) -> Result<()> {
    bail!("a packet has the unknown field {number}")
}

/// Whether these could be the first bytes of a packet. Those after a damaged length run on into the
/// next packet, whose tag is that of a field that no packet has.
pub(super) fn may_begin_packet(mut bytes: &[u8]) -> bool {
    std::iter::from_fn(|| take_field(&mut bytes)).all(|(number, _)| number != PACKET)
}
