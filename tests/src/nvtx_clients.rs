//! `annotate-nvtx`, and the real NVTX clients that `scripts/real-tools` installs for it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::{Build, Program, repository};

/// Builds `annotate-nvtx`, and returns its path.
pub fn nvtx_tool() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| Build::package("annotate-nvtx").cdylib());
    &BUILT
}

/// A path inside `.tools`, which must exist.
#[track_caller]
pub fn installed(path: &str) -> PathBuf {
    let path = repository().join(".tools").join(path);
    let shown = path.display();
    assert!(path.exists(), "{shown} is missing: run scripts/real-tools");
    path
}

/// Compiles a C++ program that includes NVIDIA's NVTX headers, with these flags besides.
pub fn compile_nvtx_client(source: &Path, executable: &Path, flags: &[&str]) {
    let target = format!("nvtx-headers/targets/{}-linux", std::env::consts::ARCH);
    Program::tool("c++")
        .args(["-std=c++17", "-Wall", "-Werror", "-isystem"])
        .args([&installed(&target).join("include"), source])
        .args(flags)
        .args(["-pthread", "-ldl", "-o"])
        .arg(executable)
        .run();
}
