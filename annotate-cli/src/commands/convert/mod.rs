//! `annotate convert`: joins, repairs and cuts down.

mod drawn;
mod nameless;
mod output_file;
mod trace;

use std::path::{Path, PathBuf};

use annotate_trace::device::DEVICE_SUFFIX;
use annotate_trace::file_kind::{FileKind, is_gzip};
use annotate_trace::format::Lanes;
use anyhow::{Result, bail, ensure};

use self::output_file::{OutputFile, Piece};
use super::SourceArguments;
use super::rows::{RANGE_COLUMNS, range_cells};
use crate::analysis::call_tree;
use crate::analysis::ranges::{Range, RangeSink, Ranges};
use crate::present::{self, FlameGraph, some_of, write_csv_row};
use crate::source::{Process, Sources};

const EXAMPLES: &str = "\
Examples:
  annotate convert traces/ -o job.pftrace                         one timeline, also of killed ranks
  annotate convert app.pftrace --from 2s --to 3s -o part.json.gz  one second, as Chrome JSON
  annotate convert app.pftrace -o ranges.csv                      a row for each range
  annotate convert app.pftrace -o app.svg                         a flame graph";

/// Joins, repairs and cuts down traces, or makes a CSV or a flame graph of them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Convert {
    /// The file to write: .pftrace, .json, .csv or .svg, with .gz to compress it
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// In a trace, a lane for each `domain` of a thread, or one for each `thread`
    #[arg(long, value_parser = Lanes::parse)]
    lanes: Option<Lanes>,
    #[command(flatten)]
    source: SourceArguments,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Trace,
    Csv,
    FlameGraph,
}

impl Kind {
    fn of(path: &Path) -> Result<Self> {
        let unpacked = if is_gzip(path) {
            &path.with_extension("")
        } else {
            path
        };
        Ok(match FileKind::of(path) {
            Some(FileKind::Protobuf | FileKind::Json) => Self::Trace,
            Some(FileKind::Csv) => Self::Csv,
            _ if unpacked
                .extension()
                .is_some_and(|it| it.eq_ignore_ascii_case("svg")) =>
            {
                Self::FlameGraph
            }
            _ => bail!(
                "{}: expected .pftrace, .json, .csv or .svg, with or without .gz",
                path.display()
            ),
        })
    }
}

impl Convert {
    pub(super) fn run(self) -> Result<()> {
        let sources = self.source.traces()?;
        let mut output = Output::create(&self.output, self.lanes, sources.paths())?;
        let notes = output.write(&sources, &self.source.paths)?;
        output.file.complete()?;
        sources
            .notes()
            .into_iter()
            .chain(notes)
            .for_each(present::message);
        Ok(())
    }
}

/// A file of any of the kinds, on its way.
pub(super) struct Output {
    kind: Kind,
    lanes: Lanes,
    pub(super) file: OutputFile,
}

impl Output {
    pub(super) fn create<'a>(
        path: &Path,
        lanes: Option<Lanes>,
        inputs: impl Iterator<Item = &'a Path>,
    ) -> Result<Self> {
        let kind = Kind::of(path)?;
        ensure!(
            lanes.is_none() || kind == Kind::Trace,
            "--lanes is for a .pftrace or .json output"
        );
        Ok(Self {
            kind,
            lanes: lanes.unwrap_or_default(),
            file: OutputFile::create(path, inputs)?,
        })
    }

    #[cfg(target_os = "linux")]
    pub(super) fn is_trace(&self) -> bool {
        self.kind == Kind::Trace
    }

    /// About the most disk that writing it takes, with its pieces, for each byte of the spool.
    #[cfg(target_os = "linux")]
    pub(super) fn bytes_per_recorded_byte(&self) -> u64 {
        let is_text = FileKind::of(&self.file.path) != Some(FileKind::Protobuf);
        match self.kind {
            Kind::FlameGraph => 0,
            _ if is_text && !is_gzip(&self.file.path) => 24,
            _ => 4,
        }
    }

    /// Returns what the file cannot show. `names`, or else those of the sources, go in a flame graph's title.
    pub(super) fn write(&mut self, sources: &Sources, names: &[PathBuf]) -> Result<Option<String>> {
        match self.kind {
            Kind::Trace => trace::write(sources, self.lanes, &mut self.file),
            Kind::Csv => write_csv(sources, &mut self.file).map(|()| None),
            Kind::FlameGraph => write_flame_graph(sources, names, &mut self.file),
        }
    }
}

fn write_csv(sources: &Sources, output: &mut OutputFile) -> Result<()> {
    sources.survey()?;
    let start = sources.start();
    output.write_text(&(RANGE_COLUMNS.join(",") + "\n"))?;
    output.write_pieces(sources, |source, piece| {
        let rows = CsvRows {
            piece,
            start,
            process: Process::default(),
            line: String::new(),
        };
        source.read_again(&mut Ranges::new(rows))
    })
}

struct CsvRows<'a, 'b> {
    piece: &'a mut Piece<'b>,
    start: u64,
    process: Process,
    line: String,
}

impl RangeSink for CsvRows<'_, '_> {
    type State = ();

    fn begin_process(&mut self, process: &Process) {
        self.process = process.clone();
    }

    fn end(&mut self, range: Range, (): ()) {
        self.line.clear();
        write_csv_row(
            &mut self.line,
            &range_cells(&self.process, &range, self.start),
        );
        self.piece.write(self.line.as_bytes());
    }
}

/// Returns what the graph lacks.
fn write_flame_graph(
    sources: &Sources,
    paths: &[PathBuf],
    output: &mut OutputFile,
) -> Result<Option<String>> {
    let (tree, mut graph) = (call_tree::read_all(sources)?, FlameGraph::default());
    for id in tree.ids().filter(|&id| tree.own_time(id) > 0) {
        // Above the host's own frames, device time would widen them.
        let base = tree[id].step.site.is_device.then_some(DEVICE_SUFFIX.trim());
        graph.add(base.into_iter().chain(tree.path(id)), tree.own_time(id));
    }
    let paths = match paths {
        [] => Vec::from_iter(sources.paths()),
        _ => paths.iter().map(PathBuf::as_path).collect(),
    };
    let names = paths.iter().map(|path| {
        path.file_name()
            .unwrap_or(path.as_os_str())
            .to_string_lossy()
    });
    let mut svg = Vec::new();
    graph.write(&some_of(&Vec::from_iter(names)), &mut svg)?;
    output.write_text(str::from_utf8(&svg)?)?;
    Ok(tree.note())
}
