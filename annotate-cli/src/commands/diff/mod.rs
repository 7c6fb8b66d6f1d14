//! `annotate diff`: whether a change helped.

mod forms;
mod gate;
mod wording;

use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use anyhow::{Result, bail};

use self::gate::Gate;
use super::FormatArgument;
use crate::analysis::comparison::{Comparison, Metric};
use crate::analysis::runs::{Run, into_runs};
use crate::analysis::sampled_rows;
use crate::analysis::summaries::{Unit, summarize};
use crate::present::Answer;
use crate::source::{Selection, Sources, parse_pid};

const EXAMPLES: &str = "\
Examples:
  annotate diff old.pftrace new.pftrace
  annotate diff old-runs/ new-runs/ --fail-above 10%
  annotate diff old-runs/ new-runs/ --metric p99 --strict
  annotate diff old.csv new.csv --metric allocations --fail-above 0%

With three or more runs on each side, the noise is measured from how they differ, and one odd run
is set aside. With fewer it is estimated from how the calls differ, and is at least 10%.";

/// Did my change help? The time per call and in total, in two sets of runs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Diff {
    /// A trace or a summary from before the change, or a folder with one for each run
    old: PathBuf,
    /// The same from after it
    #[arg(required_unless_present = "pid")]
    new: Option<PathBuf>,
    /// In place of NEW, a running process that has a flight recorder
    #[arg(short, long, conflicts_with = "new", value_parser = parse_pid)]
    pid: Option<u32>,
    /// Judge this alone, and not the worse of the mean and the total
    #[arg(long, value_enum, ignore_case = true)]
    metric: Option<Metric>,
    /// Compare the functions in each range's self time, from recordings with --sample
    #[arg(long, conflicts_with_all = ["metric", "pid"])]
    samples: bool,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    selection: Selection,
}

impl Diff {
    pub(super) fn run(mut self) -> Result<ExitCode> {
        if self.samples {
            self.selection = self.selection.for_samples();
        }
        let mut notes = Vec::new();
        let old = self.read_runs(slice::from_ref(&self.old), &[], &mut notes)?;
        let new = self.read_runs(self.new.as_slice(), self.pid.as_slice(), &mut notes)?;
        let metric = self.metric.or(self.samples.then_some(Metric::Sampled));
        let comparison = Comparison::new([old, new], metric, self.gate.threshold());
        if let Some(why) = wording::unmeasured(&comparison).filter(|_| comparison.rows.is_empty()) {
            bail!(why);
        }
        notes.extend(wording::notes(&comparison));
        let trips = self.gate.trips(&comparison, &mut notes)?;
        let [old_runs, new_runs] = comparison.runs.each_ref().map(Vec::len);
        let metrics = comparison.metrics.iter().map(|it| it.word());
        self.format.print(Answer {
            headline: Some(wording::headline(&comparison)),
            text: &|| forms::table(&comparison),
            records: &|| forms::records(&comparison, self.format.is_json()),
            members: vec![
                ("method", wording::method(&comparison).into()),
                ("old_runs", old_runs.into()),
                ("new_runs", new_runs.into()),
                ("metrics", metrics.collect()),
                ("threshold", comparison.threshold.into()),
                ("failed", trips.into()),
            ],
            notes: &notes,
        })?;
        Ok(ExitCode::from(u8::from(trips)))
    }

    fn read_runs(
        &self,
        paths: &[PathBuf],
        pids: &[u32],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Run>> {
        let sources = Sources::of_runs(paths, pids, &self.selection)?;
        let (mut summaries, own_notes) = summarize(&sources, Unit::Process)?;
        if self.samples {
            sampled_rows::put_in(&mut summaries, &sources)?;
        }
        let own_notes = Vec::from_iter(own_notes.into_iter().filter(|it| !notes.contains(it)));
        notes.extend(own_notes);
        Ok(into_runs(summaries, &sources))
    }
}
