//! The host's own loading, unloading, forking and exiting.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use annotate_tests::trace::Trace;
use annotate_tests::{Build, Lab, Profiler, Scratch};

use crate::case::{Case, RECORDER, assert_counts, payload, scenario};

static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| Build::package("recorder-plugin").cdylib());

#[test]
#[cfg(not(emulated))]
fn captures_work_in_a_forked_child_whoever_held_one() {
    let run = scenario("capture-after-fork")
        .env("ANNOTATE_SUMMARY", "/dev/null")
        .run();
    assert_eq!(
        run.quiet().stdout.lines().next(),
        Some("[true, false, true, false]")
    );
}

#[test]
fn pushes_pair_up_while_sites_are_idle_between_recordings() {
    let scratch = Scratch::new();
    let run = scenario("between-recordings")
        .arg(scratch.join("app.json"))
        .run();
    assert_eq!(
        run.quiet().stdout,
        "[Some(0), None, Some(1)] [Some(1), None, Some(0), None]\n"
    );
    assert_eq!(
        Trace::read(scratch.join("app.json")).names(),
        ["site", "inside", "again"]
    );
}

#[test]
fn a_name_of_any_length_is_kept_for_a_later_recording() {
    let scratch = Scratch::new();
    scenario("named-while-idle")
        .arg(scratch.join("app.json"))
        .run()
        .quiet();
    let trace = Trace::read(scratch.join("app.json"));
    assert_counts(&trace, &[("default:named", 3)]);
    for mark in trace.named("named") {
        assert_eq!(trace.thread_of(mark), "x".repeat(payload(mark)));
    }
}

#[test]
fn an_idle_plugin_unloads_whatever_it_has_called() {
    assert_eq!(
        scenario("reload").arg(&*PLUGIN).run().quiet().stdout,
        "gone\n"
    );
}

fn assert_no_deadlock(lab: Lab, switch: &str) {
    let program = lab
        .program(RECORDER)
        .arg("switch-during-load")
        .arg(&*PLUGIN)
        .arg(switch);
    let run = program
        .env("PLUGIN_SIGNALS_HOST", "1")
        .timeout(Duration::from_secs(30))
        .run();
    assert_eq!(run.quiet().stdout, "done\n");
}

#[test]
fn a_constructor_can_pause_while_another_thread_does() {
    assert_no_deadlock(Lab::new().under(Profiler::Nsys), "pause");
}

#[test]
fn a_constructor_can_start_a_recording_while_another_thread_does() {
    assert_no_deadlock(Lab::new(), "record");
}

#[test]
fn ranges_that_come_after_the_last_destructor_get_one_line() {
    let case = Case::new("json", false);
    let run = case.scenario("after-the-last-destructor").run();
    run.one_message(&["exit handler", "not recorded"]);
    assert_eq!(case.trace().names(), ["tick"]);
    scenario("after-the-last-destructor").run().quiet();
}

#[test]
fn a_poll_is_timed_on_the_stream_of_its_range() {
    let lab = Lab::new().under(Profiler::Msprof);
    lab.program(RECORDER).arg("polls-on-a-stream").run().quiet();
    let starts = lab
        .calls()
        .only(|call| call.kind == annotate_stand_ins::Kind::Start);
    assert_eq!(
        Vec::from_iter(starts.0.iter().map(|call| call.detail.contains("0x10"))),
        [true; 2]
    );
}

/// The host and its plugin share one copy of the library, which is in a Rust `dylib`.
#[test]
#[cfg(not(emulated))]
fn the_sites_and_names_of_an_unloaded_plugin_are_not_touched() {
    let (workspace, scratch) = (annotate_tests::DylibWorkspace::build(), Scratch::new());
    let run = workspace
        .program("host")
        .arg(workspace.plugin())
        .arg(scratch.join("app.json"))
        .run();
    assert_eq!(run.quiet().stdout, "gone\ngone\ngone\n");
    let trace = Trace::read(scratch.join("app.json"));
    assert_counts(
        &trace,
        &[
            ("default:host", 3),
            ("plugin:work", 2),
            ("plugin:by hand", 2),
        ],
    );
    assert!(
        trace
            .named("work")
            .all(|work| work.category.as_deref() == Some("loading"))
    );
    assert_eq!(trace.samples.len(), 2);
}
