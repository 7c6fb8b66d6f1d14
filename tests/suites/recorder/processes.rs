//! Other processes and other copies of the library each keep a trace of their own.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use annotate_tests::{Build, Program, Summary};

use crate::case::{Case, assert_counts, leading_ticks, numbers, payload};
use crate::failure::run_unharmed;

cases! {
    ours: a_child_does_not_keep_the_lock, a_child_process_finds_the_file_locked,
        a_file_is_locked_from_load_to_exit, a_sibling_never_replaces_a_file,
        a_file_that_was_taken_over_is_left_alone, each_copy_of_the_library_keeps_its_trace;
}

cases! {
    only with "needs Python and Perfetto: run scripts/real-tools": three_copies_in_python;
}

pub(crate) fn sibling(pid: u32) -> String {
    format!("app.{pid}")
}

#[track_caller]
pub(crate) fn assert_traces(case: &Case, stems: impl IntoIterator<Item = String>) {
    let stems = stems.into_iter().chain(["app".to_owned()]);
    let expected = BTreeSet::from_iter(stems.map(|stem| case.file(stem)));
    assert_eq!(BTreeSet::from_iter(case.scratch.names()), expected);
}

fn a_child_does_not_keep_the_lock(case: &Case) {
    let mut daemon = case.scenario("daemon").spawn();
    assert_eq!(daemon.read_line(), "orphaned");
    run_unharmed(case.scenario("work 3")).quiet();
    daemon.wait().quiet();
    assert_traces(case, []);
    assert_eq!(leading_ticks(&case.trace()), 3);
}

fn a_child_process_finds_the_file_locked(case: &Case) {
    let child = numbers(&case.scenario("spawn-self").run().quiet().stdout)[0];
    assert_traces(case, [sibling(child)]);
    assert_eq!(case.trace().names(), ["parent"]);
    assert_eq!(leading_ticks(&case.trace_named(sibling(child))), 3);
}

fn a_file_is_locked_from_load_to_exit(case: &Case) {
    let mut holder = case.scenario("hold").spawn();
    assert_eq!(holder.read_line(), "loaded");
    let second = run_unharmed(case.scenario("work 3")).quiet().pid;
    holder.wait().quiet();
    assert_traces(case, [sibling(second)]);
    assert_eq!(case.trace().names(), ["holder"]);
    assert_eq!(leading_ticks(&case.trace_named(sibling(second))), 3);
}

/// A pid that comes round again finds the file of its earlier owner.
fn a_sibling_never_replaces_a_file(case: &Case) {
    let [first, second] = [(); 2].map(|()| {
        let mut holder = case.scenario("hold").spawn();
        assert_eq!(holder.read_line(), "loaded");
        holder
    });
    let taken = case.file(sibling(second.id()));
    fs::write(case.scratch.join(&taken), "kept").unwrap();
    let pid = second.wait().quiet().pid;
    first.wait().quiet();
    assert_eq!(case.scratch.read(taken), "kept");
    assert_eq!(case.trace_named(format!("app.{pid}-2")).names(), ["holder"]);
}

fn a_file_that_was_taken_over_is_left_alone(case: &Case) {
    let program = case.scenario("close-and-spawn");
    let run = program.env("ANNOTATE_SUMMARY", "app.csv").run();
    let pid = run.one_message(&[&case.file("app"), "closed"]).pid;
    assert_eq!(leading_ticks(&case.trace()), 3);
    let calls = |stem| Summary::read(case.scratch.join(format!("{stem}.csv"))).calls();
    assert_eq!(["app".to_owned(), sibling(pid)].map(calls), [3, 10]);
}

/// Three files, which the loader takes for three libraries.
pub(crate) fn plugin_copies(folder: &std::path::Path) -> [PathBuf; 3] {
    static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| Build::package("recorder-plugin").cdylib());
    [0, 1, 2].map(|number| {
        let copy = folder.join(format!("plugin{number}.so"));
        fs::copy(&*PLUGIN, &copy).unwrap();
        copy
    })
}

/// Which copy gets which sibling depends on whose writer runs first.
#[track_caller]
fn assert_plugin_traces(case: &Case, stems: [String; 3]) {
    let numbers = stems.map(|stem| {
        let trace = case.trace_named(stem);
        assert_counts(&trace, &[("plugin:plugin_work", 1), ("plugin:item", 100)]);
        payload(trace.only("plugin_work"))
    });
    assert_eq!(BTreeSet::from(numbers), BTreeSet::from([0, 1, 2]));
}

fn each_copy_of_the_library_keeps_its_trace(case: &Case) {
    let plugins = plugin_copies(case.scratch.path());
    let pid = case.scenario("plugins").args(plugins).run().quiet().pid;
    assert_eq!(case.trace().names(), ["host"]);
    assert_plugin_traces(case, ["", "-2", "-3"].map(|suffix| sibling(pid) + suffix));
}

#[test]
fn a_copy_with_nothing_attached_unloads() {
    let case = Case::new("json", false);
    let program = case.scenario("plugins").env_remove("ANNOTATE_TRACE");
    let program = program.args(plugin_copies(case.scratch.path()));
    assert_eq!(program.run().quiet().stdout, "gone\n".repeat(3));
}

#[test]
fn a_copy_that_records_stays_loaded() {
    let case = Case::new("json", false);
    let plugins = plugin_copies(case.scratch.path());
    let run = case.scenario("plugins").args(plugins).run().quiet();
    assert_eq!(run.stdout, "stays\n".repeat(3));
}

#[test]
fn a_range_does_not_wait_for_a_library_that_is_loading() {
    let (case, pipe_case) = (Case::new("json", false), Case::new("pipe", false));
    let [plugin, ..] = plugin_copies(case.scratch.path());
    let program = case.scenario("range-during-load").arg(plugin);
    let program = program.env("PLUGIN_WAITS_FOR", pipe_case.make_pipe());
    program.run().quiet();
    assert_eq!(leading_ticks(&case.trace()), 1);
}

fn three_copies_in_python(case: &Case) {
    const SCRIPT: &str = "
import _ctypes, ctypes, os, sys, time
for number, library in enumerate([ctypes.CDLL(path) for path in sys.argv[1:]]):
    library.plugin_work(number)
    _ctypes.dlclose(library._handle)
time.sleep(0.2)
print(os.getpid())
";
    let python = case.traced(Program::tool("python3").args(["-c", SCRIPT]));
    let run = python
        .args(plugin_copies(case.scratch.path()))
        .run()
        .quiet();
    let pid = numbers(&run.stdout)[0];
    assert_plugin_traces(case, ["app".to_owned(), sibling(pid), sibling(pid) + "-2"]);
}
