//! `annotate diff`: whether a change helped.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use annotate_trace::model::Number;
use annotate_trace::text::for_terminal;
use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::FormatArgument;
use crate::analysis::noise::{RUNS_TO_MEASURE, Side, noise};
use crate::analysis::summaries::{Sum, Unit, summarize};
use crate::present::{
    Align, Answer, BAD, Cell, DIM, GOOD, PLAIN, Records, Table, count, headline, some_of, time,
};
use crate::source::{Selection, Sources, parse_pid};

/// A gate that lets a larger change pass as noise says so.
const LARGE_CHANGE: f64 = 1.0;

const EXAMPLES: &str = "\
Examples:
  annotate diff old.pftrace new.pftrace
  annotate diff old-runs/ new-runs/ --fail-above 10%

With three or more runs on each side, the noise is measured from how they differ. With fewer it
is estimated from how the calls differ, and is at least 10%.";

/// Did my change help? The time per call in two sets of runs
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
    /// Exit with status 1 if a range is slower by more than this, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    selection: Selection,
}

/// A share, such as 0.1 for `10%`.
fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().strip_suffix('%').unwrap_or(text).trim();
    match number.parse::<f64>() {
        // A bare `0.1` might be meant as a tenth.
        Ok(percent) if percent > 0.0 && percent <= 1.0 && !text.contains('%') => {
            Err(format!("write {number}% or {}%", percent * 100.0))
        }
        Ok(percent) if percent >= 0.0 && percent.is_finite() => Ok(percent / 100.0),
        _ => Err("expected a percentage, such as 10%".to_owned()),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Slower,
    Faster,
    New,
    Gone,
    Same,
}

impl Verdict {
    const ALL: [Self; 5] = [
        Self::Slower,
        Self::Faster,
        Self::New,
        Self::Gone,
        Self::Same,
    ];

    fn word(self) -> &'static str {
        ["slower", "faster", "new", "gone", "same"][self as usize]
    }
}

/// One domain and name.
struct Comparison {
    domain: String,
    name: String,
    sides: [Side; 2],
    /// As shares of the old time per call. `None` for a range that is new or gone.
    change_and_noise: Option<(f64, f64)>,
    verdict: Verdict,
}

impl Comparison {
    fn new((domain, name): (String, String), sides: [Side; 2]) -> Self {
        let [old, new] = &sides;
        let (change_and_noise, verdict) = match (old.mean(), new.mean()) {
            (None, _) => (None, Verdict::New),
            (_, None) => (None, Verdict::Gone),
            (Some(before), Some(after)) => {
                let (ratio, noise) = (after.max(1) as f64 / before.max(1) as f64, noise(old, new));
                let verdict = match ratio {
                    _ if ratio > 1.0 + noise => Verdict::Slower,
                    _ if ratio < 1.0 / (1.0 + noise) => Verdict::Faster,
                    _ => Verdict::Same,
                };
                (Some((ratio - 1.0, noise)), verdict)
            }
        };
        Self {
            domain,
            name,
            sides,
            change_and_noise,
            verdict,
        }
    }

    fn change(&self) -> Option<f64> {
        self.change_and_noise.map(|(change, _)| change)
    }

    /// What the change is worth over all calls: in self time, which tells a cause from its callers,
    /// and then in all.
    fn weight(&self) -> [u128; 2] {
        let calls = self.sides[0].calls().max(self.sides[1].calls());
        [Side::mean_self_time, Side::mean].map(|per_call| {
            let [old, new] = self
                .sides
                .each_ref()
                .map(|side| per_call(side).unwrap_or(0));
            u128::from(old.abs_diff(new)) * u128::from(calls)
        })
    }
}

/// By domain and name, and then by run.
type Runs = IndexMap<(String, String), IndexMap<Run, Sum>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Run {
    /// The ranks of a job are one run. A rank that comes again is of the next.
    Job(usize),
    /// A process that has no rank, by its place among all.
    Process(usize),
}

impl Diff {
    pub(super) fn run(self) -> Result<ExitCode> {
        let mut notes = Vec::new();
        let mut old = self.read_runs(slice::from_ref(&self.old), &[], &mut notes)?;
        let new = self.read_runs(self.new.as_slice(), self.pid.as_slice(), &mut notes)?;
        let side = |runs: Option<IndexMap<Run, Sum>>| Side {
            runs: runs
                .unwrap_or_default()
                .values()
                .filter_map(Sum::row)
                .collect(),
        };
        let mut rows = Vec::new();
        for (key, runs) in new {
            let sides = [side(old.swap_remove(&key)), side(Some(runs))];
            rows.push(Comparison::new(key, sides));
        }
        rows.extend(
            old.into_iter()
                .map(|(key, runs)| Comparison::new(key, [side(Some(runs)), side(None)])),
        );
        rows.sort_by_key(|row| (row.verdict, std::cmp::Reverse(row.weight())));

        let has_pairs = rows.iter().any(|row| row.change().is_some());
        ensure!(
            has_pairs || self.fail_above.is_none(),
            "no range is on both sides, so --fail-above has nothing to judge"
        );
        let is_hidden = |row: &&Comparison| {
            self.fail_above.is_some()
                && row.verdict == Verdict::Same
                && row.change() >= Some(LARGE_CHANGE)
        };
        let hidden = Vec::from_iter(rows.iter().filter(is_hidden).map(|row| &row.name));
        if !hidden.is_empty() {
            notes.push(format!(
                "{}: twice as slow or more, but within the noise; more runs would tell",
                some_of(&hidden)
            ));
        }
        let is_failure = |row: &&Comparison| {
            row.verdict == Verdict::Slower
                && self.fail_above.is_some()
                && row.change() > self.fail_above
        };
        let failures = Vec::from_iter(rows.iter().filter(is_failure).map(|row| &row.name));
        if let Some(limit) = self.fail_above.filter(|_| !failures.is_empty()) {
            notes.push(format!(
                "slower by more than {}: {}",
                percent(limit),
                some_of(&failures)
            ));
        }
        self.format.print(Answer {
            headline: None,
            table: &|| table(&rows),
            records: &|| records(&rows),
            members: Vec::new(),
            notes: &notes,
        })?;
        Ok(ExitCode::from(u8::from(!failures.is_empty())))
    }

