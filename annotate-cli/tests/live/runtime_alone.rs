//! A program that is built with the feature `runtime`, and so without the recorder.

use std::path::PathBuf;
use std::sync::LazyLock;

use annotate_tests::{Build, Nsys, Program, command_line};

use crate::folder::Folder;
use crate::host::{Host, assert_has, launcher, text, tree};

static LIGHT: LazyLock<PathBuf> = LazyLock::new(|| {
    let build = Build::package("watched").args(["--no-default-features"]);
    build.bin("watched")
});

#[test]
fn whatever_needs_the_recorder_writes_nothing_and_gets_one_line() {
    for (variable, cause) in [
        ("ANNOTATE_TRACE", "ANNOTATE_TRACE"),
        ("ANNOTATE_SUMMARY", "ANNOTATE_SUMMARY"),
        ("UNRELATED", "a `Recording`"),
    ] {
        let folder = Folder::new();
        let program = Program::new(&*LIGHT).args(["record-itself", text(&folder.join("a.json"))]);
        let outcome = program.env(variable, folder.join("b.json")).run();
        assert_eq!(outcome.stdout, "0 rows\n");
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
        assert_has(
            &outcome.stderr,
            &[cause, "`recorder`", "`annotate run -o FILE`"],
        );
        assert!(!folder.join("a.json").exists() && !folder.join("b.json").exists());
    }
}

#[test]
fn run_records_it() {
    let folder = Folder::new();
    let program = launcher(&folder, "-o out.pftrace").args(command_line(&*LIGHT));
    program.args(["ticks", "5000", "2"]).run();
    assert_eq!(tree(&folder), ["tick|10000"]);
}

#[test]
fn record_attaches_to_it() {
    let (folder, host) = (
        Folder::new(),
        Host::start(Program::new(&*LIGHT).arg("serve")),
    );
    folder.run(&format!("record -d 700ms -o out.pftrace -p {}", host.pid()));
    let paths = folder.rows("report --tree out.pftrace", "path");
    assert!(paths.contains(&"handle > lookup".to_owned()), "{paths:?}");
    host.end();
}

#[test]
#[ignore = "needs nsys: run scripts/real-tools"]
fn nsight_systems_hears_it() {
    let report = Nsys::new(&[]).profile([text(&LIGHT), "ticks", "5000", "2"]);
    assert_eq!(Vec::from_iter(report.stats().into_values()), [10_000]);
}
