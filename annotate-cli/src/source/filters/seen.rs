//! What the files hold of all that the filters name, so that a mistake gets a message and no empty answer.

use std::collections::BTreeSet;

use annotate_trace::model::{Details, FieldValue, Number};

use super::condition::Condition;
use super::flags::Filters;
use crate::names::{self, nearest};
use crate::present::{count, field_as_text, some_of};
use crate::source::numbers::parse_number;
use crate::source::process::Process;

/// Whether something was found, and until then what was there in its place.
#[derive(Clone, Default)]
pub(super) struct Search {
    is_found: bool,
    others: BTreeSet<String>,
}

impl Search {
    const MOST_OTHERS: usize = 2000;

    /// `is_it` is asked only until it says yes.
    #[inline]
    pub(super) fn look_at(&mut self, text: &str, is_it: impl FnOnce() -> bool) {
        self.is_found = self.is_found || is_it();
        if !self.is_found && self.others.len() < Self::MOST_OTHERS && !self.others.contains(text) {
            self.others.insert(text.to_owned());
        }
    }

    fn add(&mut self, other: Self) {
        self.is_found |= other.is_found;
        (self.others).extend(
            other
                .others
                .into_iter()
                .take(Self::MOST_OTHERS.saturating_sub(self.others.len())),
        );
    }

    /// `None` if it was found.
    fn others(&self) -> Option<impl Iterator<Item = &str>> {
        (!self.is_found).then(|| self.others.iter().map(String::as_str))
    }
}

#[derive(Clone, Default)]
struct OfCondition {
    field: Search,
    value: Search,
    has_number: bool,
    has_text: bool,
}

#[derive(Default)]
pub(super) struct Seen {
    conditions: Vec<OfCondition>,
    inherited: Search,
    pub(super) inside: Search,
    pub(super) steps: Search,
    /// The most calls of `--during`'s name in one process.
    pub(super) most_steps: usize,
    /// Every name of a thread or of a device's lane, and whether the filter keeps any.
    pub(super) threads: Search,
    pub(super) has_outcome: bool,
}

/// A filter that matches nothing.
pub(in crate::source) struct Complaint {
    pub(in crate::source) text: String,
    /// If not, that may be just the answer.
    pub(in crate::source) is_mistake: bool,
}

