//! Usage: `host PLUGIN TRACE`. Runs the plugin and unloads it: once idle, and twice recording.

use std::env;
use std::ffi::{CString, c_char, c_int, c_void};

use common::annotate;

const NOW: c_int = 2;
const NO_LOAD: c_int = 4;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<extern "C" fn()>;
    fn dlclose(library: *mut c_void) -> c_int;
}

fn run_plugin() {
    let path = CString::new(env::args().nth(1).unwrap()).unwrap();
    // SAFETY: the path is terminated, and the library is the tests' own.
    let library = unsafe { dlopen(path.as_ptr(), NOW) };
    // SAFETY: the name is terminated, and this is the function's type.
    let work = unsafe { dlsym(library, c"work".as_ptr()) };
    work.unwrap()();
    // A site of the host's goes on the list in front of the plugin's.
    host();
    // SAFETY: nothing of the library is used after this.
    unsafe { dlclose(library) };
    // SAFETY: the path is terminated, and nothing is loaded.
    let is_gone = unsafe { dlopen(path.as_ptr(), NOW | NO_LOAD) }.is_null();
    println!("{}", if is_gone { "gone" } else { "stays" });
}

#[annotate::annotate(crate = annotate)]
fn host() {}

fn main() {
    run_plugin();
    let recording = annotate::Recording::builder().path(env::args().nth(2).unwrap());
    let recording = recording.start().unwrap();
    run_plugin();
    run_plugin();
    annotate::pause();
    host();
    annotate::resume();
    host();
    recording.finish().unwrap();
}
