//! What a trace file holds, in the same terms whatever its format and whoever reads it.

mod chrome;
mod engine;
mod lanes;
mod outline;
mod protobuf;

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

pub use engine::{Row, query};

/// What a lane of a whole thread has in its name, in place of a domain.
const ALL_DOMAINS: &str = "all domains";

/// How the name of a device's lane ends.
const DEVICE_SUFFIX: &str = " (device)";

const USAGE: [&str; 4] = [
    "annotate_waited_ns",
    "annotate_allocations",
    "annotate_allocated_bytes",
    "annotate_outcome",
];

/// A whole trace.
#[derive(Debug, Default)]
pub struct Trace {
    /// Ranges and marks, in the order in which they began.
    pub slices: Vec<Slice>,
    /// Counter samples, in the order of their times.
    pub samples: Vec<Sample>,
    /// The name of each process, by pid.
    pub processes: BTreeMap<u32, String>,
    /// The last name of each thread, by pid and tid.
    pub threads: BTreeMap<(u32, u32), String>,
    /// Its notes of what it lacks. Perfetto keeps only those of protobuf.
    pub left_out: Vec<String>,
}

/// A range or a mark.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slice {
    /// What made it.
    pub kind: Kind,
    /// Its name.
    pub name: String,
    /// Its domain.
    pub domain: String,
    /// Its process.
    pub pid: u32,
    /// The system's id of its thread. A start/end range has none.
    pub tid: Option<u32>,
    /// For a device's span, its track.
    pub track: Option<String>,
    /// How many ranges were open around it, on its lane.
    pub depth: usize,
    /// When it began, in nanoseconds.
    pub start: i64,
    /// When it ended, unless the file stops before that.
    pub end: Option<i64>,
    /// The user's category.
    pub category: Option<String>,
    /// The user's payload.
    pub payload: Option<Number>,
    /// `file:line`.
    pub source: Option<String>,
    /// Whether it was still open when the recording ended.
    pub unfinished: bool,
    /// Whether it is marked as one poll of a future.
    pub is_poll: bool,
    /// Its id, if it has one.
    pub id: Option<u64>,
    /// The id of its parent, if that is stated. 0 says that it has none.
    pub parent: Option<u64>,
    /// Its other arguments, from both ends: the user's fields, and the numbers of splits.
    pub fields: BTreeMap<String, Value>,
}

/// The value of a field.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A number or a `bool`.
    Number(Number),
    /// Text, or a number that the format cannot hold.
    Text(String),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<i128> for Value {
    fn from(integer: i128) -> Self {
        Self::Number(Number::Integer(integer))
    }
}

/// The named values of one event, in the file's order.
type Arguments = Vec<(String, Value)>;

/// What made a [`Slice`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// A push and its pop, or a guard.
    #[default]
    PushPop,
    /// A start/end range.
    StartEnd,
    /// A mark.
    Mark,
}

/// One value of a counter.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// `NAME DOMAIN`.
    pub counter: String,
    /// Its process.
    pub pid: u32,
    /// When it was taken, in nanoseconds.
    pub time: i64,
    /// The value.
    pub value: Number,
}

/// A payload, or a counter's value. Numbers compare exactly and by value, and NaN equals NaN.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// Signed or not.
    Integer(i128),
    /// Finite or not.
    Float(f64),
    /// A `bool`.
    Bool(bool),
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        use Number::{Bool, Float, Integer};
        match (*self, *other) {
            (Integer(a), Integer(b)) => a == b,
            (Float(a), Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            (Integer(a), Float(b)) | (Float(b), Integer(a)) => b.fract() == 0.0 && a == b as i128,
            (Bool(a), Bool(b)) => a == b,
            _ => false,
        }
    }
}

impl Number {
    /// The nearest float, which is all that Perfetto keeps of a counter's value.
    #[must_use]
    pub fn rounded(self) -> Self {
        match self {
            Self::Integer(value) => Self::Float(value as f64),
            other => other,
        }
    }

    /// JSON carries as text the numbers that it cannot hold.
    fn from_text(text: &str) -> Self {
        let integer = text.parse().map(Self::Integer);
        let number = integer.or_else(|_| text.parse().map(Self::Float));
        number.unwrap_or_else(|_| panic!("{text:?} is not a number"))
    }
}

impl Slice {
    /// Takes in those of its beginning, and then those of its end.
    fn add_arguments(&mut self, arguments: Arguments) {
        for (name, value) in arguments {
            match (&*name, value) {
                ("payload", Value::Number(number)) => self.payload = Some(number),
                ("payload", Value::Text(text)) => self.payload = Some(Number::from_text(&text)),
                ("category", Value::Text(text)) => self.category = Some(text),
                ("source", Value::Text(text)) => self.source = Some(text),
                ("unfinished", Value::Number(Number::Bool(true))) => self.unfinished = true,
                ("annotate_poll", Value::Number(Number::Bool(true))) => self.is_poll = true,
                ("annotate_track", Value::Text(text)) => self.track = Some(text),
                ("annotate_id", Value::Number(Number::Integer(id))) => self.id = Some(id as u64),
                ("annotate_parent", Value::Number(Number::Integer(id))) => {
                    self.parent = Some(id as u64)
                }
                // The command's tests check what these add up to.
                (name, _) if USAGE.contains(&name) => {}
                (_, value) => drop(self.fields.insert(name, value)),
            }
        }
    }

