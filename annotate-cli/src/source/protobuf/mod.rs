//! The reader of our Perfetto traces.

mod packet;
mod process;
mod repeat;
mod wire;

use std::io::Read;

use anyhow::{Result, bail, ensure};

use self::packet::{Descriptor, Packet};
use self::process::ProcessReader;
use super::events::Destination;
use super::input::Input;
use super::limits;
use super::parts::PROTOBUF_START;

const PACKET_TAG: u8 = 0x0a;
/// The tag and the longest varint.
const MAX_HEADER_BYTES: usize = 11;

/// Reads the trace of one process. After an error, the input is at the packet that caused it.
pub(super) fn read(input: &mut Input<impl Read>, to: &mut Destination<'_>) -> Result<()> {
    input.consume(PROTOBUF_START.len());
    let mut process: Option<ProcessReader> = None;
    let mut has_end_mark = false;
    let is_torn = loop {
        let (header, length) = match next_packet(input)? {
            Next::Packet { header, length } => (header, length),
            Next::End => break false,
            Next::Torn => break true,
        };
        let bytes = &input.window()[header..];
        let timed_shape = repeat::split_time(bytes, length);
        if let (Some(process), Some((elapsed, shape))) = (&mut process, timed_shape)
            && process.read_repeat(elapsed, shape, to)?
        {
            input.consume(header + length);
            continue;
        }
        let packet = Packet::decode(&bytes[..length])?;
        match (&mut process, packet.track) {
            (Some(process), _) => process.read_packet(&packet, timed_shape.map(|it| it.1), to)?,
            (None, Some(track)) => {
                process = Some(ProcessReader::begin(&Descriptor::decode(track)?, to)?);
            }
            (None, None) => ensure!(packet.event.is_none(), "an event has no process"),
        }
        input.consume(header + length);
        if length == 0 {
            has_end_mark = true;
            break false;
        }
    };
    match process {
        Some(process) => process.finish(is_torn, has_end_mark, to),
        None => to.contents.has_nameless_trace = true,
    }
    Ok(())
}

enum Next {
    /// It is in the input's window.
    Packet { header: usize, length: usize },
    /// The input ends, or another trace begins.
    End,
    /// The input ends inside a packet.
    Torn,
}

#[inline(always)]
fn next_packet(input: &mut Input<impl Read>) -> Result<Next> {
    let bytes = input.peek(MAX_HEADER_BYTES)?;
    let available = bytes.len();
    let Some((&tag, mut rest)) = bytes
        .split_first()
        .filter(|_| !bytes.starts_with(PROTOBUF_START))
    else {
        return Ok(Next::End);
    };
    ensure!(tag == PACKET_TAG, "a packet was expected");
    let length = wire::take_varint(&mut rest);
    if length.is_none() && available < MAX_HEADER_BYTES {
        input.consume(available);
        return Ok(Next::Torn);
    }
    let Some(Ok(length)) = length.map(usize::try_from) else {
        bail!("a packet's length is malformed");
    };
    limits::VALUE_BYTES.check(length)?;
    let header = available - rest.len();
    let bytes = input.peek(header + length)?;
    if bytes.len() < header + length {
        ensure!(
            wire::may_begin_packet(&bytes[header..]),
            "a packet's length is wrong"
        );
        input.consume(input.window().len());
        return Ok(Next::Torn);
    }
    Ok(Next::Packet { header, length })
}
