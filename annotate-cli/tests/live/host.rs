//! The programs that the command watches.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use annotate_tests::{Build, Outcome, Program, Running, nvtx_tool, wait_until};

use crate::folder::Folder;

pub(crate) static WATCHED: LazyLock<PathBuf> =
    LazyLock::new(|| Build::package("watched").bin("watched"));
pub(crate) static PLUGIN: LazyLock<PathBuf> =
    LazyLock::new(|| Build::package("recorder-plugin").cdylib());

pub(crate) const ANNOTATE: &str = env!("CARGO_BIN_EXE_annotate");
pub(crate) const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// `annotate run FLAGS --`, with the NVTX tool that a debug build lacks.
pub(crate) fn launcher(folder: &Folder, flags: &str) -> Program {
    let launcher = folder.command(&format!("run {flags} --"));
    launcher.env(NVTX_VARIABLE, nvtx_tool())
}

/// A folder with `a.so` and `b.so`: two copies of the library that do as they are told.
pub(crate) fn folder_with_copies() -> Folder {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| Build::package("commands-plugin").cdylib());
    let folder = Folder::new();
    for name in ["a.so", "b.so"] {
        fs::copy(&*BUILT, folder.join(name)).unwrap();
    }
    folder
}

/// Each `path|calls` of the call tree of `out.pftrace`, sorted.
pub(crate) fn tree(folder: &Folder) -> Vec<String> {
    let mut rows = folder.rows("report --tree out.pftrace", "path,calls");
    rows.sort();
    rows
}

/// `words` are a scenario and its arguments.
pub(crate) fn watched(words: &str) -> Program {
    Program::new(&*WATCHED).args(words.split(' '))
}

/// A program that runs until it is [ended](Self::end).
pub(crate) struct Host(pub(crate) Running);

impl Host {
    pub(crate) fn start(program: Program) -> Self {
        let mut running = program.timeout(Duration::from_secs(1800)).spawn();
        assert_eq!(running.read_line(), "ready");
        Self(running)
    }

    pub(crate) fn pid(&self) -> u32 {
        self.0.id()
    }

    pub(crate) fn say(&mut self, line: &str) {
        writeln!(self.0.stdin(), "{line}").unwrap();
    }

    pub(crate) fn is_heard(&mut self) -> bool {
        self.say("backends");
        self.0.read_line() != "[]"
    }

    /// Starts the command with `-p`, and waits until the host has answered it.
    pub(crate) fn attach(&mut self, folder: &Folder, words: &str) -> Running {
        let tool = folder
            .command(&format!("{words} -p {}", self.pid()))
            .spawn();
        wait_until("the host is heard", || self.is_heard());
        tool
    }

    /// One of the sizes in its `status`.
    pub(crate) fn kib(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let size = status.lines().find_map(|line| line.strip_prefix(name));
        size.unwrap().trim_end_matches("kB").trim().parse().unwrap()
    }

    /// It must end well, and with no message.
    pub(crate) fn end(self) -> Outcome {
        let outcome = self.0.wait().quiet();
        assert!(outcome.status.success(), "{outcome}");
        outcome
    }
}

/// To that process alone, which the test has started.
pub(crate) fn send(pid: u32, signal: libc::c_int) {
    // SAFETY: no memory is involved.
    assert_eq!(unsafe { libc::kill(pid.cast_signed(), signal) }, 0);
}

/// The only child of a process that the test has started.
pub(crate) fn child_of(pid: u32) -> u32 {
    let is_child = |entry: &fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("status"));
        status.is_ok_and(|it| it.contains(&format!("\nPPid:\t{pid}\n")))
    };
    let child = fs::read_dir("/proc").unwrap().flatten().find(is_child);
    child
        .unwrap()
        .file_name()
        .to_str()
        .unwrap()
        .parse()
        .unwrap()
}

/// Flight files must be on tmpfs.
pub(crate) fn folder_in_memory() -> tempfile::TempDir {
    tempfile::tempdir_in("/dev/shm").unwrap()
}

pub(crate) fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| text.contains(part)),
        "expected {parts:?} in:\n{text}"
    );
}
