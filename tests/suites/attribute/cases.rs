//! Runs the programs in `tests/cases`, each of which asserts that the attribute changed nothing.
//!
//! Two comments head a case: the editions to build it in, and how many ranges of some names it opens.
//! A name may be followed by `@` and a domain. A third comment may list names that must have only
//! push/pop ranges.
//!
//! ```text
//! // edition: 2018 2024
//! // ranges: step=2, Model::train@model=1, skipped=0
//! // synchronous: step
//! ```

use std::fs;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use annotate_tests::trace::{Kind, Trace};
use annotate_tests::{Program, Scratch, repository};

use crate::package::{FEATURES, Package, executable};

const DISABLED: bool = cfg!(feature = "disable");

const DEPENDENCIES: &str = r#"
async-trait = "0.1"
futures = "0.3"
tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
"#;

struct Case {
    binary: String,
    source: PathBuf,
    edition: String,
    ranges: Vec<(String, usize)>,
    synchronous: Vec<String>,
}

impl Case {
    fn in_each_edition(source: &Path) -> Vec<Self> {
        let text = fs::read_to_string(source).unwrap();
        let optional = |key| text.lines().find_map(|line| line.strip_prefix(key));
        let header =
            |key| optional(key).unwrap_or_else(|| panic!("{} lacks {key:?}", source.display()));
        let synchronous = optional("// synchronous: ")
            .into_iter()
            .flat_map(|it| it.split(", "));
        let count = |entry: &str| {
            let (name, count) = entry.rsplit_once('=').unwrap();
            (name.to_owned(), count.parse().unwrap())
        };
        let stem = source.file_stem().unwrap().display();
        let suffix = if DISABLED { "_disabled" } else { "" };
        let case = |edition: &str| Self {
            binary: format!("case_{stem}_{edition}{suffix}"),
            source: source.to_owned(),
            edition: edition.to_owned(),
            ranges: header("// ranges: ").split(", ").map(count).collect(),
            synchronous: synchronous.clone().map(str::to_owned).collect(),
        };
        header("// edition: ").split(' ').map(case).collect()
    }

    fn check(&self) {
        let program = || Program::new(executable("debug", &self.binary));
        program().run().quiet();

        let scratch = Scratch::new();
        let path = scratch.join("trace.json");
        program().env("ANNOTATE_TRACE", &path).run().quiet();
        if DISABLED {
            return assert_eq!(scratch.names(), [""; 0]);
        }
        let trace = Trace::read(path);
        for (entry, expected) in &self.ranges {
            let (name, domain) = entry.split_once('@').unwrap_or((entry, ""));
            let slices = || {
                trace
                    .named(name)
                    .filter(|it| domain.is_empty() || it.domain == domain)
            };
            // Under `polls` the start/end ranges count the calls, and the others the polls.
            let count = |kind| slices().filter(|slice| slice.kind == kind).count();
            let calls = Some(count(Kind::StartEnd)).filter(|&calls| calls > 0);
            let calls = calls.unwrap_or_else(|| count(Kind::PushPop));
            assert_eq!(calls, *expected, "{entry:?} in {}", self.binary);
        }
        for name in &self.synchronous {
            let kinds: Vec<_> = trace.named(name).map(|slice| slice.kind).collect();
            assert_eq!(kinds, [Kind::PushPop], "{name:?} in {}", self.binary);
        }
    }
}

fn all_cases() -> Vec<Case> {
    let files = fs::read_dir(repository().join("tests/cases")).unwrap();
    let mut cases: Vec<_> = files
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
        .flat_map(|path| Case::in_each_edition(&path))
        .collect();
    cases.sort_by(|a, b| a.binary.cmp(&b.binary));
    assert!(!cases.is_empty());
    cases
}

fn package(name: &str, cases: &[Case]) -> Package {
    let macros = repository().join("tests/cases/shared/stand-in-macros");
    let mut rest = format!("{DEPENDENCIES}stand-in-macros = {{ path = {macros:?} }}\n");
    for Case {
        binary,
        source,
        edition,
        ..
    } in cases
    {
        rest += &format!("[[bin]]\nname = {binary:?}\npath = {source:?}\nedition = {edition:?}\n");
    }
    Package::new(name, FEATURES, &rest)
}

#[test]
fn every_case_passes_idle_and_traced() {
    let cases = all_cases();
    package("cases", &cases)
        .cargo("build")
        .arg("--keep-going")
        .run();
    let failed = cases
        .iter()
        .filter(|case| catch_unwind(|| case.check()).is_err());
    assert_eq!(
        failed.map(|case| &*case.binary).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
#[ignore = "needs clippy: run scripts/real-tools"]
fn every_case_passes_clippy() {
    package("linted-cases", &all_cases())
        .cargo("clippy")
        .arg("--keep-going")
        .run();
}
