//! What a trace or a summary says of this process.

use std::process;
use std::time::SystemTime;

use annotate_trace::model::ProcessInfo;

use super::clock;
use crate::enabled::config;
use crate::enabled::sys::os;

/// The program's name, and in a job of many ranks which one this is.
pub(super) fn title() -> String {
    let name = os::process_name();
    match config::rank() {
        Some(rank) => format!("{name} (rank {rank} on {})", os::host_name()),
        None => name,
    }
}

/// For a trace that begins now.
pub(super) fn now(title: &str) -> ProcessInfo {
    let (began_monotonic, began_wall) = clock::read_together(os::monotonic_nanos, wall_nanos);
    ProcessInfo {
        pid: process::id(),
        title: title.to_owned(),
        host: os::host_name(),
        identity: os::process_identity().unwrap_or_default(),
        began_wall,
        began_monotonic,
    }
}

fn wall_nanos() -> u64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_1970.as_nanos() as u64
}
