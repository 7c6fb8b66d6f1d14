//! The calls on a `Domain`, which have no site and so no gate of their own.

use super::call::Call;
use super::keys::{Keys, Source};
use super::range::{self, Guard};
use super::span::Span;
use super::stack::Token;
use super::startup::{self, Status};
use super::{control, thread};
use crate::catalog::{DomainInfo, Label};
use crate::event::{Event, Number, Payload};
use crate::intern::AtomicRef;
use crate::local::Inside;

#[derive(Clone, Copy)]
pub(crate) struct DomainCalls {
    name: &'static &'static str,
    link: &'static AtomicRef<DomainInfo>,
}

impl DomainCalls {
    #[inline]
    pub(crate) fn new(name: &'static &'static str, link: &'static AtomicRef<DomainInfo>) -> Self {
        Self { name, link }
    }

    #[inline]
    pub(crate) fn push<'a>(self, event: impl Into<Event<'a>>) -> Option<usize> {
        if startup::is_idle() {
            return None;
        }
        self.send(&event.into(), range::push)?
    }

    #[inline]
    pub(crate) fn pop(self) -> Option<usize> {
        if startup::is_idle() {
            return None;
        }
        self.pop_slowly()
    }

    #[inline]
    pub(crate) fn scope<'a>(self, event: impl Into<Event<'a>>) -> Guard {
        if startup::is_idle() {
            return Guard::IDLE;
        }
        Guard::new(self.enter(&event.into()))
    }

    #[inline]
    pub(crate) fn start<'a>(self, event: impl Into<Event<'a>>) -> Span {
        if startup::is_idle() {
            return Span::UNHEARD;
        }
        self.send(&event.into(), Span::begin)
            .unwrap_or(Span::UNHEARD)
    }

    #[inline]
    pub(crate) fn mark<'a>(self, event: impl Into<Event<'a>>) {
        if !startup::is_idle() {
            self.send(&event.into(), Call::mark);
        }
    }

    #[inline]
    pub(crate) fn counter(self, name: &'static str, value: impl Payload) {
        if !startup::is_idle() {
            self.sample(name, value.number());
        }
    }

    pub(crate) fn set_enabled(self, enabled: bool) {
        let _inside = Inside::enter();
        startup::status();
        control::set_domain_enabled(self.info(), enabled);
    }

    #[inline]
    pub(crate) fn is_enabled(self) -> bool {
        !startup::is_idle() && self.is_heard()
    }

    #[cold]
    fn is_heard(self) -> bool {
        self.attached().is_some_and(|(_, domain)| {
            !control::audience(domain).is_empty() && !thread::current().is_paused()
        })
    }

    #[cold]
    fn pop_slowly(self) -> Option<usize> {
        let (inside, domain) = self.attached()?;
        range::pop(inside, domain)
    }

    #[cold]
    fn enter(self, event: &Event<'_>) -> Token {
        self.send(event, range::enter).unwrap_or(Token::NOTHING)
    }

    #[cold]
    fn sample(self, name: &'static str, value: Option<Number>) {
        if let Some(call) = self.call(|domain| domain.counter(name)) {
            call.sample(Some(&mut |keys| keys.payload = value));
        }
    }

    #[cold]
    #[inline(never)]
    fn send<R>(self, event: &Event<'_>, send: impl FnOnce(Call, Source<'_>) -> R) -> Option<R> {
        let call = self.call(|domain| Some(domain.label(event.category)))?;
        Some(send(call, Some(&mut |keys: &mut Keys| keys.event(event))))
    }

    #[inline]
    fn call(
        self,
        label: impl FnOnce(&'static DomainInfo) -> Option<&'static Label>,
    ) -> Option<Call> {
        let (inside, domain) = self.attached()?;
        Some(Call::new(inside, label(domain)?, control::audience(domain)))
    }

    /// `None` while idle, and inside the library.
    #[inline]
    fn attached(self) -> Option<(Inside, &'static DomainInfo)> {
        let inside = Inside::from_outside()?;
        (startup::status() == Status::Attached).then(|| (inside, self.info()))
    }

    #[inline]
    fn info(self) -> &'static DomainInfo {
        self.link.get_or_init(|| DomainInfo::named(self.name))
    }
}
