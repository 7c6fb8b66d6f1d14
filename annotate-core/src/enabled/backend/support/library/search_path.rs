//! Where a library that is known by name alone may be loaded from.

use std::env;
use std::path::{Path, PathBuf};

use crate::enabled::config;

/// What to give the loader, in order, to find one of `names`: on its own path, then in `folders`.
///
/// The loader takes an empty or relative entry of its path to be in the working directory, so it
/// gets a bare name only if it has no such entry. Whole paths follow in any case, since it passes
/// over a library of another architecture without a word.
pub(super) fn candidates(names: &[&Path], folders: &[PathBuf]) -> Vec<PathBuf> {
    let loaders = loaders_folders();
    let mut candidates = Vec::new();
    if loaders.iter().all(|folder| folder.is_absolute()) {
        let bare = names
            .iter()
            .filter(|name| name.file_name() == Some(name.as_os_str()));
        candidates.extend(bare.map(PathBuf::from));
    }
    let files = (loaders.iter().chain(folders))
        .filter(|folder| folder.is_absolute())
        .flat_map(|folder| names.iter().map(|name| folder.join(name)));
    candidates.extend(files.filter(|file| file.exists()));
    candidates
}

fn loaders_folders() -> Vec<PathBuf> {
    #[cfg(target_env = "gnu")]
    if let Some(folders) = super::glibc::loaders_folders() {
        return folders;
    }
    let list = config::variable("LD_LIBRARY_PATH");
    list.iter().flat_map(env::split_paths).collect()
}

/// The folder `leaf` of the toolkit that `variable` names, and then of each of the default `roots`.
pub(crate) fn toolkit_folders(variable: &str, roots: &[&str], leaf: &str) -> Vec<PathBuf> {
    let named = config::variable(variable).map(PathBuf::from);
    let mut folders: Vec<_> = (named
        .as_deref()
        .into_iter()
        .chain(roots.iter().map(Path::new)))
    .filter(|root| root.is_absolute())
    .map(|root| root.join(leaf))
    .collect();
    folders.dedup();
    folders
}
