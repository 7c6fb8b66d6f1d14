//! Python, C++ and Rust in one process, with NVIDIA's real NVTX clients.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use annotate_tests::trace::{Number, Trace};
use annotate_tests::{
    Build, Lab, Nsys, Profiler, Program, Summary, compile_nvtx_client, installed, nvtx_tool,
    repository,
};

use crate::folder::Folder;
use crate::host::{
    ANNOTATE, Host, NVTX_VARIABLE, assert_has, folder_with_copies, launcher, text, tree,
};

const MIXED: [&str; 2] = ["python3", "mixed.py"];

fn folder_with_mixed_program() -> Folder {
    static KERNELS: LazyLock<PathBuf> = LazyLock::new(|| {
        let source = repository().join("annotate-cli/tests/live/languages/kernels.cpp");
        let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels.so");
        compile_nvtx_client(&source, &library, &["-shared", "-fPIC"]);
        library
    });
    let folder = folder_with_copies();
    fs::copy(&*KERNELS, folder.join("kernels.so")).unwrap();
    folder.write("mixed.py", include_str!("mixed.py"));
    folder
}

fn with_nvtx_package(program: Program) -> Program {
    program.env("PYTHONPATH", installed("python-clients"))
}

fn under_run(folder: &Folder) -> Program {
    with_nvtx_package(launcher(folder, "-o out.pftrace")).args(MIXED)
}

fn with_the_tool_alone(folder: &Folder) -> Program {
    let python = with_nvtx_package(Program::tool(MIXED[0])).arg(MIXED[1]);
    let python = python.env(NVTX_VARIABLE, nvtx_tool());
    let python = python.env("ANNOTATE_TRACE", "out.pftrace");
    python.current_dir(folder.path())
}

fn tree_of_steps(steps: usize) -> Vec<String> {
    let paths = [
        "step > launch > request > parse",
        "step > launch > request",
        "step > launch",
        "step > work > kernel",
        "step > work",
        "step",
    ];
    paths.map(|path| format!("{path}|{steps}")).into()
}

#[test]
#[ignore = "needs Python's nvtx and NVIDIA's headers: run scripts/real-tools"]
fn all_languages_make_one_call_tree_and_one_table() {
    for way in [under_run, with_the_tool_alone] {
        let folder = folder_with_mixed_program();
        way(&folder).env("ANNOTATE_SUMMARY", "out.csv").run();
        assert_eq!(tree(&folder), tree_of_steps(5));
        let trace = Trace::read(folder.join("out.pftrace"));
        assert_eq!((trace.processes.len(), trace.threads.len()), (1, 1));
        let outputs = folder
            .names()
            .into_iter()
            .filter(|it| it.starts_with("out"));
        assert_eq!(Vec::from_iter(outputs), ["out.csv", "out.pftrace"]);
        let summary = Summary::read(folder.join("out.csv"));
        for name in ["step", "launch", "work", "parse"] {
            assert_eq!(summary.only(name).calls, 5);
        }
    }
}

#[test]
#[ignore = "needs Python's nvtx and NVIDIA's headers: run scripts/real-tools"]
fn a_capture_of_a_python_range_holds_for_all_languages() {
    for way in [under_run, with_the_tool_alone] {
        let folder = folder_with_mixed_program();
        let outcome = way(&folder).env("ANNOTATE_CAPTURE", "step:1..3").run();
        assert!(!outcome.stderr.contains("ANNOTATE_CAPTURE"), "{outcome}");
        assert_eq!(tree(&folder), tree_of_steps(2));
        let trace = Trace::read(folder.join("out.pftrace"));
        let payloads = Vec::from_iter(trace.named("work").filter_map(|it| it.payload));
        assert_eq!(payloads, [1, 2].map(Number::Integer));
    }
}

#[test]
#[ignore = "needs Python's nvtx and NVIDIA's headers: run scripts/real-tools"]
fn workers_lose_nothing_however_they_start_and_end() {
    for start_method in ["fork", "forkserver", "spawn"] {
        let folder = folder_with_mixed_program();
        let outcome = under_run(&folder).arg(start_method).run();
        assert!(!outcome.stderr.contains("left out"), "{outcome}");
        assert_eq!(tree(&folder)[0], "run workers|1");
        assert_eq!(tree(&folder)[1..], tree_of_steps(20), "{start_method}");
        let trace = Trace::read(folder.join("out.pftrace"));
        assert_eq!(trace.processes.len(), 4);
        assert!(trace.slices.iter().all(|slice| !slice.unfinished));
    }
}

