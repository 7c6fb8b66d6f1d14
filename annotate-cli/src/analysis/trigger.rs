//! Watches events, as they come, for the first call of a name that fails, or takes too long, be it still open.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use annotate_trace::device::DEVICE_SUFFIX;
use annotate_trace::format::LeftOut;
use annotate_trace::model::{DomainId, EventId, EventSink, RangeEnd, ThreadInfo, TraceEvent};
use annotate_trace::pool::{Player, Round};
use annotate_trace::quantity::parse_duration;
use annotate_trace::summary::POLL_SUFFIX;
use annotate_trace::usage::Outcome;
use foldhash::HashMap;

use crate::names;
use crate::present::{count, time};
use crate::source::Ending;

/// How many names are kept, to suggest one in place of a name that matches nothing.
const MOST_NAMES: usize = 1000;

/// Of a call that fails after longer, only the last so many nanoseconds are sure to be kept.
const MOST_KEPT_OF_FAILURE: u64 = 60_000_000_000;

/// `NAME>DURATION` or `NAME=OUTCOME`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Condition {
    pattern: String,
    /// In nanoseconds.
    longer_than: u64,
    /// If there is one, it alone counts.
    outcome: Option<Ending>,
}

impl Condition {
    /// A name may hold a `>` of its own, as `Vec<T>::push` does.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        const EXPECTED: &str = "expected NAME>DURATION or NAME=OUTCOME, such as 'handle>100ms' or 'handle=panicked', in quotes for the shell";
        let ending = text.rsplit_once('=').and_then(|(name, word)| {
            Some((
                name.trim_end_matches('='),
                clap::ValueEnum::from_str(word.trim(), true).ok()?,
            ))
        });
        let (name, longer_than) = match (ending, text.rsplit_once('>')) {
            (Some((name, _)), _) => (name, 0),
            (None, Some((name, length))) => (
                name,
                parse_duration(length.strip_prefix('=').unwrap_or(length))?.as_nanos() as u64,
            ),
            (None, None) => return Err(EXPECTED.to_owned()),
        };
        match name.trim() {
            "" => Err(EXPECTED.to_owned()),
            name => Ok(Self {
                pattern: name.to_owned(),
                longer_than,
                outcome: ending.map(|it| it.1),
            }),
        }
    }
}

pub(crate) struct Call {
    /// Its copy of the library, and its number there.
    key: (usize, EventId),
    name: Box<str>,
    pub(crate) start: u64,
    /// While it is open, the time at which it was found to be too long.
    pub(crate) end: u64,
    pub(crate) is_open: bool,
    outcome: Outcome,
    is_by_outcome: bool,
}

impl Call {
    /// From when on its events have been kept.
    pub(crate) fn kept_from(&self) -> u64 {
        match self.is_by_outcome {
            true => self
                .start
                .max(self.end.saturating_sub(MOST_KEPT_OF_FAILURE)),
            false => self.start,
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.outcome {
            _ if self.is_open => "has been open for",
            Outcome::Panicked => "panicked after",
            Outcome::Cancelled => "was cancelled after",
            _ => "took",
        };
        write!(f, "{} {verb} {}", self.name, time(self.end - self.start))
    }
}

pub(crate) struct Trigger {
    /// One for each copy of the library.
    players: Vec<Player>,
    calls: Calls,
}

/// The calls of the condition's name.
#[derive(Default)]
struct Calls {
    condition: Condition,
    /// Calls that ended earlier do not count.
    since: u64,
    /// The copy whose events are coming.
    copy: usize,
    open: HashMap<(usize, EventId), (Box<str>, u64)>,
    /// Whether the name has been seen, be it in a flight recorder's past.
    has_match: bool,
    /// Whether one has been no poll. Until then polls stand in for futures that began unseen.
    has_whole_calls: bool,
    /// The first that has met the condition.
    found: Option<Call>,
    count: usize,
    /// How many of those have lost their ends.
    without_end: u64,
    longest: Option<u64>,
    /// Kept only until the name has been seen.
    other_names: BTreeSet<String>,
}

impl Trigger {
    pub(crate) fn new(condition: Condition, since: u64) -> Self {
        let calls = Calls {
            condition,
            since,
            ..Calls::default()
        };
        Self {
            players: Vec::new(),
            calls,
        }
    }

    /// `rounds` has one for each copy, and brings all events before `now`.
    pub(crate) fn play(&mut self, rounds: Vec<Round>, now: u64) {
        let (players, calls) = (&mut self.players, &mut self.calls);
        players.extend(rounds.iter().skip(players.len()).map(Player::new));
        for (copy, round) in rounds.into_iter().enumerate() {
            calls.copy = copy;
            players[copy].play(round, calls);
        }
        let open = calls.open.iter();
        let sure = open.filter(|&(&(copy, begun_by), _)| !players[copy].doubts(begun_by));
        if let Some((&key, (name, start))) = sure.min_by_key(|(_, (_, start))| start) {
            calls.judge(Call {
                key,
                name: name.clone(),
                start: *start,
                end: now.max(*start),
                is_open: true,
                outcome: Outcome::Unknown,
                is_by_outcome: false,
            });
        }
    }

    /// The first that has met the condition.
    pub(crate) fn call(&self) -> Option<&Call> {
        self.calls.found.as_ref()
    }

