//! One attribute or macro call in the user's source.
//!
//! The `#[inline]` methods are all that lands in the user's function: keep them to a test and a call.

use annotate_trace::model::{RangeId, SourceLocation};

use super::guard::{Guard, POOLS, RECORDER};
use super::type_path;
use crate::enabled::backend::pools::Pools;
use crate::enabled::catalog::{Category, DomainInfo, Label, within_limit};
use crate::enabled::runtime::{
    self, Call, Gate, GateState, GuardToken, KeyFn, Keys, ReentryGuard, StartEndRange, shortcut,
};
use crate::enabled::sys::cold_path;
use crate::enabled::sys::os::Module;
use crate::enabled::sys::own_memory::{OwnBox, keep};
use crate::enabled::sys::own_vec::keep_text;
use crate::enabled::{lifecycle, recorder};
use crate::types::intern::AtomicRef;
use crate::types::name::{Name, check_domain};

#[derive(Debug)]
#[repr(C)] // The gate comes first, so that one address serves the test and the call.
pub struct Site {
    gate: Gate,
    label: AtomicRef<Label>,
    name: Name,
    domain: &'static str,
    category: Option<&'static str>,
    color: Option<u32>,
    source: SourceLocation<&'static str>,
    /// The executable or shared library that holds the site.
    holder: Module,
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
            source: SourceLocation { module, file, line },
            holder: Module::CURRENT,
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
        let state = self.gate.state();
        if state.is_idle() {
            return Guard::IDLE;
        }
        Guard::new(self.enter(state))
    }

    #[inline]
    pub fn scope_with(&'static self, keys: impl FnOnce(&mut Keys)) -> Guard {
        let state = self.gate.state();
        if state.is_idle() {
            return Guard::IDLE;
        }
        cold_path();
        Guard::new(if state.is_plainly_unheard() {
            enter_unheard(state)
        } else {
            self.enter_with(keys)
        })
    }

    #[inline]
    pub fn start(&'static self) -> StartEndRange {
        if self.gate.state().is_unheard() {
            return StartEndRange::UNHEARD;
        }
        self.start_without_keys()
    }

    #[inline]
    pub fn start_with(&'static self, keys: impl FnOnce(&mut Keys)) -> StartEndRange {
        if self.gate.state().is_unheard() {
            return StartEndRange::UNHEARD;
        }
        self.start_slowly(Some(&mut once(keys)))
    }

    #[inline]
    pub fn mark(&'static self) {
        if !self.gate.state().is_unheard() {
            self.instant(None, runtime::mark);
        }
    }

    #[inline]
    pub fn mark_with(&'static self, keys: impl FnOnce(&mut Keys)) {
        if !self.gate.state().is_unheard() {
            self.instant(Some(&mut once(keys)), runtime::mark);
        }
    }

    #[inline]
    pub fn counter(&'static self, keys: impl FnOnce(&mut Keys)) {
        if !self.gate.state().is_unheard() {
            self.instant(Some(&mut once(keys)), runtime::sample);
        }
    }

    /// Each case is a function that jumps to the next, so the cheap ones save no registers for the
    /// dear ones. The C ABI tells the caller that none can unwind, which spares it a landing pad.
    #[cold]
    #[inline(never)]
    extern "C" fn enter(&'static self, state: GateState) -> GuardToken {
        if state.is_plainly_unheard() {
            return shortcut::enter_unheard(state);
        }
        cold_path();
        if state.hearer_bits() == POOLS {
            return self.enter_pooled(state);
        }
        cold_path();
        match state.hearer_bits() {
            RECORDER => self.enter_recorded(state),
            _ => self.enter_one_backend(state),
        }
    }

    #[inline(always)]
    fn enter_by(
        &'static self,
        shortcut: impl FnOnce(&'static Label) -> Option<GuardToken>,
    ) -> GuardToken {
        (self.label.get().and_then(shortcut)).unwrap_or_else(|| self.enter_without_keys())
    }

    #[inline(never)]
    extern "C" fn enter_recorded(&'static self, state: GateState) -> GuardToken {
        self.enter_by(|label| recorder::try_enter(label, state))
    }

    #[inline(never)]
    extern "C" fn enter_pooled(&'static self, state: GateState) -> GuardToken {
        self.enter_by(|label| shortcut::try_enter::<Pools>(label, state))
    }

    #[inline(never)]
    extern "C" fn enter_one_backend(&'static self, state: GateState) -> GuardToken {
        self.enter_by(|label| shortcut::try_enter_one_backend(label, state))
    }

    #[inline(never)]
    extern "C" fn enter_without_keys(&'static self) -> GuardToken {
        self.enter_slowly(None)
    }

    #[cold]
    #[inline(never)]
    fn enter_with(&'static self, keys: impl FnOnce(&mut Keys)) -> GuardToken {
        self.enter_with_keys(&mut once(keys))
    }

    #[inline(never)]
    fn enter_with_keys(&'static self, keys: &mut dyn FnMut(&mut Keys)) -> GuardToken {
        match self.gate.state() {
            state if state.hearer_bits() == POOLS => {
                self.enter_with_keys_by(keys, state, shortcut::try_enter_with_keys::<Pools>)
            }
            state if state.hearer_bits() == RECORDER => {
                self.enter_with_keys_by(keys, state, recorder::try_enter_with_keys)
            }
            _ => self.enter_slowly(Some(keys)),
        }
    }

    #[inline(never)]
    fn enter_with_keys_by(
        &'static self,
        keys: &mut dyn FnMut(&mut Keys),
        state: GateState,
        shortcut: impl FnOnce(
            &'static Label,
            GateState,
            &mut dyn FnMut(&mut Keys),
        ) -> Option<GuardToken>,
    ) -> GuardToken {
        if let Some(label) = self.label.get()
            && let Some(token) = shortcut(label, state, keys)
        {
            return token;
        }
        self.enter_slowly(Some(keys))
    }

    #[inline(never)]
    fn enter_slowly(&'static self, keys: KeyFn<'_>) -> GuardToken {
        match self.call(true) {
            Some(call) => runtime::enter(call, keys),
            None => GuardToken::NOTHING,
        }
    }

    /// Opens the range of one poll. It does not count as a call of the site.
    #[inline]
    pub(super) fn enter_poll(&'static self, keys: Option<&Keys>, future: &StartEndRange) -> Guard {
        if self.gate.state().is_idle() {
            return Guard::IDLE;
        }
        Guard::new(self.enter_poll_slowly(keys, future.id()))
    }

    #[cold]
    #[inline(never)]
    fn enter_poll_slowly(&'static self, keys: Option<&Keys>, future: RangeId) -> GuardToken {
        self.call(false).map_or(GuardToken::NOTHING, |call| {
            runtime::enter_poll(call, keys, future)
        })
    }

    /// Evaluates the keys of a range that begins later, unless it is unheard now.
    #[inline]
    pub(super) fn save_keys(&'static self, keys: impl FnOnce(&mut Keys)) -> Option<OwnBox<Keys>> {
        if self.gate.state().is_unheard() {
            return None;
        }
        self.save_keys_slowly(&mut once(keys))
    }

    #[cold]
    #[inline(never)]
    fn save_keys_slowly(&'static self, keys: &mut dyn FnMut(&mut Keys)) -> Option<OwnBox<Keys>> {
        runtime::save_keys(self.call(false)?, keys)
    }

    #[cold]
    #[inline(never)]
    fn start_without_keys(&'static self) -> StartEndRange {
        let label = self.label.get();
        let pooled = label.filter(|_| self.gate.state().hearer_bits() == POOLS);
        pooled
            .and_then(shortcut::try_start_pooled)
            .unwrap_or_else(|| self.start_slowly(None))
    }

    #[cold]
    #[inline(never)]
    fn start_slowly(&'static self, keys: KeyFn<'_>) -> StartEndRange {
        self.call(true)
            .map_or(StartEndRange::UNHEARD, |call| runtime::start(call, keys))
    }

    #[cold]
    #[inline(never)]
    fn instant(&'static self, keys: KeyFn<'_>, send: fn(Call, KeyFn<'_>)) {
        if let Some(call) = self.call(false) {
            send(call, keys);
        }
    }

    /// `None` while idle, and inside the library. Only a range can open the capture window.
    #[inline(always)]
    pub(super) fn call(&'static self, is_range: bool) -> Option<Call> {
        let reentry = ReentryGuard::from_outside()?;
        match (self.label.get(), self.gate.state().backends()) {
            (Some(label), Some(backends)) => Some(Call::to(backends, reentry, label)),
            _ => self.update_gate(reentry, is_range),
        }
    }

    #[cold]
    #[inline(never)]
    fn update_gate(&'static self, reentry: ReentryGuard, is_range: bool) -> Option<Call> {
        lifecycle::ensure_started();
        runtime::warn_if_too_late();
        if self.gate.is_new() && self.holder.is_foreign() {
            self.holder.at_unload(lifecycle::withdraw_gate, &self.gate);
        }
        let label = || self.label.get_or_init(|| keep(self.make_label()));
        Call::updating(&self.gate, reentry, is_range, label)
    }

    fn make_label(&self) -> Label {
        let joined = |prefix, function| keep_text(&[prefix, "::", function]);
        let name = match self.name {
            Name::Fixed(name) => Some(name),
            Name::Member(prefix, function) => Some(joined(prefix, function)),
            Name::Function(function, item_path) => {
                Some(type_path::owner(item_path()).map_or(function, |of| joined(of, function)))
            }
            Name::Dynamic => None,
        };
        // A label outlives a module that is unloaded.
        let lasting = |text: &'static str| {
            if self.holder.is_foreign() {
                keep_text(&[text])
            } else {
                text
            }
        };
        let domain = DomainInfo::named(self.domain);
        let mut label = Label::new(domain, name.map(within_limit).map(lasting));
        label.color = self.color;
        label.category = self.category.and_then(|name| Category::named(domain, name));
        label.source = Some(SourceLocation {
            module: lasting(self.source.module),
            file: lasting(self.source.file),
            line: self.source.line,
        });
        label
    }
}

#[inline(never)]
extern "C" fn enter_unheard(state: GateState) -> GuardToken {
    shortcut::enter_unheard(state)
}

/// Lets a closure that runs once be passed by reference, with no allocation.
#[inline]
pub(super) fn once(keys: impl FnOnce(&mut Keys)) -> impl FnMut(&mut Keys) {
    let mut keys = Some(keys);
    move |target| {
        if let Some(keys) = keys.take() {
            keys(target);
        }
    }
}
