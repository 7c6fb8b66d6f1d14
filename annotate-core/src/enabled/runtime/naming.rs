//! Giving a thread the name that the program chose, in every copy of the library.

use std::fmt::Display;

use super::control;
use super::limited_text::write_text;
use super::reentry::ReentryGuard;
use super::thread::{current, keep_thread_name};
use crate::enabled::backend::copies::{self, interface::Text};
use crate::enabled::sys::own_vec::OwnText;

/// The name is kept even while idle, for a recording that starts later.
pub(crate) fn name_thread(_: &ReentryGuard, name: &dyn Display) {
    let mut text = OwnText::new();
    write_text(&mut text, format_args!("{name}"));
    match copies::leader() {
        Some(leader) => (leader.name_thread)(Text::new(&text)),
        None => name_thread_in_all(Text::new(&text)),
    }
}

/// In this copy of the library, and in its followers.
pub(crate) extern "C" fn name_thread_in_all(name: Text<'_>) {
    let _reentry = ReentryGuard::enter();
    name_thread_here(name);
    copies::followers().for_each(|follower| (follower.name_thread)(name));
}

pub(crate) extern "C" fn name_thread_here(name: Text<'_>) {
    let (_reentry, thread) = (ReentryGuard::enter(), current());
    keep_thread_name(name);
    let backends = control::attached().union(thread.registered_with());
    if !backends.is_empty() {
        thread.send_name(backends);
    }
}

pub(crate) extern "C" fn lend_thread_name(receive: extern "C" fn(Text<'_>)) {
    let _reentry = ReentryGuard::enter();
    if let Some(name) = current().chosen_name.get() {
        receive(Text::new(&name));
    }
}
