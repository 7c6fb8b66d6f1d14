//! A file that appears whole or not at all, and never in place of an input.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use annotate_trace::file_kind::is_gzip;
use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use same_file::Handle;
use tempfile::NamedTempFile;

use super::nameless::{self, append};
use crate::source::{Source, Sources};

const BUFFER_BYTES: usize = 1 << 16;

pub(in crate::commands) struct OutputFile {
    /// As the user gave it.
    pub(super) path: PathBuf,
    /// With links followed.
    target: PathBuf,
    /// It has no name, so that nothing is left of it however the command ends.
    draft: File,
}

impl OutputFile {
    pub(super) fn create<'a>(
        path: &Path,
        mut inputs: impl Iterator<Item = &'a Path>,
    ) -> Result<Self> {
        let shown = path.display();
        if let Ok(existing) = fs::metadata(path) {
            ensure!(existing.is_file(), "{shown} is no regular file");
            let own = Handle::from_path(path).ok();
            let is_same = |input: &Path| match input {
                _ if input == Path::new("-") => own.is_some() && Handle::stdin().ok() == own,
                _ => own.is_some() && input.is_file() && Handle::from_path(input).ok() == own,
            };
            if inputs.any(is_same) {
                bail!("{shown} is one of the inputs, and is never replaced; choose another name");
            }
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let draft = nameless::create(folder_of(&target))
            .with_context(|| format!("cannot write {shown}"))?;
        Ok(Self {
            path: path.to_owned(),
            target,
            draft,
        })
    }

    pub(in crate::commands) fn folder(&self) -> &Path {
        folder_of(&self.target)
    }

    pub(super) fn write_text(&mut self, text: &str) -> Result<()> {
        let mut piece = Piece::new(&self.draft, is_gzip(&self.path));
        piece.write(text.as_bytes());
        self.named(piece.finish())
    }

    /// Has `write` make a piece from each file, on all cores, and adds the pieces in order.
    pub(super) fn write_pieces(
        &mut self,
        sources: &Sources,
        write: impl Fn(&mut Source<'_>, &mut Piece<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let write_piece = |source: &mut Source<'_>| {
            // The first has nothing to wait for.
            let own = (source.index > 0).then(|| tempfile::tempfile_in(self.folder()));
            let own = self.named(own.transpose())?;
            let mut piece = Piece::new(own.as_ref().unwrap_or(&self.draft), is_gzip(&self.path));
            write(source, &mut piece)?;
            self.named(piece.finish())?;
            Ok(own)
        };
        sources.for_each(write_piece, |own| match own {
            Some(own) => self.named(append(&own, &self.draft)),
            None => Ok(()),
        })
    }

    /// Puts the file in its place.
    pub(super) fn complete(self) -> Result<()> {
        let (named, target) = self.named_draft()?;
        self.named(named.persist(target).map(drop).map_err(|it| it.error))
    }

    /// The whole file under a hidden name, and the path beside it that it is meant for.
    pub(in crate::commands) fn named_draft(&self) -> Result<(NamedTempFile, &Path)> {
        let named = self.named(nameless::name(&self.draft, self.folder()))?;
        if let Ok(older) = fs::metadata(&self.target) {
            self.named(named.as_file().set_permissions(older.permissions()))?;
        }
        Ok((named, &self.target))
    }

    fn named<T>(&self, result: io::Result<T>) -> Result<T> {
        result.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// A run of the output's bytes. In a compressed file it is one gzip member.
pub(super) struct Piece<'a> {
    out: Packing<'a>,
    /// A sink cannot fail, so the first error waits here.
    result: io::Result<()>,
}

enum Packing<'a> {
    Plain(BufWriter<&'a File>),
    Gzip(Box<BufWriter<GzEncoder<&'a File>>>),
}

impl<'a> Piece<'a> {
    fn new(file: &'a File, is_gzip: bool) -> Self {
        let out = if is_gzip {
            let encoder = GzEncoder::new(file, Compression::new(3));
            Packing::Gzip(Box::new(BufWriter::with_capacity(BUFFER_BYTES, encoder)))
        } else {
            Packing::Plain(BufWriter::with_capacity(BUFFER_BYTES, file))
        };
        Self {
            out,
            result: Ok(()),
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        if self.result.is_ok() {
            self.result = match &mut self.out {
                Packing::Plain(out) => out.write_all(bytes),
                Packing::Gzip(out) => out.write_all(bytes),
            };
        }
    }

    fn finish(self) -> io::Result<()> {
        self.result?;
        match self.out {
            Packing::Plain(mut out) => out.flush(),
            Packing::Gzip(out) => out.into_inner()?.finish().map(drop),
        }
    }
}
