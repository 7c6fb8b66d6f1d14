//! The handshake in which a tool writes its functions into our slots, and the calls to them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::num::NonZeroU64;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::exit::{self, CallKind, unless_exiting};
use crate::types::event::{RawStream, Stream};

pub(super) const ENTRY_POINT: &CStr = c"InitInjectionMstx";

pub(super) type EntryPoint = extern "C" fn(Getter) -> c_int;
type Getter = extern "C" fn(c_int, Option<&mut &'static SlotTable>, Option<&mut c_uint>) -> c_int;

const SUCCESS: c_int = 0;
const FAILURE: c_int = 1;

/// The last slot plus one, of modules 1 to 3: core, domains, and memory, which msMemScope insists on.
const SIZES: [c_uint; 3] = [5, 6, 6];

type Slot = AtomicPtr<c_void>;

/// Some tools write the slot numbered `size` without a check, so that one has storage as well.
type SlotTable = [Option<&'static Slot>; 8];

static SLOTS: [[Slot; 6]; 3] = [const { [const { AtomicPtr::new(ptr::null_mut()) }; 6] }; 3];
static TABLES: [SlotTable; 3] = [table(&SLOTS[0]), table(&SLOTS[1]), table(&SLOTS[2])];

const fn table([a, b, c, d, e, f]: &'static [Slot; 6]) -> SlotTable {
    [
        None,
        Some(a),
        Some(b),
        Some(c),
        Some(d),
        Some(e),
        Some(f),
        None,
    ]
}

extern "C" fn get_table(
    module: c_int,
    table: Option<&mut &'static SlotTable>,
    size: Option<&mut c_uint>,
) -> c_int {
    match (module, table, size) {
        (1..=3, Some(table), Some(size)) => {
            let index = module as usize - 1;
            (*table, *size) = (&TABLES[index], SIZES[index]);
            SUCCESS
        }
        _ => FAILURE,
    }
}

/// The function in a slot, numbered as in the vendor's `mstx_types.h`.
macro_rules! filled {
    ($module:literal, $slot:literal) => {{
        let address = SLOTS[$module - 1][$slot - 1].load(Ordering::Relaxed);
        // SAFETY: the slot is null or holds a function, and each field has that function's type.
        unsafe { std::mem::transmute_copy(&address) }
    }};
}

/// What a tool gave for a domain.
#[derive(Clone, Copy)]
pub(super) struct DomainHandle(pub(super) NonZeroU64);

impl DomainHandle {
    fn raw(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0.get() as usize)
    }
}

fn raw_stream(stream: Option<Stream>) -> *mut c_void {
    match stream {
        Some(Stream(RawStream::Ascend(address))) => ptr::with_exposed_provenance_mut(address),
        Some(Stream(RawStream::Cuda(_))) | None => ptr::null_mut(),
    }
}

type SendEvent<R> = Option<unsafe extern "C" fn(*const c_char, *mut c_void) -> R>;
type SendInDomain<R> = Option<unsafe extern "C" fn(*mut c_void, *const c_char, *mut c_void) -> R>;

/// A tool's functions. One that is missing does nothing, and nor does any once the exit has begun.
pub(super) struct Api {
    mark: SendEvent<()>,
    start: SendEvent<u64>,
    end: Option<extern "C" fn(u64)>,
    tool_id: Option<extern "C" fn(&mut u64)>,
    create_domain: Option<unsafe extern "C" fn(*const c_char) -> *mut c_void>,
    domain_mark: SendInDomain<()>,
    domain_start: SendInDomain<u64>,
    domain_end: Option<unsafe extern "C" fn(*mut c_void, u64)>,
}

impl Api {
    /// `None` if the tool refuses. One thread at a time may call it.
    pub(super) fn handshake(entry_point: EntryPoint) -> Option<Self> {
        (entry_point(get_table) == SUCCESS).then(|| Self {
            mark: filled!(1, 1),
            start: filled!(1, 2),
            end: filled!(1, 3),
            tool_id: filled!(1, 4),
            create_domain: filled!(2, 1),
            domain_mark: filled!(2, 3),
            domain_start: filled!(2, 4),
            domain_end: filled!(2, 5),
        })
    }

    /// 0 if the tool does not say.
    pub(super) fn tool_id(&self) -> u64 {
        let mut id = 0;
        if let Some(tool_id) = self.tool_id {
            tool_id(&mut id);
        }
        id
    }

    pub(super) fn has_domains(&self) -> bool {
        self.create_domain.is_some() && self.domain_start.is_some() && self.domain_end.is_some()
    }

    pub(super) fn create_domain(&self, name: &CStr) -> Option<DomainHandle> {
        let create = self.create_domain?;
        // SAFETY: the name is a C string, which the tool copies.
        let call = || Some(unsafe { create(name.as_ptr()) });
        let handle = unless_exiting(CallKind::CreateDomain, call)?;
        NonZeroU64::new(handle.expose_provenance() as u64).map(DomainHandle)
    }

    pub(super) fn mark(&self, domain: Option<DomainHandle>, text: &CStr, stream: Option<Stream>) {
        let stream = raw_stream(stream);
        let kind = match stream.is_null() {
            true => CallKind::Mark,
            false => CallKind::MarkOnStream,
        };
        unless_exiting(kind, || {
            send(self.mark, self.domain_mark, domain, text, stream)
        });
    }

    /// 0 if the tool left the range out, or for the first range of `msprof op`.
    pub(super) fn start(
        &self,
        domain: Option<DomainHandle>,
        text: &CStr,
        stream: Option<Stream>,
    ) -> u64 {
        let stream = raw_stream(stream);
        let kind = match stream.is_null() {
            true => CallKind::Start,
            false => CallKind::StartOnStream,
        };
        let call = || {
            let id = send(self.start, self.domain_start, domain, text, stream);
            id.filter(|&id| id != 0)
                .inspect(|_| exit::note_collecting())
        };
        unless_exiting(kind, call).unwrap_or(0)
    }

    pub(super) fn end(&self, domain: Option<DomainHandle>, id: u64) {
        unless_exiting(CallKind::End, || match domain {
            None => self.end.map(|end| end(id)),
            // SAFETY: the handle is one of the tool's, and is never destroyed.
            Some(domain) => self.domain_end.map(|end| unsafe { end(domain.raw(), id) }),
        });
    }
}

fn send<R>(
    core: SendEvent<R>,
    in_domain: SendInDomain<R>,
    domain: Option<DomainHandle>,
    text: &CStr,
    stream: *mut c_void,
) -> Option<R> {
    let text = text.as_ptr();
    Some(match domain {
        // SAFETY: the tool copies the text, and the caller of `Stream::ascend` vouched for the stream.
        None => unsafe { core?(text, stream) },
        // SAFETY: likewise, and the handle is one of the tool's.
        Some(domain) => unsafe { in_domain?(domain.raw(), text, stream) },
    })
}
