//! Whether a comparison fails a build.

use anyhow::{Result, ensure};

use super::wording::{labels, percent};
use crate::analysis::comparison::{Comparison, LARGE_SHARE, Row, Verdict};
use crate::present::some_of;

/// From here a change matters, unless the user says otherwise.
const THRESHOLD: f64 = 0.10;

#[derive(clap::Args)]
pub(super) struct Gate {
    /// Exit with status 1 if a range is slower by more than this, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,
    /// Also if one is inconclusive, or is new or gone with over 5% of the self time. Alone, it fails above 10%
    #[arg(long)]
    strict: bool,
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

impl Gate {
    pub(super) fn threshold(&self) -> f64 {
        self.fail_above.unwrap_or(THRESHOLD)
    }

    /// Whether it trips. `notes` is told why, or what it let pass in doubt.
    pub(super) fn trips(&self, comparison: &Comparison, notes: &mut Vec<String>) -> Result<bool> {
        if self.fail_above.is_none() && !self.strict {
            return Ok(false);
        }
        ensure!(
            (comparison.rows.iter()).any(|row| row.judgement.change().is_some()),
            "no range is on both sides, so the gate has nothing to judge"
        );
        let mut tell = |what: String, test: &dyn Fn(&Row) -> bool| {
            let rows = Vec::from_iter(comparison.rows.iter().filter(|row| test(row)));
            notes.extend((!rows.is_empty()).then(|| format!("{what}: {}", labels(rows.clone()))));
            !rows.is_empty()
        };
        let limit = self.threshold();
        let mut trips = tell(format!("slower by more than {}", percent(limit)), &|row| {
            row.judgement.is_slower_by(limit)
        });
        if self.strict {
            trips |= tell("inconclusive".to_owned(), &|row| {
                row.judgement.verdict == Verdict::Inconclusive
            });
            let share = percent(LARGE_SHARE);
            trips |= tell(
                format!("new or gone, with over {share} of the self time"),
                &|row| row.large_unpaired_share().is_some(),
            );
        } else if !trips {
            tell("passed, but would fail with --strict".to_owned(), &|row| {
                row.judgement.verdict == Verdict::Inconclusive
                    || row.large_unpaired_share().is_some()
            });
        }
        if self.strict && !comparison.partly_measured.is_empty() {
            notes.push(format!(
                "measured in only some runs: {}",
                some_of(&comparison.partly_measured)
            ));
            trips = true;
        }
        Ok(trips)
    }
}
