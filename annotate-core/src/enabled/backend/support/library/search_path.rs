//! Where a library that is known by name alone may be loaded from.

use std::env;
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};

use crate::enabled::config;

/// What to give the loader, in order, to find one of `names`: on its own path, then in `folders`.
///
/// The loader takes an empty or relative entry of its path to be in the working directory, so it
/// gets a bare name only if it has no such entry. Whole paths follow in any case, since it passes
/// over a library of another architecture without a word.
pub(super) fn candidates(names: &[&Path], folders: &[PathBuf]) -> Vec<PathBuf> {
    let loaders = loaders_folders().unwrap_or_else(|| {
        let list = config::variable("LD_LIBRARY_PATH");
        list.iter().flat_map(env::split_paths).collect()
    });
    let mut candidates = Vec::new();
    if loaders.iter().all(|folder| folder.is_absolute()) {
        let bare = names
            .iter()
            .filter(|name| name.file_name() == Some(name.as_os_str()));
        candidates.extend(bare.map(PathBuf::from));
    }
    let files = (loaders.iter().chain(folders))
        .filter(|folder| folder.is_absolute())
        .flat_map(|folder| names.iter().map(|name| folder.join(name)));
    candidates.extend(files.filter(|file| file.exists()));
    candidates
}

/// The folder `leaf` of the toolkit that `variable` names, and then of each of the default `roots`.
pub(crate) fn toolkit_folders(variable: &str, roots: &[&str], leaf: &str) -> Vec<PathBuf> {
    let named = config::variable(variable).map(PathBuf::from);
    let mut folders: Vec<_> = (named
        .as_deref()
        .into_iter()
        .chain(roots.iter().map(Path::new)))
    .filter(|root| root.is_absolute())
    .map(|root| root.join(leaf))
    .collect();
    folders.dedup();
    folders
}

const RTLD_DI_SERINFO: c_int = 4;
const RTLD_DI_SERINFOSIZE: c_int = 5;

/// The head of glibc's `Dl_serinfo`, and each `Dl_serpath` after it, take two words.
type Record = [usize; 2];

/// The path as the loader holds it: with run paths, and whatever became of the variable since the
/// process began. Only glibc tells.
fn loaders_folders() -> Option<Vec<PathBuf>> {
    // SAFETY: a null name gives the program's own handle, and loads nothing.
    let program = NonNull::new(unsafe { libc::dlopen(ptr::null(), libc::RTLD_LAZY) })?;
    let ask = |request, answer: &mut [Record]| {
        // SAFETY: the handle is open. The first request fills the head, and the second writes as
        // many bytes as the head says.
        let status = unsafe { libc::dlinfo(program.as_ptr(), request, answer.as_mut_ptr().cast()) };
        (status == 0).then_some(())
    };
    let mut answer = vec![Record::default(); 2];
    ask(RTLD_DI_SERINFOSIZE, &mut answer)?;
    let [size, count] = *answer.first()?;
    let count = c_uint::from_ne_bytes(*count.to_ne_bytes().first_chunk()?);
    answer.resize(2 + size / size_of::<Record>(), Record::default());
    ask(RTLD_DI_SERINFO, &mut answer)?;

    let folder = |&[name, _flags]: &Record| {
        let name = answer.as_ptr().cast::<c_char>().with_addr(name);
        // SAFETY: each name is a C string inside the answer, after the records.
        OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into()
    };
    Some(
        answer
            .iter()
            .skip(1)
            .take(count as usize)
            .map(folder)
            .collect(),
    )
}
