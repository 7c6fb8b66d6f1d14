//! Intel's own client, which `ittapi-sys` compiles, and through which a collector is called.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize, Ordering};

use ittapi_sys as sys;

use crate::enabled::backend::support::c_text::with_c_text;
use crate::enabled::backend::support::text_buffer::{TextBuffer, push_without_nul};
use crate::enabled::sys::os;
use annotate_trace::model::{FieldValue, Number};

unsafe extern "C" {
    fn __itt_init_ittlib(collector: *const c_char, groups: c_int) -> c_int;
}

const ALL_GROUPS: c_int = -1;
const THIS_THREAD: sys::__itt_scope = sys::__itt_scope___itt_scope_track;
const NO_ID: sys::__itt_id = sys::__itt_id {
    d1: 0,
    d2: 0,
    d3: 0,
};

const UNSTARTED: u8 = 0;
const RUNNING: u8 = 1;
const STOPPED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(UNSTARTED);

/// How many threads are in a call that takes the client's lock.
static LOCKERS: AtomicUsize = AtomicUsize::new(0);

/// Calls a function of the collector's, if it has that one.
macro_rules! call {
    ($pointer:ident($($argument:expr),*)) => {{
        // SAFETY: a `Client` exists, so the collector has filled the pointers in.
        let function = unsafe { sys::$pointer };
        // SAFETY: strings and numbers outlive the call, and handles are the collector's own, which
        // it keeps until the process exits.
        function.map(|function| unsafe { function($($argument),*) })
    }};
}

