//! `annotate record`: records a process that is already running.

use std::process::ExitCode;

use annotate_trace::format::LeftOut;
use anyhow::Result;

use super::destination::OutputArguments;
use super::signals::Signals;
use super::spooling::spool_for;
use super::watching::{ProcessArguments, SECOND, follow, parse_length};
use crate::analysis::trigger::{Call, Condition, Trigger};
use crate::commands::{FormatArgument, report};
use crate::present::{self, time};
use crate::source::live::{Progress, Watch};
use crate::source::{ProcessLog, Selection, Sources};

/// How much `--when` keeps before its call, and after it.
const MARGIN: u64 = 2 * SECOND;

const EXAMPLES: &str = "\
Examples:
  annotate record -p 4711 -d 10s                               the summary of ten seconds
  annotate record -p 4711 -o now.pftrace                       a trace, until Ctrl-C
  annotate record -p 4711 --when 'handle>100ms' -o slow.pftrace  the next slow call";

/// Records a running process, with no restart, and prints the summary
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Record {
    #[command(flatten)]
    process: ProcessArguments,
    /// Stop after this long, such as 10s, and not only at Ctrl-C
    #[arg(short, long, value_parser = parse_length)]
    duration: Option<u64>,
    /// Keep 2 s either side of the first call that is longer, and end. Exit with status 1 if none is
    #[arg(long, value_name = "NAME>DURATION", value_parser = Condition::parse)]
    when: Option<Condition>,
    #[command(flatten)]
    output: OutputArguments,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    selection: Selection,
}

impl Record {
    pub(in crate::commands) fn run(self) -> Result<ExitCode> {
        self.selection.check()?;
        let destination = self.output.open(self.process.pid)?;
        let signals = Signals::block_ending();
        let mut watch = self.process.watch(spool_for(destination.as_ref()), false)?;
        let mut trigger = (self.when.clone()).map(|it| Trigger::new(it, watch.began()));
        self.record(&mut watch, trigger.as_mut(), &signals)?;
        let log = match trigger.as_ref().map(|it| (it, it.call())) {
            None => {
                let deadline = self.deadline(&watch);
                watch.finish(0, deadline)?
            }
            Some((_, Some(call))) => around(call, watch)?,
            Some((trigger, None)) => {
                present::message(match watch.has_answer() {
                    true => trigger.why_unmet(),
                    false => watch.why_silent().to_string(),
                });
                for loss in trigger.losses() {
                    present::message(format_args!("{loss}, and such a call may be among them"));
                }
                (watch.note_on_unseen_calls().into_iter()).for_each(present::message);
                return Ok(ExitCode::from(1));
            }
        };
        signals.allow_interruption();
        let sources = Sources::of_logs(vec![log], &self.selection)?;
        let written = destination.map(|it| it.write(&sources)).transpose();
        report::print_summary(&sources, &self.format)?;
        written?.flatten().into_iter().for_each(present::message);
        Ok(ExitCode::SUCCESS)
    }

    fn deadline(&self, watch: &Watch) -> u64 {
        (watch.began()).saturating_add(self.duration.unwrap_or(u64::MAX))
    }

    fn record(
        &self,
        watch: &mut Watch,
        mut trigger: Option<&mut Trigger>,
        signals: &Signals,
    ) -> Result<()> {
        let (pid, began) = (self.process.pid, watch.began());
        let (mut announced, mut has_call) = (None, false);
        follow(watch, signals, |watch, progress, rounds| {
            let now = watch.complete_until();
            if announced != Some(progress)
                && (progress == Progress::Recording || now > began + SECOND)
            {
                announced = Some(progress);
                present::message(match progress {
                    Progress::Waiting => {
                        format!("waiting for process {pid} to make an annotated call")
                    }
                    _ => format!("recording process {pid}; Ctrl-C stops"),
                });
            }
            if let Some(trigger) = &mut trigger {
                trigger.play(rounds, now);
                if let Some(call) = trigger.call() {
                    if !std::mem::replace(&mut has_call, true) {
                        present::message(format_args!("{call}; recording 2 s more"));
                    }
                    return Ok(now < call.end.saturating_add(MARGIN));
                }
                // The wait may last for days.
                watch.forget_before(trigger.earliest_start(now).saturating_sub(MARGIN))?;
            }
            Ok(now < self.deadline(watch))
        })
    }
}

/// Detaches, and returns the call with its margins.
fn around(call: &Call, mut watch: Watch) -> Result<ProcessLog> {
    let (from, to) = (
        call.start.saturating_sub(MARGIN),
        call.end.saturating_add(MARGIN),
    );
    if call.start < watch.began() {
        watch.reach_back_to(from);
    }
    let (mut log, length) = (watch.finish(from, to)?, time(call.end - call.start));
    let what = match call.is_open {
        true => format!("events more than 2 s away from the first {length} of a call"),
        false => format!("events more than 2 s away from a call of {length}"),
    };
    log.left_out.push(what + LeftOut::LAST_WORDS);
    Ok(log)
}
