//! All that the filters want to know of one range, in a few bits.

use annotate_trace::list::grown_to;
use annotate_trace::model::{Details, FieldValue, Fields, Number, RangeEnd, TraceEvent};
use smallvec::SmallVec;

use super::flags::{Filters, MOST_CONDITIONS};
use crate::names;

/// The field that holds a range's value of [`Filters::inherited`], be that its own or an ancestor's.
pub(crate) const INHERITED_VALUE: &str = "annotate_by";

// The bits below these are the conditions'.
/// It is a call of `--inside`.
const INSIDE: u16 = 1 << MOST_CONDITIONS;
/// It has the outcome that is asked for. No child inherits this or the next.
const OUTCOME: u16 = INSIDE << 1;
/// It repeats its future's first fields, which that may have replaced since.
const POLL: u16 = INSIDE << 2;

/// The bytes of [`Fields`] whose one field is [`INHERITED_VALUE`].
pub(super) type ValueBytes = SmallVec<[u8; 32]>;

#[derive(Clone, Default)]
pub(super) struct Facts {
    /// The questions that it answers, and those to which it says yes.
    pub(super) known: u16,
    pub(super) holds: u16,
    pub(super) value: Option<ValueBytes>,
}

impl Facts {
    pub(super) fn is_empty(&self) -> bool {
        self.known == 0 && self.value.is_none()
    }

    fn answer(&mut self, question: u16, holds: bool) {
        self.known |= question;
        self.holds = self.holds & !question | if holds { question } else { 0 };
    }

    /// These, and where they say nothing those of `older`.
    pub(super) fn or(self, older: Self) -> Self {
        Self {
            known: self.known | older.known,
            holds: self.holds | (older.holds & !self.known),
            value: self.value.or(older.value),
        }
    }

    /// Those of a range that has these of its own, and this parent.
    #[inline]
    pub(super) fn under(self, parent: &Self) -> Self {
        let inherited = Self {
            known: parent.known & !(OUTCOME | POLL),
            holds: parent.holds & !(OUTCOME | POLL),
            value: parent.value.clone(),
        };
        match self.holds & POLL {
            0 => self.or(inherited),
            _ => inherited.or(self),
        }
    }
}

/// Finds the facts that the events of one process state.
pub(super) struct Examiner<'a> {
    pub(super) filters: &'a Filters,
    required: u16,
    /// By label, for static names: whether it is `--inside`'s.
    is_inside: Vec<Option<bool>>,
    scratch: Fields,
}

impl<'a> Examiner<'a> {
    pub(super) fn new(filters: &'a Filters) -> Self {
        let inside = filters.inside.as_ref().map_or(0, |_| INSIDE);
        Self {
            filters,
            required: ((1 << filters.conditions.len()) - 1)
                | inside
                | filters.outcome.map_or(0, |_| OUTCOME),
            is_inside: Vec::new(),
            scratch: Fields::new(),
        }
    }

    /// Whether any range's facts matter.
    pub(super) fn asks_anything(&self) -> bool {
        self.required != 0 || self.filters.inherited.is_some()
    }

    #[inline]
    pub(super) fn keeps(&self, facts: &Facts) -> bool {
        facts.holds & self.required == self.required
    }

    /// For a beginning or a mark.
    #[inline]
    pub(super) fn of_event(&mut self, event: &TraceEvent<'_>) -> Facts {
        let mut facts = self.of_fields(event.payload, event.details);
        if event.label.is_poll {
            facts.answer(POLL, true);
        }
        if let Some(pattern) = &self.filters.inside {
            let matches = || names::matches_event(pattern, event);
            let is_inside = match event.label.name.is_some() && event.details.is_none() {
                true => *grown_to(&mut self.is_inside, event.label.id.index())
                    .get_or_insert_with(matches),
                false => matches(),
            };
            if is_inside {
                facts.answer(INSIDE, true);
            }
        }
        facts
    }

    #[inline]
    pub(super) fn of_end(&mut self, end: &RangeEnd<'_>) -> Facts {
        let mut facts = self.of_fields(None, end.details);
        if self
            .filters
            .outcome
            .is_some_and(|it| it.is(end.usage.outcome))
        {
            facts.answer(OUTCOME, true);
        }
        facts
    }

    #[inline]
    fn of_fields(&mut self, payload: Option<Number>, details: Option<&Details>) -> Facts {
        let mut facts = Facts::default();
        let field = |name: &str| match name {
            "payload" => payload.map(FieldValue::Number),
            _ => details?.fields.get(name),
        };
        for (at, condition) in self.filters.conditions.iter().enumerate() {
            if let Some(value) = field(&condition.field) {
                facts.answer(1 << at, condition.holds(value));
            }
        }
        if let Some(value) = self.filters.inherited.as_deref().and_then(field) {
            self.scratch.clear();
            self.scratch.push_inline(INHERITED_VALUE, value);
            facts.value = Some(ValueBytes::from_slice(self.scratch.bytes()));
        }
        facts
    }
}
