//! Runs one test in each trace format, judged by our own readers or by Perfetto.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use annotate_tests::trace::{Ending, Kind, Number, Slice, Trace, Value};
use annotate_tests::{Build, Program, Scratch};

/// Makes tests of each function that takes a [`Case`]: one for each format, with our own readers,
/// and for those under `perfetto` the same again with the real trace processor.
macro_rules! cases {
    (ours: $($ours:ident),*; $(perfetto: $($both:ident),*;)?) => {
        $(mod $ours {
            cases!(@formats $ours, json, protobuf, false,);
        })*
        $($(mod $both {
            cases!(@formats $both, json, protobuf, false,);
            cases!(@formats $both, json_in_perfetto, protobuf_in_perfetto, true,
                ignore = "needs Perfetto: run scripts/real-tools");
        })*)?
    };
    (perfetto: $($both:ident),*;) => {
        cases!(ours: ; perfetto: $($both),*;);
    };
    (only with $tool:literal: $($test:ident),*;) => {$(
        mod $test {
            cases!(@formats $test, json, protobuf, true, ignore = $tool);
        }
    )*};
    (@formats $test:ident, $json:ident, $protobuf:ident, $perfetto:literal, $($ignore:meta)?) => {
        #[test]
        $(#[$ignore])?
        fn $json() {
            super::$test(&crate::case::Case::new("json", $perfetto));
        }

        #[test]
        $(#[$ignore])?
        fn $protobuf() {
            super::$test(&crate::case::Case::new("pftrace", $perfetto));
        }
    };
}

pub(crate) const RECORDER: &str = env!("CARGO_BIN_EXE_recorder");

/// An optimised build of one of the tests' programs, in which a panic aborts.
pub(crate) fn optimised(program: &str) -> PathBuf {
    Build::package("annotate-tests")
        .args(["--release", "--config", "profile.release.panic='abort'"])
        .bin(program)
}

pub(crate) static OPTIMISED_RECORDER: LazyLock<PathBuf> = LazyLock::new(|| optimised("recorder"));

/// A scenario of the program `recorder` and its arguments, with no output set.
pub(crate) fn scenario(words: &str) -> Program {
    Program::new(RECORDER).args(words.split(' '))
}

/// The numbers in what a program printed.
pub(crate) fn numbers<T: std::str::FromStr>(text: &str) -> Vec<T> {
    let words = text.split_whitespace();
    words.filter_map(|word| word.parse().ok()).collect()
}

#[track_caller]
pub(crate) fn assert_counts(trace: &Trace, expected: &[(&str, usize)]) {
    let expected = expected.iter().map(|&(key, count)| (key.to_owned(), count));
    assert_eq!(trace.counts(), expected.collect::<BTreeMap<_, _>>());
}

/// Asserts that the `tick`s are the first of their run, with none missing, and counts them.
#[track_caller]
pub(crate) fn leading_ticks(trace: &Trace) -> usize {
    let payloads: Vec<_> = trace.named("tick").map(payload).collect();
    let gap = (0..).zip(&payloads).find(|(place, tick)| place != *tick);
    assert_eq!(gap, None);
    payloads.len()
}

#[track_caller]
pub(crate) fn payload(slice: &Slice) -> usize {
    match slice.payload {
        Some(Number::Integer(value)) => value.try_into().unwrap(),
        _ => panic!("{slice:?} has no integer payload"),
    }
}

/// A folder, a format and a judge.
pub(crate) struct Case {
    pub(crate) scratch: Scratch,
    pub(crate) extension: &'static str,
    pub(crate) in_perfetto: bool,
}

impl Case {
    pub(crate) fn new(extension: &'static str, in_perfetto: bool) -> Self {
        Self {
            scratch: Scratch::new(),
            extension,
            in_perfetto,
        }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.extension.starts_with("json")
    }

    /// The same format and judge with gzip, in a folder of its own.
    pub(crate) fn compressed(&self) -> Self {
        let extension = if self.is_json() {
            "json.gz"
        } else {
            "pftrace.gz"
        };
        Self::new(extension, self.in_perfetto)
    }

    /// The name of a trace in this format.
    pub(crate) fn file(&self, stem: impl std::fmt::Display) -> String {
        format!("{stem}.{}", self.extension)
    }

    pub(crate) fn path(&self, stem: impl std::fmt::Display) -> PathBuf {
        self.scratch.join(self.file(stem))
    }

    /// Has `program` run in the folder, and record to `app`.
    pub(crate) fn traced(&self, program: Program) -> Program {
        let program = program.current_dir(self.scratch.path());
        program.env("ANNOTATE_TRACE", self.file("app"))
    }

    pub(crate) fn scenario(&self, words: &str) -> Program {
        self.traced(scenario(words))
    }

    /// Makes `app` a named pipe.
    pub(crate) fn make_pipe(&self) -> PathBuf {
        let path = self.path("app");
        let name = CString::new(OsStr::as_bytes(path.as_ref())).unwrap();
        // SAFETY: the name is terminated.
        assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
        path
    }

    /// The complete trace `app`.
    pub(crate) fn trace(&self) -> Trace {
        self.trace_named("app")
    }

    pub(crate) fn trace_named(&self, stem: impl std::fmt::Display) -> Trace {
        self.read(&self.path(stem), Ending::Complete)
    }

    /// When Perfetto judges, it must also agree with our own reader, on which the quick tests rely.
    pub(crate) fn read(&self, path: &Path, ending: Ending) -> Trace {
        let ours = Trace::read_as(path, ending);
        if self.in_perfetto {
            let perfetto = Trace::load_in_perfetto_as(path, ending);
            assert_agree(&ours, &perfetto);
            if !self.is_json() {
                assert_eq!(ours.left_out, perfetto.left_out);
            }
        }
        ours
    }
}

fn assert_agree(ours: &Trace, perfetto: &Trace) {
    let [our_slices, its_slices] = [ours, perfetto].map(|trace| {
        let mut slices: Vec<_> = trace.slices.iter().map(as_in_perfetto).collect();
        slices.sort_by_key(|slice| (slice.start, slice.pid, slice.tid, slice.depth, slice.end));
        slices
    });
    for (ours, its) in our_slices.iter().zip(&its_slices) {
        assert_eq!(ours, its, "our reader (left) and Perfetto (right)");
    }
    assert_eq!(our_slices.len(), its_slices.len());
    assert_eq!(ours.processes, perfetto.processes);
    assert_eq!(ours.threads, perfetto.threads);
    let [our_samples, its_samples] = [ours, perfetto].map(|trace| {
        let samples = trace.samples.iter();
        Vec::from_iter(samples.map(|s| (s.counter.clone(), s.pid, s.time, s.value.rounded())))
    });
    assert_eq!(our_samples, its_samples);
}

/// Perfetto keeps no difference between a mark and a range of no length, and may misread the last
/// digit of a float in JSON.
fn as_in_perfetto(slice: &Slice) -> Slice {
    let mut slice = slice.clone();
    if slice.kind == Kind::Mark {
        slice.kind = Kind::PushPop;
    }
    let in_fields = slice.fields.values_mut().filter_map(|value| match value {
        Value::Number(number) => Some(number),
        Value::Text(_) => None,
    });
    for number in in_fields.chain(&mut slice.payload) {
        if let Number::Float(value) = number {
            *value = format!("{value:.12e}").parse().unwrap();
        }
    }
    slice
}