/// Something of the collector's. Only the collector's own functions make one.
pub(super) struct Handle<T>(NonNull<T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

// SAFETY: ITT lets any thread use a handle.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: a shared handle can only be copied.
unsafe impl<T> Sync for Handle<T> {}

pub(super) type DomainHandle = Handle<sys::__itt_domain>;
pub(super) type NameHandle = Handle<sys::__itt_string_handle>;

/// ITT takes null for a name that could not be made.
fn name_or_null(name: Option<NameHandle>) -> *mut sys::__itt_string_handle {
    name.map_or(ptr::null_mut(), |name| name.0.as_ptr())
}

/// An ITT counter has one type, so one of ours has an ITT counter for each kind of number.
#[derive(Default)]
pub(super) struct Series([AtomicPtr<sys::___itt_counter>; 3]);

/// The address sets our ids apart from those of other code in the process.
fn task_id(number: u64) -> sys::__itt_id {
    sys::__itt_id {
        d1: ptr::from_ref(&STATE).addr() as u64,
        d2: number,
        ..NO_ID
    }
}

/// ITT's type for a number, and its bits.
fn typed(value: Number) -> (sys::__itt_metadata_type, u64) {
    match value {
        Number::Unsigned(value) => (sys::__itt_metadata_type___itt_metadata_u64, value),
        Number::Signed(value) => (
            sys::__itt_metadata_type___itt_metadata_s64,
            value.cast_unsigned(),
        ),
        Number::Float(value) => (
            sys::__itt_metadata_type___itt_metadata_double,
            value.to_bits(),
        ),
    }
}

fn locking<R>(call: impl FnOnce() -> R) -> R {
    LOCKERS.fetch_add(1, Ordering::SeqCst);
    let result = call();
    LOCKERS.fetch_sub(1, Ordering::SeqCst);
    result
}

/// Each call that takes a name takes the lock.
fn with_name<R>(name: &str, call: impl FnOnce(*const c_char) -> R) -> R {
    locking(|| with_c_text(&[name], call))
}

/// Proof that the collector has been started, and is still there.
#[derive(Clone, Copy)]
pub(super) struct Client(());

impl Client {
    /// Starts the collector at the first call, which needs the loader.
    #[inline]
    pub(super) fn started(collector: &CStr) -> Option<Self> {
        // Pairs with the release in `start`.
        match STATE.load(Ordering::Acquire) {
            UNSTARTED => Self::start(collector),
            state => (state == RUNNING).then_some(Self(())),
        }
    }

    #[cold]
    fn start(collector: &CStr) -> Option<Self> {
        extern "C" fn stop() {
            STATE.store(STOPPED, Ordering::Relaxed);
        }
        // SAFETY: the path is a C string. The client lets one thread in, and has the others wait.
        locking(|| unsafe { __itt_init_ittlib(collector.as_ptr(), ALL_GROUPS) });
        if STATE
            .compare_exchange(UNSTARTED, RUNNING, Ordering::Release, Ordering::Relaxed)
            .is_ok()
        {
            // A collector may free its handles at exit. A later handler runs before that one.
            os::at_exit(stop);
        }
        Self::started(collector)
    }

    /// A lock that another thread held at the fork is held for ever in the child.
    pub(super) fn forked() {
        if LOCKERS.load(Ordering::SeqCst) != 0 {
            STATE.store(STOPPED, Ordering::Relaxed);
        }
    }

    pub(super) fn create_domain(self, name: &str) -> Option<DomainHandle> {
        let create = |name| call!(__itt_domain_create_ptr__3_0(name));
        NonNull::new(with_name(name, create)?).map(Handle)
    }

    pub(super) fn create_name(self, name: &str) -> Option<NameHandle> {
        let create = |name| call!(__itt_string_handle_create_ptr__3_0(name));
        NonNull::new(with_name(name, create)?).map(Handle)
    }

    pub(super) fn is_enabled(self, domain: DomainHandle) -> bool {
        // SAFETY: a domain begins with its flags, which Intel's own macros read in this way.
        unsafe { domain.0.cast::<c_int>().read_volatile() != 0 }
    }

    pub(super) fn begin_task(self, domain: DomainHandle, name: Option<NameHandle>) {
        call!(__itt_task_begin_ptr__3_0(
            domain.0.as_ptr(),
            NO_ID,
            NO_ID,
            name_or_null(name)
        ));
    }

    pub(super) fn end_task(self, domain: DomainHandle) {
        call!(__itt_task_end_ptr__3_0(domain.0.as_ptr()));
    }

    pub(super) fn begin_overlapped(
        self,
        domain: DomainHandle,
        number: u64,
        name: Option<NameHandle>,
    ) {
        let (domain, id) = (domain.0.as_ptr(), task_id(number));
        call!(__itt_id_create_ptr__3_0(domain, id));
        call!(__itt_task_begin_overlapped_ptr__3_0(
            domain,
            id,
            NO_ID,
            name_or_null(name)
        ));
    }

    pub(super) fn end_overlapped(self, domain: DomainHandle, number: u64) {
        let (domain, id) = (domain.0.as_ptr(), task_id(number));
        call!(__itt_task_end_overlapped_ptr__3_0(domain, id));
        call!(__itt_id_destroy_ptr__3_0(domain, id));
    }

    /// With a `number`, the marker has an id, which lasts while `add_metadata` runs.
    pub(super) fn mark(
        self,
        domain: DomainHandle,
        number: Option<u64>,
        name: Option<NameHandle>,
        add_metadata: impl FnOnce(),
    ) {
        let (domain, name) = (domain.0.as_ptr(), name_or_null(name));
        let mark = |id| call!(__itt_marker_ptr__3_0(domain, id, name, THIS_THREAD));
        let Some(id) = number.map(task_id) else {
            mark(NO_ID);
            return;
        };
        call!(__itt_id_create_ptr__3_0(domain, id));
        mark(id);
        add_metadata();
        call!(__itt_id_destroy_ptr__3_0(domain, id));
    }

    /// Adds to the task or marker of that `number`, or else to the thread's latest task.
    pub(super) fn add_metadata(
        self,
        domain: DomainHandle,
        number: Option<u64>,
        key: NameHandle,
        value: FieldValue<'_>,
    ) {
        let (domain, key) = (domain.0.as_ptr(), key.0.as_ptr());
        let id = number.map_or(NO_ID, task_id);
        let text = match value {
            FieldValue::Number(value) => {
                let (kind, mut bits) = typed(value);
                let data = ptr::from_mut(&mut bits).cast::<c_void>();
                call!(__itt_metadata_add_ptr__3_0(domain, id, key, kind, 1, data));
                return;
            }
            // ITT has no `bool`.
            FieldValue::Bool(true) => "true",
            FieldValue::Bool(false) => "false",
            FieldValue::Text(text) => text,
        };
        let mut buffer = TextBuffer::borrow();
        push_without_nul(&mut buffer, text);
        let length = buffer.len();
        let text = buffer.as_c_text().as_ptr();
        call!(__itt_metadata_str_add_ptr__3_0(
            domain, id, key, text, length
        ));
    }

    pub(super) fn sample(self, domain: DomainHandle, series: &Series, name: &str, value: Number) {
        let [unsigned, signed, float] = &series.0;
        let variant = match value {
            Number::Unsigned(_) => unsigned,
            Number::Signed(_) => signed,
            Number::Float(_) => float,
        };
        let (kind, mut bits) = typed(value);
        // Threads that race get the same counter, since the collector looks the name up.
        let mut counter = variant.load(Ordering::Acquire);
        if counter.is_null() {
            let create = |name| {
                call!(__itt_counter_create_v3_ptr__3_0(
                    domain.0.as_ptr(),
                    name,
                    kind
                ))
            };
            counter = with_name(name, create).unwrap_or(ptr::null_mut());
            variant.store(counter, Ordering::Release);
        }
        if !counter.is_null() {
            call!(__itt_counter_set_value_v3_ptr__3_0(
                counter,
                ptr::from_mut(&mut bits).cast::<c_void>()
            ));
        }
    }

    pub(super) fn name_thread(self, name: &str) {
        with_name(name, |name| call!(__itt_thread_set_name_ptr__3_0(name)));
    }

    pub(super) fn set_paused(self, paused: bool) {
        if paused {
            call!(__itt_pause_ptr__3_0());
        } else {
            call!(__itt_resume_ptr__3_0());
        }
    }
}
