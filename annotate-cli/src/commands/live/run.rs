//! `annotate run`: records a command and all its descendants.

use std::ffi::{OsString, c_int};
use std::io;
use std::process::{self, Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{
    Pid, WaitId, WaitIdOptions, WaitOptions, WaitStatus, getpgid, getpgrp, getpid, kill_process,
    set_child_subreaper, wait, waitid,
};

use super::descriptors;
use super::destination::OutputArguments;
use super::ending_signal::EndingSignal;
use super::run_outcome::Outcome;
use super::signals::{self, Signal, Signals};
use super::spooling::spool_for;
use super::watching::parse_pool_size;
use crate::present::{self, some_of};
use crate::source::Selection;
use crate::source::live::{Launcher, Preparation, Sampler, check_proc, name_nvtx_tool};

/// How long the command's descendants get to end after it, as those do that got the same Ctrl-C.
const GRACE: Duration = Duration::from_secs(1);

/// Batch systems warn a job with these.
const ALSO_PASSED_ON: [c_int; 3] = [libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];
/// The first ends a pause. The second, from `ulimit -f`, would kill us at a write that can just fail.
const OUR_OWN: [c_int; 2] = [libc::SIGCHLD, libc::SIGXFSZ];

const EXAMPLES: &str = "\
Examples:
  annotate run -- ./app                                the summary, on stderr
  annotate run -o tests.pftrace -- cargo test          one trace of all processes
  annotate run --sample -- ./app                       the functions inside the ranges, or with none
  annotate run -- python train.py                      with the NVTX ranges of Python and C++
  mpirun -n 4 annotate run -o 'rank%q{OMPI_COMM_WORLD_RANK}.pftrace' -- ./solver

It exits as the command did.";

/// Records a command and all its descendants, however they end, and prints the summary
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Run {
    #[command(flatten)]
    output: OutputArguments,
    /// The most that a process may have recorded and unread, before it waits [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_pool_size)]
    pool_size: Option<u64>,
    /// Also sample the stacks of all threads, running or blocked. The program needs no annotations
    #[arg(long)]
    sample: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    selection: Selection,
}

/// The command, and the orphans among its descendants, which become our children.
struct Children {
    command: Pid,
    status: Option<WaitStatus>,
    ending: EndingSignal,
    are_any_left: bool,
    /// Whether we had children before the command, from a shell that has become us by `exec`.
    include_strangers: bool,
}

impl Run {
    pub(in crate::commands) fn run(mut self) -> Result<ExitCode> {
        self.selection.check()?;
        if self.sample {
            check_proc()?;
            self.selection = self.selection.for_samples();
        }
        let destination = self.output.open(process::id(), None)?;
        let signals = Signals::block(&[&signals::ENDING[..], &ALSO_PASSED_ON, &OUR_OWN].concat());
        let mut launcher = Launcher::new(self.pool_size)?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        launcher.prepare(&mut command);
        let nvtx_tool = name_nvtx_tool(&mut command);
        signals.prepare(&mut command);
        let sampling = self.sample.then(Preparation::for_command);
        let mut children = match Children::start(&mut command) {
            Ok(children) => children,
            Err(error) => {
                present::message(format_args!(
                    "cannot run {}: {error}",
                    self.command[0].display()
                ));
                // As a shell does.
                let is_missing = error.kind() == io::ErrorKind::NotFound;
                return Ok(ExitCode::from(if is_missing { 127 } else { 126 }));
            }
        };
        if let Err(cause) = nvtx_tool {
            present::message(format_args!("only Rust's ranges are recorded: {cause:#}"));
        }
        descriptors::close_inherited();
        descriptors::raise_limit();

        let sampler = sampling.map(|it| {
            it.refusal().into_iter().for_each(present::message);
            it.start(
                children.command.as_raw_pid().cast_unsigned(),
                spool_for(destination.as_ref()),
            )
        });
        let mut outcome = Outcome::new(destination, &self.selection, self.sample);
        let status = children.supervise(&mut launcher, &signals, &mut outcome);
        let signal = children.ending.stop(status.terminating_signal());
        let (sampled, recorded) = (sampler.map(Sampler::finish), launcher.finish());
        signals.allow_interruption();
        let note = note_on_survivors(&recorded.still_running, children.has_survivors());
        let answered = outcome.answer(recorded, sampled, signal, has_crashed(status));
        note.into_iter().for_each(present::message);
        match answered {
            Err(error) if status.exit_status() == Some(0) => return Err(error),
            Err(error) => present::message(format_args!("{error:#}")),
            Ok(()) => {}
        }
        if let Some(signal) = status.terminating_signal() {
            signals::die_by(signal);
            return Ok(ExitCode::from(128 + signal as u8));
        }
        Ok(ExitCode::from(status.exit_status().unwrap_or(2) as u8))
    }
}

/// By a signal or a panic, also as a shell passes those on. Any other status may be a program's answer.
fn has_crashed(status: WaitStatus) -> bool {
    (status.exit_status()).is_none_or(|code| matches!(code, 101 | 129..=192))
}

impl Children {
    fn start(command: &mut Command) -> io::Result<Self> {
        let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let include_strangers = waitid(WaitId::All, look).is_ok();
        // Without this, only descendants that record would be known to outlive the command.
        let _ = set_child_subreaper(Some(getpid()));
        Ok(Self {
            command: Pid::from_child(&command.spawn()?),
            status: None,
            ending: EndingSignal::new(),
            are_any_left: true,
            include_strangers,
        })
    }

    /// Drains the pools and passes signals on, until the command has ended and the grace is over.
    fn supervise(
        &mut self,
        launcher: &mut Launcher,
        signals: &Signals,
        outcome: &mut Outcome<'_>,
    ) -> WaitStatus {
        let mut ended_at = None;
        loop {
            self.reap();
            let (news, pause) = launcher.drain();
            outcome.add(news);
            if let Some(status) = self.status {
                let is_over = !launcher.has_open_pools() && !self.has_survivors();
                if is_over || ended_at.get_or_insert_with(Instant::now).elapsed() > GRACE {
                    // The command may have died of a Ctrl-C that we have yet to take.
                    while self.next_signal(signals, Duration::ZERO).is_some() {}
                    return status;
                }
            }
            if let Some(signal) = self.next_signal(signals, pause)
                && self.status.is_none()
                && !OUR_OWN.contains(&signal.number)
                && !(signal.is_from_key && getpgid(Some(self.command)) == Ok(getpgrp()))
                && signal.sender != self.command.as_raw_pid().cast_unsigned()
                && let Some(signal) = rustix::process::Signal::from_named_raw(signal.number)
            {
                // The id is still the command's, since it has not been reaped.
                let _ = kill_process(self.command, signal);
            }
        }
    }

    fn next_signal(&mut self, signals: &Signals, pause: Duration) -> Option<Signal> {
        let deadline = Instant::now() + pause;
        let signal = signals.wait(pause);
        match &signal {
            // A stop and a continuation end a wait early.
            None => self.ending.note_quiet_until(deadline.min(Instant::now())),
            Some(signal) => self.ending.note(signal.number),
        }
        signal
    }

    fn reap(&mut self) {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.command => {
                    self.status.get_or_insert(status);
                }
                Ok(Some(_orphan)) => {}
                Ok(None) => return,
                Err(_) => return self.are_any_left = false,
            }
        }
    }

    fn has_survivors(&self) -> bool {
        self.are_any_left && !self.include_strangers
    }
}

fn note_on_survivors(recording: &[String], has_survivors: bool) -> Option<String> {
    let who = match recording {
        [] if !has_survivors => return None,
        [] => "some of its descendants".to_owned(),
        _ => some_of(recording),
    };
    Some(format!(
        "the command was outlived by {who}, left running and no longer recorded"
    ))
}
