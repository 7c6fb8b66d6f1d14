//! The arguments by which an end gives its range's [`Usage`].
//!
//! Most ranges neither wait, allocate nor fail. So each lane has a *usual* usage, and an end gives only
//! what differs from that. A value of 0 or `unknown`, or an outcome that is no failure, becomes the usual one.

use crate::details::SPLIT;
use crate::model::{FieldValue, Number, RangeEnd};
use crate::usage::{Allocations, Outcome, Usage};

const WAITED: &str = "annotate_waited_ns";
const ALLOCATIONS: &str = "annotate_allocations";
const BYTES: &str = "annotate_allocated_bytes";
const OUTCOME: &str = "annotate_outcome";

/// The words by which a trace says that its lanes begin as [`Usual::on_thread`] and
/// [`Usual::on_no_thread`]. In earlier releases nothing is known.
pub const MEASURED: &str = "A range that does not say otherwise neither waited nor failed.";

/// What an end means by saying nothing. By default, that nothing is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usual(Usage);

/// What the arguments of one end say.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stated {
    /// As in [`Usage`].
    pub waited: Option<Option<u64>>,
    allocations: Option<Option<u64>>,
    bytes: u64,
    outcome: Option<Outcome>,
}

/// Gives `put` every argument of an end.
pub(super) fn end_arguments(
    end: &RangeEnd<'_>,
    usual: &mut Usual,
    put: &mut dyn FnMut(&str, FieldValue<'_>),
) {
    if end.is_unfinished {
        put("unfinished", FieldValue::Bool(true));
    }
    if let Some(details) = end.details {
        details.arguments(SPLIT, put);
    }
    usual.write(end, put);
}

impl Usual {
    /// For a new lane of a thread.
    pub const fn on_thread() -> Self {
        Self(Usage {
            waited: Some(0),
            allocations: None,
            outcome: Outcome::Completed,
        })
    }

    /// For all start/end ranges of a process together.
    pub const fn on_no_thread() -> Self {
        Self(Usage {
            outcome: Outcome::Ended,
            ..Usage::UNKNOWN
        })
    }

    /// Whether a finished range with this usage needs no argument.
    #[inline(always)]
    pub(super) fn is(&self, usage: &Usage) -> bool {
        self.0 == *usage
    }

    /// Gives `put` the arguments of an end. Of an unfinished range, nothing is usual.
    fn write(&mut self, end: &RangeEnd<'_>, put: &mut dyn FnMut(&str, FieldValue<'_>)) {
        let (usage, usual) = (end.usage, self.for_end(end.is_unfinished));
        let number = |value: Option<u64>| match value {
            Some(value) => FieldValue::Number(Number::Unsigned(value)),
            None => FieldValue::Text(Outcome::Unknown.word()),
        };
        if usage.waited != usual.waited {
            put(WAITED, number(usage.waited));
        }
        if usage.allocations != usual.allocations {
            put(ALLOCATIONS, number(usage.allocations.map(|it| it.count)));
            if let Some(bytes @ 1..) = usage.allocations.map(|it| it.bytes) {
                put(BYTES, number(Some(bytes)));
            }
        }
        if usage.outcome != usual.outcome {
            put(OUTCOME, FieldValue::Text(usage.outcome.word()));
        }
        self.follow(&usage, end.is_unfinished);
    }

    /// The usage that an end's arguments stand for.
    #[inline]
    pub fn read(&mut self, stated: &Stated, is_unfinished: bool) -> Usage {
        let usual = self.for_end(is_unfinished);
        if *stated == Stated::NOTHING {
            return usual;
        }
        let bytes = stated.bytes;
        let allocations =
            (stated.allocations).map(|it| it.map(|count| Allocations { count, bytes }));
        let usage = Usage {
            waited: stated.waited.unwrap_or(usual.waited),
            allocations: allocations.unwrap_or(usual.allocations),
            outcome: stated.outcome.unwrap_or(usual.outcome),
        };
        self.follow(&usage, is_unfinished);
        usage
    }

    #[inline]
    fn for_end(&self, is_unfinished: bool) -> Usage {
        if is_unfinished {
            Usage::UNKNOWN
        } else {
            self.0
        }
    }

    #[inline]
    fn follow(&mut self, usage: &Usage, is_unfinished: bool) {
        if is_unfinished {
            return;
        }
        if usage.waited.is_none_or(|it| it == 0) {
            self.0.waited = usage.waited;
        }
        if usage.allocations.is_none_or(|it| it == Allocations::ZERO) {
            self.0.allocations = usage.allocations;
        }
        if !usage.outcome.is_failure() {
            self.0.outcome = usage.outcome;
        }
    }
}

impl Stated {
    /// That of an end with no such arguments.
    pub const NOTHING: Self = Self {
        waited: None,
        allocations: None,
        bytes: 0,
        outcome: None,
    };

    /// Takes in an argument, and returns whether it is one of these. A value that makes no sense is unknown.
    #[inline]
    pub fn add(&mut self, name: &str, value: FieldValue<'_>) -> bool {
        // JSON has a very large number as text, and a script may have made a float of any.
        let number = || match value {
            FieldValue::Number(Number::Unsigned(value)) => Some(value),
            FieldValue::Number(Number::Float(value)) if value >= 0.0 => Some(value as u64),
            FieldValue::Text(text) => text.parse().ok(),
            _ => None,
        };
        match name {
            WAITED => self.waited = Some(number()),
            ALLOCATIONS => self.allocations = Some(number()),
            BYTES => self.bytes = number().unwrap_or(0),
            OUTCOME => {
                let is_it = |it: &Outcome| value == FieldValue::Text(it.word());
                self.outcome = Some(Outcome::ALL.into_iter().find(is_it).unwrap_or_default());
            }
            _ => return false,
        }
        true
    }
}
