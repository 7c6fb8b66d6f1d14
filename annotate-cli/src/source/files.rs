//! From the paths that the user gives to the files that are read.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;
use walkdir::WalkDir;

pub(super) struct SourceFile {
    /// As the user gave it.
    pub(super) path: PathBuf,
    /// Whether it was found in a folder, and not named.
    pub(super) is_from_folder: bool,
    /// A file may be read twice. One that is still being written is read up to here each time.
    pub(super) size: u64,
    /// A copy of what a pipe gave.
    copy: Option<TempPath>,
}

impl SourceFile {
    pub(super) fn open(&self) -> io::Result<impl Read> {
        Ok(File::open(self.copy.as_deref().unwrap_or(&self.path))?.take(self.size))
    }

    /// Whether it is a flame graph or a CSV of ranges that lies in a folder of traces.
    pub(super) fn is_earlier_output(&self) -> bool {
        let mut start = [0; 13];
        self.is_from_folder
            && self
                .open()
                .and_then(|mut file| file.read_exact(&mut start))
                .is_ok()
            && (start.starts_with(b"<?xml") || start == *b"process,rank,")
    }
}

/// A file that is reached twice counts once.
pub(super) fn find(paths: &[PathBuf]) -> Result<Vec<SourceFile>> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        add(path, &mut files).with_context(|| path.display().to_string())?;
    }
    files.retain(|file| file.copy.is_some() || seen.insert(fs::canonicalize(&file.path).ok()));
    Ok(files)
}

fn add(path: &Path, files: &mut Vec<SourceFile>) -> Result<()> {
    if path == Path::new("-") {
        files.push(copy_of(path, io::stdin())?);
        return Ok(());
    }
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() && !metadata.is_dir() {
        files.push(copy_of(path, File::open(path)?)?);
        return Ok(());
    }
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry)) {
        let entry = match entry.map_err(io::Error::from) {
            // A link that leads nowhere, or a file that has just been removed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entry => entry?,
        };
        if entry.file_type().is_file() {
            files.push(SourceFile {
                is_from_folder: entry.depth() > 0,
                size: entry.metadata()?.len(),
                path: entry.into_path(),
                copy: None,
            });
        }
    }
    Ok(())
}

fn copy_of(path: &Path, mut pipe: impl Read) -> Result<SourceFile> {
    let mut copy = tempfile::NamedTempFile::new()?;
    Ok(SourceFile {
        path: path.to_owned(),
        is_from_folder: false,
        size: io::copy(&mut pipe, &mut copy)?,
        copy: Some(copy.into_temp_path()),
    })
}