#[test]
#[ignore = "needs nsys, Python's nvtx and NVIDIA's headers: run scripts/real-tools"]
fn the_counts_are_those_of_nsys() {
    let folder = folder_with_mixed_program();
    under_run(&folder).run();
    let ours = Trace::read(folder.join("out.pftrace")).counts();
    let nsys = Nsys::new(&[]).env("PYTHONPATH", installed("python-clients"));
    let report = nsys.profile(["env", "--chdir", text(folder.path()), MIXED[0], MIXED[1]]);
    assert_eq!(ours, report.trace.counts());
    assert_eq!(ours.values().sum::<usize>(), 40);
}

#[test]
#[ignore = "needs Python's nvtx and NVIDIA's headers: run scripts/real-tools"]
fn amds_and_ascends_profilers_get_each_range_once() {
    for profiler in [Profiler::Rocprofv3, Profiler::Msprof] {
        let (folder, lab) = (folder_with_mixed_program(), Lab::new().under(profiler));
        let launcher = with_nvtx_package(lab.program(ANNOTATE)).env(NVTX_VARIABLE, nvtx_tool());
        launcher
            .arg("run")
            .args(MIXED)
            .current_dir(folder.path())
            .run();
        let mut counts = BTreeMap::new();
        for line in lab.calls().lines() {
            for name in ["step", "launch", "work", "parse"] {
                let is_beginning = line.starts_with("push") || line.starts_with("start");
                if is_beginning && line.split([' ', ':', '/']).any(|word| word == name) {
                    *counts.entry(name).or_insert(0) += 1;
                }
            }
        }
        assert_eq!(Vec::from_iter(counts.into_values()), [5; 4], "{profiler:?}");
    }
}

#[test]
#[ignore = "needs Python's nvtx and the registry: run scripts/real-tools"]
fn the_installed_command_runs_the_example_with_no_set_up() {
    let (folder, example) = (Folder::new(), repository().join("examples/python-training"));
    // The suite `packaging` installs through the same target folder.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    Program::tool(env!("CARGO"))
        .args(["install", "--path=annotate-cli", "--locked"])
        .args(["--debug", "--features=embed-nvtx-tool"])
        .env("CARGO_INSTALL_ROOT", folder.path())
        .env("CARGO_TARGET_DIR", target)
        .current_dir(repository())
        .timeout(Duration::from_secs(1200))
        .run();
    let module = Build::manifest(example.join("Cargo.toml")).args(["--locked"]);
    let module = module.env("PYO3_BUILD_EXTENSION_MODULE", "1").cdylib();
    fs::copy(module, folder.join("regression.so")).unwrap();
    fs::copy(example.join("train.py"), folder.join("train.py")).unwrap();

    let outcome = with_nvtx_package(Program::new(folder.join("bin/annotate")))
        .args(["run", "-o", "out.pftrace", "--", "python3", "train.py"])
        .env("XDG_CACHE_HOME", folder.join("cache"))
        .current_dir(folder.path())
        .run();
    assert_eq!(outcome.stdout, "loss after 40 steps: 0.0003\n");
    assert_eq!(
        fs::read_dir(folder.join("cache/annotate")).unwrap().count(),
        1
    );
    assert_eq!(
        tree(&folder),
        [
            "load > make_batch|40",
            "load|40",
            "step > Model::fit > Model::backward|40",
            "step > Model::fit > Model::forward|40",
            "step > Model::fit|40",
            "step > wait for batch|40",
            "step|40",
        ]
    );
}

#[test]
#[ignore = "needs Python's nvtx: run scripts/real-tools"]
fn ranges_that_nobody_hears_are_told_of() {
    let folder = folder_with_copies();
    let python = |program: Program, calls: &str| {
        let script = format!(
            "import ctypes, nvtx, sys; {calls}; print('ready', flush=True); sys.stdin.read()"
        );
        let program = with_nvtx_package(program).args(["-c", &script]);
        Host::start(
            program
                .env("ANNOTATE_FLIGHT", "1M")
                .current_dir(folder.path()),
        )
    };
    let (load, push) = ("ctypes.CDLL('./a.so')", "nvtx.push_range('step')");
    let advice = ["NVTX ranges, which nobody hears", "`annotate run --`"];
    let mixed = python(Program::tool("python3"), &format!("{load}; {push}"));
    for words in ["stacks --format csv", "top -d 100ms"] {
        (folder.run(&format!("{words} -p {}", mixed.pid()))).one_message(&advice);
    }
    let alone = python(Program::tool("python3"), push);
    folder.refuses(&format!("stacks --format csv -p {}", alone.pid()), &advice);
    let without_calls = python(Program::tool("python3"), load);
    folder.answer(&format!("stacks --format csv -p {}", without_calls.pid()));
    let heard = python(
        launcher(&folder, "").arg("python3"),
        &format!("{load}; {push}"),
    );
    assert_has(
        &folder.answer(&format!("stacks --format csv -p {}", heard.pid())),
        &["step"],
    );
}
