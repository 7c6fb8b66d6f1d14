//! From the paths that the user gives to the files that are read.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use rayon::prelude::*;
use tempfile::TempPath;
use walkdir::WalkDir;

use super::events::Contents;
#[cfg(target_os = "linux")]
use super::live::snapshots;
use super::pools::{PoolFile, ProcessLog, Spool};
use super::process::key_of;
use crate::present::some_of;

#[derive(Default)]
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
    /// From its first read on. `None` if it is passed over.
    pub(super) contents: OnceLock<Option<Contents>>,
}

impl SourceFile {
    /// It is named for its process.
    pub(super) fn of_log(log: ProcessLog) -> Self {
        Self {
            path: log.process().label().into(),
            logs: Some(vec![log]),
            ..Self::default()
        }
    }

    pub(super) fn open(&self) -> io::Result<impl Read> {
        Ok(File::open(self.place())?.take(self.size))
    }

    /// Where its bytes are.
    fn place(&self) -> &Path {
        self.copy.as_deref().unwrap_or(&self.path)
    }

    /// Whether it is a flame graph, a page, folded stacks or a CSV of ranges that lies in a folder of traces.
    pub(super) fn is_earlier_output(&self) -> bool {
        let mut start = [0; 13];
        if self.is_from_folder && self.path.extension().is_some_and(|it| it == "folded") {
            return true;
        }
        self.is_from_folder
            && self
                .open()
                .and_then(|mut file| file.read_exact(&mut start))
                .is_ok()
            && (start.starts_with(b"<?xml")
                || start == *b"process,rank,"
                || start == *b"<!doctype htm")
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
    files.extend(snapshots(pids, &spool)?.into_iter().map(SourceFile::of_log));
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
fn snapshots(pids: &[u32], _: &Spool) -> Result<Vec<ProcessLog>> {
    ensure!(pids.is_empty(), "-p is Linux only");
    Ok(Vec::new())
}

/// Each copy of the library has a file of its own. The first file of a process stands for them all.
fn read_flight_files(files: &mut [SourceFile], spool: &Spool) -> Result<()> {
    let name = |index: usize| files[index].path.display().to_string();
    let read_header =
        |index: usize| PoolFile::header(files[index].place()).with_context(|| name(index));
    let headers: Vec<_> =
        ((0..files.len()).into_par_iter().map(read_header)).collect::<Result<_>>()?;
    let mut processes: IndexMap<_, IndexMap<u64, usize>> = IndexMap::new();
    for (index, header) in headers.iter().enumerate() {
        let Some(header) = header else { continue };
        let pools = processes.entry(key_of(&header.process)).or_default();
        if let Some(other) = pools.insert(header.process.began_monotonic, index) {
            let (name, other) = (name(index), name(other));
            bail!("{name} repeats the flight recording in {other}, which would count twice");
        }
    }
    let processes = Vec::from_iter(processes.into_values());
    let read_pool =
        |&index: &usize| PoolFile::snapshot(files[index].place()).with_context(|| name(index));
    let read_process = |pools: &IndexMap<u64, usize>| {
        let snapshots = pools.values().map(read_pool).collect::<Result<_>>()?;
        Ok(ProcessLog::of_snapshots(snapshots, spool))
    };
    let logs: Vec<_> = processes
        .par_iter()
        .map(read_process)
        .collect::<Result<_>>()?;
    for (pools, mut log) in processes.into_iter().zip(logs) {
        for index in pools.into_values() {
            (files[index].logs, files[index].size) = (Some(Vec::from_iter(log.take())), 0);
        }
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
                ..SourceFile::default()
            });
        }
    }
    Ok(())
}

fn copy_of(path: &Path, mut pipe: impl Read) -> Result<SourceFile> {
    let mut copy = tempfile::NamedTempFile::new()?;
    Ok(SourceFile {
        path: path.to_owned(),
        size: io::copy(&mut pipe, &mut copy)?,
        copy: Some(copy.into_temp_path()),
        ..SourceFile::default()
    })
}
