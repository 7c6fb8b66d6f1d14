//! The backend that takes a follower's events to the leader's recorder.

use annotate_trace::model::{FieldValue, Number, RangeId};

use crate::enabled::backend::copies::interface::{
    Event, Field, LabelHandle, LabelParts, SharedRecorder, Slice, Text, Value,
};
use crate::enabled::backend::{Backend, BackendEvent, Details};
use crate::enabled::catalog::{CacheKey, DomainInfo, Label};
use crate::enabled::sys::os;

/// A follower's number goes above this many bits of its ranges' ids.
const ID_BITS: u32 = 40;

pub(super) struct Forwarder {
    recorder: &'static SharedRecorder,
    follower_number: u64,
    handles: CacheKey<LabelHandle>,
}

impl Forwarder {
    pub(super) fn new(recorder: &'static SharedRecorder, follower_number: u64) -> Option<Self> {
        Some(Self {
            recorder,
            follower_number,
            handles: CacheKey::claim()?,
        })
    }

    fn handle(&self, label: &Label) -> Option<LabelHandle> {
        let register = || {
            let text = |text: Option<&'static str>| text.map_or(Text::NONE, Text::new);
            Some((self.recorder.register)(&LabelParts {
                domain: Text::new(label.domain.name),
                name: text(label.name),
                category: text(label.category.map(|category| category.name)),
                module: text(label.source.map(|source| source.module)),
                file: text(label.source.map(|source| source.file)),
                line: label.source.map_or(0, |source| source.line),
                is_poll: label.is_poll,
            }))
        };
        label.cache.at(self.handles).get_or_make(register)
    }

    /// The id, made unlike those of all other copies.
    fn unique(&self, id: RangeId) -> u64 {
        id.get()
            .map_or(0, |id| id.0 ^ self.follower_number << ID_BITS)
    }

    fn with_event<R>(
        &self,
        name: &str,
        payload: Option<Number>,
        details: &Details,
        call: impl FnOnce(&Event<'_>) -> R,
    ) -> R {
        let fields = Vec::from_iter(details.fields.iter().map(|(name, value)| Field {
            name: Text::new(name),
            value: Value::new(Some(value)),
        }));
        call(&Event {
            name: Text::new(name),
            payload: Value::new(payload.map(FieldValue::Number)),
            range_id: self.unique(details.range_id),
            has_parent: details.parent.is_some(),
            parent: self.unique(details.parent.unwrap_or_default()),
            fields: Slice::new(&fields),
        })
    }

    fn send<R>(
        &self,
        event: &BackendEvent<'_>,
        call: unsafe extern "C" fn(LabelHandle, &Event<'_>) -> R,
    ) -> Option<R> {
        let handle = self.handle(event.label)?;
        // SAFETY: the recorder gave the handle.
        let call = |event: &Event<'_>| unsafe { call(handle, event) };
        Some(self.with_event(event.name, event.payload, event.details, call))
    }
}

impl Backend for Forwarder {
    /// The leader knows the system's name, which must not replace one that was chosen there.
    fn name_thread(&self, name: &str) {
        let mut by_system = String::new();
        os::system_thread_name(&mut by_system);
        if name != by_system {
            (self.recorder.name_thread)(Text::new(name));
        }
    }

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        self.send(range, self.recorder.push) == Some(true)
    }

    fn pop(&self, domain: &'static DomainInfo) {
        if let Some(handle) = self.handle(Label::unnamed(domain, None)) {
            // SAFETY: the recorder gave the handle.
            unsafe { (self.recorder.pop)(handle) };
        }
    }

    fn identify(&self, newer: usize, range_id: RangeId) {
        (self.recorder.identify)(newer, self.unique(range_id));
    }

    fn add_fields(&self, details: &Details) {
        self.with_event("", None, details, |event| (self.recorder.add_fields)(event));
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        let is_accepted = self.send(range, self.recorder.start)?;
        is_accepted.then(|| self.unique(range.details.range_id))
    }

    fn end(&self, label: &'static Label, range_id: u64) {
        if let Some(handle) = self.handle(label) {
            // SAFETY: the recorder gave the handle.
            unsafe { (self.recorder.end)(handle, range_id) };
        }
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        self.send(mark, self.recorder.mark);
    }

    fn counter(&self, label: &'static Label, value: Number) {
        if let Some(handle) = self.handle(label) {
            let value = Value::new(Some(FieldValue::Number(value)));
            // SAFETY: the recorder gave the handle.
            unsafe { (self.recorder.counter)(handle, value) };
        }
    }
}
