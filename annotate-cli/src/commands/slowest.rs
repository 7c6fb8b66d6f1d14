//! `annotate slowest`: which calls were slow, and why.

use std::fmt::Write;
use std::num::NonZeroU16;

use annotate_trace::summary::Length;
use annotate_trace::text::for_terminal;
use anyhow::Result;
use serde_json::{Value, json};

use super::rows::{RANGE_COLUMNS, range_cells};
use super::{FormatArgument, SourceArguments};
use crate::analysis::slow_calls::{self, Part, SlowCall, SlowCalls};
use crate::present::{
    Align, Answer, BOLD, Cell, DIM, PLAIN, Records, Table, branches, count, fields_as_text, time,
};
use crate::source::Sources;

/// The row of the time that a part spends outside the parts inside it.
const OWN_TIME: &str = "(itself)";

const JSON_MEMBERS: [&str; 3] = ["median_ns", "parts", "may_have_hung"];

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
        let found = slow_calls::find(&sources, &self.name, self.count.get().into())?;
        let records = || self.records(&found, sources.start());
        self.format.print(Answer {
            headline: Some(format!(
                "{}: {}, of which the median took {}.",
                self.name,
                count(found.count as usize, "call"),
                found.median
            )),
            table: &|| self.table(&found, &sources),
            records: &records,
            members: Vec::new(),
            notes: &found.notes,
        })
    }

    fn records(&self, found: &SlowCalls, start: u64) -> Records {
        let is_json = self.format.is_json();
        let rows = found.calls.iter().map(|call| {
            let mut cells = range_cells(&call.process, &call.range, start);
            if is_json {
                cells.extend([
                    found.median.nanos.into(),
                    Cell::Json(call.parts.iter().map(part_as_json).collect()),
                    Cell::Json(call.range.is_unbounded.into()),
                ]);
            }
            cells
        });
        Records {
            columns: [
                &RANGE_COLUMNS[..],
                if is_json { &JSON_MEMBERS } else { &[] },
            ]
            .concat(),
            rows: rows.collect(),
        }
    }

    fn table(&self, found: &SlowCalls, sources: &Sources) -> String {
        let mut text = String::new();
        for (number, call) in (1..).zip(&found.calls) {
            let (length, median) = (call.range.length, found.median);
            let ratio = length.nanos as f64 / median.nanos.max(1) as f64;
            let comparison = match (length.is_bound, median.is_bound) {
                _ if call.range.is_unbounded => {
                    "of unknown length, since it may have hung, ".to_owned()
                }
                (_, true) => String::new(),
                (true, _) => format!("at least {ratio:.1} times the median, "),
                (false, _) => format!("{ratio:.1} times the median, "),
            };
            let _ = writeln!(
                text,
                "{}{BOLD}{number}. {length}{BOLD:#}, {comparison}{}",
                if number > 1 { "\n" } else { "" },
                for_terminal(&self.circumstances(call, sources)),
            );
            let fields = fields_as_text(call.range.payload, &call.range.fields);
            if !fields.is_empty() {
                let _ = writeln!(text, "   {}", for_terminal(&fields));
            }
            if !call.parts.is_empty() {
                text += &parts_table(&call.parts).to_string();
            } else if length.nanos > median.nanos {
                let _ = writeln!(
                    text,
                    "   {DIM}No one part explains a tenth of the difference.{DIM:#}"
                );
            }
        }
        text
    }

    /// When and where the call was.
    fn circumstances(
        &self,
        SlowCall { process, range, .. }: &SlowCall,
        sources: &Sources,
    ) -> String {
        let clauses = [
            Some(format!(
                "at {}",
                time(range.start.saturating_sub(sources.start()))
            )),
            range.runs_on().map(|lane| format!("on {lane}")),
            sources
                .processes()
                .nth(1)
                .map(|_| format!("in {}", process.label())),
            (range.row_name() != self.name).then(|| format!("as {}", range.row_name())),
            range
                .length
                .is_bound
                .then(|| format!("and open {}", sources.last_moment())),
        ];
        Vec::from_iter(clauses.into_iter().flatten()).join(" ")
    }
}

fn parts_table(parts: &[Part]) -> Table {
    let numbers = ["took", "median", "longer", "calls"].map(|name| (name, Align::Right));
    let mut table = Table::new(&[&[("part", Align::Left)], &numbers[..]].concat()).indented(3);
    let depths = parts
        .iter()
        .map(|part| part.path.len() + usize::from(part.is_own_time) - 1);
    for (part, branch) in parts.iter().zip(branches(&Vec::from_iter(depths))) {
        let name = part
            .path
            .last()
            .filter(|_| !part.is_own_time)
            .map_or(OWN_TIME, String::as_str);
        let ([took, usual], [calls, usual_calls]) = (part.time, part.calls);
        let cells = [
            branch + name,
            Length {
                nanos: took,
                is_bound: part.is_bound,
            }
            .to_string(),
            if usual_calls == 0 {
                "none".to_owned()
            } else {
                time(usual)
            },
            format!("+{}", time(took - usual)),
            match calls {
                _ if part.is_own_time => String::new(),
                _ if calls == usual_calls || usual_calls == 0 => calls.to_string(),
                _ => format!("{calls}, not {usual_calls}"),
            },
        ];
        table.row(PLAIN, cells);
    }
    table
}

fn part_as_json(part: &Part) -> Value {
    let names = part
        .path
        .iter()
        .map(String::as_str)
        .chain(part.is_own_time.then_some(OWN_TIME));
    json!({
        "path": Vec::from_iter(names).join(" > "),
        "duration_ns": part.time[0],
        "median_ns": part.time[1],
        "calls": part.calls[0],
        "median_calls": part.calls[1],
        "unfinished": part.is_bound,
    })
}
