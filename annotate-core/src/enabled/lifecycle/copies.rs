//! Meeting the other copies of the library in the process, as this one loads. Linux only.

use crate::enabled::backend::copies::interface::{Follower, Leader, Text};
use crate::enabled::backend::{copies, pools};
use crate::enabled::catalog::DomainInfo;
use crate::enabled::config::Config;
use crate::enabled::runtime::ReentryGuard;
use crate::enabled::sys::{os, report};
use crate::enabled::{recorder, runtime};
use crate::types::intern::AtomicRef;

static AS_LEADER: Leader = Leader {
    admit: runtime::admit,
    set_paused: runtime::set_paused,
    open_capture: runtime::open_capture,
    close_capture: runtime::close_capture,
    set_domain_enabled,
    name_thread: runtime::name_thread_in_all,
    lend_thread_name: runtime::lend_thread_name,
    ids_taken: &runtime::IDS_TAKEN,
    window_calls: &runtime::WINDOW_CALLS,
    count_window_call: runtime::count_window_call,
    close_window: runtime::close_window,
    recorder: recorder::for_followers,
    join_launcher: join_launcher_in_all,
    follow_window: runtime::follow_window,
};

static AS_FOLLOWER: Follower = Follower {
    next: AtomicRef::new(),
    prepare_to_pause: runtime::prepare_to_pause,
    switch_backends: runtime::switch_backends,
    switch_ranges: runtime::switch_ranges,
    switch_domain,
    name_thread: runtime::name_thread_here,
    window_closed: runtime::tell_backends_of_closed_window,
    domain_name,
    join_launcher,
};

/// Becomes the leader or a follower, if the environment asks for one timeline.
pub(super) fn meet(config: &Config) {
    if config.launcher.is_none() && !config.names_own_nvtx_tool {
        return;
    }
    os::pin_module();
    if let Err(error) = copies::find_leader(&AS_LEADER) {
        report::log(format_args!(
            "this copy of the library acts alone, since it cannot look for others: {error}"
        ));
    }
    let Some(leader) = copies::leader() else {
        return;
    };
    let follower = (leader.admit)(&AS_FOLLOWER, config.starts_paused());
    report::log(format_args!(
        "this copy of the library follows one that was loaded earlier"
    ));
    if let Some(shared) = (leader.recorder)().filter(|_| config.names_own_nvtx_tool) {
        recorder::forward_to(shared, follower);
    }
}

extern "C" fn join_launcher_in_all() {
    join_launcher();
    copies::have_others_join_launcher();
}

extern "C" fn join_launcher() {
    // A thread that is inside this copy may hold the lock under which it makes its pools.
    if let Some(_reentry) = ReentryGuard::from_outside() {
        pools::open_due_launcher_pool();
    }
}

extern "C" fn set_domain_enabled(name: Text<'_>, enabled: bool) {
    let _reentry = ReentryGuard::enter();
    runtime::set_domain_enabled(DomainInfo::named(name.get().unwrap_or_default()), enabled);
}

extern "C" fn switch_domain(name: Text<'_>, enabled: bool) {
    let _reentry = ReentryGuard::enter();
    runtime::switch_domain(DomainInfo::named(name.get().unwrap_or_default()), enabled);
}

extern "C" fn domain_name(number: usize) -> Text<'static> {
    let domain = DomainInfo::all().nth(number);
    domain.map_or(Text::NONE, |domain| Text::new(domain.name))
}
