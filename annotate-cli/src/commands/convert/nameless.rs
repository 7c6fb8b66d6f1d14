//! A file that gets its name only once it is whole.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

pub(super) fn create(folder: &Path) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{Mode, OFlags, open};
        // Unlike `tempfile`'s, this one has the usual permissions.
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        if let Ok(file) = open(folder, flags, Mode::from(0o666)) {
            return Ok(file.into());
        }
    }
    tempfile::tempfile_in(folder)
}

/// Gives `file` a hidden name in its folder. Where that cannot be done, as on NFS, a copy gets the name.
pub(super) fn name(file: &File, folder: &Path) -> io::Result<NamedTempFile> {
    let mut hidden = Builder::new();
    hidden.prefix(".annotate-");
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let own = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
        let link = |path: &Path| {
            linkat(CWD, &own, CWD, path, AtFlags::SYMLINK_FOLLOW)?;
            file.try_clone()
        };
        if let Ok(linked) = hidden.make_in(folder, link) {
            return Ok(linked);
        }
    }
    let copy = hidden.make_in(folder, |path| File::create_new(path))?;
    append(file, copy.as_file())?;
    Ok(copy)
}

pub(super) fn append(mut from: &File, mut to: &File) -> io::Result<()> {
    from.rewind()?;
    io::copy(&mut from, &mut to).map(drop)
}
