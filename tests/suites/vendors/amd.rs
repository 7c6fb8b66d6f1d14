//! What is particular to ROCTx.

use annotate_tests::{Lab, Profiler, stand_in};

use crate::{lines, opened, run};

const SDK_ROCTX: &str = "lib/librocprofiler-sdk-roctx.so.1";

fn rocm_installed() -> Lab {
    Lab::new()
        .install("roctx", SDK_ROCTX)
        .install("rocprofiler", "lib/librocprofiler-sdk.so")
        .install("roctx_legacy", "lib/libroctx64.so.4")
}

/// The stand-ins that hear a program, which must be the backends that it says are attached.
#[track_caller]
fn listeners(lab: &Lab) -> String {
    let attached = run(lab, &["nesting"]).quiet().stdout.trim().to_owned();
    let calls = lab.calls();
    for tool in ["roctx", "roctx-legacy"] {
        assert_eq!(
            calls.to(tool).lines().is_empty(),
            attached != tool,
            "{calls:#?}"
        );
    }
    attached
}

#[test]
fn each_sign_of_a_tool_picks_its_library() {
    let tool = ("ROCP_TOOL_LIBRARIES", "/tool.so");
    let tracer = ("ROCTRACER_DOMAIN", "hip:roctx");
    let table: [(&[(&str, &str)], &str); 15] = [
        (&[tool], "roctx"),
        (&[("ROCP_TOOL_LIBRARIES", "")], ""),
        (
            &[("ROCPROFILER_REGISTER_LIBRARY", "librocprofiler-sdk.so")],
            "",
        ),
        (&[("ROCPROFILER_REGISTER_FORCE_LOAD", "y")], ""),
        (&[tool, ("ROCPROFILER_REGISTER_FORCE_LOAD", "Off")], ""),
        (&[tool, ("ROCPROFILER_REGISTER_ENABLED", "0")], ""),
        (&[("ROCP_TOOL_ATTACH", "1")], "roctx"),
        (&[("ROCP_TOOL_ATTACH", "0")], ""),
        (&[tracer], "roctx-legacy"),
        (&[("ROCTRACER_DOMAIN", "hip")], ""),
        (&[("ROCPROFILER_ROCTX_TRACE", "1")], "roctx-legacy"),
        (&[tool, tracer], "roctx"),
        (&[("ANNOTATE_BACKEND", "roctx")], "roctx"),
        (&[("ANNOTATE_BACKEND", "roctx-legacy")], "roctx-legacy"),
        (&[tool, tracer, ("ANNOTATE_BACKEND", "none")], ""),
    ];
    for (variables, expected) in table {
        let lab = variables
            .iter()
            .fold(rocm_installed(), |lab, (name, value)| lab.env(name, value));
        assert_eq!(listeners(&lab), expected, "{variables:?}");
    }
}

#[test]
fn a_preloaded_tools_symbol_is_sign_enough() {
    assert_eq!(
        listeners(&rocm_installed().preload("rocprofiler", "tool.so")),
        "roctx"
    );
}

#[test]
fn pytorch_is_no_sign_of_a_profiler() {
    let kineto = stand_in("kineto");
    for (variable, value) in [
        ("LOAD_FIRST", kineto.to_str().unwrap()),
        ("ROCPROFILER_REGISTER_FORCE_LOAD", "1"),
        ("ROCPROFILER_REGISTER_LIBRARY", "librocprofiler-sdk.so"),
    ] {
        for lab in [Lab::new(), rocm_installed()] {
            let lab = lab.preload("cuda", "unrelated.so").env(variable, value);
            assert_eq!(run(&lab, &["nesting"]).quiet().stdout, "\n");
            assert_eq!(lab.calls().to("roctx").0, []);
            let log = run(&lab.env("ANNOTATE_LOG", "1"), &["nesting"]).stderr;
            assert!(log.contains("ANNOTATE_BACKEND=roctx"), "{variable}: {log}");
        }
        let listed = rocm_installed().env("ANNOTATE_BACKEND", "roctx");
        assert_eq!(listeners(&listed.env(variable, value)), "roctx");
    }
}

