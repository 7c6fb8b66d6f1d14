//! With `disable`, or without `enable`, annotations leave no trace in an optimised program.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use annotate_tests::{Program, repository};
use regex::Regex;

use crate::package::{Package, executable};

/// Every name, domain and category in the subject begins with this.
const MARKER: &str = "telltale";
const HANDSHAKE: &str = "NVTX_INJECTION64_PATH";

/// One optimised build of `subject.rs`.
struct Subject {
    /// The instructions of each function.
    functions: BTreeMap<String, Vec<String>>,
    binary: Vec<u8>,
    output: String,
}

static PLAIN: LazyLock<Subject> =
    LazyLock::new(|| Subject::build("plain", "default-features = false", false));

impl Subject {
    fn build(variant: &str, options: &str, annotated: bool) -> Self {
        let name = format!("subject_{variant}");
        let source = repository().join("tests/suites/attribute/subject.rs");
        let rest = format!(
            "[features]\nannotated = []\n[[bin]]\nname = {name:?}\npath = {source:?}\n\
             [profile.release.package.{name}]\ncodegen-units = 1\n"
        );
        let package = Package::new(&name, options, &rest);
        let assembly = package.join("subject.s");
        package
            .cargo("rustc")
            .args(["--release", "--bin", &name])
            .args(annotated.then_some("--features=annotated"))
            .args(["--", &format!("--emit=asm={}", assembly.display())])
            .run();
        let executable = executable("release", &name);
        Self {
            functions: functions(&fs::read_to_string(assembly).unwrap()),
            binary: fs::read(&executable).unwrap(),
            output: Program::new(executable).run().quiet().stdout,
        }
    }

    fn holds(&self, text: &str) -> bool {
        self.binary
            .windows(text.len())
            .any(|window| window == text.as_bytes())
    }

    #[track_caller]
    fn assert_plain(&self) {
        assert_eq!(self.functions, PLAIN.functions);
        assert_eq!(self.output, PLAIN.output);
        assert!(!self.holds(MARKER) && !self.holds(HANDSHAKE));
    }
}

/// The functions called `subject_*`, without the hashes and numbers that tell two builds apart.
fn functions(assembly: &str) -> BTreeMap<String, Vec<String>> {
    let unstable = Regex::new(r"_ZN[\w$.]+|_R[\w.]+|\.Lanon[\w.]+|\.L[A-Za-z]+\d+").unwrap();
    let mut functions = BTreeMap::new();
    let mut lines = assembly.lines();
    while let Some(line) = lines.next() {
        if let Some(name) = line
            .strip_prefix("subject_")
            .and_then(|it| it.strip_suffix(':'))
        {
            let body = lines
                .by_ref()
                .take_while(|line| !line.starts_with(".Lfunc_end"));
            let body = body.map(|line| unstable.replace_all(line, "SYMBOL").into_owned());
            functions.insert(name.to_owned(), body.collect());
        }
    }
    let names: Vec<_> = functions.keys().collect();
    assert_eq!(
        names,
        [
            "awaits", "keys", "macros", "method", "polls", "stored", "unwinds", "wraps"
        ]
    );
    functions
}

#[test]
fn disable_leaves_the_plain_machine_code() {
    Subject::build("disabled", r#"features = ["disable"]"#, true).assert_plain();
}

#[test]
fn no_enable_leaves_the_plain_machine_code() {
    Subject::build("not_enabled", "default-features = false", true).assert_plain();
}

/// Shows that the checks above can fail.
#[test]
fn the_runtime_shows_in_every_function() {
    let live = Subject::build("live", "features = []", true);
    for (name, instructions) in &PLAIN.functions {
        assert_ne!(&live.functions[name], instructions, "{name}");
    }
    assert!(live.holds(MARKER) && live.holds(HANDSHAKE));
    assert_eq!(live.output, PLAIN.output);
}
