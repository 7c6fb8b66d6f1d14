//! Time on a device, from the timestamps of any API.

use std::ops::Range;
use std::time::Instant;

use super::domain::Domain;
use super::range_id::RangeId;
use crate::implementation;
use crate::types::event::Event;

/// One queue of a device, such as a GPU. It gets a lane in a trace, and its work gets summary rows
/// `NAME (device)`.
///
/// Equal names are one track. Vendors' profilers are not told of it, since they time devices themselves.
///
/// ```
/// use std::time::Instant;
///
/// use annotate::{Domain, Track};
///
/// static RENDER: Domain = Domain::new("render");
/// static GPU: Track = Track::named("gpu 0");
/// # fn submit() {}
/// # fn wait_for_timestamps() -> (u64, u64) { (1000, 3000) }
///
/// let submitted = Instant::now();
/// submit();
/// let (start_ns, end_ns) = wait_for_timestamps();
/// GPU.record(&RENDER, "blur", submitted, start_ns..end_ns);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Track<Name = &'static str> {
    name: Name,
    parent: RangeId,
}

impl<Name: AsRef<str>> Track<Name> {
    /// The track of this name, which may be a `&str` or a `String`.
    #[inline]
    pub const fn named(name: Name) -> Self {
        Self {
            name,
            parent: RangeId::EMPTY,
        }
    }

    /// The same track, for work that the range `parent` submitted. Call trees show it under that range.
    #[inline]
    pub fn parent(&self, parent: RangeId) -> Track<&str> {
        Track {
            name: self.name.as_ref(),
            parent,
        }
    }

    /// Records work that is done, from any thread, if the domain is heard now.
    ///
    /// `submitted` is a moment just before the work went to the device. `device_ns` is when it ran, in
    /// nanoseconds on the device's own clock. Times that cannot be right get a line on stderr instead.
    #[inline]
    pub fn record<'a>(
        &self,
        domain: &'static Domain,
        event: impl Into<Event<'a>>,
        submitted: Instant,
        device_ns: Range<u64>,
    ) {
        if implementation::may_hear_spans() {
            implementation::record_span(
                self.name.as_ref(),
                self.parent.0,
                domain.name(),
                &event.into(),
                submitted,
                device_ns,
            );
        }
    }
}
