//! The example `wgpu-kernel` on lavapipe, Mesa's Vulkan driver that runs on the processor.

use std::env::consts::ARCH;
use std::fs;

use annotate_tests::trace::Trace;
use annotate_tests::{Build, Program, Scratch, Summary, repository};

use crate::{span_names, spans};

#[test]
#[ignore = "needs lavapipe and the registry: run scripts/real-tools"]
fn each_kernel_lies_between_its_launch_and_the_end_of_the_wait() {
    let manifest = repository().join("examples/wgpu-kernel/Cargo.toml");
    let example = Build::manifest(manifest).args(["--locked"]);
    let driver = format!("/usr/share/vulkan/icd.d/lvp_icd.{ARCH}.json");
    let scratch = Scratch::new();
    let outcome = Program::new(example.bin("wgpu-kernel"))
        .env("VK_ICD_FILENAMES", driver)
        .env("ANNOTATE_TRACE", scratch.join("kernel.pftrace"))
        .env("ANNOTATE_SUMMARY", scratch.join("kernel.csv"))
        .run();
    assert_eq!(outcome.stdout, "106239 takes 353 steps\n".repeat(10));
    let summary = Summary::read(scratch.join("kernel.csv"));
    assert_eq!(summary.only("collatz (device)").calls, 10);

    let bytes = fs::read(scratch.join("kernel.pftrace")).unwrap();
    let lanes = String::from_utf8_lossy(&bytes)
        .matches("gpu 0 (device)")
        .count();
    assert_eq!(lanes, 1);

    let trace = Trace::read(scratch.join("kernel.pftrace"));
    assert_eq!(span_names(&trace), ["collatz"; 10]);
    let on_host = trace
        .named("Kernel::launch")
        .zip(trace.named("Kernel::wait"));
    let runs = Vec::from_iter(spans(&trace).zip(on_host));
    assert_eq!(runs.len(), 10);
    for (kernel, (launch, wait)) in runs {
        assert_eq!(kernel.track.as_deref(), Some("gpu 0"));
        let times = [Some(launch.start), Some(kernel.start), kernel.end, wait.end];
        assert!(times.is_sorted_by(|a, b| a < b), "{times:?}");
    }
}
