//! An NVTX 3 injection library, with the counters and payload extensions.
//!
//! | Mode | Behaviour |
//! |---|---|
//! | `nvtx-details` | Also logs whether a name is registered, and its colour, category and payload |
//! | `nvtx-refuse` | Fills the slots and then refuses |
//! | `nvtx-cupti` | CUPTI up to 12.9: wants five modules, names no category and has no extensions |
//! | `nvtx-deaf` | CUPTI 13.5 without a driver: accepts, and fills no slot |
//! | `nvtx-no-core`, `nvtx-no-domains` | Leaves that module's slots empty |
//! | `nvtx-no-strings` | Registers no strings |
//! | `nvtx-no-counters` | Fills that extension's slots and then refuses it |
//! | `nvtx-no-payloads` | Refuses the payload extension |
//! | `nvtx-refuse-schemas` | Takes that extension, and gives no schema an id |
//! | `nvtx-idle` | Checks and logs no range, so that a benchmark measures the client alone |

#![cfg(target_os = "linux")]

mod payloads;

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use annotate_stand_ins::{Kind, in_mode};

annotate_stand_ins::stand_in!("nvtx");

static DETAILS: LazyLock<bool> = LazyLock::new(|| in_mode("nvtx-details"));
static REFUSED: LazyLock<bool> = LazyLock::new(|| in_mode("nvtx-refuse"));
static CUPTI: LazyLock<bool> = LazyLock::new(|| in_mode("nvtx-cupti"));
/// By domain and number.
static CATEGORIES: Mutex<BTreeMap<(String, u32), String>> = Mutex::new(BTreeMap::new());

#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category: u32,
    color_type: i32,
    color: u32,
    payload_type: i32,
    payload_count: i32,
    payload: u64,
    message_type: i32,
    message: *const c_char,
}

#[repr(C)]
struct CounterAttributes {
    size: usize,
    schema: u64,
    name: *const c_char,
}

fn domain_name(domain: usize) -> String {
    if *REFUSED {
        TOOL.fault("a call after the tool refused");
    }
    if domain == 0 {
        String::new()
    } else {
        TOOL.name_of(domain)
    }
}

/// A handle for a string or counter, which is good in its own domain only.
unsafe extern "C" fn register(domain: usize, name: *const c_char) -> usize {
    // SAFETY: NVTX takes C strings.
    let name = format!("{}\0{}", domain_name(domain), unsafe { TOOL.text(name) });
    TOOL.handle(&name, |known| known == name)
}

fn registered(domain: &str, handle: usize) -> String {
    match TOOL.name_of(handle).split_once('\0') {
        Some((owner, name)) if owner == domain => name.to_owned(),
        _ => {
            TOOL.fault("a handle that was not registered in this domain");
            String::new()
        }
    }
}

/// The domain, text and details of an event.
fn read(domain: usize, event: &Attributes) -> [String; 3] {
    let domain = domain_name(domain);
    if event.version != 3
        || usize::from(event.size) != size_of::<Attributes>()
        || event.payload_count != 0 && event.payload_type != payloads::EXTENDED
    {
        TOOL.fault("attributes with a wrong header");
    }
    let mut details = Vec::new();
    let text = match event.message_type {
        // SAFETY: the type says that it is a C string.
        1 => unsafe { TOOL.text(event.message) },
        _ => {
            details.push("registered".to_owned());
            registered(
                &domain,
                if event.message_type == 3 {
                    event.message.addr()
                } else {
                    0
                },
            )
        }
    };
    if event.color_type == 1 {
        details.push(format!("color {:08x}", event.color));
    }
    if event.category != 0 && !*CUPTI {
        match CATEGORIES
            .lock()
            .unwrap()
            .get(&(domain.clone(), event.category))
        {
            Some(name) => details.push(format!("category {name}")),
            None => TOOL.fault("a category that has no name in this domain"),
        }
    }
    match event.payload_type {
        0 | payloads::EXTENDED => {}
        1 => details.push(format!("payload {}u", event.payload)),
        2 => details.push(format!("payload {}", event.payload as i64)),
        3 => details.push(format!("payload {:?}", f64::from_bits(event.payload))),
        _ => TOOL.fault("an unknown type of payload"),
    }
    [
        domain,
        text,
        if *DETAILS {
            details.join(", ")
        } else {
            String::new()
        },
    ]
}

