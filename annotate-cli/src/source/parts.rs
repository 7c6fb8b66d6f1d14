//! The files that `cat` has joined, one at a time.
//!
//! A file that was cut short may stop inside a packet, an event or a gzip member, and a reader would
//! take the next file's bytes for the rest of it. So the files are told apart before they are read,
//! by the bytes with which each begins.

use std::io::{self, Read};

use super::input::Input;

/// The first packet of every protobuf trace of ours.
pub(super) const PROTOBUF_START: &[u8] = b"\x0a\x04\x50\x01\x68\x01";
pub(super) const GZIP_START: &[u8] = b"\x1f\x8b\x08";
const JSON_START: &[u8] = b"[\n{\"pid\":";

/// How many bytes it takes to tell a file's beginning.
const LOOKAHEAD: usize = 96;

#[derive(Clone, Copy)]
struct Signature {
    start: &'static [u8],
    /// Whether bytes that have that start really begin a file.
    confirm: fn(&[u8]) -> bool,
}

const SIGNATURES: [Signature; 3] = [
    Signature {
        start: PROTOBUF_START,
        confirm: begins_protobuf,
    },
    Signature {
        start: JSON_START,
        confirm: begins_json,
    },
    Signature {
        start: GZIP_START,
        confirm: begins_gzip,
    },
];

/// The second packet has a time of nine bytes. They are no UTF-8, so no text of the user's has them.
fn begins_protobuf(bytes: &[u8]) -> bool {
    let [0x0a, second @ ..] = &bytes[PROTOBUF_START.len()..] else {
        return false;
    };
    let length_bytes = if second.first() < Some(&0x80) { 1 } else { 2 };
    match second.get(length_bytes..length_bytes + 13) {
        Some([0x40, time @ .., 0x50, 0x01, 0x12]) => str::from_utf8(time).is_err(),
        _ => false,
    }
}

/// No JSON string holds a line break, so no text of the user's has this either.
fn begins_json(bytes: &[u8]) -> bool {
    let after_start = &bytes[JSON_START.len()..];
    let digits = after_start
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    after_start[digits..].starts_with(br#","ph":"M","name":"process_name","args":{"identity""#)
}

/// The recorder leaves the first member uncompressed.
fn begins_gzip(bytes: &[u8]) -> bool {
    const HEADERS_OF_MEMBER_AND_BLOCK: usize = 15;
    let stored = bytes.get(HEADERS_OF_MEMBER_AND_BLOCK..).unwrap_or_default();
    stored.starts_with(PROTOBUF_START) || stored.starts_with(JSON_START)
}

/// Reads up to the beginning of the next file.
pub(super) struct Parts<R> {
    input: Input<R>,
    /// That of the current file. Only files of one kind are looked for inside each other.
    signature: Option<Signature>,
    /// How many of the next bytes are known to be the current file's.
    known: usize,
}

impl<R: Read> Parts<R> {
    pub(super) fn new(reader: R) -> Self {
        Self {
            input: Input::new(reader, 0),
            signature: None,
            known: 0,
        }
    }

    /// Goes on to the next file, and returns its offset.
    pub(super) fn next_part(&mut self) -> io::Result<Option<u64>> {
        let bytes = self.input.peek(LOOKAHEAD)?;
        self.signature = SIGNATURES
            .into_iter()
            .find(|it| bytes.starts_with(it.start));
        self.known = bytes.len().min(1);
        Ok((self.known > 0).then(|| self.input.offset()))
    }

    fn look_ahead(&mut self) -> io::Result<usize> {
        let bytes = self.input.peek(2 * LOOKAHEAD)?;
        let Some(Signature { start, confirm }) = self.signature else {
            return Ok(bytes.len());
        };
        let searched = match bytes.len() {
            length if length < 2 * LOOKAHEAD => length,
            length => length - LOOKAHEAD,
        };
        let mut found = memchr::memmem::find_iter(bytes, start).take_while(|&at| at < searched);
        Ok(found.find(|&at| confirm(&bytes[at..])).unwrap_or(searched))
    }
}

impl<R: Read> Read for Parts<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.known == 0 {
            self.known = self.look_ahead()?;
        }
        let bytes = self.input.by_ref().take(self.known as u64).read(buffer)?;
        self.known -= bytes;
        Ok(bytes)
    }
}
