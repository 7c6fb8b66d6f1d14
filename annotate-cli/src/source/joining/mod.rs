//! Makes one process of all the *parts* that files hold of it: those of several copies of the library,
//! of profiling windows, or of another profiler beside us.
//!
//! Such parts are read into the spool once. The process is played from there, in the place of the part
//! that says most of it, and its other parts are passed over.
//!
//! ```text
//! parts ──▶ identity ──▶ tracks, in the spool ──▶ interleave ──▶ merge
//! ```

mod identity;
mod interleave;
mod tally;
mod track;

use std::io;
use std::sync::OnceLock;

use annotate_trace::forward_events;
use annotate_trace::model::EventSink;
use anyhow::{Context, Result};
use foldhash::HashMap;
use rayon::prelude::*;

use self::identity::{Doubt, Part};
use self::interleave::Share;
use self::track::{Timing, TrackWriter, Tracks};
use super::events::Contents;
use super::pools::Spool;
use super::process::{Extent, Process, TraceSink};
use super::recording::Recording;

/// A file's index, and the place of a process among those of that file.
type Address = (usize, usize);

#[derive(Default)]
pub(super) struct Joins {
    /// By the index of each file that has a part: the fate of each of its processes.
    files: HashMap<usize, Vec<Fate>>,
    doubts: HashMap<Address, Doubt>,
}

enum Fate {
    /// It is a whole process.
    Alone,
    /// The process is played in its place.
    Home(Box<Joined>),
    /// The process is played elsewhere.
    Away,
}

struct Joined {
    process: Process,
    shares: Vec<Share>,
    extent: Extent,
    /// From its first play on: the same, with what joining has left out.
    played_extent: OnceLock<Extent>,
}

impl Joins {
    /// `read` gives all events of a file to a sink.
    pub(super) fn find<'a>(
        files: impl Iterator<Item = (usize, &'a Contents)>,
        joins_windows: bool,
        read: impl Fn(usize, &mut dyn TraceSink) -> Result<()> + Sync,
    ) -> Result<Self> {
        let (mut addresses, mut parts, mut counts) = (Vec::new(), Vec::new(), HashMap::default());
        for (file, contents) in files {
            counts.insert(file, contents.processes.len());
            for (place, (process, extent)) in contents.processes.iter().enumerate() {
                addresses.push((file, place));
                parts.push(Part {
                    process,
                    extent,
                    domains: &contents.domains,
                });
            }
        }
        let grouping = identity::group(&parts, joins_windows);
        let mut joins = Self::default();
        let doubts = grouping.doubts.iter();
        joins.doubts = HashMap::from_iter(doubts.map(|&(at, doubt)| (addresses[at], doubt)));
        for &at in grouping.processes.iter().flatten() {
            let (file, place) = addresses[at];
            let all_alone = || Vec::from_iter((0..counts[&file]).map(|_| Fate::Alone));
            joins.files.entry(file).or_insert_with(all_alone)[place] = Fate::Away;
        }
        let mut stored = joins.store(read)?;
        for members in &grouping.processes {
            let tracks = members.iter().map(|&at| stored.remove(&addresses[at]));
            let tracks =
                (tracks.collect::<Option<_>>()).context("a file has changed as it was read")?;
            let joined = Joined::new(&Vec::from_iter(members.iter().map(|&at| parts[at])), tracks);
            let (file, place) = addresses[members[0]];
            joins.files.entry(file).or_default()[place] = Fate::Home(Box::new(joined));
        }
        Ok(joins)
    }

    fn store(
        &self,
        read: impl Fn(usize, &mut dyn TraceSink) -> Result<()> + Sync,
    ) -> Result<HashMap<Address, Tracks>> {
        let spool = Spool::default();
        let store_file = |(&file, fates): (&usize, &Vec<Fate>)| {
            let mut storing = Storing {
                spool: &spool,
                fates,
                place: 0,
                writer: None,
                stored: Vec::new(),
            };
            read(file, &mut storing)?;
            let stored = storing.stored.into_iter();
            let stored = stored.map(|(place, tracks)| Ok(((file, place), tracks?)));
            (stored.collect::<io::Result<Vec<_>>>())
                .context("the temporary file for joining a process's files: set TMPDIR")
        };
        let files = Vec::from_iter(&self.files).into_par_iter().with_max_len(1);
        let stored: Vec<_> = files.map(store_file).collect::<Result<_>>()?;
        Ok(stored.into_iter().flatten().collect())
    }

    /// Whether the file gives other events than it holds.
    pub(super) fn changes(&self, file: usize) -> bool {
        self.files.contains_key(&file)
    }

    /// What a file gives in the place of one of its processes.
    pub(super) fn process<'a>(
        &'a self,
        (file, place): Address,
        (process, extent): &'a (Process, Extent),
    ) -> Option<(&'a Process, &'a Extent)> {
        match self.files.get(&file).map(|fates| &fates[place]) {
            None | Some(Fate::Alone) => Some((process, extent)),
            Some(Fate::Home(it)) => {
                Some((&it.process, it.played_extent.get().unwrap_or(&it.extent)))
            }
            Some(Fate::Away) => None,
        }
    }

    /// Why a part was not joined, and what joining has left out of the process that is given with it.
    pub(super) fn notes(&self, address: Address) -> Vec<(&str, Option<&Process>)> {
        let mut notes = Vec::from_iter(self.doubts.get(&address).map(|it| (it.0, None)));
        if let Some(Fate::Home(joined)) = self.files.get(&address.0).map(|it| &it[address.1])
            && let Some(played) = joined.played_extent.get()
        {
            let own = &played.left_out[joined.extent.left_out.len()..];
            notes.extend(own.iter().map(|it| (&**it, Some(&joined.process))));
        }
        notes
    }

    /// Gives `sink` the processes that belong to a file. `read` gives the file's own events.
    pub(super) fn read(
        &self,
        file: usize,
        sink: &mut dyn TraceSink,
        read: impl FnOnce(&mut dyn TraceSink) -> Result<()>,
    ) -> Result<()> {
        let fates = self.files.get(&file).map_or(&[][..], Vec::as_slice);
        let mut playing = Playing {
            sink,
            fates: fates.iter(),
            is_alone: false,
            result: Ok(()),
        };
        match fates.iter().any(|fate| matches!(fate, Fate::Alone)) {
            true => read(&mut playing)?,
            false => fates.iter().for_each(|_| playing.meet_next()),
        }
        Ok(playing.result?)
    }
}

