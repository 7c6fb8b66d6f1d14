//! Perfetto's own trace processor, which `scripts/real-tools` installs.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::chrome::Label;
use super::protobuf::{THREAD_LANES, domain_of_lane, is_note};
use super::{Arguments, DEVICE_SUFFIX, Ending, Kind, Number, Sample, Slice, Trace, is_protobuf};
use crate::{Program, repository};

/// One row of a query's result, by column name.
pub type Row = serde_json::Map<String, Value>;

/// Perfetto files some real losses under `info`.
const ERRORS: &str = "
    select name, value from stats
    where value > 0 and (severity != 'info' or name in (
        'tokenizer_skipped_packets', 'track_event_tokenizer_errors',
        'track_event_parser_errors', 'interned_data_tokenizer_errors'))";

/// Each process of a joined file that repeats a pid gets ten million more than the one before.
const NUMBER_PROCESSES: &str = "
    create perfetto table numbered as select upid, name,
        pid + 10000000 * (row_number() over (partition by pid order by upid) - 1) as pid
    from process;
    select pid, name from numbered where name is not null";

const LABELS: &str =
    "select string_value as label from args where flat_key = 'chrome.process_label' order by key";

const THREADS: &str = "
    select pid, tid, thread.name from thread join numbered using (upid)
    where utid in (select utid from thread_track)";

const SAMPLES: &str = "
    select track.name, pid, ts, value from counter
    join process_counter_track track on track.id = track_id join numbered using (upid)
    order by ts, counter.id";

const SLICES: &str = "
    select slice.name, category, track.name as track, pid, tid, thread.name as thread,
        depth, ts, dur, slice.arg_set_id as arguments,
        extract_arg(slice.arg_set_id, 'source.file_name') || ':' ||
            extract_arg(slice.arg_set_id, 'source.line_number') as source
    from slice join track on track.id = track_id
    left join thread_track on thread_track.id = track_id left join thread using (utid)
    left join process_track on process_track.id = track_id
    left join numbered on numbered.upid = coalesce(thread.upid, process_track.upid)
    order by ts, slice.id";

const ARGUMENTS: &str = "
    select arg_set_id, key, value_type, coalesce(int_value, string_value, real_value) as value
    from args where key glob 'args.*' or key glob 'debug.*'";

/// Loads a trace, asserts that Perfetto reports no error, and returns the rows of each query.
///
/// A call costs about two seconds, so a test passes all its queries at once.
pub fn query<const N: usize>(path: impl AsRef<Path>, queries: [&str; N]) -> [Vec<Row>; N] {
    let path = path.as_ref();
    let outcome = Program::tool(repository().join(".tools/perfetto/trace-query"))
        .env("TRACE_QUERY_TIMEOUT", "110")
        .args([Path::new("--json"), path, Path::new(ERRORS)])
        .args(queries)
        .run();
    let parse = |line| serde_json::from_str::<Vec<Row>>(line).unwrap();
    let mut results = outcome.stdout.lines().map(parse);
    assert_eq!(results.next().unwrap(), [], "errors in {}", path.display());
    queries.map(|_| results.next().expect("one line per query"))
}

pub(super) fn load(path: &Path, ending: Ending) -> Trace {
    let protobuf = is_protobuf(path);
    let mut results = query(
        path,
        [
            NUMBER_PROCESSES,
            THREADS,
            SAMPLES,
            SLICES,
            ARGUMENTS,
            LABELS,
        ],
    );
    if !protobuf {
        // The names of processes and threads take another way in, which has no such flaw.
        results[2..].iter_mut().flatten().for_each(unescape);
    }
    let [processes, threads, samples, slices, arguments, labels] = results;
    let has_thread_lanes = labels.iter().any(|row| row["label"] == THREAD_LANES);
    let mut sets = HashMap::<i64, Arguments>::new();
    for row in &arguments {
        sets.entry(integer(row, "arg_set_id"))
            .or_default()
            .push(argument(row));
    }
    let with_arguments = |row: &Row| {
        let mut slice = slice(row, protobuf);
        if has_thread_lanes {
            slice.domain = slice.category.take().expect("a category");
        }
        let set = row["arguments"].as_i64().and_then(|set| sets.get(&set));
        slice.add_arguments(set.cloned().unwrap_or_default());
        let lane = text(row, if protobuf { "track" } else { "thread" });
        slice.check_device_lane(&lane.unwrap_or_default());
        slice
    };
    let process = |row: &Row| (integer(row, "pid"), text(row, "name").unwrap());
    let thread = |row: &Row| {
        let (pid, name) = process(row);
        if protobuf {
            return ((pid, integer(row, "tid")), name);
        }
        let label = Label::parse(&name);
        ((pid, label.tid), label.thread)
    };
    let sample = |row: &Row| Sample {
        counter: text(row, "name").unwrap(),
        pid: integer(row, "pid"),
        time: integer(row, "ts"),
        value: float(row, "value"),
    };
    let slices: Vec<_> = slices.iter().map(with_arguments).collect();
    if let Some(open) = slices.iter().find(|slice| slice.end.is_none()) {
        assert_eq!(ending, Ending::Cut, "{open:?} never ends");
    }
    Trace {
        slices,
        samples: samples.iter().map(sample).collect(),
        processes: processes.iter().map(process).collect(),
        threads: (threads.iter())
            .filter(|row| protobuf || !is_device(row, "name"))
            .map(thread)
            .collect(),
        left_out: labels
            .iter()
            .filter_map(|row| text(row, "label"))
            .filter(|label| is_note(label))
            .collect(),
    }
}