    /// Has it wait for another, though not for the same call again.
    pub(crate) fn rearm(&mut self) {
        if let Some(call) = self.calls.found.take() {
            self.calls.open.remove(&call.key);
        }
    }

    /// No call that began earlier will meet the condition. An older one is open only because its end was lost.
    pub(crate) fn earliest_start(&self, now: u64) -> u64 {
        let starts = self.calls.open.values().map(|&(_, start)| start);
        let limit = now.saturating_sub(match self.calls.condition.outcome {
            Some(_) => MOST_KEPT_OF_FAILURE,
            None => self.calls.condition.longer_than,
        });
        starts.fold(now, u64::min).max(limit)
    }

    /// The notes on the events that it has not seen, among which such a call may be.
    pub(crate) fn losses(&self) -> impl Iterator<Item = LeftOut> {
        let losses = self.players.iter().map(Player::losses);
        let all = losses.reduce(|a, b| a.combine(b, u64::saturating_add));
        let without_end = Some(self.calls.without_end).filter(|&count| count > 0);
        (all.unwrap_or_default().notes()).chain(without_end.map(LeftOut::WithoutEnd))
    }

    /// What it saw instead.
    pub(crate) fn why_unmet(&self) -> String {
        let (calls, pattern) = (&self.calls, &self.calls.condition.pattern);
        let Some(longest) = calls.longest else {
            if calls.has_match {
                return format!(
                    "nothing is written, since no whole call of {pattern} was seen meanwhile"
                );
            }
            let seen = calls.other_names.iter().map(String::as_str);
            return format!(
                "nothing is written, since {}",
                names::no_match(pattern, seen)
            );
        };
        if let Some(ending) = calls.condition.outcome {
            return format!(
                "nothing is written, since none of {} of {pattern} {}",
                count(calls.count, "call"),
                ending.verb()
            );
        }
        format!(
            "nothing is written, since no call of {pattern} took over {}: the longest of {} took {}",
            time(calls.condition.longer_than),
            count(calls.count, "call"),
            time(longest),
        )
    }
}

impl Calls {
    #[inline]
    fn begin(&mut self, range: &TraceEvent<'_>) {
        let (name, is_poll) = match range.device_track() {
            Some(_) => ([range.name(), DEVICE_SUFFIX].concat().into(), false),
            None => (Cow::from(range.name()), range.label.is_poll),
        };
        if names::matches_event(&self.condition.pattern, range) {
            self.has_match = true;
            self.has_whole_calls |= !is_poll;
            if !(is_poll && self.has_whole_calls) {
                self.count += 1;
                let name = [&*name, if is_poll { POLL_SUFFIX } else { "" }].concat();
                (self.open).insert((self.copy, range.id), (name.into(), range.time));
            }
        } else if !self.has_match
            && self.other_names.len() < MOST_NAMES
            && !self.other_names.contains(&*name)
        {
            self.other_names.insert(name.into_owned());
        }
    }

    #[inline]
    fn finish(&mut self, end: RangeEnd<'_>) {
        let key = (self.copy, end.begun_by);
        let Some((name, start)) = self.open.remove(&key) else {
            return;
        };
        if end.time < self.since {
            self.count -= 1;
        } else if end.is_lost {
            self.without_end += 1;
        } else {
            self.judge(Call {
                key,
                name,
                start,
                end: end.time.max(start),
                is_open: false,
                outcome: end.usage.outcome,
                is_by_outcome: self.condition.outcome.is_some(),
            });
        }
    }

    fn judge(&mut self, call: Call) {
        self.longest = self.longest.max(Some(call.end - call.start));
        let is_wanted = match &self.found {
            Some(found) => found.key == call.key && !call.is_open,
            None => match self.condition.outcome {
                Some(ending) => ending.is(call.outcome),
                None => call.end - call.start > self.condition.longer_than,
            },
        };
        if is_wanted {
            self.found = Some(call);
        }
    }
}

impl EventSink for Calls {
    fn push(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        self.begin(range);
    }

    fn pop(&mut self, _: &ThreadInfo, _: DomainId, end: RangeEnd<'_>) {
        self.finish(end);
    }

    fn start(&mut self, _: &ThreadInfo, range: &TraceEvent<'_>) {
        self.begin(range);
    }

    fn end(&mut self, _: &TraceEvent<'_>, end: RangeEnd<'_>) {
        self.finish(end);
    }
}

#[cfg(test)]
mod tests {
    use super::{Condition, Ending};

    #[test]
    fn a_condition_is_read_as_people_type_it() {
        for (text, pattern) in [
            ("handle>100ms", "handle"),
            (" handle > 0.1 s ", "handle"),
            ("handle>=100ms", "handle"),
            ("Vec<T>::push>100ms", "Vec<T>::push"),
            ("load page*>100000us", "load page*"),
        ] {
            let expected = Condition {
                pattern: pattern.to_owned(),
                longer_than: 100_000_000,
                outcome: None,
            };
            assert_eq!(Condition::parse(text), Ok(expected));
        }
        let failing = Condition::parse("Vec<T>::push == Panicked").unwrap();
        assert_eq!(
            (&*failing.pattern, failing.outcome),
            ("Vec<T>::push", Some(Ending::Panicked))
        );
        for text in [
            "handle",
            "handle=slow",
            "=panicked",
            ">100ms",
            "handle>",
            "handle>100",
            "handle<100ms",
        ] {
            assert!(Condition::parse(text).is_err(), "{text}");
        }
    }
}
