//! Programs that need much of the system, or are given little of it, for `annotate run`.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::Barrier;
use std::time::Instant;
use std::{env, ptr, thread};

use annotate::__private::{Name, Site};
use annotate::scope;
use scenario::{Scenario, argument};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("fill-shm", fill_shm),
    ("living-threads", living_threads),
    ("sites", sites),
    ("starts", starts),
    ("brief", brief),
    ("names", names),
    ("items", items),
    ("serve-and-abort", serve_and_abort),
    ("lock-and-exec", lock_and_exec),
    ("lock-memory", lock_memory),
    ("take-addresses", take_addresses),
    ("reuse-descriptors", reuse_descriptors),
    ("without-memfd", without_memfd),
    ("older-library", older_library),
];

fn ticks(count: u64) {
    (0..count).for_each(|_| scope!("tick" => ()));
}

fn map(bytes: usize, protection: libc::c_int, file: Option<&File>) -> *mut u8 {
    let (flags, number) = match file {
        Some(file) => (libc::MAP_SHARED, file.as_raw_fd()),
        None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1),
    };
    // SAFETY: the system chooses the address.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, protection, flags, number, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    start.cast()
}

/// `fill-shm ANCESTORS MIB`: under so many living ancestors, it writes so much of `/dev/shm`.
fn fill_shm() {
    scope!("generation");
    let (ancestors, bytes) = (argument::<u32>(1), argument::<usize>(2) << 20);
    if let Some(ancestors) = ancestors.checked_sub(1) {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["fill-shm", &ancestors.to_string(), &argument::<String>(2)]);
        return assert!(child.status().unwrap().success());
    }
    let file = File::create_new("/dev/shm/batch").unwrap();
    file.set_len(bytes as u64).unwrap();
    let start = map(bytes, libc::PROT_WRITE, Some(&file));
    // SAFETY: the mapping is this long.
    unsafe { start.write_bytes(1, bytes) };
}

/// `living-threads COUNT TICKS`: none ends before all have made their ranges.
fn living_threads() {
    let barrier = Barrier::new(argument(1));
    let work = || {
        scope!("thread");
        ticks(argument(2));
        barrier.wait();
    };
    thread::scope(|threads| {
        for _ in 0..argument::<u32>(1) {
            let builder = thread::Builder::new().stack_size(128 << 10);
            builder.spawn_scoped(threads, work).unwrap();
        }
    });
}

/// `sites COUNT`: a range at each of so many sites, named by its number. They are made as a macro
/// makes them, but at run time, which spares the compiler.
fn sites() {
    for number in 0..argument::<u32>(1) {
        let name = Name::Fixed(number.to_string().leak());
        let site = Site::new(name, "default", module_path!(), file!(), number);
        let _range = Box::leak(Box::new(site)).scope();
    }
}

/// `starts COUNT AT_ONCE WORD...`: runs this program so many times, with those words. It prints the
/// seconds that this took.
fn starts() {
    let (count, at_once): (usize, usize) = (argument(1), argument(2));
    let began = Instant::now();
    thread::scope(|threads| {
        for first in 0..at_once {
            threads.spawn(move || {
                let mut command = Command::new(env::current_exe().unwrap());
                command.args(env::args().skip(4));
                for _ in (first..count).step_by(at_once) {
                    assert!(command.status().unwrap().success());
                }
            });
        }
    });
    println!("{}", began.elapsed().as_secs_f64());
}

/// `brief TICKS`: so many ranges, and nothing else.
fn brief() {
    ticks(argument(1));
}

/// `names FIRST COUNT`: ranges that are named by their numbers.
fn names() {
    for number in (argument::<u32>(1)..).take(argument(2)) {
        scope!(format_args!("{number}") => ());
    }
}

/// `items COUNT`: so many names with a range inside each, and then one more static range.
fn items() {
    for item in 0..argument::<u32>(1) {
        scope!(format_args!("item {item}") => scope!("parse" => ()));
    }
    scope!("finish" => scope!("save" => ()));
}

/// The outer ranges do nothing but call the inner ones.
fn serve_and_abort() {
    scope!("serve");
    scope!("connection");
    for _ in 0..100 {
        scope!("work");
        thread::sleep(std::time::Duration::from_millis(5));
        ticks(1000);
    }
    process::abort();
}

/// `lock-and-exec COMMAND...`: it takes a lock on the file `lock` that no child inherits.
fn lock_and_exec() {
    let file = File::create("lock").unwrap();
    let inherited = file.as_raw_fd();
    // SAFETY: the descriptor is open.
    unsafe { libc::fcntl(inherited, libc::F_SETFD, 0) };
    // SAFETY: as above.
    assert_eq!(unsafe { libc::lockf(inherited, libc::F_LOCK, 0) }, 0);
    let mut command = Command::new(argument::<String>(1));
    panic!("{}", command.args(env::args().skip(3)).exec());
}

fn print_status() {
    print!("{}", fs::read_to_string("/proc/self/status").unwrap());
}

/// `lock-memory TICKS`: it prints its `status` after those.
fn lock_memory() {
    // SAFETY: it changes no memory.
    let result = unsafe { libc::mlockall(libc::MCL_CURRENT | libc::MCL_FUTURE) };
    assert_eq!(result, 0, "{}", std::io::Error::last_os_error());
    ticks(argument(1));
    print_status();
}

/// `take-addresses TICKS MIB`: after those ranges, it maps so much, and prints its `status`.
fn take_addresses() {
    ticks(argument(1));
    map(argument::<usize>(2) << 20, libc::PROT_NONE, None);
    print_status();
}

/// `reuse-descriptors TICKS`: as a daemon does, it closes all, and gives their numbers to the file `own`.
/// Then it makes so many ranges, as does a child.
fn reuse_descriptors() {
    let own = File::create_new("own").unwrap();
    for number in (0..600).filter(|&number| number != own.as_raw_fd()) {
        // SAFETY: nothing here owns another descriptor.
        unsafe { libc::dup2(own.as_raw_fd(), number) };
    }
    ticks(argument(1));
    scenario::in_child(|| ticks(argument(1)));
}

/// It makes one range, and then a child does, to which a filter refuses `memfd_create`.
fn without_memfd() {
    scenario::refuse(libc::SYS_memfd_create, None);
    ticks(1);
    scenario::in_child(|| ticks(1));
}

/// Does what a library did with its launcher's folder when pools were files in it.
fn older_library() {
    let folder = PathBuf::from(env::var_os("LAUNCHER").unwrap());
    let error = fs::read_to_string(folder.join("launcher")).unwrap_err();
    let note = format!("older {} (no pool: {})", process::id(), error.kind());
    symlink(note, folder.join(format!("{}-1-2.failed", process::id()))).unwrap();
}
