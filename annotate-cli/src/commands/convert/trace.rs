//! Writes all processes as one trace.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use annotate_trace::file_kind::is_protobuf_trace;
use annotate_trace::filter::ThreadLanes;
use annotate_trace::format::{self, Format, Lanes, LeftOut};
use annotate_trace::forward_events;
use annotate_trace::model::{EventSink, ThreadInfo, TraceEvent};
use anyhow::Result;

use super::drawn::Drawn;
use super::output_file::{OutputFile, Piece};
use crate::analysis::layout::{Layout, Planner};
use crate::analysis::ranges::Ranges;
use crate::source::{
    Extent, Process, Recording, Sample, Source, Sources, StackWriter, Stacks, Stop, TraceSink,
};

/// Perfetto reads JSON's microseconds as floats, which keep nanoseconds up to about here.
const LATEST_JSON_TIME: u64 = 100 * 24 * 3600 * 1_000_000_000;
/// An event has so few bytes that moving them alone would cost more than making them.
const EVENTS_PER_WRITE: u64 = 256;

/// Returns what the trace cannot show.
pub(super) fn write(
    sources: &Sources,
    lanes: Lanes,
    output: &mut OutputFile,
) -> Result<Option<String>> {
    let mut plans = sources.map(plan)?;
    let (path, left_out) = (output.path.clone(), sources.selection.left_out());
    set_headings(&mut plans, sources, is_protobuf_trace(&path));
    output.write_pieces(sources, |source, piece| {
        source.read_again(&mut Writer {
            path: &path,
            lanes,
            left_out: &left_out,
            is_excerpt: sources.selection.is_excerpt(),
            plans: plans[source.index].iter(),
            follows_another: plans[..source.index].iter().any(|own| !own.is_empty()),
            process: None,
            piece,
        })
    })?;
    if !is_protobuf_trace(&path) {
        output.write_text("\n]\n")?;
    }
    let has_wall_clock = |(_, process, extent): (_, &Process, &Extent)| {
        process.wall_offset.is_some()
            || extent
                .times
                .is_some_and(|(first, _)| first > 100 * LATEST_JSON_TIME)
    };
    let clocks = HashSet::<_>::from_iter(
        sources
            .processes()
            .filter(|it| it.2.events > 0)
            .map(has_wall_clock),
    );
    Ok((clocks.len() > 1).then(|| {
        "some traces do not say when they began, and are drawn years before the others".to_owned()
    }))
}

/// What must be known of a process before its first event is written.
struct Plan {
    process: Process,
    /// No event comes before it. `None` if there are none.
    first: Option<u64>,
    layout: Layout,
    stacks: Arc<Stacks>,
}

/// One for each of the file's processes. Unless the file is flat, this takes a read of its own.
fn plan(source: &mut Source<'_>) -> Result<Vec<Plan>> {
    if let Some(processes) = source.flat_processes() {
        let plans = processes.into_iter().map(|(process, first)| Plan {
            process,
            first: Some(first),
            layout: Layout::default(),
            stacks: Arc::default(),
        });
        return Ok(plans.collect());
    }
    let planner = source.read(|| Ranges::new(Planner::default()))?.sink;
    let processes = source.processes().zip(planner.layouts);
    let plans = processes.map(|((process, extent), layout)| Plan {
        process: process.clone(),
        first: extent.times.map(|(first, _)| first),
        layout,
        stacks: Arc::clone(&extent.stacks),
    });
    Ok(plans.collect())
}

/// Makes the `info` of each process what the trace is to say of it.
fn set_headings(plans: &mut [Vec<Plan>], sources: &Sources, is_protobuf: bool) {
    let all = || plans.iter().flatten();
    let start = all().filter_map(|plan| plan.first).min().unwrap_or(0);
    // JSON has one clock for all. It is the first process's own, if that will do.
    let offsets = all().filter_map(|plan| plan.process.wall_offset);
    let fits = |offset: &u64| {
        start
            .checked_sub(*offset)
            .is_some_and(|time| time < LATEST_JSON_TIME)
    };
    let json_offset = offsets.chain([0]).find(fits).unwrap_or(start);
    let (mut pids, mut times) = (HashSet::new(), HashSet::new());
    for Plan { process, first, .. } in plans.iter_mut().flatten() {
        let (info, first) = (&mut process.info, first.unwrap_or(start));
        info.began_wall = first.max(sources.window_from().min(i64::MAX as u64));
        // Perfetto tells processes apart by the times at which they began, and in JSON by their ids.
        while !times.insert((info.pid, info.began_wall)) && info.began_wall > 0 {
            info.began_wall -= 1;
        }
        while !is_protobuf && !pids.insert(info.pid) {
            const ABOVE_REAL_PIDS: u32 = 1 << 22;
            info.pid = ABOVE_REAL_PIDS + info.pid.wrapping_add(pids.len() as u32) % (1 << 30);
        }
        let own_offset = process
            .wall_offset
            .filter(|&offset| offset <= first)
            .unwrap_or(0);
        let offset = if is_protobuf { own_offset } else { json_offset };
        info.began_monotonic = info.began_wall.wrapping_sub(offset);
    }
}