impl Joined {
    fn new(parts: &[Part<'_>], mut tracks: Vec<Tracks>) -> Self {
        track::agree_on_dynamic_names(&mut tracks);
        let (mut process, mut extent) = (parts[0].process.clone(), Extent::default());
        let timings = timings(parts);
        let shares = parts
            .iter()
            .zip(tracks)
            .zip(timings)
            .map(|((part, tracks), timing)| {
                process.learn_from(part.process);
                extent.add(part.extent, timing.shift);
                Share {
                    tracks,
                    timing,
                    events: part.extent.events,
                    streams: part.extent.streams.iter().copied().collect(),
                }
            });
        Self {
            shares: shares.collect(),
            process,
            extent,
            played_extent: OnceLock::new(),
        }
    }

    fn play(&self, sink: &mut dyn TraceSink) -> io::Result<()> {
        sink.begin_process(&self.process);
        let tally = interleave::play(&self.shares, sink)?;
        let extent = self.played_extent.get_or_init(|| {
            let mut extent = self.extent.clone();
            extent.left_out.extend(tally.notes());
            extent
        });
        sink.end_process(&self.process, extent);
        Ok(())
    }
}

/// The copies of the library in a process that is killed are all cut short then, each after its own last
/// event. As in one file, their open ranges count up to the last of those.
fn timings(parts: &[Part<'_>]) -> Vec<Timing> {
    let shift = |part: &Part<'_>| shift_between(part.process, parts[0].process);
    let cut = |part: &Part<'_>| {
        let (process, extent) = (part.process, part.extent);
        let was_killed = extent.is_cut_short
            && !process.info.identity.is_empty()
            && process.recording == Recording::Own;
        let (_, last) = extent.times.filter(|_| was_killed)?;
        Some(last.saturating_add_signed(shift(part)))
    };
    let last_cut = parts.iter().filter_map(cut).max();
    let timing = |part| Timing {
        shift: shift(part),
        cut: cut(part).zip(last_cut),
    };
    parts.iter().map(timing).collect()
}

/// What puts the times of `part` on the clock of `home`. Our own files of a process share its
/// monotonic clock, and each has measured for itself how far the wall clock is from that.
fn shift_between(part: &Process, home: &Process) -> i64 {
    /// Past it, `convert` has put a file on the clock of another machine.
    const MOST: u64 = 1_000_000_000;
    let offset = |it: &Process| it.wall_offset.filter(|_| !it.info.identity.is_empty());
    let offsets = offset(home).zip(offset(part));
    let offsets = offsets.filter(|(home, part)| home.abs_diff(*part) < MOST);
    offsets.map_or(0, |(home, part)| home.wrapping_sub(part).cast_signed())
}

/// Stores the parts of a file.
struct Storing<'a> {
    spool: &'a Spool,
    fates: &'a [Fate],
    /// That of the current process in the file.
    place: usize,
    writer: Option<TrackWriter<'a>>,
    stored: Vec<(usize, io::Result<Tracks>)>,
}

impl TraceSink for Storing<'_> {
    fn begin_process(&mut self, _: &Process) {
        let is_part = matches!(self.fates.get(self.place), Some(Fate::Away));
        self.writer = is_part.then(|| TrackWriter::new(self.spool));
    }

    fn end_process(&mut self, _: &Process, _: &Extent) {
        let writer = self.writer.take();
        (self.stored).extend(writer.map(|it| (self.place, it.finish())));
        self.place += 1;
    }
}

impl EventSink for Storing<'_> {
    forward_events!(
        push, pop, start, end, mark, counter, rename_thread, forget_thread
            => |this, pass| if let Some(writer) = &mut this.writer { pass(writer) }
    );
}

/// Passes on the whole processes of a file, with the joined ones in their places.
struct Playing<'a> {
    sink: &'a mut dyn TraceSink,
    fates: std::slice::Iter<'a, Fate>,
    is_alone: bool,
    result: io::Result<()>,
}

impl Playing<'_> {
    fn meet_next(&mut self) {
        let fate = self.fates.next();
        self.is_alone = matches!(fate, Some(Fate::Alone));
        if let (Some(Fate::Home(joined)), Ok(())) = (fate, &self.result) {
            self.result = joined.play(self.sink);
        }
    }
}

impl TraceSink for Playing<'_> {
    fn begin_process(&mut self, process: &Process) {
        self.meet_next();
        if self.is_alone {
            self.sink.begin_process(process);
        }
    }

    fn end_process(&mut self, process: &Process, extent: &Extent) {
        if self.is_alone {
            self.sink.end_process(process, extent);
        }
    }
}

impl EventSink for Playing<'_> {
    forward_events!(
        push, pop, start, end, mark, counter, rename_thread, forget_thread
            => |this, pass| if this.is_alone { pass(this.sink) }
    );
}
