//! What is loaded and what is not, and what is said of a library that cannot be used.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use annotate_tests::{Lab, Profiler, Program, stand_in};

use crate::{PROGRAM, run};

/// Each stand-in, under a name by which it may be looked for.
const LIBRARIES: [(&str, &str); 6] = [
    ("roctx", "librocprofiler-sdk-roctx.so.1"),
    ("rocprofiler", "librocprofiler-sdk.so"),
    ("roctx_legacy", "libroctx64.so.4"),
    ("mstx", "libprofapi.so"),
    ("nvtx", "libToolsInjection64.so"),
    ("cuda", "libcuda.so.1"),
];

fn with_libraries_in(folders: &[&str]) -> Lab {
    let places = folders
        .iter()
        .flat_map(|folder| LIBRARIES.map(|(name, file)| (name, format!("{folder}/{file}"))));
    places.fold(Lab::new(), |lab, (name, path)| lab.install(name, &path))
}

#[test]
fn an_installed_toolkit_is_left_alone() {
    let lab = with_libraries_in(&["lib", "lib64"]);
    let root = lab.scratch.path().to_owned();
    let lab = lab.env("ROCM_PATH", &root).env("ASCEND_HOME_PATH", &root);
    let survey = run(&lab, &["survey"]).quiet().stdout;
    assert_eq!(lab.calls().0, []);
    assert_eq!(survey, run(&Lab::new(), &["survey"]).stdout);
    // An emulator has threads of its own.
    if option_env!("CROSS_TRIPLE").is_none() {
        assert!(survey.starts_with("1 then 1 threads"), "{survey}");
    }

    // The same libraries are found as soon as they are asked for.
    let lab = lab.env("ANNOTATE_BACKEND", "roctx,roctx-legacy,mstx");
    run(&lab, &["survey"]).quiet();
    assert_eq!(lab.calls().loaded(), ["mstx", "roctx", "roctx-legacy"]);
}

#[test]
fn a_decoy_in_the_working_directory_is_never_loaded() {
    for entry in [
        "",
        ".",
        ":",
        "/nowhere:",
        ":/nowhere",
        "/nowhere::/else",
        "/nowhere;",
        "lib",
        "./lib:..",
    ] {
        for injection in ["", "./"] {
            let lab = with_libraries_in(&[".", "lib", "lib64", "lib/lib", "lib/lib64"])
                .env("ANNOTATE_BACKEND", "nvtx,roctx,roctx-legacy,mstx")
                .env(
                    "NVTX_INJECTION64_PATH",
                    format!("{injection}libToolsInjection64.so"),
                )
                .env("MSTX_INJECTION_PATH", format!("{injection}libprofapi.so"))
                .env("LD_LIBRARY_PATH", entry)
                .env("ROCM_PATH", entry)
                .env("ASCEND_HOME_PATH", entry);
            let outcome = lab
                .program(PROGRAM)
                .arg("survey")
                .current_dir(lab.scratch.path())
                .run();
            assert_eq!(lab.calls().0, [], "{entry:?}: {outcome}");
        }
    }
}

#[test]
fn a_decoy_does_not_hide_the_library_behind_it() {
    let lab = Lab::new()
        .under(Profiler::Rocprof)
        .install("roctx", "libroctx64.so.4");
    let path = format!(":{}", lab.scratch.join("lib").display());
    let lab = lab.env("LD_LIBRARY_PATH", path);
    lab.program(PROGRAM)
        .arg("nesting")
        .current_dir(lab.scratch.path())
        .run()
        .quiet();
    assert_eq!(lab.calls().loaded(), ["roctx-legacy"]);
}

/// Copies a library, and marks the copy as being for RISC-V.
fn for_another_processor(path: &Path) {
    let mut library = fs::read(stand_in("cuda")).unwrap();
    library[18..20].copy_from_slice(&243_u16.to_le_bytes());
    fs::write(path, library).unwrap();
}

