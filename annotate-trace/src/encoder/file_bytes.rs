//! A format's output as it goes into the file: compressed if need be, and counted.

use std::mem;

use super::gzip::{self, Packing};
use crate::format::Format;
use crate::model::EventSink;

pub(super) struct FileBytes {
    pub(super) format: Box<dyn Format>,
    /// The gzip members that have yet to be taken. `None` if the file is not compressed.
    members: Option<Vec<u8>>,
    pub(super) taken: u64,
    has_lost_member: bool,
    /// What the format said before it was closed.
    is_format_out_of_memory: bool,
}

impl FileBytes {
    pub(super) fn new(format: Box<dyn Format>, is_gzip: bool) -> Self {
        let mut file = Self {
            format,
            members: is_gzip.then(Vec::new),
            taken: 0,
            has_lost_member: false,
            is_format_out_of_memory: false,
        };
        // The beginning has the process's identity, which must stay plain text.
        file.pack(Packing::Stored);
        file
    }

    /// The most that `bytes` of the format's take in the file.
    pub(super) fn max_size_of(&self, bytes: usize) -> u64 {
        match self.members {
            Some(_) if bytes > 0 => gzip::max_member_bytes(bytes) as u64,
            _ => bytes as u64,
        }
    }

    /// The most that the file takes, with all that the format has written so far.
    pub(super) fn max_size(&mut self) -> u64 {
        let pending = self.format.output().len();
        let members = self.members.as_ref().map_or(0, Vec::len);
        self.taken + members as u64 + self.max_size_of(pending)
    }

    /// Makes [`max_size`](Self::max_size) exact.
    pub(super) fn compress(&mut self) {
        self.pack(Packing::Compressed);
    }

    fn pack(&mut self, packing: Packing) {
        let pending = self.format.output();
        if let Some(members) = &mut self.members
            && !pending.is_empty()
        {
            // Events after a missing member would make the whole file unreadable.
            self.has_lost_member =
                self.has_lost_member || gzip::append_member(members, pending, packing).is_none();
            pending.clear();
        }
    }

    pub(super) fn take(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.compress();
        let bytes = self.members.as_mut().unwrap_or(self.format.output());
        let before = bytes.len();
        write(bytes);
        self.taken += (before - bytes.len()) as u64;
    }

    /// Frees the format's tables, and keeps the bytes that have not been taken.
    pub(super) fn close(&mut self) {
        self.is_format_out_of_memory =
            self.is_format_out_of_memory || self.format.is_out_of_memory();
        self.format = Box::new(Closed(mem::take(self.format.output())));
    }

    pub(super) fn pending(&mut self) -> usize {
        self.format.output().len() + self.members.as_ref().map_or(0, Vec::len)
    }

    pub(super) fn is_out_of_memory(&self) -> bool {
        self.has_lost_member || self.is_format_out_of_memory || self.format.is_out_of_memory()
    }
}

/// Takes the place of a format, and keeps nothing of any event.
struct Closed(Vec<u8>);

impl Format for Closed {
    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }

    fn note_text(&mut self, _: &str) {}

    fn finish(&mut self) {}
}

impl EventSink for Closed {
    crate::forward_events!(push, pop, end => |_this, _pass| {});
}
