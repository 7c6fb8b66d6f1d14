//! The library path as glibc's loader holds it. No other C library tells.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::{self, NonNull};

const RTLD_DI_SERINFO: c_int = 4;
const RTLD_DI_SERINFOSIZE: c_int = 5;

/// The head of glibc's `Dl_serinfo`, and each `Dl_serpath` after it, take two words.
type Record = [usize; 2];

/// It includes run paths, and does not follow changes to the variable since the process began.
pub(super) fn loaders_folders() -> Option<Vec<PathBuf>> {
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
