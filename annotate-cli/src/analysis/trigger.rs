//! Watches events, as they come, for the first call of a name that takes too long.

use std::collections::BTreeSet;

use annotate_trace::device::DEVICE_SUFFIX;
use annotate_trace::model::{DomainId, EventId, EventSink, RangeEnd, ThreadInfo, TraceEvent};
use annotate_trace::quantity::parse_duration;
use foldhash::HashMap;

use super::names;
use crate::present::{count, time};

/// How many names are kept, to suggest one in place of a name that matches nothing.
const MOST_NAMES: usize = 1000;

/// `NAME>DURATION`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Condition {
    pattern: String,
    /// In nanoseconds.
    longer_than: u64,
}

impl Condition {
    /// A name may hold a `>` of its own, as `Vec<T>::push` does.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        const EXPECTED: &str =
            "expected NAME>DURATION, such as 'handle>100ms', in quotes for the shell";
        let (name, length) = text.rsplit_once('>').ok_or(EXPECTED)?;
        let length = parse_duration(length.strip_prefix('=').unwrap_or(length))?;
        match name.trim() {
            "" => Err(EXPECTED.to_owned()),
            name => Ok(Self {
                pattern: name.to_owned(),
                longer_than: length.as_nanos() as u64,
            }),
        }
    }

    /// What the triggers saw instead.
    pub(crate) fn why_unmet(&self, triggers: &[Trigger]) -> String {
        let Some(longest) = triggers.iter().filter_map(|it| it.longest).max() else {
            let seen = triggers.iter().flat_map(|it| &it.other_names);
            let no_match = names::no_match(&self.pattern, seen.map(String::as_str));
            return format!("nothing is written, since {no_match}");
        };
        format!(
            "nothing is written, since no call of {} took over {}: the longest of {} took {}",
            self.pattern,
            time(self.longer_than),
            count(triggers.iter().map(|it| it.calls).sum(), "call"),
            time(longest),
        )
    }
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) start: u64,
    pub(crate) end: u64,
}

/// With no condition it does nothing.
#[derive(Clone, Default)]
pub(crate) struct Trigger {
    condition: Option<Condition>,
    /// Calls that began earlier do not count.
    since: u64,
    /// The open calls of the name.
    open: HashMap<EventId, (Box<str>, u64)>,
    call: Option<Call>,
    calls: usize,
    longest: Option<u64>,
    /// Kept only until the name has been seen.
    other_names: BTreeSet<String>,
}

impl Trigger {
    pub(crate) fn new(condition: Option<Condition>, since: u64) -> Self {
        Self {
            condition,
            since,
            ..Self::default()
        }
    }

    /// The first that has met the condition.
    pub(crate) fn call(&self) -> Option<&Call> {
        self.call.as_ref()
    }

    /// When the oldest call began that may yet meet the condition.
    pub(crate) fn oldest_open(&self) -> Option<u64> {
        self.open.values().map(|&(_, start)| start).min()
    }

    #[inline]
    fn begin(&mut self, range: &TraceEvent<'_>) {
        let Some(condition) = &self.condition else {
            return;
        };
        let on_device = (range.device_track()).map(|_| [range.name(), DEVICE_SUFFIX].concat());
        if (range.label.is_poll && on_device.is_none()) || range.time < self.since {
            return;
        }
        let name = on_device.as_deref().unwrap_or(range.name());
        if names::matches(&condition.pattern, name) {
            self.open.insert(range.id, (name.into(), range.time));
        } else if self.calls == 0
            && self.other_names.len() < MOST_NAMES
            && !self.other_names.contains(name)
        {
            self.other_names.insert(name.to_owned());
        }
    }

    /// A call that is unfinished has taken at least that long.
    #[inline]
    fn finish(&mut self, end: RangeEnd<'_>) {
        if let Some(condition) = &self.condition
            && let Some((name, start)) = self.open.remove(&end.begun_by)
        {
            let length = end.time.saturating_sub(start);
            self.calls += 1;
            self.longest = self.longest.max(Some(length));
            if length > condition.longer_than && self.call.is_none() {
                self.call = Some(Call {
                    name: name.into(),
                    start,
                    end: end.time,
                });
            }
        }
    }
}

impl EventSink for Trigger {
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
    use super::Condition;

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
            };
            assert_eq!(Condition::parse(text), Ok(expected));
        }
        for text in ["handle", ">100ms", "handle>", "handle>100", "handle<100ms"] {
            assert!(Condition::parse(text).is_err(), "{text}");
        }
    }
}
