//! A vendor's shared library. None is ever loaded from the working directory, and a
//! statically linked program makes no call to the loader.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc;
#[cfg(target_os = "linux")]
mod linkage;
#[cfg(target_os = "linux")]
mod search;
#[cfg(target_os = "linux")]
mod search_path;

use std::env::consts::ARCH;
use std::error::Error;
use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::io::Read;
use std::mem::{self, ManuallyDrop};
use std::path::Path;

use crate::enabled::sys::report;

#[cfg(target_os = "linux")]
pub(crate) use {
    linkage::is_statically_linked,
    search::{SymbolScope, is_any_global, is_global},
    search_path::toolkit_folders,
};

/// Fails, with the reason, in a process that can load no library.
pub(crate) fn require_loader() -> Result<(), &'static str> {
    #[cfg(target_os = "linux")]
    if is_statically_linked() {
        return Err(
            "this program is statically linked, so it cannot load the profiler's library; link it dynamically, or use ANNOTATE_TRACE",
        );
    }
    Ok(())
}

/// A loaded library. It is never unloaded, so its functions stay valid.
pub(crate) struct Library(ManuallyDrop<libloading::Library>);

impl Library {
    /// Loads an absolute path, or on Linux a bare name. The error names the library and the cause.
    pub(crate) fn open(path: &OsStr) -> Result<Self, String> {
        require_loader()?;
        let path = Path::new(path);
        #[cfg(target_os = "linux")]
        if path.file_name() == Some(path.as_os_str()) {
            return Self::find(&[path], &[], SymbolScope::Local);
        }
        if !path.is_absolute() {
            let path = path.display();
            return Err(format!(
                "{path}: a relative path is not trusted; give the absolute one"
            ));
        }
        // SAFETY: this runs the library's constructors, which is what attaching a tool means.
        Self::loaded(path, unsafe { libloading::Library::new(path) })
    }

    fn loaded(
        path: &Path,
        outcome: Result<libloading::Library, libloading::Error>,
    ) -> Result<Self, String> {
        let shown = path.display().to_string();
        let error = match outcome {
            Ok(library) => {
                report::log(format_args!("loaded {shown}"));
                return Ok(Self(ManuallyDrop::new(library)));
            }
            Err(error) => error,
        };
        // Of a library for another processor, glibc says that there is no such file.
        let cause = match foreign_architecture(path) {
            Some(other) => format!("it is built for {other}, and this program for {ARCH}"),
            None => reason(error),
        };
        Err(if cause.starts_with(&shown) {
            cause
        } else {
            format!("{shown}: {cause}")
        })
    }

    /// The library of this name if the process has loaded it already.
    #[cfg(unix)]
    pub(crate) fn already_loaded(name: &str) -> Option<Self> {
        require_loader().ok()?;
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no code runs.
        let library = unsafe { libloading::os::unix::Library::open(Some(name), flags) }.ok()?;
        Some(Self(ManuallyDrop::new(library.into())))
    }

    /// The library of this name if the process has loaded it already.
    #[cfg(windows)]
    pub(crate) fn already_loaded(name: &str) -> Option<Self> {
        let library = libloading::os::windows::Library::open_already_loaded(name).ok()?;
        Some(Self(ManuallyDrop::new(library.into())))
    }

    /// The function `name`, or the reason why there is none.
    ///
    /// # Safety
    ///
    /// `F` must be the function pointer type with which the vendor declares `name`.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &CStr) -> Result<F, String> {
        const { assert!(size_of::<F>() == size_of::<*const c_void>()) };
        let address = self.address_of(name)?;
        // SAFETY: the caller vouches for the type.
        Ok(unsafe { mem::transmute_copy(&address) })
    }

    fn address_of(&self, name: &CStr) -> Result<*const c_void, String> {
        // SAFETY: any symbol has an address.
        let symbol = unsafe { self.0.get::<*const c_void>(name) };
        symbol.map(|address| *address).map_err(reason)
    }
}

/// The error itself says only which call failed. The loader's own words are in its source.
fn reason(error: libloading::Error) -> String {
    error
        .source()
        .map_or_else(|| error.to_string(), ToString::to_string)
}

/// The processor that an ELF file is for, if it is a known one other than ours.
fn foreign_architecture(path: &Path) -> Option<&'static str> {
    if !path.is_absolute() {
        return None;
    }
    let mut header = [0; 20];
    File::open(path).ok()?.read_exact(&mut header).ok()?;
    let [0x7f, b'E', b'L', b'F', .., machine, 0] = header else {
        return None;
    };
    let architecture = match machine {
        3 => "x86",
        21 => "powerpc64",
        40 => "arm",
        62 => "x86_64",
        183 => "aarch64",
        243 => "riscv64",
        _ => return None,
    };
    (architecture != ARCH).then_some(architecture)
}
