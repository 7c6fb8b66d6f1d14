//! From the packets of one process to its events.

use annotate_trace::format::schema::{event, interned};
use annotate_trace::format::{DEVICE_LANE, ENDS_WITH_EMPTY_PACKET, Lanes, LeftOut, MEASURED};
use annotate_trace::model::{DomainId, LabelId, SourceLocation};
use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::packet::{Definition, Descriptor, Event, Packet, TrackKind, default_track};
use super::repeat::Shape;
use super::wire::{Value, each_field};
use crate::source::arguments::Arguments;
use crate::source::events::{Destination, LaneRanges, ParsedEvent, ProcessEvents, ThreadId};
use crate::source::labels::{Origin, Role};
use crate::source::limits;
use crate::source::process::Process;

#[derive(Clone, Copy)]
enum Track {
    Thread(ThreadId),
    Lane(ThreadId, DomainId),
    /// A device's lane has no domain.
    StartEnd(Option<DomainId>),
    Counter(LabelId),
}

/// The sequence of one lane.
struct Sequence {
    thread: ThreadId,
    domain: DomainId,
    /// Each of its packets gives the time since the one before.
    time: u64,
    ranges: LaneRanges,
}

/// What a packet says that begins or ends a range on a lane, with a static name and no arguments.
#[derive(Clone, Copy)]
struct Repeat {
    /// An index into `sequences`.
    sequence: usize,
    /// `None` for an end.
    label: Option<LabelId>,
}

/// So many are remembered at a time.
const MOST_REPEATS: usize = 1 << 14;

/// All that tells the events of one site with a static name from others.
type StaticKey = (u64, u64, DomainId, Role);

#[derive(Default)]
pub(super) struct ProcessReader {
    events: ProcessEvents,
    uuid: u64,
    lanes: Lanes,
    promises_end_mark: bool,
    tracks: HashMap<u64, Track>,
    sequences: IndexMap<u64, Sequence, foldhash::fast::RandomState>,
    repeats: HashMap<Shape, Repeat>,
    /// The recorder gives an id one meaning in all sequences.
    names: HashMap<u64, String>,
    categories: HashMap<u64, String>,
    locations: HashMap<u64, SourceLocation<String>>,
    static_labels: HashMap<StaticKey, LabelId>,
    arguments: Arguments,
}

impl ProcessReader {
    pub(super) fn begin(track: &Descriptor<'_>, to: &mut Destination<'_>) -> Result<Self> {
        ensure!(track.kind == TrackKind::Process, "a track has no process");
        let mut process = Process::new(track.name, track.system_id.try_into()?);
        track.label.clone_into(&mut process.info.host);
        if let Some((identity, rest)) = track.description.rsplit_once(" CLOCK_MONOTONIC is ") {
            identity.clone_into(&mut process.info.identity);
            process.read_remarks(rest, rest.split(' ').next().unwrap_or_default());
        }
        let mut events = ProcessEvents::begin(process, to)?;
        if track.description.contains(MEASURED) {
            events.expect_usage();
        }
        Ok(Self {
            events,
            uuid: track.uuid,
            lanes: Lanes::Domain,
            promises_end_mark: track.description.ends_with(ENDS_WITH_EMPTY_PACKET),
            ..Self::default()
        })
    }

    pub(super) fn finish(self, is_torn: bool, has_end_mark: bool, to: &mut Destination<'_>) {
        self.events
            .finish(is_torn || (self.promises_end_mark && !has_end_mark), to);
    }

    /// Returns `false` if the shape is not known.
    #[inline(always)]
    pub(super) fn read_repeat(
        &mut self,
        elapsed: u64,
        shape: Shape,
        to: &mut Destination<'_>,
    ) -> Result<bool> {
        let Some(&Repeat { sequence, label }) = self.repeats.get(&shape) else {
            return Ok(false);
        };
        let (lane, arguments) = (&mut self.sequences[sequence], Arguments::NONE);
        lane.time = lane.time.wrapping_add(elapsed);
        let (thread, time) = (lane.thread, lane.time);
        match label {
            None => self
                .events
                .pop(thread, lane.ranges.pop(), time, arguments, to)?,
            Some(label) => {
                let found = ParsedEvent {
                    label,
                    name: "",
                    time,
                    arguments,
                };
                lane.ranges.open.push(self.events.push(thread, found, to)?);
            }
        }
        Ok(true)
    }

