//! The one word that a site reads before doing anything else.
//!
//! It caches who hears the site, so that an idle call is a load and a branch. Whatever changes the
//! answer calls [`reset_all`], and each site then asks again at its next call.

use std::sync::atomic::{AtomicUsize, Ordering, fence};

use crate::backend::Audience;
use crate::catalog::DomainInfo;
use crate::intern::AtomicRef;

/// The gates that have been asked, newest first.
static ASKED: AtomicRef<Gate> = AtomicRef::new();

#[derive(Debug)]
#[repr(C)] // See `Site`.
pub(super) struct Gate {
    verdict: AtomicUsize,
    next: AtomicRef<Gate>,
}

/// Zero while idle. Otherwise the low bits of the stack entry that the site would push:
///
/// | Bits | Settled | Open |
/// |---|---|---|
/// | 0..7 | the audience | 0 |
/// | 7 | 0 | 1 |
/// | 8 | 1 | from here up, which reset opened it |
/// | 9..20 | the domain's number | |
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(super) struct Verdict(usize);

impl Verdict {
    pub(super) const IDLE: Self = Self(0);
    pub(super) const SETTLED: usize = 1 << 8;
    pub(super) const DOMAIN_SHIFT: u32 = 9;
    pub(super) const BITS: u32 = 20;

    const OPEN: usize = 1 << Audience::BITS;
    const NEVER_ASKED: Self = Self::open(0);
    const BEING_LISTED: Self = Self::open(1);

    const fn open(reset: usize) -> Self {
        Self(Self::OPEN | reset << 8)
    }

    #[inline]
    pub(super) fn new(domain: &DomainInfo, audience: Audience) -> Self {
        let domain = usize::from(domain.number) << Self::DOMAIN_SHIFT;
        Self(Self::SETTLED | domain | usize::from(audience.bits()))
    }

    #[inline]
    pub(super) fn bits(self) -> u64 {
        self.0 as u64
    }

    /// The same domain, with no audience.
    #[inline]
    pub(super) fn unheard(self) -> Self {
        Self(self.0 & !usize::from(u8::MAX))
    }

    /// No backend has ever been attached.
    #[inline]
    pub(super) fn is_idle(self) -> bool {
        self.0 == 0
    }

    /// It is settled that nobody hears the site.
    #[inline]
    pub(super) fn is_unheard(self) -> bool {
        self.0 as u8 == 0
    }

    /// It is settled that exactly these hear the site.
    #[inline]
    pub(super) fn is_heard_by(self, audience: Audience) -> bool {
        self.0 as u8 == audience.bits()
    }

    /// `None` until it is settled.
    #[inline]
    pub(super) fn audience(self) -> Option<Audience> {
        (self.0 & Self::OPEN == 0).then(|| Audience::from_low_bits(self.bits()))
    }
}

impl Gate {
    pub(super) const fn new() -> Self {
        Self {
            verdict: AtomicUsize::new(Verdict::NEVER_ASKED.0),
            next: AtomicRef::new(),
        }
    }

    #[inline]
    pub(super) fn verdict(&self) -> Verdict {
        Verdict(self.verdict.load(Ordering::Relaxed))
    }

    /// Call it before reading what the verdict depends on. The result settles the gate, unless a
    /// reset came in between and made the answer stale.
    pub(super) fn ask(&'static self) -> impl FnOnce(Verdict) {
        let mut seen = Some(self.verdict());
        if seen == Some(Verdict::NEVER_ASKED) || seen == Some(Verdict::BEING_LISTED) {
            // Until the gate is listed a reset cannot reach it, so only its lister may settle it.
            seen = self
                .swap(Verdict::NEVER_ASKED, Verdict::BEING_LISTED)
                .then(|| self.list());
        }
        // Pairs with the fence in `reset_all`: we see its change, or it sees this gate.
        fence(Ordering::SeqCst);
        move |verdict| {
            if let Some(open) = seen.filter(|seen| seen.audience().is_none()) {
                self.swap(open, verdict);
            }
        }
    }

    fn list(&'static self) -> Verdict {
        loop {
            let newest = ASKED.get();
            if let Some(newest) = newest {
                self.next.replace(self.next.get(), newest);
            }
            if ASKED.replace(newest, self) {
                return Verdict::BEING_LISTED;
            }
        }
    }

    fn swap(&self, old: Verdict, new: Verdict) -> bool {
        self.verdict
            .compare_exchange(old.0, new.0, Ordering::Relaxed, Ordering::Relaxed)
            .is_ok()
    }
}

/// Makes every site ask again. Call it after the change.
pub(super) fn reset_all() {
    const RESERVED: usize = 2;
    static RESETS: AtomicUsize = AtomicUsize::new(0);

    let reset = RESETS.fetch_add(1, Ordering::Relaxed) % (1 << 23) + RESERVED;
    // Pairs with the fence in `ask`.
    fence(Ordering::SeqCst);
    for gate in std::iter::successors(ASKED.get(), |gate| gate.next.get()) {
        gate.verdict
            .store(Verdict::open(reset).0, Ordering::Relaxed);
    }
}

/// Whether any annotated code has run.
pub(super) fn any_asked() -> bool {
    ASKED.get().is_some()
}
