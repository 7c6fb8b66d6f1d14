//! Ranges where little of Rust's runtime can be relied on, under a global allocator that has its own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::hint::black_box;
use std::{panic, ptr, thread};

use annotate::{annotate, mark, scope, start};

struct Annotated;

#[global_allocator]
static ALLOCATOR: Annotated = Annotated;

// SAFETY: every call goes to the system's allocator as it is.
#[annotate(domain = "heap")]
unsafe impl GlobalAlloc for Annotated {
    #[annotate(payload = layout.size())]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    #[annotate(name = format_args!("free {}", layout.size()))]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// One range of each kind.
fn record(place: &str) {
    scope!(place);
    start!(place).end();
    mark!(place);
}

/// Its priority puts it ahead of the library's own constructor.
#[used]
#[unsafe(link_section = ".init_array.00100")]
static FIRST: extern "C" fn() = {
    extern "C" fn first() {
        // SAFETY: the function lives as long as the process.
        unsafe { libc::atexit(registered_first) };
        record("before main");
    }
    first
};

#[used]
#[unsafe(link_section = ".fini_array")]
static LAST: extern "C" fn() = {
    extern "C" fn last() {
        record("fini_array");
    }
    last
};

/// It runs after the library's own exit handler, as the destructor of a C++ global may.
extern "C" fn registered_first() {
    record("first atexit");
}

extern "C" fn at_exit() {
    record("atexit");
}

struct RecordOnDrop(&'static str);

impl Drop for RecordOnDrop {
    fn drop(&mut self) {
        record(self.0);
    }
}

thread_local! {
    static EARLY: RecordOnDrop = const { RecordOnDrop("early thread-local") };
    static LATE: RecordOnDrop = const { RecordOnDrop("late thread-local") };
    static MAIN: RecordOnDrop = const { RecordOnDrop("main's thread-local") };
}

fn record_in_key_destructor() {
    extern "C" fn destructor(_: *mut c_void) {
        record("key destructor");
    }
    let mut key = 0;
    // SAFETY: `key` is valid for the write.
    unsafe { libc::pthread_key_create(&mut key, Some(destructor)) };
    // SAFETY: the key exists, and its destructor does not use the value.
    unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
}

fn main() {
    // SAFETY: the function lives as long as the process.
    unsafe { libc::atexit(at_exit) };
    MAIN.with(|_| {});

    let ending_thread = thread::spawn(|| {
        EARLY.with(|_| {});
        annotate::push("left open");
        LATE.with(|_| {});
        record_in_key_destructor();
    });
    ending_thread.join().unwrap();

    panic::set_hook(Box::new(|_| record("panic hook")));
    let unwound = panic::catch_unwind(|| {
        scope!("unwound");
        let _guard = RecordOnDrop("unwinding");
        panic!("on purpose");
    });
    assert!(unwound.is_err());

    for _ in 0..10_000 {
        drop(black_box(Box::new([0_u8; 1234])));
    }
    println!("done");
}
