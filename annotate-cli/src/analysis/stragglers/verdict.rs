//! What is found out about a group of peers. Processes are indexes among the survey's members.

use annotate_trace::summary::Length;

use super::rows::RowId;

/// A loss under this share of the run is not worth a name.
pub(super) const LEAST_SHARE: f64 = 0.1;
/// The same where there are too few calls to measure the noise.
pub(super) const LEAST_SHARE_OF_FEW: f64 = 0.25;
/// A busy machine can take so many nanoseconds from any process.
pub(super) const STALL: f64 = 10e6;

#[derive(Default)]
pub(crate) struct Verdict {
    pub(crate) meeting_points: Vec<RowId>,
    /// The worst first.
    pub(crate) behind: Vec<Behind>,
    /// Why nobody is named, though somebody stands out.
    pub(crate) doubt: Option<Doubt>,
    /// Most peers may be late, or each in turn. Then only this shows it.
    pub(crate) waits: Option<Waits>,
}

impl From<Doubt> for Verdict {
    fn from(doubt: Doubt) -> Self {
        Self {
            doubt: Some(doubt),
            ..Self::default()
        }
    }
}

/// Time at the meeting points.
pub(crate) struct Waits {
    /// The members with the least and the most, and how much that is.
    pub(crate) least: (usize, u64),
    pub(crate) most: (usize, u64),
    /// The time that was compared.
    pub(crate) run: u64,
}

impl Waits {
    pub(crate) fn are_uneven(&self) -> bool {
        (self.most.1 - self.least.1) as f64 > LEAST_SHARE_OF_FEW * self.run as f64
    }
}

pub(crate) struct Behind {
    pub(crate) member: usize,
    pub(crate) lost: Length,
    pub(crate) place: Place,
    pub(crate) evidence: Evidence,
    /// Those of its rank that are slower than their own peers.
    pub(crate) workers: Vec<usize>,
    /// How much of the loss was on a processor, if that is known.
    pub(crate) computing: Option<u64>,
}

impl Behind {
    pub(super) fn new(member: usize, lost: Length, place: Place, evidence: Evidence) -> Self {
        Self {
            member,
            lost,
            place,
            evidence,
            workers: Vec::new(),
            computing: None,
        }
    }
}

/// Where the time was lost.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    /// One range explains half of it or more.
    In(RowId),
    /// Several do together, and this one most.
    Several(RowId),
    BetweenRanges,
}

impl Place {
    pub(crate) fn row(self) -> Option<RowId> {
        match self {
            Self::In(row) | Self::Several(row) => Some(row),
            Self::BetweenRanges => None,
        }
    }
}

pub(crate) enum Evidence {
    /// It comes late to a meeting point.
    Late {
        at: RowId,
        /// The first and last of each run of calls that it was late for, counted from 0.
        calls: Vec<(u64, u64)>,
        /// How many were compared.
        of: u64,
        /// If more than 1, `calls` are those of whole batches, which each hold a late call.
        per_batch: u64,
        /// Its time in the meeting points, and the most that a peer had.
        waited: u64,
        peers_waited: u64,
    },
    /// Its peers are in a call, counted from 0, that it never began.
    Absent { from: RowId, call: u64 },
    /// There is no meeting point, and its peers are done after this time.
    EndsLate { usual: u64 },
    /// It computes in a range while its peers wait there. These are the times not on a processor.
    Computes { waited: u64, peers_waited: u64 },
    /// Most peers agree in their times, and its own differ.
    Totals {
        /// Where they spend the time instead.
        peers_in: Option<RowId>,
    },
}

pub(crate) enum Doubt {
    /// It is late, but by no more than chance could make it.
    Noise {
        member: usize,
        lost: u64,
        noise: u64,
    },
    /// These never began a long call of the others', which may or may not be a wait for them.
    Absent(Vec<Behind>),
    /// It [computes](Evidence::Computes) longer, but may be spinning, or have time to spare.
    Computes(Behind),
    /// It has more time than others, whose files lack some of their calls.
    Partial { member: usize },
    /// Each spends so much longer than its peers in a place, by working or by waiting.
    WorkOrWaiting(Vec<Behind>),
}