#[test]
fn the_search_goes_from_the_global_scope_to_sonames_to_rocm_path() {
    // The legacy stand-in lacks the SDK's symbols, so it shows when it is taken for that library.
    let places = [
        "preloaded.so",
        SDK_ROCTX,
        "lib/librocprofiler-sdk-roctx.so.0",
        "lib/librocprofiler-sdk-roctx.so",
        "rocm/lib/librocprofiler-sdk-roctx.so.1",
    ];
    for (index, place) in places.into_iter().enumerate() {
        let lab = match index {
            0 => Lab::new().preload("roctx", place),
            _ => Lab::new().install("roctx", place),
        };
        let lab = places[index + 1..]
            .iter()
            .fold(lab, |lab, later| lab.install("roctx_legacy", later));
        let rocm = lab.scratch.join("rocm");
        let lab = lab.env("ROCM_PATH", rocm).env("ROCP_TOOL_ATTACH", "1");
        assert_eq!(listeners(&lab), "roctx", "{place}");
    }
}

#[test]
fn the_sdk_is_found_beside_its_roctx() {
    let lab = Lab::new()
        .preload("roctx", "pip/librocprofiler-sdk-roctx.so.1")
        .install("rocprofiler", "pip/librocprofiler-sdk.so.1");
    assert_eq!(
        listeners(&lab.env("ROCP_TOOL_LIBRARIES", "/tool.so")),
        "roctx"
    );
}

#[test]
fn a_linked_legacy_library_does_not_hide_the_sdks() {
    let lab = Lab::new().preload("roctx_legacy", "lib/libroctx64.so.4");
    assert_eq!(listeners(&lab.under(Profiler::Rocprofv3)), "roctx");
}

#[test]
fn legacy_calls_reach_a_library_that_interposes_them() {
    let lab = Lab::new()
        .under(Profiler::Rocprofv3)
        .under(Profiler::Rocprof);
    let lab = lab.env("ANNOTATE_BACKEND", "roctx-legacy");
    assert_eq!(lines(&lab, &["names", "work"]), ["push work", "pop work"]);
    assert_eq!(lab.calls().to("roctx-legacy").0, []);
}

#[test]
fn the_library_is_loaded_early_and_not_called() {
    for (profiler, tool) in [
        (Profiler::RocprofSys, "roctx"),
        (Profiler::Rocprof, "roctx-legacy"),
    ] {
        let lab = Lab::new().under(profiler).env("ANNOTATE_PAUSED", "1");
        run(&lab, &["nothing"]).quiet();
        let calls: Vec<_> = lab
            .calls()
            .to(tool)
            .0
            .iter()
            .map(ToString::to_string)
            .collect();
        assert_eq!(calls, ["load"]);
    }
}

#[test]
fn a_first_call_that_would_abort_is_not_made() {
    let no_sdk = Lab::new()
        .install("roctx", SDK_ROCTX)
        .env("ROCP_TOOL_LIBRARIES", "/tool.so");
    let at_level = |variable| Lab::new().under(Profiler::Rocprofv3).env(variable, "debug");
    for (lab, cause) in [
        (no_sdk, "librocprofiler-sdk.so: not found"),
        (at_level("ROCTX_LOG_LEVEL"), "ROCTX_LOG_LEVEL=debug"),
        (
            at_level("ROCPROFILER_REGISTER_LOG_LEVEL"),
            "ROCPROFILER_REGISTER_LOG_LEVEL=debug",
        ),
    ] {
        assert_eq!(run(&lab, &["nesting"]).one_message(&[cause]).stdout, "\n");
        assert_eq!(lab.calls().lines(), [""; 0]);
    }
    for level in ["Info", "3", "-1"] {
        assert_eq!(
            listeners(&at_level("ROCTX_LOG_LEVEL").env("ROCTX_LOG_LEVEL", level)),
            "roctx"
        );
    }
}

#[test]
fn a_range_that_ends_below_others_has_them_pushed_again() {
    let expected = [
        "push io:read",
        "push net:send 1",
        "push io:parse",
        "push outer",
        "pop outer",
        "pop io:parse",
        "pop net:send 1",
        "push io:parse",
        "push outer",
        "pop outer",
        "pop io:parse",
        "push outer",
        "pop outer",
        "pop io:read",
    ];
    assert_eq!(
        lines(&Lab::new().under(Profiler::Rocprofv3), &["interleaving"]),
        expected
    );
}

#[track_caller]
fn switches(lab: &Lab, program: &str) -> Vec<String> {
    let mut switches = lines(lab, &[program]);
    switches.retain(|line| !line.contains(' '));
    switches
}

fn attached_later() -> Lab {
    rocm_installed().env("ROCP_TOOL_ATTACH", "1")
}

#[test]
fn the_same_switch_is_never_sent_twice_running() {
    for lab in [Lab::new().under(Profiler::Rocprofv3), attached_later()] {
        assert_eq!(
            switches(&lab, "repeated-switches"),
            ["resume", "pause", "resume"]
        );
    }
}

