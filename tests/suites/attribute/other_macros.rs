//! The ranges beside popular attribute macros, with `annotate` above them, below them, and on a
//! module around them. Each test backs a row of `docs/other-macros.md`.
//!
//! The programs in `other_macros/` share a package, so their dependencies are built once.

use std::fs;
use std::sync::LazyLock;

use annotate_tests::trace::{Kind, Slice, Trace};
use annotate_tests::{Program, Scratch, repository};

use crate::package::{FEATURES, Package, executable};

const DEPENDENCIES: &str = r#"
async-trait = "0.1"
axum = { version = "0.8", default-features = false, features = ["macros"] }
bon = "3"
cached = { version = "4", default-features = false, features = ["proc_macro"] }
enum_dispatch = "0.3"
futures = "0.3"
maybe-async = "0.2"
mockall = "0.15"
pyo3 = "0.30"
rstest = { version = "0.29", default-features = false }
tracing = "0.1"
"#;

static PACKAGE: LazyLock<Package> = LazyLock::new(|| {
    let mut rest = String::from(DEPENDENCIES);
    for entry in fs::read_dir(repository().join("tests/suites/attribute/other_macros")).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let table = match stem {
            "pyo3" => "[[example]]\ncrate-type = [\"cdylib\"]",
            // A `[[test]]` would need every `[[bin]]` to build.
            "rstest" => "[[example]]",
            _ => "[[bin]]",
        };
        rest += &format!("{table}\nname = \"beside_{stem}\"\npath = {path:?}\n");
    }
    Package::new("other-macros", FEATURES, &rest)
});

/// `cargo COMMAND KIND beside_STEM`.
fn cargo(command: &str, kind: &str, stem: &str) -> Program {
    let cargo = PACKAGE
        .cargo(command)
        .args([kind, &format!("beside_{stem}")]);
    // A module that Python loads needs no libpython to link with.
    cargo.env("PYO3_BUILD_EXTENSION_MODULE", "1")
}

/// A line for each range and mark of a run. A line is indented by its depth, and names its domain
/// unless that is the default.
fn record(program: Program) -> Vec<String> {
    let scratch = Scratch::new();
    let path = scratch.join("trace.json");
    program.env("ANNOTATE_TRACE", &path).run();
    Trace::read(path).slices.iter().map(describe).collect()
}

fn describe(slice: &Slice) -> String {
    let indent = " ".repeat(slice.depth);
    let domain = match &*slice.domain {
        "default" => String::new(),
        other => format!("@{other}"),
    };
    let kind = if slice.kind == Kind::StartEnd {
        " (start/end)"
    } else {
        ""
    };
    format!("{indent}{}{domain}{kind}", slice.name)
}

fn ranges(stem: &str) -> Vec<String> {
    record(cargo("run", "--bin", stem))
}

#[track_caller]
fn assert_refused(stem: &str, message: &str) {
    let outcome = cargo("build", "--bin", stem).run_unchecked();
    assert!(
        !outcome.status.success() && outcome.stderr.contains(message),
        "{outcome}"
    );
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn mockall() {
    let expected = [
        "open@module",
        "Store::twice@module",
        "Disk::get@block",
        "Tape::read@method",
    ];
    assert_eq!(ranges("mockall"), expected);
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn bon() {
    let expected = [
        "Model::new@module",
        "Model::train@module",
        " body@module",
        "load@module",
        " body@module",
        "Above::run",
        " body",
        "above",
        " body",
        // In the wrong order, the function that makes the builder has a range too.
        "Below::run",
        "Below::run",
        " body",
    ];
    assert_eq!(ranges("bon"), expected);
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn enum_dispatch() {
    let expected = [
        "Shape::describe",
        "Square::area",
        "Shape::tagged",
        "Below::run",
        "Inner::inner@module",
        // With no `annotate` on the trait, the enum's forwarder has a range too.
        "Any::copied",
        " Plain::copied",
    ];
    assert_eq!(ranges("enum_dispatch"), expected);
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn maybe_async() {
    let expected = [
        "above",
        " below",
        "Client::get@module",
        "stays_async (start/end)",
        "Fetch::fetch (start/end)",
    ];
    assert_eq!(ranges("maybe_async"), expected);
    assert_refused("maybe_async_polls", "or `polls` on the block");
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn async_trait() {
    let expected = [
        "Above::call (start/end)",
        "Below::call (start/end)",
        "Inner::call@module (start/end)",
        "Inner::call@module",
    ];
    assert_eq!(ranges("async_trait"), expected);
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn axum() {
    let expected = [
        "above (start/end)",
        "below (start/end)",
        "inner@module (start/end)",
        "inner@module",
    ];
    assert_eq!(ranges("axum"), expected);
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn cached() {
    let expected = [
        "above",
        "now cached",
        "below",
        " below_no_cache",
        "now cached",
        "below",
        "inner@module",
        "now cached",
    ];
    assert_eq!(ranges("cached"), expected);
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn instrument() {
    let expected = [
        "above",
        "below",
        "async_above (start/end)",
        "async_below (start/end)",
        "inner@module (start/end)",
        "inner@module",
    ];
    assert_eq!(ranges("instrument"), expected);
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn mockall_refuses_an_attribute_that_it_can_copy() {
    assert_refused("mockall_below", "put `annotate` above that macro");
    assert_refused("mockall_method", "expected non-macro attribute");
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn rstest() {
    let tests = cargo("test", "--example", "rstest").args(["--", "--test-threads=1"]);
    let expected = [
        "above",
        "above",
        "case_1",
        "case_2",
        "base@module",
        "inner@module",
    ];
    assert_eq!(record(tests), expected);
}

#[test]
#[ignore = "needs python3 and the registry: run scripts/real-tools"]
fn pyo3() {
    cargo("build", "--example", "pyo3").run();
    let scratch = Scratch::new();
    let built = executable("debug", "examples/libbeside_pyo3.so");
    fs::copy(built, scratch.join("beside_pyo3.so")).unwrap();
    let script = "from beside_pyo3 import *; above(); below(); Above().size; Below.run(); inner()";
    let python = Program::tool("python3").args(["-c", script]);
    let expected = [
        "above",
        "below",
        "Above::new",
        "Above::size",
        "Below::run",
        "inner@module",
    ];
    assert_eq!(record(python.current_dir(scratch.join(""))), expected);
}
