//! Passes on the items of one thread as our events.

use annotate_trace::format::Usual;
use annotate_trace::model::{DomainId, EVENTS_LOST, LabelId};
use annotate_trace::usage::LONG_NANOS;
use anyhow::Result;

use super::item::{Item, Kind, Texts};
use super::nesting::{Lane, Step};
use crate::source::arguments::Arguments;
use crate::source::events::{Destination, ParsedEvent, ProcessEvents, ThreadId};
use crate::source::labels::{Origin, Role};

pub(super) struct Sender<'a, 'b> {
    pub(super) lane: &'a Lane,
    pub(super) thread: ThreadId,
    pub(super) texts: &'a Texts,
    /// Added to a time of the file, it gives ours.
    pub(super) base: u64,
    pub(super) events: &'a mut ProcessEvents,
    pub(super) to: &'a mut Destination<'b>,
    /// Those of the latest step.
    pub(super) arguments: Arguments,
}

impl Sender<'_, '_> {
    pub(super) fn send(&mut self, step: Step, time: i64) -> Result<()> {
        use Step::{Apart, Gap, Pop, Push, Resume, Skip, Suspend};
        let (Push(at) | Pop(at) | Suspend(at) | Resume(at) | Apart(at) | Gap(at) | Skip(at)) = step;
        let (item, time) = (&self.lane.items[at], self.base.wrapping_add_signed(time));
        if let Kind::Sample(value) = item.kind {
            let (domain, name) = (&self.texts[item.domain], &self.texts[item.name]);
            let label = self.events.labels.of_counter(domain, name)?;
            return self.events.counter(label, time, value, self.to);
        }
        let domain = self.events.labels.domain(&self.texts[item.domain])?;
        let end = self.base.wrapping_add_signed(self.lane.end_of(at));
        self.arguments.clear();
        if let Suspend(_) | Resume(_) = step {
            self.arguments.details.split_id = Some(item.offset);
        }
        match step {
            Pop(_) | Suspend(_) => {
                self.arguments.is_unfinished = matches!(step, Pop(_)) && item.end.is_none();
                self.arguments.usage.waited = matches!(step, Pop(_)).then(|| item.waited());
                let newest = (Some(domain), &mut Usual::default());
                (self.events).pop(self.thread, newest, time, &self.arguments, self.to)
            }
            Push(_) | Resume(_) => {
                let is_measured = matches!(step, Push(_)) && item.waited().is_some();
                self.arguments.is_long = is_measured && end - time >= LONG_NANOS;
                self.begin(item, domain, time, None)
            }
            Apart(_) => self.begin(item, domain, time, Some(end)),
            Skip(_) => self.events.note_time(time).and(self.events.note_time(end)),
            Gap(_) => {
                let mark = ParsedEvent {
                    label: self.label(domain, EVENTS_LOST)?,
                    name: EVENTS_LOST,
                    time,
                    arguments: &self.arguments,
                };
                self.events.mark(self.thread, mark, self.to)
            }
        }
    }

    fn label(&mut self, domain: DomainId, name: &str) -> Result<LabelId> {
        self.events.labels.of_event(Origin {
            domain,
            name,
            category: None,
            site: None,
            role: Role::Other,
        })
    }

    /// With an `end`, it is a mark or a start/end range.
    fn begin(&mut self, item: &Item, domain: DomainId, time: u64, end: Option<u64>) -> Result<()> {
        let details = &mut self.arguments.details;
        details.fields.update(&item.fields);
        if let Kind::Async(id, parent) = item.kind {
            (details.range_id, details.parent) = (id, parent);
        }
        let name = &self.texts[item.name];
        let found = ParsedEvent {
            label: self.label(domain, name)?,
            name,
            time,
            arguments: &self.arguments,
        };
        match end {
            None => self.events.push(self.thread, found, self.to).map(drop),
            Some(_) if item.kind == Kind::Mark => self.events.mark(self.thread, found, self.to),
            Some(end) => {
                self.events.start(0, found, self.to)?;
                self.arguments.clear();
                self.arguments.is_unfinished = item.end.is_none();
                self.events.end(0, end, &self.arguments, self.to)
            }
        }
    }
}
