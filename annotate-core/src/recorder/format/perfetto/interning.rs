//! Names, categories and source locations, which each sequence spells out once.

use std::collections::HashMap;

use super::super::protobuf::{Message, Snippet};
use super::super::{Moment, grown_to};
use super::schema::{event, interned, packet};

/// Dynamic names are interned until there are this many names, if they are short.
const MAX_NAMES: usize = 4096;
const MAX_NAME_BYTES: usize = 128;

/// The ids of one file. They are small numbers, since every event repeats them.
#[derive(Default)]
pub(super) struct Ids {
    names: HashMap<Box<str>, u64>,
    categories: HashMap<Box<str>, u64>,
    labels: Vec<Option<LabelIds>>,
    locations: u64,
}

struct LabelIds {
    /// The fields of a `TrackEvent` that refer to them.
    references: Vec<u8>,
    /// The whole `TrackEvent` of a beginning, for a static name.
    begin: Option<Snippet>,
    /// The `InternedData` field of a packet that defines them.
    definitions: Vec<u8>,
}

/// What one sequence has defined.
#[derive(Default)]
pub(super) struct Defined {
    labels: Vec<bool>,
    names: Vec<bool>,
}

impl Ids {
    /// The event that begins a range with this static name, if the sequence has defined its ids.
    #[inline(always)]
    pub(super) fn begin(&self, defined: &Defined, label_number: u32) -> Option<&Snippet> {
        defined
            .labels
            .get(label_number as usize)
            .filter(|&&is_defined| is_defined)?;
        self.labels
            .get(label_number as usize)?
            .as_ref()?
            .begin
            .as_ref()
    }

    /// Adds to `packet` what the sequence has yet to define, and then a `TrackEvent` that `fill`
    /// begins and that ends with the moment's name, category and source location.
    pub(super) fn write_event(
        &mut self,
        packet: &mut Message,
        defined: &mut Defined,
        moment: &Moment<'_>,
        fill: impl FnOnce(&mut Message),
    ) {
        let name_id = match moment.label.name {
            None => self.dynamic_name(moment.text),
            Some(_) => None,
        };
        let label = self.label(moment);
        let is_new = |flags, at| !std::mem::replace(grown_to(flags, at), true);
        let new_label = is_new(&mut defined.labels, moment.label_number as usize);
        let new_name = name_id.filter(|&id| is_new(&mut defined.names, id as usize));
        if new_label || new_name.is_some() {
            packet.nested(packet::INTERNED_DATA, |data| {
                if new_label {
                    data.raw(&label.definitions);
                }
                if let Some(id) = new_name {
                    define(data, interned::NAME, id, moment.text);
                }
            });
        }
        packet.nested(packet::TRACK_EVENT, |fields| {
            fill(fields);
            fields.raw(&label.references);
            match (moment.label.name, name_id) {
                (None, Some(id)) => fields.uint(event::NAME_IID, id),
                (None, None) => fields.string(event::NAME, moment.text),
                (Some(_), _) => fields,
            };
        });
    }

    fn dynamic_name(&mut self, name: &str) -> Option<u64> {
        if name.len() > MAX_NAME_BYTES {
            return None;
        }
        let known = self.names.get(name).copied();
        known.or_else(|| (self.names.len() < MAX_NAMES).then(|| id_of(&mut self.names, name)))
    }

    fn label(&mut self, moment: &Moment<'_>) -> &LabelIds {
        grown_to(&mut self.labels, moment.label_number as usize).get_or_insert_with(|| {
            let (mut references, mut definitions) = (Message::default(), Message::default());
            let label = moment.label;
            if let Some(name) = label.name {
                let id = id_of(&mut self.names, name);
                references.uint(event::NAME_IID, id);
                define(&mut definitions, interned::NAME, id, name);
            }
            if let Some(category) = label.category {
                let id = id_of(&mut self.categories, category.name);
                references.uint(event::CATEGORY_IID, id);
                define(&mut definitions, interned::CATEGORY, id, category.name);
            }
            if let Some(source) = label.source {
                self.locations += 1;
                references.uint(event::SOURCE_LOCATION_IID, self.locations);
                definitions.nested(interned::SOURCE_LOCATION, |location| {
                    location.uint(interned::IID, self.locations);
                    location.string(interned::TEXT, source.file);
                    location.string(interned::FUNCTION, source.module);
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
                begin: label.name.and(begin),
                references: references.bytes,
                definitions: definitions.bytes,
            }
        })
    }
}

fn id_of(ids: &mut HashMap<Box<str>, u64>, text: &str) -> u64 {
    let next = ids.len() as u64 + 1;
    *ids.entry(text.into()).or_insert(next)
}

fn define(data: &mut Message, field: u64, id: u64, text: &str) {
    data.nested(field, |entry| {
        entry.uint(interned::IID, id).string(interned::TEXT, text);
    });
}
