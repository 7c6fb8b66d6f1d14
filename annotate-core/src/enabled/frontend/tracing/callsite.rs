//! The site that stands for one of `tracing`'s callsites.

use std::ptr;

use annotate_trace::model::RangeId;
use tracing_core::field::Visit;
use tracing_core::{Event, Level, Metadata};

use super::fields::{self, Copier, PayloadFinder, Text};
use crate::enabled::catalog::{DomainInfo, Label};
use crate::enabled::frontend::domain::guard_if_attached;
use crate::enabled::frontend::site::Site;
use crate::enabled::runtime::{self, Call, ReentryGuard};
use crate::enabled::sys::report;
use crate::types::event::{self, PayloadValue};
use crate::types::intern::InternTable;
use crate::types::name::{DEFAULT_DOMAIN, Name};

const MAX_CALLSITES: usize = 16_384;

pub(super) struct Callsite {
    pub(super) site: Site,
    pub(super) has_payload: bool,
    metadata: &'static Metadata<'static>,
    naming: Naming,
}

#[derive(Clone, Copy, PartialEq)]
enum Naming {
    /// A span, or an event that was given a `name:`.
    Given,
    /// Each event is named by its message or fields.
    Text,
    /// One of the five through which `tracing-log` sends all `log` records.
    Log,
}

impl Callsite {
    /// `None` inside the library, and beyond the limit.
    pub(super) fn of(metadata: &'static Metadata<'static>) -> Option<&'static Self> {
        const SCATTER: u64 = 0x9E37_79B9_7F4A_7C15;
        static CALLSITES: InternTable<Callsite, MAX_CALLSITES> = InternTable::new();
        static FULL: report::Once = report::Once::new();

        let _reentry = ReentryGuard::from_outside()?;
        let hash = (ptr::from_ref(metadata).addr() as u64).wrapping_mul(SCATTER) >> u32::BITS;
        let matches = |callsite: &Self| ptr::eq(callsite.metadata, metadata);
        let found = CALLSITES.intern(hash as usize, matches, |_| Self::new(metadata));
        if found.is_none() {
            FULL.warn(format_args!(
                "more than {MAX_CALLSITES} tracing callsites: further ones are not heard"
            ));
        }
        found
    }

    #[cold]
    fn new(metadata: &'static Metadata<'static>) -> Self {
        let (naming, line) = (Naming::of(metadata), metadata.line().unwrap_or(0));
        let mut site = Site::new(
            match naming {
                Naming::Given => Name::Fixed(metadata.name()),
                Naming::Text | Naming::Log => Name::Dynamic,
            },
            domain_of(metadata.target()),
            metadata.module_path().unwrap_or(metadata.target()),
            metadata.file().unwrap_or_default(),
            line,
        );
        if metadata.is_event() {
            let level = *metadata.level();
            site = site.category(level.as_str()).color(color_of(level));
        }
        Self {
            site,
            has_payload: metadata.fields().field(fields::PAYLOAD).is_some(),
            metadata,
            naming,
        }
    }

    pub(super) fn payload(&self, record: impl FnOnce(&mut dyn Visit)) -> Option<PayloadValue> {
        let mut finder = PayloadFinder(None);
        if self.has_payload {
            record(&mut finder);
        }
        finder.0
    }

    /// With a `parent` function, the mark has the event's fields and parent too.
    pub(super) fn mark(
        &'static self,
        event: &Event<'_>,
        parent: Option<impl FnOnce() -> Option<RangeId>>,
    ) {
        if self.naming == Naming::Log {
            return self.mark_log_record(event);
        }
        self.site.mark_with(|keys| {
            if self.naming == Naming::Text {
                keys.name(&Text(event));
            }
            keys.set_payload(self.payload(|visitor| event.record(visitor)));
            if let Some(parent) = parent {
                keys.details.parent = parent();
                let skips_message = self.naming == Naming::Text;
                event.record(&mut Copier {
                    keys,
                    skips_message,
                });
            }
        });
    }

    /// A `log` record's domain is in a field, so the record cannot use the site.
    fn mark_log_record(&self, record: &Event<'_>) {
        let level = *self.metadata.level();
        fields::with_log_target(record, |target| {
            let Some(reentry) = guard_if_attached() else {
                return;
            };
            let label = Label::unnamed(DomainInfo::named(domain_of(target)), Some(level.as_str()));
            runtime::mark(
                Call::new(reentry, label),
                Some(&mut |keys| {
                    keys.copy_from(
                        &event::Event::new(format_args!("{}", Text(record))).color(color_of(level)),
                    );
                }),
            );
        });
    }
}

impl Naming {
    fn of(metadata: &Metadata<'_>) -> Self {
        // `tracing` calls an event `event src/main.rs:12` unless it is told otherwise.
        let is_default = |name: &str| {
            let line = format!(":{}", metadata.line().unwrap_or(0));
            name.starts_with("event ") && name.ends_with(&line)
        };
        let has_log_target = || metadata.fields().field(fields::LOG_TARGET).is_some();
        match metadata.name() {
            _ if !metadata.is_event() => Self::Given,
            "log event" if has_log_target() => Self::Log,
            name if is_default(name) => Self::Text,
            _ => Self::Given,
        }
    }
}

fn domain_of(target: &str) -> &str {
    let first = target.split("::").next().filter(|first| !first.is_empty());
    first.unwrap_or(DEFAULT_DOMAIN)
}

fn color_of(level: Level) -> u32 {
    match level {
        Level::ERROR => 0xE5484D,
        Level::WARN => 0xF5A623,
        Level::INFO => 0x46A758,
        Level::DEBUG => 0x5B9BD5,
        Level::TRACE => 0xA0A0A0,
    }
}
