//! From the paths that the user gives to the files that are read.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use tempfile::TempPath;
use walkdir::WalkDir;

#[cfg(target_os = "linux")]
use super::live::snapshot;
use super::pools::{PoolFile, PoolLog, ProcessLog, Spool};
use crate::present::some_of;

pub(super) struct SourceFile {
    /// As the user gave it.
    pub(super) path: PathBuf,
    /// Whether it was found in a folder, and not named.
    pub(super) is_from_folder: bool,
    /// A file may be read twice. One that is still being written is read up to here each time.
    pub(super) size: u64,
    /// A copy of what a pipe gave.
    copy: Option<TempPath>,
    /// For a flight file or a process: what is read in its place.
    pub(super) logs: Option<Vec<ProcessLog>>,
}

impl SourceFile {
    /// It is named for its process.
    pub(super) fn of_log(log: ProcessLog) -> Self {
        Self {
            path: log.process().label().into(),
            is_from_folder: false,
            size: 0,
            copy: None,
            logs: Some(vec![log]),
        }
    }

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
pub(super) fn find(paths: &[PathBuf], pids: &[u32]) -> Result<Vec<SourceFile>> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        add(path, &mut files).with_context(|| path.display().to_string())?;
    }
    files.retain(|file| file.copy.is_some() || seen.insert(fs::canonicalize(&file.path).ok()));
    let spool = Spool::default();
    read_flight_files(&mut files, &spool)?;
    for pid in IndexSet::<_>::from_iter(pids) {
        let log = snapshot(*pid, &spool).with_context(|| format!("process {pid}"))?;
        files.push(SourceFile::of_log(log));
    }
    let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
    ensure!(!files.is_empty(), "{}: there are no files", some_of(&names));
    Ok(files)
}

/// A process's id, as `pidof` and `ps` print it.
pub(crate) fn parse_pid(text: &str) -> Result<u32, String> {
    match (text.trim().parse(), text.split_whitespace().count()) {
        (Ok(pid @ 1..), _) => Ok(pid),
        (_, 2..) => Err("expected the id of one process".to_owned()),
        _ => Err("expected a process's id, such as `pidof NAME` prints".to_owned()),
    }
}

#[cfg(not(target_os = "linux"))]
fn snapshot(_: u32, _: &Spool) -> Result<ProcessLog> {
    anyhow::bail!("-p is Linux only")
}

/// Each copy of the library has a file of its own. The first file of a process stands for them all.
fn read_flight_files(files: &mut [SourceFile], spool: &Spool) -> Result<()> {
    let read = |file: &SourceFile| {
        let pool = PoolFile::snapshot(file.copy.as_deref().unwrap_or(&file.path), spool);
        pool.with_context(|| file.path.display().to_string())
    };
    let pools: Vec<_> = files.par_iter().map(read).collect::<Result<_>>()?;
    let mut processes: IndexMap<_, (usize, Vec<PoolLog>)> = IndexMap::new();
    for (index, pool) in pools.into_iter().enumerate() {
        let Some(pool) = pool else { continue };
        let (first, others) = processes
            .entry(pool.process_key())
            .or_insert((index, Vec::new()));
        let began = pool.process.began_monotonic;
        ensure!(
            others
                .iter()
                .all(|other| other.process.began_monotonic != began),
            "{} repeats the flight recording in {}, which would count twice",
            files[index].path.display(),
            files[*first].path.display(),
        );
        others.push(pool);
        (files[index].logs, files[index].size) = (Some(Vec::new()), 0);
    }
    for (first, pools) in processes.into_values() {
        files[first].logs = Some(Vec::from_iter(ProcessLog::new(pools)));
    }
    Ok(())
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
                logs: None,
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
        logs: None,
    })
}
