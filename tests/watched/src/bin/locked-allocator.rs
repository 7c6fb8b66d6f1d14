//! Its allocator makes an annotated call under its own lock. It runs until its input is closed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::time::Duration;
use std::{hint, io, thread};

struct Locked(Mutex<()>);

#[global_allocator]
static ALLOCATOR: Locked = Locked(Mutex::new(()));

#[annotate::annotate]
fn refill(layout: Layout) -> *mut u8 {
    // SAFETY: only `alloc` calls this, with its own caller's layout.
    unsafe { System.alloc(layout) }
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Locked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _held = self.0.lock();
        refill(layout)
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(at, layout) }
    }
}

fn main() {
    #[cfg(target_os = "linux")]
    // SAFETY: it only lets a sibling attach under Yama.
    unsafe {
        libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY)
    };
    let input = thread::spawn(|| io::stdin().lines().count());
    println!("ready");
    while !input.is_finished() {
        hint::black_box(vec![1_u8; 9]);
        thread::sleep(Duration::from_millis(1));
    }
}
