//! Names, categories and source locations, which each sequence spells out once.

use std::collections::HashMap;

use super::arguments::write_argument;
use super::schema::{event, interned, packet};
use crate::details::POLL;
use crate::format::Lanes;
use crate::format::protobuf::{Message, Snippet};
use crate::list::grown_to;
use crate::model::{FieldValue, LabelId, LabelInfo, TraceEvent};

/// Dynamic names are interned until there are this many names, if they are short.
const MAX_NAMES: usize = 4096;
const MAX_NAME_BYTES: usize = 128;

/// The ids of one file. They are small numbers, since every event repeats them.
#[derive(Default)]
pub(super) struct Ids {
    names: HashMap<Box<str>, usize>,
    categories: HashMap<Box<str>, usize>,
    labels: Vec<Option<LabelIds>>,
    locations: u64,
    layout: Lanes,
}

struct LabelIds {
    /// The fields of a `TrackEvent` that refer to them.
    references: Vec<u8>,
    /// The whole `TrackEvent` of a beginning, for a static name.
    begin: Option<Snippet>,
    /// The `InternedData` field of a packet that defines them.
    definitions: Vec<u8>,
    /// The lane that used them last. A thread's events come in long runs, so this spares nearly
    /// every event a search of [`Defined`].
    last_lane: u64,
}

/// What one sequence has defined.
#[derive(Default)]
pub(super) struct Defined {
    /// The uuid of its lane, or 0.
    lane: u64,
    labels: NumberSet,
    names: NumberSet,
}

impl Defined {
    pub(super) fn for_lane(uuid: u64) -> Self {
        Self {
            lane: uuid,
            ..Self::default()
        }
    }
}

/// A bit for each number, in words that exist only once they are used: most threads meet few of
/// the program's labels.
#[derive(Default)]
struct NumberSet(Vec<(u64, u64)>);

impl NumberSet {
    /// Returns whether the number is new.
    fn insert(&mut self, number: u64) -> bool {
        let found = self.0.binary_search_by_key(&(number / 64), |&(nth, _)| nth);
        let at = found.unwrap_or_else(|at| {
            self.0.insert(at, (number / 64, 0));
            at
        });
        let (word, bit) = (&mut self.0[at].1, 1 << (number % 64));
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }
}

impl Ids {
    pub(super) fn new(layout: Lanes) -> Self {
        Self {
            layout,
            ..Self::default()
        }
    }

    /// The event that begins a range with this static name, if the lane was the last to use it.
    #[inline(always)]
    pub(super) fn begin(&self, defined: &Defined, label: LabelId) -> Option<&Snippet> {
        let label = self.labels.get(label.index())?.as_ref()?;
        label
            .begin
            .as_ref()
            .filter(|_| label.last_lane == defined.lane)
    }

    /// Adds to `packet` what the sequence has yet to define, and then a `TrackEvent` that `fill`
    /// begins and that ends with the event's name, category and source location.
    pub(super) fn write_event(
        &mut self,
        packet: &mut Message,
        defined: &mut Defined,
        event: &TraceEvent<'_>,
        fill: impl FnOnce(&mut Message),
    ) {
        let name_id = match event.label.name {
            None => self.dynamic_name(event.dynamic_name),
            Some(_) => None,
        };
        let label = self.label(event.label);
        let is_known = defined.lane != 0 && label.last_lane == defined.lane;
        label.last_lane = defined.lane;
        let new_label = !is_known && defined.labels.insert(event.label.id.0.into());
        let new_name = name_id.filter(|&id| defined.names.insert(id));
        if new_label || new_name.is_some() {
            packet.nested(packet::INTERNED_DATA, |data| {
                if new_label {
                    data.raw(&label.definitions);
                }
                if let Some(id) = new_name {
                    define(data, interned::NAME, id, event.dynamic_name);
                }
            });
        }
        packet.nested(packet::TRACK_EVENT, |fields| {
            fill(fields);
            fields.raw(&label.references);
            match (&event.label.name, name_id) {
                (None, Some(id)) => fields.uint(event::NAME_IID, id),
                (None, None) => fields.string(event::NAME, event.dynamic_name),
                (Some(_), _) => fields,
            };
        });
    }

    fn dynamic_name(&mut self, name: &str) -> Option<u64> {
        if name.len() > MAX_NAME_BYTES {
            return None;
        }
        let known = self.names.get(name).map(|&id| id as u64);
        known.or_else(|| (self.names.len() < MAX_NAMES).then(|| id_of(&mut self.names, name)))
    }

    fn label(&mut self, label: &LabelInfo) -> &mut LabelIds {
        grown_to(&mut self.labels, label.id.index()).get_or_insert_with(|| {
            let (mut references, mut definitions) = (Message::default(), Message::default());
            if let Some(name) = &label.name {
                let id = id_of(&mut self.names, name);
                references.uint(event::NAME_IID, id);
                define(&mut definitions, interned::NAME, id, name);
            }
            let mut category = label.category.as_ref();
            // The name of a thread's one lane cannot give the domain, so it is written as in JSON.
            if self.layout == Lanes::Thread
                && let Some(own) = category.replace(&label.domain_name)
            {
                write_argument(&mut references, "category", FieldValue::Text(own));
            }
            if let Some(category) = category {
                let id = id_of(&mut self.categories, category);
                references.uint(event::CATEGORY_IID, id);
                define(&mut definitions, interned::CATEGORY, id, category);
            }
            if label.is_poll {
                write_argument(&mut references, POLL, FieldValue::Bool(true));
            }
            if let Some(source) = &label.source {
                self.locations += 1;
                references.uint(event::SOURCE_LOCATION_IID, self.locations);
                definitions.nested(interned::SOURCE_LOCATION, |location| {
                    location.uint(interned::IID, self.locations);
                    location.string(interned::TEXT, &source.file);
                    location.string(interned::FUNCTION, &source.module);
                    location.uint(interned::LINE, source.line.into());
                });
            }
            let begin = Snippet::new(|packet| {
                packet.nested(packet::TRACK_EVENT, |fields| {
                    fields
                        .uint(event::TYPE, event::BEGIN)
                        .raw(&references.bytes);
                });
            });
            LabelIds {
                begin: begin.filter(|_| label.name.is_some()),
                references: references.bytes,
                definitions: definitions.bytes,
                last_lane: 0,
            }
        })
    }
}

fn id_of(ids: &mut HashMap<Box<str>, usize>, text: &str) -> u64 {
    let id = ids.get(text).copied().unwrap_or(ids.len() + 1);
    ids.insert(text.into(), id);
    id as u64
}

fn define(data: &mut Message, field: u64, id: u64, text: &str) {
    data.nested(field, |entry| {
        entry.uint(interned::IID, id).string(interned::TEXT, text);
    });
}
