//! The subcommands.

mod columns;
mod convert;
mod diff;
mod functions;
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod live;
mod page;
mod report;
mod rows;
mod slowest;
mod stacks;

use std::path::PathBuf;
use std::process::ExitCode;

use annotate_trace::quantity::parse_duration;
use anyhow::Result;

use crate::present::{self, Answer, Format};
use crate::source::{Selection, Sources, parse_pid};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Report(report::Report),
    Slowest(slowest::Slowest),
    Diff(diff::Diff),
    Stacks(stacks::Stacks),
    Convert(convert::Convert),
    Run(live::Run),
    Record(live::Record),
    Top(live::Top),
    /// Prints the completions for a shell
    #[command(after_help = "Example:\n  source <(annotate completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// `describe` gives the whole command line's description, from which completions are made.
    pub(crate) fn run(self, describe: fn() -> clap::Command) -> Result<ExitCode> {
        match self {
            Self::Report(report) => report.run()?,
            Self::Slowest(slowest) => slowest.run()?,
            Self::Diff(diff) => return diff.run(),
            Self::Stacks(stacks) => stacks.run()?,
            Self::Convert(convert) => convert.run()?,
            Self::Run(run) => return run.run(),
            Self::Record(record) => return record.run(),
            Self::Top(top) => return top.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut describe(), "annotate", &mut script);
                present::print(&String::from_utf8(script)?)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A length of time that is not zero, in nanoseconds.
fn parse_length(text: &str) -> Result<u64, String> {
    match parse_duration(text)?.as_nanos() as u64 {
        0 => Err("expected a time above zero".to_owned()),
        nanos => Ok(nanos),
    }
}

/// What every subcommand but `diff` reads.
#[derive(clap::Args)]
struct SourceArguments {
    /// Traces, flight files, folders of them, or - for standard input
    #[arg(value_name = "SOURCE", required_unless_present = "pids")]
    paths: Vec<PathBuf>,
    /// Running processes, with commas, and their descendants. They need a flight recorder, or `annotate run`
    #[arg(short = 'p', long = "pid", value_name = "PID", value_delimiter = ',', value_parser = parse_pid)]
    pids: Vec<u32>,
    #[command(flatten)]
    selection: Selection,
}

impl SourceArguments {
    fn traces(&self) -> Result<Sources> {
        Sources::of_traces(&self.paths, &self.pids, &self.selection)
    }
}

#[derive(clap::Args)]
struct FormatArgument {
    /// The form of the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl FormatArgument {
    fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    /// Prints an answer in the form that was asked for, and then its notes on stderr.
    fn print(&self, answer: Answer<'_>) -> Result<()> {
        let notes = answer.notes;
        present::print(&answer.written(self.format))?;
        notes.iter().for_each(present::message);
        Ok(())
    }
}
