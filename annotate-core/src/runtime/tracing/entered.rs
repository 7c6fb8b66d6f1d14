//! The spans that a thread has entered. They may be left in any order, but ranges close newest first.
//!
//! A range that closes takes those above it along, so a span that is still entered gets a new
//! range. A guard's or a push's range cannot be opened again, so a span that is left beneath one
//! stays open until that one closes.

use std::cell::Cell;
use std::collections::BTreeSet;

use crate::catalog::Label;
use crate::event::Number;
use crate::local::{Inside, Local};
use crate::runtime::call::Call;
use crate::runtime::keys::Keys;
use crate::runtime::stack::{Entry, Token};
use crate::runtime::thread::{self, Thread};
use crate::runtime::window::WindowEnd;
use crate::runtime::{Site, control, range};

/// A layer's address and a span's id.
pub(super) type Key = (usize, u64);

struct Entered {
    /// `None` once it is left.
    key: Option<Key>,
    label: &'static Label,
    payload: Option<Number>,
    token: Token,
    /// Here rather than on the stack, so that it outlasts a range that is opened again.
    _window_end: Option<WindowEnd>,
}

thread_local! {
    /// Oldest first.
    static ENTERED: Local<Vec<Entered>> = const { Local::new(Vec::new()) };

    /// While a span waits to close, a marker lies on top of the stack. No guard beneath it is then
    /// the last entry, so each leaves by the slow way, which calls [`mend`].
    static MARKER: Cell<Option<Token>> = const { Cell::new(None) };
}

fn with_entered<R>(work: impl FnOnce(&Thread, &mut Vec<Entered>) -> R) -> R {
    ENTERED.with(|all| all.with(|all| work(&thread::current(), all)))
}

pub(super) fn enter(key: Key, site: &'static Site, payload: Option<Number>) {
    let Some(mut call) = site.call(true) else {
        return;
    };
    let entered = Entered {
        key: Some(key),
        label: call.label,
        payload,
        _window_end: call.window_end.take(),
        token: open(call, payload),
    };
    let _inside = Inside::enter();
    with_entered(|_, all| all.push(entered));
}

fn open(call: Call, payload: Option<Number>) -> Token {
    let mut keys = |keys: &mut Keys| keys.payload = payload;
    range::enter(call, payload.map(|_| &mut keys as _))
}

pub(super) fn exit(key: Key) {
    let Some(_inside) = Inside::from_outside() else {
        return;
    };
    with_entered(|thread, all| {
        let at = all.iter().rposition(|entered| entered.key == Some(key))?;
        match thread.stack.pop_guard(all[at].token) {
            Some(entry) => {
                range::close(entry);
                all.remove(at);
            }
            None => {
                all[at].key = None;
                put_right(thread, all);
            }
        }
        Some(())
    });
}

/// To be called inside the library, after a guard has closed out of order.
pub(crate) fn mend() {
    with_entered(|thread, all| {
        if !all.is_empty() {
            put_right(thread, all);
        }
    });
}

/// To be called inside the library, after a `pop`.
#[inline]
pub(crate) fn after_pop() {
    if MARKER.get().is_some() {
        mend();
    }
}

#[cold]
fn put_right(thread: &Thread, all: &mut Vec<Entered>) {
    if let Some(marker) = MARKER.take() {
        range::close_through(thread, marker);
    }
    // Sets, since guards that are held across an `.await` can leave thousands of spans entered.
    let ours: BTreeSet<Token> = all.iter().map(|entered| entered.token).collect();
    let is_a_spans = |entry: Entry| ours.contains(&entry.token());
    for at in (0..all.len()).rev() {
        let Entered { key, token, .. } = all[at];
        if key.is_none() && thread.stack.all_above(token, is_a_spans) {
            range::close_through(thread, token);
            all.remove(at);
        }
    }
    let still_open = thread.stack.tokens();
    for entered in all.iter_mut() {
        if entered.token != Token::NOTHING && !still_open.contains(&entered.token) {
            let audience = control::audience(entered.label.domain);
            let call = Call::new(Inside::enter(), entered.label, audience);
            entered.token = open(call, entered.payload);
        }
    }
    if all.iter().any(|entered| entered.key.is_none()) && thread.make_room() {
        MARKER.set(thread.stack.push_marker());
    }
}

/// To be called once the thread's stack is empty.
pub(crate) fn thread_ended() {
    MARKER.set(None);
    ENTERED.with(Local::take);
}
