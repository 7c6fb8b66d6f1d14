//! Runs programs under stand-ins for the vendors' profilers, and reads what those were told.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use annotate_stand_ins::{LOG_VARIABLE, MODE_VARIABLE};

use crate::{Build, Calls, Program, Scratch};

/// Builds the library `tests/stand-ins/NAME`, and returns its path.
pub fn stand_in(name: &'static str) -> PathBuf {
    static BUILT: Mutex<BTreeMap<&str, PathBuf>> = Mutex::new(BTreeMap::new());
    let build = || Build::package(&format!("stand-in-{name}")).cdylib();
    let mut built = BUILT.lock().unwrap();
    built.entry(name).or_insert_with(build).clone()
}

/// Builds `tests/static-program` with the C library linked in, and returns its path.
pub fn static_program() -> PathBuf {
    // With a target named, the flags do not reach the macros, which are shared libraries.
    Build::package("static-program")
        .args(["--target", env!("TARGET_TRIPLE")])
        .args(["--features", "annotate-core/itt"])
        .env("RUSTFLAGS", "-C target-feature=+crt-static")
        .bin("static-program")
}

/// A profiler that has a stand-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profiler {
    /// Nsight Systems, or any other NVTX tool.
    Nsys,
    /// `rocprofv3 --marker-trace`, of ROCm 7.
    Rocprofv3,
    /// The same of ROCm 6.
    Rocprofv3Rocm6,
    /// `rocprof-sys-run`.
    RocprofSys,
    /// `rocprof --roctx-trace`, with the legacy library.
    Rocprof,
    /// `msprof --msproftx=on`.
    Msprof,
    /// A preloaded MSPTI.
    Mspti,
    /// `msprof op --mstx=on`.
    MsprofOp,
    /// VTune. The program needs the `itt` feature.
    Vtune,
}

/// A machine with some vendors' libraries on it, in a temporary folder.
///
/// Its folder `lib` is the library path of the programs that it runs.
#[derive(Debug)]
#[must_use]
pub struct Lab {
    /// Where the libraries and the log are.
    pub scratch: Scratch,
    variables: BTreeMap<&'static str, OsString>,
}

impl Lab {
    /// One with no library and no profiler.
    #[expect(clippy::new_without_default, reason = "it touches the file system")]
    pub fn new() -> Self {
        let scratch = Scratch::new();
        let variables = BTreeMap::from([
            (LOG_VARIABLE, scratch.join("calls").into()),
            ("LD_LIBRARY_PATH", scratch.join("lib").into()),
        ]);
        Self { scratch, variables }
    }

    /// Installs a profiler's libraries, and gives programs the environment that it would.
    pub fn under(self, profiler: Profiler) -> Self {
        let sdk_roctx = "lib/librocprofiler-sdk-roctx.so.1";
        let sdk = "lib/librocprofiler-sdk.so";
        let cann = "lib/libprofapi.so";
        match profiler {
            Profiler::Nsys => self.env("NVTX_INJECTION64_PATH", stand_in("nvtx")),
            Profiler::Rocprofv3 => self
                .preload("rocprofiler", sdk)
                .preload("roctx", sdk_roctx)
                .env("ROCP_TOOL_LIBRARIES", stand_in("rocprofiler")),
            Profiler::Rocprofv3Rocm6 => self.under(Profiler::Rocprofv3).mode("rocm-6"),
            Profiler::RocprofSys => self
                .preload("rocprof_sys", "lib/librocprof-sys-dl.so")
                .install("rocprofiler", sdk)
                .install("roctx", sdk_roctx),
            Profiler::Rocprof => self
                .install("roctx_legacy", "lib/libroctx64.so.4")
                .env("ROCTRACER_DOMAIN", "hip:roctx"),
            Profiler::Msprof => self
                .install("mstx", cann)
                .env("PROFILER_SAMPLECONFIG", r#"{"msproftx":"on"}"#),
            Profiler::Mspti => self.preload("mstx", "lib/libmspti.so").mode("mspti"),
            Profiler::MsprofOp => self
                .preload("mstx", "lib/libmsopprof_injection.so")
                .mode("msprof-op"),
            Profiler::Vtune => self
                .env("INTEL_LIBITTNOTIFY64", stand_in("itt"))
                .env("INTEL_ITTNOTIFY_GROUPS", "all"),
        }
    }

    /// Puts a stand-in at `path`, inside the lab's folder.
    pub fn install(self, name: &'static str, path: &str) -> Self {
        symlink(stand_in(name), self.place(path)).unwrap();
        self
    }

    /// Installs a stand-in, and has programs load it before all else.
    pub fn preload(self, name: &'static str, path: &str) -> Self {
        let preloaded = self.scratch.join(path);
        self.install(name, path)
            .append("LD_PRELOAD", ":", preloaded)
    }

    /// Switches on one of the behaviours that a stand-in's page lists.
    pub fn mode(self, mode: &str) -> Self {
        self.append(MODE_VARIABLE, ",", mode)
    }

    /// Sets a variable for its programs.
    pub fn env(mut self, variable: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(variable, value.as_ref().into());
        self
    }

    fn append(mut self, variable: &'static str, separator: &str, item: impl AsRef<OsStr>) -> Self {
        let list = self.variables.entry(variable).or_default();
        if !list.is_empty() {
            list.push(separator);
        }
        list.push(item);
        self
    }

    /// The whole of a path inside the lab's folder, whose parent then exists.
    pub fn place(&self, path: &str) -> PathBuf {
        let path = self.scratch.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// One of our executables, ready to run here.
    pub fn program(&self, executable: impl AsRef<Path>) -> Program {
        let program = Program::new(executable.as_ref());
        self.variables
            .iter()
            .fold(program, |program, (&variable, value)| {
                if variable == "LD_PRELOAD" && option_env!("CROSS_TRIPLE").is_some() {
                    // The emulator itself cannot load the target's libraries.
                    program.env("QEMU_SET_ENV", format!("{variable}={}", value.display()))
                } else {
                    program.env(variable, value)
                }
            })
    }

    /// Every call so far. It fails the test if a stand-in found a fault.
    #[track_caller]
    pub fn calls(&self) -> Calls {
        Calls::parse(&fs::read_to_string(self.scratch.join("calls")).unwrap_or_default())
    }
}
