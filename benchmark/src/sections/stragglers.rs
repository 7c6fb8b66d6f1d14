//! How the time and memory of `annotate report --by process` grow with a job's ranks and steps.

use std::fs;
use std::path::Path;

use annotate_tests::Scratch;
use annotate_trace::encoder::{Encoder, TraceOptions};
use annotate_trace::model::{
    DomainId, EventId, EventSink, LabelId, LabelInfo, ProcessInfo, RangeEnd, ThreadInfo, TraceEvent,
};

use super::command::Command;
use crate::report::Report;
use crate::size::Size;

/// More than there are batches, so that the shorter job already fills them.
pub(super) const STEPS: u64 = 300;
const LATE_RANK: u64 = 7;
const MS: u64 = 1_000_000;

pub fn run(report: &mut Report, size: Size) {
    let command = Command::build();
    let cases = [(100, STEPS), (1000, STEPS), (1000, 10 * STEPS)];
    let jobs = cases.map(|(ranks, steps)| {
        let scratch = Scratch::new();
        (0..ranks).for_each(|rank| write_rank(scratch.path(), rank, steps));
        scratch
    });
    let figures = size.medians(3, &jobs, |job| {
        let (outcome, figures) = command.measure(&["report", "--by=process"], job.path());
        let verdict = format!("rank {LATE_RANK} is behind");
        assert!(outcome.stdout.contains(&verdict), "{outcome}");
        figures
    });
    report.heading("A job with one late rank: processor time and peak memory");
    for ((ranks, steps), [seconds, mib]) in cases.iter().zip(figures) {
        report.row(
            format_args!("{ranks} ranks, {steps} steps"),
            format_args!("{seconds:6.2} s {mib:5.1} MiB"),
        );
    }
    let [[few, _], [many, short], [_, long]] = figures;
    report.target(
        "ten times the ranks in at most 12 times the time",
        many <= 12.0 * few,
    );
    report.target("ten times the steps within 2 MiB", long < short + 2.0);
}

/// Each step of 100 ms is work, and then a barrier.
pub(super) fn write_rank(folder: &Path, rank: u64, steps: u64) {
    let path = folder.join(format!("{rank}.pftrace"));
    let process = ProcessInfo {
        pid: 1000 + rank as u32,
        title: format!("job (rank {rank} on node{rank})"),
        host: format!("node{rank}"),
        ..ProcessInfo::default()
    };
    let mut encoder = Encoder::new(&path, &process, TraceOptions::default());
    let thread = ThreadInfo {
        serial: 1,
        tid: process.pid.into(),
        ..ThreadInfo::default()
    };
    let labels = [(0, "work"), (1, "exchange")].map(|(id, name)| LabelInfo {
        id: LabelId(id),
        domain: DomainId(0),
        domain_name: "job".to_owned(),
        name: Some(name.to_owned()),
        category: None,
        source: None,
        is_poll: false,
    });
    for step in 0..steps {
        let start = (1 + step) * 100 * MS;
        let jitter = (step * 7919 + rank * 104_729) % 1000 * MS / 200;
        let arrival = start + jitter + if rank == LATE_RANK { 90 } else { 50 } * MS;
        let times = [start, arrival, start + 99 * MS];
        for (at, label) in labels.iter().enumerate() {
            let id = EventId(2 * step + at as u64);
            let event = TraceEvent {
                id,
                label,
                dynamic_name: "",
                payload: None,
                time: times[at],
                details: None,
                is_long: false,
            };
            let end = RangeEnd::at(id, times[at + 1]);
            encoder.push(&thread, &event);
            encoder.pop(&thread, label.domain, end);
        }
    }
    encoder.finish();
    let mut bytes = Vec::new();
    encoder.take(|rest| bytes.append(rest));
    fs::write(path, bytes).unwrap();
}
