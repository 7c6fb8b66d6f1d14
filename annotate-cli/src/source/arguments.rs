//! The arguments of one event: its fields, and what the formats keep beside them.

use std::mem;

use annotate_trace::details::{CONTINUES, DOMAIN, ID, PARENT, POLL, SPLIT};
use annotate_trace::device::TRACK;
use annotate_trace::format::Stated;
use annotate_trace::model::{Details, FieldValue, Number, RangeId};
use anyhow::{Context, Result};

use super::labels::Role;
use super::numbers::parse_number;

#[derive(Clone, Default)]
pub(super) struct Arguments {
    pub(super) payload: Option<Number>,
    pub(super) details: Details,
    pub(super) category: Option<String>,
    /// Its domain, where its track is another's.
    pub(super) domain: Option<String>,
    pub(super) is_unfinished: bool,
    /// What an end says of its range's usage.
    pub(super) usage: Stated,
    /// Whether the event gives viewers a CPU time. See `TraceEvent::is_long`.
    pub(super) is_long: bool,
    is_poll: bool,
}

impl Arguments {
    pub(super) const NONE: &Self = &Self {
        payload: None,
        details: Details::new(),
        category: None,
        domain: None,
        is_unfinished: false,
        usage: Stated::NOTHING,
        is_long: false,
        is_poll: false,
    };

    /// Makes them ready for another event, and keeps their memory.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.details.clear();
        (self.payload, self.category, self.domain) = (None, None, None);
        (self.is_unfinished, self.is_long, self.is_poll) = (false, false, false);
        self.usage = Stated::NOTHING;
    }

    /// Whether an event with these arguments says no more than one with none.
    #[inline]
    pub(super) fn are_plain(&self) -> bool {
        self.payload.is_none()
            && self.details.get().is_none()
            && !self.is_unfinished
            && !self.is_long
            && self.usage == Stated::NOTHING
    }

    pub(super) fn add(&mut self, name: &str, value: FieldValue<'_>) -> Result<()> {
        let id = || match value {
            FieldValue::Number(Number::Unsigned(id)) => Ok(id),
            FieldValue::Number(Number::Float(id)) if id.fract() == 0.0 => Ok(id as u64),
            _ => None.with_context(|| format!("{name} is no whole number")),
        };
        match (name, value) {
            ("payload", FieldValue::Number(number)) => self.payload = Some(number),
            ("payload", FieldValue::Text(text)) => self.payload = Some(parse_number(text)?),
            ("category", FieldValue::Text(text)) => self.category = Some(text.to_owned()),
            ("unfinished", FieldValue::Bool(value)) => self.is_unfinished = value,
            (POLL, FieldValue::Bool(value)) => self.is_poll = value,
            (DOMAIN, FieldValue::Text(text)) => self.domain = Some(text.to_owned()),
            (ID, _) => self.details.range_id = RangeId(id()?),
            (PARENT, _) => self.details.parent = Some(RangeId(id()?)),
            (SPLIT | CONTINUES, _) => self.details.split_id = Some(id()?),
            // It must be the first field, even if a script has sorted the arguments.
            (TRACK, _) => {
                let others = mem::take(&mut self.details.fields);
                self.details.fields.push(name, value);
                self.details.fields.update(&others);
            }
            _ if self.usage.add(name, value) => {}
            _ => self.details.fields.push(name, value),
        }
        Ok(())
    }

    /// That of a range that begins with these arguments.
    #[inline]
    pub(super) fn role_of_range(&self, is_pushed: bool) -> Role {
        let has_no_id = self.details.range_id == RangeId::NONE && self.details.split_id.is_none();
        match is_pushed {
            _ if self.is_poll => Role::Poll,
            _ if self.details.device_track().is_some() => Role::Other,
            true => Role::Pushed,
            false if has_no_id => Role::StartedWithoutId,
            false => Role::Other,
        }
    }
}
