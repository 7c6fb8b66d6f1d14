//! Running processes: reading their flight recorders, attaching to them, and launching them.
//!
//! `docs/flight-format.md` states the protocols.

mod attachment;
mod door;
mod elf_notes;
mod host;
mod inbox;
mod launcher;
mod logs;
mod nvtx_tool;
mod rights;
mod streams;
mod threads;
mod watch;

use annotate_trace::format::LeftOut;
use annotate_trace::pool::attach::Word;
use anyhow::{Result, bail};

use self::host::Host;
use super::pools::{ProcessLog, Snapshot, Spool};

pub(crate) use launcher::{Launcher, News, Recorded};
pub(crate) use logs::Logs;
pub(crate) use nvtx_tool::name_nvtx_tool;
pub(crate) use streams::Streams;
pub(crate) use watch::{Progress, Watch};

/// All that the process's flight recorders hold. The process is only read.
pub(super) fn snapshot(pid: u32, spool: &Spool) -> Result<ProcessLog> {
    let host = Host::open(pid)?;
    let (copies, mut pools) = (host.copies()?, Vec::new());
    for (_, descriptor) in &copies {
        if let address @ 1.. = descriptor.get(Word::FlightPool) {
            let now = |_: &_| Some(host.now());
            pools.push(Snapshot::of(&host.pool_at(address), now)?);
        }
    }
    let has_all = pools.len() == copies.len();
    let Some(mut log) = ProcessLog::of_snapshots(pools, spool) else {
        bail!(
            "it has no flight recorder, so its past is not known; start it with ANNOTATE_FLIGHT=1, \
             or see what it does from now on with `annotate record -p {pid}`"
        );
    };
    if !has_all {
        let what = "the events of copies of the library that have no flight recorder";
        log.left_out.push([what, LeftOut::LAST_WORDS].concat());
    }
    Ok(log)
}
