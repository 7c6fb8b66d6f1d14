//! Annotated calls in places where the program's allocator must not be called.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Waker};
use std::{process, thread};

use annotate::{Domain, Event, annotate, counter, mark, record, scope, start, wrap};

use super::hosts::repeat_on_threads;
use super::{Scenario, ready, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("locked-allocator", locked_allocator),
    ("every-form-unallocated", every_form_unallocated),
    ("signals", signals),
    #[cfg(target_arch = "x86_64")]
    ("signal-at-each-instruction", signal_at_each_instruction),
];

static IS_ANNOTATED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_FORBIDDEN: Cell<bool> = const { Cell::new(false) };
}

struct Allocator(Mutex<()>);

#[global_allocator]
static ALLOCATOR: Allocator = Allocator(Mutex::new(()));

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if IS_FORBIDDEN.get() {
            process::abort();
        }
        if IS_ANNOTATED.load(Ordering::Relaxed) {
            let _held = self.0.lock();
            scope!("refill");
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(at, layout) }
    }
}

/// The allocator makes an annotated call under its own lock.
fn locked_allocator() {
    IS_ANNOTATED.store(true, Ordering::Relaxed);
    repeat_on_threads(2, |_| {
        black_box(vec![1_u8; 9]);
        sleep(1);
    });
}

struct Model;

impl Model {
    #[annotate(domain = "model", category = "layers")]
    fn forward(&self, levels: u32) {
        if levels > 0 {
            self.forward(levels - 1);
        }
    }
}

#[annotate(polls, bind = this, fields(id, user = "ann"))]
async fn handle(id: u64) {
    record!(this, status = 200);
}

fn every_form_unallocated() {
    static BY_HAND: Domain = Domain::new("by hand");
    static LONG: [u8; 5000] = [b'x'; 5000];

    let every_form = || {
        IS_FORBIDDEN.set(true);
        for number in 0_u64.. {
            let long = str::from_utf8(&LONG[..4000]).unwrap();
            scope!(format_args!("round {number}"), payload = number);
            Model.forward(100);
            let parent = annotate::current();
            start!("task", parent = parent, fields(a = long, b = ?Some(1), c = %1.5)).end();
            mark!("mark", fields(number));
            counter!("level", number);
            let _ = pin!(handle(number)).poll(&mut Context::from_waker(Waker::noop()));
            wrap!("items", fields(number) => 0..2).for_each(drop);
            BY_HAND.push(Event::new("push").category("calls"));
            BY_HAND.counter("depth", 1);
            BY_HAND.pop();
            sleep(1);
        }
    };
    // The system keeps 15 bytes of a name, and Rust allocates to tell the rest.
    let named = thread::Builder::new().name("a thread with a long name".to_owned());
    named.spawn(every_form).unwrap();
    ready();
}

/// A handler with ranges of its own interrupts a thread that does nothing but record.
fn signals() {
    extern "C" fn handler(_: libc::c_int) {
        scope!("handler" => scope!("in the handler", payload = 1 => ()));
    }

    // SAFETY: the handler makes only annotated calls.
    unsafe { libc::signal(libc::SIGUSR1, handler as *const () as libc::sighandler_t) };
    let (sender, receiver) = std::sync::mpsc::channel();
    thread::spawn(move || {
        // SAFETY: it takes no argument and cannot fail.
        sender
            .send(unsafe { libc::pthread_self() } as usize)
            .unwrap();
        for round in 0_u64.. {
            scope!("outer" => scope!("inner" => ()));
            if round % 100 == 0 {
                sleep(1);
            }
        }
    });
    let target = receiver.recv().unwrap();
    repeat_on_threads(1, |_| {
        // SAFETY: that thread never ends.
        unsafe { libc::pthread_kill(target as libc::pthread_t, libc::SIGUSR1) };
        thread::sleep(std::time::Duration::from_micros(20));
    });
}

/// The processor's trap flag runs a handler with ranges after every instruction of other ranges.
#[cfg(target_arch = "x86_64")]
fn signal_at_each_instruction() {
    static BY_HAND: Domain = Domain::new("default");

    extern "C" fn handler(_: libc::c_int) {
        scope!("off", domain = "off" => ());
        scope!("handler" => ());
        drop(start!("asks for a parent"));
    }

    fn flip_trap_flag() {
        // SAFETY: it changes only that flag, whose signal has a handler.
        unsafe { std::arch::asm!("pushfq", "xor qword ptr [rsp], 0x100", "popfq") };
    }

    fn interrupted() {
        scope!("outer");
        scope!("inner" => ());
        scope!("off", domain = "off" => ());
        drop(start!("task"));
        assert_eq!(BY_HAND.push("by hand"), Some(1));
        assert_eq!(BY_HAND.pop(), Some(1));
        record!(annotate::current(), is_whole = true);
    }

    Domain::named("off").set_enabled(false);
    // SAFETY: the handler makes only annotated calls.
    unsafe { libc::signal(libc::SIGTRAP, handler as *const () as libc::sighandler_t) };
    // The first calls take no short cut.
    interrupted();
    flip_trap_flag();
    interrupted();
    flip_trap_flag();
    assert_eq!(BY_HAND.push("last"), Some(0));
    ready();
}
