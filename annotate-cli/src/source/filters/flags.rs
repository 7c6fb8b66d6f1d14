//! The filters as the user gives them.

use std::ops::RangeInclusive;

use annotate_trace::domain_filter::DomainFilter;
use annotate_trace::steps::Steps;
use annotate_trace::usage::Outcome;
use anyhow::{Result, ensure};

use super::condition::Condition;
use crate::source::process::Process;

/// Each has a bit in a range's facts.
pub(super) const MOST_CONDITIONS: usize = 12;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "What is read")]
pub(in crate::source) struct Filters {
    /// Only ranges whose field, or else whose nearest ancestor's, is so: 'tenant=acme', 'tokens>512' or
    /// 'status!=200'. Repeat it for "and"
    #[arg(long = "where", value_name = "CONDITION", value_parser = Condition::parse)]
    pub(super) conditions: Vec<Condition>,
    /// Only ranges that ended so
    #[arg(long, value_enum, ignore_case = true)]
    pub(super) outcome: Option<Ending>,
    /// Only these threads, by name or id: NAME, PREFIX*, -NAME or -PREFIX*, with commas
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, value_parser = parse_threads)]
    pub(super) threads: Option<(String, DomainFilter)>,
    /// Only these ranks, such as 0,2 or 4-7
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_ranks)]
    pub(super) ranks: Vec<RangeInclusive<u64>>,
    /// Only the calls of NAME, and what is under them
    #[arg(long, value_name = "NAME")]
    pub(super) inside: Option<String>,
    /// Only what begins during these calls: step:10..20, or step:1.. to skip a warm-up
    #[arg(long, value_name = "NAME:CALLS", value_parser = Steps::parse)]
    pub(super) during: Option<Steps>,
    /// A field that each range is given as [`INHERITED_VALUE`](super::INHERITED_VALUE).
    #[arg(skip)]
    pub(in crate::source) inherited: Option<String>,
    /// As in [`Window`](crate::source::window::Window), for `--during` and `--from`.
    #[arg(skip)]
    pub(in crate::source) keeps_open: bool,
}

/// The outcomes that can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Ending {
    Panicked,
    Cancelled,
    /// Panicked or cancelled
    Failed,
}

impl Ending {
    pub(crate) fn is(self, outcome: Outcome) -> bool {
        match self {
            Self::Panicked => outcome == Outcome::Panicked,
            Self::Cancelled => outcome == Outcome::Cancelled,
            Self::Failed => outcome.is_failure(),
        }
    }

    /// What follows "a call".
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Panicked => "panicked",
            Self::Cancelled => "was cancelled",
            Self::Failed => "panicked or was cancelled",
        }
    }
}

impl Filters {
    pub(in crate::source) fn check(&self) -> Result<()> {
        ensure!(
            self.conditions.len() <= MOST_CONDITIONS,
            "--where may be given {MOST_CONDITIONS} times at most"
        );
        Ok(())
    }

    pub(in crate::source) fn is_any_on(&self) -> bool {
        self.needs_ranges() || self.has_ranks()
    }

    pub(in crate::source) fn has_ranks(&self) -> bool {
        !self.ranks.is_empty()
    }

    /// Whether they can be applied only to single ranges, and not to a summary.
    pub(in crate::source) fn needs_ranges(&self) -> bool {
        self.hides_ranges() || self.threads.is_some() || self.inherited.is_some()
    }

    pub(in crate::source) fn hides_ranges(&self) -> bool {
        !self.conditions.is_empty()
            || self.outcome.is_some()
            || self.inside.is_some()
            || self.during.is_some()
    }

    /// About as they were typed.
    pub(in crate::source) fn words(&self) -> String {
        let ranks = self.ranks.iter().map(|it| match it.start() == it.end() {
            true => format!("--ranks {}", it.start()),
            false => format!("--ranks {}-{}", it.start(), it.end()),
        });
        let others = [
            self.outcome
                .map(|it| format!("--outcome {it:?}").to_lowercase()),
            self.threads
                .as_ref()
                .map(|it| format!("--threads {}", it.0)),
            self.inside.as_ref().map(|it| format!("--inside {it}")),
            self.during.as_ref().map(|it| format!("--during {it}")),
        ];
        let conditions = self
            .conditions
            .iter()
            .map(|it| format!("--where {}", it.whole));
        Vec::from_iter(conditions.chain(ranks).chain(others.into_iter().flatten())).join(" ")
    }

    pub(in crate::source) fn has_steps(&self) -> bool {
        self.during.is_some()
    }

    pub(in crate::source) fn keeps_process(&self, process: &Process) -> bool {
        let is_chosen = |rank| self.ranks.iter().any(|it| it.contains(&rank));
        self.ranks.is_empty() || process.rank().is_some_and(is_chosen)
    }

    /// A start/end range has no `names`.
    pub(in crate::source) fn keeps_thread<'a>(
        &self,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> bool {
        (self.threads.as_ref()).is_none_or(|(_, filter)| filter.decide_any(names) != Some(false))
    }
}

fn parse_threads(text: &str) -> Result<(String, DomainFilter), String> {
    Ok((text.to_owned(), DomainFilter::parse(text)?))
}

fn parse_ranks(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match [first, last].map(|it| it.trim().parse()) {
        [Ok(first), Ok(last)] if first <= last => Ok(first..=last),
        _ => Err("expected ranks with commas, such as 0,2 or 4-7".to_owned()),
    }
}

pub(crate) fn parse_field_name(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("expected the name of a field".to_owned()),
        name => Ok(name.to_owned()),
    }
}