fn log_fields(domain: &str, event: &Attributes) {
    if event.payload_type == payloads::EXTENDED {
        // SAFETY: the type says that it is the address of so many payloads.
        for (name, value) in unsafe { payloads::read(domain, event.payload, event.payload_count) } {
            TOOL.log(Kind::Field, domain, &name, &value);
        }
    }
}

extern "C" fn mark(domain: usize, event: &Attributes) {
    let [domain, text, details] = read(domain, event);
    TOOL.log(Kind::Mark, &domain, &text, &details);
    log_fields(&domain, event);
}

extern "C" fn start(domain: usize, event: &Attributes) -> u64 {
    // From 0, which is as good an id as any.
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let id = NEXT_ID.fetch_add(1, Relaxed);
    let [domain, text, details] = read(domain, event);
    TOOL.start(id, &domain, &text, &details);
    log_fields(&domain, event);
    id
}

extern "C" fn end(domain: usize, id: u64) {
    TOOL.end(id, &domain_name(domain));
}

extern "C" fn push(domain: usize, event: &Attributes) -> c_int {
    let [domain, text, details] = read(domain, event);
    TOOL.push(&domain, &domain, &text, &details);
    log_fields(&domain, event);
    -1
}

extern "C" fn pop(domain: usize) -> c_int {
    let domain = domain_name(domain);
    TOOL.pop(&domain, &domain);
    -1
}

unsafe extern "C" fn name_category(domain: usize, category: u32, name: *const c_char) {
    // SAFETY: NVTX takes C strings.
    let name = unsafe { TOOL.text(name) };
    CATEGORIES
        .lock()
        .unwrap()
        .insert((domain_name(domain), category), name);
}

unsafe extern "C" fn create_domain(name: *const c_char) -> usize {
    // SAFETY: NVTX takes C strings.
    let name = unsafe { TOOL.text(name) };
    TOOL.handle(&name, |known| known == name)
}

extern "C" fn core_mark(event: &Attributes) {
    mark(0, event);
}

extern "C" fn core_start(event: &Attributes) -> u64 {
    start(0, event)
}

extern "C" fn core_end(id: u64) {
    end(0, id);
}

/// A tool may listen to one module alone, so a push and its pop must go through the same one.
const CORE_STACK: &str = "\0core";

extern "C" fn core_push(event: &Attributes) -> c_int {
    let [domain, text, details] = read(0, event);
    TOOL.push(CORE_STACK, &domain, &text, &details);
    log_fields(&domain, event);
    -1
}

extern "C" fn core_pop() -> c_int {
    TOOL.pop(CORE_STACK, &domain_name(0));
    -1
}

unsafe extern "C" fn core_name_category(category: u32, name: *const c_char) {
    // SAFETY: the caller's name.
    unsafe { name_category(0, category, name) }
}

unsafe extern "C" fn name_thread(thread: u32, name: *const c_char) {
    // SAFETY: `gettid` takes no argument and cannot fail.
    if i64::from(thread) != unsafe { libc::syscall(libc::SYS_gettid) } {
        TOOL.fault("a name for a thread other than the caller");
    }
    // SAFETY: NVTX takes C strings.
    TOOL.log(Kind::Name, "", &unsafe { TOOL.text(name) }, "");
}

/// The id holds the counter's schema in its upper half.
extern "C" fn register_counter(domain: usize, counter: &CounterAttributes) -> u64 {
    // SAFETY: a counter's name is a C string.
    counter.schema << 32 | unsafe { register(domain, counter.name) } as u64
}

/// Like nsys, it reads the bits as the type that the counter was registered with.
extern "C" fn sample_integer(domain: usize, counter: u64, bits: i64) {
    let value = match counter >> 32 {
        17 => bits.to_string(),
        18 => bits.cast_unsigned().to_string(),
        20 => f64::from_bits(bits.cast_unsigned()).to_string(),
        _ => return TOOL.fault("a sample of a counter that has no type"),
    };
    let domain = domain_name(domain);
    let name = registered(&domain, counter as u32 as usize);
    TOOL.log(Kind::Counter, &domain, &name, &value);
}

extern "C" fn sample_float(domain: usize, counter: u64, value: f64) {
    sample_integer(domain, counter, value.to_bits().cast_signed());
}

/// Stands for any of the event functions: in the C calling conventions, arguments may go unread.
extern "C" fn nothing() -> u64 {
    0
}

#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: extern "C" fn(
        module: c_uint,
        table: &mut *const *mut *const (),
        count: &mut c_uint,
    ) -> c_int,
}

