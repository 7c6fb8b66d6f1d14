//! The client's half of NVTX. Its functions take raw pointers, so that a scenario can pass any.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{mem, ptr};

pub(crate) type Slots = [AtomicUsize; 16];

pub(crate) static CORE: Slots = empty_slots();
pub(crate) static DOMAINS: Slots = empty_slots();
pub(crate) static PAYLOADS: Slots = empty_slots();
pub(crate) static COUNTERS: Slots = empty_slots();

pub(crate) const fn empty_slots() -> Slots {
    [const { AtomicUsize::new(0) }; 16]
}

/// The numbers of the slots that the tool has filled.
pub(crate) fn filled(slots: &Slots) -> Vec<usize> {
    let is_filled = |&number: &usize| slots[number].load(Ordering::Relaxed) != 0;
    (0..slots.len()).filter(is_filled).collect()
}

macro_rules! functions {
    ($slots:ident: $($number:literal $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        pub(crate) fn $name($($argument: $type),*) $(-> $result)? {
            type Function = Option<extern "C" fn($($type),*) $(-> $result)?>;
            let address = $slots[$number].load(Ordering::Relaxed);
            // SAFETY: it is null, or a function of the type that NVTX gives this slot.
            let function = unsafe { mem::transmute::<usize, Function>(address) };
            function.expect(stringify!($name))($($argument),*)
        }
    )*};
}

functions! { CORE:
    1 mark_ex(mark: *const Attributes);
    2 mark_a(name: *const c_char);
    3 mark_w(name: *const u32);
    4 start_ex(range: *const Attributes) -> u64;
    5 start_a(name: *const c_char) -> u64;
    6 start_w(name: *const u32) -> u64;
    7 end(id: u64);
    8 push_ex(range: *const Attributes) -> c_int;
    9 push_a(name: *const c_char) -> c_int;
    10 push_w(name: *const u32) -> c_int;
    11 pop() -> c_int;
    12 name_category_a(number: u32, name: *const c_char);
    13 name_category_w(number: u32, name: *const u32);
    14 name_thread_a(thread: u32, name: *const c_char);
    15 name_thread_w(thread: u32, name: *const u32);
}

functions! { DOMAINS:
    1 mark_in(domain: usize, mark: *const Attributes);
    2 start_in(domain: usize, range: *const Attributes) -> u64;
    3 end_in(domain: usize, id: u64);
    4 push_in(domain: usize, range: *const Attributes) -> c_int;
    5 pop_in(domain: usize) -> c_int;
    8 name_category_in_a(domain: usize, number: u32, name: *const c_char);
    9 name_category_in_w(domain: usize, number: u32, name: *const u32);
    10 register_a(domain: usize, text: *const c_char) -> usize;
    11 register_w(domain: usize, text: *const u32) -> usize;
    12 create_domain_a(name: *const c_char) -> usize;
    13 create_domain_w(name: *const u32) -> usize;
}

functions! { PAYLOADS:
    2 mark_payload(domain: usize, payloads: usize, count: usize);
    3 push_payload(domain: usize, payloads: usize, count: usize) -> c_int;
    4 pop_payload(domain: usize, payloads: usize, count: usize) -> c_int;
    5 start_payload(domain: usize, payloads: usize, count: usize) -> u64;
    6 end_payload(domain: usize, id: u64, payloads: usize, count: usize);
    12 register_scope(domain: usize, scope: *const Scope) -> u64;
}

functions! { COUNTERS:
    0 register_counter(domain: usize, counter: *const Counter) -> u64;
    1 sample_integer(domain: usize, id: u64, value: i64);
    2 sample_float(domain: usize, id: u64, value: f64);
    3 sample_group(domain: usize, id: u64, values: usize, size: usize);
    4 sample_no_value(domain: usize, id: u64, reason: u8);
    5 sample_batch(domain: usize, batch: usize);
}

/// `nvtxEventAttributes_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Attributes {
    pub(crate) version: u16,
    pub(crate) size: u16,
    pub(crate) category: u32,
    pub(crate) color_type: i32,
    pub(crate) color: u32,
    pub(crate) payload_type: u32,
    reserved: i32,
    payload: u64,
    message_type: i32,
    message: usize,
}

impl Attributes {
    pub(crate) fn new(message_type: i32, message: usize) -> Self {
        Self {
            version: 3,
            size: size_of::<Self>() as u16,
            message_type,
            message,
            ..Self::default()
        }
    }

    pub(crate) fn text(name: &CStr) -> Self {
        Self::new(1, name.as_ptr().expose_provenance())
    }

    /// Registers the name again at each call, as `python -m nvtx` does, and then frees it.
    pub(crate) fn registered(domain: usize, name: &str) -> Self {
        Self::new(3, register_a(domain, narrow(name).as_ptr()))
    }

    pub(crate) fn category(self, category: u32) -> Self {
        Self { category, ..self }
    }

    pub(crate) fn payload(self, payload_type: u32, payload: u64) -> Self {
        Self {
            payload_type,
            payload,
            ..self
        }
    }

    pub(crate) fn sized(self, version: u16, size: u16) -> Self {
        Self {
            version,
            size,
            ..self
        }
    }
}

/// `nvtxCounterAttr_t`.
#[repr(C)]
pub(crate) struct Counter {
    pub(crate) size: usize,
    pub(crate) schema: u64,
    pub(crate) name: *const c_char,
    pub(crate) description: *const c_char,
    pub(crate) scope: u64,
    pub(crate) semantics: *const Semantics,
    pub(crate) id: u64,
}

impl Counter {
    pub(crate) const SIGNED: u64 = 17;
    pub(crate) const UNSIGNED: u64 = 18;
    pub(crate) const FLOAT: u64 = 20;