    /// `shape` is the packet's, if it has one.
    pub(super) fn read_packet(
        &mut self,
        packet: &Packet<'_>,
        shape: Option<Shape>,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        if let Some(track) = packet.track {
            self.describe(&Descriptor::decode(track)?, to)?;
        }
        if let Some(defaults) = packet.defaults {
            self.begin_sequence(packet.sequence, default_track(defaults)?)?;
        }
        if let Some(definitions) = packet.interned {
            self.define(definitions)?;
        }
        let Some(event) = packet.event else {
            return Ok(());
        };
        self.arguments.clear();
        let event = Event::decode(event, &mut self.arguments)?;
        match event.track {
            None => self.on_lane(packet, shape, &event, to),
            Some(track) => self.on_track(track, packet.timestamp, &event, to),
        }
    }

    fn on_lane(
        &mut self,
        packet: &Packet<'_>,
        shape: Option<Shape>,
        event: &Event<'_>,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        let (sequence, _, lane) = self
            .sequences
            .get_full_mut(&packet.sequence)
            .context("an event has no lane")?;
        lane.time = lane.time.wrapping_add(packet.timestamp);
        let (thread, domain, time) = (lane.thread, lane.domain, lane.time);
        let role = match event.kind {
            event::END => {
                self.remember(shape, sequence, None);
                let newest = self.sequences[sequence].ranges.pop();
                return self.events.pop(thread, newest, time, &self.arguments, to);
            }
            event::BEGIN => self.arguments.role_of_range(true),
            event::INSTANT => Role::Other,
            _ => bail!("an event is of an unknown type"),
        };
        let label = self.label(event, domain, role)?;
        let is_static = self.events.labels.get(label).name.is_some();
        let found = ParsedEvent {
            label,
            name: if is_static {
                ""
            } else {
                name_of(event, &self.names)?
            },
            time,
            arguments: &self.arguments,
        };
        if event.kind == event::INSTANT {
            return self.events.mark(thread, found, to);
        }
        let domain = self.events.push(thread, found, to)?;
        self.sequences[sequence].ranges.open.push(domain);
        self.remember(shape.filter(|_| is_static), sequence, Some(label));
        Ok(())
    }

    fn remember(&mut self, shape: Option<Shape>, sequence: usize, label: Option<LabelId>) {
        if self.repeats.len() == MOST_REPEATS {
            self.repeats = HashMap::default();
        }
        if self.arguments.are_plain() {
            let repeat = Repeat { sequence, label };
            self.repeats.extend(shape.map(|shape| (shape, repeat)));
        }
    }

