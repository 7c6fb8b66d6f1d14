//! Push/pop ranges that may be left in any order, as the `tracing` crate's spans are.
//!
//! Backends need ranges to close newest first. So a range that closes takes those above it along,
//! and each unordered one among them is *split*: it is opened again for the rest of its time. A
//! guard's or a push's range cannot be split, so an unordered range that is left beneath one waits
//! until that one has closed.
//!
//! While one waits, a placeholder lies on top of the stack. No guard beneath the placeholder is the
//! last entry, so each closes by the slow way, which goes to the thread's observer.

use std::collections::BTreeMap;

use annotate_trace::model::{DomainId, Fields, Number, RangeId};

use super::call::Call;
use super::keys::Keys;
use super::layout::{GateState, GuardToken, StackEntry};
use super::reentry::ReentryGuard;
use super::start_end::{self, StartEndRange};
use super::thread::{self, ThreadState, end_range};
use super::thread_state::StackObserver;
use super::window::WindowEnd;
use super::{open, range_id};
use crate::enabled::backend::BackendSet;
use crate::enabled::catalog::Label;
use crate::enabled::sys::local::{Local, here};
use crate::types::name::MAX_DOMAINS;

/// When more ranges than this are split at once, they go on as start/end ranges, which nothing
/// splits again. Otherwise `n` ranges that are left oldest first would make `n * n / 2` parts.
const MAX_REOPENED: usize = 32;

/// The placeholder's, which no real domain has.
const NO_DOMAIN: DomainId = DomainId(MAX_DOMAINS as u16 + 1);

/// What a front end knows an unordered range by: its own address, and a number of its choice.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct UnorderedId {
    pub(crate) owner: usize,
    pub(crate) number: u64,
}

/// One thread's unordered ranges.
#[derive(Default)]
struct Ranges {
    /// In the order of their tokens, which is the stack's.
    on_stack: Vec<OnStack>,
    /// For each id, oldest first.
    off_stack: BTreeMap<UnorderedId, Vec<(Entered, StartEndRange)>>,
    /// How many of `on_stack` have been left, and wait.
    waiting: usize,
    placeholder: Option<GuardToken>,
    entered: u64,
}

/// All that it takes to open a range again.
struct Entered {
    id: UnorderedId,
    /// Counts the thread's unordered ranges.
    serial: u64,
    /// The id with which its latest heard part was split.
    split_id: Option<u64>,
    label: &'static Label,
    payload: Option<Number>,
    parent: Option<RangeId>,
    fields: Fields,
    /// Here rather than on the stack, so that the window outlasts a range that is split.
    _window_end: Option<WindowEnd>,
}

struct OnStack {
    entered: Entered,
    token: GuardToken,
    is_left: bool,
    /// Whether another range has taken it off the stack.
    is_closed: bool,
}

thread_local! {
    static RANGES: Local<Option<Box<Ranges>>> = const { Local::new(None) };
}

fn with_ranges<R>(work: impl FnOnce(&mut Ranges, &ThreadState) -> R) -> R {
    here(&RANGES).with(|ranges| work(ranges.get_or_insert_default(), &thread::current()))
}

/// Opens a range that lasts until this thread gives `id` to [`exit_unordered`].
pub(crate) fn enter_unordered(mut call: Call, id: UnorderedId, saved: &Keys) {
    let (label, window_end) = (call.label, call.window_end.take());
    let token = open::enter(call, Some(&mut |keys| keys.repeat(saved)));
    let _reentry = ReentryGuard::enter();
    with_ranges(|ranges, thread| {
        thread.observer.set(Some(&Observer));
        ranges.entered += 1;
        let mut fields = Fields::new();
        fields.update(&saved.details.fields);
        let entered = Entered {
            id,
            serial: ranges.entered,
            split_id: None,
            label,
            payload: saved.payload,
            parent: saved.details.parent,
            fields,
            _window_end: window_end,
        };
        ranges.add(entered, token);
    });
}

pub(crate) fn exit_unordered(_: &ReentryGuard, id: UnorderedId) {
    if thread::current().observer.get().is_some() {
        with_ranges(|ranges, thread| ranges.exit(thread, id));
    }
}

/// The range that this thread has open for `id`, or the latest part of it.
pub(crate) fn id_of_unordered(_: &ReentryGuard, id: UnorderedId) -> RangeId {
    if thread::current().observer.get().is_none() {
        return RangeId::NONE;
    }
    with_ranges(|ranges, thread| {
        let off_stack = || Some(ranges.off_stack.get(&id)?.last()?.1.id());
        match ranges.newest_on_stack(id) {
            Some(at) => range_id::of_token(thread, ranges.on_stack[at].token),
            None => off_stack().unwrap_or_default(),
        }
    })
}

struct Observer;

impl StackObserver for Observer {
    fn close_guard_out_of_order(&self, token: GuardToken) {
        with_ranges(|ranges, thread| {
            ranges.remove_placeholder(thread);
            ranges.close_through(thread, token);
            ranges.close_waiting_and_reopen(thread, token);
        });
    }

    fn after_pop(&self) {
        with_ranges(|ranges, thread| {
            if ranges.waiting > 0 {
                ranges.remove_placeholder(thread);
                ranges.close_waiting_and_reopen(thread, GuardToken::NOTHING);
            }
        });
    }

    fn after_thread(&self) {
        here(&RANGES).take();
    }
}