    pub(crate) fn new(name: &CStr, schema: u64) -> Self {
        Self {
            size: size_of::<Self>(),
            schema,
            name: name.as_ptr(),
            description: ptr::null(),
            scope: 0,
            semantics: ptr::null(),
            id: 0,
        }
    }
}

/// `nvtxSemanticsHeader_t`, and the word after it: in a counter's semantics, the flags.
#[repr(C)]
pub(crate) struct Semantics {
    pub(crate) size: u32,
    id: u16,
    version: u16,
    pub(crate) next: *const Self,
    flags: u64,
}

impl Semantics {
    pub(crate) fn new(id: u16, flags: u64) -> Self {
        Self {
            size: size_of::<Self>() as u32,
            id,
            version: 2,
            next: ptr::null(),
            flags,
        }
    }
}

/// `nvtxScopeAttr_t`.
#[repr(C)]
pub(crate) struct Scope {
    pub(crate) size: usize,
    pub(crate) path: *const c_char,
    pub(crate) parent: u64,
    pub(crate) id: u64,
}

impl Scope {
    pub(crate) fn new(path: &CStr, parent: u64) -> Self {
        Self {
            size: size_of::<Self>(),
            path: path.as_ptr(),
            parent,
            id: 0,
        }
    }
}

pub(crate) fn narrow(text: &str) -> CString {
    CString::new(text).unwrap()
}

pub(crate) fn wide(text: &str) -> Vec<u32> {
    text.chars().map(u32::from).chain([0]).collect()
}

/// A range in the default domain, with nothing in it.
pub(crate) fn range(name: &CStr) {
    push_a(name.as_ptr());
    pop();
}

type SlotTable = *const Option<&'static AtomicUsize>;
pub(crate) type ModuleTable = extern "C" fn(c_uint, &mut SlotTable, &mut c_uint) -> c_int;
pub(crate) type ExportTable = extern "C" fn(u32) -> Option<&'static Callbacks>;

/// `NvtxExportTableCallbacks`: its size, and its function.
#[repr(C)]
pub(crate) struct Callbacks(pub(crate) usize, pub(crate) Option<ModuleTable>);

/// `nvtxExtModuleInfo_t`.
#[repr(C)]
pub(crate) struct Extension<'a> {
    nvtx_version: u16,
    pub(crate) size: u16,
    module: u16,
    version: u16,
    pub(crate) segment_count: usize,
    pub(crate) segment: Option<&'a Segment<'a>>,
    unread: [usize; 2],
}

/// `nvtxExtModuleSegment_t`: its id, its number of slots, and those.
#[repr(C)]
pub(crate) struct Segment<'a>(
    pub(crate) usize,
    pub(crate) usize,
    pub(crate) Option<&'a Slots>,
);

impl<'a> Extension<'a> {
    pub(crate) fn new(module: u16, version: u16, segment: &'a Segment<'a>) -> Self {
        Self {
            nvtx_version: 3,
            size: size_of::<Self>() as u16,
            module,
            version,
            segment_count: 1,
            segment: Some(segment),
            unread: [0; 2],
        }
    }
}

/// Shakes hands for every module and extension that the tool takes.
pub(crate) fn attach() {
    extern "C" fn module_table(module: c_uint, table: &mut SlotTable, count: &mut c_uint) -> c_int {
        match module {
            1 => offer(&CORE, table, count),
            5 => offer(&DOMAINS, table, count),
            _ => 0,
        }
    }
    extern "C" fn export_table(id: u32) -> Option<&'static Callbacks> {
        (id == 1).then_some(&Callbacks(size_of::<Callbacks>(), Some(module_table)))
    }

    assert!(shake_hands(Some(export_table)));
    for (module, version, slots) in [(2, 0x0104, &PAYLOADS), (4, 0x0102, &COUNTERS)] {
        let segment = Segment(0, slots.len(), Some(slots));
        assert!(extend(Some(&Extension::new(module, version, &segment))));
    }
}

/// Answers the tool's question for a module's table.
pub(crate) fn offer(
    slots: &'static [AtomicUsize],
    table: &mut SlotTable,
    count: &mut c_uint,
) -> c_int {
    let numbered = slots[1..].iter().map(Some);
    let entries = [None].into_iter().chain(numbered).chain([None]);
    (*table, *count) = (
        Vec::from_iter(entries).leak().as_ptr(),
        slots.len() as c_uint,
    );
    1
}

/// Returns whether the tool accepted.
pub(crate) fn shake_hands(export_table: Option<ExportTable>) -> bool {
    let export_table = export_table.map_or(ptr::null(), |function| function as *const c_void);
    enter(c"InitializeInjectionNvtx2", export_table)
}

/// Returns whether the tool accepted.
pub(crate) fn extend(extension: Option<&Extension<'_>>) -> bool {
    let extension = extension.map_or(ptr::null(), ptr::from_ref);
    enter(c"InitializeInjectionNvtxExtension", extension.cast())
}

fn enter(entry_point: &CStr, argument: *const c_void) -> bool {
    type EntryPoint = Option<extern "C" fn(*const c_void) -> c_int>;

    let path = narrow(&std::env::var("NVTX_INJECTION64_PATH").unwrap());
    // SAFETY: the path is a C string.
    let tool = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
    assert!(!tool.is_null(), "cannot open {path:?}");
    // SAFETY: the library is open, and the name is a C string.
    let address = unsafe { libc::dlsym(tool, entry_point.as_ptr()) };
    // SAFETY: it is null or an entry point, and both take one pointer.
    let function = unsafe { mem::transmute::<*mut c_void, EntryPoint>(address) };
    function.expect("the entry point")(argument) != 0
}