impl Seen {
    pub(super) fn new(filters: &Filters) -> Self {
        Self {
            conditions: vec![OfCondition::default(); filters.conditions.len()],
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn add_fields(
        &mut self,
        filters: &Filters,
        payload: Option<Number>,
        details: Option<&Details>,
    ) {
        if !self.conditions.is_empty() || (filters.inherited.is_some() && !self.inherited.is_found)
        {
            let payload = payload.map(|it| ("payload", FieldValue::Number(it)));
            (payload
                .into_iter()
                .chain(details.unwrap_or(Details::NONE).fields.iter()))
            .for_each(|(name, value)| self.add_field(filters, name, value));
        }
    }

    #[inline]
    fn add_field(&mut self, filters: &Filters, name: &str, value: FieldValue<'_>) {
        if let Some(inherited) = &filters.inherited {
            self.inherited.look_at(name, || name == inherited);
        }
        for (seen, condition) in self.conditions.iter_mut().zip(&filters.conditions) {
            seen.field.look_at(name, || name == condition.field);
            if !(seen.value.is_found && seen.has_text) && name == condition.field {
                seen.add_value(condition, value);
            }
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        for (own, other) in self.conditions.iter_mut().zip(other.conditions) {
            own.field.add(other.field);
            own.value.add(other.value);
            (own.has_number, own.has_text) = (
                own.has_number || other.has_number,
                own.has_text || other.has_text,
            );
        }
        self.inherited.add(other.inherited);
        self.inside.add(other.inside);
        self.steps.add(other.steps);
        self.threads.add(other.threads);
        self.most_steps = self.most_steps.max(other.most_steps);
        self.has_outcome |= other.has_outcome;
    }

    pub(super) fn complaints<'a>(
        &self,
        filters: &Filters,
        processes: impl Iterator<Item = &'a Process>,
    ) -> Vec<Complaint> {
        let no_range =
            |name: &String, seen: &Search| Some(names::no_match(name, seen.others()?).to_string());
        let steps = filters.during.as_ref().and_then(|steps| {
            let too_few = (self.most_steps as u64 <= steps.first).then(|| {
                format!(
                    "no process has more than {} of {}, and they count from 0",
                    count(self.most_steps, "call"),
                    steps.name
                )
            });
            no_range(&steps.name, &self.steps).or(too_few)
        });
        let threads = filters.threads.as_ref().and_then(|(list, _)| {
            Some(format!(
                "--threads {list} keeps no thread; {}",
                nearest("names", list, self.threads.others()?)
            ))
        });
        let mistakes = [
            on_ranks(filters, processes),
            filters
                .inherited
                .as_ref()
                .and_then(|it| Some(names::no_field(it, self.inherited.others()?))),
            filters
                .inside
                .as_ref()
                .and_then(|it| no_range(it, &self.inside)),
            steps,
            threads,
        ];
        let mut all = Vec::from_iter(mistakes.into_iter().flatten().map(|text| Complaint {
            text,
            is_mistake: true,
        }));
        all.extend(
            self.conditions
                .iter()
                .zip(&filters.conditions)
                .filter_map(|(seen, it)| seen.complaint(it)),
        );
        all.extend(
            filters
                .outcome
                .filter(|_| !self.has_outcome)
                .map(|it| Complaint {
                    text: format!("no range is known that {}", it.verb()),
                    is_mistake: false,
                }),
        );
        all
    }
}

impl OfCondition {
    fn add_value(&mut self, condition: &Condition, value: FieldValue<'_>) {
        self.has_text |= !matches!(value, FieldValue::Number(_));
        if self.value.is_found {
            return;
        }
        let text = match value {
            FieldValue::Text(text) => text.to_owned(),
            _ => field_as_text("", value).split_off(1),
        };
        self.has_number |= parse_number(&text).is_ok();
        self.value.look_at(&text, || {
            condition.holds(value) != condition.excludes_text()
        });
    }

    fn complaint(&self, condition: &Condition) -> Option<Complaint> {
        let Condition {
            whole, field, text, ..
        } = condition;
        let (text, is_mistake) = match (self.field.others(), self.value.others()) {
            (Some(others), _) => (names::no_field(field, others), true),
            _ if condition.number.is_none() && !self.has_text => {
                (format!("{whole} makes no sense: {field} is a number"), true)
            }
            (_, None) => return None,
            (_, Some(others)) if condition.is_order() && !self.has_number => {
                let values = some_of(&Vec::from_iter(others));
                (
                    format!("{whole} makes no sense: {field} is no number, but {values}"),
                    true,
                )
            }
            (_, Some(others)) if condition.excludes_text() => (
                format!(
                    "{whole} leaves out no value; {}",
                    nearest("values", text, others)
                ),
                false,
            ),
            _ if condition.is_order() => (format!("no range has {whole}"), false),
            (_, Some(others)) => (
                format!("no range has {whole}; {}", nearest("values", text, others)),
                condition.is_equality() && condition.number.is_none(),
            ),
        };
        Some(Complaint { text, is_mistake })
    }
}

fn on_ranks<'a>(filters: &Filters, processes: impl Iterator<Item = &'a Process>) -> Option<String> {
    let ranks = BTreeSet::from_iter(processes.filter_map(Process::rank));
    let missing = filters
        .ranks
        .iter()
        .find(|&it| ranks.range(it.clone()).next().is_none())?;
    let there = match (ranks.first(), ranks.last()) {
        (Some(first), Some(last)) => format!(
            "there are {}, from {first} to {last}",
            count(ranks.len(), "rank")
        ),
        _ => "none has a rank".to_owned(),
    };
    Some(format!("no process has rank {}; {there}", missing.start()))
}
