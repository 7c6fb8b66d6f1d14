//! What stands for `run`, `record` and `top` on other systems.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};

pub(super) use {LinuxOnly as Record, LinuxOnly as Run, LinuxOnly as Top};

/// Linux only
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct LinuxOnly {
    #[arg(hide = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

impl LinuxOnly {
    pub(super) fn run(self) -> Result<ExitCode> {
        bail!("this is Linux only; set ANNOTATE_TRACE to record a program, and read its trace")
    }
}
