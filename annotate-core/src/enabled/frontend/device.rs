//! `Track`: the spans that a program has timed on a device itself.

use std::ops::Range;
use std::time::{Duration, Instant};

use annotate_trace::device::{MAX_EXCESS_NANOS, SpanReport};
use annotate_trace::model::RangeId;

use super::domain::guard_if_attached;
use crate::enabled::catalog::{DomainInfo, Label, within_limit};
use crate::enabled::runtime::{self, Call, Status};
use crate::enabled::sys::{os, report};
use crate::types::event::Event;

/// A `submitted` that is further ahead is taken for a mistake.
const FURTHEST_SUBMISSION: Duration = Duration::from_secs(24 * 3600);

/// Whether a span may be heard. It is all that an idle call costs.
#[inline]
pub(crate) fn may_hear_spans() -> bool {
    !Status::is_idle()
}

#[cold]
#[inline(never)]
pub(crate) fn record_span(
    track: &str,
    parent: RangeId,
    domain: &str,
    event: &Event<'_>,
    submitted: Instant,
    device: Range<u64>,
) {
    let Some(reentry) = guard_if_attached() else {
        return;
    };
    runtime::warn_if_too_late();
    let domain = DomainInfo::named(domain);
    let backends = runtime::attached().ours();
    if backends.is_empty() || !runtime::is_heard(domain) {
        return;
    }
    let Some(report) = checked_report(within_limit(track), submitted, device) else {
        return;
    };
    runtime::mark(
        Call::to(backends, reentry, Label::unnamed(domain, event.category)),
        Some(&mut |keys| {
            keys.copy_from(event);
            keys.details.parent = parent.get();
            report.write_to(&mut keys.details.fields);
        }),
    );
}

/// `None`, with a warning, if the times cannot be right.
fn checked_report(track: &str, submitted: Instant, device: Range<u64>) -> Option<SpanReport<'_>> {
    static BACKWARDS: report::Once = report::Once::new();
    static TOO_LONG: report::Once = report::Once::new();
    static UNLIKELY_SUBMISSION: report::Once = report::Once::new();

    let Range { start, end } = device;
    let longest = submitted.elapsed() + Duration::from_nanos(MAX_EXCESS_NANOS);
    let (warning, fault) = match on_monotonic_clock(submitted) {
        _ if end < start => (&BACKWARDS, "ends before it starts"),
        _ if Duration::from_nanos(end - start) > longest => (
            &TOO_LONG,
            "is far longer than the time since it was submitted",
        ),
        None => (
            &UNLIKELY_SUBMISSION,
            "was submitted before the machine started, or far in the future",
        ),
        Some(submitted) => {
            return Some(SpanReport {
                track,
                clock: SpanReport::OWN_CLOCK,
                submitted,
                device,
            });
        }
    };
    warning.warn(format_args!(
        "the span {start}..{end} ns on the track {track:?} {fault}: such spans are not recorded"
    ));
    None
}

/// The result is never early. Of two tries it is the one that a pause between the clocks delays least.
fn on_monotonic_clock(time: Instant) -> Option<u64> {
    let estimate = || {
        let (now, nanos) = (Instant::now(), os::monotonic_nanos());
        let ahead =
            Some(time.saturating_duration_since(now)).filter(|&it| it < FURTHEST_SUBMISSION)?;
        let since_boot = (Duration::from_nanos(nanos) + ahead)
            .checked_sub(now.saturating_duration_since(time))?;
        Some(since_boot.as_nanos() as u64)
    };
    estimate().min(estimate())
}
