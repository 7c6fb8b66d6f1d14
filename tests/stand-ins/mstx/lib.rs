//! The MSTX side of Ascend's tools.
//!
//! | Mode | Behaves as |
//! |---|---|
//! | none | msprof before CANN 9.1, which drops long messages |
//! | `cann-9.1` | a later msprof, which splits a long message, and decodes each piece by itself |
//! | `mspti` | MSPTI, which takes a domain for any known one that its name starts with. It keeps every distinct message |
//! | `msprof-op` | `msprof op`: core ranges only, counted per thread, with ids from 0 |
//! | `msmemscope` | msMemScope, which wants all three modules |
//! | `mstx-late` | a tool that gives null domains and id 0 until `aclInit` |
//! | `mstx-slow` | a tool that takes 5 ms over each event |
//! | `mstx-words` | a tool that holds a domain's name to MSTX's manual: letters, digits and `_` |
//! | `mstx-refuse` | a tool that fills the slots and then refuses |
//!
//! With `PROFILING_MODE=dynamic` it is like `mstx-late` until the file `collecting` lies beside the
//! log. That file stands for the start command of `msprof --dynamic=on --pid`.
//!
//! Like the real tools, it makes its table of ranges at the first event that it collects, and
//! destroys it at exit.

#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::ffi::{c_char, c_int, c_uint};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex, Once};
use std::time::Duration;
use std::{env, thread};

use annotate_stand_ins::{Kind, LOG_VARIABLE, Place, in_mode, need_loader};

annotate_stand_ins::stand_in!("mstx");

#[derive(Clone, Copy, PartialEq)]
enum Profiler {
    Msprof,
    Mspti,
    MsprofOp,
}

static PROFILER: LazyLock<Profiler> =
    LazyLock::new(|| match (in_mode("mspti"), in_mode("msprof-op")) {
        (true, _) => Profiler::Mspti,
        (_, true) => Profiler::MsprofOp,
        _ => Profiler::Msprof,
    });
static READY: LazyLock<AtomicBool> = LazyLock::new(|| AtomicBool::new(!in_mode("mstx-late")));

#[unsafe(no_mangle)]
extern "C" fn aclInit() {
    READY.store(true, SeqCst);
}

fn is_collecting() -> bool {
    if env::var_os("PROFILING_MODE").is_some_and(|mode| mode == "dynamic") {
        let log = env::var_os(LOG_VARIABLE).unwrap_or_default();
        return Path::new(&log).with_file_name("collecting").exists();
    }
    READY.load(SeqCst)
}

/// Stands for a use of the table, which C++ destroys in an exit handler.
fn use_table() {
    static MADE: Once = Once::new();
    static IS_DESTROYED: AtomicBool = AtomicBool::new(false);
    extern "C" fn destroy() {
        IS_DESTROYED.store(true, SeqCst);
    }
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }

    MADE.call_once(|| assert_eq!(atexit(destroy), 0));
    if in_mode("mstx-slow") {
        thread::sleep(Duration::from_millis(5));
    }
    if IS_DESTROYED.load(SeqCst) {
        TOOL.fault("a call while the exit destroys the table of ranges");
    }
}

/// MSPTI never frees a message. More than the manual allows for one kind of event is a leak.
fn keep_for_good(text: &str) {
    static KEPT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut kept = KEPT.lock().unwrap();
    if kept.insert(text.to_owned()) && kept.len() == 30_100 {
        TOOL.fault("the messages that MSPTI keeps grow without a bound");
    }
}

