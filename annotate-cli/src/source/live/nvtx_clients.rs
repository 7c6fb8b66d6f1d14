//! Tells whether a process has called NVTX, with no tool of ours to hear it.
//!
//! NVTX is a header, which gives each module that uses it a static `nvtxGlobals`. That has no symbol
//! in a stripped module, but its first words tell it from other data, and whether a call was made.

use std::collections::HashSet;

use annotate_trace::nvtx_tool::is_ours;
use rustix::param::page_size;

use super::target::Target;

/// `initState`, once the module's first call has looked for a tool.
const HAS_BEEN_CALLED: u64 = 2;
/// The sizes of the two tables that follow it, the second of which then has NVTX's version.
const TABLE_BYTES: [u64; 2] = [16, 24];
const VERSION: u64 = 3;
const SIGNATURE_WORDS: usize = 5;

/// What they are, and how to hear them.
pub(super) const UNHEARD: &str =
    "NVTX ranges, which nobody hears unless the program is started by `annotate run --`";

pub(super) fn has_unheard(target: &Target) -> bool {
    let mut maps = target.maps();
    maps.retain(|mapping| mapping.may_be_module());
    if maps.iter().any(|mapping| is_ours(&mapping.path)) {
        return false;
    }
    // A file with no code may be gigabytes of data.
    let code = maps.iter().filter(|mapping| mapping.is_executable());
    let modules = HashSet::<_>::from_iter(code.map(|mapping| mapping.inode));
    let statics = (maps.iter()).filter(|it| it.is_writable() && modules.contains(&it.inode));
    // A module's data may be gigabytes of GPU code, and the call has written to its page.
    let mut pages = statics.flat_map(|mapping| target.written_pages(mapping.addresses.clone()));
    let mut words = vec![0; page_size() / 8 + SIGNATURE_WORDS - 1];
    pages.any(|page| {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        let (own, next) = bytes.split_at_mut(page_size());
        if target.read(page + own.len() as u64, next).is_err() {
            next.fill(0);
        }
        target.read(page, own).is_ok() && words.windows(SIGNATURE_WORDS).any(is_called_client)
    })
}

fn is_called_client(words: &[u64]) -> bool {
    words[0] == HAS_BEEN_CALLED && [words[1], words[3]] == TABLE_BYTES && words[4] == VERSION
}
