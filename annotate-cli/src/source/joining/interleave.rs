//! Plays the tracks of several parts as one process. The ranges of a thread nest by time.

use std::cmp::{Ordering, Reverse};
use std::io;

use annotate_trace::list::remove_newest;
use annotate_trace::model::{
    Details, DomainId, EVENTS_LOST, EventSink, RangeId, ThreadInfo, TraceEvent,
};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::tally::Tally;
use super::track::{Cursor, Event, Hindsight, Kind, Timing, Track, Tracks};
use crate::source::pools::Merge;

/// The most by which two files' clocks are taken to differ, in nanoseconds.
const CLOCK_ERROR: u64 = 20_000;

/// One file's share of the process.
pub(super) struct Share {
    pub(super) tracks: Tracks,
    pub(super) timing: Timing,
    pub(super) events: u64,
    /// As in `Extent`.
    pub(super) streams: HashSet<u64>,
}

/// Threads get their names from the first share that has them.
pub(super) fn play(shares: &[Share], sink: &mut dyn EventSink) -> io::Result<Tally> {
    let mut player = Player {
        shares,
        sink,
        merge: Merge::of_files(),
        tally: Tally::default(),
    };
    // A stream may have the id of a thread, or of another device's stream.
    let mut threads: IndexMap<_, Vec<(usize, &Track)>> = IndexMap::new();
    for (part, share) in shares.iter().enumerate() {
        let mut counts = HashMap::default();
        for track in &share.tracks.threads {
            let id = (
                track.thread.tid,
                share.streams.contains(&track.thread.serial),
            );
            let count = counts.entry(id).or_insert(0);
            threads.entry((id, *count)).or_default().push((part, track));
            *count += 1;
        }
    }
    for (index, tracks) in (1..).zip(threads.into_values()) {
        let thread = player.play_thread(index, tracks.clone())?;
        player.merge.retire_tid(thread.tid);
        if tracks.iter().any(|(_, track)| track.has_ended) {
            for (part, _) in tracks {
                (player.merge.of_copy(part, player.sink)).forget_thread(&thread);
            }
        }
    }
    let mut parts = Vec::from_iter(0..shares.len());
    parts.sort_by_key(|&part| shares[part].tracks.others.first);
    (parts.into_iter()).try_for_each(|part| player.play_others(part))?;
    Ok(player.tally)
}

struct Player<'a> {
    shares: &'a [Share],
    sink: &'a mut dyn EventSink,
    merge: Merge,
    tally: Tally,
}

/// The thread that is being played.
struct Thread<'a> {
    info: ThreadInfo,
    /// Those that have begun or are about to, and have events left.
    lanes: Vec<Lane<'a>>,
    /// Oldest first.
    open: Vec<Open>,
    /// By part and split id.
    between_pieces: HashMap<(usize, u64), Open>,
    /// The ranges that another part has too.
    repeats: HashSet<Key>,
    now: u64,
}

struct Lane<'a> {
    part: usize,
    cursor: Cursor<'a>,
}

/// A part, and the number of a range's beginning there.
type Key = (usize, u64);

struct Open {
    /// That of its current piece, and of its first.
    key: Key,
    began: Key,
    parent: Option<Key>,
    /// An unfinished range has none.
    end: u64,
    /// In its own part's terms.
    id: RangeId,
}

/// When a push/pop range or a mark is.
#[derive(Clone, Copy)]
struct Span {
    start: u64,
    end: u64,
    is_unfinished: bool,
}

impl Span {
    fn of(event: &Event) -> Option<Self> {
        let hindsight = match event.kind {
            Kind::Push(hindsight) => hindsight,
            Kind::Mark => Hindsight::default(),
            _ => return None,
        };
        Some(Self {
            start: event.time,
            end: event.time.saturating_add(hindsight.length),
            is_unfinished: hindsight.is_unfinished,
        })
    }

    /// How far off its ends may be in another file. A short range must not be taken for its neighbour.
    fn slack(self) -> u64 {
        ((self.end - self.start) / 4).min(CLOCK_ERROR)
    }

