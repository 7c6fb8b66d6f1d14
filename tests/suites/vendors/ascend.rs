//! What is particular to MSTX.

use std::fs;

use annotate_stand_ins::Kind::{Mark, Start};
use annotate_tests::{Lab, Profiler, stand_in};

use crate::{PROGRAM, lines, opened, run};

fn injected() -> Lab {
    Lab::new().env("MSTX_INJECTION_PATH", stand_in("mstx"))
}

#[track_caller]
fn assert_heard(lab: &Lab) {
    assert_eq!(lines(lab, &["names", "work"]), ["start work", "end work"]);
}

#[test]
fn the_tool_is_found_in_each_place() {
    let listed = || Lab::new().env("ANNOTATE_BACKEND", "mstx");
    assert_heard(&injected());
    assert_heard(&injected().mode("msmemscope"));
    assert_heard(&listed().preload("mstx", "linked.so"));
    assert_heard(&listed().install("mstx", "lib/libprofapi.so"));

    let lab = listed().install("mstx", "cann/lib64/libprofapi.so");
    let home = lab.scratch.join("cann");
    assert_heard(&lab.env("ASCEND_HOME_PATH", home));

    // MSPTI only registers with the forwarder, and has no entry point to show.
    let lab = Lab::new().preload("cuda", "lib/libmspti.so");
    assert_heard(&lab.install("mstx", "lib/libprofapi.so"));
}

#[test]
fn a_bad_injection_path_gives_way_to_the_global_scope() {
    let lab = Lab::new()
        .preload("mstx", "linked.so")
        .env("MSTX_INJECTION_PATH", "/no/tool.so");
    run(&lab, &["names", "work"]).one_message(&["MSTX_INJECTION_PATH", "/no/tool.so"]);
    assert_eq!(lab.calls().lines(), ["start work", "end work"]);
}

#[test]
fn cann_is_no_sign_of_a_profiler() {
    let lab = Lab::new().preload("mstx", "lib/libprofapi.so");
    assert_eq!(lines(&lab, &["nesting"]), [""; 0]);
}

#[test]
fn cann_is_not_loaded_before_the_first_event() {
    let lab = Lab::new().under(Profiler::Msprof);
    assert_eq!(run(&lab, &["nothing"]).quiet().stdout, "mstx\n");
    assert_eq!(lab.calls().loaded(), [""; 0]);
}

#[test]
fn a_domain_is_tried_again_until_the_tool_is_ready() {
    let lab = Lab::new()
        .preload("mstx", "linked.so")
        .under(Profiler::Msprof)
        .mode("mstx-late");
    let expected = [
        "start io/in time",
        "start in time",
        "end in time",
        "end io/in time",
    ];
    assert_eq!(lines(&lab, &["late-start"]), expected);
}

#[test]
fn msprof_can_attach_to_a_program_that_was_started_in_dynamic_mode() {
    let lab = Lab::new()
        .install("mstx", "lib/libprofapi.so")
        .env("PROFILING_MODE", "dynamic");
    let mut program = lab.program(PROGRAM).arg("await-input").spawn();
    assert_eq!(program.read_line(), "waiting");
    fs::write(lab.scratch.join("collecting"), "").unwrap();
    assert_eq!(program.wait().quiet().stdout, "mstx\n");
    assert_eq!(lab.calls().lines(), ["start io/in time", "end io/in time"]);
}

#[test]
fn profiling_mode_may_be_another_programs_variable() {
    for value in ["true", "Dynamic"] {
        let lab = Lab::new().install("mstx", "lib/libprofapi.so");
        let lab = lab.env("PROFILING_MODE", value);
        assert_eq!(run(&lab, &["nesting"]).quiet().stdout, "\n");
        assert_eq!(lab.calls().loaded(), [""; 0]);
    }
    let without_cann = Lab::new().env("PROFILING_MODE", "dynamic");
    run(&without_cann, &["nesting"]).quiet();
    let log = run(&without_cann.env("ANNOTATE_LOG", "1"), &["nesting"]).stderr;
    assert_eq!(
        log.matches("until the program loads CANN").count(),
        1,
        "{log}"
    );
}

