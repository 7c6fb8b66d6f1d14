//! The library's files import one way, and `annotate-trace` stays plain data and pure functions.
//!
//! `source` reads a crate, `resolve` finds what its paths name, and `rules` judges the result.

mod resolve;
mod rules;
mod samples;
mod source;

use annotate_tests::repository;

use crate::source::Crate;

fn read(package: &str) -> Crate {
    Crate::read(&repository().join(package).join("src"))
}

#[track_caller]
fn assert_none(violations: &[String]) {
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}

#[test]
fn core_imports_only_from_lower_layers() {
    assert_none(&rules::layer_violations(&read("annotate-core")));
}

#[test]
fn core_has_no_cycle() {
    assert_none(&rules::cycles(&read("annotate-core")));
}

#[test]
fn macros_have_no_cycle() {
    assert_none(&rules::cycles(&read("annotate-macros")));
}

#[test]
fn the_command_has_no_cycle() {
    assert_none(&rules::cycles(&read("annotate-cli")));
}

#[test]
fn the_nvtx_tool_has_no_cycle() {
    assert_none(&rules::cycles(&read("annotate-nvtx")));
}

#[test]
fn trace_has_no_cycle() {
    assert_none(&rules::cycles(&read("annotate-trace")));
}

#[test]
fn trace_is_pure() {
    assert_none(&rules::impurities(&read("annotate-trace")));
}
