//! `librocprofiler-sdk-roctx.so.1`, together with the tool behind it.
//!
//! The tool is rocprofv3, unless the stand-in for rocprof-sys is preloaded. Each keeps its stack in a
//! thread-local that dies with the thread.
//!
//! | Tool | Mode | In a pause it misses | Start and stop |
//! |---|---|---|---|
//! | rocprofv3 of ROCm 7 | none | Pushes, starts and marks | Must nest with the thread's other ranges |
//! | rocprofv3 of ROCm 6 | `rocm-6` | Every call | Paired by id |
//! | rocprof-sys, at its worst | none | Every call | Paired by order |
//! | rocprof-sys of ROCm 7.0 | `rocprof-sys-no-pause` | Nothing: it ignores the switches | Paired by order |
//!
//! rocprofv3 aborts on a pause while it is not running. It begins paused with
//! `ROCPROF_SELECTED_REGIONS=1`, and may be paused at any time with `ROCPROF_COLLECTION_PERIOD`.

#![cfg(target_os = "linux")]

use std::cell::{Cell, RefCell};
use std::env;
use std::ffi::{c_char, c_int};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use annotate_stand_ins::{Kind, Place, global_symbol, in_mode, need_loader};

annotate_stand_ins::stand_in!("roctx");
annotate_stand_ins::roctx_ranges!(hears, start, stop);

#[derive(Clone, Copy, PartialEq)]
enum Profiler {
    Rocm7,
    Rocm6,
    RocprofSys,
}

static HAS_BEEN_CALLED: AtomicBool = AtomicBool::new(false);

/// The real library registers with the tool at its first call, and aborts if it cannot.
static PROFILER: LazyLock<Profiler> = LazyLock::new(|| {
    HAS_BEEN_CALLED.store(true, SeqCst);
    need_loader(Place::Start);
    let tool_named = env::var_os("ROCP_TOOL_LIBRARIES").is_some()
        || global_symbol(c"rocprofiler_configure").is_some();
    if tool_named && global_symbol(c"rocprofiler_set_api_table").is_none() {
        TOOL.fault("a first call while librocprofiler-sdk.so is not to be had");
    }
    if env::var("ROCTX_LOG_LEVEL").is_ok_and(|level| level == "debug") {
        TOOL.fault("a first call with an unknown ROCTX_LOG_LEVEL");
    }
    if global_symbol(c"rocprofsys_push_trace").is_some() {
        Profiler::RocprofSys
    } else if in_mode("rocm-6") {
        Profiler::Rocm6
    } else {
        Profiler::Rocm7
    }
});

static BEGINS_PAUSED: LazyLock<bool> =
    LazyLock::new(|| env::var_os("ROCPROF_SELECTED_REGIONS").is_some_and(|value| value == "1"));
static PAUSED: LazyLock<AtomicBool> = LazyLock::new(|| AtomicBool::new(*BEGINS_PAUSED));

/// The ranges that the tool has heard begin on one thread.
struct ThreadStack(RefCell<Vec<Open>>);

#[derive(Clone, Copy, PartialEq)]
enum Open {
    Pushed,
    /// Only under ROCm 7.
    Started(u64),
}

thread_local! {
    static STACK: ThreadStack = const { ThreadStack(RefCell::new(Vec::new())) };
    static STACK_DESTROYED: Cell<bool> = const { Cell::new(false) };
}

impl Drop for ThreadStack {
    fn drop(&mut self) {
        STACK_DESTROYED.set(true);
    }
}

fn with_stack<R: Default>(work: impl FnOnce(&mut Vec<Open>) -> R) -> R {
    if STACK_DESTROYED.get() {
        TOOL.fault("a range's call after the thread's stack was destroyed");
        return R::default();
    }
    STACK.with(|stack| work(&mut stack.0.borrow_mut()))
}

fn close_top(expected: Open) {
    if with_stack(Vec::pop) != Some(expected) {
        TOOL.fault("the end of a range that is not the latest on the calling thread");
    }
}

fn hears(kind: Kind) -> bool {
    let is_heard_in_a_pause = *PROFILER == Profiler::Rocm7 && matches!(kind, Kind::Pop | Kind::End);
    // Lets a pause on another thread overtake this call, as it may in the real tool.
    std::thread::yield_now();
    if PAUSED.load(SeqCst) && !is_heard_in_a_pause {
        return false;
    }
    match kind {
        Kind::Push => with_stack(|stack| stack.push(Open::Pushed)),
        // ROCm 7 ignores the pop of a push from before the first selected region.
        Kind::Pop if *BEGINS_PAUSED && with_stack(|stack| stack.is_empty()) => return false,
        Kind::Pop => close_top(Open::Pushed),
        _ => {}
    }
    true
}

fn start(id: u64, text: &str) {
    if *PROFILER == Profiler::Rocm7 {
        with_stack(|stack| stack.push(Open::Started(id)));
    }
    TOOL.start(id, "", text, "");
}

fn stop(id: u64) {
    match *PROFILER {
        Profiler::Rocm7 => close_top(Open::Started(id)),
        Profiler::Rocm6 => {}
        Profiler::RocprofSys => {
            TOOL.fault("a stop, which rocprof-sys pairs with the thread's latest start");
        }
    }
    TOOL.end(id, "");
}

fn switch(kind: Kind, thread: u64) -> c_int {
    static EVER_SWITCHED: AtomicBool = AtomicBool::new(false);

    if !HAS_BEEN_CALLED.load(SeqCst) {
        TOOL.fault(
            "a pause or resume as the first call, which loads the tool under the caller's lock",
        );
    }
    let is_rocprofv3 = *PROFILER != Profiler::RocprofSys;
    if thread != 0 {
        TOOL.fault("a pause or resume for one thread, which would reach all of them");
    }
    TOOL.log(kind, "", "", "");
    if in_mode("rocprof-sys-no-pause") {
        return 0;
    }
    let pauses = kind == Kind::Pause;
    let was_paused = PAUSED.swap(pauses, SeqCst);
    let is_first = !EVER_SWITCHED.swap(true, SeqCst);
    if is_rocprofv3 && pauses && was_paused {
        TOOL.fault("a pause while paused, on which rocprofv3 aborts");
    }
    if is_rocprofv3 && pauses && env::var_os("ROCPROF_COLLECTION_PERIOD").is_some() {
        TOOL.fault("a pause that may come between two collection periods");
    }
    if is_rocprofv3 && !pauses && !was_paused && !is_first {
        TOOL.fault("a second resume, after which a tool that counts them ignores a pause");
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn roctxGetThreadId(thread: &mut u64) -> c_int {
    LazyLock::force(&PROFILER);
    *thread = 1;
    0
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerPause(thread: u64) -> c_int {
    switch(Kind::Pause, thread)
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerResume(thread: u64) -> c_int {
    switch(Kind::Resume, thread)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    LazyLock::force(&PROFILER);
    // SAFETY: ROCTx takes C strings.
    TOOL.log(Kind::Name, "", &unsafe { TOOL.text(name) }, "");
    0
}
