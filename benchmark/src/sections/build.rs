//! The time that an attribute adds to a crate's build, once the dependencies are built.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use annotate_tests::{Program, repository};

use crate::report::Report;
use crate::size::Size;

const FUNCTIONS: u64 = 1000;
const ROUNDS: u64 = 3;

const ATTRIBUTES: [(&str, &str); 3] = [
    ("plain", ""),
    ("annotate", r#"#[annotate::annotate(domain = "bench")]"#),
    ("tracing", "#[tracing::instrument(skip_all)]"),
];

pub fn run(report: &mut Report, size: Size) {
    let (package, functions) = (create_package(), size.of(FUNCTIONS));
    for profile in ["dev", "release"] {
        // This one builds the dependencies.
        time_build(&package, profile, "");
        let [[plain], [ours], [tracing]] = size.medians(ROUNDS, &ATTRIBUTES, |(_, attribute)| {
            [time_build(&package, profile, &source(attribute, functions))]
        });
        report.heading(format_args!("{functions} functions, profile {profile}"));
        for ((case, _), seconds) in ATTRIBUTES.iter().zip([plain, ours, tracing]) {
            report.row(
                case,
                format_args!("{seconds:6.2} s {:+6.2} s", seconds - plain),
            );
        }
        report.target("less added than by tracing", ours < tracing);
    }
}

fn create_package() -> PathBuf {
    let benchmark = Path::new(env!("CARGO_MANIFEST_DIR"));
    let package = benchmark.join("target/generated");
    let manifest = format!(
        "[workspace]\n\
         [package]\nname = 'generated'\nedition = '2024'\n\
         [lib]\npath = 'lib.rs'\n\
         [dependencies]\nannotate-core = {{ path = {:?} }}\ntracing = '0.1'\n",
        repository().join("annotate-core"),
    );
    fs::create_dir_all(&package).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::copy(benchmark.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();
    package
}

/// The functions differ, so that the compiler merges none, and each is compiled here.
fn source(attribute: &str, functions: u64) -> String {
    let function = |n| {
        format!(
            "{attribute}\n#[inline(never)]\n\
             pub fn f{n}(x: u64) -> u64 {{ std::hint::black_box(x) ^ {n} }}\n"
        )
    };
    (1..=functions).map(function).collect()
}

fn time_build(package: &Path, profile: &str, source: &str) -> f64 {
    fs::write(package.join("lib.rs"), source).unwrap();
    let cargo = Program::tool(env!("CARGO"))
        .args(["build", "--profile", profile])
        .env("CARGO_INCREMENTAL", "0")
        .current_dir(package)
        .timeout(Duration::from_secs(1800));
    let start = Instant::now();
    let outcome = cargo.run();
    assert!(
        outcome.stderr.contains("generated v"),
        "nothing was built: {outcome}"
    );
    start.elapsed().as_secs_f64()
}
