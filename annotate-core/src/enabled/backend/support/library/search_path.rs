//! Where a library that is known by name alone may be loaded from.

use std::path::{Path, PathBuf};
use std::{env, iter};

use crate::enabled::config;

/// What to give the loader, in order, to find one of `names`: on its own path, then in `folders`.
///
/// The loader takes an empty or relative entry of its path to be in the working directory, so it
/// gets a bare name only if it has no such entry. Whole paths follow in any case, since it passes
/// over a library of another architecture without a word.
pub(super) fn candidates(names: &[&Path], folders: &[PathBuf]) -> Vec<PathBuf> {
    let loaders = loaders_folders();
    let mut candidates = Vec::new();
    let is_path_safe = loaders.iter().all(|folder| folder.is_absolute());
    for name in names {
        if is_path_safe && name.file_name() == Some(name.as_os_str()) {
            candidates.push(name.to_path_buf());
        }
    }
    for folder in loaders.iter().chain(folders) {
        for file in names.iter().map(|name| folder.join(name)) {
            if folder.is_absolute() && file.exists() {
                candidates.push(file);
            }
        }
    }
    candidates
}

fn loaders_folders() -> Vec<PathBuf> {
    #[cfg(target_env = "gnu")]
    if let Some(folders) = super::glibc::loaders_folders() {
        return folders;
    }
    config::variable("LD_LIBRARY_PATH").map_or(Vec::new(), |list| env::split_paths(&list).collect())
}

/// The folder `leaf` of the toolkit that `variable` names, and then of each of the default `roots`.
pub(crate) fn toolkit_folders(variable: &str, roots: &[&str], leaf: &str) -> Vec<PathBuf> {
    let named = config::variable(variable).unwrap_or_default();
    let mut folders = Vec::new();
    for root in iter::once(Path::new(&named)).chain(roots.iter().map(Path::new)) {
        let folder = root.join(leaf);
        if root.is_absolute() && !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}
