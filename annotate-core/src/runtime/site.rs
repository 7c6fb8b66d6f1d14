//! One attribute or macro call in the user's source.
//!
//! The `#[inline]` methods are all that lands in the user's function: keep them to a test and a call.

use super::call::Call;
use super::gate::{Gate, Verdict};
use super::keys::{Keys, NO_KEYS, Source as KeySource, once};
use super::range::{self, Guard};
use super::span::Span;
use super::stack::Token;
use super::startup::{self, Status};
use super::{control, type_path, window};
use crate::backend::Audience;
use crate::catalog::{DomainInfo, Label, Source, within_limit};
use crate::intern::{AtomicRef, leak};
use crate::local::Inside;
use crate::name::{Name, check_domain};

#[derive(Debug)]
#[repr(C)] // The gate comes first, so that one address serves the test and the call.
pub struct Site {
    gate: Gate,
    label: AtomicRef<Label>,
    name: Name,
    domain: &'static str,
    category: Option<&'static str>,
    color: Option<u32>,
    source: Source,
}

impl Site {
    pub const fn new(
        name: Name,
        domain: &'static str,
        module: &'static str,
        file: &'static str,
        line: u32,
    ) -> Self {
        check_domain(domain);
        Self {
            gate: Gate::new(),
            label: AtomicRef::new(),
            name,
            domain,
            category: None,
            color: None,
            source: Source { module, file, line },
        }
    }

    pub const fn color(mut self, rgb: u32) -> Self {
        self.color = Some(rgb);
        self
    }

    pub const fn category(mut self, category: &'static str) -> Self {
        self.category = Some(category);
        self
    }

    #[inline]
    pub fn scope(&'static self) -> Guard {
        let verdict = self.gate.verdict();
        if verdict.is_idle() {
            return Guard::IDLE;
        }
        Guard::new(self.enter(verdict))
    }

    #[inline]
    pub fn scope_with(&'static self, keys: impl FnOnce(&mut Keys)) -> Guard {
        let verdict = self.gate.verdict();
        if verdict.is_idle() {
            return Guard::IDLE;
        }
        Guard::new(if verdict.is_unheard() {
            range::enter_unheard_out_of_line(verdict)
        } else {
            self.enter_with(keys)
        })
    }

    #[inline]
    pub fn start(&'static self) -> Span {
        if self.gate.verdict().is_unheard() {
            return Span::UNHEARD;
        }
        self.begin(NO_KEYS)
    }

    #[inline]
    pub fn start_with(&'static self, keys: impl FnOnce(&mut Keys)) -> Span {
        if self.gate.verdict().is_unheard() {
            return Span::UNHEARD;
        }
        self.begin(Some(&mut once(keys)))
    }

    #[inline]
    pub fn mark(&'static self) {
        if !self.gate.verdict().is_unheard() {
            self.instant(NO_KEYS, Call::mark);
        }
    }

    #[inline]
    pub fn mark_with(&'static self, keys: impl FnOnce(&mut Keys)) {
        if !self.gate.verdict().is_unheard() {
            self.instant(Some(&mut once(keys)), Call::mark);
        }
    }

    #[inline]
    pub fn counter(&'static self, keys: impl FnOnce(&mut Keys)) {
        if !self.gate.verdict().is_unheard() {
            self.instant(Some(&mut once(keys)), Call::sample);
        }
    }

    /// Each case is a function that jumps to the next, so the cheap ones save no registers for the
    /// dear ones. The C ABI tells the caller that none can unwind, which spares it a landing pad.
    #[cold]
    #[inline(never)]
    extern "C" fn enter(&'static self, verdict: Verdict) -> Token {
        if verdict.is_unheard() {
            range::enter_unheard(verdict)
        } else {
            self.enter_heard(verdict)
        }
    }

    #[inline(never)]
    extern "C" fn enter_heard(&'static self, verdict: Verdict) -> Token {
        if verdict.is_heard_by(Audience::RECORDER) {
            self.enter_recorded(verdict)
        } else {
            self.enter_one_backend(verdict)
        }
    }

