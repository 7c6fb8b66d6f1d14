//! A user's package outside the workspace, with its own editions, features and lints.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use annotate_tests::{Program, repository};

/// The options of a dependency that is configured as these tests are.
pub(crate) const FEATURES: &str = if cfg!(feature = "disable") {
    r#"features = ["disable"]"#
} else {
    "features = []"
};

pub(crate) struct Package(PathBuf);

impl Package {
    /// `options` go in the dependency on the library, and `rest` follows that line in the manifest.
    ///
    /// The folder is the same in every run, so only what has changed is built again.
    pub(crate) fn new(name: &str, options: &str, rest: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let library = repository().join("annotate-core");
        let manifest = format!(
            "[workspace]\n\
             [package]\nname = {name:?}\nedition = \"2024\"\n\
             [profile.dev]\ndebug = false\nincremental = false\n\
             [dependencies]\nannotate-core = {{ path = {library:?}, {options} }}\n{rest}"
        );
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::copy(repository().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        Self(folder)
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub(crate) fn cargo(&self, command: &str) -> Program {
        let target = option_env!("CROSS_TRIPLE").map(|triple| format!("--target={triple}"));
        Program::tool(env!("CARGO"))
            .args([
                command,
                "--quiet",
                "--target-dir",
                env!("NESTED_TARGET_DIR"),
            ])
            .args(target)
            .current_dir(&self.0)
            .timeout(Duration::from_secs(1800))
    }
}

/// Where cargo leaves a package's binary.
pub(crate) fn executable(profile: &str, name: &str) -> PathBuf {
    let triple = option_env!("CROSS_TRIPLE").unwrap_or_default();
    [env!("NESTED_TARGET_DIR"), triple, profile, name]
        .iter()
        .collect()
}
