//! The programs of `tests/dylib`, which share one copy of the library with their plugin.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Program, repository};

/// They are a workspace of their own, since every crate in it must be linked dynamically.
#[derive(Debug)]
pub struct DylibWorkspace(PathBuf);

impl DylibWorkspace {
    /// Writes the manifests, and builds all.
    pub fn build() -> Self {
        const DYLIB: &str = "[lib]\ncrate-type = ['dylib']";
        let folder = Path::new(env!("NESTED_TARGET_DIR")).join("dylib");
        let core = repository().join("annotate-core");
        let on_core = format!("annotate-core.path = {core:?}");
        let on_common = "common.path = '../common'\nlibc = '0.2'";
        let members = [
            ("common", DYLIB, &*on_core),
            ("plugin", DYLIB, on_common),
            ("host", "[[bin]]\nname = 'host'", on_common),
            (
                "unloading_host",
                "[[bin]]\nname = 'unloading_host'",
                on_common,
            ),
        ];
        for (name, target, dependency) in members {
            let source = repository().join(format!("tests/dylib/{name}.rs"));
            let manifest = format!(
                "[package]\nname = '{name}'\nedition = '2024'\n{target}\npath = {source:?}\n[dependencies]\n{dependency}"
            );
            fs::create_dir_all(folder.join(name)).unwrap();
            fs::write(folder.join(name).join("Cargo.toml"), manifest).unwrap();
        }
        let names = members.map(|(name, ..)| name);
        let workspace = format!("[workspace]\nresolver = '3'\nmembers = {names:?}");
        fs::write(folder.join("Cargo.toml"), workspace).unwrap();
        fs::copy(repository().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        let workspace = Self(folder);
        workspace.cargo("build").run();
        workspace
    }

    /// The plugin's file.
    pub fn plugin(&self) -> PathBuf {
        self.0.join("target/debug/libplugin.so")
    }

    /// One of the programs. Cargo tells it where its libraries are, and then becomes it.
    pub fn program(&self, name: &str) -> Program {
        self.cargo("run").args(["--bin", name, "--"])
    }

    fn cargo(&self, command: &str) -> Program {
        Program::tool(env!("CARGO"))
            .args([command, "--quiet"])
            .env("CARGO_TARGET_DIR", self.0.join("target"))
            .env("RUSTFLAGS", "-C prefer-dynamic")
            .current_dir(&self.0)
            .timeout(Duration::from_secs(1800))
    }
}