    #[inline(never)]
    extern "C" fn enter_recorded(&'static self, verdict: Verdict) -> Token {
        let token = self
            .label
            .get()
            .and_then(|label| range::try_enter_recorded(label, verdict));
        token.unwrap_or_else(|| self.enter_one_backend(verdict))
    }

    #[inline(never)]
    extern "C" fn enter_one_backend(&'static self, verdict: Verdict) -> Token {
        let token = self
            .label
            .get()
            .and_then(|label| range::try_enter_one_backend(label, verdict));
        token.unwrap_or_else(|| self.enter_without_keys())
    }

    #[inline(never)]
    extern "C" fn enter_without_keys(&'static self) -> Token {
        self.enter_slowly(NO_KEYS)
    }

    #[cold]
    #[inline(never)]
    fn enter_with(&'static self, keys: impl FnOnce(&mut Keys)) -> Token {
        self.enter_slowly(Some(&mut once(keys)))
    }

    #[inline(never)]
    fn enter_slowly(&'static self, keys: KeySource<'_>) -> Token {
        self.call(true)
            .map_or(Token::NOTHING, |call| range::enter(call, keys))
    }

    /// Opens the range of one poll. It does not count as a call of the site.
    #[inline]
    pub(super) fn enter_poll(&'static self, keys: Option<&Keys>) -> Guard {
        if self.gate.verdict().is_idle() {
            return Guard::IDLE;
        }
        Guard::new(self.enter_poll_slowly(keys))
    }

    #[cold]
    #[inline(never)]
    fn enter_poll_slowly(&'static self, keys: Option<&Keys>) -> Token {
        self.call(false)
            .map_or(Token::NOTHING, |call| range::enter_poll(call, keys))
    }

    #[cold]
    #[inline(never)]
    fn begin(&'static self, keys: KeySource<'_>) -> Span {
        self.call(true)
            .map_or(Span::UNHEARD, |call| Span::begin(call, keys))
    }

    #[cold]
    #[inline(never)]
    fn instant(&'static self, keys: KeySource<'_>, send: fn(Call, KeySource<'_>)) {
        if let Some(call) = self.call(false) {
            send(call, keys);
        }
    }

    /// `None` while idle, and inside the library. Only a range can open the capture window.
    #[inline(always)]
    pub(super) fn call(&'static self, is_range: bool) -> Option<Call> {
        let inside = Inside::from_outside()?;
        match (self.label.get(), self.gate.verdict().audience()) {
            (Some(label), Some(audience)) => Some(Call::new(inside, label, audience)),
            _ => self.ask(inside, is_range),
        }
    }

    #[cold]
    #[inline(never)]
    fn ask(&'static self, inside: Inside, is_range: bool) -> Option<Call> {
        let settle = self.gate.ask();
        match startup::status() {
            Status::Attached => {}
            Status::Starting => return None,
            Status::Idle => {
                settle(Verdict::IDLE);
                return None;
            }
        }
        let label = self.label.get_or_init(|| leak(self.make_label()));
        let window = window::awaiting(label);
        let window_end = window.filter(|_| is_range).and_then(window::count_call);
        let audience = control::audience(label.domain);
        // A site whose calls are being counted has to come here every time.
        if window.is_none() {
            settle(Verdict::new(label.domain, audience));
        }
        let mut call = Call::new(inside, label, audience);
        call.window_end = window_end;
        Some(call)
    }

    fn make_label(&self) -> Label {
        let joined = |prefix, function| &*format!("{prefix}::{function}").leak();
        let name = match self.name {
            Name::Fixed(name) => Some(name),
            Name::Member(prefix, function) => Some(joined(prefix, function)),
            Name::Function(function, item_path) => {
                Some(type_path::owner(item_path()).map_or(function, |of| joined(of, function)))
            }
            Name::Dynamic => None,
        };
        let domain = DomainInfo::named(self.domain);
        let mut label = Label::new(domain, name.map(within_limit));
        label.color = self.color;
        label.category = self.category.and_then(|name| domain.category(name));
        label.source = Some(self.source);
        label
    }
}