impl Ranges {
    fn add(&mut self, entered: Entered, token: GuardToken) {
        if token == GuardToken::NOTHING {
            return self.add_off_stack(entered, StartEndRange::UNHEARD);
        }
        self.on_stack.push(OnStack {
            entered,
            token,
            is_left: false,
            is_closed: false,
        });
    }

    fn add_off_stack(&mut self, entered: Entered, range: StartEndRange) {
        self.off_stack
            .entry(entered.id)
            .or_default()
            .push((entered, range));
    }

    /// Leaves the newest range that has this id.
    fn exit(&mut self, thread: &ThreadState, id: UnorderedId) {
        let at = self.newest_on_stack(id);
        let serial_on_stack = at.map_or(0, |at| self.on_stack[at].entered.serial);
        if let Some(off_stack) = self.off_stack.get_mut(&id)
            && off_stack
                .pop_if(|(entered, _)| entered.serial > serial_on_stack)
                .is_some()
        {
            if off_stack.is_empty() {
                self.off_stack.remove(&id);
            }
            return;
        }
        let Some(at) = at else { return };
        let token = self.on_stack[at].token;
        if let Some(entry) = thread.stack.last().filter(|last| last.token() == token) {
            thread.stack.pop();
            end_range(entry);
            self.on_stack.remove(at);
        } else {
            self.on_stack[at].is_left = true;
            self.waiting += 1;
            self.remove_placeholder(thread);
            self.close_unless_waiting(thread, at);
            self.reopen_split(thread, at);
        }
    }

    fn newest_on_stack(&self, id: UnorderedId) -> Option<usize> {
        self.on_stack
            .iter()
            .rposition(|range| range.entered.id == id && !range.is_left)
    }

    fn position(&self, token: GuardToken) -> Option<usize> {
        self.on_stack
            .binary_search_by_key(&token.serial(), |range| range.token.serial())
            .ok()
            .filter(|&at| self.on_stack[at].token == token)
    }

    /// Closes the range of `token` and those above it, and notes which of ours that took along.
    fn close_through(&mut self, thread: &ThreadState, token: GuardToken) {
        thread.close_through(token, |entry| {
            let Some(at) = self.position(entry.token()) else {
                return end_range(entry);
            };
            let range = &mut self.on_stack[at];
            range.is_closed = true;
            let domain = range.entered.label.domain;
            if range.is_left {
                self.waiting -= 1;
                return end_range(entry);
            }
            if entry.heard_by().is_empty() {
                return;
            }
            let split_id = *range.entered.split_id.insert(range_id::new_id(thread).0);
            for (_, backend) in entry.heard_by().iter() {
                backend.split(domain, split_id);
            }
        });
    }

    fn remove_placeholder(&mut self, thread: &ThreadState) {
        if let Some(placeholder) = self.placeholder.take() {
            thread.close_through(placeholder, end_range);
        }
    }

    fn close_unless_waiting(&mut self, thread: &ThreadState, at: usize) {
        let OnStack {
            token,
            is_left,
            is_closed,
            ..
        } = self.on_stack[at];
        if is_left && !is_closed && !thread.stack.read(|stack| self.must_wait(stack, token)) {
            self.close_through(thread, token);
        }
    }

    /// To be called when a range that cannot be split has closed, and none of ours before `token`.
    #[cold]
    fn close_waiting_and_reopen(&mut self, thread: &ThreadState, token: GuardToken) {
        if self.waiting == 0 {
            let newer = self
                .on_stack
                .partition_point(|range| range.token.serial() < token.serial());
            return self.reopen_split(thread, newer);
        }
        for at in (0..self.on_stack.len()).rev() {
            self.close_unless_waiting(thread, at);
        }
        self.reopen_split(thread, 0);
    }

    /// Opens again those from position `from` on that were closed before they were left.
    #[cold]
    fn reopen_split(&mut self, thread: &ThreadState, from: usize) {
        let closed = self.on_stack.extract_if(from.., |range| range.is_closed);
        let split: Vec<_> = closed.filter(|range| !range.is_left).collect();
        let goes_on_stack = split.len() <= MAX_REOPENED;
        for range in split {
            self.reopen(range.entered, goes_on_stack);
        }
        if self.waiting > 0 && thread.make_room() {
            let unheard = GateState::settled(NO_DOMAIN, BackendSet::EMPTY);
            self.placeholder = thread.stack.try_push_guard(unheard);
        }
    }

    /// Whether closing the range of `token` would take along one that cannot be split.
    fn must_wait(&self, stack: &[StackEntry], token: GuardToken) -> bool {
        let mut above = stack
            .iter()
            .rev()
            .take_while(|entry| entry.token() != token);
        above
            .any(|entry| entry.domain() == token.domain() && self.position(entry.token()).is_none())
    }

    fn reopen(&mut self, entered: Entered, goes_on_stack: bool) {
        let call = Call::new(ReentryGuard::enter(), entered.label);
        let mut keys = |keys: &mut Keys| {
            keys.payload = entered.payload;
            keys.details.split_id = entered.split_id;
            keys.details.parent = entered.parent;
            keys.details.fields.update(&entered.fields);
        };
        if goes_on_stack {
            let token = open::enter(call, Some(&mut keys));
            self.add(entered, token);
        } else {
            let range = start_end::start(call, Some(&mut keys));
            self.add_off_stack(entered, range);
        }
    }
}
