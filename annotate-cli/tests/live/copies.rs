//! Several copies of the library in one process: under `run`, and beside the NVTX tool alone.

use annotate_tests::trace::{Ending, Number, Trace, Value};
use annotate_tests::{Lab, Outcome, Profiler, Program, Summary, command_line, nvtx_tool};

use crate::folder::Folder;
use crate::host::{
    ANNOTATE, NVTX_VARIABLE, WATCHED, assert_has, folder_with_copies, launcher, tree, watched,
};

/// Makes a program that records the words of the scenario `copies` in `out.pftrace`.
type Way = fn(&Folder, &str) -> Program;

const BOTH_WAYS: [Way; 2] = [under_run, beside_the_tool];

fn under_run(folder: &Folder, words: &str) -> Program {
    let launcher = launcher(folder, "-o out.pftrace").args(command_line(&*WATCHED));
    launcher.arg("copies").args(words.split_whitespace())
}

fn beside_the_tool(folder: &Folder, words: &str) -> Program {
    let program = watched("copies").args(words.split_whitespace());
    let program = program.env(NVTX_VARIABLE, nvtx_tool());
    let program = program.env("ANNOTATE_TRACE", "out.pftrace");
    program.current_dir(folder.path())
}

/// Its lines from the library or the command, but for the one that names the trace.
fn warnings(outcome: &Outcome) -> Vec<&str> {
    let is_warning = |line: &&str| line.starts_with("annotate: ") && !line.contains("wrote out.");
    outcome.stderr.lines().filter(is_warning).collect()
}

/// `heard` has the ranges' names in order. There must be no warning.
#[track_caller]
fn assert_hears(ways: &[Way], variables: &[(&str, &str)], words: &str, heard: &str) {
    for way in ways {
        let folder = folder_with_copies();
        let set = |program: Program, (name, value): &(&str, &str)| program.env(name, value);
        let outcome = variables.iter().fold(way(&folder, words), set).run();
        assert_eq!(warnings(&outcome), [""; 0]);
        let trace = Trace::read(folder.join("out.pftrace"));
        assert_eq!(trace.names().join(" "), heard, "{outcome}");
    }
}

#[test]
fn they_make_one_call_tree_with_all_that_their_ranges_say() {
    let words = "main:push=outer a:name=chosen a:work=7 a:push=inner b:work=8 b:request a:pop \
                 a:request b:sample main:pop";
    for way in BOTH_WAYS {
        let folder = folder_with_copies();
        way(&folder, words).run();
        assert_eq!(folder.names(), ["a.so", "b.so", "out.pftrace"]);
        assert_eq!(
            tree(&folder),
            [
                "outer > inner > request > parse|1",
                "outer > inner > request|1",
                "outer > inner > work > kernel|1",
                "outer > inner > work|1",
                "outer > inner|1",
                "outer > request > parse|1",
                "outer > request|1",
                "outer > work > kernel|1",
                "outer > work|1",
                "outer|1",
            ]
        );
        let trace = Trace::read(folder.join("out.pftrace"));
        assert_eq!((trace.processes.len(), trace.threads.len()), (1, 1));
        assert_eq!(trace.samples[0].value, Number::Float(2.5));
        assert_eq!(trace.named("launched").count(), 2);
        for (kernel, number) in trace.named("kernel").zip([7, 8]) {
            let work = trace.parent_of(kernel);
            assert_eq!(work.payload, Some(Number::Integer(number)));
            assert_eq!(work.category.as_deref(), Some("math"));
            assert_eq!(work.fields["kind"], "dense".into());
            assert_eq!(work.fields["is_done"], Value::Number(Number::Bool(true)));
            assert_has(work.source.as_ref().unwrap(), &["commands.rs:"]);
        }
    }
}

/// `main` loads first, and so leads.
#[test]
fn a_start_end_range_begins_under_its_own_copys_range_or_else_under_anothers() {
    for (way, (own, other)) in BOTH_WAYS.iter().flat_map(|way| {
        [
            (way, ("main", "a")),
            (way, ("a", "main")),
            (way, ("a", "b")),
        ]
    }) {
        let folder = folder_with_copies();
        let words = format!(
            "{own}:push=outer {other}:request {other}:push=callback {own}:request {other}:pop {own}:request {own}:pop"
        );
        way(&folder, &words).run();
        let trace = Trace::read(folder.join("out.pftrace"));
        let futures = trace.named("request").filter(|it| !it.is_poll);
        let parents = Vec::from_iter(futures.map(|it| &*trace.parent_of(it).name));
        assert_eq!(parents, ["outer"; 3], "{words}");
    }
}

