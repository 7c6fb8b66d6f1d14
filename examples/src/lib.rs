//! What the example programs share: the files that the user names, errors about them, and faults to find.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::LazyLock;

use annotate::annotate;

/// The files among `roots`, and those in the folders among them, sorted.
///
/// With no roots, they are this repository's own sources. Inside a folder, `target`, hidden names
/// and links are passed over.
#[annotate(domain = "io", category = "search")]
pub fn find_files(roots: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if roots.is_empty() {
        let examples = Path::new(env!("CARGO_MANIFEST_DIR"));
        walk(examples.parent().unwrap_or(examples), &mut files)?;
    }
    for root in roots {
        if fs::metadata(root).map_err(naming(root))?.is_dir() {
            walk(root, &mut files)?;
        } else {
            files.push(root.clone());
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

#[annotate(domain = "io", category = "search")]
fn walk(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder).map_err(naming(folder))? {
        let entry = entry.map_err(naming(folder))?;
        let (name, path) = (entry.file_name(), entry.path());
        let kind = entry.file_type().map_err(naming(&path))?;
        if name.as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if kind.is_file() {
            files.push(path);
        } else if kind.is_dir() && name != "target" {
            walk(&path, files)?;
        }
    }
    Ok(())
}

/// Whether the variable `PLANT` names this fault, for the `annotate` command to find.
pub fn is_planted(fault: &str) -> bool {
    static PLANTED: LazyLock<String> = LazyLock::new(|| std::env::var("PLANT").unwrap_or_default());
    *PLANTED == fault
}

/// Makes an error say which path it is about.
pub fn naming(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// A path as short as it can be shown: from the working directory, if it is inside.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(path);
    path.display().to_string().replace(char::is_control, "?")
}

/// The exit status for a program's result. An error gets one line, unless the reader has left.
pub fn exit_code(program: &str, result: io::Result<()>) -> ExitCode {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("{program}: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