/// Writes the processes of one file.
struct Writer<'a, 'b> {
    path: &'a Path,
    lanes: Lanes,
    /// What the command line leaves out.
    left_out: &'a [String],
    is_excerpt: bool,
    plans: std::slice::Iter<'a, Plan>,
    /// Whether the trace has a process before the next.
    follows_another: bool,
    process: Option<ProcessWriter<'a>>,
    piece: &'a mut Piece<'b>,
}

struct ProcessWriter<'a> {
    drawn: Drawn<'a>,
    thread_lanes: Option<ThreadLanes>,
    format: Box<dyn Format>,
    events: u64,
    stacks: (&'a Stacks, StackWriter),
}

impl Writer<'_, '_> {
    fn send(&mut self, event: impl FnOnce(&mut dyn EventSink)) {
        let Some(ProcessWriter {
            drawn,
            thread_lanes,
            format,
            events,
            ..
        }) = &mut self.process
        else {
            return;
        };
        match thread_lanes {
            Some(lanes) => event(&mut drawn.before(&mut lanes.before(&mut **format))),
            None => event(&mut drawn.before(&mut **format)),
        }
        *events += 1;
        if events.is_multiple_of(EVENTS_PER_WRITE) {
            self.piece.write(format.output());
            format.output().clear();
        }
    }
}

impl TraceSink for Writer<'_, '_> {
    fn begin_process(&mut self, process: &Process) {
        let Some(plan) = self.plans.next() else {
            return;
        };
        let info = &plan.process.info;
        let remark = match self.is_excerpt {
            true => Recording::Excerpt.remark(),
            false => process.recording.remark(),
        };
        let remarks = remark
            .into_iter()
            .chain(process.stop.as_ref().map(Stop::remark));
        let remark = remarks.reduce(|first, second| format!("{first} {second}"));
        let mut format = format::for_path(self.path, info, self.lanes, remark.as_deref());
        // In JSON all processes share the first one's array.
        if let Some(opening @ b'[') = format.output().first_mut().filter(|_| self.follows_another) {
            *opening = b',';
        }
        self.follows_another = true;
        self.process = Some(ProcessWriter {
            drawn: Drawn::new(
                &plan.layout,
                info.began_wall.wrapping_sub(info.began_monotonic),
            ),
            thread_lanes: (self.lanes == Lanes::Thread).then(ThreadLanes::default),
            format,
            events: 0,
            stacks: (&plan.stacks, StackWriter::default()),
        });
    }

    fn end_process(&mut self, _: &Process, extent: &Extent) {
        let Some(ProcessWriter { mut format, .. }) = self.process.take() else {
            return;
        };
        for left_out in extent.left_out.iter().chain(self.left_out) {
            format.note_text(left_out);
        }
        if extent.is_cut_short {
            format.note(LeftOut::AfterCut);
        }
        if is_protobuf_trace(self.path) {
            format.finish();
        }
        self.piece.write(format.output());
    }
}

impl EventSink for Writer<'_, '_> {
    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        let stored = Sample::of(mark)
            .zip(self.process.as_mut())
            .map(|(sample, process)| {
                let (stacks, writer) = &mut process.stacks;
                writer.details(sample, stacks)
            });
        let details = stored.as_ref().or(mark.details);
        self.send(|sink| sink.mark(thread, &TraceEvent { details, ..*mark }));
    }

    forward_events!(
        push, pop, start, end, counter, rename_thread => |this, pass| this.send(pass)
    );
}
