//! What a tool is told, call by call, and tools that lack something.

use annotate_tests::{Lab, Outcome, Profiler, stand_in};

use crate::PROGRAM;

const VARIABLE: &str = "NVTX_INJECTION64_PATH";

fn tool(modes: &[&str]) -> Lab {
    let lab = Lab::new().under(Profiler::Nsys);
    modes.iter().fold(lab, |lab, mode| lab.mode(mode))
}

fn run(lab: &Lab, scenario: &str) -> Outcome {
    lab.program(PROGRAM).arg(scenario).run()
}

fn lines(lab: &Lab, scenario: &str) -> Vec<String> {
    run(lab, scenario).quiet();
    lab.calls().lines()
}

fn starting_with<'a>(lines: &'a [String], start: &str) -> Vec<&'a str> {
    let lines = lines.iter().filter(|line| line.starts_with(start));
    lines.map(|line| &**line).collect()
}

#[test]
fn ranges_carry_their_keys_and_only_static_names_are_registered() {
    let lab = tool(&["nvtx-details"]);
    let lines = lines(&lab, "tour");
    assert_eq!(
        starting_with(&lines, "push")[..6],
        [
            "push warm up (registered, color ffb9a3e3)",
            "push app/run (registered, color ffe6a0a0)",
            "push model/Model::forward (registered, color ff76b900, category math, payload 2)",
            "push model/层 0 (color ffa3bac9, category math, payload 0)",
            "push io/load (registered, color ffb9a3e3, category disk, payload 1u)",
            "push model/层 1 (color fff0a684, category math, payload -1)",
        ]
    );
    assert_eq!(
        lab.calls().thread_names(),
        ["main", "loader", "pool 1", "first poller", "second poller"]
    );
    lab.calls().assert_all_closed();
}

#[test]
fn counters_stay_exact_whatever_their_types() {
    assert_eq!(
        starting_with(&lines(&tool(&[]), "tour"), "counter"),
        [
            "counter io/queue (3)",
            "counter io/queue (-4)",
            "counter io/queue (2.5)",
            "counter io/queue (18446744073709551615)",
            "counter balance (-9223372036854775807)",
        ]
    );
}

#[test]
fn a_tool_without_counters_gets_marks() {
    let lines = lines(&tool(&["nvtx-details", "nvtx-no-counters"]), "tour");
    let payloads: Vec<_> = starting_with(&lines, "mark io/queue (registered")
        .iter()
        .filter_map(|line| Some(line.split_once("payload ")?.1))
        .collect();
    assert_eq!(payloads, ["3u)", "-4)", "2.5)", "18446744073709551615u)"]);
    assert!(starting_with(&lines, "counter").is_empty());
}

#[test]
fn fields_keep_their_types_and_the_name_stays_registered() {
    let lines = lines(&tool(&["nvtx-details"]), "fields");
    assert!(lines[0].starts_with("push io/numbers (registered"));
    assert_eq!(
        starting_with(&lines, "field"),
        [
            "field io/big (18446744073709551615)",
            "field io/small (-9223372036854775808)",
            "field io/sum (0.30000000000000004)",
            "field io/huge (1.7976931348623157e308)",
            "field io/zero (-0.0)",
            "field io/nan (NaN)",
            "field io/low (-inf)",
            "field io/yes (true)",
            "field io/no (false)",
            "field quoted (\"\"a\" \\ 'b'\n前\")",
            "field nul (\"a␀b\")",
            "field empty (\"\")",
            &format!("field long (\"{}\")", "é".repeat(2048)),
            "field shown (\"1.5\")",
            "field last (1)",
            "field payload (-3)",
            "field last (\"one name, two types\")",
        ]
    );
}

#[test]
fn a_tool_without_extended_payloads_gets_fields_after_the_name() {
    for mode in ["nvtx-no-payloads", "nvtx-cupti"] {
        assert_eq!(
            lines(&tool(&["nvtx-details", mode]), "brief-fields"),
            [
                r#"push io/read id=7 user="ann" (color ff010203, payload 2)"#,
                r#"pop io/read id=7 user="ann""#
            ]
        );
    }
}

#[test]
fn a_tool_that_refuses_a_schema_gets_the_fields_as_one_text() {
    assert_eq!(
        lines(&tool(&["nvtx-refuse-schemas"]), "brief-fields"),
        [
            "push io/read",
            r#"field io/ ("payload=2 id=7 user="ann"")"#,
            "pop io/read"
        ]
    );
}

#[test]
fn fields_beyond_what_nsys_takes_go_as_one_text() {
    let lab = tool(&[]);
    run(&lab, "longest-fields").one_message(&["more than 64 KiB", "one text"]);
    let lines = lab.calls().lines();
    let lines = lines.split(|line| line == "mark longest");
    assert_eq!(Vec::from_iter(lines.map(<[_]>::len)), [0, 16, 1]);
}

