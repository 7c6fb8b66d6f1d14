//! The calls of CUDA's driver that time a stream, as `cuda.h` declares them.

use std::ffi::{CStr, c_int, c_uint};

use crate::enabled::backend::support::library::Library;
use crate::enabled::sys::report;
use crate::types::intern::{AtomicRef, leak};

/// The driver's library. We never load it.
pub(crate) const DRIVER: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

const NOT_READY: c_int = 600;
const NOT_SUPPORTED: c_int = 801;
const LEGACY_STREAM_IN_CAPTURE: c_int = 906;
const NOT_CAPTURING: c_int = 0;
const RELAXED_MODE: c_int = 2;
const EVENT_WITH_TIMING: c_uint = 0;

/// A `CUstream`, which the caller of `Stream::cuda` has vouched for.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct StreamHandle(pub(super) usize);

/// A `CUcontext`. A later context may have the same one.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub(super) struct ContextHandle(usize);

/// A `CUgreenCtx`: a share of a device's multiprocessors.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
struct GreenContext(usize);

/// A `CUevent`. It may be used only while its context is known to be alive.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Event(usize);

/// A `CUresult` other than success.
#[derive(Clone, Copy)]
pub(super) struct Error(pub(super) c_int);

impl Error {
    /// Whether CUDA has yet to start or has shut down, or the context is missing or destroyed.
    pub(super) fn is_lack_of_context(self) -> bool {
        matches!(self.0, 3 | 4 | 201 | 709)
    }
}

pub(super) type Result<T> = std::result::Result<T, Error>;

fn check(code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error(code)) }
}

/// What `call` writes to its argument.
fn output<T: Default>(call: impl FnOnce(&mut T) -> c_int) -> Result<T> {
    let mut value = T::default();
    check(call(&mut value)).map(|()| value)
}

pub(super) struct Driver {
    event_create: extern "system" fn(&mut Event, c_uint) -> c_int,
    event_record: extern "system" fn(Event, StreamHandle) -> c_int,
    event_query: extern "system" fn(Event) -> c_int,
    event_elapsed_time: extern "system" fn(&mut f32, Event, Event) -> c_int,
    event_destroy: extern "system" fn(Event) -> c_int,
    stream_is_capturing: extern "system" fn(StreamHandle, &mut c_int) -> c_int,
    stream_get_context: extern "system" fn(StreamHandle, &mut ContextHandle) -> c_int,
    /// Older drivers lack these two.
    stream_get_contexts:
        Option<extern "system" fn(StreamHandle, &mut ContextHandle, &mut GreenContext) -> c_int>,
    context_from_green: Option<extern "system" fn(&mut ContextHandle, GreenContext) -> c_int>,
    stream_get_id: extern "system" fn(StreamHandle, &mut u64) -> c_int,
    exchange_capture_mode: extern "system" fn(&mut c_int) -> c_int,
    context_get_id: extern "system" fn(ContextHandle, &mut u64) -> c_int,
    context_push: extern "system" fn(ContextHandle) -> c_int,
    context_pop: extern "system" fn(&mut ContextHandle) -> c_int,
    context_get_device: extern "system" fn(&mut c_int) -> c_int,
    primary_get_state: extern "system" fn(c_int, &mut c_uint, &mut c_int) -> c_int,
    primary_retain: extern "system" fn(&mut ContextHandle, c_int) -> c_int,
    primary_release: extern "system" fn(c_int) -> c_int,
}

impl Driver {
    /// Looks for the driver until it is found, since the program may load it late.
    pub(super) fn find() -> Option<&'static Self> {
        static FOUND: AtomicRef<std::result::Result<Driver, String>> = AtomicRef::new();
        static TOO_OLD: report::Once = report::Once::new();