fn is_formula_or_empty(text: &str) -> bool {
    text.is_empty() || text.starts_with(['=', '+', '-', '@'])
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Logs a start or a mark that the tool is ready for.
unsafe fn event(
    domain: &str,
    message: *const c_char,
    stream: usize,
    log: impl FnOnce(&str, &str, &str),
) {
    if in_mode("mstx-refuse") {
        TOOL.fault("a call after the tool refused");
    }
    // SAFETY: MSTX takes C strings.
    let text = unsafe { TOOL.text(message) };
    let kept = match *PROFILER {
        Profiler::Msprof if in_mode("cann-9.1") => {
            let mut pieces = text.as_bytes().chunks(155);
            pieces.all(|piece| str::from_utf8(piece).is_ok()) && !is_formula_or_empty(&text)
        }
        Profiler::Msprof => text.len() < 156 && !is_formula_or_empty(&text),
        Profiler::Mspti => text.len() < 255,
        Profiler::MsprofOp => text.len() < 1024 && is_word(&text),
    };
    if !kept {
        TOOL.fault(&format!("a message that the tool drops: {text:?}"));
    }
    if is_collecting() {
        use_table();
        if *PROFILER == Profiler::Mspti {
            keep_for_good(&text);
        }
        log(
            domain,
            &text,
            &if stream == 0 {
                String::new()
            } else {
                format!("stream {stream:#x}")
            },
        );
    }
}

unsafe fn mark_in(domain: &str, message: *const c_char, stream: usize) {
    // SAFETY: the caller's message.
    unsafe {
        event(domain, message, stream, |domain, text, stream| {
            TOOL.log(Kind::Mark, domain, text, stream)
        })
    }
}

unsafe fn start_in(domain: &str, message: *const c_char, stream: usize) -> u64 {
    static STARTED: AtomicU64 = AtomicU64::new(0);
    let mut id = 0;
    let start = |domain: &str, text: &str, stream: &str| {
        id = STARTED.fetch_add(1, SeqCst) + u64::from(*PROFILER != Profiler::MsprofOp);
        TOOL.start(id, domain, text, stream);
    };
    // SAFETY: the caller's message.
    unsafe { event(domain, message, stream, start) };
    id
}

fn end_in(domain: &str, id: u64) {
    if id == 0 && *PROFILER != Profiler::MsprofOp {
        return;
    }
    use_table();
    match *PROFILER {
        Profiler::MsprofOp => TOOL.end_on_its_thread(id, domain),
        _ => TOOL.end(id, domain),
    }
}

unsafe extern "C" fn mark(message: *const c_char, stream: usize) {
    // SAFETY: the caller's message.
    unsafe { mark_in("", message, stream) }
}

unsafe extern "C" fn start(message: *const c_char, stream: usize) -> u64 {
    // SAFETY: the caller's message.
    unsafe { start_in("", message, stream) }
}

extern "C" fn end(id: u64) {
    end_in("", id);
}

extern "C" fn operator_tool_id(id: &mut u64) {
    *id = 0x1001;
}

unsafe extern "C" fn create_domain(name: *const c_char) -> usize {
    // SAFETY: MSTX takes C strings.
    let name = unsafe { TOOL.text(name) };
    let is_refused = match *PROFILER {
        Profiler::Mspti => name.len() >= 255,
        _ => name.len() >= 1024 || is_formula_or_empty(&name),
    };
    if name == "default" || is_refused {
        TOOL.fault(&format!("a domain that the tool refuses: {name:?}"));
    }
    if !is_collecting() || in_mode("mstx-words") && !is_word(&name) {
        return 0;
    }
    TOOL.handle("default", |known| known == "default");
    TOOL.handle(&name, |known| {
        known == name || *PROFILER == Profiler::Mspti && name.starts_with(known)
    })
}

unsafe extern "C" fn domain_mark(domain: usize, message: *const c_char, stream: usize) {
    // SAFETY: the caller's message.
    unsafe { mark_in(&TOOL.name_of(domain), message, stream) }
}

unsafe extern "C" fn domain_start(domain: usize, message: *const c_char, stream: usize) -> u64 {
    // SAFETY: the caller's message.
    unsafe { start_in(&TOOL.name_of(domain), message, stream) }
}

extern "C" fn domain_end(domain: usize, id: u64) {
    end_in(&TOOL.name_of(domain), id);
}

extern "C" fn unexpected() {
    TOOL.fault("a call that ranges have no need of");
}

type Getter =
    extern "C" fn(module: c_int, table: &mut *const *mut *const (), size: &mut c_uint) -> c_int;

#[unsafe(no_mangle)]
extern "C" fn InitInjectionMstx(getter: Getter) -> c_int {
    // Each module that is a client shakes hands by itself.
    static LAST_CLIENT: AtomicUsize = AtomicUsize::new(0);
    if LAST_CLIENT.swap(getter as usize, SeqCst) == getter as usize && !in_mode("mstx-refuse") {
        TOOL.fault("a second handshake");
    }
    need_loader(Place::Start);
    let unexpected = unexpected as *const ();
    let mut slots = vec![(1, 2, start as *const ()), (1, 3, end as _)];
    match *PROFILER {
        Profiler::MsprofOp => slots.push((1, 4, operator_tool_id as _)),
        _ => slots.extend([
            (1, 1, mark as _),
            (2, 1, create_domain as _),
            (2, 2, unexpected),
            (2, 3, domain_mark as _),
            (2, 4, domain_start as _),
            (2, 5, domain_end as _),
        ]),
    }
    if in_mode("msmemscope") {
        slots.extend((1..=5).map(|slot| (3, slot, unexpected)));
    }
    let (mut table, mut size) = (std::ptr::null(), 0);
    if getter(99, &mut table, &mut size) != 1 {
        TOOL.fault("an unknown module was not refused");
    }
    for (module, slot, function) in slots {
        if getter(module, &mut table, &mut size) != 0 || size as usize <= slot {
            TOOL.fault(&format!("no slot {slot} in module {module}"));
            return 1;
        }
        // SAFETY: the table has more than `slot` entries.
        let entry = unsafe { table.wrapping_add(slot).read() };
        // SAFETY: like the real tools, this takes each entry for the address of a function pointer.
        unsafe { entry.write(function) };
    }
    in_mode("mstx-refuse").into()
}
