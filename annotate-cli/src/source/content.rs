//! Tells a file's format by its content, and hands it to the right reader.

use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::events::Destination;
use super::input::Input;
use super::padding::WithoutPadding;
use super::parts::{GZIP_START, PROTOBUF_START, Parts};
use super::refusal::NoTrace;
use super::{json, limits, protobuf, saved_summary};

/// Reads all that a file holds.
pub(super) fn read(file: &mut dyn Read, to: &mut Destination<'_>) -> Result<()> {
    read_parts(&mut WithoutPadding::new(file), 0, to)?;
    let contents = &to.contents;
    let has_any = !contents.processes.is_empty() || !contents.summaries.is_empty();
    ensure!(
        has_any || contents.has_nameless_trace,
        contents.why_empty.unwrap_or(NoTrace::EMPTY)
    );
    Ok(())
}

/// `compressions` is the number of layers of gzip around `bytes`.
fn read_parts(bytes: &mut dyn Read, compressions: usize, to: &mut Destination<'_>) -> Result<()> {
    let mut parts = Parts::new(bytes);
    while let Some(offset) = parts.next_part()? {
        let mut input = Input::new(&mut parts as &mut dyn Read, offset);
        while !input.peek(1)?.is_empty() {
            read_one(&mut input, compressions, to)?;
        }
    }
    Ok(())
}

fn read_one(
    input: &mut Input<&mut dyn Read>,
    compressions: usize,
    to: &mut Destination<'_>,
) -> Result<()> {
    let place = |offset| match compressions {
        0 => format!("at byte {offset}"),
        _ => format!("at byte {offset} of what it unpacks to"),
    };
    let offset = input.offset();
    let start = input.peek(saved_summary::HEADING_WITHIN)?;
    if start.starts_with(PROTOBUF_START) {
        return protobuf::read(input, to).with_context(|| place(input.offset()));
    }
    if start.starts_with(GZIP_START) {
        limits::COMPRESSIONS.check(compressions + 1)?;
        let mut unpacked = Unpacked {
            decoder: MultiGzDecoder::new(BufReader::new(&mut *input)),
            error: None,
        };
        let result = read_parts(&mut unpacked, compressions + 1, to);
        let Unpacked { decoder, error } = unpacked;
        let unread = decoder.into_inner().buffer().len() as u64;
        return match error {
            Some(error) => Err(error).context(format!("before byte {}", input.offset() - unread)),
            None => result,
        };
    }
    if offset > 0 && PROTOBUF_START.starts_with(start) && start.len() > 1 {
        to.contents.has_nameless_trace = true;
        input.consume(input.window().len());
        return Ok(());
    }
    if let Some(refusal) = NoTrace::recognising(start) {
        return Err(refusal).context(place(offset));
    }
    // Editors and shells add a byte-order mark, or save as UTF-16.
    let has_utf8_mark = start.starts_with(b"\xef\xbb\xbf");
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut decoded = decoder.utf8_passthru(true).strip_bom(true).build(input);
    let mut text = Input::new(
        &mut decoded as &mut dyn Read,
        offset + 3 * u64::from(has_utf8_mark),
    );
    let start = text.peek(saved_summary::HEADING_WITHIN)?;
    let start = &start[..start.len().min(saved_summary::HEADING_WITHIN)];
    if let [] | [b'[' | b'{', ..] = start.trim_ascii_start() {
        return json::read(&mut text, to).with_context(|| place(text.offset()));
    }
    let Some(delimiter) = saved_summary::find_delimiter(start) else {
        return Err(NoTrace::UNKNOWN).context(place(offset));
    };
    to.contents
        .summaries
        .extend(saved_summary::read_csv(text, delimiter)?);
    Ok(())
}

/// What gzip unpacks to. Where the gzip is cut short, so is this.
struct Unpacked<R> {
    decoder: MultiGzDecoder<R>,
    error: Option<io::Error>,
}

impl<R: io::BufRead> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.decoder.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            Err(error) => Err(self.error.insert(error).kind().into()),
            result => result,
        }
    }
}
