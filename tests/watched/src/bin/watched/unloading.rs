//! A program that unloads a plugin, and puts memory of its own at the plugin's addresses.

use std::ffi::{CString, c_void};
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs, io, mem, ptr};

/// `unload FUNCTION PLUGIN`: calls the plugin once, and waits for the line `dlclose` or `exec`.
pub(crate) fn unload() {
    let [function, path] = [2, 3].map(|at| CString::new(env::args().nth(at).unwrap()).unwrap());
    // SAFETY: the plugin is the tests' own.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    // SAFETY: the name is a C string.
    let work = unsafe { libc::dlsym(library, function.as_ptr()) };
    assert!(!library.is_null() && !work.is_null());
    // SAFETY: the function takes at most this argument.
    let work = unsafe { mem::transmute::<*mut c_void, extern "C" fn(u32)>(work) };
    work(0);
    let addresses = addresses_of(path.to_str().unwrap());
    println!("ready");

    let line = io::stdin().lines().next().unwrap().unwrap();
    if line == "exec" {
        let mut next = Command::new(env::current_exe().unwrap());
        let bounds = [addresses.start, addresses.end].map(|it| it.to_string());
        panic!("{}", next.arg("reuse").args(bounds).exec());
    }
    // SAFETY: nothing of the plugin is used after this.
    unsafe { libc::dlclose(library) };
    assert!(reuse_addresses(addresses), "the plugin is still there");
}

/// `reuse START END`
pub(crate) fn reuse() {
    let [start, end] = [2, 3].map(|at| env::args().nth(at).unwrap().parse().unwrap());
    reuse_addresses(start..end);
}

/// With room for the zeroed statics, whose mapping has no name.
fn addresses_of(module: &str) -> Range<usize> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let lines = maps.lines().filter(|line| line.ends_with(module));
    let bounds = lines.flat_map(|line| line.split([' ', '-']).take(2));
    let bounds = Vec::from_iter(bounds.map(|it| usize::from_str_radix(it, 16).unwrap()));
    bounds[0]..bounds[bounds.len() - 1] + (1 << 20)
}

/// Maps zeroes wherever the addresses are free, and says `reused`. Once its input is closed, it
/// prints how many bytes have changed. Returns whether the first address was free.
fn reuse_addresses(addresses: Range<usize>) -> bool {
    // SAFETY: it only reads a setting.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let map = |&address: &usize| {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        let (at, access) = (address as *mut c_void, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: it replaces no mapping.
        unsafe { libc::mmap(at, page_bytes, access, flags, -1, 0) == at }
    };
    let pages = Vec::from_iter(addresses.clone().step_by(page_bytes).filter(map));
    println!("reused");
    io::stdin().lines().count();
    let bytes = pages.iter().flat_map(|&page| page..page + page_bytes);
    // SAFETY: the page was mapped above.
    let has_changed = |&at: &usize| unsafe { ptr::read_volatile(at as *const u8) } != 0;
    println!("{} bytes changed", bytes.filter(has_changed).count());
    pages.first() == Some(&addresses.start)
}
