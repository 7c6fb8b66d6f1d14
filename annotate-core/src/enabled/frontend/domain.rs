//! The calls on a `Domain`, which have no site and so no gate of their own.

use super::guard::Guard;
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::lifecycle;
use crate::enabled::runtime::{
    self, Call, GuardToken, KeyFn, Keys, ReentryGuard, StartEndRange, Status,
};
use crate::types::event::{Event, Payload, PayloadValue};
use crate::types::intern::AtomicRef;

/// The `#[inline]` methods land in the user's function: keep them to a test and a call.
#[derive(Clone, Copy)]
pub(crate) struct DomainCalls {
    name: &'static &'static str,
    info: &'static AtomicRef<DomainInfo>,
}

impl DomainCalls {
    #[inline]
    pub(crate) fn new(name: &'static &'static str, info: &'static AtomicRef<DomainInfo>) -> Self {
        Self { name, info }
    }

    #[inline]
    pub(crate) fn push<'a>(self, event: impl Into<Event<'a>>) -> Option<usize> {
        if Status::is_idle() {
            return None;
        }
        self.send(&event.into(), runtime::push)?
    }

    #[inline]
    pub(crate) fn pop(self) -> Option<usize> {
        if Status::is_idle() {
            return None;
        }
        self.pop_slowly()
    }

    #[inline]
    pub(crate) fn scope<'a>(self, event: impl Into<Event<'a>>) -> Guard {
        if Status::is_idle() {
            return Guard::IDLE;
        }
        Guard::new(self.enter(&event.into()))
    }

    #[inline]
    pub(crate) fn start<'a>(self, event: impl Into<Event<'a>>) -> StartEndRange {
        if Status::is_idle() {
            return StartEndRange::UNHEARD;
        }
        self.send(&event.into(), runtime::start)
            .unwrap_or(StartEndRange::UNHEARD)
    }

    #[inline]
    pub(crate) fn mark<'a>(self, event: impl Into<Event<'a>>) {
        if !Status::is_idle() {
            self.send(&event.into(), runtime::mark);
        }
    }

    #[inline]
    pub(crate) fn counter(self, name: &'static str, value: impl Payload) {
        if !Status::is_idle() {
            self.sample(name, value.number());
        }
    }

    pub(crate) fn set_enabled(self, enabled: bool) {
        let _reentry = ReentryGuard::enter();
        lifecycle::ensure_started();
        runtime::set_domain_enabled(self.info(), enabled);
    }

    #[inline]
    pub(crate) fn is_enabled(self) -> bool {
        !Status::is_idle() && self.is_heard()
    }

    #[cold]
    fn is_heard(self) -> bool {
        guard_if_attached().is_some_and(|_reentry| runtime::is_heard(self.info()))
    }

    #[cold]
    fn pop_slowly(self) -> Option<usize> {
        runtime::pop(&guard_if_attached()?, self.info())
    }

    #[cold]
    fn enter(self, event: &Event<'_>) -> GuardToken {
        self.send(event, runtime::enter)
            .unwrap_or(GuardToken::NOTHING)
    }

    #[cold]
    fn sample(self, name: &'static str, value: Option<PayloadValue>) {
        if let Some(reentry) = guard_if_attached()
            && let Some(label) = Label::of_counter(self.info(), name)
        {
            runtime::warn_if_too_late();
            runtime::sample(
                Call::new(reentry, label),
                Some(&mut |keys| keys.set_payload(value)),
            );
        }
    }

    #[cold]
    #[inline(never)]
    fn send<R>(self, event: &Event<'_>, send: impl FnOnce(Call, KeyFn<'_>) -> R) -> Option<R> {
        let reentry = guard_if_attached()?;
        runtime::warn_if_too_late();
        let call = Call::new(reentry, Label::unnamed(self.info(), event.category));
        Some(send(
            call,
            Some(&mut |keys: &mut Keys| keys.copy_from(event)),
        ))
    }

    #[inline]
    fn info(self) -> &'static DomainInfo {
        self.info.get_or_init(|| DomainInfo::named(self.name))
    }
}

/// `None` until a backend is attached, and inside the library.
#[inline]
pub(super) fn guard_if_attached() -> Option<ReentryGuard> {
    let reentry = ReentryGuard::from_outside()?;
    lifecycle::ensure_started();
    (Status::get() == Status::Attached).then_some(reentry)
}
