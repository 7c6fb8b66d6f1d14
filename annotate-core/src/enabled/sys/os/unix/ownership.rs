//! Whose a file is, which decides whether another may take its place.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

/// Whether the program's standard output or error goes to this file.
pub(crate) fn is_standard_stream(file: &Metadata) -> bool {
    let mut streams = ["/dev/fd/1", "/dev/fd/2"]
        .into_iter()
        .flat_map(fs::metadata);
    streams.any(|stream| (stream.dev(), stream.ino()) == (file.dev(), file.ino()))
}

/// Gives `new` the owner and permissions of `old`. It fails if `old` has further names, which would
/// keep the old text.
pub(crate) fn make_successor(new: &File, old: &Metadata) -> io::Result<()> {
    if old.nlink() > 1 {
        return Err(io::ErrorKind::TooManyLinks.into());
    }
    let own = new.metadata()?;
    if (own.uid(), own.gid()) != (old.uid(), old.gid()) {
        fchown(new, Some(old.uid()), Some(old.gid()))?;
    }
    new.set_permissions(old.permissions())
}
