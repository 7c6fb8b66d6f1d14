//! A thread's *meters*: running counts, of which it records a change before its next event.

use crate::model::Number;
use crate::record::{RecordIn, RecordKind};
use crate::usage::Allocations;

/// What a thread's meters show. `None` is not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Meters {
    /// Nanoseconds off a processor.
    pub waited: Option<u64>,
    /// The program's own.
    pub allocations: Option<Allocations>,
    /// Which other copy of the library has counted those, or 0. The counts of two copies cannot be compared.
    pub guest: u32,
    /// Whether a panic is unwinding the thread.
    pub is_panicking: Option<bool>,
}

impl Meters {
    /// Before a thread's first record.
    pub const UNKNOWN: Self = Self {
        waited: None,
        allocations: None,
        guest: 0,
        is_panicking: None,
    };

    /// The most that the records of one change take.
    pub const MAX_WORDS: usize = 10;

    /// Gives `put` a record for each meter that differs from `noted`. A new wait counts only if at least
    /// `least_gap` nanoseconds have passed since the thread's last event.
    #[inline(never)]
    pub fn encode_changes(
        &self,
        noted: &Self,
        least_gap: u32,
        ticks: u64,
        put: &mut dyn FnMut(u64),
    ) {
        let mut record = |kind, subject, id, bytes: Option<u64>| {
            let mut record = RecordIn::<&[u8]>::new(kind, subject);
            (record.id, record.payload) = (id, bytes.map(Number::Unsigned));
            record.encode(ticks, &mut *put);
        };
        // It comes first, since a reader measures the gap from the record before.
        if self.waited != noted.waited {
            record(RecordKind::Waited, least_gap, self.waited, None);
        }
        if (self.allocations, self.guest) != (noted.allocations, noted.guest) {
            let (count, bytes) = self.allocations.map(|it| (it.count, it.bytes)).unzip();
            record(RecordKind::Allocated, self.guest, count, bytes);
        }
        if self.is_panicking != noted.is_panicking {
            record(
                RecordKind::Panicking,
                0,
                self.is_panicking.map(u64::from),
                None,
            );
        }
    }
}
