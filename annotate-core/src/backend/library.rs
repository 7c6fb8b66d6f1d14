//! A vendor's shared library.

use std::error::Error;
use std::ffi::{CStr, OsStr};
use std::mem::ManuallyDrop;

/// A loaded library. It is never unloaded, so its functions stay valid.
pub(super) struct Library(ManuallyDrop<libloading::Library>);

impl Library {
    /// Loads `path`, or returns the loader's reason.
    pub(super) fn open(path: &OsStr) -> Result<Self, String> {
        // SAFETY: this runs the library's constructors, which is what attaching a tool means.
        let library = unsafe { libloading::Library::new(path) }.map_err(reason)?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    /// The library of this name if the process has loaded it already.
    #[cfg(unix)]
    pub(super) fn already_loaded(name: &str) -> Option<Self> {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no code runs.
        let library = unsafe { libloading::os::unix::Library::open(Some(name), flags) }.ok()?;
        Some(Self(ManuallyDrop::new(library.into())))
    }

    /// The library of this name if the process has loaded it already.
    #[cfg(windows)]
    pub(super) fn already_loaded(name: &str) -> Option<Self> {
        let library = libloading::os::windows::Library::open_already_loaded(name).ok()?;
        Some(Self(ManuallyDrop::new(library.into())))
    }

    /// The function `name`, or the reason why there is none.
    ///
    /// # Safety
    ///
    /// `F` must be the function pointer type with which the vendor declares `name`.
    pub(super) unsafe fn function<F: Copy>(&self, name: &CStr) -> Result<F, String> {
        // SAFETY: the caller vouches for the type.
        let symbol = unsafe { self.0.get::<F>(name) }.map_err(reason)?;
        Ok(*symbol)
    }
}

/// The error itself says only which call failed. The loader's own words are in its source.
fn reason(error: libloading::Error) -> String {
    error
        .source()
        .map_or_else(|| error.to_string(), ToString::to_string)
}
