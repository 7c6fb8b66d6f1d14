//! How `annotate run` finds the NVTX tool, and when it leaves NVTX alone.

use std::fs;
use std::path::Path;

use annotate_tests::{Lab, Profiler, Program, command_line, nvtx_tool};

use crate::folder::Folder;
use crate::host::{ANNOTATE, NVTX_VARIABLE, WATCHED, assert_has, launcher};

const PRINT_TOOL: [&str; 2] = ["printenv", NVTX_VARIABLE];

#[test]
#[cfg(all(debug_assertions, not(feature = "embed-nvtx-tool")))]
fn a_debug_build_takes_the_tool_that_lies_beside_it() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = |name| folder.path().canonicalize().unwrap().join(name);
    fs::hard_link(ANNOTATE, path("annotate")).unwrap();
    let run = || Program::new(path("annotate")).arg("run").args(PRINT_TOOL);
    let without = run().run_unchecked();
    assert_has(&without.stderr, &["only Rust's", "no NVTX tool in it"]);

    let tool = path("libannotate_nvtx.so");
    fs::hard_link(nvtx_tool(), &tool).unwrap();
    assert_eq!(Path::new(run().run().stdout.trim()), tool);
}

#[test]
fn an_inner_launcher_keeps_the_tool_of_the_outer() {
    let outer = launcher(&Folder::new(), "").current_dir("/");
    let outcome = outer.args([ANNOTATE, "run"]).args(PRINT_TOOL).run();
    assert_eq!(Path::new(outcome.stdout.trim()), nvtx_tool());
    assert!(!outcome.stderr.contains("only Rust's"), "{outcome}");
}

#[test]
fn a_relative_path_is_made_to_hold_in_any_folder() {
    let folder = Folder::new();
    let tool = folder
        .path()
        .canonicalize()
        .unwrap()
        .join("libannotate_nvtx.so");
    fs::write(&tool, "").unwrap();
    let program = launcher(&folder, "").env(NVTX_VARIABLE, "./libannotate_nvtx.so");
    assert_eq!(
        Path::new(program.args(PRINT_TOOL).run().stdout.trim()),
        tool
    );
}

#[test]
fn another_tool_keeps_its_place_and_gets_rusts_ranges_too() {
    let lab = Lab::new().under(Profiler::Nsys);
    let program = lab
        .program(ANNOTATE)
        .arg("run")
        .args(command_line(&*WATCHED));
    let outcome = program.args(["copies", "main:range=x"]).run();
    let line = "only Rust's ranges are recorded: NVTX_INJECTION64_PATH sends the others to /";
    assert_has(&outcome.stderr, &[line, "Summary of watched"]);
    assert_eq!(lab.calls().lines().len(), 2);
}

#[test]
fn a_variable_that_names_no_tool_is_explained() {
    let folder = Folder::new();
    for (value, cause) in [
        ("./.", "switches NVTX off"),
        ("/missing/libannotate_nvtx.so", "does not exist"),
        ("missing/libannotate_nvtx.so", "does not exist"),
    ] {
        let program = launcher(&folder, "").env(NVTX_VARIABLE, value);
        let outcome = program.args(PRINT_TOOL).run();
        assert_has(&outcome.stderr, &[cause]);
        assert_eq!(outcome.stdout.trim(), value);
    }
}
