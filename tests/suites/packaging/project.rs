//! A new project, outside the checkout.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use annotate_tests::{Build, Scratch};

use crate::origin::Origin;

pub(crate) struct Project {
    folder: Scratch,
    origin: Origin,
}

impl Project {
    pub(crate) fn new(name: &str, origin: Origin) -> Self {
        let folder = Scratch::new();
        Self { folder, origin }
            .manifest(&format!("[package]\nname = '{name}'\nedition = '2024'"))
            .manifest("[lints.rust]\nwarnings = 'deny'")
            .manifest(&origin.patch())
    }

    pub(crate) fn depending_on_annotate_as(self, name: &str) -> Self {
        let key = self.origin.key();
        self.manifest(&format!(
            "[dependencies.{name}]\npackage = 'annotate-core'\n{key}"
        ))
    }

    /// Adds tables to the manifest.
    pub(crate) fn manifest(self, tables: &str) -> Self {
        let path = self.folder.join("Cargo.toml");
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        writeln!(file, "{tables}").unwrap();
        self
    }

    pub(crate) fn file(self, path: impl AsRef<Path>, text: &str) -> Self {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn build(&self) -> Build {
        Build::manifest(self.folder.join("Cargo.toml"))
    }
}
