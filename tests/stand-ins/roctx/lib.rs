//! `librocprofiler-sdk-roctx.so.1`, together with the tool behind it.
//!
//! The tool is rocprofv3, unless the stand-in for rocprof-sys is preloaded. Both miss a push or a
//! start while paused, and keep their stack in a thread-local that dies with the thread. rocprof-sys
//! misses every call while paused, and ignores range ids.

#![cfg(target_os = "linux")]

use std::cell::Cell;
use std::env;
use std::ffi::{c_char, c_int};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use annotate_stand_ins::{Kind, global_symbol};

annotate_stand_ins::stand_in!("roctx");
annotate_stand_ins::roctx_ranges!(hears, stop);

static PAUSED: AtomicBool = AtomicBool::new(false);
static EVER_RESUMED: AtomicBool = AtomicBool::new(false);

/// The real library registers with the tool at its first call, and aborts if it cannot.
static UNDER_ROCPROF_SYS: LazyLock<bool> = LazyLock::new(|| {
    let tool_named = env::var_os("ROCP_TOOL_LIBRARIES").is_some()
        || global_symbol(c"rocprofiler_configure").is_some();
    if tool_named && global_symbol(c"rocprofiler_set_api_table").is_none() {
        TOOL.fault("a first call while librocprofiler-sdk.so is not to be had");
    }
    if env::var("ROCTX_LOG_LEVEL").is_ok_and(|level| level == "debug") {
        TOOL.fault("a first call with an unknown ROCTX_LOG_LEVEL");
    }
    global_symbol(c"rocprofsys_push_trace").is_some()
});

struct ThreadStack;

thread_local! {
    static STACK: ThreadStack = const { ThreadStack };
    static STACK_DESTROYED: Cell<bool> = const { Cell::new(false) };
}

impl Drop for ThreadStack {
    fn drop(&mut self) {
        STACK_DESTROYED.set(true);
    }
}

fn hears(kind: Kind) -> bool {
    let misses_in_a_pause = *UNDER_ROCPROF_SYS || matches!(kind, Kind::Push | Kind::Start);
    // Lets a pause on another thread overtake this call, as it may in the real tool.
    std::thread::yield_now();
    if misses_in_a_pause && PAUSED.load(SeqCst) {
        return false;
    }
    if matches!(kind, Kind::Push | Kind::Pop) {
        match STACK_DESTROYED.get() {
            true => TOOL.fault("a push or pop after the thread's stack was destroyed"),
            false => STACK.with(|_| ()),
        }
    }
    true
}

fn stop(id: u64) {
    match *UNDER_ROCPROF_SYS {
        true => TOOL.fault("a stop, which rocprof-sys pairs with the thread's latest start"),
        false => TOOL.end(id, ""),
    }
}

fn switch(kind: Kind, thread: u64) -> c_int {
    LazyLock::force(&UNDER_ROCPROF_SYS);
    if thread != 0 {
        TOOL.fault("a pause or resume for one thread, which would reach all of them");
    }
    PAUSED.store(kind == Kind::Pause, SeqCst);
    TOOL.log(kind, "", "", "");
    0
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerPause(thread: u64) -> c_int {
    if env::var_os("ROCPROF_SELECTED_REGIONS").is_some_and(|value| value == "1")
        && !EVER_RESUMED.load(SeqCst)
    {
        TOOL.fault("a pause before the first selected region");
    }
    switch(Kind::Pause, thread)
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerResume(thread: u64) -> c_int {
    EVER_RESUMED.store(true, SeqCst);
    switch(Kind::Resume, thread)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    LazyLock::force(&UNDER_ROCPROF_SYS);
    // SAFETY: ROCTx takes C strings.
    TOOL.log(Kind::Name, "", &unsafe { TOOL.text(name) }, "");
    0
}
