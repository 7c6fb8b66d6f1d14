//! `annotate slowest`: which calls were slow, and why.

mod json;
mod text;

use std::num::NonZeroU16;

use anyhow::Result;

use super::rows::{RANGE_COLUMNS, range_cells};
use super::{FormatArgument, SourceArguments};
use crate::analysis::slow_calls::{self, SlowCalls};
use crate::present::{Answer, Format, Records};

const EXAMPLES: &str = "\
Examples:
  annotate slowest handle service.pftrace
  annotate slowest 'ProfilerStep*' rank-0.json.gz -n 1
  annotate slowest handle service.pftrace -n 100 --format csv";

/// Which calls were slow, and what inside them took longer than usual?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Slowest {
    /// The name of a range. A * at its end matches any ending
    name: String,
    /// How many calls to show
    #[arg(short = 'n', value_name = "COUNT", default_value = "5")]
    count: NonZeroU16,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    source: SourceArguments,
}

impl Slowest {
    pub(super) fn run(self) -> Result<()> {
        let sources = self.source.traces()?;
        let mut found = slow_calls::find(&sources, &self.name, self.count.get().into())?;
        if self.format.format != Format::Csv {
            found.find_meanwhile(&sources)?;
        }
        self.format.print(Answer {
            headline: Some(text::headline(&self.name, &found)),
            table: &|| text::calls(&self.name, &found, &sources),
            records: &|| self.records(&found, sources.start()),
            members: Vec::new(),
            notes: &found.notes,
        })
    }

    fn records(&self, found: &SlowCalls, start: u64) -> Records {
        let is_json = self.format.is_json();
        let rows = found.calls.iter().map(|call| {
            let mut cells = range_cells(&call.process, &call.range, start);
            if is_json {
                cells.extend(json::members(call, found.median, start));
            }
            cells
        });
        Records {
            columns: [
                &RANGE_COLUMNS[..],
                if is_json { &json::MEMBERS } else { &[] },
            ]
            .concat(),
            rows: rows.collect(),
        }
    }
}
