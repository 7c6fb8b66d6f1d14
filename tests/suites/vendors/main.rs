//! The vendors' backends, against stand-ins for their tools and, where it can be had, their own code.

#![cfg(all(target_os = "linux", not(feature = "disable")))]

mod amd;
mod ascend;
mod conformance;
mod constructors;
mod dialect;
mod intel;
mod loading;
mod random;
mod static_linking;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use annotate_tests::{Build, Lab, Outcome, repository};

const PROGRAM: &str = env!("CARGO_BIN_EXE_vendors");

static PROGRAM_WITH_ITT: LazyLock<PathBuf> = LazyLock::new(|| with_itt("vendors"));

/// Builds one of the tests' programs with the `itt` feature, which needs a C compiler.
fn with_itt(program: &str) -> PathBuf {
    let build = Build::package("annotate-tests").args(["--features", "annotate-core/itt"]);
    build.bin(program)
}

/// Runs one of the programs in `src/bin/vendors/`. Its last line names the attached backends.
#[track_caller]
fn run(lab: &Lab, arguments: &[&str]) -> Outcome {
    lab.program(PROGRAM).args(arguments).run()
}

/// What the tools are told by a program that must print no message.
#[track_caller]
fn lines(lab: &Lab, arguments: &[&str]) -> Vec<String> {
    run(lab, arguments).quiet();
    lab.calls().lines()
}

/// The text of each range that a program opens, on whichever kind of call.
#[track_caller]
fn opened(lab: &Lab, arguments: &[&str]) -> Vec<String> {
    let text = |line: String| {
        let (kind, text) = line.split_once(' ').unwrap_or((&line, ""));
        ["push", "start"].contains(&kind).then(|| text.to_owned())
    };
    lines(lab, arguments).into_iter().filter_map(text).collect()
}

/// A file that `scripts/real-tools` installs.
#[track_caller]
fn real_tool(path: impl AsRef<Path>) -> PathBuf {
    let path = repository().join(".tools").join(path);
    assert!(
        path.exists(),
        "no {}: run scripts/real-tools",
        path.display()
    );
    path
}
