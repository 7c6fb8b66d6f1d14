//! The subcommands that record running processes, and what they share.

mod descriptors;
mod destination;
mod ending_signal;
mod record;
mod run;
mod run_outcome;
mod signals;
mod spooling;
mod top;
mod watching;

pub(super) use record::Record;
pub(super) use run::Run;
pub(super) use top::Top;
