//! `annotate record`: records a process that is already running.

use std::process::ExitCode;

use annotate_trace::format::LeftOut;
use anyhow::Result;

use super::destination::OutputArguments;
use super::signals::Signals;
use super::watching::{ProcessArguments, SECOND, follow, parse_length};
use crate::analysis::trigger::{Call, Condition, Trigger};
use crate::commands::{FormatArgument, report};
use crate::present::{self, time};
use crate::source::live::{Progress, Watch};
use crate::source::{Selection, Sources};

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
        let destination = self.output.open(self.process.pid())?;
        let signals = Signals::block_ending();
        let mut watch = self
            .process
            .watch(|now| Trigger::new(self.when.clone(), now))?;
        self.record(&mut watch, &signals)?;
        if self.when.is_some() && !watch.has_answer() {
            present::message(watch.why_silent());
            return Ok(ExitCode::from(1));
        }
        let (mut log, triggers) = watch.finish()?;
        signals.allow_interruption();

        if let Some(condition) = &self.when {
            let Some(call) = first_call(&triggers) else {
                present::message(condition.why_unmet(&triggers));
                return Ok(ExitCode::from(1));
            };
            log.window.from = call.start.saturating_sub(MARGIN);
            log.window.to = call.end.saturating_add(MARGIN);
            let what = format!(
                "events more than 2 s away from a call of {}",
                time(call.end - call.start)
            );
            log.left_out.push(what + LeftOut::LAST_WORDS);
        }
        let sources = Sources::of_logs(vec![log], &self.selection)?;
        let written = destination.map(|it| it.write(&sources)).transpose();
        report::print_summary(&sources, &self.format)?;
        written?.flatten().into_iter().for_each(present::message);
        Ok(ExitCode::SUCCESS)
    }

    fn record(&self, watch: &mut Watch<Trigger>, signals: &Signals) -> Result<()> {
        let (pid, began) = (self.process.pid(), watch.began());
        let deadline = began.saturating_add(self.duration.unwrap_or(u64::MAX));
        let (mut announced, mut has_call, mut forgot_at) = (None, false, began);
        follow(watch, signals, |watch, progress| {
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
            if let Some(call) = first_call(watch.observers()) {
                if !std::mem::replace(&mut has_call, true) {
                    let length = time(call.end - call.start);
                    present::message(format_args!(
                        "{} took {length}; recording 2 s more",
                        call.name
                    ));
                }
                return Ok(now < call.end.saturating_add(MARGIN));
            }
            // The wait may last for days.
            if self.when.is_some() && now > forgot_at + SECOND {
                let open = watch.observers().filter_map(Trigger::oldest_open);
                watch.forget_before(open.fold(now, u64::min).saturating_sub(MARGIN), false)?;
                forgot_at = now;
            }
            Ok(now < deadline)
        })
    }
}

fn first_call<'a>(triggers: impl IntoIterator<Item = &'a Trigger>) -> Option<&'a Call> {
    let calls = triggers.into_iter().filter_map(Trigger::call);
    calls.min_by_key(|call| call.end)
}