    fn middle(self) -> u64 {
        self.start.midpoint(self.end)
    }

    /// Whether two files may both mean one range by them.
    fn matches(self, other: Self) -> bool {
        let slack = self.slack().max(other.slack());
        self.start.abs_diff(other.start) <= slack
            && (self.is_unfinished || other.is_unfinished || self.end.abs_diff(other.end) <= slack)
    }
}

impl Thread<'_> {
    /// The place of the lane whose event is next, and that event.
    fn earliest(&self) -> Option<(usize, &Event)> {
        let lanes = self.lanes.iter().enumerate();
        let heads = lanes.filter_map(|(at, lane)| Some((at, lane.cursor.ahead().next()?)));
        heads.min_by(|&own, &other| {
            (own.1.time.cmp(&other.1.time)).then_with(|| self.order_at_one_time(own, other))
        })
    }

    /// Ends come first, the newest range's before the others, and then the longest range.
    fn order_at_one_time(&self, own: (usize, &Event), other: (usize, &Event)) -> Ordering {
        let order = |(at, event): (usize, &Event)| {
            let is_its = |it: &Open| it.key == (self.lanes[at].part, event.id);
            match Span::of(event) {
                Some(span) => (1, Reverse(span.end)),
                None => (
                    0,
                    Reverse(self.open.iter().rposition(is_its).unwrap_or(0) as u64),
                ),
            }
        };
        order(own).cmp(&order(other))
    }

    /// What other lanes than that at `at` begin by the time `span` has, for all that their clocks tell.
    fn beginning_with(&self, at: usize, span: Span) -> impl Iterator<Item = (usize, &Event, Span)> {
        let others = (self.lanes.iter().enumerate()).filter(move |&(other, _)| other != at);
        others.flat_map(move |(at, lane)| {
            let soon = lane.cursor.ahead();
            soon.take_while(move |it| it.time <= span.start + span.slack())
                .filter(|it| self.repeats.is_empty() || !self.repeats.contains(&(lane.part, it.id)))
                .filter_map(move |it| Some((at, it, Span::of(it)?)))
        })
    }

    /// The place in `open` of the parent of a new range: the newest range that holds most of it, but
    /// none that would take it from under the range around it in its own file.
    fn parent_of(&self, part: usize, span: Span) -> Option<usize> {
        let own = self.open.iter().rposition(|it| it.key.0 == part);
        let holds = |&at: &usize| {
            let (other, own) = (&self.open[at], own.map(|own| &self.open[own]));
            other.end >= span.middle()
                && own.is_none_or(|own| other.end <= own.end || other.parent == Some(own.began))
        };
        (own.map_or(0, |own| own + 1)..self.open.len())
            .rfind(holds)
            .or(own)
    }
}

