//! Finds the copies of the library in a process, by the ELF note that each has.
//!
//! Only the process's memory is read, so its files may be stripped, deleted or in another container.

use std::collections::BTreeSet;
use std::fs::File;
use std::iter;
use std::os::unix::fs::FileExt;

use annotate_trace::pool::attach::{MAGIC, NOTE_NAME, NOTE_TYPE};
use object::LittleEndian as LE;
use object::elf::{FileHeader64, PF_X, PT_LOAD, PT_NOTE};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};

use super::maps::Mapping;

/// The least size of a page. A module's program headers are in its first.
const PAGE_BYTES: u64 = 4096;
const MOST_NOTE_BYTES: u64 = 1 << 20;
/// A damaged header must not make the search endless.
const MOST_ADDED_PAGES: usize = 1 << 14;

/// The address of each copy's descriptor.
pub(super) fn descriptors(maps: &[Mapping], memory: &File) -> Vec<u64> {
    let headers = (maps.iter()).filter(|mapping| mapping.may_be_module() && mapping.offset == 0);
    let found = headers.filter_map(|mapping| in_module(mapping.addresses.start, memory));
    Vec::from_iter(BTreeSet::from_iter(found.flatten()))
}

fn in_module(start: u64, memory: &File) -> Option<Vec<u64>> {
    let read = |address: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        memory
            .read_exact_at(&mut bytes, address)
            .ok()
            .map(|()| bytes)
    };
    let page = read(start, PAGE_BYTES)?;
    let header = FileHeader64::<LE>::parse(&page[..]).ok()?;
    let segments = header.program_headers(LE, &page[..]).ok()?;
    let first = segments.iter().find(|it| it.p_type(LE) == PT_LOAD)?;
    let bias = start.wrapping_sub(first.p_vaddr(LE).wrapping_sub(first.p_offset(LE)));
    let code = segments.iter().find(|it| it.p_flags(LE) & PF_X == PF_X);
    let code = code.map_or(start, |it| bias.wrapping_add(it.p_vaddr(LE)));
    let has_magic = |&address: &u64| read(address, 8).is_some_and(|it| it == MAGIC);

    let mut found = Vec::new();
    for segment in segments.iter().filter(|it| it.p_type(LE) == PT_NOTE) {
        let address = bias.wrapping_add(segment.p_vaddr(LE));
        let Some(bytes) = read(address, segment.p_filesz(LE).min(MOST_NOTE_BYTES)) else {
            continue;
        };
        let notes = NoteIterator::<FileHeader64<LE>>::new(LE, segment.p_align(LE), &bytes);
        for note in notes.into_iter().flatten().map_while(Result::ok) {
            if (note.name_bytes(), note.n_type(LE).0) == (NOTE_NAME, NOTE_TYPE)
                && let ([to_descriptor, rest @ ..], _) = note.desc().as_chunks()
            {
                let offset = to_descriptor.as_ptr().addr() - bytes.as_ptr().addr();
                let distance = |word: &[u8; 4]| i64::from(i32::from_le_bytes(*word));
                let unmoved = address
                    .wrapping_add(offset as u64)
                    .wrapping_add_signed(distance(to_descriptor));
                // `patchelf` moves notes. At a fixed address it also puts pages, with a new header,
                // before the one that the linker knew.
                let moved = rest.first().into_iter().flat_map(|to_header| {
                    let from_header = distance(to_descriptor) - (4 + distance(to_header));
                    let headers = (start..=code).step_by(PAGE_BYTES as usize);
                    let headers = headers.take(MOST_ADDED_PAGES);
                    headers.map(move |header| header.wrapping_add_signed(from_header))
                });
                let mut places = iter::once(unmoved).chain(moved);
                found.push(places.find(has_magic).unwrap_or(unmoved));
            }
        }
    }
    Some(found)
}
