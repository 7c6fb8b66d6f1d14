//! What the members beside `traceEvents` say.

use crate::source::json::syntax::Json;

#[derive(Default)]
pub(in crate::source::json) struct Heading {
    pub(super) rank: Option<u64>,
    pub(super) host: String,
    /// Added to a time, it gives the wall clock's.
    pub(super) wall_offset: Option<u64>,
    /// Whether the profiler's buffer was too small for all events.
    pub(super) has_overflowed: bool,
}

impl Heading {
    /// The members that [`note`](Self::note) knows. The first three are PyTorch's.
    pub(in crate::source::json) const MEMBERS: [&str; 4] = [
        "distributedInfo",
        "host_name",
        "baseTimeNanoseconds",
        "viztracer_metadata",
    ];

    pub(in crate::source::json) fn note(&mut self, key: &str, value: Json<'_>) {
        match key {
            "distributedInfo" => self.rank = value.get("rank").as_u64(),
            "host_name" => self.host = value.text().into_owned(),
            "baseTimeNanoseconds" => self.wall_offset = value.as_u64(),
            _ => {
                self.has_overflowed = value.get("overflow").0 == b"true";
                let base = value.get("baseTimeNanoseconds").as_u64();
                self.wall_offset = self.wall_offset.or(base);
            }
        }
    }
}