#[test]
fn a_tool_that_is_loaded_later_is_bound_then() {
    let lab = Lab::new().env("ANNOTATE_BACKEND", "mstx");
    run(&lab, &["late-load", stand_in("mstx").to_str().unwrap()])
        .one_message(&["until the program loads CANN"]);
    assert_eq!(lab.calls().lines(), ["start io/in time", "end io/in time"]);
}

#[test]
fn a_tool_that_refuses_is_not_called() {
    let lab = injected().mode("mstx-refuse");
    run(&lab, &["nesting"]).one_message(&["mstx", "refused"]);
    assert_eq!(lab.calls().lines(), [""; 0]);
}

#[test]
fn names_are_fitted_to_each_tool() {
    let (long, wide) = ("x".repeat(2000), format!("x{}", "前".repeat(100)));
    let program = [
        "names",
        "Model::forward",
        "=1+2",
        "-a",
        "+a",
        "@a",
        "",
        "a\\0b",
        &long,
        &wide,
    ];
    let under = |profiler| opened(&Lab::new().under(profiler), &program);

    let msprof = [
        "Model::forward",
        "_=1+2",
        "_-a",
        "_+a",
        "_@a",
        "_",
        "a␀b",
        &long[..155],
        &wide[..154],
    ];
    assert_eq!(under(Profiler::Msprof), msprof);
    let mspti = [
        "Model::forward",
        "=1+2",
        "-a",
        "+a",
        "@a",
        "",
        "a␀b",
        &long[..254],
        &wide[..253],
    ];
    assert_eq!(under(Profiler::Mspti), mspti);
    let blanks = format!("x{}", "_".repeat(100));
    let op = [
        "Model__forward",
        "_1_2",
        "_a",
        "_a",
        "_a",
        "_",
        "a_b",
        &long[..1023],
        &blanks,
    ];
    assert_eq!(under(Profiler::MsprofOp), op);
}

#[test]
fn msprof_op_is_known_by_its_id_too() {
    let lab = injected().mode("msprof-op");
    assert_eq!(opened(&lab, &["crossing"]), ["after"]);
}

#[test]
fn no_two_domains_become_one() {
    let long = "d".repeat(300);
    let program = [
        "domains", "net", "net_io", "-a", "_-a", "default", "defaults", &long,
    ];
    for (profiler, [net_io, defaults]) in [
        (Profiler::Msprof, ["net_io", "defaults"]),
        (Profiler::Mspti, ["2_net_io", "2_defaults"]),
    ] {
        let domains = ["net", net_io, "_-a", "2__-a", "", defaults, &long[..254]];
        let ranges =
            domains.map(|domain| format!("{domain}/work").trim_start_matches('/').to_owned());
        let twice = [ranges.clone(), ranges].concat();
        assert_eq!(
            opened(&Lab::new().under(profiler), &program),
            twice,
            "{profiler:?}"
        );
    }
}