impl<'a> Player<'a> {
    fn play_thread(
        &mut self,
        index: usize,
        mut waiting: Vec<(usize, &'a Track)>,
    ) -> io::Result<ThreadInfo> {
        let named = waiting.iter().find(|it| !it.1.thread.name.is_empty());
        let mut thread = Thread {
            info: ThreadInfo {
                // Each part's own threads are told apart by this alone.
                index,
                ..named.unwrap_or(&waiting[0]).1.thread.clone()
            },
            lanes: Vec::new(),
            open: Vec::new(),
            between_pieces: HashMap::default(),
            repeats: HashSet::default(),
            now: 0,
        };
        for &(part, _) in &waiting {
            (self.merge.of_copy(part, self.sink)).rename_thread(&thread.info);
        }
        // Of a thousand profiling windows, only one is looked at at a time.
        let shares = self.shares;
        let first = |&(part, track): &(usize, &Track)| {
            shares[part].timing.shifted(track.first.unwrap_or(0))
        };
        waiting.sort_by_key(|it| Reverse((first(it), it.0)));
        loop {
            let next = thread.earliest();
            let is_due =
                |it: &mut _| next.is_none_or(|next| first(it) <= next.1.time + CLOCK_ERROR);
            if let Some((part, track)) = waiting.pop_if(is_due) {
                let cursor = Cursor::new(track, shares[part].timing)?;
                thread.lanes.push(Lane { part, cursor });
                continue;
            }
            let Some((at, event)) = next else {
                return Ok(thread.info);
            };
            let at = self.lane_of_holder(&thread, at, event).unwrap_or(at);
            if let Some(event) = thread.lanes[at].cursor.take()? {
                self.mark_lost_time(&thread, at, event.time);
                self.play_on_thread(&mut thread, at, event);
            }
            if thread.lanes[at].cursor.ahead().next().is_none() {
                thread.lanes.remove(at);
            }
        }
    }

    /// A part says only at the end of a gap that its events were lost. Other parts' events lie in
    /// that gap, and the time before each is no self time of its ranges either.
    fn mark_lost_time(&mut self, thread: &Thread<'_>, at: usize, time: u64) {
        let newest = thread.open.last().map(|it| it.key.0);
        let part = newest.filter(|&part| part != thread.lanes[at].part);
        let lane = part.and_then(|part| thread.lanes.iter().find(|it| it.part == part));
        if let Some(Lane { part, cursor }) = lane
            && let Some(next) = cursor
                .ahead()
                .next()
                .filter(|it| matches!(it.kind, Kind::Mark))
            && let mark = next.as_beginning(&self.shares[*part].tracks, Details::NONE)
            && mark.name() == EVENTS_LOST
        {
            (self.merge.of_copy(*part, self.sink)).mark(&thread.info, &TraceEvent { time, ..mark });
        }
    }

    /// The lane that goes first, since it has a range that lies around `event` but for the clocks' error.
    fn lane_of_holder(&self, thread: &Thread<'_>, at: usize, event: &Event) -> Option<usize> {
        let span = Span::of(event).filter(|_| !event.is_split())?;
        let part = thread.lanes[at].part;
        let holder = thread.beginning_with(at, span).find(|&(at, other, its)| {
            its.end - its.start > span.end - span.start
                && !other.is_split()
                && !self.is_repeat((part, event), (thread.lanes[at].part, other))
        });
        Some(holder?.0)
    }

    /// Whether two events are one, recorded twice.
    fn is_repeat(&self, own: (usize, &Event), other: (usize, &Event)) -> bool {
        let [own, other] = [own, other].map(|(part, event)| {
            let beginning = event.as_beginning(&self.shares[part].tracks, Details::NONE);
            let (label, name) = (beginning.label, beginning.name());
            let line = label.source.as_ref().map(|it| (&it.file, it.line));
            let is_mark = matches!(event.kind, Kind::Mark);
            let what = (name, &label.domain_name, line, is_mark);
            (what, Span::of(event))
        });
        own.0 == other.0 && (own.1.zip(other.1)).is_some_and(|(own, other)| own.matches(other))
    }

    /// Whether to keep the event. Of those that are one, the part that knows most keeps its own.
    fn settle_repeats(&mut self, thread: &mut Thread<'_>, at: usize, event: &Event) -> bool {
        let Some(span) = Span::of(event) else {
            return thread.repeats.is_empty()
                || !thread.repeats.remove(&(thread.lanes[at].part, event.id));
        };
        let key = (thread.lanes[at].part, event.id);
        if thread.repeats.contains(&key) {
            return false;
        }
        let merit = |part: usize, span: Span| {
            let known_to = if span.is_unfinished {
                span.end
            } else {
                u64::MAX
            };
            (known_to, self.shares[part].events, Reverse(part))
        };
        let mut twins: Vec<(Key, Span)> = Vec::new();
        for (at, other, its) in thread.beginning_with(at, span) {
            let part = thread.lanes[at].part;
            if twins.last().is_none_or(|it| it.0.0 != part)
                && self.is_repeat((key.0, event), (part, other))
            {
                twins.push(((part, other.id), its));
            }
        }
        let is_kept = (twins.iter()).all(|&((part, _), its)| merit(part, its) < merit(key.0, span));
        match is_kept {
            true => thread.repeats.extend(twins.iter().map(|it| it.0)),
            false => _ = thread.repeats.insert(key),
        }
        is_kept
    }

    fn play_on_thread(&mut self, thread: &mut Thread<'_>, at: usize, mut event: Event) {
        let (part, span) = (thread.lanes[at].part, Span::of(&event));
        let key = (part, event.id);
        if !self.settle_repeats(thread, at, &event) {
            match event.kind {
                Kind::Push(_) => self.tally.repeats += 1,
                _ => _ = thread.repeats.remove(&key),
            }
            return;
        }
        let (tracks, mut details) = (&self.shares[part].tracks, event.take_details());
        match (event.kind, span) {
            (Kind::Push(hindsight), Some(span)) => {
                let earlier = details
                    .split_id
                    .and_then(|id| thread.between_pieces.remove(&(part, id)));
                let open = earlier.unwrap_or_else(|| {
                    self.tally.add_delay(thread.now.saturating_sub(span.start));
                    let parent = thread.parent_of(part, span);
                    if parent != thread.open.len().checked_sub(1)
                        && !tracks.label(event.label).is_poll
                    {
                        self.name_parent(part, parent.map(|at| &mut thread.open[at]), &mut details);
                    }
                    Open {
                        key,
                        began: key,
                        parent: parent.map(|at| thread.open[at].began),
                        end: if span.is_unfinished {
                            u64::MAX
                        } else {
                            span.end
                        },
                        id: RangeId(hindsight.range_id),
                    }
                });
                thread.open.push(Open { key, ..open });
                let range = event.as_beginning(tracks, &details);
                self.tally.add(part, &range, span.end);
                (self.merge.of_copy(part, self.sink)).push(&thread.info, &range);
            }
            (Kind::Pop(ending), _) => {
                if let Some(open) = remove_newest(&mut thread.open, |it| it.key == key) {
                    details.range_id = open.id;
                    (thread.between_pieces).extend(details.split_id.map(|id| ((part, id), open)));
                }
                // `Merge` knows the domain.
                let mut sink = self.merge.of_copy(part, self.sink);
                sink.pop(&thread.info, DomainId(0), event.as_end(ending, &details));
            }
            _ => {
                let mark = event.as_beginning(tracks, &details);
                (self.merge.of_copy(part, self.sink)).mark(&thread.info, &mark);
            }
        }
        thread.now = thread.now.max(event.time);
    }

    /// For a range that does not lie under its thread's newest, because it crosses that.
    fn name_parent(&mut self, part: usize, parent: Option<&mut Open>, details: &mut Details) {
        details.parent.get_or_insert_with(|| {
            parent.map_or(RangeId::NONE, |parent| {
                if parent.id == RangeId::NONE {
                    parent.id = self.merge.new_id_of(parent.key.0);
                }
                self.merge.id_for(part, parent.key.0, parent.id)
            })
        });
    }

    fn play_others(&mut self, part: usize) -> io::Result<()> {
        let Share { tracks, timing, .. } = &self.shares[part];
        let (mut cursor, no_thread) = (Cursor::new(&tracks.others, *timing)?, Merge::no_thread());
        let mut sink = self.merge.of_copy(part, self.sink);
        while let Some(mut event) = cursor.take()? {
            let details = event.take_details();
            match event.kind {
                Kind::Start => sink.start(&no_thread, &event.as_beginning(tracks, &details)),
                Kind::End { length, ending } => {
                    let mut start = event.as_beginning(tracks, Details::NONE);
                    start.time = event.time.saturating_sub(length);
                    self.tally.add(part, &start, event.time);
                    sink.end(&start, event.as_end(ending, &details));
                }
                _ => sink.counter(&no_thread, &event.as_beginning(tracks, &details)),
            }
        }
        Ok(())
    }
}
