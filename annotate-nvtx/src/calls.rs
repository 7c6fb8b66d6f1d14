//! The functions that clients call for ranges, marks and names.
//!
//! Those of NVTX's core module take no domain, and stand for their twins in the default domain.

use std::ffi::c_int;

use annotate::__private::foreign::{self, Annotation};

use crate::attributes::Description;
use crate::domains::DomainHandle;
use crate::strings::StringHandle;
use crate::text::Text;
use crate::{categories, ranges, threads};

pub(crate) extern "C" fn push<D: Description>(domain: DomainHandle, range: D) -> c_int {
    depth(send(
        domain,
        range,
        #[inline(always)]
        |range| range.push(),
    ))
}

pub(crate) extern "C" fn pop(domain: DomainHandle) -> c_int {
    if foreign::is_idle() {
        return depth(None);
    }
    threads::take_name();
    depth(domain.domain().pop())
}

pub(crate) extern "C" fn start<D: Description>(domain: DomainHandle, range: D) -> u64 {
    send(domain, range, ranges::start).unwrap_or(ranges::NO_RANGE)
}

pub(crate) extern "C" fn end(_: DomainHandle, id: u64) {
    ranges::end(id);
}

pub(crate) extern "C" fn mark<D: Description>(domain: DomainHandle, mark: D) {
    send(domain, mark, |mark| {
        mark.mark();
        Some(())
    });
}

pub(crate) extern "C" fn name_category<T: Text>(domain: DomainHandle, number: u32, name: T) {
    categories::set_name(domain.domain(), number, &name.read());
}

pub(crate) extern "C" fn name_thread<T: Text>(thread: u32, name: T) {
    threads::set_name(thread, &name.read());
}

pub(crate) extern "C" fn register_string<T: Text>(_: DomainHandle, text: T) -> StringHandle {
    StringHandle::register(&text.read())
}

pub(crate) extern "C" fn create_domain<T: Text>(name: T) -> DomainHandle {
    DomainHandle::create(&name.read())
}

pub(crate) extern "C" fn core_push<D: Description>(range: D) -> c_int {
    push(DomainHandle::DEFAULT, range)
}

pub(crate) extern "C" fn core_pop() -> c_int {
    pop(DomainHandle::DEFAULT)
}

pub(crate) extern "C" fn core_start<D: Description>(range: D) -> u64 {
    start(DomainHandle::DEFAULT, range)
}

pub(crate) extern "C" fn core_end(id: u64) {
    end(DomainHandle::DEFAULT, id);
}

pub(crate) extern "C" fn core_mark<D: Description>(description: D) {
    mark(DomainHandle::DEFAULT, description);
}

pub(crate) extern "C" fn core_name_category<T: Text>(number: u32, name: T) {
    name_category(DomainHandle::DEFAULT, number, name);
}

#[inline(always)]
fn send<R>(
    domain: DomainHandle,
    description: impl Description,
    send: impl FnOnce(Annotation<'_>) -> Option<R>,
) -> Option<R> {
    if foreign::is_idle() {
        return None;
    }
    threads::take_name();
    description.lend(domain.domain(), send)
}

/// A range that is not heard gives what it gives with no tool: `NVTX_NO_PUSH_POP_TRACKING`.
#[inline]
fn depth(heard_at: Option<usize>) -> c_int {
    heard_at.map_or(-2, |depth| depth as c_int)
}
