//! Builds the NVTX tool, which `annotate run` carries inside it.
//!
//! That is a second build of the library, and Cargo does not tell `check` from `build`. So it is made
//! only for a release build, as by `cargo install`, or with the feature `embed-nvtx-tool`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// What the tool is built from, in the workspace.
const SOURCES: [&str; 6] = [
    "annotate-core",
    "annotate-macros",
    "annotate-nvtx",
    "annotate-trace",
    "Cargo.lock",
    "Cargo.toml",
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(variable("OUT_DIR"));
    let is_wanted = variable("PROFILE") == "release" || cfg!(feature = "embed-nvtx-tool");
    let mut library = Vec::new();
    if is_wanted && variable("CARGO_CFG_TARGET_OS") == "linux" {
        match build_tool(&out.join("target")) {
            Ok(built) => library = built,
            Err(error) => println!(
                "cargo::warning=`annotate run` will record only Rust: cannot build annotate-nvtx: {error}"
            ),
        }
    }
    fs::write(out.join("nvtx-tool"), library)
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn build_tool(folder: &Path) -> io::Result<Vec<u8>> {
    let workspace = Path::new("..");
    let manifest = workspace.join("annotate-nvtx/Cargo.toml");
    if !manifest.is_file() {
        return Err(io::Error::other(
            "its source is not beside this package; install from a checkout or from git",
        ));
    }
    for source in SOURCES {
        println!(
            "cargo::rerun-if-changed={}",
            workspace.join(source).display()
        );
    }
    let (target, profile) = (variable("TARGET"), variable("PROFILE"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .args(["build", "--quiet", "--locked", "--lib", "--target", &target])
        .args((profile == "release").then_some("--release"))
        .arg("--manifest-path")
        .arg(manifest)
        // The outer Cargo holds the locks of its own folders.
        .env("CARGO_TARGET_DIR", folder)
        .env("CARGO_BUILD_BUILD_DIR", folder)
        .env("CARGO_INCREMENTAL", "0")
        // It is clippy, under `cargo clippy`.
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        let target = target.to_uppercase().replace(['-', '.'], "_");
        cargo.env(format!("CARGO_TARGET_{target}_LINKER"), linker);
    }
    let output = cargo.output()?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let first = errors.lines().find(|line| line.starts_with("error"));
        return Err(io::Error::other(first.unwrap_or("cargo failed")));
    }
    fs::read(
        folder
            .join(target)
            .join(profile)
            .join("libannotate_nvtx.so"),
    )
}
