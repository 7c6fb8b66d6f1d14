//! Plays one program's rounds as they come, and keeps none.

use annotate_trace::pool::Round;

use super::census::{Census, Hindsight};
use super::playback::Playback;
use crate::source::process::{Extent, Process, TraceSink};

pub(in crate::source) struct Stream {
    pub(in crate::source) process: Process,
    playback: Playback,
    census: Census,
}

impl Stream {
    pub(in crate::source) fn begin(process: Process, sink: &mut dyn TraceSink) -> Self {
        sink.begin_process(&process);
        Self {
            playback: Playback::new(process.wall_offset.unwrap_or(0)),
            census: Census::new(Hindsight::default()),
            process,
        }
    }

    /// `rounds` are as for [`Playback::play`].
    pub(in crate::source) fn play(&mut self, rounds: Vec<Round>, sink: &mut dyn TraceSink) {
        self.playback.play(rounds, &mut self.census.before(sink));
        // Only a second pass could use them.
        self.playback.merge.own_ids.clear();
    }

    /// `time` is when its open ranges were last known to be open, on its monotonic clock.
    pub(in crate::source) fn end(&mut self, time: u64, sink: &mut dyn TraceSink) -> Extent {
        (self.playback).end_program(time, &mut self.census.before(sink));
        let extent = self.census.extent(&self.playback);
        sink.end_process(&self.process, &extent);
        extent
    }

    pub(in crate::source) fn domains(&self) -> impl Iterator<Item = &String> {
        self.playback.merge.catalog.domains.iter()
    }
}
