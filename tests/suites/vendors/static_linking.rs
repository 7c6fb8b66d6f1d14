//! A program with the C library linked in, where no vendor's library can be loaded.

use annotate_tests::trace::Trace;
use annotate_tests::{Lab, Profiler, Program, stand_in, static_program};

#[test]
#[ignore = "needs a C compiler and a static C library: run scripts/real-tools"]
fn each_tool_gets_one_line_and_the_recorder_works() {
    use Profiler::*;
    let program = static_program();
    let under = |profiler| Lab::new().under(profiler);
    let listed = |vendor| Lab::new().env("ANNOTATE_BACKEND", vendor);
    let injected = |lab: Lab| lab.env("MSTX_INJECTION_PATH", stand_in("mstx"));
    let by_name = Lab::new()
        .install("nvtx", "lib/libtool.so")
        .env("NVTX_INJECTION64_PATH", "libtool.so");
    for (lab, vendor) in [
        (under(Nsys), "nvtx"),
        (by_name, "nvtx"),
        (under(Rocprofv3), "roctx"),
        (under(RocprofSys), "roctx"),
        (listed("roctx"), "roctx"),
        (under(Rocprof), "roctx-legacy"),
        (under(Msprof), "mstx"),
        (under(Mspti), "mstx"),
        (injected(Lab::new()), "mstx"),
        (injected(under(Msprof)), "mstx"),
        (listed("mstx"), "mstx"),
        (under(Vtune), "itt"),
    ] {
        let file = lab.scratch.join("trace.json");
        let outcome = lab.program(&program).env("ANNOTATE_TRACE", &file).run();
        let outcome = outcome.one_message(&[vendor, "statically linked"]);
        assert_eq!(outcome.stdout, "recorder\n");
        assert_eq!(lab.calls().loaded(), [""; 0]);
        assert_eq!(Trace::read(&file).outline()["main"], ["io:work"]);
    }
    assert_eq!(Program::new(&program).run().quiet().stdout, "\n");
}

/// The kernel then loads no interpreter, just as for a static program.
#[test]
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
fn a_program_that_is_started_through_the_loader_is_not_static() {
    let lab = Lab::new().under(Profiler::Nsys);
    let loader = lab.program("/lib64/ld-linux-x86-64.so.2");
    let outcome = loader.args([crate::PROGRAM, "nothing"]).run();
    assert_eq!(outcome.quiet().stdout, "nvtx\n");
}
