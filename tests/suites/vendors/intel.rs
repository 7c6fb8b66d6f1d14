//! What is particular to ITT. The `itt` feature needs a C compiler, so each test that uses it is ignored.

use annotate_tests::{Lab, Outcome, Profiler, stand_in};

use crate::{PROGRAM_WITH_ITT, real_tool};

#[track_caller]
fn run(lab: &Lab, arguments: &[&str]) -> Outcome {
    lab.program(&*PROGRAM_WITH_ITT).args(arguments).run()
}

/// The log of Intel's reference collector as `function arguments`, without the making of handles.
fn reference_log(program: &str) -> Vec<String> {
    let lab = Lab::new().env(
        "INTEL_LIBITTNOTIFY64",
        real_tool("itt/libittnotify_refcol.so"),
    );
    let folder = lab.scratch.path().to_owned();
    let lab = lab.env("INTEL_LIBITTNOTIFY_LOG_DIR", folder);
    // It complains on stdout.
    assert_eq!(run(&lab, &[program]).quiet().stdout, "itt\n");
    let log = lab.scratch.read(&lab.scratch.names()[0]);
    let call = |line: &str| {
        let (function, arguments) = line
            .strip_prefix("[INFO] __itt_")
            .expect(line)
            .split_once("(...) - function")
            .unwrap();
        format!(
            "{function}{}",
            arguments.strip_prefix(" args:").unwrap_or("")
        )
    };
    log.lines()
        .map(call)
        .filter(|call| !call.contains("_create"))
        .collect()
}

#[test]
#[ignore = "needs Intel's reference collector: run scripts/real-tools"]
fn the_reference_collector_hears_tasks_and_counters() {
    let expected = [
        "task_begin domain=default handle=nesting",
        "task_begin domain=io handle=load",
        "task_begin domain=io handle=part 1",
        "task_end domain=io",
        "counter_set_value_v3 counter_name=queue counter_value=3",
        "task_end domain=io",
        "task_end domain=default",
    ];
    assert_eq!(reference_log("nesting"), expected);
}

/// It logs no key, and takes no text.
#[test]
#[ignore = "needs Intel's reference collector: run scripts/real-tools"]
fn the_reference_collector_hears_numbers_as_metadata() {
    let log = reference_log("fields");
    let values = log
        .iter()
        .filter_map(|call| Some(call.split_once("metadata[]=")?.1));
    assert_eq!(
        String::from_iter(values),
        "18446744073709551615;-1;0.500000;-1;0.500000;"
    );
}

#[test]
#[ignore = "needs Intel's reference collector: run scripts/real-tools"]
fn the_reference_collector_is_paused_and_resumed() {
    let log = reference_log("pausing");
    let functions: Vec<_> = log
        .iter()
        .map(|call| call.split(' ').next().unwrap())
        .collect();
    let expected = "task_begin task_begin pause task_end resume task_end pause pause resume task_begin task_end pause";
    assert_eq!(functions.join(" "), expected);
}

#[test]
#[ignore = "needs Intel's reference collector: run scripts/real-tools"]
fn the_reference_collector_is_not_called_once_it_has_freed_its_handles() {
    assert_eq!(
        reference_log("late-exit"),
        ["task_begin domain=io handle=work", "task_end domain=io"]
    );
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn a_domain_that_the_collector_switched_off_is_left_out() {
    let lab = Lab::new().under(Profiler::Vtune);
    run(&lab, &["domains", "muted", "io"]).quiet();
    assert_eq!(
        lab.calls().lines(),
        ["push io/work", "pop io/work"].repeat(2)
    );
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn a_task_that_moves_is_still_ended_and_the_log_states_the_risk() {
    let lab = Lab::new().under(Profiler::Vtune).mode("itt-details");
    let lab = lab.env("ANNOTATE_LOG", "1");
    let log = run(&lab, &["crossing"]).stderr;
    assert!(log.contains("ends on another thread"), "{log}");
    assert_eq!(
        lab.calls().lines()[3..6],
        [
            "end net/first",
            "end net/request 2 (moved)",
            "end default/third (moved)"
        ]
    );
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn counters_stay_exact() {
    let lab = Lab::new().under(Profiler::Vtune);
    run(&lab, &["counters"]).quiet();
    let values = ["18446744073709551615", "-9223372036854775808", "-0.5"];
    assert_eq!(
        lab.calls().lines(),
        values.map(|value| format!("counter default/level ({value})"))
    );
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn dynamic_names_are_bounded() {
    let lab = Lab::new().under(Profiler::Vtune);
    let names: Vec<_> = (0..1026)
        .chain([7])
        .map(|number| number.to_string())
        .collect();
    let program = lab.program(&*PROGRAM_WITH_ITT).arg("names").args(&names);
    program.run().one_message(&["1024 different dynamic names"]);
    let pushes: Vec<_> = lab.calls().lines().into_iter().step_by(2).collect();
    assert_eq!(
        pushes[1023..],
        ["1023", "(other)", "(other)", "7"].map(|name| format!("push default/{name}"))
    );
    assert_eq!(lab.calls().thread_names().last(), Some(&"namer"));
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn racing_threads_start_the_collector_once() {
    let lab = Lab::new().under(Profiler::Vtune);
    run(&lab, &["crowd"]).quiet();
    assert_eq!(lab.calls().only(|call| call.text == "first").0.len(), 6);
    lab.calls().assert_all_closed();
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn a_collector_that_cannot_be_used_gets_one_line() {
    for (path, cause) in [
        ("/no/collector.so", "No such file"),
        (stand_in("cuda").to_str().unwrap(), "__itt_api_init"),
        ("collector.so", "not an absolute path"),
    ] {
        let lab = Lab::new()
            .under(Profiler::Nsys)
            .install("itt", "collector.so");
        let lab = lab
            .env("INTEL_LIBITTNOTIFY64", path)
            .env("LD_LIBRARY_PATH", ":");
        let program = lab
            .program(&*PROGRAM_WITH_ITT)
            .arg("nesting")
            .current_dir(lab.scratch.path());
        assert_eq!(program.run().one_message(&[path, cause]).stdout, "nvtx\n");
        assert!(!lab.calls().loaded().contains(&"itt"));
    }
}

#[test]
#[ignore = "needs a C compiler: run scripts/real-tools"]
fn a_child_does_not_wait_for_a_lock_that_was_held_at_the_fork() {
    let lab = Lab::new()
        .under(Profiler::Vtune)
        .env("LD_PRELOAD", stand_in("itt"));
    run(&lab, &["fork-during-a-stall"]).quiet();
    assert_eq!(lab.calls().lines(), ["mark default/stall"]);
}

#[test]
fn the_log_says_that_vtune_needs_the_feature() {
    let lab = Lab::new()
        .env("INTEL_LIBITTNOTIFY64", "/collector.so")
        .env("ANNOTATE_LOG", "1");
    let log = crate::run(&lab, &["nesting"]).stderr;
    assert!(log.contains("`itt` feature"), "{log}");
}
