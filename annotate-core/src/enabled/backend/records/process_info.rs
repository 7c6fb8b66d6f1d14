//! What a trace or a summary says of this process.

use std::process;
use std::time::SystemTime;

use annotate_trace::model::ProcessInfo;

use super::clock;
use crate::enabled::config;
use crate::enabled::sys::os;

/// The program's name, and in a job of many ranks which one this is.
pub(crate) fn title() -> String {
    let name = os::process_name();
    match config::rank() {
        Some(rank) => format!("{name} (rank {rank} on {})", os::host_name()),
        None => name,
    }
}

/// For a trace that begins now.
pub(crate) fn now(title: &str) -> ProcessInfo {
    ProcessInfo {
        title: title.to_owned(),
        host: os::host_name(),
        identity: os::process_identity().unwrap_or_default(),
        ..without_texts()
    }
}

/// The same with no allocation, and no file read.
pub(crate) fn without_texts() -> ProcessInfo {
    let (began_monotonic, began_wall) = clock::read_together(os::monotonic_nanos, wall_nanos);
    ProcessInfo {
        pid: process::id(),
        began_wall,
        began_monotonic,
        ..ProcessInfo::default()
    }
}

fn wall_nanos() -> u64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_1970.as_nanos() as u64
}
