//! Push/pop ranges: the stack's side and the backends' side together.

use std::marker::PhantomData;

use super::call::Call;
use super::gate::Verdict;
use super::keys::{Keys, Source};
use super::stack::{Entry, Token};
use super::thread::{self, Thread};
use super::window::WindowEnd;
use crate::backend::Audience;
use crate::catalog::{DomainInfo, Label};
use crate::local::Inside;
use crate::recorder::Recorder;

/// Closes a push/pop range when it is dropped.
///
/// `Token` must have no niche. With the flag in a word of its own, the compiler sees that an idle
/// entry leads to an idle exit, and in a short body leaves out the second test.
#[derive(Debug)]
pub struct Guard(Option<Token>, PhantomData<*const ()>);

impl Guard {
    pub(super) const IDLE: Self = Self(None, PhantomData);

    #[inline]
    pub(super) fn new(token: Token) -> Self {
        Self(Some(token), PhantomData)
    }
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        if let Some(token) = self.0 {
            exit(token);
        }
    }
}

/// The whole of opening a guard's range while paused or filtered out.
#[inline(always)]
pub(super) fn enter_unheard(verdict: Verdict) -> Token {
    let token = thread::current().stack.push_unheard_guard(verdict);
    token.unwrap_or_else(|| grow_and_enter_unheard(verdict))
}

/// [`enter_unheard`] for the user's function to call.
#[cold]
#[inline(never)]
pub(super) extern "C" fn enter_unheard_out_of_line(verdict: Verdict) -> Token {
    enter_unheard(verdict)
}

#[cold]
#[inline(never)]
extern "C" fn grow_and_enter_unheard(verdict: Verdict) -> Token {
    let Some(_inside) = Inside::from_outside() else {
        return Token::NOTHING;
    };
    let thread = thread::current();
    thread.make_room();
    thread
        .stack
        .push_unheard_guard(verdict)
        .unwrap_or(Token::NOTHING)
}

/// A short cut for what [`enter`] would do when only the recorder hears a static name, and its
/// buffer has room. It calls nothing, so nothing can re-enter.
#[inline(always)]
pub(super) fn try_enter_recorded(label: &Label, verdict: Verdict) -> Option<Token> {
    let thread = thread::current();
    (!Inside::is_entered() && thread.can_push() && Recorder::try_push(label))
        .then(|| thread.stack.push_guard(verdict, false))
}

/// A short cut for what [`enter`] would do when any one backend hears a static name.
#[inline(always)]
pub(super) fn try_enter_one_backend(label: &'static Label, verdict: Verdict) -> Option<Token> {
    let (thread, audience) = (thread::current(), verdict.audience()?);
    let backend = audience.only_backend()?;
    if !(thread.can_push() && thread.is_known_to(audience)) {
        return None;
    }
    let _inside = Inside::from_outside()?;
    let is_accepted = backend.push_without_keys(label);
    let verdict = if is_accepted {
        verdict
    } else {
        verdict.unheard()
    };
    Some(thread.stack.push_guard(verdict, false))
}

/// Opens a guard's range.
#[inline(always)]
pub(super) fn enter(mut call: Call, keys: Source<'_>) -> Token {
    let thread = thread::current();
    let Some(verdict) = open(&thread, &call, keys) else {
        return Token::NOTHING;
    };
    let ends_window = call.window_end.take().map(WindowEnd::postpone).is_some();
    thread.stack.push_guard(verdict, ends_window)
}

/// Opens the range of one poll, with the keys that its async range was given.
pub(super) fn enter_poll(mut call: Call, saved: Option<&Keys>) -> Token {
    call.label = call.label.poll();
    if saved.is_none() && call.label.name.is_none() {
        call.audience = Audience::NOBODY;
    }
    let mut copy = |keys: &mut Keys| {
        if let Some(saved) = saved {
            keys.name.push_str(&saved.name);
            keys.payload = saved.payload;
        }
    };
    enter(call, Some(&mut copy))
}

/// Opens a range for [`pop`] to close, and returns its depth if it is heard.
pub(super) fn push(call: Call, keys: Source<'_>) -> Option<usize> {
    let thread = thread::current();
    let Some(verdict) = open(&thread, &call, keys) else {
        thread.stack.push_excess(call.label.domain.number);
        return None;
    };
    thread.stack.push_by_hand(verdict)
}

/// Tells the backends of a new range, and returns which accepted it. `None` if the stack is full.
#[inline(always)]
fn open(thread: &Thread, call: &Call, keys: Source<'_>) -> Option<Verdict> {
    if !thread.make_room() {
        return None;
    }
    let accepted = call.if_heard(thread, keys, |range| call.audience.push(range));
    let accepted = accepted.unwrap_or(Audience::NOBODY);
    Some(Verdict::new(call.label.domain, accepted))
}

pub(super) fn pop(_: Inside, domain: &DomainInfo) -> Option<usize> {
    let entry = thread::current().stack.pop_by_hand(domain.number)?;
    close(entry);
    #[cfg(feature = "tracing")]
    super::tracing::after_pop();
    entry.depth()
}

/// The C ABI tells the caller that it cannot unwind, which spares it a landing pad.
#[cold]
#[inline(never)]
extern "C" fn exit(token: Token) {
    let stack = &thread::current().stack;
    if !stack.pop_unheard_guard(token) {
        match stack.pop_guard(token) {
            Some(entry) => exit_heard(entry),
            None => exit_out_of_order(token),
        }
    }
}

#[inline(never)]
extern "C" fn exit_heard(entry: Entry) {
    if !(entry.is_only_recorded() && Recorder::try_pop(entry.domain())) {
        exit_slowly(entry);
    }
}

#[inline(never)]
extern "C" fn exit_slowly(entry: Entry) {
    let _inside = Inside::enter();
    close(entry);
}

#[cold]
#[inline(never)]
extern "C" fn exit_out_of_order(token: Token) {
    if token != Token::NOTHING {
        let _inside = Inside::enter();
        close_through(&thread::current(), token);
        #[cfg(feature = "tracing")]
        super::tracing::mend();
    }
}

/// Closes the guard's range and those left open above it, unless it is closed already.
pub(super) fn close_through(thread: &Thread, token: Token) {
    if !thread.stack.holds(token) {
        return;
    }
    while let Some(entry) = thread.stack.remove_newest(token.domain()) {
        close(entry);
        if entry.belongs_to(token) {
            break;
        }
    }
}

/// Ends a range that has been taken off the stack.
#[inline(always)]
pub(super) fn close(entry: Entry) {
    if let Some(domain) = DomainInfo::numbered(entry.domain()) {
        entry.heard_by().pop(domain);
    }
    if entry.ends_window() {
        drop(WindowEnd::resumed());
    }
}