#[test]
fn a_pop_too_many_closes_no_range_of_another_copy() {
    for way in BOTH_WAYS {
        for words in [
            "a:begin-scope=outer main:pop",
            "main:begin-scope=outer a:pop",
        ] {
            let folder = folder_with_copies();
            way(
                &folder,
                &format!("{words} b:range=inner a:end-scope main:end-scope"),
            )
            .run();
            assert_eq!(tree(&folder), ["outer > inner|1", "outer|1"], "{words}");
        }
    }
}

#[test]
fn ranges_of_two_copies_that_do_not_nest_are_all_closed() {
    for way in BOTH_WAYS {
        for (first, second) in [("main", "a"), ("a", "main")] {
            let folder = folder_with_copies();
            let words =
                format!("{first}:push=1 {second}:push=2 {first}:pop {second}:pop b:range=after");
            way(&folder, &words).run();
            let trace = Trace::read(folder.join("out.pftrace"));
            assert!(trace.slices.iter().all(|it| !it.unfinished), "{words}");
            assert!(tree(&folder).contains(&"after|1".to_owned()), "{words}");
        }
    }
}

#[test]
fn a_threads_name_holds_in_every_copy() {
    for way in BOTH_WAYS {
        for words in [
            "main:name=chosen main:range=x a:range=x",
            "a:range=x b:range=x a:name=chosen",
            "a:name=chosen main:range=x",
        ] {
            let folder = folder_with_copies();
            way(&folder, words).run();
            let trace = Trace::read(folder.join("out.pftrace"));
            assert_eq!(trace.thread_of(&trace.slices[0]), "chosen", "{words}");
        }
    }
}

#[test]
fn a_range_after_the_leaders_last_destructor_is_recorded_or_told_of() {
    let words = "main:range=x a:range-when-unloaded";
    assert_hears(&[under_run], &[], words, "x destructor");
    let folder = folder_with_copies();
    let outcome = beside_the_tool(&folder, words).run();
    outcome.one_message(&["after the recorder had finished"]);
}

#[test]
fn under_run_only_the_first_process_warns_of_a_setting() {
    let folder = folder_with_copies();
    let twice = r#""$@" copies main:range=x; "$@" copies main:range=x"#;
    let program = launcher(&folder, "-o out.pftrace").args(["sh", "-c", twice, "sh"]);
    let program = program.args(command_line(&*WATCHED));
    let outcome = program.env("ANNOTATE_DOMAINS", "model,typo").run();
    assert_eq!(warnings(&outcome).len(), 1, "{outcome}");
}

#[test]
fn a_devices_span_lies_under_its_launch_in_any_copy() {
    for way in BOTH_WAYS {
        let folder = folder_with_copies();
        way(&folder, "main:push=outer a:launch b:launch main:pop").run();
        assert_eq!(tree(&folder)[0], "outer > launch > blur (device)|2");
    }
}

#[test]
fn beside_the_tool_they_make_one_table_and_flush_one_trace() {
    let folder = folder_with_copies();
    let program = beside_the_tool(&folder, "a:range=x b:range=x main:range=x");
    program.env("ANNOTATE_SUMMARY", "out.csv").run().quiet();
    assert_eq!(folder.names(), ["a.so", "b.so", "out.csv", "out.pftrace"]);
    assert_eq!(Summary::read(folder.join("out.csv")).calls(), 3);

    beside_the_tool(&folder, "a:name=chosen b:range=x a:range=x b:flush _exit").run();
    let trace = Trace::read_as(folder.join("out.pftrace"), Ending::Cut);
    assert_eq!(trace.names(), ["x", "x"]);
    assert_eq!(trace.thread_of(&trace.slices[0]), "chosen");
}

#[test]
fn a_pause_acts_on_all_and_on_one_that_is_loaded_later() {
    let words = "main:range=1 a:pause main:range=no a:range=no b:range=no b:resume \
                 main:range=2 a:range=3 b:range=4 main:pause a:range=no b:range=no";
    assert_hears(&BOTH_WAYS, &[], words, "1 2 3 4");
}

