//! Where a recording waits for its end, and how much of that disk it may take.

use std::path::Path;
use std::{env, io};

use rustix::fs::statvfs;

use super::destination::Destination;
use crate::source::Spool;

/// The program may need the disk too. So the spool never takes more than it leaves free, and leaves
/// room for the file that will be made from it.
pub(super) fn spool_for(destination: Option<&Destination>) -> Spool {
    let output = destination.map(|it| &it.output);
    let output = output.map(|it| (it.file.folder().to_owned(), it.bytes_per_recorded_byte()));
    // `/tmp` is often small, or in memory.
    let folder = match (env::var_os("TMPDIR"), &output) {
        (Some(folder), _) if !folder.is_empty() && tempfile::tempfile_in(&folder).is_ok() => {
            folder.into()
        }
        (_, Some((folder, _))) => folder.clone(),
        (_, None) => Path::new("/tmp").to_owned(),
    };
    Spool::new(folder.clone(), move |length, more| {
        let needs = output.iter().map(|(folder, ratio)| (folder, *ratio));
        for (folder, ratio) in needs.chain([(&folder, 1)]) {
            // About as much again will be in memory when the next piece is refused.
            if free_bytes(folder).is_some_and(|free| free < (length + 2 * more) * ratio + more) {
                let reason = format!("too little is free in {}", folder.display());
                return Err(io::Error::new(io::ErrorKind::StorageFull, reason));
            }
        }
        Ok(())
    })
}

/// `None` for a file system that gives no size.
fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}