    fn on_track(
        &mut self,
        uuid: u64,
        time: u64,
        event: &Event<'_>,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        match (self.tracks.get(&uuid), event.kind, event.sample) {
            (Some(&Track::StartEnd(domain)), event::BEGIN, _) => {
                let domain = match &self.arguments.domain {
                    Some(own) => self.events.labels.domain(own)?,
                    None => domain.context("a device's span has no domain")?,
                };
                let found = ParsedEvent {
                    label: self.label(event, domain, self.arguments.role_of_range(false))?,
                    name: name_of(event, &self.names)?,
                    time,
                    arguments: &self.arguments,
                };
                self.events.start(uuid, found, to)
            }
            (Some(Track::StartEnd(_)), event::END, _) => {
                self.events.end(uuid, time, &self.arguments, to)
            }
            (Some(&Track::Counter(label)), event::COUNTER, Some(value)) => {
                self.events.counter(label, time, value, to)
            }
            _ => bail!("an event does not fit its track"),
        }
    }

    #[inline(always)]
    fn label(&mut self, event: &Event<'_>, domain: DomainId, role: Role) -> Result<LabelId> {
        let key = (event.location_id, event.name_id, domain, role);
        if let Some(&label) = self.static_labels.get(&key) {
            return Ok(label);
        }
        let label = self.find_label(event, domain, role)?;
        if event.name_id != 0 && self.events.labels.get(label).name.is_some() {
            self.static_labels.insert(key, label);
        }
        Ok(label)
    }

    #[inline(never)]
    fn find_label(&mut self, event: &Event<'_>, domain: DomainId, role: Role) -> Result<LabelId> {
        let category = defined(&self.categories, event.category_id)?.map(String::as_str);
        let location = defined(&self.locations, event.location_id)?;
        let (domain, category) = match (self.lanes, category) {
            (Lanes::Thread, Some(domain)) => (
                self.events.labels.domain(domain)?,
                self.arguments.category.as_deref(),
            ),
            _ => (domain, category),
        };
        self.events.labels.of_event(Origin {
            domain,
            name: name_of(event, &self.names)?,
            category,
            site: location.map(|source| (event.location_id, source)),
            role,
        })
    }

    #[cold]
    fn describe(&mut self, track: &Descriptor<'_>, to: &mut Destination<'_>) -> Result<()> {
        let labels = &mut self.events.labels;
        let (known, parent) = (self.tracks.get(&track.uuid), self.tracks.get(&track.parent));
        let added = match (track.kind, known, parent) {
            (TrackKind::Process, ..) => return self.label_process(track),
            (TrackKind::Thread, Some(&Track::Thread(thread)), _) => {
                self.events.rename(thread, track.name, to);
                return Ok(());
            }
            // A lane is renamed with its thread.
            (_, Some(_), _) => return Ok(()),
            (TrackKind::Thread, ..) => {
                Track::Thread(self.events.add_thread(track.system_id, track.name)?)
            }
            // A thread's CPU time, which is for viewers. The arguments say more.
            (TrackKind::Counter, _, Some(Track::Thread(_))) => return Ok(()),
            (TrackKind::Counter, ..) => {
                let (name, domain) = track.name.rsplit_once(' ').unwrap_or((track.name, ""));
                Track::Counter(labels.of_counter(domain, name)?)
            }
            (TrackKind::Slices, _, Some(&Track::Thread(thread))) => {
                let domain = (track.name.strip_prefix(self.events.thread_name(thread)))
                    .and_then(|rest| rest.strip_prefix(" [")?.strip_suffix(']'))
                    .context("a lane is not named after its thread")?;
                Track::Lane(thread, self.events.labels.domain(domain)?)
            }
            (TrackKind::Slices, ..) => {
                ensure!(track.parent == self.uuid, "a track has no process");
                let domain = (track.description != DEVICE_LANE).then(|| labels.domain(track.name));
                Track::StartEnd(domain.transpose()?)
            }
        };
        self.tracks.insert(track.uuid, added);
        limits::TRACKS.check(self.tracks.len())
    }

    fn label_process(&mut self, track: &Descriptor<'_>) -> Result<()> {
        ensure!(track.uuid == self.uuid, "a process begins inside another");
        if track.label == Lanes::THREAD_LABEL {
            self.lanes = Lanes::Thread;
        } else if track.label.ends_with(LeftOut::LAST_WORDS) {
            self.events.note(track.label)?;
        }
        Ok(())
    }

    #[cold]
    fn begin_sequence(&mut self, id: u64, track: u64) -> Result<()> {
        let Some(&Track::Lane(thread, domain)) = self.tracks.get(&track) else {
            bail!("a sequence has no lane");
        };
        let sequence = Sequence {
            thread,
            domain,
            time: 0,
            ranges: self.events.new_lane(),
        };
        if self
            .sequences
            .insert(id, sequence)
            .is_some_and(|before| before.domain != domain)
        {
            self.repeats = HashMap::default();
        }
        limits::TRACKS.check(self.sequences.len())
    }

    #[cold]
    fn define(&mut self, definitions: &[u8]) -> Result<()> {
        each_field(definitions, |table, value| {
            let Value::Bytes(entry) = value else {
                bail!("a definition is malformed");
            };
            let Definition {
                id,
                text,
                module,
                line,
            } = Definition::decode(entry)?;
            let is_new = match table {
                interned::NAME => self.names.insert(id, text.to_owned()).is_none(),
                interned::CATEGORY => self.categories.insert(id, text.to_owned()).is_none(),
                interned::SOURCE_LOCATION => {
                    let (module, file) = (module.to_owned(), text.to_owned());
                    self.locations
                        .insert(id, SourceLocation { module, file, line })
                        .is_none()
                }
                _ => bail!("a definition is of an unknown kind"),
            };
            for text in [text, module] {
                limits::NAME_BYTES.check(text.len())?;
                if is_new {
                    self.events.labels.count_text(text)?;
                }
            }
            Ok(())
        })
    }
}

fn defined<T>(table: &HashMap<u64, T>, id: u64) -> Result<Option<&T>> {
    let found = (id != 0).then(|| table.get(&id).context("an event refers to an undefined id"));
    found.transpose()
}

fn name_of<'a>(event: &Event<'a>, names: &'a HashMap<u64, String>) -> Result<&'a str> {
    Ok(defined(names, event.name_id)?.map_or(event.name, String::as_str))
}