/// Perfetto keeps no difference between a mark and a range of no length.
fn slice(row: &Row, protobuf: bool) -> Slice {
    let (start, duration): (i64, i64) = (integer(row, "ts"), integer(row, "dur"));
    let thread = text(row, "thread").filter(|_| protobuf || !is_device(row, "thread"));
    let tid = thread.map(|name| match protobuf {
        true => integer(row, "tid"),
        false => Label::parse(&name).tid,
    });
    let domain = if protobuf { "track" } else { "category" };
    let domain = text(row, domain).unwrap_or_else(|| panic!("no domain in {row:?}"));
    let lane_of = text(row, "thread").filter(|_| protobuf);
    Slice {
        kind: match (tid, duration) {
            (None, _) => Kind::StartEnd,
            (Some(_), 0) => Kind::Mark,
            (Some(_), _) => Kind::PushPop,
        },
        name: (text(row, "name").filter(|name| name != "[No name]")).unwrap_or_default(),
        domain: lane_of
            .map(|thread| domain_of_lane(&domain, &thread))
            .unwrap_or(domain),
        pid: integer(row, "pid"),
        tid,
        depth: integer(row, "depth"),
        start,
        end: (duration >= 0).then_some(start + duration),
        category: text(row, "category").filter(|_| protobuf),
        source: text(row, "source"),
        ..Slice::default()
    }
}

/// In JSON, a device's lane is a thread to Perfetto.
fn is_device(row: &Row, column: &str) -> bool {
    text(row, column).is_some_and(|name| name.ends_with(DEVICE_SUFFIX))
}

/// Perfetto leaves the escapes in a JSON string that holds no quote.
fn unescape(row: &mut Row) {
    for value in row.values_mut() {
        if let Some(text) = value.as_str().filter(|text| !text.contains('"')) {
            *value = serde_json::from_str(&format!("\"{text}\"")).unwrap_or(value.clone());
        }
    }
}

fn argument(row: &Row) -> (String, super::Value) {
    let key = text(row, "key").unwrap();
    let name = key.split_once('.').unwrap().1.to_owned();
    let number = match row["value_type"].as_str().unwrap() {
        "bool" => Number::Bool(row["value"] == 1),
        "int" => Number::Integer(integer(row, "value")),
        // SQLite has signed integers only.
        "uint" => Number::Integer((integer::<i64>(row, "value") as u64).into()),
        "real" => float(row, "value"),
        "string" => {
            return (
                name,
                super::Value::Text(text(row, "value").unwrap_or_default()),
            );
        }
        other => panic!("an argument of type {other} in {row:?}"),
    };
    (name, super::Value::Number(number))
}

/// SQLite has no NaN, and gives NULL for it.
fn float(row: &Row, column: &str) -> Number {
    match &row[column] {
        Value::String(infinity) => Number::from_text(infinity),
        value => Number::Float(value.as_f64().unwrap_or(f64::NAN)),
    }
}

fn text(row: &Row, column: &str) -> Option<String> {
    row[column].as_str().map(str::to_owned)
}

fn integer<T: TryFrom<i64>>(row: &Row, column: &str) -> T {
    let value = row[column].as_i64().and_then(|value| value.try_into().ok());
    value.unwrap_or_else(|| panic!("no {column} in {row:?}"))
}
