//! What `record` and `top` share: their flags, and the loop in which they follow a process.

use std::time::Duration;

use annotate_trace::pool::Round;
use annotate_trace::pool::layout::{MAX_SIZE, MIN_SIZE};
use annotate_trace::quantity::parse_size;
use anyhow::Result;

use super::signals::Signals;
use crate::present;
use crate::source::live::{Progress, Watch};
use crate::source::{Spool, parse_pid};

/// Between two reads of a pool.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(5);
pub(super) const SECOND: u64 = 1_000_000_000;

#[derive(clap::Args)]
pub(super) struct ProcessArguments {
    /// The process
    #[arg(short, long, value_parser = parse_pid)]
    pub(super) pid: u32,
    /// The memory that it is asked to record in, if it has no flight recorder
    #[arg(long, value_name = "SIZE", default_value = "32MiB", value_parser = parse_pool_size)]
    pool_size: u64,
}

impl ProcessArguments {
    /// See [`Watch::begin`].
    pub(super) fn watch(&self, spool: Spool, keeps_open: bool) -> Result<Watch> {
        Watch::begin(self.pid, self.pool_size, spool, keeps_open)
    }
}

pub(super) fn parse_pool_size(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        size @ MIN_SIZE..=MAX_SIZE => Ok(size),
        _ => Err(format!(
            "expected {} kB to {} GiB",
            MIN_SIZE / 1000,
            MAX_SIZE >> 30
        )),
    }
}

/// Reads until `goes_on` says no, a signal comes, or the process ends the recording. Returns whether a signal came.
pub(super) fn follow(
    watch: &mut Watch,
    signals: &Signals,
    mut goes_on: impl FnMut(&mut Watch, Progress, Vec<Round>) -> Result<bool>,
) -> Result<bool> {
    let mut is_last = false;
    loop {
        let (progress, rounds) = watch.poll()?;
        if progress == Progress::Over {
            present::message(watch.why_over());
            return Ok(is_last);
        }
        if !goes_on(watch, progress, rounds)? || is_last {
            return Ok(is_last);
        }
        is_last = signals.wait(POLL_INTERVAL).is_some();
    }
}
