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
use super::rows::{RANGE_COLUMNS, range_cells};
use super::{SourceArguments, page};
use crate::analysis::call_tree;
use crate::analysis::ranges::{Range, RangeSink, Ranges};
use crate::present::{self, FlameGraph, some_of, write_csv_row};
use crate::source::{Process, Sources};

const EXAMPLES: &str = "\
Examples:
  annotate convert traces/ -o job.pftrace                         one timeline, also of killed ranks
  annotate convert app.pftrace --from 2s --to 3s -o part.json.gz  one second, as Chrome JSON
  annotate convert app.pftrace -o app.html                        a report for someone with no tools
  annotate convert app.pftrace -o ranges.csv                      a row for each range
  annotate convert app.pftrace -o app.svg                         a flame graph";

/// Joins, repairs and cuts down traces, or makes a page, a CSV or a flame graph of them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Convert {
    /// The file to write: .pftrace, .json, .csv, .svg, .html or .folded, with .gz to compress it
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
    FoldedStacks,
    Page,
}

impl Kind {
    fn of(path: &Path) -> Result<Self> {
        let unpacked = if is_gzip(path) {
            &path.with_extension("")
        } else {
            path
        };
        let extension = unpacked
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        Ok(match (FileKind::of(path), extension.to_str()) {
            (Some(FileKind::Protobuf | FileKind::Json), _) => Self::Trace,
            (Some(FileKind::Csv), _) => Self::Csv,
            (_, Some("svg")) => Self::FlameGraph,
            (_, Some("folded")) => Self::FoldedStacks,
            (_, Some("html" | "htm")) => Self::Page,
            _ => bail!(
                "{}: expected .pftrace, .json, .csv, .svg, .html or .folded, with or without .gz",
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
            Kind::FlameGraph | Kind::FoldedStacks | Kind::Page => 0,
            _ if is_text && !is_gzip(&self.file.path) => 24,
            _ => 4,
        }
    }

    /// Returns what the file cannot show. `names`, or else those of the sources, go in a title.
    pub(super) fn write(&mut self, sources: &Sources, names: &[PathBuf]) -> Result<Option<String>> {
        match self.kind {
            Kind::Trace => trace::write(sources, self.lanes, &mut self.file),
            Kind::Csv => write_csv(sources, &mut self.file).map(|()| None),
            Kind::Page => (self
                .file
                .write_text(&page::html(sources, title(sources, names))?))
            .map(|()| None),
            Kind::FoldedStacks => {
                let (graph, note) = flame_graph(sources)?;
                self.file.write_text(&graph.folded()).map(|()| note)
            }
            Kind::FlameGraph => {
                let ((graph, note), mut svg) = (flame_graph(sources)?, Vec::new());
                graph.write(&title(sources, names), &mut svg)?;
                self.file.write_text(str::from_utf8(&svg)?).map(|()| note)
            }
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

/// Also returns what it lacks.
fn flame_graph(sources: &Sources) -> Result<(FlameGraph, Option<String>)> {
    let (mut tree, mut graph) = (call_tree::read_all(sources)?, FlameGraph::default());
    tree.add_sampled_functions(&sources.stacks());
    for id in tree.ids().filter(|&id| tree.own_time(id) > 0) {
        // Above the host's own frames, device time would widen them.
        let base = tree[id].step.site.is_device.then_some(DEVICE_SUFFIX.trim());
        graph.add(base.into_iter().chain(tree.path(id)), tree.own_time(id));
    }
    Ok((graph, tree.note()))
}

fn title(sources: &Sources, paths: &[PathBuf]) -> String {
    let paths = match paths {
        [] => Vec::from_iter(sources.paths()),
        _ => paths.iter().map(PathBuf::as_path).collect(),
    };
    let names = paths.iter().map(|path| {
        path.file_name()
            .unwrap_or(path.as_os_str())
            .to_string_lossy()
    });
    some_of(&Vec::from_iter(names))
}
