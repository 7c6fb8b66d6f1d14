//! The ranges of code in other languages: all that `annotate-nvtx` needs of the runtime.
//!
//! Such code has no sites, so it asks for its labels itself. Any name may open the capture window.

#![expect(
    missing_debug_implementations,
    clippy::new_without_default,
    reason = "one crate of ours uses it, through `__private`"
)]

mod state;

pub use annotate_trace::model::Number;
pub use state::{ProcessLocal, Warning};

use annotate_trace::model::DomainId;

use super::domain::guard_if_attached;
use crate::enabled::backend::records::meter;
use crate::enabled::catalog::{self, Category, DomainInfo, within_limit};
use crate::enabled::runtime::{self, Call, KeyFn, Keys, StartEndRange, Status, shortcut};
use crate::types::event::{Event, Payload};
use crate::types::intern::leak;
use crate::types::{name, text};

/// The most bytes that are kept of a text.
pub const MAX_TEXT_BYTES: usize = text::MAX_BYTES;

/// Stands for every name beyond a limit on their number.
pub const OTHER: &str = name::OTHER;

/// To be called before the first event. The other code's panics are not this copy's, so no outcome is known.
pub fn overlook_panics() {
    meter::overlook_panics();
}

/// Whether events are of no use, so that their caller need not read them.
#[inline]
pub fn is_idle() -> bool {
    Status::is_idle()
}

#[derive(Clone, Copy)]
pub struct Domain(&'static DomainInfo);

impl Domain {
    /// An empty name is the default domain.
    pub fn named(name: &str) -> Self {
        Self(DomainInfo::named(match name {
            "" => name::DEFAULT_DOMAIN,
            name => name,
        }))
    }

    #[inline]
    pub fn with_id(id: u16) -> Option<Self> {
        DomainInfo::with_id(DomainId(id)).map(Self)
    }

    #[inline]
    pub fn id(self) -> u16 {
        self.0.id.0
    }

    /// Makes a label that is never freed, so the caller must limit their number.
    pub fn new_label(self, name: &'static str, category: Option<&str>) -> Label {
        let mut label = catalog::Label::new(self.0, Some(within_limit(name)));
        label.category = category.and_then(|name| Category::named(self.0, name));
        Label(leak(label))
    }

    /// The label of events that bring their own name.
    #[inline]
    pub fn unnamed_label(self, category: Option<&'static str>) -> Label {
        Label(catalog::Label::unnamed(self.0, category))
    }

    /// `None` beyond the limit on counters.
    pub fn counter_label(self, name: &str) -> Option<Label> {
        catalog::Label::of_counter(self.0, name).map(Label)
    }

    /// Closes the newest push, and returns its depth if it was heard.
    #[inline(always)]
    pub fn pop(self) -> Option<usize> {
        runtime::pop(&guard_if_attached()?, self.0)
    }
}

/// A domain, with a category and a static name if it has them.
#[derive(Clone, Copy)]
pub struct Label(&'static catalog::Label);

impl Label {
    pub fn sample(self, value: impl Payload) {
        if let Some(reentry) = guard_if_attached() {
            runtime::warn_if_too_late();
            let call = Call::new(reentry, self.0);
            runtime::sample(call, Some(&mut |keys| keys.payload(&value)));
        }
    }
}

/// One range or mark.
#[derive(Clone, Copy)]
pub struct Annotation<'a> {
    pub label: Label,
    /// Empty unless the label has none.
    pub name: &'a str,
    /// `0xRRGGBB`.
    pub color: Option<u32>,
    pub payload: Option<Number>,
    /// A name and a text.
    pub field: Option<(&'a str, &'a str)>,
}

impl Annotation<'_> {
    /// Returns the range's depth if it is heard.
    #[inline(always)]
    pub fn push(self) -> Option<usize> {
        let call = self.call_of_range()?;
        if self.field.is_none()
            && let Some(depth) = shortcut::try_push_pooled(&call, self.name, self.payload)
        {
            return Some(depth);
        }
        self.send(call, runtime::push)
    }

    pub fn start(self) -> Option<StartEndRange> {
        Some(self.send(self.call_of_range()?, runtime::start))
    }

    pub fn mark(self) {
        if let Some(reentry) = guard_if_attached() {
            self.send(Call::new(reentry, self.label.0), runtime::mark);
        }
    }

    #[inline(always)]
    fn call_of_range(self) -> Option<Call> {
        let (reentry, Label(label)) = (guard_if_attached()?, self.label);
        let name = label.name.unwrap_or(self.name);
        Some(Call::counted(reentry, label, name))
    }

    #[inline(never)]
    fn send<R>(self, call: Call, send: fn(Call, KeyFn<'_>) -> R) -> R {
        runtime::warn_if_too_late();
        let mut fill = |keys: &mut Keys| {
            keys.copy_from(&Event {
                color: self.color,
                ..Event::new(self.name)
            });
            keys.payload = self.payload;
            if let Some((name, text)) = self.field {
                keys.field(name, text);
            }
        };
        send(call, Some(&mut fill))
    }
}
