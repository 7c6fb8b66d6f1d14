//! Decides who hears an event, keeps each thread's stack of open ranges, and calls the backends.
//!
//! A front end makes a [`Call`], and hands it to one of these:
//!
//! | Opens | Closes | For |
//! |---|---|---|
//! | [`enter`], [`enter_poll`] | [`exit`] | a push/pop range that a block encloses |
//! | [`push`] | [`pop`] | a push/pop range by hand |
//! | `enter_unordered` | `exit_unordered` | a push/pop range that may be left in any order, with the feature `tracing` |
//! | [`start`] | dropping a [`StartEndRange`] | a range that is on no stack |
//! | [`mark`], [`sample`] | | an instant, a counter |
//!
//! [`current`] gives the id of an open range, and [`add_fields`] gives the range of an id more fields.
//! A [`Gate`] remembers who hears one site, and [`shortcut`] has quicker ways to [`enter`].

mod call;
mod close;
mod control;
mod gate;
mod keys;
mod layout;
mod lent_keys;
mod limited_text;
mod naming;
mod open;
mod range_id;
mod reentry;
pub(super) mod shortcut;
mod stack;
mod start_end;
mod status;
mod streams;
mod thread;
mod thread_name;
mod thread_state;
mod too_late;
#[cfg(feature = "tracing")]
mod unordered;
mod window;

// `gate` takes these from here, so that the model checker can put its own in their place.
use std::sync::atomic::{AtomicUsize, fence};

// Events.
pub(super) use call::{Call, mark, sample, save_keys};
pub(super) use close::{exit, pop};
pub(super) use gate::Gate;
pub(super) use keys::KeyFn;
pub use keys::Keys;
pub(super) use layout::{GateState, GuardToken};
pub(super) use open::{enter, enter_guest, enter_poll, push};
pub(super) use range_id::{add_fields, current, id_for_guest, of_guard as id_of_guard};
pub use start_end::StartEndRange;
pub(super) use start_end::start;
pub(crate) use streams::link_stream_timer;
pub(super) use streams::{drain_streams, poll_streams};
#[cfg(feature = "tracing")]
pub(super) use unordered::{UnorderedId, enter_unordered, exit_unordered, id_of_unordered};

// Who hears them.
pub(super) use control::{
    attach, attached, close_capture, detach, is_paused, open_capture, set_domain_enabled,
    set_paused, start_paused,
};
pub(super) use naming::name_thread;
pub(super) use reentry::ReentryGuard;
pub(super) use status::Status;
pub(crate) use thread::set_thread_paused;
pub(super) use thread::{after_fork_in_child, has_open_range, is_heard, register_thread_with};
pub(super) use too_late::{note_outputs_completed, warn_if_too_late};
pub(super) use window::{
    begin_following_window, calls_of_window_range, has_job_called_window_range, leave_window_board,
};

// What other copies of the library call.
pub(super) use {
    control::{admit, prepare_to_pause, switch_backends, switch_domain, switch_ranges},
    naming::{lend_thread_name, name_thread_here, name_thread_in_all},
    range_id::IDS_TAKEN,
    window::{
        WINDOW_CALLS, close_window, count_window_call, follow_window,
        tell_backends_of_closed_window,
    },
};
