//! Libraries that are known by name, and the symbols that the process has already.

use std::ffi::{CStr, OsStr};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix;

use super::search_path::candidates;
use super::{Library, is_statically_linked, require_loader};
use crate::enabled::sys::{os, report};

/// Who may see a library's symbols.
#[derive(Clone, Copy)]
pub(crate) enum SymbolScope {
    Local,
    Global,
}

/// Whether the global scope has this symbol. It does not call the program's allocator.
pub(crate) fn is_global(name: &CStr) -> bool {
    is_any_global(&[name])
}

/// The same for several. Clearing the error once spares every program's start some work.
pub(crate) fn is_any_global(names: &[&CStr]) -> bool {
    if is_statically_linked() {
        return false;
    }
    // SAFETY: the name is a C string.
    let find = |name: &&CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    let found = names.iter().any(|name| !find(name).is_null());
    // SAFETY: it takes no argument. The call keeps our failure from the program's next `dlerror`.
    unsafe { libc::dlerror() };
    found
}

impl Library {
    /// The global scope, where a preloaded library's symbols come first. Ask [`is_global`] before.
    pub(crate) fn global() -> Self {
        // SAFETY: `dlsym` takes this handle, and it is never closed.
        let scope = unsafe { unix::Library::from_raw(libc::RTLD_DEFAULT) };
        Self(ManuallyDrop::new(scope.into()))
    }

    /// One of `names`: loaded already, or on the library path, or else in one of `folders`.
    pub(crate) fn find(
        names: &[&Path],
        folders: &[PathBuf],
        scope: SymbolScope,
    ) -> Result<Self, String> {
        require_loader()?;
        let visibility = match scope {
            SymbolScope::Local => libc::RTLD_LOCAL,
            SymbolScope::Global => libc::RTLD_GLOBAL,
        };
        let open = |path: &Path, flags| {
            // SAFETY: this runs the library's constructors, which is what attaching a tool means.
            let library =
                unsafe { unix::Library::open(Some(path), libc::RTLD_LAZY | visibility | flags) };
            Self::loaded(path, library.map(Into::into))
        };
        if let Some(library) = names
            .iter()
            .find_map(|name| open(name, libc::RTLD_NOLOAD).ok())
        {
            return Ok(library);
        }
        let mut first_failure = None;
        for path in candidates(names, folders) {
            match open(&path, 0) {
                Ok(library) => return Ok(library),
                Err(cause)
                    if cause.starts_with(&format!("{}: cannot open", path.display()))
                        && !path.is_absolute() => {}
                Err(cause) => {
                    report::log(format_args!("passed over {cause}"));
                    first_failure.get_or_insert(cause);
                }
            }
        }
        Err(first_failure.unwrap_or_else(|| {
            let name = names.first().copied().unwrap_or(Path::new("")).display();
            let mut message = format!("{name}: not found on the library path");
            for folder in folders {
                message += &format!(" or in {}", folder.display());
            }
            message
        }))
    }

    /// The folder of the file that defines `symbol`.
    pub(crate) fn folder_of(&self, symbol: &CStr) -> Option<PathBuf> {
        let file = self.file_of(symbol)?;
        file.parent()
            .filter(|folder| folder.is_absolute())
            .map(Path::to_owned)
    }

    /// The file that defines `symbol`, by the name under which it was loaded.
    pub(crate) fn file_of(&self, symbol: &CStr) -> Option<PathBuf> {
        let file = os::module_at(self.address_of(symbol).ok()?)?.dli_fname;
        // SAFETY: it is the loader's own C string, for a library that is never unloaded.
        let file = unsafe { CStr::from_ptr(file) };
        Some(OsStr::from_bytes(file.to_bytes()).into())
    }
}
