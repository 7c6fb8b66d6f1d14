//! What the stand-in libraries in the folders beside this one share.
//!
//! Each stand-in exports the symbols of one vendor's library, so `annotate` finds it as it would
//! find the real one. It writes every call to the file that [`LOG_VARIABLE`] names, and a call that
//! the real tool would drop, misread or die of is written there as a fault.

#![cfg(target_os = "linux")]

mod call;
mod callback;
mod roctx;
mod tool;

use std::ffi::{CStr, c_void};

pub use call::{Call, Kind};
pub use callback::{Place, call_program, need_loader, set_callback};
pub use tool::Tool;

/// Names the file that every stand-in of a process tree appends its calls to.
pub const LOG_VARIABLE: &str = "STAND_IN_LOG";

/// A comma-separated list of behaviours, which each stand-in's own page explains.
pub const MODE_VARIABLE: &str = "STAND_IN_MODE";

/// Whether [`MODE_VARIABLE`] lists `mode`.
pub fn in_mode(mode: &str) -> bool {
    std::env::var(MODE_VARIABLE).is_ok_and(|modes| modes.split(',').any(|listed| listed == mode))
}

/// The address of a symbol in the process's global scope.
pub fn global_symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address)
}

/// Declares the library's `TOOL`, and logs the loading of the library.
#[macro_export]
macro_rules! stand_in {
    ($name:literal) => {
        static TOOL: $crate::Tool = $crate::Tool::new($name);

        #[used]
        #[unsafe(link_section = ".init_array")]
        static ON_LOAD: extern "C" fn() = {
            extern "C" fn on_load() {
                TOOL.log($crate::Kind::Load, "", "", "");
            }
            on_load
        };
    };
}
