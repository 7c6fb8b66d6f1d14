//! A temporary folder in which the command runs.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use annotate_tests::{Outcome, Program, Scratch};
use serde_json::Value;

/// The suffixes of both trace formats.
pub(crate) const FORMATS: [&str; 2] = ["pftrace", "json"];

pub(crate) struct Folder(Scratch);

impl Deref for Folder {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Folder {
    pub(crate) fn new() -> Self {
        Self(Scratch::new())
    }

    pub(crate) fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, bytes);
        folder
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// `words` are the arguments, with spaces between them.
    pub(crate) fn command(&self, words: &str) -> Program {
        let command = Program::new(env!("CARGO_BIN_EXE_annotate")).env_remove("CLICOLOR_FORCE");
        command
            .args(words.split_whitespace())
            .current_dir(self.path())
    }

    /// The command must succeed.
    #[track_caller]
    pub(crate) fn run(&self, words: &str) -> Outcome {
        self.command(words).run()
    }

    /// The command must succeed with no note.
    #[track_caller]
    pub(crate) fn answer(&self, words: &str) -> String {
        self.run(words).quiet().stdout
    }

    /// These columns of each row of the answer's CSV, with `|` between them.
    #[track_caller]
    pub(crate) fn rows(&self, words: &str, columns: &str) -> Vec<String> {
        select(&self.run(&format!("{words} --format csv")).stdout, columns)
    }

    #[track_caller]
    pub(crate) fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{words} --format json")).stdout).unwrap()
    }

    /// The command must fail with status 2, no answer, and one line that has all of `parts`.
    #[track_caller]
    pub(crate) fn refuses(&self, words: &str, parts: &[&str]) {
        let outcome = self.command(words).run_unchecked().one_message(parts);
        assert_eq!(
            (outcome.status.code(), &*outcome.stdout),
            (Some(2), ""),
            "{outcome}"
        );
    }
}

pub(crate) fn select(csv: &str, columns: &str) -> Vec<String> {
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_deserialize();
    let cells = |row: HashMap<String, String>| {
        Vec::from_iter(columns.split(',').map(|it| &*row[it])).join("|")
    };
    rows.map(Result::unwrap).map(cells).collect()
}

/// A summary's CSV as the first release wrote it: without the columns from `unfinished` on.
pub(crate) fn in_released_columns(csv: String) -> String {
    let heading = csv.lines().next().unwrap();
    let later = heading[heading.find(",unfinished").unwrap()..]
        .matches(',')
        .count();
    let rows = csv
        .lines()
        .map(|row| row.rsplitn(later + 1, ',').last().unwrap());
    rows.map(|row| format!("{row}\n")).collect()
}

pub(crate) fn sample_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/samples")
        .join(name)
}

pub(crate) fn sample(name: &str) -> Vec<u8> {
    fs::read(sample_path(name)).unwrap()
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
