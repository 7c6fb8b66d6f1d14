//! `libcuda.so.1`: a profiler's switch, and one device with contexts, streams and timed events.
//!
//! The device finishes work only when the program says so, through the `standIn…` calls at the end.
//! In the mode `eager` it finishes everything at once. Only in the mode `cuda-13` does
//! `cuStreamGetCtx` take a green context's stream.

#![cfg(target_os = "linux")]

mod device;

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_uint, c_void};
use std::process;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, Once};

use annotate_stand_ins::{Kind, in_mode};

use self::device::{Device, GLOBAL_MODE, PRIMARY, Result, Thread};

annotate_stand_ins::stand_in!("cuda");

static DEVICE: Mutex<Device> = Mutex::new(Device::new());
/// The process that called `cuInit`, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static HAS_SHUT_DOWN: AtomicBool = AtomicBool::new(false);
static CALLS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static THREAD: Cell<Thread> = const { Cell::new(Thread { context: 0, mode: GLOBAL_MODE }) };
    /// The contexts beneath the current one. An array has no destructor, so exit handlers can use it.
    static PUSHED: RefCell<[Option<usize>; 4]> = const { RefCell::new([None; 4]) };
}

fn call(work: impl FnOnce(&mut Device, Thread) -> Result<()>) -> c_int {
    CALLS.fetch_add(1, Relaxed);
    match OWNER.load(Relaxed) {
        0 => return device::NOT_INITIALISED,
        owner if owner != process::id() => TOOL.fault("a call after fork"),
        _ if HAS_SHUT_DOWN.load(Relaxed) => TOOL.fault("a call after the driver's exit handler"),
        _ => {
            let mut device = DEVICE.lock().unwrap();
            if in_mode("eager") {
                device.finish();
            }
            let result = work(&mut device, THREAD.get());
            device.faults.drain(..).for_each(|fault| TOOL.fault(fault));
            return result.err().unwrap_or(0);
        }
    }
    device::NOT_INITIALISED
}

/// For calls that only the program makes, and never with a context pushed or in another mode.
fn program_call(work: impl FnOnce(&mut Device, Thread) -> Result<()>) -> c_int {
    check_thread();
    call(work)
}

fn check_thread() {
    if PUSHED.with_borrow(|pushed| pushed[0].is_some()) || THREAD.get().mode != GLOBAL_MODE {
        TOOL.fault("a context or mode left changed");
    }
}

fn set_context(context: usize) -> Result<()> {
    THREAD.set(Thread {
        context,
        ..THREAD.get()
    });
    Ok(())
}

fn synchronise() -> Result<()> {
    TOOL.fault("a synchronisation");
    Ok(())
}

/// Exports each function, whose body is given to `$through` as a closure.
macro_rules! exports {
    ($through:ident: $($name:ident($($parameters:tt)*) $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameters)*) -> c_int {
            $through($body)
        }
    )*};
}

exports! { call:
    cuEventCreate(event: &mut usize, flags: c_uint)
        |device, thread| device.create_event(thread, flags).map(|it| *event = it);
    cuEventRecord(event: usize, stream: usize) |device, thread| device.record(thread, event, stream);
    cuEventQuery(event: usize) |device, thread| device.query(thread, event);
    cuEventElapsedTime_v2(millis: &mut f32, start: usize, end: usize)
        |device, thread| device.elapsed(thread, start, end).map(|it| *millis = it);
    cuEventDestroy_v2(event: usize) |device, _| device.destroy_event(event);
    cuStreamIsCapturing(stream: usize, status: &mut c_int)
        |device, thread| device.is_capturing(thread, stream).map(|it| *status = it.into());
    cuStreamGetCtx(stream: usize, context: &mut usize) |device, thread| {
        let stream = device.stream(thread, stream)?;
        if stream.is_green && !in_mode("cuda-13") {
            return Err(device::NOT_SUPPORTED);
        }
        *context = stream.context;
        Ok(())
    };
    cuStreamGetCtx_v2(stream: usize, context: &mut usize, green: &mut usize) |device, thread| {
        let stream = device.stream(thread, stream)?;
        (*context, *green) = match stream.is_green {
            true => (PRIMARY, !stream.context),
            false => (stream.context, 0),
        };
        Ok(())
    };
    // A green context's handle is the complement of the one that it converts to.
    cuCtxFromGreenCtx(context: &mut usize, green: usize)
        |device, _| device.context_id(!green).map(|_| *context = !green);
    cuStreamGetId(stream: usize, id: &mut u64)
        |device, thread| device.stream(thread, stream).map(|it| *id = it.id);
    cuCtxGetId(context: usize, id: &mut u64) |device, _| device.context_id(context).map(|it| *id = it);
    cuCtxGetDevice(ordinal: &mut c_int)
        |device, thread| device.context_id(thread.context).map(|_| *ordinal = 0);
    cuCtxPushCurrent_v2(context: usize) |device, thread| {
        device.context_id(context)?;
        PUSHED.with_borrow_mut(|pushed| {
            pushed.rotate_right(1);
            pushed[0] = Some(thread.context);
        });
        set_context(context)
    };
    cuCtxPopCurrent_v2(context: &mut usize) |_, thread| {
        *context = thread.context;
        let beneath = PUSHED.with_borrow_mut(|pushed| {
            pushed.rotate_left(1);
            pushed[3].take()
        });
        set_context(beneath.unwrap_or(0))
    };
    cuThreadExchangeStreamCaptureMode(mode: &mut c_int) |_, thread| {
        THREAD.set(Thread { mode: *mode, ..thread });
        *mode = thread.mode;
        Ok(())
    };
    cuDevicePrimaryCtxGetState(_: c_int, _: &mut c_uint, is_active: &mut c_int) |device, _| {
        *is_active = device.context_id(PRIMARY).is_ok().into();
        Ok(())
    };
    cuDevicePrimaryCtxRetain(context: &mut usize, _: c_int) |device, _| {
        *context = device.retain_primary();
        Ok(())
    };
    cuDevicePrimaryCtxRelease_v2(_: c_int) |device, _| device.release_primary();
    cuEventSynchronize(_: usize) |_, _| synchronise();
    cuStreamSynchronize(_: usize) |_, _| synchronise();
    cuCtxSynchronize() |_, _| synchronise();
}

