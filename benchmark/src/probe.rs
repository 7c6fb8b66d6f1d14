//! Builds and starts the program that calls the subjects.

use std::path::{Path, PathBuf};
use std::time::Duration;

use annotate_tests::{Build, Program};

/// The probe, built with one library.
pub struct Probe {
    pub library: &'static str,
    executable: PathBuf,
}

/// An optimised build of the package `subjects`.
pub fn build(features: &str) -> Build {
    Build::manifest(Path::new(env!("CARGO_MANIFEST_DIR")).join("subjects/Cargo.toml"))
        .args(["--release", "--features", features])
        // With these symbols, a generic helper bears the name of the function that it serves.
        .env("RUSTFLAGS", "-C symbol-mangling-version=v0")
}

impl Probe {
    /// A feature is a library's name, with any variant after a hyphen.
    pub fn with(feature: &'static str) -> Self {
        Self {
            library: feature.split('-').next().unwrap(),
            executable: build(feature).bin("probe"),
        }
    }

    /// `plain` or `limit`, which need no library.
    pub fn baseline(library: &'static str) -> Self {
        Self {
            library,
            executable: build("").bin("probe"),
        }
    }

    /// The same build, with another of its sets of subjects.
    pub fn with_subjects(self, library: &'static str) -> Self {
        Self { library, ..self }
    }

    /// The command line up to the subject's name.
    pub fn program(&self, subject: &str) -> Program {
        self.program_under(&[], subject)
    }

    /// The same, started by another program.
    pub fn program_under(&self, launcher: &[&str], subject: &str) -> Program {
        // Tracy always opens a port. In an empty network namespace, nothing can reach it.
        let isolation: &[&str] = match self.library {
            "tracy" => &["unshare", "--user", "--net"],
            _ => &[],
        };
        let probe = [self.executable.to_str().unwrap(), self.library, subject];
        let words = [isolation, launcher, &probe].concat();
        Program::tool(words[0])
            .args(&words[1..])
            .timeout(Duration::from_secs(3600))
    }

    /// The size of a subject's function, and of every helper made for it.
    pub fn code_bytes(&self, subject: &str) -> i64 {
        let path = format!("subjects::libraries::{}::{subject}", self.library);
        let nm = Program::tool("nm").args(["--print-size", "--radix=d", "--demangle"]);
        let symbols = nm.arg(&self.executable).run().stdout;
        let size = |line: &str| match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            [_, size, "t" | "T", name] if name.contains(&path) => size.parse::<i64>().ok(),
            _ => None,
        };
        let bytes = symbols.lines().filter_map(size).sum();
        assert!(bytes > 0, "{path} is not among the symbols");
        bytes
    }
}

/// What the probe's `record` command prints.
pub struct Recorded {
    pub nanos: f64,
    pub peak_mib: f64,
    pub ranges: Option<u64>,
}

impl Recorded {
    pub fn parse(printed: &str) -> Self {
        let numbers = numbers(printed);
        Self {
            nanos: numbers[0],
            peak_mib: numbers[1] / 1024.0,
            ranges: numbers.get(2).map(|&ranges| ranges as u64),
        }
    }
}

pub fn numbers(printed: &str) -> Vec<f64> {
    let number = |word: &str| word.parse().expect("the probe prints numbers");
    printed.split_whitespace().map(number).collect()
}
