//! Runs programs under the real Nsight Systems, which `scripts/real-tools` installs.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::trace::{Kind, Number, Sample, Slice, Trace};
use crate::{Outcome, Program, Scratch, repository};

/// Prints each query's rows as a line of JSON. nsys leaves out a table that would be empty.
const QUERY_SQLITE: &str = "
import json, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.row_factory = sqlite3.Row
for table, query in zip(sys.argv[2::2], sys.argv[3::2]):
    exists = database.execute('select 1 from sqlite_master where name = ?', [table]).fetchone()
    print(json.dumps([dict(row) for row in database.execute(query)] if exists else []))";

const EVENTS: &str = "
    select eventType as kind, start, end, globalTid as thread, endGlobalTid as end_thread,
        domainId as domain, coalesce(text, value, '') as text, textId is not null as registered,
        category, color, int64Value as signed, uint64Value as unsigned, doubleValue as float
    from NVTX_EVENTS left join StringIds on id = textId order by start, end desc";

const SAMPLES: &str = "
    select value as name, timestamp as time, globalTid as thread,
        intVal as signed, uintVal as unsigned, doubleVal as float
    from GENERIC_EVENTS join GENERIC_EVENT_TYPES using (typeId) join StringIds on id = nameId
    join GENERIC_EVENT_DATA using (genericEventId) order by timestamp";

const FIELDS: &str = "
    select coalesce(text, value) || ' ' || jsonText as line
    from NVTX_EVENTS left join StringIds on id = textId where jsonText is not null order by start";

const FIELD_TYPES: &str = "
    select name || ' ' || iif(type < 1 << 32, type, 'enum') as line
    from NVTX_PAYLOAD_SCHEMA_ENTRIES order by name, type";

const CATEGORY_NAMED: u32 = 33;
const MARK: u32 = 34;
const THREAD_NAMED: u32 = 39;
const PUSH_POP: u32 = 59;
const START_END: u32 = 60;
const DOMAIN_CREATED: u32 = 75;

/// `nsys profile -t nvtx`, about to be run.
#[derive(Debug)]
#[must_use]
pub struct Nsys {
    program: Program,
    scratch: Scratch,
}

/// What nsys recorded.
#[derive(Debug)]
pub struct NsysReport {
    /// Its SQLite export. A counter there has no domain, and a slice no source.
    pub trace: Trace,
    /// What only NVTX has, for each of the trace's slices in turn.
    pub extras: Vec<NvtxExtras>,
    /// The program's output, among nsys's own.
    pub outcome: Outcome,
    scratch: Scratch,
}

/// The parts of an NVTX event that a [`Slice`] lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NvtxExtras {
    /// `0xAARRGGBB`.
    pub color: Option<u32>,
    /// Whether the name is a registered string.
    pub registered: bool,
    /// The threads on which it began and ended.
    pub threads: [u32; 2],
}

fn nsys() -> Program {
    Program::tool(nsys_path())
}

/// The one on `PATH`, or else the one in `.tools`.
fn nsys_path() -> PathBuf {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let installed = entries(repository().join(".tools/nsight"))
        .flat_map(|package| entries(package.path().join("host")))
        .map(|platform| platform.path());
    let found = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(installed)
        .map(|folder| folder.join("nsys"))
        .find(|file| file.is_file());
    found.expect("nsys is missing: run scripts/real-tools")
}

impl Nsys {
    /// With these options besides the usual ones.
    pub fn new(options: &[&str]) -> Self {
        let scratch = Scratch::new();
        let program = nsys()
            .args(["profile", "-t", "nvtx", "-s", "none", "--cpuctxsw=none"])
            .args(["--export=sqlite", "-o"])
            .arg(scratch.join("run"))
            .args(options);
        Self { program, scratch }
    }

    /// The libraries of CUPTI 12 that come with nsys.
    pub fn cupti_12() -> Vec<PathBuf> {
        let nsys = fs::canonicalize(nsys_path()).unwrap();
        let files = fs::read_dir(nsys.parent().unwrap()).unwrap().flatten();
        let is_cupti = |name: &OsStr| name.to_string_lossy().starts_with("libcupti.so.12.");
        let cupti = files.filter(|file| is_cupti(&file.file_name()));
        cupti.map(|file| file.path()).collect()
    }

