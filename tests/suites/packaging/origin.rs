//! The places from which a project can get the library. They stand in for the registry and a git
//! host, at fixed paths so that cargo does not keep a copy from every run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use annotate_tests::{Program, repository};

pub(crate) const CRATES: [&str; 5] = [
    "annotate-macros",
    "annotate-trace",
    "annotate-core",
    "annotate-nvtx",
    "annotate-cli",
];

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Packages,
    Git,
}

impl Origin {
    /// The key of a dependency on `annotate-core` that says where it is.
    pub(crate) fn key(self) -> String {
        match self {
            Self::Packages => format!("path = {:?}", unpacked("annotate-core")),
            Self::Git => format!("git = 'file://{}'", GIT.display()),
        }
    }

    /// The arguments with which `cargo install` gets the command from here.
    pub(crate) fn install_arguments(self) -> Vec<String> {
        match self {
            Self::Packages => vec![
                format!("--path={}", unpacked("annotate-cli").display()),
                format!(
                    "--config=patch.crates-io.annotate-trace.path={:?}",
                    unpacked("annotate-trace")
                ),
            ],
            Self::Git => vec![
                format!("--git=file://{}", GIT.display()),
                "annotate-cli".into(),
            ],
        }
    }

    /// What else the manifest needs.
    pub(crate) fn patch(self) -> String {
        match self {
            Self::Packages => ["annotate-macros", "annotate-trace"]
                .map(|name| format!("[patch.crates-io.{name}]\npath = {:?}\n", unpacked(name)))
                .concat(),
            Self::Git => String::new(),
        }
    }
}

/// The contents of a crate's package.
pub(crate) fn unpacked(name: &str) -> PathBuf {
    UNPACKED.join(versioned(name))
}

static UNPACKED: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("packaging");
    Program::tool(env!("CARGO"))
        .args(["package", "--allow-dirty", "--no-verify"])
        .args(CRATES.map(|name| format!("--package={name}")))
        .env("CARGO_TARGET_DIR", &target)
        .current_dir(repository())
        .timeout(Duration::from_secs(600))
        .run();
    let folder = emptied("unpacked");
    // Without it, cargo would take the packages for strays in the workspace around them.
    let members = CRATES.map(versioned);
    let workspace = format!("[workspace]\nresolver = '3'\nmembers = {members:?}");
    fs::write(folder.join("Cargo.toml"), workspace).unwrap();
    for name in members {
        // A package's files all have one old date, which would hide their changes from cargo.
        Program::tool("tar")
            .args(["--extract", "--touch", "--file"])
            .arg(target.join(format!("package/{name}.crate")))
            .current_dir(&folder)
            .run();
    }
    folder
});

/// A repository whose one commit is the working tree, committed or not.
static GIT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = emptied("annotate.git");
    for command in [
        "init",
        "add --all",
        "commit --no-verify --no-gpg-sign -m all",
    ] {
        Program::tool("git")
            .args([
                "-c",
                "user.name=test",
                "-c",
                "user.email=test@example.invalid",
            ])
            .args(command.split(' '))
            .env("GIT_DIR", &folder)
            .env("GIT_WORK_TREE", repository())
            .env_remove("GIT_INDEX_FILE")
            .current_dir(repository())
            .run();
    }
    folder
});

fn versioned(name: &str) -> String {
    format!("{name}-{}", env!("CARGO_PKG_VERSION"))
}

fn emptied(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir(&folder).unwrap();
    folder
}
