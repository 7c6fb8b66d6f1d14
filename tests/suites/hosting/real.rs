//! Real clients, from the folder `clients`.

use std::path::PathBuf;

use annotate_tests::{Build, Nsys, Program, Scratch, compile_nvtx_client, installed, repository};

use crate::{hosted, record, samples};

fn client(name: &str) -> PathBuf {
    repository().join("tests/suites/hosting/clients").join(name)
}

fn python() -> Program {
    hosted(Program::tool("python3").env("PYTHONPATH", installed("python-clients")))
}

#[test]
#[ignore = "needs Python's nvtx: run scripts/real-tools"]
fn python_is_recorded() {
    let trace = record(python().arg(client("tour.py")));
    let outline = trace.outline();
    assert_eq!(
        outline["main"],
        [
            "default:step = 0",
            "data:load [disk]",
            "  !data:ready 前 = 0.5",
            "default:step = 1",
            "data:load [disk]",
            "  !data:ready 前 = 0.5",
            "default:an array",
        ]
    );
    assert_eq!(outline["async"], ["default:request"]);
    assert_eq!(
        samples(&trace),
        [
            "loss model = Float(0.25)",
            "tokens model = Integer(7)",
            "sent model = Integer(10)",
            "sent model = Integer(20)",
            "queue (GPU[CUDAID:0]) model = Integer(5)",
            "queue (GPU[CUDAID:1]) model = Integer(5)",
            "queue (GPU[CUDAID:1]) model = Integer(0)"
        ]
    );
}

/// Python asks once whether a domain is enabled, and here it asks during the pause.
#[test]
#[ignore = "needs Python's nvtx: run scripts/real-tools"]
fn a_python_range_opens_the_capture_window() {
    let trace = record(
        python()
            .arg(client("tour.py"))
            .env("ANNOTATE_CAPTURE", "step:1"),
    );
    assert_eq!(
        trace.outline()["main"],
        [
            "default:step = 1",
            "data:load [disk]",
            "  !data:ready 前 = 0.5"
        ]
    );
    assert_eq!((trace.slices.len(), trace.samples.len()), (3, 0));
}

#[test]
#[ignore = "needs Python's nvtx: run scripts/real-tools"]
fn pythons_automatic_annotation_is_recorded() {
    let scratch = Scratch::new();
    let script = scratch.join("calls.py");
    std::fs::write(&script, "def leaf(): pass\nfor _ in range(5000): leaf()\n").unwrap();
    let trace = record(python().args(["-m", "nvtx", "--no-linenos"]).arg(script));
    assert_eq!(trace.counts()["nvtx.py:leaf"], 5000);
}

#[test]
#[ignore = "needs NVIDIA's headers and nsys: run scripts/real-tools"]
fn cpp_is_recorded_as_nsys_records_it() {
    let scratch = Scratch::new();
    let executable = scratch.join("tour");
    compile_nvtx_client(&client("tour.cpp"), &executable, &[]);
    let trace = record(hosted(Program::new(&executable)));
    let outline = trace.outline();
    assert_eq!(
        outline["trainer"],
        [
            "default:before main",
            "model:layer",
            "  model:forward [compute] = -1",
            "    !model:wide 前 = 0.5",
            "default:closed with a payload",
            "!default:outside",
            "default:after main",
        ]
    );
    assert_eq!(outline["async"], ["default:request"]);
    assert_eq!(samples(&trace), ["depth model = Integer(-4)"]);
    assert_eq!(
        trace.counts(),
        Nsys::new(&[]).profile([executable]).trace.counts()
    );
}

#[test]
#[ignore = "needs NCCL: run scripts/real-tools"]
fn every_range_of_nccl_is_closed() {
    let library = installed("nccl/nvidia/nccl/lib/libnccl.so.2");
    let trace = record(python().args([client("nccl.py"), library]));
    assert_eq!(
        trace.outline()["main"],
        [
            "NCCL:ncclCommInitAll",
            "NCCL:ncclAllReduce",
            "NCCL:ncclAllReduce"
        ]
    );
    assert!(trace.slices.iter().all(|slice| !slice.unfinished));
}

#[test]
#[ignore = "needs libclang and the registry: run scripts/real-tools"]
fn nvidias_rust_crate_is_recorded() {
    let build = Build::manifest(client("crate/Cargo.toml")).args(["--locked"]);
    let trace = record(hosted(Program::new(build.bin("nvtx-crate-client"))));
    let outline = trace.outline();
    assert_eq!(
        outline["main"],
        [
            "default:step 前",
            "  !default:half",
            "model:forward [compute] = -7",
            "  !model:inside",
        ]
    );
    assert_eq!(outline["async"], ["default:request"]);
}
