//! An ITT collector that is bound name by name, with the calls that Intel's reference one lacks.
//!
//! As in VTune, `__itt_task_end` closes the thread's latest task whatever its domain. A domain
//! named `muted` is made switched off. The making of the name `stall` keeps the collector's lock
//! from one call of `meet_stall` to the next.
//!
//! Intel defines a task for one thread, and does not say what becomes of one that ends on another.
//! So that is no fault, and the mode `itt-details` logs it as `moved`.

#![cfg(target_os = "linux")]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::{Barrier, Mutex};

use annotate_stand_ins::{Kind, in_mode};

annotate_stand_ins::stand_in!("itt");

#[repr(C)]
struct Domain {
    flags: c_int,
    name: usize,
}

#[repr(C)]
struct Id([u64; 3]);

struct Counter {
    domain: String,
    name: String,
    number_type: c_uint,
}

unsafe fn handle(name: *const c_char) -> usize {
    // SAFETY: ITT takes C strings.
    let name = unsafe { TOOL.text(name) };
    let _lock = LOCK.lock();
    if name == "stall" {
        meet_stall();
        meet_stall();
    }
    TOOL.handle(&name, |known| known == name)
}

static LOCK: Mutex<()> = Mutex::new(());

#[unsafe(no_mangle)]
extern "C" fn meet_stall() {
    static MEETING: Barrier = Barrier::new(2);
    MEETING.wait();
}

fn name_of(domain: Option<&Domain>) -> String {
    if domain.is_some_and(|domain| domain.flags == 0) {
        TOOL.fault("a call in a domain that is switched off");
    }
    TOOL.name_of(domain.map_or(0, |domain| domain.name))
}

/// Intel's client binds a library that has this symbol name by name.
#[unsafe(no_mangle)]
extern "C" fn __itt_api_version() -> *const c_char {
    c"stand-in".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_domain_create(name: *const c_char) -> Box<Domain> {
    // SAFETY: the caller's name.
    let name = unsafe { handle(name) };
    Box::new(Domain {
        flags: (TOOL.name_of(name) != "muted").into(),
        name,
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_string_handle_create(name: *const c_char) -> usize {
    // SAFETY: the caller's name.
    unsafe { handle(name) }
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_begin(domain: Option<&Domain>, _id: Id, _parent: Id, name: usize) {
    TOOL.push("", &name_of(domain), &TOOL.name_of(name), "");
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_end(domain: Option<&Domain>) {
    TOOL.pop("", &name_of(domain));
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_begin_overlapped(
    domain: Option<&Domain>,
    id: Id,
    _parent: Id,
    name: usize,
) {
    if id.0 == [0; 3] {
        TOOL.fault("an overlapped task without an id");
    }
    TOOL.start(id.0[0] ^ id.0[1], &name_of(domain), &TOOL.name_of(name), "");
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_end_overlapped(domain: Option<&Domain>, id: Id) {
    let (id, domain) = (id.0[0] ^ id.0[1], name_of(domain));
    if in_mode("itt-details") {
        TOOL.end_and_note_a_move(id, &domain);
    } else {
        TOOL.end(id, &domain);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __itt_marker(domain: Option<&Domain>, _id: Id, name: usize, _scope: c_uint) {
    TOOL.log(Kind::Mark, &name_of(domain), &TOOL.name_of(name), "");
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_counter_create_v3(
    domain: Option<&Domain>,
    name: *const c_char,
    number_type: c_uint,
) -> *mut c_void {
    // SAFETY: ITT takes C strings.
    let name = unsafe { TOOL.text(name) };
    Box::into_raw(Box::new(Counter {
        domain: name_of(domain),
        name,
        number_type,
    }))
    .cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_counter_set_value_v3(counter: *const c_void, bits: &u64) {
    // SAFETY: a counter is what `__itt_counter_create_v3` returned.
    let Some(counter) = (unsafe { counter.cast::<Counter>().as_ref() }) else {
        return TOOL.fault("a null counter");
    };
    let value = match counter.number_type {
        1 => bits.to_string(),
        2 => (*bits as i64).to_string(),
        8 => f64::from_bits(*bits).to_string(),
        _ => return TOOL.fault("a counter that is not of 64 bits"),
    };
    TOOL.log(Kind::Counter, &counter.domain, &counter.name, &value);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_thread_set_name(name: *const c_char) {
    // SAFETY: ITT takes C strings.
    TOOL.log(Kind::Name, "", &unsafe { TOOL.text(name) }, "");
}

#[unsafe(no_mangle)]
extern "C" fn __itt_pause() {
    TOOL.log(Kind::Pause, "", "", "");
}

#[unsafe(no_mangle)]
extern "C" fn __itt_resume() {
    TOOL.log(Kind::Resume, "", "", "");
}
