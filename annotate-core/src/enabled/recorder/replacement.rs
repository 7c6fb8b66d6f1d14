//! Replacing all of a locked file, so that a reader or a kill finds either the old text or the new.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process;

use crate::enabled::sys::os::{self, Descriptor};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Where the links from `path` end, if a regular file or nothing is there. `None` too if the file
/// is the program's: if they pass a path such as `/dev/stdout`, or its output is redirected there.
pub(super) fn regular_file(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if os::is_device_path(&path) {
            return None;
        }
        match fs::read_link(&path) {
            Ok(target) => path = path.parent()?.join(target),
            Err(_) => {
                return fs::metadata(&path)
                    .map_or(true, |it| it.is_file() && !os::is_standard_stream(&it))
                    .then_some(path);
            }
        }
    }
    None
}

/// Makes `bytes` the text at `path`, whose file is `held` before and after.
pub(super) fn replace(held: &mut Descriptor, path: &Path, bytes: &[u8]) -> io::Result<()> {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    match renamed_into_place(held, path, bytes) {
        Ok(new) => *held = new,
        Err(error) if matches!(error.kind(), FileTooLarge | QuotaExceeded | StorageFull) => {
            return Err(error);
        }
        // The folder takes no new file, the file has another name or an owner that a new one cannot
        // get, it is mounted by itself, or this is Windows.
        Err(_) => {
            let mut file = file_of(held)?;
            file.set_len(0)?;
            file.rewind()?;
            file.write_all(bytes)?;
        }
    }
    Ok(())
}

/// The new file is locked before it has the name, so no other process ever finds the path free.
fn renamed_into_place(old: &Descriptor, path: &Path, bytes: &[u8]) -> io::Result<Descriptor> {
    let target = regular_file(path).ok_or(io::ErrorKind::InvalidInput)?;
    let mut name = OsString::from(".");
    name.push(target.file_name().unwrap_or_default());
    name.push(format!(".{}.tmp", process::id()));
    let temporary = target.with_file_name(name);
    let claimed = Descriptor::claim(&temporary, OpenOptions::new().create_new(true))?;
    let filled = claimed
        .ok_or(io::ErrorKind::WouldBlock.into())
        .and_then(|new| {
            let mut file = file_of(&new)?;
            os::make_successor(file, &file_of(old)?.metadata()?)?;
            file.write_all(bytes)?;
            fs::rename(&temporary, &target)?;
            Ok(new)
        });
    filled.inspect_err(|_| drop(fs::remove_file(&temporary)))
}

fn file_of(descriptor: &Descriptor) -> io::Result<&File> {
    descriptor
        .file()
        .ok_or_else(|| io::Error::other("the program closed its descriptor"))
}
