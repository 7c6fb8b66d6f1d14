//! `annotate record`: records a process that is already running.

use std::num::NonZeroU32;
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use annotate_trace::format::LeftOut;
use anyhow::{Result, bail, ensure};

use super::descriptors;
use super::destination::{Destination, OutputArguments};
use super::signals::Signals;
use super::spooling::spool_for;
use super::watching::{ProcessArguments, SECOND, follow};
use crate::analysis::trigger::{Call, Condition, Trigger};
use crate::commands::columns::Column;
use crate::commands::{FormatArgument, parse_length, report};
use crate::present::{self, some_of, time};
use crate::source::live::{
    Preparation, Progress, Sampled, Sampler, Watch, can_be_sampled, check_proc,
};
use crate::source::{ProcessLog, Selection, Sources};

/// How much `--when` keeps before its call, and after it.
const MARGIN: u64 = 2 * SECOND;

const EXAMPLES: &str = "\
Examples:
  annotate record -p 4711 -d 10s                               the summary of ten seconds
  annotate record -p 4711 -o now.pftrace                       a trace, until Ctrl-C
  annotate record -p 4711 -d 10s --sample                      the functions inside its ranges
  annotate record -p 4711 --when 'handle>100ms' -o slow.pftrace  the next slow call
  annotate record -p 4711 --when 'handle=panicked' --repeat 3 -o panic.pftrace  panic-1.pftrace and two more";

/// Records a running process, with no restart, and prints the summary
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Record {
    #[command(flatten)]
    process: ProcessArguments,
    /// Stop after this long, such as 10s, and not only at Ctrl-C
    #[arg(short, long, value_parser = parse_length)]
    duration: Option<u64>,
    /// Keep 2 s either side of the first such call, and end: 'NAME>100ms', 'NAME=panicked' or 'NAME=cancelled'.
    /// Exit with status 1 if there is none
    #[arg(long, value_name = "CONDITION", value_parser = Condition::parse)]
    when: Option<Condition>,
    /// Go on until there have been so many, with a numbered file for each
    #[arg(long, value_name = "COUNT", requires = "when")]
    repeat: Option<NonZeroU32>,
    /// Also sample the stacks of all threads, running or blocked, and print those. The process needs no annotations
    #[arg(long)]
    sample: bool,
    #[command(flatten)]
    output: OutputArguments,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    selection: Selection,
}

/// What is left to answer as the recording ends.
enum Last {
    Log(Box<ProcessLog>),
    OnlySamples,
    Nothing,
}

impl Record {
    pub(in crate::commands) fn run(mut self) -> Result<ExitCode> {
        self.selection.check()?;
        if self.sample {
            check_proc()?;
            self.selection = self.selection.for_samples();
        }
        ensure!(
            self.when.is_none() || !self.selection.has_filters(),
            "--when fires on any call of its name, which a filter might then leave out; record without filters, and give them to the command that reads the file"
        );
        let first = self.destination(1)?;
        let signals = Signals::block_ending();
        let watch = match self.process.watch(spool_for(first.as_ref()), self.sample) {
            Err(error)
                if self.sample && self.when.is_none() && can_be_sampled(self.process.pid) =>
            {
                present::message(format_args!("there will be only samples: {error:#}"));
                None
            }
            watch => Some(watch?),
        };
        let sampler = self.sample.then(|| {
            descriptors::raise_limit();
            let sampling = Preparation::for_process(self.process.pid);
            sampling.refusal().into_iter().for_each(present::message);
            sampling.start(self.process.pid, spool_for(first.as_ref()))
        });
        let is_attached = watch.is_some();
        let (logs, recorded) = mpsc::channel();
        // Answers are made on a thread of their own, so that the pools are read meanwhile.
        thread::scope(|scope| {
            let answers = scope.spawn(|| self.answer_all(first, recorded, is_attached));
            let keep = |log| {
                logs.send((Some(log), sampler.as_ref().map(Sampler::so_far)))
                    .is_ok()
            };
            let last = match watch {
                Some(watch) => self.record(watch, sampler.as_ref(), &signals, keep),
                None => {
                    self.wait(&signals, self.duration.unwrap_or(u64::MAX));
                    Ok(Last::OnlySamples)
                }
            };
            let sampled = sampler.map(Sampler::finish);
            let result = last.map(|last| match last {
                Last::Log(log) => _ = logs.send((Some(*log), sampled)),
                Last::OnlySamples => _ = logs.send((None, sampled)),
                Last::Nothing => {}
            });
            drop(logs);
            signals.allow_interruption();
            let count = answers.join().expect("answering does not panic");
            result
                .and(count)
                .map(|count| ExitCode::from(u8::from(count == 0)))
        })
    }

    fn destination(&self, number: u32) -> Result<Option<Destination>> {
        self.output
            .open(self.process.pid, self.repeat.map(|_| number))
    }

    /// Returns how many there were.
    fn answer_all(
        &self,
        mut first: Option<Destination>,
        logs: mpsc::Receiver<(Option<ProcessLog>, Option<Sampled>)>,
        is_attached: bool,
    ) -> Result<u32> {
        let mut count = 0;
        for (log, sampled) in logs {
            count += 1;
            let destination = if count == 1 {
                first.take()
            } else {
                self.destination(count)?
            };
            let mut logs = Vec::from_iter(log);
            let children = (sampled.as_ref()).map_or(Vec::new(), |it| it.others(self.process.pid));
            let mut notes = sampled.map_or(Vec::new(), |it| it.add_to(&mut logs));
            // Without an attach, the user has been told that there will be only samples.
            if is_attached && !children.is_empty() {
                let children = some_of(&children);
                notes.push(note_on_unheard(&format!("of its children ({children})")));
            }
            let Some(first) = logs.first_mut() else {
                notes.iter().for_each(present::message);
                bail!(
                    "process {}: it has no samples, and may have ended",
                    self.process.pid
                );
            };
            first.left_out.extend(notes);
            let sources = Sources::of_logs(logs, &self.selection)?;
            let written = destination.map(|it| it.write(&sources)).transpose();
            match self.sample {
                true => report::samples::print(&sources, &self.format)?,
                false => report::print_summary(&sources, Column::TOTAL, &self.format)?,
            }
            written?.flatten().into_iter().for_each(present::message);
        }
        if let Some(wanted) = self.repeat.filter(|it| (1..it.get()).contains(&count)) {
            present::message(format_args!(
                "the recording ended after {count} of {wanted}"
            ));
        }
        Ok(count)
    }