#[test]
fn a_library_that_cannot_be_used_gets_one_line_and_the_rest_go_on() {
    type Make = fn(&Path);
    // The sign of a tool, which is the library's own path where it is empty, and the library.
    let vendors = [
        (
            ("ROCP_TOOL_ATTACH", "1"),
            "librocprofiler-sdk-roctx.so.1",
            "roctxMarkA",
        ),
        (
            ("ROCTRACER_DOMAIN", "roctx"),
            "libroctx64.so.4",
            "roctxMarkA",
        ),
        (
            ("PROFILER_SAMPLECONFIG", "{}"),
            "libprofapi.so",
            "InitInjectionMstx",
        ),
        (
            ("MSTX_INJECTION_PATH", ""),
            "libtool.so",
            "InitInjectionMstx",
        ),
        (
            ("NVTX_INJECTION64_PATH", ""),
            "libtool.so",
            "InitializeInjectionNvtx2",
        ),
    ];
    for ((variable, value), file, symbol) in vendors {
        let missing = if value.is_empty() {
            "No such file"
        } else {
            "not found"
        };
        let flaws: [(Make, &str); 4] = [
            (|_| {}, missing),
            (for_another_processor, "built for riscv64"),
            (|path| symlink(stand_in("cuda"), path).unwrap(), symbol),
            (
                |path| fs::write(path, "text".repeat(99)).unwrap(),
                "invalid ELF header",
            ),
        ];
        for (make, cause) in flaws {
            let other = if variable.starts_with("NVTX") {
                Profiler::Msprof
            } else {
                Profiler::Nsys
            };
            let lab = Lab::new().under(other);
            let path = lab.place(&format!("lib/{file}"));
            make(&path);
            let lab = lab.env(
                variable,
                if value.is_empty() {
                    &path
                } else {
                    Path::new(value)
                },
            );
            run(&lab, &["names", "work", "more"]).one_message(&[file, cause]);
            assert_eq!(lab.calls().lines().len(), 4, "{variable}: {cause}");
        }
    }
}

#[test]
fn the_log_alone_says_why_no_range_appears() {
    let rocprofv3 = || Lab::new().under(Profiler::Rocprofv3);
    let msprof = || Lab::new().under(Profiler::Msprof);
    let causes: [(Lab, &[&str]); 6] = [
        (
            Lab::new(),
            &[
                "NVTX_INJECTION64_PATH",
                "ROCP_TOOL_LIBRARIES",
                "ROCTRACER_DOMAIN",
                "ANNOTATE_BACKEND=mstx",
            ],
        ),
        (
            rocprofv3().env("ROCPROFILER_REGISTER_ENABLED", "0"),
            &["ROCPROFILER_REGISTER_ENABLED"],
        ),
        (
            rocprofv3().env("ROCPROFILER_LIBRARY_CTOR", "1"),
            &["without --marker-trace"],
        ),
        (
            rocprofv3().env("ANNOTATE_BACKEND", "nvtx"),
            &["roctx: ANNOTATE_BACKEND leaves it out"],
        ),
        (
            msprof().env("PROFILER_SAMPLECONFIG", r#"{"msproftx":"off"}"#),
            &["without --msproftx=on"],
        ),
        (
            msprof().mode("mstx-late"),
            &["loaded libprofapi.so", "not collecting yet"],
        ),
    ];
    for (lab, words) in causes {
        let log = run(&lab.env("ANNOTATE_LOG", "1"), &["nesting"]).stderr;
        assert!(
            words.iter().all(|word| log.contains(word)),
            "{words:?} in\n{log}"
        );
    }
}

#[test]
#[ignore = "needs root or sudo, to make a set-user-id program: run scripts/real-tools"]
fn a_set_user_id_process_ignores_every_variable() {
    let lab = with_libraries_in(&["lib", "lib64"]);
    let root = lab.scratch.path().to_owned();
    let lab = lab
        .under(Profiler::Nsys)
        .env("MSTX_INJECTION_PATH", root.join("lib/libprofapi.so"))
        .env("ROCTRACER_DOMAIN", "roctx")
        .env("ROCM_PATH", &root)
        .env("ANNOTATE_LOG", "1")
        .env("ANNOTATE_TRACE", root.join("trace.json"));
    let program = root.join("program");
    // SAFETY: it takes no argument.
    let as_root = if unsafe { libc::geteuid() } == 0 {
        "env"
    } else {
        "sudo"
    };
    let install = ["install", "--owner=nobody", "--mode=4755", PROGRAM];
    Program::tool(as_root).args(install).arg(&program).run();
    fs::set_permissions(&root, fs::Permissions::from_mode(0o777)).unwrap();

    let outcome = lab.program(&program).arg("survey").run().quiet();
    assert_eq!(outcome.stdout, "1 then 1 threads\nprivileged: true\n\n");
    assert_eq!(lab.scratch.names(), ["lib", "lib64", "program"]);

    let outcome = run(&lab, &["survey"]);
    assert!(
        outcome
            .stdout
            .ends_with("false\nrecorder nvtx roctx-legacy mstx\n"),
        "{outcome}"
    );
}
