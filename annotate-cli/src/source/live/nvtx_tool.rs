//! The NVTX tool, through which `annotate run` hears other languages.
//!
//! Descendants may load it long after the launcher has ended. So it stays, and lies only where no
//! other user can put a file of its name.

use std::env;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use annotate_trace::nvtx_tool::{FILE_STEM, SWITCHED_OFF, VARIABLE, is_ours};
use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;
use tempfile::NamedTempFile;

/// Empty if `build.rs` has not built it.
static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/nvtx-tool"));

/// Has the command load the tool at its first NVTX call, or returns why it will not.
pub(crate) fn name_nvtx_tool(command: &mut Command) -> Result<()> {
    match env::var_os(VARIABLE).filter(|named| !named.is_empty()) {
        Some(named) if named == SWITCHED_OFF => {
            bail!("{VARIABLE}={SWITCHED_OFF} switches NVTX off")
        }
        Some(named) if !is_ours(&named) => {
            bail!("{VARIABLE} sends the others to {}", named.display())
        }
        // The loader searches for a bare name.
        Some(named) if !named.as_encoded_bytes().contains(&b'/') => {}
        // That of an outer launcher, or the user's own build. The command may change its folder.
        Some(named) => {
            ensure!(
                Path::new(&named).is_file(),
                "{VARIABLE} names {}, which does not exist",
                named.display()
            );
            command.env(VARIABLE, std::path::absolute(named)?);
        }
        None if EMBEDDED.is_empty() => _ = command.env(VARIABLE, beside_executable()?),
        None => _ = command.env(VARIABLE, unpack(EMBEDDED, &cache_folders())?),
    }
    Ok(())
}

/// Where `cargo build` leaves it.
fn beside_executable() -> Result<PathBuf> {
    let path = env::current_exe()?.with_file_name(format!("{FILE_STEM}.so"));
    ensure!(
        path.is_file(),
        "this build has no NVTX tool in it, and there is no {}",
        path.display()
    );
    Ok(path)
}

/// In the order in which they are tried.
fn cache_folders() -> Vec<PathBuf> {
    let absolute = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|it| it.is_absolute())
    };
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let shared = [
        absolute("TMPDIR"),
        Some("/tmp".into()),
        Some("/dev/shm".into()),
    ];
    let own = format!("annotate-{}", geteuid().as_raw());
    let in_shared = shared.into_iter().flatten().map(|folder| folder.join(&own));
    Vec::from_iter(
        cache
            .map(|it| it.join("annotate"))
            .into_iter()
            .chain(in_shared),
    )
}

/// Returns the library's path in the first of the folders that will do.
fn unpack(library: &[u8], folders: &[PathBuf]) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    hasher.write(library);
    let name = format!("{FILE_STEM}-{:016x}.so", hasher.finish());
    let mut failures = Vec::new();
    for folder in folders {
        match private_folder(folder).and_then(|it| write_once(it.join(&name), library)) {
            Ok(path) => return Ok(path),
            Err(error) => failures.push(format!("{}: {error:#}", folder.display())),
        }
    }
    bail!(
        "the NVTX tool cannot be unpacked; set XDG_CACHE_HOME to a folder of your own ({})",
        failures.join("; ")
    )
}

/// Makes the folder if need be, and returns its path without links.
fn private_folder(folder: &Path) -> Result<PathBuf> {
    // This look comes first, so that under `sudo` nothing is made in the user's home.
    let existing = folder.ancestors().find(|it| it.exists());
    trusted(existing.context("it has no parent")?)?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let folder = trusted(folder)?;
    let status = folder.metadata()?;
    ensure!(
        status.uid() == geteuid().as_raw() && status.mode() & 0o022 == 0,
        "it is not ours alone"
    );
    let flags = statvfs(&folder)?.f_flag;
    ensure!(
        !flags.contains(StatVfsMountFlags::NOEXEC),
        "it is mounted noexec"
    );
    Ok(folder)
}

/// The path without links, unless another user could replace a part of it.
fn trusted(folder: &Path) -> Result<PathBuf> {
    const STICKY: u32 = 0o1000;
    /// What root's folders belong to inside a user namespace.
    const NOBODY: u32 = 65534;
    let folder = folder.canonicalize()?;
    for part in folder.ancestors() {
        let status = part.metadata()?;
        let is_trusted = [0, NOBODY, geteuid().as_raw()].contains(&status.uid())
            && (status.mode() & 0o022 == 0 || status.mode() & STICKY != 0);
        ensure!(is_trusted, "another user can write to {}", part.display());
    }
    Ok(folder)
}

/// The file appears whole. One that is right is never replaced, since the processes of another
/// launcher may have mapped it, on another machine too.
fn write_once(path: PathBuf, library: &[u8]) -> Result<PathBuf> {
    let is_right = || fs::read(&path).is_ok_and(|found| found == library);
    if !is_right() {
        let mut file = NamedTempFile::new_in(path.with_file_name(""))?;
        file.write_all(library)?;
        if let Err(refused) = file.persist_noclobber(&path)
            && !is_right()
        {
            refused.file.persist(&path).map_err(io::Error::from)?;
        }
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::{slice, thread};

    use super::unpack;

    #[test]
    fn launchers_that_start_together_share_one_file_and_mend_a_damaged_one() {
        let scratch = tempfile::tempdir().unwrap();
        let (folder, library) = (scratch.path().join("new/cache"), vec![7; 1 << 20]);
        let unpacked = |library: &[u8]| unpack(library, slice::from_ref(&folder)).unwrap();
        let inode = || {
            let path = unpacked(&library);
            assert!(fs::read(&path).unwrap() == library);
            path.metadata().unwrap().ino()
        };
        let inodes = thread::scope(|scope| {
            [(); 8]
                .map(|()| scope.spawn(inode))
                .map(|it| it.join().unwrap())
        });
        assert_eq!(inodes, [inode(); 8]);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);

        fs::write(unpacked(&library), "cut short").unwrap();
        inode();
        assert_ne!(unpacked(b"another release"), unpacked(&library));
    }

    #[test]
    fn folders_that_cannot_be_made_or_trusted_are_passed_over() {
        let scratch = tempfile::tempdir().unwrap();
        let path = |name| scratch.path().canonicalize().unwrap().join(name);
        fs::write(path("file"), "").unwrap();
        for (name, mode) in [("open", 0o777), ("sticky", 0o1777)] {
            fs::create_dir(path(name)).unwrap();
            fs::set_permissions(path(name), Permissions::from_mode(mode)).unwrap();
        }
        let folders = ["file/cache", "open/cache", "sticky", "sticky/cache"].map(path);
        let unpacked = unpack(b"tool", &folders).unwrap();
        assert_eq!(unpacked.parent(), Some(&*path("sticky/cache")));
        assert!(!path("open/cache").exists());

        let refusal = unpack(b"tool", &folders[..3]).unwrap_err().to_string();
        for cause in [
            "Not a directory",
            "another user can write",
            "not ours alone",
        ] {
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
