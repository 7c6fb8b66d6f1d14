//! What a pool's threads do about its reader: notice that it has gone, or wait for it.

use super::blocks::Claim;
use super::pool::{Pool, Role};
#[cfg(target_os = "linux")]
use super::{launcher, watcher};

/// Closes the pool if its reader has gone. It is called with each reading of the clocks.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(super) fn check_reader(pool: &Pool, now: u64) {
    match pool.role {
        #[cfg(target_os = "linux")]
        Role::Launcher => launcher::check(pool, now),
        #[cfg(target_os = "linux")]
        Role::Watcher => watcher::check_lease(now),
        _ => {}
    }
}

pub(super) fn claim_block(pool: &Pool) -> Option<Claim> {
    match pool.role {
        #[cfg(target_os = "linux")]
        Role::Launcher => launcher::wait_for_block(pool),
        _ => pool.blocks().claim_oldest(),
    }
}
