//! The reader of summaries, also of those that a spreadsheet has saved again.

use std::io::Read;
use std::time::Duration;

use annotate_trace::summary::{
    COLUMNS, FIRST_COLUMNS, Measure, Measured, Measures, SummaryRow, TEXT_COLUMNS, is_formula,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::limits;
use super::process::SavedSummary;
use super::refusal::NoTrace;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How much of a file is searched for the heading, which may have a title above it.
pub(super) const HEADING_WITHIN: usize = 4096;

const VIEW: NoTrace =
    NoTrace("it is a call tree, or a report --by or --every; save a plain report");
/// The columns that only those have.
const COLUMNS_OF_VIEWS: [&str; 4] = ["path", "thread", "value", "from_ns"];

/// The delimiter of the heading that `start` holds.
pub(super) fn find_delimiter(start: &[u8]) -> Option<u8> {
    DELIMITERS.into_iter().find(|&delimiter| {
        let mut records = reader(start, delimiter)
            .into_byte_records()
            .map_while(Result::ok);
        records.any(|record| is_heading(&record))
    })
}

/// Each further heading begins another summary, as when files were joined.
pub(super) fn read_csv(input: impl Read, delimiter: u8) -> Result<Vec<SavedSummary>> {
    let mut summaries: Vec<SavedSummary> = Vec::new();
    let (mut columns, mut is_spaced) = (Vec::new(), false);
    let input = input.take(limits::SUMMARY_BYTES.most as u64 + 1);
    let mut records = reader(input, delimiter);
    let mut record = csv::ByteRecord::new();
    while records.read_byte_record(&mut record)? {
        limits::SUMMARY_BYTES.check(records.position().byte() as usize)?;
        if is_heading(&record) {
            columns = record.iter().map(column_name).collect();
            is_spaced = record.iter().skip(1).all(|cell| cell.starts_with(b" "));
            ensure!(
                !columns
                    .iter()
                    .any(|name| COLUMNS_OF_VIEWS.contains(&&**name)),
                VIEW
            );
            summaries.push(SavedSummary {
                process: None,
                is_final: true,
                rows: Vec::new(),
            });
        } else if let Some(summary) = summaries.last_mut()
            && !record.as_slice().trim_ascii().is_empty()
        {
            let line = record.position().map_or(0, csv::Position::line);
            if is_spaced {
                record.trim();
            }
            let row = from_record(&record, &columns).with_context(|| format!("line {line}"))?;
            summary.rows.push(row);
        }
    }
    Ok(summaries)
}

fn reader<R: Read>(input: R, delimiter: u8) -> csv::Reader<R> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(input)
}

fn column_name(cell: &[u8]) -> String {
    let name = String::from_utf8_lossy(cell).to_lowercase();
    let name = name.trim_matches(|it: char| !it.is_alphanumeric());
    name.replace([' ', '\u{a0}', '-'], "_")
}

fn is_heading(record: &csv::ByteRecord) -> bool {
    let has = |name: &str| {
        record
            .iter()
            .any(|cell| cell.len() < 32 && column_name(cell) == name)
    };
    has("calls") && has("total_ns") && has("domain")
}

fn from_record(record: &csv::ByteRecord, columns: &[String]) -> Result<SummaryRow> {
    let mut beyond = record.iter().skip(columns.len());
    ensure!(
        beyond.all(|cell| cell.trim_ascii().is_empty()),
        "it has more cells than the heading"
    );
    let has = |column: &str| columns.iter().any(|name| name == column);
    row_from(has, |column| {
        let at = columns.iter().position(|name| name == column);
        let at = at.with_context(|| format!("the heading has no column {column}"))?;
        let cell = record
            .get(at)
            .with_context(|| format!("it has no cell for {column}"))?;
        let cell = str::from_utf8(cell)
            .ok()
            .context("it is not UTF-8; save it as CSV UTF-8")?;
        Ok(without_formula_guard(cell).to_owned())
    })
}

/// `is_first` says that nothing has yet shown the file to be a summary.
pub(super) fn from_json(row: &Value, is_first: bool) -> Result<SummaryRow> {
    ensure!(
        !is_first || row.get("total_ns").is_some(),
        NoTrace::OTHER_JSON
    );
    ensure!(
        COLUMNS_OF_VIEWS.iter().all(|name| row.get(name).is_none()),
        VIEW
    );
    let has = |column: &str| !row[column].is_null();
    row_from(has, |column| match &row[column] {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => bail!("a row has no {column}"),
    })
}

