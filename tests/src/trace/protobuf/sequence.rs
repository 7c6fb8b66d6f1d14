//! What the earlier packets of a sequence mean for its later ones.

use std::collections::HashMap;

use super::schema::{
    Annotation, BOOTTIME, InternedText, Packet, REALTIME, STATE_CLEARED, TrackEvent,
};
use crate::trace::{Arguments, Number, Slice, Value};

/// Ids from here up are clocks of one sequence.
const FIRST_PRIVATE_CLOCK: u32 = 64;

#[derive(Default)]
pub(super) struct Sequence {
    cleared: bool,
    default_clock: Option<u32>,
    default_track: Option<u64>,
    /// The id and the last time of its incremental clock.
    incremental: Option<(u32, u64)>,
    names: Interned,
    categories: Interned,
    annotation_names: Interned,
    sources: Interned,
}

#[derive(Default)]
struct Interned(HashMap<u64, String>);

impl Interned {
    fn add(&mut self, entries: impl IntoIterator<Item = InternedText>) {
        for InternedText { iid, text } in entries {
            // Perfetto would keep the first.
            let known = self.0.entry(iid).or_insert_with(|| text.clone());
            assert!(iid != 0 && *known == text, "iid {iid} for {text:?}");
        }
    }

    fn get(&self, iid: u64) -> &String {
        let text = self.0.get(&iid);
        text.unwrap_or_else(|| panic!("iid {iid} was never declared"))
    }
}

impl Sequence {
    /// Takes in the packet's part of the state, and returns its time.
    pub(super) fn advance(&mut self, packet: &mut Packet) -> Option<i64> {
        if packet.sequence_flags & STATE_CLEARED != 0 {
            *self = Self {
                cleared: true,
                incremental: self.incremental,
                ..Self::default()
            };
        }
        if let Some(defaults) = packet.defaults.take() {
            assert!(self.cleared, "defaults on a sequence that was never begun");
            self.default_clock = defaults.clock;
            self.default_track = defaults.event.and_then(|event| event.track);
        }
        if let Some(data) = packet.interned.take() {
            assert!(self.cleared, "interning on a sequence that was never begun");
            self.names.add(data.names);
            self.categories.add(data.categories);
            self.annotation_names.add(data.annotation_names);
            self.sources
                .add(data.sources.into_iter().map(|source| InternedText {
                    iid: source.iid,
                    text: format!("{}:{}", source.file, source.line),
                }));
        }
        if let Some(snapshot) = packet.clock_snapshot.take() {
            let (private, system): (Vec<_>, Vec<_>) =
                (snapshot.clocks.iter()).partition(|clock| clock.id >= FIRST_PRIVATE_CLOCK);
            // Perfetto 58 needs the boot clock, and refuses joined files whose clocks go back.
            let readings = Vec::from_iter(system.iter().map(|clock| (clock.id, clock.timestamp)));
            assert_eq!(readings, [(REALTIME, 0), (BOOTTIME, 0)]);
            assert_eq!(snapshot.primary, REALTIME);
            if let Some(clock) = private.iter().find(|clock| clock.is_incremental) {
                let anchor = system.first().expect("a system clock in the snapshot");
                self.incremental = Some((clock.id, anchor.timestamp));
            }
            return None;
        }
        let mut time = packet.timestamp?;
        let clock = packet.clock.or(self.default_clock).unwrap_or_default();
        if clock >= FIRST_PRIVATE_CLOCK {
            let (id, last) = self.incremental.as_mut().expect("a clock snapshot");
            assert_eq!(*id, clock);
            *last += time;
            time = *last;
        }
        Some(time.try_into().unwrap())
    }

    pub(super) fn track_of(&self, event: &TrackEvent) -> u64 {
        let track = event.track.or(self.default_track);
        track.expect("an event has a track")
    }

    /// What the event says of its slice, besides its arguments.
    pub(super) fn slice(&self, event: &TrackEvent) -> Slice {
        let name = event.name_iid.map(|iid| self.names.get(iid));
        let category = event.category_iids.first();
        let category = category.map(|iid| self.categories.get(*iid));
        Slice {
            name: name.or(event.name.as_ref()).expect("a name").clone(),
            category: category.or(event.categories.first()).cloned(),
            source: event.source_iid.map(|iid| self.sources.get(iid).clone()),
            ..Slice::default()
        }
    }

    pub(super) fn arguments(&self, event: &TrackEvent) -> Arguments {
        let argument = |found: &Annotation| {
            let name = found.name_iid.map(|iid| self.annotation_names.get(iid));
            let integer = (found.signed.map(i128::from)).or(found.unsigned.map(i128::from));
            let number = (integer.map(Number::Integer))
                .or(found.float.map(Number::Float))
                .or(found.boolean.map(Number::Bool));
            let value = number
                .map(Value::Number)
                .or(found.text.clone().map(Value::Text));
            (
                name.or(found.name.as_ref()).expect("a key").clone(),
                value.expect("a value"),
            )
        };
        event.annotations.iter().map(argument).collect()
    }
}
