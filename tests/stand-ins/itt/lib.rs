//! An ITT collector that is bound name by name, with the calls that Intel's reference one lacks.
//!
//! As in VTune, `__itt_task_end` closes the thread's latest task whatever its domain. A domain
//! named `muted` is made switched off. The making of the name `stall` keeps the collector's lock
//! from one call of `meet_stall` to the next.
//!
//! Intel defines a task for one thread, and does not say what becomes of one that ends on another.
//! So that is no fault, and the mode `itt-details` logs it as `moved`.

#![cfg(target_os = "linux")]

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::{Barrier, Mutex};

use annotate_stand_ins::{Kind, in_mode};

annotate_stand_ins::stand_in!("itt");

#[repr(C)]
struct Domain {
    flags: c_int,
    name: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
struct Id([u64; 3]);

const NO_ID: Id = Id([0; 3]);

/// The ids that have been created, and not yet destroyed.
static IDS: Mutex<BTreeSet<Id>> = Mutex::new(BTreeSet::new());

thread_local! {
    /// The id of the task or marker that the thread's last event began, if it began one.
    static JUST_BEGUN: Cell<Option<Id>> = const { Cell::new(None) };
}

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
extern "C" fn __itt_task_begin(domain: Option<&Domain>, id: Id, _parent: Id, name: usize) {
    JUST_BEGUN.set(Some(id));
    TOOL.push("", &name_of(domain), &TOOL.name_of(name), "");
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_end(domain: Option<&Domain>) {
    JUST_BEGUN.set(None);
    TOOL.pop("", &name_of(domain));
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_begin_overlapped(
    domain: Option<&Domain>,
    id: Id,
    _parent: Id,
    name: usize,
) {
    JUST_BEGUN.set(Some(id));
    if id == NO_ID {
        TOOL.fault("an overlapped task without an id");
    }
    TOOL.start(id.0[0] ^ id.0[1], &name_of(domain), &TOOL.name_of(name), "");
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_end_overlapped(domain: Option<&Domain>, id: Id) {
    JUST_BEGUN.set(None);
    let (id, domain) = (id.0[0] ^ id.0[1], name_of(domain));
    if in_mode("itt-details") {
        TOOL.end_and_note_a_move(id, &domain);
    } else {
        TOOL.end(id, &domain);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __itt_marker(domain: Option<&Domain>, id: Id, name: usize, _scope: c_uint) {
    JUST_BEGUN.set(Some(id).filter(|&id| id != NO_ID));
    TOOL.log(Kind::Mark, &name_of(domain), &TOOL.name_of(name), "");
}

#[unsafe(no_mangle)]
extern "C" fn __itt_id_create(_domain: Option<&Domain>, id: Id) {
    IDS.lock().unwrap().insert(id);
}

#[unsafe(no_mangle)]
extern "C" fn __itt_id_destroy(_domain: Option<&Domain>, id: Id) {
    if !IDS.lock().unwrap().remove(&id) {
        TOOL.fault("the destruction of an id that does not exist");
    }
}

/// With no id, metadata goes to the thread's latest task.
fn log_metadata(domain: Option<&Domain>, id: Id, key: usize, value: &str) {
    if JUST_BEGUN.get() != Some(id) || id != NO_ID && !IDS.lock().unwrap().contains(&id) {
        TOOL.fault("metadata that does not go to the event before it");
    }
    TOOL.log(Kind::Field, &name_of(domain), &TOOL.name_of(key), value);
}

#[unsafe(no_mangle)]
extern "C" fn __itt_metadata_add(
    domain: Option<&Domain>,
    id: Id,
    key: usize,
    number_type: c_uint,
    count: usize,
    bits: &u64,
) {
    match spell(number_type, *bits) {
        Some(value) if count == 1 => log_metadata(domain, id, key, &value),
        _ => TOOL.fault("metadata that is not one number of 64 bits"),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_metadata_str_add(
    domain: Option<&Domain>,
    id: Id,
    key: usize,
    text: *const c_char,
    length: usize,
) {
    // SAFETY: ITT takes C strings.
    let text = unsafe { TOOL.text(text) };
    if text.len() != length {
        TOOL.fault("a text that is not of the length given");
    }
    log_metadata(domain, id, key, &format!("\"{text}\""));
}

fn spell(number_type: c_uint, bits: u64) -> Option<String> {
    match number_type {
        1 => Some(bits.to_string()),
        2 => Some(bits.cast_signed().to_string()),
        8 => Some(f64::from_bits(bits).to_string()),
        _ => None,
    }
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
    let Some(value) = spell(counter.number_type, *bits) else {
        return TOOL.fault("a counter that is not of 64 bits");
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
