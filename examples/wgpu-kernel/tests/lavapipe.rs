//! The example on lavapipe, Mesa's Vulkan driver that runs on the processor.

use std::process::Command;
use std::{env, fs};

use serde_json::Value;

/// The start and end of each range of that name, in microseconds. None may hold another range.
fn ranges(events: &[Value], name: &str) -> Vec<(f64, f64)> {
    let range = |at: usize| {
        let begin = &events[at];
        let mut on_lane = events[at..].iter().filter(|it| it["tid"] == begin["tid"]);
        let end = on_lane.find(|it| it["ph"] == "E").unwrap();
        (begin["ts"].as_f64().unwrap(), end["ts"].as_f64().unwrap())
    };
    let found = (0..events.len()).filter(|&at| events[at]["name"] == name);
    found.map(range).collect()
}

#[test]
#[ignore = "needs Debian's mesa-vulkan-drivers"]
fn each_kernel_lies_between_its_launch_and_the_end_of_the_wait() {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/kernel.json");
    let driver = format!("/usr/share/vulkan/icd.d/lvp_icd.{}.json", env::consts::ARCH);
    let output = Command::new(env!("CARGO_BIN_EXE_wgpu-kernel"))
        .env("VK_ICD_FILENAMES", driver)
        .env("ANNOTATE_TRACE", path)
        .env("ANNOTATE_SUMMARY", "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(output.stdout, b"106239 takes 353 steps\n".repeat(10));
    let summary = String::from_utf8(output.stderr).unwrap();
    assert!(summary.contains("collatz (device)"), "{summary}");

    let events: Vec<Value> = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let is_lane = |event: &&Value| event["args"]["name"] == "gpu 0 (device)";
    assert_eq!(events.iter().filter(is_lane).count(), 1);
    let [launches, kernels, waits] =
        ["Kernel::launch", "collatz", "Kernel::wait"].map(|name| ranges(&events, name));
    assert_eq!(kernels.len(), 10);
    for ((launch, kernel), wait) in launches.iter().zip(kernels).zip(waits) {
        let times = [launch.0, kernel.0, kernel.1, wait.1];
        assert!(times.is_sorted_by(|a, b| a < b), "{times:?}");
    }
}