exports! { program_call:
    cuDevicePrimaryCtxReset_v2(_: c_int) |device, _| device.destroy_context(PRIMARY);
    cuCtxCreate_v2(context: &mut usize, _: c_uint, _: c_int) |device, _| {
        *context = device.create_context();
        set_context(*context)
    };
    cuCtxDestroy_v2(context: usize) |device, _| device.destroy_context(context).and(set_context(0));
    cuCtxSetCurrent(context: usize) |_, _| set_context(context);
    cuStreamCreate(stream: &mut usize, flags: c_uint)
        |device, thread| device.create_stream(thread, flags).map(|it| *stream = it);
    cuGreenCtxCreate(green: &mut usize, _: usize, _: c_int, _: c_uint) |device, _| {
        *green = !device.create_context();
        Ok(())
    };
    cuGreenCtxStreamCreate(stream: &mut usize, green: usize, flags: c_uint, _: c_int) |device, thread| {
        *stream = device.create_stream(Thread { context: !green, ..thread }, flags)?;
        device.stream(thread, *stream).map(|it| it.is_green = true)
    };
    cuStreamDestroy_v2(stream: usize) |device, _| device.destroy_stream(stream);
    cuStreamBeginCapture_v2(stream: usize, mode: c_int)
        |device, thread| device.stream(thread, stream).map(|it| it.capture = Some(mode));
    cuStreamEndCapture(stream: usize, _: &mut usize)
        |device, thread| device.stream(thread, stream).map(|it| it.capture = None);
    // It runs at once, so in the mode `eager` it lies between the events around it.
    cuLaunchHostFunc(stream: usize, function: extern "C" fn(*mut c_void), data: *mut c_void)
        |device, thread| device.stream(thread, stream).map(|_| function(data));

    // Queues work that takes so long.
    standInLaunch(stream: usize, nanos: u64) |device, thread| device.launch(thread, stream, nanos);
    // The device reaches every event so far.
    standInFinish() |device, _| {
        device.finish();
        Ok(())
    };
    standInFinishStream(stream: usize) |device, thread| device.finish_stream(thread, stream);
    standInWait(stream: usize, other: usize) |device, thread| device.wait_for(thread, stream, other);
    // A kernel faults, and from then on its context's events give that error.
    standInFail() |device, thread| device.fail(thread.context);
    standInCount(counts: &mut [u64; 3]) |device, _| {
        *counts = [CALLS.load(Relaxed), device.live_events(), device.longest_elapsed];
        Ok(())
    };
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_: c_uint) -> c_int {
    static REGISTER: Once = Once::new();

    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }

    extern "C" fn shut_down() {
        check_thread();
        HAS_SHUT_DOWN.store(true, Relaxed);
    }

    OWNER.store(process::id(), Relaxed);
    REGISTER.call_once(|| _ = atexit(shut_down));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuProfilerStart() -> c_int {
    TOOL.log(Kind::Resume, "", "", "");
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuProfilerStop() -> c_int {
    TOOL.log(Kind::Pause, "", "", "");
    0
}