#[test]
fn a_field_that_does_not_fit_is_left_out_whole() {
    for (profiler, limit) in [(Profiler::Msprof, 155), (Profiler::Mspti, 254)] {
        let fitted = |name: &str, text: &str| {
            opened(&Lab::new().under(profiler), &["long-field", name, text]).concat()
        };
        let text = "x".repeat(limit - r#"a text="" id=12345"#.len());
        assert_eq!(fitted("a", &text), format!("a text=\"{text}\" id=12345"));
        assert_eq!(fitted("ab", &text), format!("ab text=\"{text}\" …"));
        assert_eq!(fitted("a", &"x".repeat(limit)), "a id=12345 …");
        assert_eq!(fitted(&"a".repeat(300), ""), "a".repeat(limit));
    }
}

#[test]
fn a_domain_keeps_its_name_unless_the_tool_refuses_it() {
    let program = ["domains", "gpu.0", "gpu-0"];
    for profiler in [Profiler::Msprof, Profiler::Mspti] {
        let opened = opened(&Lab::new().under(profiler), &program);
        assert_eq!(opened[..2], ["gpu.0/work", "gpu-0/work"]);
    }
    let opened = opened(&injected().mode("mstx-words"), &program);
    assert_eq!(opened[..2], ["gpu_0/work", "2_gpu_0/work"]);
}

/// msprof, in an installation that says it is of this release.
fn cann(release: &str) -> Lab {
    let lab = Lab::new().under(Profiler::Msprof);
    let file = lab.place("share/info/runtime/version.info");
    fs::write(file, format!("Version={release}\nversion_dir=cann\n")).unwrap();
    lab
}

#[test]
fn msprof_gets_long_names_from_cann_9_1_on() {
    let long = "x".repeat(2000);
    let length = |lab: Lab| opened(&lab, &["names", &long]).concat().len();
    for release in ["8.5.0", "9.0.1", "9.1.0-beta.3", "8.3.RC1", "unknown"] {
        assert_eq!(length(cann(release)), 155, "{release}");
    }
    for release in ["9.1.0", "9.1.1", "9.2.0-beta.1", "10.0.0"] {
        assert_eq!(length(cann(release).mode("cann-9.1")), 1023, "{release}");
    }

    // MSPTI may be the one that collects.
    let beside_mspti = cann("9.1.0").preload("cuda", "lib/libmspti.so");
    assert_eq!(length(beside_mspti.mode("mspti")), 254);
    let from_inside = cann("9.1.0").env("PROFILER_SAMPLECONFIG", "");
    assert_eq!(
        length(from_inside.env("ANNOTATE_BACKEND", "mstx").mode("mspti")),
        254
    );
}

#[test]
fn no_character_lies_across_two_of_msprofs_pieces() {
    let sent = |program: &[&str]| opened(&cann("9.1.0").mode("cann-9.1"), program).concat();
    let wide = "前".repeat(100);
    assert_eq!(sent(&["names", &wide]), wide[..153]);
    assert_eq!(sent(&["names", &format!("xx{wide}")]), format!("xx{wide}"));

    assert_eq!(
        sent(&["long-field", "a", &wide]),
        format!("a text=\"{wide}\" id=12345")
    );
    assert_eq!(sent(&["long-field", "ab", &wide]), "ab id=12345 …");
    let name = "a".repeat(144);
    assert_eq!(
        sent(&["long-field", &name, &wide]),
        format!("{name} id=12345")
    );
}

#[test]
fn no_thread_is_in_the_tool_once_the_exit_destroys_its_table() {
    for (events, modes) in [
        ("ranges", "mstx-slow"),
        ("marks", "mstx-slow"),
        ("ranges", "mstx-slow,mstx-late"),
        ("marks", "mstx-slow,mstx-late"),
    ] {
        let lab = Lab::new().under(Profiler::Mspti).mode(modes);
        assert!(lines(&lab, &["exit-while-busy", events]).len() >= 4);
    }
}

/// The texts on either side of the quota, and the program's last two. It must say what it leaves out.
#[track_caller]
fn texts_round_the_quota(lab: &Lab, part: &str) -> Vec<String> {
    run(lab, &["distinct-texts", part]).one_message(&["MSPTI", "30000"]);
    let events = lab.calls().only(|call| matches!(call.kind, Start | Mark));
    assert_eq!(events.0.len(), 31_002);
    let at = [29_999, 30_000, 31_000, 31_001];
    at.map(|at| events.0[at].text.clone()).into()
}

#[test]
fn mspti_is_given_a_bounded_number_of_distinct_texts() {
    for (part, expected) in [
        (
            "fields",
            ["handle id=29999", "handle …", "handle id=0", "last"],
        ),
        ("names", ["job 29999", "(other)", "job 0", "last"]),
        ("values", ["queue = 29999", "queue …", "queue = 0", "last"]),
    ] {
        let lab = Lab::new().under(Profiler::Mspti);
        assert_eq!(texts_round_the_quota(&lab, part), expected);
    }
}

#[test]
fn ranges_that_mspti_did_not_collect_spend_none_of_the_quota() {
    let lab = Lab::new().under(Profiler::Mspti).mode("mstx-late");
    let texts = texts_round_the_quota(&lab.env("WARM_UP", "1"), "fields");
    assert_eq!(texts[0], "handle id=29999");
}

#[test]
fn msprof_is_given_every_text() {
    let opened = opened(
        &Lab::new().under(Profiler::Msprof),
        &["distinct-texts", "fields"],
    );
    assert_eq!(opened[30_999], "handle id=30999");
}
