//! The crates as users get them: from their packages or from git, in projects of their own.

#![cfg(all(target_os = "linux", not(feature = "disable")))]

mod origin;
mod project;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use annotate_tests::trace::Trace;
use annotate_tests::{Build, Program, Scratch, repository};
use serde_json::Value;

use origin::{CRATES, Origin, unpacked};
use project::Project;

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn the_packages_have_full_metadata() {
    for name in CRATES {
        let folder = unpacked(name);
        let metadata = Program::tool(env!("CARGO"))
            .args(["metadata", "--format-version=1", "--no-deps"])
            .current_dir(&folder);
        let metadata: Value = serde_json::from_str(&metadata.run().stdout).unwrap();
        let package = named(&metadata["packages"], name);
        assert_eq!(package["license"], "MIT OR Apache-2.0");
        for key in ["description", "rust_version", "readme"] {
            assert!(package[key].is_string(), "{name} has no {key}");
        }
        for key in ["keywords", "categories"] {
            assert!(package[key][0].is_string(), "{name} has no {key}");
        }
        for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            let [ours, packed] = [repository(), &folder].map(|it| fs::read(it.join(file)).unwrap());
            assert!(ours == packed, "{name} has another {file}");
        }
        if name == "annotate-core" {
            let macros = named(&package["dependencies"], "annotate-macros");
            assert_eq!(macros["req"], concat!("=", env!("CARGO_PKG_VERSION")));
        }
    }
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let mut items = list.as_array().unwrap().iter();
    items.find(|item| item["name"] == name).unwrap()
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn the_main_job_runs_from_the_packages() {
    assert_indexes_words(&word_index(Origin::Packages).build().bin("word-index"));
}