#[test]
fn captures_overlap_across_copies() {
    let words = "main:range=no a:capture b:range=1 b:capture a:release a:range=2 main:range=3 \
                 b:release main:range=no a:range=no b:range=no";
    assert_hears(&BOTH_WAYS, &[("ANNOTATE_PAUSED", "1")], words, "1 2 3");
}

#[test]
fn the_window_counts_the_calls_of_all_and_opens_for_all() {
    let words = "main:begin-step a:range=no main:end-step a:begin-step b:range=1 a:end-step \
                 main:range=2 b:begin-step a:range=3 b:end-step main:range=no a:range=no b:range=no";
    let variables = [("ANNOTATE_CAPTURE", "step:1..3")];
    assert_hears(&BOTH_WAYS, &variables, words, "step 1 2 step 3");
}

#[test]
fn a_domain_is_switched_in_all() {
    let words = "main:range=1 a:off=model main:range=no a:range=no b:range=no b:on=model \
                 main:range=2 a:range=3 main:off=model b:range=no";
    assert_hears(&BOTH_WAYS, &[], words, "1 2 3");
}

#[test]
fn a_setting_is_warned_of_once_and_only_if_no_copy_matched_it() {
    let words = "main:push=no main:pop a:begin-step b:range=1 a:end-step";
    let matched = [("ANNOTATE_DOMAINS", "model"), ("ANNOTATE_CAPTURE", "step")];
    assert_hears(&BOTH_WAYS, &matched, words, "1");
    for way in BOTH_WAYS {
        let folder = folder_with_copies();
        let program = way(&folder, words).env("ANNOTATE_DOMAINS", "model,typo");
        let outcome = program.env("ANNOTATE_CAPTURE", "step:0..").run();
        let [warning] = warnings(&outcome)[..] else {
            panic!("{outcome}");
        };
        assert_has(warning, &["\"typo\"", "used [\"default\", \"model\"]"]);
    }
}

#[test]
fn a_forked_child_has_its_parents_state_and_changes_only_its_own() {
    let words = "a:pause fork a:range=no b:range=no b:resume main:range=1 a:range=2 b:range=3 _exit \
                 a:range=no main:range=no b:capture fork a:range=4 b:release a:range=no _exit main:range=5";
    assert_hears(&[under_run], &[], words, "1 2 3 4 5");
}

#[test]
fn amds_profiler_gets_each_range_and_each_pause_once() {
    let (folder, lab) = (folder_with_copies(), Lab::new().under(Profiler::Rocprofv3));
    let words = "copies a:push=outer b:range=x b:pause main:range=no main:resume a:pop";
    let program = lab.program(ANNOTATE).env(NVTX_VARIABLE, nvtx_tool());
    let program = program.args(["run", "--"]).args(command_line(&*WATCHED));
    let program = program.args(words.split(' ')).current_dir(folder.path());
    program.run();
    assert_eq!(
        lab.calls().to("roctx").lines(),
        [
            "push outer",
            "push model:x",
            "pop model:x",
            "pause",
            "resume",
            "pop outer"
        ]
    );
}

#[test]
fn rust_alone_never_loads_the_tool_and_an_idle_program_meets_nobody() {
    let folder = folder_with_copies();
    for way in BOTH_WAYS {
        let maps = way(&folder, "a:range=x maps").run().stdout;
        assert!(maps.contains("annotate-leader") && !maps.contains("libannotate_nvtx"));
    }
    let idle = watched("copies a:range=x maps").current_dir(folder.path());
    assert!(!idle.run().stdout.contains("annotate-leader"));
}

#[test]
fn copies_that_share_no_state_are_one_process_when_their_files_are_read() {
    let folder = folder_with_copies();
    let words = "main:push=outer a:push=inner b:work=8 a:pop a:work=7 main:pop";
    let program = watched("copies").args(words.split_whitespace());
    let program = program.env("ANNOTATE_TRACE", "traces/out.pftrace");
    program.current_dir(folder.path()).run();
    assert_eq!(std::fs::read_dir(folder.join("traces")).unwrap().count(), 3);
    let mut paths = folder.rows("report --tree traces", "path");
    paths.sort();
    assert_eq!(
        paths,
        [
            "outer",
            "outer > inner",
            "outer > inner > work",
            "outer > inner > work > kernel",
            "outer > work",
            "outer > work > kernel",
        ]
    );
}