    fn read_runs(&self, paths: &[PathBuf], pids: &[u32], notes: &mut Vec<String>) -> Result<Runs> {
        let sources = Sources::of_traces_or_summaries(paths, pids, &self.selection)?;
        let (summaries, own_notes) = summarize(&sources, Unit::Process)?;
        notes.extend(own_notes);
        let (mut runs, mut repeats) = (Runs::new(), HashMap::new());
        for (place, summary) in summaries.iter().enumerate() {
            let run = match summary.process.rank() {
                Some(rank) => Run::Job(
                    *repeats
                        .entry(rank)
                        .and_modify(|count| *count += 1)
                        .or_insert(0),
                ),
                None => Run::Process(place),
            };
            for sum in &summary.rows {
                // A saved summary has pictures in place of control characters.
                let (domain, name, ..) = sum.identity();
                let by_run = runs
                    .entry((for_terminal(domain), for_terminal(name)))
                    .or_default();
                by_run.entry(run).or_default().add(sum);
            }
        }
        Ok(runs)
    }
}

fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent.abs() < 9.95 => format!("{percent:.1}%"),
        percent if percent < 1000.0 => format!("{percent:.0}%"),
        _ => ">999%".to_owned(),
    }
}

fn signed(change: f64) -> String {
    match change {
        ..0.0 => percent(change),
        ..9.0 => format!("+{}", percent(change)),
        _ => format!("{:.0}×", change + 1.0),
    }
}

fn records(rows: &[Comparison]) -> Records {
    let rows = rows.iter().map(|row| {
        let [old, new] = &row.sides;
        let change = row
            .change()
            .map(|change| Number::Float((change * 1e4).round() / 1e4));
        vec![
            row.domain.as_str().into(),
            row.name.as_str().into(),
            old.calls().into(),
            new.calls().into(),
            old.mean().into(),
            new.mean().into(),
            change.map_or(Cell::Empty, Cell::Number),
            row.verdict.word().into(),
        ]
    });
    Records {
        columns: vec![
            "domain",
            "name",
            "old_calls",
            "new_calls",
            "old_mean_ns",
            "new_mean_ns",
            "change",
            "verdict",
        ],
        rows: rows.collect(),
    }
}

fn table(rows: &[Comparison]) -> String {
    let numbers = ["calls", "old", "new", "change", "noise"].map(|name| (name, Align::Right));
    let texts = ["domain", "name"].map(|name| (name, Align::Left));
    let mut table = Table::new(&[&texts[..], &numbers, &[("verdict", Align::Left)]].concat());
    let (shown, rest) = Table::room_for(rows.len());
    for row in &rows[..shown] {
        let [old, new] = &row.sides;
        let style = match row.verdict {
            Verdict::Slower => BAD,
            Verdict::Faster => GOOD,
            Verdict::New | Verdict::Gone => PLAIN,
            Verdict::Same => DIM,
        };
        let cells = [
            row.domain.clone(),
            row.name.clone(),
            match old.calls() == new.calls() {
                true => new.calls().to_string(),
                false => format!("{} → {}", old.calls(), new.calls()),
            },
            old.mean().map(time).unwrap_or_default(),
            new.mean().map(time).unwrap_or_default(),
            row.change().map(signed).unwrap_or_default(),
            row.change_and_noise
                .map(|(_, noise)| percent(noise))
                .unwrap_or_default(),
            row.verdict.word().to_owned(),
        ];
        table.row(style, cells);
    }
    let runs = [0, 1].map(|side| {
        rows.iter()
            .map(|row| row.sides[side].runs.len())
            .max()
            .unwrap_or(0)
    });
    let method = match runs[0].min(runs[1]) {
        RUNS_TO_MEASURE.. => format!(
            "The noise is measured, from {} and {}.",
            runs[0],
            count(runs[1], "run")
        ),
        _ => format!(
            "The noise is an estimate. With {RUNS_TO_MEASURE} or more runs in a folder for each side, it is measured."
        ),
    };
    format!(
        "{}\n{table}{rest}\n{DIM}{method}{DIM:#}\n",
        conclusion(rows)
    )
}

fn conclusion(rows: &[Comparison]) -> String {
    let counts = Verdict::ALL.into_iter().filter_map(|verdict| {
        let count = rows.iter().filter(|row| row.verdict == verdict).count();
        (count > 0).then(|| format!("{count} {}", verdict.word()))
    });
    let counts = Vec::from_iter(counts).join(", ");
    match rows.first() {
        None => headline("No ranges were recorded."),
        Some(row) if row.verdict <= Verdict::Faster => headline(format_args!(
            "{counts}. {} is {} per call: {}.",
            row.name,
            row.verdict.word(),
            row.change().map(signed).unwrap_or_default(),
        )),
        Some(_) => headline(format_args!(
            "{counts}. No time per call changed by more than the noise."
        )),
    }
}