#[test]
fn a_forked_child_makes_its_own_schemas() {
    assert_eq!(
        starting_with(&lines(&tool(&[]), "fork-fields"), "field")[2..6],
        [
            "field io/role (\"worker\")",
            "field io/number (2)",
            "field io/is_odd (false)",
            "field io/share (0.5)"
        ]
    );
}

#[test]
fn a_tool_without_domains_gets_the_default_one() {
    assert_eq!(
        lines(&tool(&["nvtx-details", "nvtx-no-domains"]), "brief"),
        [
            "push outer (color ff010203, category stage)",
            "start request (color ff070809)",
            "end request",
            "mark hit (color ff0a0b0c)",
            "counter queue (3)",
            "pop outer",
        ]
    );
}

#[test]
fn a_tool_that_registers_no_strings_gets_text() {
    let lines = lines(&tool(&["nvtx-details", "nvtx-no-strings"]), "brief");
    assert_eq!(lines[1], "push io/read (color ff040506, category disk)");
}

#[test]
fn a_tool_may_leave_a_module_empty() {
    let all = lines(&tool(&[]), "tour");
    assert_eq!(lines(&tool(&["nvtx-no-core"]), "tour"), all);

    let core_only = tool(&["nvtx-no-domains", "nvtx-no-counters"]);
    let log = run(&core_only.env("ANNOTATE_LOG", "1"), "brief").stderr;
    for line in ["the tool has no domains", "the tool has no counters"] {
        assert!(log.contains(line), "{log}");
    }
}

#[test]
fn a_tool_that_takes_no_ranges_gets_one_line_and_is_attached_only_if_listed() {
    for modes in [&["nvtx-deaf"][..], &["nvtx-no-core", "nvtx-no-domains"]] {
        let lab = tool(modes);
        let outcome = run(&lab, "brief").one_message(&["nvtx is off", "takes no ranges"]);
        assert_eq!(outcome.stdout, "[]\n");
        assert_eq!(lab.calls().lines(), [""; 0]);

        let listed = lab.env("ANNOTATE_BACKEND", "nvtx");
        let outcome = run(&listed, "brief").one_message(&["takes no ranges"]);
        assert_eq!(outcome.stdout, "[\"nvtx\"]\n");
    }
}

#[test]
fn cupti_gets_every_module_that_it_asks_for() {
    assert_eq!(
        lines(&tool(&["nvtx-cupti"]), "brief"),
        [
            "push outer",
            "push io/read",
            "start request",
            "end request",
            "mark hit",
            "mark queue",
            "pop io/read",
            "pop outer",
        ]
    );
}

#[test]
fn nvidias_value_for_off_is_no_mistake() {
    let with = |path| run(&Lab::new().env(VARIABLE, path), "brief");
    assert_eq!(with("./.").quiet().stdout, "[]\n");
    with("./libtool.so").one_message(&["a relative path"]);
}

#[test]
fn a_variable_that_is_set_after_the_load_is_not_read() {
    let lab = Lab::new().env("ANNOTATE_LOG", "1");
    let program = lab.program(PROGRAM).arg("late-tool").arg(stand_in("nvtx"));
    let outcome = program.run();
    let line = format!("{VARIABLE} was not set when the library was loaded");
    assert!(outcome.stderr.contains(&line), "{outcome}");
    assert_eq!(outcome.stdout, "[]\n");
    assert_eq!(lab.calls().loaded(), [""; 0]);
}

#[test]
fn a_forked_child_makes_its_own_handles() {
    assert_eq!(
        lines(&tool(&[]), "fork")[4..9],
        [
            "push child/new",
            "push io/work",
            "counter io/done (2)",
            "pop io/work",
            "pop child/new",
        ]
    );
}

#[test]
fn pauses_reach_the_driver_only_if_it_is_loaded() {
    let driver = "lib/libcuda.so.1";
    assert_eq!(
        lines(&tool(&[]).preload("cuda", driver), "pause"),
        ["pause", "resume", "push captured", "pop captured", "pause"]
    );

    let installed = tool(&[]).install("cuda", driver);
    assert_eq!(
        lines(&installed, "pause"),
        ["push captured", "pop captured"]
    );
    assert_eq!(installed.calls().loaded(), ["nvtx"]);
}

#[test]
fn a_library_that_cannot_be_used_gets_one_line_and_changes_nothing_else() {
    let missing = Lab::new();
    let path = missing.scratch.join("libmissing.so");
    let cases = [
        (
            missing.env(VARIABLE, path),
            ["libmissing.so", "No such file"],
        ),
        (
            Lab::new().env(VARIABLE, stand_in("cuda")),
            ["libcuda.so", "no InitializeInjectionNvtx2"],
        ),
        (tool(&["nvtx-refuse"]), ["libnvtx.so", "refused"]),
    ];
    for (lab, [library, cause]) in cases {
        let outcome = run(&lab, "brief").one_message(&[VARIABLE, library, cause]);
        assert_eq!(outcome.stdout, "[]\n");
        assert_eq!(lab.calls().lines(), [""; 0]);
    }
}
