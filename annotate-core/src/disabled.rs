//! The runtime's empty twin: the same names, holding nothing and doing nothing.

#![expect(
    missing_docs,
    reason = "its public items are reached only through `__private`"
)]

use core::fmt::{Debug, Display};
use core::marker::PhantomData;

use crate::types::event::{Event, Payload, Stream};
use crate::types::field::FieldValue;
use crate::types::intern::AtomicRef;
use crate::types::name::{Name, check_domain};

pub use annotate_macros::{
    annotate_disabled as annotate, call_disabled as call, inherited_disabled as inherited,
};

/// Defines functions that ignore their arguments, and leave no call behind even in a debug build.
macro_rules! nothing {
    ($($visibility:vis fn $name:ident $(<$lifetime:lifetime>)? ($($parameters:tt)*) $(-> $result:ty = $value:expr)?;)*) => {$(
        #[inline(always)]
        $visibility fn $name $(<$lifetime>)? ($($parameters)*) $(-> $result)? {
            $($value)?
        }
    )*};
}

#[derive(Debug)]
pub struct Site;

impl Site {
    pub const fn new(_: Name, domain: &str, _module: &str, _file: &str, _line: u32) -> Self {
        check_domain(domain);
        Self
    }

    pub const fn color(self, _: u32) -> Self {
        self
    }

    pub const fn category(self, _: &'static str) -> Self {
        self
    }

    nothing! {
        pub fn scope(&self) -> Guard = Guard(PhantomData);
        pub fn scope_with(&self, _: impl FnOnce(&mut Keys)) -> Guard = Guard(PhantomData);
        pub fn start(&self) -> StartEndRange = StartEndRange;
        pub fn start_with(&self, _: impl FnOnce(&mut Keys)) -> StartEndRange = StartEndRange;
        pub fn polls(&self) -> Polls = Polls;
        pub fn polls_with(&self, _: impl FnOnce(&mut Keys)) -> Polls = Polls;
        pub fn wrap(&self) -> LazyPolls = LazyPolls;
        pub fn wrap_with(&self, _: impl FnOnce(&mut Keys)) -> LazyPolls = LazyPolls;
        pub fn mark(&self);
        pub fn mark_with(&self, _: impl FnOnce(&mut Keys));
        pub fn counter(&self, _: impl FnOnce(&mut Keys));
    }
}

#[derive(Debug)]
pub struct Keys;

impl Keys {
    nothing! {
        pub fn name(&mut self, _: &(impl Display + ?Sized));
        pub fn format_name(&mut self, _: core::fmt::Arguments<'_>);
        pub fn payload(&mut self, _: impl Payload);
        pub fn stream(&mut self, _: Stream);
        pub(crate) fn set_parent(&mut self, _: RangeId);
        pub fn display_field(&mut self, _: &str, _: &(impl Display + ?Sized));
        pub fn debug_field(&mut self, _: &str, _: &(impl Debug + ?Sized));
    }

    #[inline(always)]
    pub fn field<Marker>(&mut self, _: &str, _: &(impl FieldValue<Marker> + ?Sized)) {}
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct RangeId;

#[derive(Debug)]
pub struct Guard(PhantomData<*const ()>);

impl Guard {
    nothing! {
        pub(crate) fn id(&self) -> RangeId = RangeId;
    }
}

#[derive(Debug)]
pub struct StartEndRange;

impl StartEndRange {
    nothing! {
        pub(crate) fn id(&self) -> RangeId = RangeId;
    }
}

#[derive(Debug)]
pub struct CaptureGuard;

#[derive(Debug)]
pub struct Polls;

impl Polls {
    nothing! {
        pub(crate) fn id(&self) -> RangeId = RangeId;
    }

    #[inline(always)]
    pub fn wrap<F: Future>(&self, future: F) -> F {
        future
    }
}

#[derive(Debug)]
pub struct LazyPolls;

impl LazyPolls {
    nothing! {
        pub(crate) fn enter(&mut self) -> Guard = Guard(PhantomData);
        pub(crate) fn leave(&mut self, _is_done: bool, _is_future: bool);
    }
}

pub(crate) struct DomainInfo;

pub(crate) struct DomainCalls;

impl DomainCalls {
    nothing! {
        pub(crate) fn new(_: &&str, _: &AtomicRef<DomainInfo>) -> Self = Self;
        pub(crate) fn pop(self) -> Option<usize> = None;
        pub(crate) fn counter(self, _: &str, _: impl Payload);
        pub(crate) fn set_enabled(self, _: bool);
        pub(crate) fn is_enabled(&self) -> bool = false;
        pub(crate) fn push<'a>(self, _: impl Into<Event<'a>>) -> Option<usize> = None;
        pub(crate) fn scope<'a>(self, _: impl Into<Event<'a>>) -> Guard = Guard(PhantomData);
        pub(crate) fn start<'a>(self, _: impl Into<Event<'a>>) -> StartEndRange = StartEndRange;
        pub(crate) fn mark<'a>(self, _: impl Into<Event<'a>>);
    }
}

#[cfg(feature = "tracing")]
#[derive(Default)]
pub(crate) struct TracingLayer;

#[cfg(feature = "tracing")]
impl TracingLayer {
    nothing! {
        pub(crate) fn use_lifetimes(&mut self);
        pub(crate) fn use_fields(&mut self);
        pub(crate) fn unless_idle(&self) -> Option<&Self> = None;
    }
}

#[cfg(feature = "tracing")]
impl<S: tracing_core::Subscriber> tracing_subscriber::Layer<S> for TracingLayer {}

nothing! {
    pub fn capture() -> CaptureGuard = CaptureGuard;
    pub(crate) fn count_allocation(_: usize);
    pub(crate) fn link_stream_timer();
    pub(crate) fn current() -> RangeId = RangeId;
    pub(crate) fn record(_: RangeId, _: impl FnOnce(&mut Keys));
    pub(crate) fn set_paused(_: bool);
    pub(crate) fn set_thread_paused(_: bool);
    pub(crate) fn name_thread(_: &dyn Display);
}

#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
pub(crate) use with_std::*;

/// The twins of the calls that need `std`.
#[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
mod with_std {
    use std::io;
    use std::ops::Range;
    use std::path::{Path, PathBuf};
    use std::time::Instant;

    use super::RangeId;
    use crate::types::event::Event;
    pub(crate) use crate::types::no_recording::{Measure, Recording, SummaryRow, table};
    use crate::types::recording::RecordingSettings;

    impl RangeId {
        pub(crate) const NONE: Self = Self;
    }

    nothing! {
        pub(crate) fn backends() -> Vec<&'static str> = Vec::new();
        pub(crate) fn warn_of_too_many_domains();
        pub(crate) fn may_hear_spans() -> bool = false;
        pub(crate) fn record_span(_: &str, _: RangeId, _: &str, _: &Event<'_>, _: Instant, _: Range<u64>);
        pub(crate) fn start_recording(_: RecordingSettings) -> io::Result<Recording> = Ok(Recording);
        pub(crate) fn flush() -> io::Result<()> = Ok(());
        pub(crate) fn start_flight(_: Option<u64>, _: Option<&Path>) -> io::Result<Option<PathBuf>> = Ok(None);
        pub(crate) fn dump(_: &Path) -> io::Result<()> = Ok(());
    }
}
