//! The MSTX side of Ascend's tools.
//!
//! | Mode | Behaves as |
//! |---|---|
//! | none | msprof, in the older releases that drop long messages |
//! | `mspti` | MSPTI, which takes a domain for any known one that its name starts with |
//! | `msprof-op` | `msprof op`: core ranges only, counted per thread, with ids from 0 |
//! | `msmemscope` | msMemScope, which wants all three modules |
//! | `mstx-late` | a tool that gives null domains and id 0 until `aclInit` |
//! | `mstx-refuse` | a tool that fills the slots and then refuses |
//!
//! With `PROFILING_MODE=dynamic` it is like `mstx-late` until the file `collecting` lies beside the
//! log. That file stands for the start command of `msprof --dynamic=on --pid`.

#![cfg(target_os = "linux")]

use std::env;
use std::ffi::{c_char, c_int, c_uint};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};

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
        Profiler::Msprof => {
            (1..156).contains(&text.len()) && !text.starts_with(['=', '+', '-', '@'])
        }
        Profiler::Mspti => text.len() < 255,
        Profiler::MsprofOp => text.len() < 1024 && is_word(&text),
    };
    if !kept {
        TOOL.fault(&format!("a message that the tool drops: {text:?}"));
    }
    if is_collecting() {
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
    match *PROFILER {
        Profiler::MsprofOp => TOOL.end_on_its_thread(id, domain),
        _ if id == 0 => {}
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
    if name == "default" || name.len() >= 255 || !is_word(&name) {
        TOOL.fault(&format!("a domain that the tool refuses: {name:?}"));
    }
    if !is_collecting() {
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