    /// Sets a variable, which the program inherits.
    pub fn env(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.program = self.program.env(variable, value);
        self
    }

    /// Runs a command, which must succeed, and leaves the report unread.
    #[track_caller]
    pub fn run(self, command: impl IntoIterator<Item: AsRef<OsStr>>) -> Outcome {
        self.program.args(command).run()
    }

    /// Profiles a command, which must succeed with no message from the library.
    #[track_caller]
    pub fn profile(self, command: impl IntoIterator<Item: AsRef<OsStr>>) -> NsysReport {
        let report = self.profile_with_messages(command);
        assert!(
            !report.outcome.stderr.contains("annotate: "),
            "{}",
            report.outcome
        );
        report
    }

    /// Profiles a command, which must succeed.
    #[track_caller]
    pub fn profile_with_messages(
        self,
        command: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> NsysReport {
        let outcome = self.program.args(command).run();
        let export = self.scratch.join("run.sqlite");
        assert!(export.exists(), "no report from {outcome}");
        let (trace, extras) = read_export(&export);
        NsysReport {
            trace,
            extras,
            outcome,
            scratch: self.scratch,
        }
    }
}

impl NsysReport {
    /// How many ranges `nsys stats` counts of each `domain:name`. It leaves marks out.
    pub fn stats(&self) -> BTreeMap<String, usize> {
        let outcome = nsys()
            .args(["stats", "--quiet", "--format=csv", "--report=nvtx_sum"])
            .arg(self.scratch.join("run.sqlite"))
            .run();
        let mut counts = BTreeMap::new();
        for row in csv::Reader::from_reader(outcome.stdout.as_bytes()).deserialize() {
            let row: HashMap<String, String> = row.unwrap();
            let domain = if row["Range"].starts_with(':') {
                "default"
            } else {
                ""
            };
            let count = counts.entry(format!("{domain}{}", row["Range"]));
            *count.or_default() += row["Instances"].parse::<usize>().unwrap();
        }
        counts
    }

    /// Each event that has extended payloads: its name, a space, and nsys's JSON for those.
    pub fn fields(&self) -> Vec<String> {
        let export = self.scratch.join("with-json.sqlite");
        let nsys = nsys().args(["export", "--type=sqlite", "--include-json=true", "-o"]);
        nsys.arg(&export)
            .arg(self.scratch.join("run.nsys-rep"))
            .run();
        query_lines(&export, "NVTX_EVENTS", FIELDS)
    }

    /// Each entry of a payload schema: its name, a space, and NVTX's number for its type.
    pub fn field_types(&self) -> Vec<String> {
        let export = self.scratch.join("run.sqlite");
        query_lines(&export, "NVTX_PAYLOAD_SCHEMA_ENTRIES", FIELD_TYPES)
    }

    /// The extras of each slice of that name.
    pub fn extras_of(&self, name: &str) -> Vec<NvtxExtras> {
        let all = self.trace.slices.iter().zip(&self.extras);
        let named = all.filter(|(slice, _)| slice.name == name);
        named.map(|(_, extras)| *extras).collect()
    }
}

#[derive(Deserialize)]
struct EventRow {
    kind: u32,
    start: i64,
    end: Option<i64>,
    thread: GlobalThread,
    end_thread: Option<GlobalThread>,
    domain: u64,
    text: String,
    registered: u8,
    category: Option<u32>,
    color: Option<u32>,
    #[serde(flatten)]
    payload: NumberColumns,
}

#[derive(Deserialize)]
struct LineRow {
    line: String,
}

#[derive(Deserialize)]
struct SampleRow {
    name: String,
    time: i64,
    thread: GlobalThread,
    #[serde(flatten)]
    value: NumberColumns,
}

#[derive(Deserialize)]
struct NumberColumns {
    signed: Option<i64>,
    /// SQLite has signed integers only.
    unsigned: Option<i64>,
    float: Option<f64>,
}

impl NumberColumns {
    fn number(&self) -> Option<Number> {
        let unsigned = self.unsigned.map(|bits| bits.cast_unsigned().into());
        let integer = self.signed.map(i128::from).or(unsigned);
        integer
            .map(Number::Integer)
            .or(self.float.map(Number::Float))
    }
}

/// Ends in 24 bits of process id and 24 of thread id.
#[derive(Clone, Copy, Deserialize)]
struct GlobalThread(u64);

impl GlobalThread {
    fn pid(self) -> u32 {
        Self(self.0 >> 24).tid()
    }