#[test]
#[ignore = "needs git and the registry: run scripts/real-tools"]
fn the_main_job_runs_from_git() {
    assert_indexes_words(&word_index(Origin::Git).build().bin("word-index"));
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn the_main_job_runs_with_fat_lto() {
    let project = word_index(Origin::Packages)
        .manifest("[profile.release]\nlto = 'fat'\ncodegen-units = 1\nstrip = true");
    assert_indexes_words(&project.build().args(["--release"]).bin("word-index"));
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn it_works_renamed() {
    let project = Project::new("renamed", Origin::Packages)
        .depending_on_annotate_as("profiler")
        .file("src/main.rs", &every_form("", "profiler"));
    assert_has_every_form(&project.build().bin("renamed"));
}

#[test]
#[ignore = "needs the registry: run scripts/real-tools"]
fn it_works_through_another_crate() {
    let facade = Project::new("facade", Origin::Packages)
        .depending_on_annotate_as("annotate")
        .file("src/lib.rs", "pub use annotate;");
    let project = Project::new("indirect", Origin::Packages)
        .manifest(&format!(
            "[dependencies.facade]\npath = {:?}",
            facade.path()
        ))
        .file("src/main.rs", &every_form("", "facade::annotate"));
    assert_has_every_form(&project.build().bin("indirect"));
}

#[test]
#[ignore = "needs cc and the registry: run scripts/real-tools"]
fn it_works_in_a_cdylib_and_a_staticlib_under_c() {
    let cdylib: fn(Build) -> PathBuf = Build::cdylib;
    for (kind, build) in [("cdylib", cdylib), ("staticlib", Build::staticlib)] {
        let export = "#[unsafe(export_name = \"run\")] extern \"C\" ";
        let project = Project::new("plugin", Origin::Packages)
            .depending_on_annotate_as("annotate")
            .manifest(&format!("[lib]\ncrate-type = ['{kind}']"))
            .file("src/lib.rs", &every_form(export, "::annotate"))
            .file("host.c", "void run(void);\nint main(void) { run(); }\n");
        let library = build(project.build());
        let host = project.path().join("host");
        Program::tool("cc")
            .args([
                &project.path().join("host.c"),
                &library,
                Path::new("-o"),
                &host,
            ])
            .args(["-ldl", "-lpthread"])
            .run();
        assert_has_every_form(&host);
    }
}

#[test]
#[ignore = "needs git and the registry: run scripts/real-tools"]
fn a_library_that_follows_the_manual_can_be_packaged() {
    let manual = fs::read_to_string(repository().join("docs/libraries.md")).unwrap();
    let (_, tables) = manual.split_once("```toml").unwrap();
    let (tables, _) = tables.split_once("```").unwrap();
    let project = Project::new("tokenizer", Origin::Git)
        .manifest(&tables.replace("git = \"…\"", &Origin::Git.key()))
        .file("src/lib.rs", "#[annotate::annotate]\npub fn split() {}");
    let checkout = repository().join("annotate-core");
    let patch = format!("patch.crates-io.annotate-core.path={checkout:?}");
    Program::tool(env!("CARGO"))
        .args(["package", "--config", &patch])
        .env("CARGO_TARGET_DIR", project.path().join("target"))
        .current_dir(project.path())
        .timeout(Duration::from_secs(600))
        .run();
    assert!(
        project
            .path()
            .join("target/package/tokenizer-0.0.0.crate")
            .is_file()
    );
}

#[test]
#[ignore = "needs git and the registry: run scripts/real-tools"]
fn the_command_installs_from_a_checkout_from_git_and_from_its_package() {
    let checkout = vec!["--path=annotate-cli".to_owned(), "--locked".to_owned()];
    for arguments in [
        checkout,
        Origin::Git.install_arguments(),
        Origin::Packages.install_arguments(),
    ] {
        let root = Scratch::new();
        // The three share their dependencies' builds.
        Program::tool(env!("CARGO"))
            .args(["install", "--debug"])
            .args(arguments)
            .env("CARGO_INSTALL_ROOT", root.path())
            .env(
                "CARGO_TARGET_DIR",
                Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"),
            )
            .current_dir(repository())
            .timeout(Duration::from_secs(1200))
            .run();
        let sample = repository().join("annotate-cli/tests/samples/v1/word-index.pftrace");
        let report = Program::new(root.join("bin/annotate")).args(["report", "--format=csv"]);
        let expected = fs::read_to_string(sample.with_extension("pftrace.csv")).unwrap();
        // Later releases add columns at the end.
        let answer = report.arg(sample).run().stdout;
        let released = answer
            .lines()
            .map(|line| Vec::from_iter(line.split(',').take(11)).join(","));
        assert_eq!(Vec::from_iter(released), Vec::from_iter(expected.lines()));
    }
}

/// The example's own source, as somebody else's project.
fn word_index(origin: Origin) -> Project {
    let mut project =
        Project::new("annotate-examples", origin).depending_on_annotate_as("annotate");
    let examples = repository().join("examples");
    let files = fs::read_dir(examples.join("src/bin/word-index")).unwrap();
    for path in files
        .map(|file| file.unwrap().path())
        .chain([examples.join("src/lib.rs")])
    {
        let source = fs::read_to_string(&path).unwrap();
        project = project.file(path.strip_prefix(&examples).unwrap(), &source);
    }
    project
}

fn assert_indexes_words(executable: &Path) {
    let input = Scratch::new();
    for name in ["a", "b", "c"] {
        fs::write(input.join(name), "one two two").unwrap();
    }
    let program = Program::new(executable).args(["--threads", "2"]);
    let (printed, trace) = traced(program.arg(input.path()));
    assert!(printed.starts_with("9 words, 2 distinct"), "{printed}");
    let counts = trace.counts();
    let names = ["app:run", "app:work", "io:read_text", "index:Index::add"];
    assert_eq!(names.map(|name| counts[name]), [1, 2, 3, 3], "{counts:?}");
    assert_eq!(trace.only("build").depth, 1);
}

/// A program that reaches the library only by `path`, with `qualifiers` before its `fn main`.
fn every_form(qualifiers: &str, path: &str) -> String {
    include_str!("sources/every_form.rs")
        .replace("LIBRARY", path)
        .replace("fn main", &format!("{qualifiers}fn main"))
}

fn assert_has_every_form(executable: &Path) {
    let (_, trace) = traced(Program::new(executable));
    let expected = [
        "function",
        "Model::method",
        "scope 1",
        "start",
        "mark",
        "push",
    ];
    assert_eq!(trace.names(), expected);
    assert!(
        trace
            .slices
            .iter()
            .all(|it| it.domain == "user" && !it.unfinished)
    );
    assert_eq!(trace.samples[0].counter, "counter user");
}

fn traced(program: Program) -> (String, Trace) {
    let scratch = Scratch::new();
    let file = scratch.join("trace.pftrace");
    let outcome = program.env("ANNOTATE_TRACE", &file).run().quiet();
    (outcome.stdout, Trace::read(file))
}
