//! Lets a test's program act at an exact moment inside a library.

use std::{env, mem, ptr};

use crate::global_symbol;

/// Holds the function's address, since each library has its own copy of this crate.
const VARIABLE: &str = "STAND_IN_CALLBACK";

/// Where a library is when it calls the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Place {
    /// In a constructor, under the loader's lock.
    Constructor,
    /// In the call that starts a tool.
    Start,
    /// In a call that makes a handle.
    Handle,
    /// In a push.
    Push,
}

/// Has the libraries call `callback` from now on.
///
/// # Safety
/// No other thread may be using the environment.
pub unsafe fn set_callback(callback: extern "C" fn(Place)) {
    let address = (callback as *const ()).expose_provenance();
    // SAFETY: the caller's promise.
    unsafe { env::set_var(VARIABLE, address.to_string()) };
}

/// Calls the program's callback, and returns whether it has one.
pub fn call_program(place: Place) -> bool {
    let Ok(address) = env::var(VARIABLE) else {
        return false;
    };
    let address = ptr::with_exposed_provenance::<()>(address.parse().expect("an address"));
    // SAFETY: `set_callback` has put the address of such a function there.
    unsafe { mem::transmute::<*const (), extern "C" fn(Place)>(address)(place) };
    true
}

/// Under a program that has a callback, calls it and then takes the loader's lock. A real tool takes
/// that to load its parts, and when a thread first touches a thread-local that has a destructor.
pub fn need_loader(place: Place) {
    if call_program(place) {
        global_symbol(c"malloc");
    }
}
