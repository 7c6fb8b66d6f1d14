//! `annotate slowest`: which calls were slow, and why.

mod json;
mod text;

use std::num::NonZeroU16;

use annotate_trace::model::Number;
use anyhow::Result;

use super::rows::{RANGE_COLUMNS, range_cells};
use super::{FormatArgument, SourceArguments};
use crate::analysis::slow_calls::{self, Question, SlowCalls};
use crate::present::{Answer, Cell, Format, Records};
use crate::source::parse_field_name;

pub(super) use text::{calls as text_of_calls, headline, name_of as name_of_part};

const EXAMPLES: &str = "\
Examples:
  annotate slowest handle service.pftrace
  annotate slowest generate service.pftrace --per tokens --where tenant=acme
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
    /// Rank them by their time for each unit of this field, such as each token
    #[arg(long, value_name = "FIELD", value_parser = parse_field_name)]
    per: Option<String>,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    source: SourceArguments,
}

impl Slowest {
    pub(super) fn run(self) -> Result<()> {
        let sources = self.source.traces()?;
        let question = Question {
            pattern: &self.name,
            how_many: self.count.get().into(),
            per: self.per.as_deref(),
        };
        let mut found = slow_calls::find(&sources, question)?;
        if self.format.format != Format::Csv {
            found.find_surroundings(&sources)?;
        }
        self.format.print(Answer {
            headline: Some(text::headline(question, &found)),
            text: &|| text::calls(question, &found, &sources),
            records: &|| self.records(&found, sources.start()),
            members: Vec::new(),
            notes: &found.notes,
        })
    }

    fn records(&self, found: &SlowCalls, start: u64) -> Records {
        let is_json = self.format.is_json();
        let rows = found.calls.iter().map(|call| {
            let mut cells = range_cells(&call.process, &call.range, start);
            cells.extend(
                self.per
                    .as_ref()
                    .map(|_| Cell::Number(Number::Float(call.size.each()))),
            );
            if is_json {
                cells.extend(json::members(call, start));
            }
            cells
        });
        Records {
            columns: [
                &RANGE_COLUMNS[..],
                self.per.as_ref().map_or(&[], |_| &["per_ns"]),
                if is_json { &json::MEMBERS } else { &[] },
            ]
            .concat(),
            rows: rows.collect(),
        }
    }
}