impl Callbacks {
    /// Puts a function in a slot. `false` if the module is refused or too short.
    fn fill(&self, module: c_uint, slot: usize, function: *const ()) -> bool {
        let (mut table, mut count) = (std::ptr::null(), 0);
        if (self.module_table)(module, &mut table, &mut count) == 0 || count as usize <= slot {
            TOOL.fault(&format!("no slot {slot} in module {module}"));
            return false;
        }
        // SAFETY: the table has more than `slot` entries.
        let entry = unsafe { table.wrapping_add(slot).read() };
        // SAFETY: each entry is the address of a function pointer.
        unsafe { entry.write(function) };
        true
    }
}

/// Each module that CUPTI asks for, in its order, and the slots that it fills there.
const CUPTI_SLOTS: [(c_uint, &[usize]); 5] = [
    (1, &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 14, 15]),
    (5, &[1, 2, 3, 4, 5, 10, 12, 13, 14]),
    (6, &[1, 2, 3, 4, 5, 6]),
    (2, &[1, 2, 3, 4, 5, 6]),
    (4, &[1, 2, 3, 4]),
];

extern "C" fn unexpected() {
    TOOL.fault("a call that ranges have no need of");
}

fn event_function(function: *const ()) -> *const () {
    if in_mode("nvtx-idle") {
        nothing as _
    } else {
        function
    }
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtx2(export_table: extern "C" fn(u32) -> *const c_void) -> c_int {
    if in_mode("nvtx-deaf") {
        return 1;
    }
    // SAFETY: table 1 holds the callbacks.
    let Some(callbacks) = (unsafe { export_table(1).cast::<Callbacks>().as_ref() }) else {
        TOOL.fault("no table of callbacks");
        return 0;
    };
    let slots = [
        (1, 1, event_function(core_mark as _)),
        (1, 4, event_function(core_start as _)),
        (1, 7, event_function(core_end as _)),
        (1, 8, event_function(core_push as _)),
        (1, 11, event_function(core_pop as _)),
        (1, 12, core_name_category as _),
        (1, 14, name_thread as _),
        (5, 1, event_function(mark as _)),
        (5, 2, event_function(start as _)),
        (5, 3, event_function(end as _)),
        (5, 4, event_function(push as _)),
        (5, 5, event_function(pop as _)),
        (5, 8, name_category as _),
        (5, 10, register as _),
        (5, 12, create_domain as _),
    ];
    if *CUPTI {
        let fill = |module, slot| {
            let known = slots
                .iter()
                .find(|known| (known.0, known.1) == (module, slot));
            callbacks.fill(module, slot, known.map_or(unexpected as _, |known| known.2))
        };
        let mut modules = CUPTI_SLOTS.into_iter();
        return modules
            .all(|(module, slots)| slots.iter().all(|&slot| fill(module, slot)))
            .into();
    }
    let lacks = |module, slot| match (module, slot) {
        (1, _) => in_mode("nvtx-no-core"),
        (_, 10) if in_mode("nvtx-no-strings") => true,
        _ => in_mode("nvtx-no-domains"),
    };
    for (module, slot, function) in slots {
        if !lacks(module, slot) && !callbacks.fill(module, slot, function) {
            return 0;
        }
    }
    (!*REFUSED).into()
}

#[repr(C)]
struct Extension {
    nvtx_version: u16,
    size: u16,
    module: u16,
    compatibility: u16,
    segment_count: usize,
    segments: &'static Segment,
    export_function: *const c_void,
    type_layouts: Option<&'static [[u16; 2]; 28]>,
}

#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *mut [*const (); 3],
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtxExtension(extension: &Extension) -> c_int {
    if in_mode("nvtx-deaf") {
        return 1;
    }
    if *CUPTI {
        return 0;
    }
    if extension.segment_count != 1 || extension.segments.slot_count < 3 {
        TOOL.fault("an extension with too few slots");
        return 0;
    }
    // SAFETY: the segment has three slots or more.
    let fill = |functions| unsafe { extension.segments.slots.write(functions) };
    match (extension.module, extension.compatibility) {
        (2, 0x0104) => payloads::accept(extension.type_layouts)
            .map(fill)
            .is_some()
            .into(),
        (4, 0x0102) => {
            fill([
                register_counter as _,
                event_function(sample_integer as _),
                event_function(sample_float as _),
            ]);
            (!in_mode("nvtx-no-counters")).into()
        }
        _ => {
            TOOL.fault("an extension other than the payloads and the counters");
            0
        }
    }
}
