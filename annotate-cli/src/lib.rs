//! The insides of the `annotate` command. They have no stable API.
//!
//! | Layer | Job |
//! |---|---|
//! | `commands` | A file for each subcommand: its flags, and its answer in each format |
//! | `analysis` | From events to facts: whole ranges, the call tree, sums, noise |
//! | `source` | From files and running processes to events |
//! | `present` | Tables, CSV, JSON, messages and the progress bar |
//! | `names` | Which names a NAME stands for |

mod analysis;
mod commands;
mod names;
mod present;
mod source;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use commands::Command;

const EXAMPLES: &str = "\
Examples:
  ANNOTATE_TRACE=app.pftrace ./app          record a trace
  annotate report app.pftrace               where did the time go?
  annotate slowest handle app.pftrace       which calls were slow, and why?
  annotate diff old.pftrace new.pftrace     did my change help?
  annotate convert app.pftrace -o app.svg   a flame graph
  annotate run -o all.pftrace -- make test  record a whole tree of processes
  annotate top -p 4711                      what is this process doing now?

Exit status: 0; 1 for a --fail-above that tripped or a --when that did not; 2 for an error.";

/// Answers questions about an annotated program, from its traces or while it runs.
#[derive(Parser)]
#[command(name = "annotate", version, after_help = EXAMPLES)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

/// Does what the process's arguments ask for.
pub fn main() -> ExitCode {
    run(std::env::args_os())
}

/// The same with other arguments, the first of which is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let result = CommandLine::parse_from(arguments)
        .command
        .run(<CommandLine as clap::CommandFactory>::command);
    result.unwrap_or_else(|error| {
        present::message(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}
