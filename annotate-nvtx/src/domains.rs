//! Domains' handles.

use std::sync::atomic::{AtomicUsize, Ordering};

use annotate::__private::foreign::Domain;

/// `nvtxDomainHandle_t`: the domain's id, plus one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct DomainHandle(usize);

impl DomainHandle {
    pub(crate) const DEFAULT: Self = Self(0);

    pub(crate) fn create(name: &str) -> Self {
        Self::of(Domain::named(name))
    }

    /// A handle that was never given out is the default domain's too.
    #[inline]
    pub(crate) fn domain(self) -> Domain {
        /// The default domain has an id only once it has been used.
        static OF_DEFAULT: AtomicUsize = AtomicUsize::new(0);

        self.find()
            .or_else(|| Self(OF_DEFAULT.load(Ordering::Acquire)).find())
            .unwrap_or_else(|| {
                let domain = Domain::named("");
                // Pairs with the load above, after which the id must be found.
                OF_DEFAULT.store(Self::of(domain).0, Ordering::Release);
                domain
            })
    }

    fn of(domain: Domain) -> Self {
        Self(usize::from(domain.id()) + 1)
    }

    #[inline]
    fn find(self) -> Option<Domain> {
        Domain::with_id(self.0.wrapping_sub(1).try_into().ok()?)
    }
}
