//! What a range used besides time, and how it ended.

/// A range of this many nanoseconds or more is *long*: viewers are given its CPU time.
pub const LONG_NANOS: u64 = 20_000;

/// Requests to the program's allocator.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Allocations {
    /// How many there were.
    pub count: u64,
    /// The sum of their sizes.
    pub bytes: u64,
}

impl Allocations {
    /// None at all.
    pub const ZERO: Self = Self { count: 0, bytes: 0 };
}

/// How a range ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(u8)]
pub enum Outcome {
    /// Nothing tells, as in another tool's trace.
    #[default]
    Unknown,
    /// It ran to its end.
    Completed,
    /// No panic unwound it. If it is a future, nothing tells whether that was done.
    Ended,
    /// A panic unwound it.
    Panicked,
    /// It is a future that was dropped before it was done.
    Cancelled,
}

impl Outcome {
    /// By their numbers.
    pub const ALL: [Self; 5] = [
        Self::Unknown,
        Self::Completed,
        Self::Ended,
        Self::Panicked,
        Self::Cancelled,
    ];

    /// The one with this number.
    pub fn numbered(number: u32) -> Self {
        Self::ALL.get(number as usize).copied().unwrap_or_default()
    }

    /// Its name in every output.
    pub fn word(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Completed => "completed",
            Self::Ended => "ended",
            Self::Panicked => "panicked",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether the range was cut off before its end.
    #[inline]
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Panicked | Self::Cancelled)
    }
}

/// What the end of a range says of the range, with the children on its thread. `None` was not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Of its nanoseconds, those that are not known to have been on a processor. The rest are its CPU time.
    pub waited: Option<u64>,
    /// The library's own are not among them.
    pub allocations: Option<Allocations>,
    /// Unknown while it is unfinished.
    pub outcome: Outcome,
}

impl Usage {
    /// Nothing was measured.
    pub const UNKNOWN: Self = Self {
        waited: None,
        allocations: None,
        outcome: Outcome::Unknown,
    };

    /// The CPU time of a range of this length.
    #[inline]
    pub fn cpu(&self, length: u64) -> Option<u64> {
        Some(length.saturating_sub(self.waited?))
    }

    /// That of a split range, if `self` is its latest part's. A filter that splits a range puts all
    /// in the last part, so the earlier ones need not be known.
    pub fn after(self, earlier: Self) -> Self {
        let before = earlier.allocations.unwrap_or_default();
        Self {
            waited: (self.waited).map(|it| it.saturating_add(earlier.waited.unwrap_or(0))),
            allocations: self.allocations.map(|it| Allocations {
                count: it.count.saturating_add(before.count),
                bytes: it.bytes.saturating_add(before.bytes),
            }),
            outcome: self.outcome,
        }
    }
}

/// The time for which a push/pop range was the newest on its thread, and what its children waited.
#[derive(Clone, Copy, Debug, Default)]
pub struct SelfTime {
    /// In nanoseconds.
    pub nanos: u64,
    children_waited: u64,
    is_in_doubt: bool,
}

impl SelfTime {
    /// For the end of the range at `at` among a thread's `open` ones, whose self times `of` gives.
    #[inline]
    pub fn note_end<T>(
        open: &mut [T],
        of: impl Fn(&mut T) -> &mut Self,
        at: usize,
        usage: &Usage,
        is_split: bool,
    ) {
        // Where it crosses newer ones, only the newest is known to have had what was waited.
        let newest = open.len() - 1;
        open[at..newest].iter_mut().for_each(|it| of(it).doubt());
        if let Some(around) = open[..at].last_mut().map(of) {
            around.add_child(usage);
            if at < newest || is_split {
                around.doubt();
            }
        }
    }

    /// For the end of a range that lies directly inside.
    #[inline]
    pub fn add_child(&mut self, child: &Usage) {
        match child.waited {
            Some(waited) => self.children_waited = self.children_waited.wrapping_add(waited),
            None => self.doubt(),
        }
    }

    /// For a range of which nothing tells what its children waited inside it, as where two cross.
    #[inline]
    pub fn doubt(&mut self) {
        self.is_in_doubt = true;
    }

    /// Adds that of another part of the same range.
    pub fn add_part(&mut self, other: &Self) {
        self.nanos = self.nanos.wrapping_add(other.nanos);
        self.children_waited = self.children_waited.wrapping_add(other.children_waited);
        self.is_in_doubt |= other.is_in_doubt;
    }

    /// How much of it was CPU time, in a range that has this usage.
    #[inline]
    pub fn cpu(&self, usage: &Usage) -> Option<u64> {
        let waited = usage.waited?.saturating_sub(self.children_waited);
        (usage.waited == Some(0) || !self.is_in_doubt).then(|| self.nanos.saturating_sub(waited))
    }
}