#[test]
fn collection_periods_get_no_switch() {
    let lab = Lab::new()
        .under(Profiler::Rocprofv3)
        .env("ROCPROF_COLLECTION_PERIOD", "0:1000:1");
    assert_eq!(switches(&lab, "pausing"), [""; 0]);
    lab.calls().assert_all_closed();
}

#[test]
fn start_and_stop_go_only_to_a_tool_that_is_known_to_pair_them_by_id() {
    let rocprofv3 = || Lab::new().under(Profiler::Rocprofv3);
    let marks = [
        "mark net:first (start)",
        "mark net:request 2 (start)",
        "mark third (start)",
        "mark net:first (end)",
        "mark net:request 2 (end)",
        "mark third (end)",
    ];
    for lab in [
        rocprofv3(),
        rocprofv3().mode("sdk-no-version"),
        rocprofv3().env("ANNOTATE_BACKEND", "roctx-legacy"),
        Lab::new().under(Profiler::RocprofSys).mode("rocm-6"),
        attached_later(),
    ] {
        assert_eq!(lines(&lab, &["crossing"])[..6], marks, "{lab:?}");
    }
    assert_eq!(
        opened(&Lab::new().under(Profiler::Rocprofv3Rocm6), &["crossing"]),
        ["net:first", "net:request 2", "third", "after"]
    );
}

#[test]
fn a_pop_in_a_pause_waits_unless_the_tool_is_known_to_hear_it() {
    let under = |profiler| Lab::new().under(profiler);
    let at_once = ["pause", "pop io:read", "resume", "pop outer"];
    let waiting = ["pause", "resume", "pop io:read", "pop outer"];
    for (lab, expected) in [
        (under(Profiler::Rocprofv3), at_once),
        (attached_later(), at_once),
        (under(Profiler::Rocprofv3Rocm6), waiting),
        (
            under(Profiler::Rocprofv3Rocm6).mode("sdk-no-version"),
            waiting,
        ),
        (under(Profiler::RocprofSys), waiting),
    ] {
        assert_eq!(
            lines(&lab, &["ending-in-a-pause"])[3..],
            expected,
            "{lab:?}"
        );
    }
}

#[test]
fn pops_pair_under_a_rocprof_sys_that_never_pauses() {
    let lab = Lab::new()
        .under(Profiler::RocprofSys)
        .mode("rocprof-sys-no-pause");
    assert_eq!(
        lines(&lab, &["ending-in-a-pause"])[3..],
        [
            "pause",
            "mark net:request (end)",
            "resume",
            "pop io:read",
            "pop outer"
        ]
    );
}

#[test]
fn no_pause_comes_before_the_first_selected_region() {
    let lab = Lab::new()
        .under(Profiler::Rocprofv3)
        .env("ROCPROF_SELECTED_REGIONS", "1");
    assert_eq!(
        switches(&lab, "pausing"),
        ["resume", "pause", "resume", "pause"]
    );
}

#[test]
fn a_tool_is_not_called_once_it_has_destroyed_a_threads_stack() {
    let expected = [
        "push net:open",
        "push io:early",
        "pop io:early",
        "pop net:open",
    ];
    for profiler in [
        Profiler::Rocprofv3,
        Profiler::Rocprofv3Rocm6,
        Profiler::RocprofSys,
    ] {
        let lab = Lab::new().under(profiler);
        assert_eq!(lines(&lab, &["destructors"]), expected, "{profiler:?}");
    }
}

#[test]
fn no_range_is_pushed_again_during_a_pause() {
    let expected = [
        "push outer",
        "push io:below",
        "push net:above 1",
        "push net:top 2",
        "pause",
        "pop net:top 2",
        "resume",
        "pop net:above 1",
        "pop io:below",
        "push net:above 1",
        "pop net:above 1",
        "pop outer",
    ];
    let lab = Lab::new().under(Profiler::Rocprofv3);
    assert_eq!(lines(&lab, &["interleaving-in-a-pause"]), expected);
}

#[test]
fn names_and_numbers_arrive_whole() {
    let lab = Lab::new().under(Profiler::Rocprofv3);
    let long = "前".repeat(1000);
    assert_eq!(
        opened(&lab, &["names", "a\\0b", "=%s\t", &long]),
        ["a␀b", "=%s\t", &long]
    );
    assert_eq!(lab.calls().thread_names().last(), Some(&"namer"));

    let samples = ["18446744073709551615", "-9223372036854775808", "-0.5"];
    let marks = samples.map(|value| format!("mark level = {value}"));
    assert_eq!(
        lines(&Lab::new().under(Profiler::Rocprofv3), &["counters"]),
        marks
    );
}
