//! Copies of events, which a filter passes on later.

use crate::list::grown_to;
use crate::model::{Details, EventId, LabelId, LabelInfo, Number, TraceEvent};

/// A [`TraceEvent`] that borrows nothing.
#[derive(Clone, Debug)]
pub struct HeldEvent {
    pub(super) id: EventId,
    label: LabelId,
    dynamic_name: Box<str>,
    payload: Option<Number>,
    pub(super) time: u64,
    pub(super) details: Option<Box<Details>>,
    pub(super) is_long: bool,
}

impl HeldEvent {
    /// About how much memory it owns, besides its own size.
    pub(super) fn heap_bytes(&self) -> usize {
        let details = self.details.as_ref();
        self.dynamic_name.len() + details.map_or(0, |it| size_of::<Details>() + it.fields.0.len())
    }
}

/// A copy of each label that held events refer to.
#[derive(Clone, Debug, Default)]
pub struct Labels(Vec<Option<Box<LabelInfo>>>);

impl Labels {
    pub(super) fn copy_of(&mut self, label: &LabelInfo) -> &mut LabelInfo {
        grown_to(&mut self.0, label.id.index()).get_or_insert_with(|| Box::new(label.clone()))
    }

    /// Copies the event, and its label if that is new.
    pub fn hold(&mut self, event: &TraceEvent<'_>) -> HeldEvent {
        HeldEvent {
            id: event.id,
            label: self.copy_of(event.label).id,
            dynamic_name: event.dynamic_name.into(),
            payload: event.payload,
            time: event.time,
            details: event.details.cloned().map(Box::new),
            is_long: event.is_long,
        }
    }

    /// `held` came from [`hold`](Self::hold).
    pub fn event<'a>(&'a self, held: &'a HeldEvent) -> TraceEvent<'a> {
        let label = self.0[held.label.index()].as_deref();
        TraceEvent {
            id: held.id,
            label: label.expect("`hold` has copied the label"),
            dynamic_name: &held.dynamic_name,
            payload: held.payload,
            time: held.time,
            details: held.details.as_deref(),
            is_long: held.is_long,
        }
    }
}
