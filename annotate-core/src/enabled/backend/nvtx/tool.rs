//! The tool's functions. It may lack any of them, and then the call gives `None`.
//!
//! The default domain has two ways in: the null handle, and the core functions, which are all that
//! a tool without domains has.

use std::ffi::{CStr, c_char, c_int};

use super::attributes::{Attributes, EventText};
use super::injection::{CORE, DOMAINS, functions};
use crate::enabled::backend::support::c_text::with_c_text;

/// Whatever the tool gave, which need not be an address.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(super) struct DomainHandle(pub(super) usize);

impl DomainHandle {
    pub(super) const DEFAULT: Self = Self(0);

    fn if_default<T>(self, value: Option<T>) -> Option<T> {
        value.filter(|_| self == Self::DEFAULT)
    }
}

functions! { CORE:
    CORE_MARK = 1: extern "system" fn(&Attributes);
    CORE_START = 4: extern "system" fn(&Attributes) -> u64;
    CORE_END = 7: extern "system" fn(u64);
    CORE_PUSH = 8: extern "system" fn(&Attributes) -> c_int;
    CORE_POP = 11: extern "system" fn() -> c_int;
    CORE_NAME_CATEGORY = 12: extern "system" fn(u32, *const c_char);
    NAME_THREAD = 14: extern "system" fn(u32, *const c_char);
}

functions! { DOMAINS:
    MARK = 1: extern "system" fn(DomainHandle, &Attributes);
    START = 2: extern "system" fn(DomainHandle, &Attributes) -> u64;
    END = 3: extern "system" fn(DomainHandle, u64);
    PUSH = 4: extern "system" fn(DomainHandle, &Attributes) -> c_int;
    POP = 5: extern "system" fn(DomainHandle) -> c_int;
    NAME_CATEGORY = 8: extern "system" fn(DomainHandle, u32, *const c_char);
    REGISTER_STRING = 10: extern "system" fn(DomainHandle, *const c_char) -> usize;
    CREATE_DOMAIN = 12: extern "system" fn(*const c_char) -> DomainHandle;
}

/// Calls the function that takes a domain, or else its core twin.
macro_rules! either {
    ($function:ident, $core:ident, $domain:ident $(, $argument:expr)*) => {
        match $function.get() {
            Some(function) => Some(function($domain $(, $argument)*)),
            None => $domain.if_default($core.get()).map(|core| core($($argument),*)),
        }
    };
}

/// Whether the tool has given any function that opens a range or makes a mark.
pub(super) fn takes_events() -> bool {
    PUSH.get().is_some()
        || START.get().is_some()
        || MARK.get().is_some()
        || CORE_PUSH.get().is_some()
        || CORE_START.get().is_some()
        || CORE_MARK.get().is_some()
}

pub(super) fn has_domains() -> bool {
    CREATE_DOMAIN.get().is_some()
}

pub(super) fn create_domain(name: &str) -> Option<DomainHandle> {
    let create = CREATE_DOMAIN.get()?;
    Some(with_c_text(&[name], |name| create(name)))
}

/// A message that lasts for good. If the tool registers no strings, it is our own copy.
pub(super) fn register_string(domain: DomainHandle, text: &str) -> EventText {
    with_c_text(&[text], |text| match REGISTER_STRING.get() {
        Some(register) => EventText::Registered(register(domain, text)),
        // SAFETY: it is a C string during this call.
        None => EventText::Text(unsafe { CStr::from_ptr(text) }.to_owned().into_raw()),
    })
}

pub(super) fn name_category(domain: DomainHandle, number: u32, name: &str) {
    with_c_text(&[name], |name| {
        either!(NAME_CATEGORY, CORE_NAME_CATEGORY, domain, number, name)
    });
}

pub(super) fn name_thread(thread: u32, name: &str) {
    if let Some(name_thread) = NAME_THREAD.get() {
        with_c_text(&[name], |name| name_thread(thread, name));
    }
}

/// The depth that comes back means nothing: nsys always gives -1.
#[inline]
pub(super) fn push(domain: DomainHandle, range: &Attributes) -> Option<u64> {
    either!(PUSH, CORE_PUSH, domain, range).map(|_depth| 0)
}

#[inline]
pub(super) fn pop(domain: DomainHandle) {
    either!(POP, CORE_POP, domain);
}

/// Any id is good, 0 too.
#[inline]
pub(super) fn start(domain: DomainHandle, range: &Attributes) -> Option<u64> {
    either!(START, CORE_START, domain, range)
}

#[inline]
pub(super) fn end(domain: DomainHandle, id: u64) {
    either!(END, CORE_END, domain, id);
}

#[inline]
pub(super) fn mark(domain: DomainHandle, mark: &Attributes) -> Option<u64> {
    either!(MARK, CORE_MARK, domain, mark).map(|()| 0)
}
