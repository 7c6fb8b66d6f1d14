//! The backend that takes a follower's events to the leader's recorder.

use annotate_trace::model::{FieldValue, Number, RangeId};

use crate::enabled::backend::copies::interface::{
    Event, Field, FollowerId, FutureEnd, LabelHandle, LabelParts, SharedRecorder, Slice, Text,
    Value,
};
use crate::enabled::backend::records::meter;
use crate::enabled::backend::{Backend, BackendEvent, Details};
use crate::enabled::catalog::{CacheKey, DomainInfo, Label};
use crate::enabled::sys::os;

pub(super) struct Forwarder {
    recorder: &'static SharedRecorder,
    follower: FollowerId,
    handles: CacheKey<LabelHandle>,
}

impl Forwarder {
    pub(super) fn new(recorder: &'static SharedRecorder, follower: FollowerId) -> Option<Self> {
        Some(Self {
            recorder,
            follower,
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
            follower: self.follower,
            name: Text::new(name),
            payload: Value::new(payload.map(FieldValue::Number)),
            range_id: details.range_id.0,
            has_parent: details.parent.is_some(),
            parent: details.parent.unwrap_or_default().0,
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
        Some(self.with_counts(|| self.with_event(event.name, event.payload, event.details, call)))
    }

    fn with_counts<R>(&self, call: impl FnOnce() -> R) -> R {
        (self.recorder.set_counts)(Some(&meter::current().counts()));
        let result = call();
        (self.recorder.set_counts)(None);
        result
    }
}

impl Backend for Forwarder {
    fn is_ours(&self) -> bool {
        true
    }

    /// The leader knows the system's name, which must not replace one that was chosen there.
    fn name_thread(&self, name: &str) {
        let mut by_system = String::new();
        os::thread_name(&mut by_system);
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
            self.with_counts(|| unsafe { (self.recorder.pop)(self.follower, handle) });
        }
    }

    /// The leader gives it, since it may have made the range a parent already.
    fn identify(&self, newer: usize, range_id: RangeId) -> RangeId {
        let given = RangeId((self.recorder.range_id)(self.follower, newer));
        given.get().unwrap_or(range_id)
    }

    fn add_fields(&self, details: &Details) {
        self.with_event("", None, details, |event| (self.recorder.add_fields)(event));
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        let is_accepted = self.send(range, self.recorder.start)?;
        is_accepted.then_some(range.details.range_id.0)
    }

    fn end(&self, _: &'static Label, range_id: u64) {
        self.with_counts(|| (self.recorder.end)(range_id, None));
    }

    fn end_future(&self, _: &'static Label, range_id: u64, future: FutureEnd) {
        self.with_counts(|| (self.recorder.end)(range_id, Some(&future)));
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
