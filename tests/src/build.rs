//! Builds a program or a shared library with a nested cargo.

use std::env::consts::DLL_SUFFIX;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::{Program, repository};

/// A `cargo build` for the target that the tests were built for.
///
/// All builds share one target folder, apart from the outer cargo's. Each gets a link of its own to
/// its product, so that a later build with other options leaves it alone.
#[derive(Debug, Default, Hash)]
#[must_use]
pub struct Build {
    arguments: Vec<OsString>,
    variables: Vec<(String, String)>,
}

impl Build {
    /// A package of the workspace.
    pub fn package(name: &str) -> Self {
        Self::default().args(["--package", name])
    }

    /// The package of a `Cargo.toml` outside the workspace.
    pub fn manifest(path: impl AsRef<Path>) -> Self {
        Self::default()
            .args(["--manifest-path"])
            .args([path.as_ref()])
    }

    /// Adds arguments for cargo, such as `--release` or `--features`.
    pub fn args(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets a variable for cargo.
    pub fn env(mut self, variable: &str, value: &str) -> Self {
        self.variables.push((variable.into(), value.into()));
        self
    }

    /// Builds one binary, and returns its path.
    pub fn bin(self, name: &str) -> PathBuf {
        self.args(["--bin", name]).product()
    }

    /// Builds one example, and returns its path.
    pub fn example(self, name: &str) -> PathBuf {
        self.args(["--example", name]).product()
    }

    /// Builds the package's `cdylib`, and returns its path.
    pub fn cdylib(self) -> PathBuf {
        self.args(["--lib"]).product()
    }

    /// Builds the package's `staticlib`, and returns its path.
    pub fn staticlib(self) -> PathBuf {
        self.cdylib()
    }

    fn product(&self) -> PathBuf {
        let target = Path::new(env!("NESTED_TARGET_DIR"));
        let mut options = DefaultHasher::new();
        self.hash(&mut options);
        let folder = target.join(format!("products/{:016x}", options.finish()));
        fs::create_dir_all(&folder).unwrap();

        let _lock = lock(&target.join("products/lock"));
        let built = last_product(&self.cargo(target).run().stdout);
        let kept = folder.join(built.file_name().unwrap());
        let inode = |path: &Path| fs::metadata(path).map(|file| file.ino()).ok();
        if inode(&kept) != inode(&built) {
            // A copy would be "text file busy" if another thread forked while it was being written.
            fs::hard_link(&built, folder.join("new")).unwrap();
            fs::rename(folder.join("new"), &kept).unwrap();
        }
        kept
    }

    fn cargo(&self, target: &Path) -> Program {
        let mut cargo = Program::tool(env!("CARGO"))
            .args(["build", "--message-format=json-render-diagnostics"])
            .args([Path::new("--target-dir"), target])
            .args(&self.arguments)
            .current_dir(repository())
            .timeout(Duration::from_secs(1800));
        if let Some(triple) = option_env!("CROSS_TRIPLE") {
            cargo = cargo.args(["--target", triple]);
        }
        for (variable, value) in &self.variables {
            cargo = cargo.env(variable, value);
        }
        cargo
    }
}

fn lock(path: &Path) -> File {
    let file = File::create(path).unwrap();
    // SAFETY: the descriptor is open.
    let result = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX) };
    assert_eq!(result, 0, "cannot lock {}", path.display());
    file
}

/// What was asked for depends on everything else, so cargo reports it last.
fn last_product(messages: &str) -> PathBuf {
    let artifact = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .rfind(|message| message["reason"] == "compiler-artifact")
        .expect("cargo built something");
    let files = artifact["filenames"].as_array().unwrap();
    let mut files = files.iter().filter_map(Value::as_str);
    let is_for_c = |file: &&str| file.ends_with(DLL_SUFFIX) || file.ends_with(".a");
    let product = artifact["executable"].as_str().or(files.find(is_for_c));
    product.expect("a program or a library for C").into()
}