        if FOUND.get().is_none() {
            let library = Library::already_loaded(DRIVER)?;
            FOUND.get_or_init(|| leak(Self::of(&library)));
        }
        let found = FOUND.get()?.as_ref().inspect_err(|cause| {
            TOO_OLD.warn(format_args!(
                "to time a CUDA stream takes a driver for CUDA 12 or later: {cause}"
            ));
        });
        found.ok()
    }

    fn of(library: &Library) -> std::result::Result<Self, String> {
        fn get<F: Copy>(library: &Library, name: &CStr) -> std::result::Result<F, String> {
            // SAFETY: each field below has the type that `cuda.h` gives the name beside it.
            unsafe { library.function(name) }
        }

        Ok(Self {
            event_create: get(library, c"cuEventCreate")?,
            event_record: get(library, c"cuEventRecord")?,
            event_query: get(library, c"cuEventQuery")?,
            event_elapsed_time: get(library, c"cuEventElapsedTime_v2")
                .or_else(|_| get(library, c"cuEventElapsedTime"))?,
            event_destroy: get(library, c"cuEventDestroy_v2")?,
            stream_is_capturing: get(library, c"cuStreamIsCapturing")?,
            stream_get_context: get(library, c"cuStreamGetCtx")?,
            stream_get_contexts: get(library, c"cuStreamGetCtx_v2").ok(),
            context_from_green: get(library, c"cuCtxFromGreenCtx").ok(),
            stream_get_id: get(library, c"cuStreamGetId")?,
            exchange_capture_mode: get(library, c"cuThreadExchangeStreamCaptureMode")?,
            context_get_id: get(library, c"cuCtxGetId")?,
            context_push: get(library, c"cuCtxPushCurrent_v2")?,
            context_pop: get(library, c"cuCtxPopCurrent_v2")?,
            context_get_device: get(library, c"cuCtxGetDevice")?,
            primary_get_state: get(library, c"cuDevicePrimaryCtxGetState")?,
            primary_retain: get(library, c"cuDevicePrimaryCtxRetain")?,
            primary_release: get(library, c"cuDevicePrimaryCtxRelease_v2")?,
        })
    }

    /// Runs `calls` in the capture mode in which they cannot break another thread's capture.
    pub(super) fn relaxed<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = RELAXED_MODE;
        check((self.exchange_capture_mode)(&mut mode))?;
        let result = calls();
        (self.exchange_capture_mode)(&mut mode);
        result
    }

    /// Runs `calls` with `context` as the thread's current one.
    pub(super) fn within<T>(
        &self,
        context: ContextHandle,
        calls: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        check((self.context_push)(context))?;
        let result = calls();
        (self.context_pop)(&mut ContextHandle::default());
        result
    }

    /// Whether an event on the stream would join a graph's capture, or break one.
    pub(super) fn is_capturing(&self, stream: StreamHandle) -> Result<bool> {
        match output(|status| (self.stream_is_capturing)(stream, status)) {
            Err(Error(LEGACY_STREAM_IN_CAPTURE)) => Ok(true),
            status => Ok(status? != NOT_CAPTURING),
        }
    }

    pub(super) fn context_of(&self, stream: StreamHandle) -> Result<ContextHandle> {
        match output(|context| (self.stream_get_context)(stream, context)) {
            Err(Error(NOT_SUPPORTED)) => self.green_context_of(stream),
            context => context,
        }
    }

    /// What `cuStreamGetCtx` gives for a green context's stream from CUDA 13 on. Earlier it refuses one.
    fn green_context_of(&self, stream: StreamHandle) -> Result<ContextHandle> {
        let functions = self.stream_get_contexts.zip(self.context_from_green);
        let (get_contexts, from_green) = functions.ok_or(Error(NOT_SUPPORTED))?;
        let green = output(|green| get_contexts(stream, &mut ContextHandle::default(), green))?;
        output(|context| from_green(context, green))
    }

    pub(super) fn stream_id(&self, stream: StreamHandle) -> Result<u64> {
        output(|id| (self.stream_get_id)(stream, id))
    }

    pub(super) fn context_id(&self, context: ContextHandle) -> Result<u64> {
        output(|id| (self.context_get_id)(context, id))
    }

    /// That of the current context.
    pub(super) fn device(&self) -> Result<c_int> {
        output(|device| (self.context_get_device)(device))
    }

    /// Keeps the device's primary context from being destroyed by a release, until our own. `None`
    /// if it is not active, since to retain it then would create it.
    pub(super) fn retain_primary(&self, device: c_int) -> Result<Option<ContextHandle>> {
        let is_active = output(|active| (self.primary_get_state)(device, &mut 0, active))? != 0;
        let retain = || output(|primary| (self.primary_retain)(primary, device));
        is_active.then(retain).transpose()
    }

    pub(super) fn release_primary(&self, device: c_int) {
        (self.primary_release)(device);
    }

    /// Runs `calls` while the primary context is retained, if it is active.
    pub(super) fn with_primary<T>(
        &self,
        device: c_int,
        calls: impl FnOnce(ContextHandle) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let Some(primary) = self.retain_primary(device)? else {
            return Ok(None);
        };
        let result = calls(primary);
        self.release_primary(device);
        result
    }

    /// It belongs to the current context.
    pub(super) fn create_event(&self) -> Result<Event> {
        output(|event| (self.event_create)(event, EVENT_WITH_TIMING))
    }

    pub(super) fn record(&self, event: Event, stream: StreamHandle) -> Result<()> {
        check((self.event_record)(event, stream))
    }

    pub(super) fn is_reached(&self, event: Event) -> Result<bool> {
        match (self.event_query)(event) {
            NOT_READY => Ok(false),
            code => check(code).map(|()| true),
        }
    }

    /// Both have been reached.
    pub(super) fn nanos_between(&self, from: Event, to: Event) -> Result<i64> {
        let millis = output(|millis| (self.event_elapsed_time)(millis, from, to))?;
        let nanos = f64::from(millis) * 1e6;
        Ok((nanos + 0.5_f64.copysign(nanos)) as i64)
    }

    pub(super) fn destroy(&self, event: Event) -> Result<()> {
        check((self.event_destroy)(event))
    }
}
