//! Device time: *spans* of work on a *track*, which is one queue of a device.
//!
//! A thread reports a span once its work is done, as a mark whose first fields are a [`SpanReport`].
//! [`Replay`](crate::replay::Replay) puts it on the host's clock. From there on it is a start/end
//! range whose first field, [`TRACK`], names its track.

mod alignment;

use std::ops::Range;

use crate::fields::{FieldBytes, FieldValue, Fields, FieldsIn, Number};

pub(crate) use alignment::{Alignment, Queue};

/// The argument that gives the track of a span.
pub const TRACK: &str = "annotate_track";

/// What follows the name of a track on its lanes, and the name of a span in the summary.
pub const DEVICE_SUFFIX: &str = " (device)";

/// A span is taken to be misreported if it is longer, by this many nanoseconds, than the time from
/// its submission to its report.
pub const MAX_EXCESS_NANOS: u64 = 10_000_000_000;

/// What viewers call the lanes of a track.
pub fn lane_title(track: &str) -> String {
    track.to_owned() + DEVICE_SUFFIX
}

/// What a thread knows of a span.
#[derive(Clone, Debug, PartialEq)]
pub struct SpanReport<'a> {
    /// The name of its track.
    pub track: &'a str,
    /// Tracks that give the same number share a device's clock. Else [`OWN_CLOCK`](Self::OWN_CLOCK).
    pub clock: u64,
    /// When the host submitted the work, in nanoseconds on the monotonic clock.
    pub submitted: u64,
    /// When the work ran, in nanoseconds on the device's clock.
    pub device: Range<u64>,
}

impl<'a> SpanReport<'a> {
    /// The clock of a track that is not known to share one.
    pub const OWN_CLOCK: u64 = 0;

    /// Begins a list of fields. The span's own follow.
    pub fn write_to(&self, fields: &mut FieldsIn<impl FieldBytes>) {
        fields.push(TRACK, FieldValue::Text(self.track));
        for number in [
            self.clock,
            self.submitted,
            self.device.start,
            self.device.end,
        ] {
            fields.push("", FieldValue::Number(Number::Unsigned(number)));
        }
    }

    /// The report, and the span's own fields. `None` if they are damaged.
    pub(crate) fn read(
        fields: &'a Fields,
    ) -> Option<(Self, impl Iterator<Item = (&'a str, FieldValue<'a>)>)> {
        let mut rest = fields.iter().skip(1);
        let mut number = || match rest.next()? {
            ("", FieldValue::Number(Number::Unsigned(number))) => Some(number),
            _ => None,
        };
        let report = Self {
            track: fields.first_text(TRACK)?,
            clock: number()?,
            submitted: number()?,
            device: number()?..number()?,
        };
        (report.device.start <= report.device.end).then_some((report, rest))
    }
}