    /// For a process that has only samples: until so many nanoseconds are over, a signal comes or it ends.
    fn wait(&self, signals: &Signals, nanos: u64) {
        const PAUSE: Duration = Duration::from_millis(100);
        let (began, duration) = (Instant::now(), Duration::from_nanos(nanos));
        while let Some(left) = duration.checked_sub(began.elapsed())
            && can_be_sampled(self.process.pid)
            && signals.wait(left.min(PAUSE)).is_none()
        {}
    }

    fn deadline(&self, watch: &Watch) -> u64 {
        (watch.began()).saturating_add(self.duration.unwrap_or(u64::MAX))
    }

    /// Gives `keep` each recording but the last, for as long as that says yes. Then it detaches.
    fn record(
        &self,
        mut watch: Watch,
        sampler: Option<&Sampler>,
        signals: &Signals,
        keep: impl Fn(ProcessLog) -> bool,
    ) -> Result<Last> {
        let (pid, began) = (self.process.pid, watch.began());
        let mut trigger = self.when.clone().map(|it| Trigger::new(it, began));
        let (mut announced, mut has_call, mut kept) = (None, false, 0);
        let is_interrupted = follow(&mut watch, signals, |watch, progress, rounds| {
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
                    let is_whole = now >= call.end.saturating_add(MARGIN);
                    if !is_whole || self.repeat.is_none_or(|it| kept + 1 == it.get()) {
                        return Ok(!is_whole);
                    }
                    let is_wanted = keep(around(call, watch)?);
                    (has_call, kept) = (false, kept + 1);
                    trigger.rearm();
                    return Ok(is_wanted);
                }
                // The wait may last for days.
                let oldest = trigger.earliest_start(now).saturating_sub(MARGIN);
                watch.forget_before(oldest)?;
                sampler.inspect(|it| it.keep_only_last(now.saturating_sub(oldest) + SECOND));
            }
            Ok(now < self.deadline(watch))
        })?;
        Ok(match trigger.as_ref().map(|it| (it, it.call())) {
            None if sampler.is_some() && watch.has_called_exec() => {
                let left = self.deadline(&watch).saturating_sub(watch.now());
                if left > 0 && !is_interrupted {
                    present::message("its new program is sampled, without its ranges");
                    self.wait(signals, left);
                }
                past_exec(&watch, self.deadline(&watch))
            }
            None => match watch.between(0, self.deadline(&watch)) {
                Some(log) => Last::Log(log.into()),
                None if sampler.is_some() => Last::OnlySamples,
                None => return Err(watch.why_silent()),
            },
            Some((_, Some(call))) => Last::Log(around(call, &watch)?.into()),
            Some(_) if kept > 0 => Last::Nothing,
            Some((trigger, None)) => {
                tell_why_unmet(trigger, &watch);
                Last::Nothing
            }
        })
    }
}

fn tell_why_unmet(trigger: &Trigger, watch: &Watch) {
    present::message(match watch.has_answer() {
        true => trigger.why_unmet(),
        false => watch.why_silent().to_string(),
    });
    for loss in trigger.losses() {
        present::message(format_args!("{loss}, and such a call may be among them"));
    }
    (watch.note_on_unseen_calls().into_iter()).for_each(present::message);
}

/// The ranges up to an `exec`, in a window that goes on until now for the sake of the samples.
fn past_exec(watch: &Watch, deadline: u64) -> Last {
    let Some(mut log) = watch.between(0, deadline) else {
        return Last::OnlySamples;
    };
    log.window.to = deadline.min(watch.now());
    log.left_out.push(note_on_unheard("after its exec"));
    Last::Log(log.into())
}

/// Only the program that `record` attaches to gives ranges, while its whole family is sampled.
fn note_on_unheard(which: &str) -> String {
    format!(
        "any ranges {which}, whose samples are under (no range) unless `annotate run` starts the program,"
    ) + LeftOut::LAST_WORDS
}

/// The call with its margins.
fn around(call: &Call, watch: &Watch) -> Result<ProcessLog> {
    let (from, to) = (
        call.kept_from().saturating_sub(MARGIN),
        call.end.saturating_add(MARGIN),
    );
    let mut log = watch.between(from, to).ok_or_else(|| watch.why_silent())?;
    if call.start < watch.began() {
        // A flight recorder knows the time before the watch began.
        log.window.from = from;
        let what = "any earlier events that the flight recorder had overwritten";
        log.left_out.push([what, LeftOut::LAST_WORDS].concat());
    }
    log.window.keeps_open |= call.start < from;
    let length = time(call.end - call.kept_from());
    let what = match (call.is_open, call.kept_from() == call.start) {
        (true, _) => format!("events more than 2 s away from the first {length} of a call"),
        (_, false) => format!("events more than 2 s away from the last {length} of a call"),
        _ => format!("events more than 2 s away from a call of {length}"),
    };
    log.left_out.push(what + LeftOut::LAST_WORDS);
    Ok(log)
}
