//! Push/pop ranges that may be left in any order, as the `tracing` crate's spans are.
//!
//! Backends need ranges to close newest first. So a range that closes takes those above it along,
//! and each unordered one among them is opened again. A guard's or a push's range cannot be opened
//! again, so an unordered range that is left beneath one waits until that one has closed.
//!
//! While one waits, a placeholder lies on top of the stack. No guard beneath the placeholder is the
//! last entry, so each closes by the slow way, which calls [`resync`].

use std::collections::BTreeSet;

use annotate_trace::model::Number;

use super::call::Call;
use super::keys::Keys;
use super::layout::{GuardToken, StackEntry};
use super::open;
use super::thread::{self, ThreadState, UnorderedRange, end_range};
use crate::enabled::sys::reentry::ReentryGuard;

/// Opens a range that lasts until this thread gives `key` to [`exit_unordered`].
pub(crate) fn enter_unordered(mut call: Call, key: (usize, u64), payload: Option<Number>) {
    let range = UnorderedRange {
        key: Some(key),
        label: call.label,
        payload,
        _window_end: call.window_end.take(),
        token: enter(call, payload),
    };
    let _reentry = ReentryGuard::enter();
    thread::current().unordered.with(|all| all.push(range));
}

pub(crate) fn exit_unordered(_: &ReentryGuard, key: (usize, u64)) {
    let thread = thread::current();
    thread.unordered.with(|all| {
        let Some(at) = all.iter().rposition(|range| range.key == Some(key)) else {
            return;
        };
        if let Some(entry) = thread.stack.pop_guard(all[at].token) {
            end_range(entry);
            all.remove(at);
        } else {
            all[at].key = None;
            close_and_reopen(&thread, all);
        }
    });
}

/// Brings the unordered ranges up to date, after another range has closed out of order.
pub(super) fn resync(thread: &ThreadState) {
    thread.unordered.with(|all| {
        if !all.is_empty() {
            close_and_reopen(thread, all);
        }
    });
}

/// Closes the ranges that have been left and need wait no longer, and opens again those that were
/// closed before they were left.
#[cold]
fn close_and_reopen(thread: &ThreadState, all: &mut Vec<UnorderedRange>) {
    if let Some(placeholder) = thread.placeholder.take() {
        thread.close_through(placeholder);
    }
    // Sets, since a span's guard that is held across an `.await` can leave thousands open.
    let unordered: BTreeSet<_> = all.iter().map(|range| range.token).collect();
    for at in (0..all.len()).rev() {
        let UnorderedRange { key, token, .. } = all[at];
        if key.is_none()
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
    if all.iter().any(|range| range.key.is_none()) && thread.make_room() {
        thread.placeholder.set(thread.stack.push_placeholder());
    }
}

/// Whether closing the range of `token` would take along one that is not `unordered`.
fn must_wait(stack: &[StackEntry], token: GuardToken, unordered: &BTreeSet<GuardToken>) -> bool {
    let mut above = stack.iter().skip_while(|entry| entry.token() != token);
    above.any(|entry| entry.domain() == token.domain() && !unordered.contains(&entry.token()))
}

fn enter(call: Call, payload: Option<Number>) -> GuardToken {
    let mut keys = |keys: &mut Keys| keys.payload = payload;
    open::enter(call, payload.map(|_| &mut keys as _))
}