/// `has` is asked for the columns that the first release lacked.
fn row_from(
    has: impl Fn(&str) -> bool,
    cell: impl Fn(&str) -> Result<String>,
) -> Result<SummaryRow> {
    let number = |column: &str| {
        let text = cell(column)?;
        whole_number(&text).map_err(|cause| anyhow!("{column} is {text:?}, {cause}"))
    };
    let [domain, name, module, line, calls, ..] = COLUMNS;
    let time = |place: usize| number(COLUMNS[TEXT_COLUMNS + 2 + place]).map(Duration::from_nanos);
    let unfinished = Some(COLUMNS[FIRST_COLUMNS]).filter(|it| has(it));
    let mut row = SummaryRow {
        domain: cell(domain)?,
        name: cell(name)?,
        module: cell(module)?,
        line: number(line)?.try_into().context("line is too large")?,
        calls: number(calls)?,
        unfinished: unfinished.map_or(Ok(0), number)?,
        total: time(0)?,
        self_time: time(1)?,
        mean: time(2)?,
        p50: time(3)?,
        p99: time(4)?,
        max: time(5)?,
        measures: Measures::default(),
    };
    for measure in Measure::ALL.into_iter().filter(|it| has(it.column())) {
        if !cell(measure.column())?.trim().is_empty() {
            row.measures[measure] = Measured {
                sum: number(measure.column())?,
                calls: row.calls,
            };
        }
    }
    limits::NAME_BYTES.check(row.name.len().max(row.domain.len()).max(row.module.len()))?;
    ensure!(row.calls > 0, "calls is 0");
    ensure!(row.unfinished <= row.calls, "unfinished is above calls");
    ensure!(
        row.max >= row.mean.max(row.p50),
        "max_ns is below the mean or the median; is the file cut short?"
    );
    let is_total =
        |text: &str| ["total", "sum", "grand total"].contains(&&*text.trim().to_lowercase());
    let texts = [&row.domain, &row.name, &row.module];
    let has_one_text = texts.iter().filter(|text| !text.is_empty()).count() <= 1;
    ensure!(
        !has_one_text || (row.line == 0 && !texts.into_iter().any(|text| is_total(text))),
        "it looks like a row of totals, which would count twice; remove it"
    );
    Ok(row)
}

/// The writer puts `'` before a text that a spreadsheet would run.
fn without_formula_guard(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|rest| is_formula(rest))
        .unwrap_or(cell)
}

/// Every number of a summary is whole, so a separator before three digits can only group them.
fn whole_number(text: &str) -> Result<u64, &'static str> {
    const NOT_WHOLE: &str = "which is no whole number";
    let text = text.trim();
    if let Some((digits, exponent)) = text.split_once(['e', 'E'])
        && let Ok(value) = text.replace(',', ".").parse::<f64>()
    {
        let decimals = digits
            .split_once(['.', ','])
            .map_or(0, |(_, decimals)| decimals.len());
        return match exponent.parse::<usize>() {
            Ok(exponent @ ..15) if decimals >= exponent && value.fract() == 0.0 && value >= 0.0 => {
                Ok(value as u64)
            }
            _ => Err("which has lost digits; format the column as a plain number"),
        };
    }
    let whole = match text.rsplit_once(['.', ',']) {
        Some((whole, zeros)) if zeros.len() != 3 && zeros.bytes().all(|it| it == b'0') => whole,
        Some((whole, "000")) if whole.len() <= 3 && text.contains('.') => {
            return Err(
                "which may or may not be in thousands; format the column as a plain number",
            );
        }
        _ => text,
    };
    let separator = whole.chars().find(|it| !it.is_ascii_digit()).unwrap_or(',');
    let groups = Vec::from_iter(whole.split(separator));
    let is_grouped = matches!(
        separator,
        ',' | '.' | ' ' | '\'' | '’' | '\u{a0}' | '\u{202f}'
    ) && (groups.len() == 1 || (1..=3).contains(&groups[0].len()))
        && groups[1..].iter().all(|group| group.len() == 3)
        && groups.concat().bytes().all(|it| it.is_ascii_digit());
    groups
        .concat()
        .parse()
        .ok()
        .filter(|_| is_grouped)
        .ok_or(NOT_WHOLE)
}

#[cfg(test)]
mod tests {
    use super::whole_number;

    #[test]
    fn numbers_as_spreadsheets_write_them() {
        for text in [
            "1234567",
            " 1234567 ",
            "1,234,567",
            "1.234.567",
            "1 234 567",
            "1\u{202f}234\u{202f}567",
            "1'234'567",
            "1234567.0",
            "1.234567E+06",
            "1234567,00",
            "1,234,567.00",
            "1.234.567,00",
        ] {
            assert_eq!(whole_number(text), Ok(1_234_567), "{text}");
        }
        assert_eq!(whole_number("12,000"), Ok(12_000));
    }

    #[test]
    fn unclear_numbers_are_refused() {
        for (text, cause) in [
            ("1.10E+07", "lost digits"),
            ("1,1E+07", "lost digits"),
            ("12.000", "thousands"),
            ("1234567.000", "no whole number"),
            ("1,234.567", "no whole number"),
            ("12.5", "no whole number"),
            ("-1", "no whole number"),
            ("", "no whole number"),
        ] {
            assert!(whole_number(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