    fn tid(self) -> u32 {
        self.0 as u32 & 0xFF_FFFF
    }
}

/// `queries` has a table's name before each query.
fn query_sqlite(path: &Path, queries: &[&str]) -> Outcome {
    let python = Program::tool("python3").args(["-c", QUERY_SQLITE]);
    python.arg(path).args(queries).run()
}

fn query_lines(path: &Path, table: &str, query: &str) -> Vec<String> {
    let rows = rows::<LineRow>(query_sqlite(path, &[table, query]).stdout.lines().next());
    rows.into_iter().map(|row| row.line).collect()
}

fn rows<T: DeserializeOwned>(line: Option<&str>) -> Vec<T> {
    serde_json::from_str(line.expect("one line per query")).unwrap()
}

fn read_export(path: &Path) -> (Trace, Vec<NvtxExtras>) {
    let outcome = query_sqlite(path, &["NVTX_EVENTS", EVENTS, "GENERIC_EVENTS", SAMPLES]);
    let mut lines = outcome.stdout.lines();
    let (mut trace, extras) = read_events(&rows(lines.next()));
    let sample = |row: SampleRow| Sample {
        counter: row.name,
        pid: row.thread.pid(),
        time: row.time,
        value: row.value.number().expect("a sample has a 64-bit type"),
    };
    trace.samples = rows(lines.next()).into_iter().map(sample).collect();
    (trace, extras)
}

fn read_events(rows: &[EventRow]) -> (Trace, Vec<NvtxExtras>) {
    let name_of = |kind, event: &EventRow, category| {
        let wanted = (kind, event.thread.pid(), event.domain, category);
        let is_wanted =
            |row: &&EventRow| (row.kind, row.thread.pid(), row.domain, row.category) == wanted;
        let row = rows.iter().find(is_wanted);
        row.unwrap_or_else(|| panic!("no name for {wanted:?}"))
            .text
            .clone()
    };
    let (mut trace, mut extras) = (Trace::default(), Vec::new());
    let mut open_until = HashMap::<_, Vec<i64>>::new();
    for row in rows {
        let (pid, tid) = (row.thread.pid(), row.thread.tid());
        let kind = match row.kind {
            PUSH_POP => Kind::PushPop,
            START_END => Kind::StartEnd,
            MARK => Kind::Mark,
            THREAD_NAMED => {
                trace.threads.insert((pid, tid), row.text.clone());
                continue;
            }
            _ => continue,
        };
        let stack = open_until.entry((tid, row.domain)).or_default();
        stack.retain(|&end| end > row.start);
        let depth = if kind == Kind::StartEnd {
            0
        } else {
            stack.len()
        };
        stack.extend((kind == Kind::PushPop).then(|| row.end.unwrap_or(i64::MAX)));
        trace.slices.push(Slice {
            kind,
            name: row.text.clone(),
            domain: match row.domain {
                0 => "default".to_owned(),
                _ => name_of(DOMAIN_CREATED, row, None),
            },
            pid,
            tid: (kind != Kind::StartEnd).then_some(tid),
            depth,
            start: row.start,
            end: row.end.or((kind == Kind::Mark).then_some(row.start)),
            category: row
                .category
                .map(|_| name_of(CATEGORY_NAMED, row, row.category)),
            payload: row.payload.number(),
            ..Slice::default()
        });
        extras.push(NvtxExtras {
            color: row.color,
            registered: row.registered == 1,
            threads: [tid, row.end_thread.map_or(tid, GlobalThread::tid)],
        });
    }
    (trace, extras)
}