    /// To be called once it has its arguments. A device's span must be on a lane of its track.
    fn check_device_lane(&mut self, lane: &str) {
        let Some(track) = &self.track else { return };
        assert_eq!(lane, format!("{track}{DEVICE_SUFFIX}"), "{self:?}");
        if let Some(Value::Text(domain)) = self.fields.remove("annotate_domain") {
            self.domain = domain;
        }
    }

    /// The value of a field that is an integer.
    #[track_caller]
    pub fn integer(&self, field: &str) -> i128 {
        match self.fields.get(field) {
            Some(Value::Number(Number::Integer(value))) => *value,
            _ => panic!("{self:?} has no integer {field:?}"),
        }
    }

    /// Its length in nanoseconds.
    #[track_caller]
    pub fn duration(&self) -> i64 {
        let Some(end) = self.end else {
            panic!("{self:?} never ends")
        };
        end - self.start
    }
}

/// Whether the process that wrote a file lived to finish it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The file is well formed to its last byte, and every range ends.
    Complete,
    /// The file may stop anywhere.
    Cut,
}

impl Trace {
    /// Reads a complete file with our own strict reader for its extension.
    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::read_as(path, Ending::Complete)
    }

    /// Reads a file that may not be complete.
    pub fn read_as(path: impl AsRef<Path>, ending: Ending) -> Self {
        let mut slices = Vec::new();
        let mut trace = Self::stream(path, ending, |order, slice| slices.push((order, slice)));
        slices.sort_by_key(|(order, slice)| (slice.start, *order));
        trace.slices = slices.into_iter().map(|(_, slice)| slice).collect();
        trace.samples.sort_by_key(|sample| sample.time);
        trace
    }

    /// Hands over each slice as it ends, with the place of its beginning in the file, and keeps none.
    pub fn stream(
        path: impl AsRef<Path>,
        ending: Ending,
        mut visit: impl FnMut(u64, Slice),
    ) -> Self {
        let path = path.as_ref();
        let file =
            std::fs::File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let bytes: Box<dyn Read> = match is_gzip(path) {
            true => Box::new(MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        let input = BufReader::with_capacity(1 << 16, bytes);
        let mut lanes = lanes::Lanes::new(&mut visit);
        let trace = match is_protobuf(path) {
            true => protobuf::read(input, ending, &mut lanes),
            false => chrome::read(input, ending, &mut lanes),
        };
        lanes.finish(ending);
        trace
    }

    /// Loads a complete file with Perfetto's trace processor, which must report no error.
    pub fn load_in_perfetto(path: impl AsRef<Path>) -> Self {
        Self::load_in_perfetto_as(path, Ending::Complete)
    }

    /// Loads a file that may not be complete.
    pub fn load_in_perfetto_as(path: impl AsRef<Path>, ending: Ending) -> Self {
        engine::load(path.as_ref(), ending)
    }

    /// The slices of that name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Slice> {
        self.slices.iter().filter(move |slice| slice.name == name)
    }

    /// The one slice of that name.
    #[track_caller]
    pub fn only(&self, name: &str) -> &Slice {
        let found: Vec<_> = self.named(name).collect();
        assert_eq!(found.len(), 1, "{name:?} among {:?}", self.counts());
        found[0]
    }

    /// The slice whose id is the stated parent of `child`.
    #[track_caller]
    pub fn parent_of(&self, child: &Slice) -> &Slice {
        let is_parent = |slice: &&Slice| {
            slice.id.is_some() && (slice.pid, slice.id) == (child.pid, child.parent)
        };
        let found: Vec<_> = self.slices.iter().filter(is_parent).collect();
        assert_eq!(found.len(), 1, "parents of {child:?}");
        found[0]
    }

    /// The name of every slice, in order.
    pub fn names(&self) -> Vec<&str> {
        self.slices.iter().map(|slice| &*slice.name).collect()
    }

    /// How many slices there are of each `domain:name`.
    pub fn counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for Slice { domain, name, .. } in &self.slices {
            *counts.entry(format!("{domain}:{name}")).or_default() += 1;
        }
        counts
    }

    /// The name of a slice's thread.
    pub fn thread_of(&self, slice: &Slice) -> &str {
        &self.threads[&(slice.pid, slice.tid.expect("it is on a thread"))]
    }
}

fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

fn is_protobuf(path: &Path) -> bool {
    if is_gzip(path) {
        return is_protobuf(&path.with_extension(""));
    }
    let extension = path.extension().unwrap_or_default();
    extension == "pftrace" || extension == "perfetto-trace"
}
