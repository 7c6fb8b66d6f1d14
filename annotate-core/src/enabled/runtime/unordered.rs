//! Push/pop ranges that may be left in any order, as the `tracing` crate's spans are.
//!
//! Backends need ranges to close newest first. So a range that closes takes those above it along,
//! and each unordered one among them is opened again. A guard's or a push's range cannot be opened
//! again, so an unordered range that is left beneath one waits until that one has closed.
//!
//! While one waits, a placeholder lies on top of the stack. No guard beneath the placeholder is the
//! last entry, so each closes by the slow way, which tells the thread's observer.

use std::cell::Cell;
use std::collections::BTreeSet;

use annotate_trace::model::DomainId;

use super::call::Call;
use super::keys::Keys;
use super::layout::{GateState, GuardToken, StackEntry};
use super::open;
use super::thread::{self, StackObserver, ThreadState, end_range};
use super::window::WindowEnd;
use crate::enabled::backend::BackendSet;
use crate::enabled::catalog::Label;
use crate::enabled::sys::local::{Local, here};
use crate::enabled::sys::reentry::ReentryGuard;
use crate::types::event::PayloadValue;
use crate::types::name::MAX_DOMAINS;

/// The placeholder's, which no real domain has.
const NO_DOMAIN: DomainId = DomainId(MAX_DOMAINS as u16 + 1);

/// What a front end knows an unordered range by: its own address, and a number of its choice.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct UnorderedId {
    pub(crate) owner: usize,
    pub(crate) number: u64,
}

/// All that it takes to open a range again.
struct UnorderedRange {
    /// `None` once it has been left.
    id: Option<UnorderedId>,
    label: &'static Label,
    payload: Option<PayloadValue>,
    token: GuardToken,
    /// Here rather than on the stack, so that the window outlasts a range that is opened again.
    _window_end: Option<WindowEnd>,
}

thread_local! {
    /// Oldest first.
    static RANGES: Local<Vec<UnorderedRange>> = const { Local::new(Vec::new()) };
    static PLACEHOLDER: Cell<Option<GuardToken>> = const { Cell::new(None) };
}

/// Opens a range that lasts until this thread gives `id` to [`exit_unordered`].
pub(crate) fn enter_unordered(mut call: Call, id: UnorderedId, payload: Option<PayloadValue>) {
    let range = UnorderedRange {
        id: Some(id),
        label: call.label,
        payload,
        _window_end: call.window_end.take(),
        token: enter(call, payload),
    };
    let _reentry = ReentryGuard::enter();
    thread::current().observer.set(Some(&Observer));
    here(&RANGES).with(|all| all.push(range));
}

pub(crate) fn exit_unordered(_: &ReentryGuard, id: UnorderedId) {
    let thread = thread::current();
    here(&RANGES).with(|all| {
        let Some(at) = all.iter().rposition(|range| range.id == Some(id)) else {
            return;
        };
        if let Some(entry) = thread.stack.pop_guard(all[at].token) {
            end_range(entry);
            all.remove(at);
        } else {
            all[at].id = None;
            close_and_reopen(&thread, all);
        }
    });
}

struct Observer;

impl StackObserver for Observer {
    fn after_guard_out_of_order(&self) {
        here(&RANGES).with(|all| {
            if !all.is_empty() {
                close_and_reopen(&thread::current(), all);
            }
        });
    }

    fn after_pop(&self) {
        if PLACEHOLDER.get().is_some() {
            self.after_guard_out_of_order();
        }
    }

    fn after_thread(&self) {
        PLACEHOLDER.set(None);
        here(&RANGES).take();
    }
}

/// Closes the ranges that have been left and need wait no longer, and opens again those that were
/// closed before they were left.
#[cold]
fn close_and_reopen(thread: &ThreadState, all: &mut Vec<UnorderedRange>) {
    if let Some(placeholder) = PLACEHOLDER.take() {
        thread.close_through(placeholder);
    }
    // Sets, since a span's guard that is held across an `.await` can leave thousands open.
    let unordered: BTreeSet<_> = all.iter().map(|range| range.token).collect();
    for at in (0..all.len()).rev() {
        let UnorderedRange { id, token, .. } = all[at];
        if id.is_none()
            && !thread
                .stack
                .read(|stack| must_wait(stack, token, &unordered))
        {
            thread.close_through(token);
            all.remove(at);
        }
    }
    let open: BTreeSet<_> = thread
        .stack
        .read(|stack| stack.iter().map(|entry| entry.token()).collect());
    for range in all.iter_mut() {
        if range.token != GuardToken::NOTHING && !open.contains(&range.token) {
            range.token = enter(Call::new(ReentryGuard::enter(), range.label), range.payload);
        }
    }
    if all.iter().any(|range| range.id.is_none()) && thread.make_room() {
        let unheard = GateState::settled(NO_DOMAIN, BackendSet::EMPTY);
        PLACEHOLDER.set(thread.stack.push_unheard_guard(unheard));
    }
}

/// Whether closing the range of `token` would take along one that is not `unordered`.
fn must_wait(stack: &[StackEntry], token: GuardToken, unordered: &BTreeSet<GuardToken>) -> bool {
    let mut above = stack.iter().skip_while(|entry| entry.token() != token);
    above.any(|entry| entry.domain() == token.domain() && !unordered.contains(&entry.token()))
}

fn enter(call: Call, payload: Option<PayloadValue>) -> GuardToken {
    let mut keys = |keys: &mut Keys| keys.payload = payload;
    open::enter(call, payload.map(|_| &mut keys as _))
}
