//! A filter that gives events their [`Layout`], and puts them on the clock of the output.

use annotate_trace::drawing::TrackOwner;
use annotate_trace::filter::{HeldEvent, Labels};
use annotate_trace::model::{
    Details, DomainId, EventId, EventSink, RangeEnd, ThreadInfo, TraceEvent,
};
use foldhash::HashMap;

use crate::analysis::layout::{Layout, Nest};

pub(super) struct Drawn<'a> {
    layout: &'a Layout,
    /// How far the output's clock is behind that of the events.
    clock_offset: u64,
    labels: Labels,
    /// The beginnings of the open ranges that share a track.
    begun: HashMap<EventId, HeldEvent>,
    /// By owner: those that have ended. A track's events must be written in order of time, which
    /// those of several threads are not, so all wait for the last.
    ended: HashMap<EventId, Vec<Member>>,
}

struct Member {
    nest: Nest,
    start: HeldEvent,
    /// Without its details.
    end: RangeEnd<'static>,
    end_details: Option<Box<Details>>,
}

impl<'a> Drawn<'a> {
    pub(super) fn new(layout: &'a Layout, clock_offset: u64) -> Self {
        Self {
            layout,
            clock_offset,
            labels: Labels::default(),
            begun: HashMap::default(),
            ended: HashMap::default(),
        }
    }

    /// Takes events for `sink`.
    pub(super) fn before<'b>(
        &'b mut self,
        sink: &'b mut dyn EventSink,
    ) -> impl EventSink + use<'a, 'b> {
        Joined { drawn: self, sink }
    }

    fn nest_of(&self, range: EventId) -> Option<Nest> {
        self.layout.get(&range)?.nest
    }

    fn shifted<'b>(&self, event: &TraceEvent<'b>) -> TraceEvent<'b> {
        TraceEvent {
            time: event.time.saturating_sub(self.clock_offset),
            ..*event
        }
    }

    fn shifted_end<'b>(&self, end: RangeEnd<'b>) -> RangeEnd<'b> {
        RangeEnd {
            time: end.time.saturating_sub(self.clock_offset),
            ..end
        }
    }

    /// The range's details with its arrows, if it has any.
    fn with_arrows(&self, range: &TraceEvent<'_>) -> Option<Details> {
        Some(Details {
            drawing: Some(self.layout.get(&range.id)?.arrows.clone()?),
            ..range.details.cloned().unwrap_or_default()
        })
    }

    /// Writes all ranges of one track.
    fn write_track(&self, mut members: Vec<Member>, sink: &mut dyn EventSink) {
        members.sort_unstable_by_key(|member| member.nest.order);
        let owner = self.labels.event(&members[0].start);
        let inside = |member: &Member, details: Option<&Details>| {
            let mut details = details.cloned().unwrap_or_default();
            if member.nest.depth > 0 {
                details.drawing.get_or_insert_default().inside = Some(TrackOwner {
                    begun_by: owner.id.0,
                    domain_name: owner.label.domain_name.clone(),
                });
            }
            details
        };
        let mut open: Vec<&Member> = Vec::new();
        for next in members.iter().map(Some).chain([None]) {
            let depth = next.map_or(0, |member| member.nest.depth);
            while let Some(member) = open.pop_if(|member| member.nest.depth >= depth) {
                let (start, details) = (
                    self.labels.event(&member.start),
                    inside(member, member.end_details.as_deref()),
                );
                let end = RangeEnd {
                    details: details.get(),
                    ..member.end
                };
                sink.end(&start, end);
            }
            if let Some(member) = next {
                let start = self.labels.event(&member.start);
                let details = inside(member, start.details);
                sink.start(
                    &ThreadInfo::default(),
                    &TraceEvent {
                        details: Some(&details),
                        ..start
                    },
                );
                open.push(member);
            }
        }
    }
}

struct Joined<'a, 'b> {
    drawn: &'b mut Drawn<'a>,
    sink: &'b mut dyn EventSink,
}

impl EventSink for Joined<'_, '_> {
    fn push(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let with_arrows = self.drawn.with_arrows(range);
        let details = with_arrows.as_ref().or(range.details);
        self.sink.push(
            thread,
            &TraceEvent {
                details,
                ..self.drawn.shifted(range)
            },
        );
    }

    fn pop(&mut self, thread: &ThreadInfo, domain: DomainId, end: RangeEnd<'_>) {
        self.sink.pop(thread, domain, self.drawn.shifted_end(end));
    }

    fn start(&mut self, thread: &ThreadInfo, range: &TraceEvent<'_>) {
        let drawn = &mut *self.drawn;
        let with_arrows = drawn.with_arrows(range);
        let details = with_arrows.as_ref().or(range.details);
        let range = TraceEvent {
            details,
            ..drawn.shifted(range)
        };
        match drawn.nest_of(range.id) {
            Some(_) => drop(drawn.begun.insert(range.id, drawn.labels.hold(&range))),
            None => self.sink.start(thread, &range),
        }
    }

    fn end(&mut self, start: &TraceEvent<'_>, end: RangeEnd<'_>) {
        let drawn = &mut *self.drawn;
        let end = drawn.shifted_end(end);
        let Some((nest, held)) = drawn.nest_of(start.id).zip(drawn.begun.remove(&start.id)) else {
            return self.sink.end(&drawn.shifted(start), end);
        };
        let expected = drawn
            .nest_of(nest.owner)
            .map_or(0, |owner| owner.members as usize);
        let members = drawn.ended.entry(nest.owner).or_default();
        members.push(Member {
            nest,
            start: held,
            end: RangeEnd {
                details: None,
                ..end
            },
            end_details: end.details.cloned().map(Box::new),
        });
        if members.len() == expected
            && let Some(members) = drawn.ended.remove(&nest.owner)
        {
            drawn.write_track(members, self.sink);
        }
    }

    fn mark(&mut self, thread: &ThreadInfo, mark: &TraceEvent<'_>) {
        self.sink.mark(thread, &self.drawn.shifted(mark));
    }

    fn counter(&mut self, thread: &ThreadInfo, sample: &TraceEvent<'_>) {
        self.sink.counter(thread, &self.drawn.shifted(sample));
    }

    fn rename_thread(&mut self, thread: &ThreadInfo) {
        self.sink.rename_thread(thread);
    }
}
