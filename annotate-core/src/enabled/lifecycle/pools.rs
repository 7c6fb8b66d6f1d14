//! Attaching the pools' backend while there is a pool, be it the program's or a watcher's.

use std::sync::atomic::{Ordering, fence};

use crate::enabled::backend::pools::{self, Pools};
use crate::enabled::backend::{BackendId, BackendSet};
use crate::enabled::config;
use crate::enabled::runtime::{self, Gate, Status};
use crate::enabled::sys::os;

/// Returns the set to attach for a pool.
pub(super) fn install() -> BackendSet {
    BackendId::POOLS.install("pool", &Pools);
    pools::on_close(follow_pools);
    BackendSet::POOLS
}

/// Attaches or detaches the backend, to agree with the pools. It takes no lock.
pub(super) fn follow_pools() {
    loop {
        // Orders the change that we follow, or have just made, before the look at both.
        fence(Ordering::SeqCst);
        let is_wanted = pools::is_any_wanted();
        match (is_wanted, runtime::attached().contains(BackendId::POOLS)) {
            (true, false) => runtime::attach(install()),
            (false, true) => runtime::detach(BackendSet::POOLS),
            // Whoever changes either looks at both again, so the last to do so leaves them agreed.
            _ => return,
        }
    }
}

pub(super) fn let_watchers_find_us() {
    let allows_watchers = !config::get().declines_watchers;
    #[cfg(target_os = "linux")]
    if allows_watchers && cfg!(target_pointer_width = "64") {
        pools::open_door();
    }
    pools::publish_descriptor(Status::doorbell(), Gate::list_address(), allows_watchers);
}

/// To be called before the module that holds `gate` is unloaded, while ours stays.
pub(crate) extern "C" fn withdraw_gate(gate: &'static Gate) {
    gate.unlist();
    #[cfg(target_os = "linux")]
    pools::renew_door();
}

/// It may run in any annotated call, so it leaves the module unpinned: that needs the loader's lock.
pub(super) fn answer_doorbell() {
    if Status::take_ring() {
        #[cfg(target_os = "linux")]
        pools::answer_watcher();
        follow_pools();
    }
}

/// To be called from the last destructor of our module, at exit or as it is unloaded.
#[cfg(target_os = "linux")]
pub(super) fn finish() {
    /// For threads that are ending to leave our hook.
    const GRACE: std::time::Duration = std::time::Duration::from_millis(100);

    let has_had_watcher = pools::refuse_further_watchers();
    let has_hook = os::has_thread_exits();
    if (has_had_watcher || has_hook) && os::can_be_unloaded() {
        os::forget_thread_exits();
        pools::end_attachment();
        if has_hook {
            std::thread::sleep(GRACE);
        }
    }
    pools::leave_if_launcher_is_gone();
    pools::note_sign_of_clean_exit();
}
