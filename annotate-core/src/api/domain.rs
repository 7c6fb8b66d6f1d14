//! Domains, and the calls that open and close ranges by hand.

use core::fmt;

use super::range::{Range, Scope};
use crate::implementation;
use crate::types::event::{Event, Payload};
use crate::types::intern::AtomicRef;
use crate::types::name::DEFAULT_DOMAIN;

static DEFAULT: Domain = Domain::new(DEFAULT_DOMAIN);

/// A named group of ranges, with a stack of its own on each thread.
///
/// Equal names are one domain, so `Domain::new("io")` is the domain of `#[annotate(domain = "io")]`.
/// Declare it as a `static`, not a `const`.
///
/// An event is *heard* when a backend is attached, its domain is enabled, and neither the process
/// nor the thread is paused.
///
/// ```
/// use annotate::Domain;
///
/// static NET: Domain = Domain::new("net");
///
/// let depth = NET.push("connect");
/// NET.mark("handshake");
/// assert_eq!(NET.pop(), depth);
/// ```
pub struct Domain {
    name: &'static str,
    info: AtomicRef<implementation::DomainInfo>,
}

impl Domain {
    /// The domain of this name. An empty name is the default domain, `"default"`.
    #[must_use]
    pub const fn new(name: &'static str) -> Self {
        Self {
            name: if name.is_empty() {
                DEFAULT_DOMAIN
            } else {
                name
            },
            info: AtomicRef::new(),
        }
    }

    /// The domain of a name that is known only at run time. Each name is kept for good.
    ///
    /// Names beyond the first 1,024 share one domain, `"(other)"`.
    #[cfg(not(any(target_os = "none", target_os = "cuda", target_os = "amdhsa")))]
    #[must_use]
    pub fn named(name: &str) -> &'static Self {
        use crate::types::intern::InternTable;
        use crate::types::name::{MAX_DOMAINS, OTHER};
        use crate::types::text;

        static NAMED: InternTable<Domain, MAX_DOMAINS> = InternTable::new();
        static OTHERS: Domain = Domain::new(OTHER);

        if name.is_empty() {
            return &DEFAULT;
        }
        // Longer than the limit by a character, so that the runtime sees the cut and reports it.
        let name = text::cut(name, text::MAX_BYTES + size_of::<char>());
        let make = |_| Self::new(name.to_owned().leak());
        NAMED
            .intern(0, |domain| domain.name == name, make)
            .unwrap_or_else(|| {
                implementation::warn_of_too_many_domains();
                &OTHERS
            })
    }

    /// The domain's name.
    #[must_use]
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Opens a range on this thread's stack, until [`pop`](Self::pop).
    ///
    /// Returns its depth among the domain's heard ranges, from 0, or `None` if it is not heard.
    #[inline]
    pub fn push<'a>(&'static self, event: impl Into<Event<'a>>) -> Option<usize> {
        self.calls().push(event)
    }

    /// Closes the newest range that [`push`](Self::push) opened on this thread, and returns what
    /// that call returned.
    ///
    /// If the stack is empty, or a guard owns its top, nothing is closed and the result is `None`.
    #[inline]
    pub fn pop(&'static self) -> Option<usize> {
        self.calls().pop()
    }

    /// Opens a range on this thread's stack, until the guard is dropped.
    #[inline]
    pub fn scope<'a>(&'static self, event: impl Into<Event<'a>>) -> Scope {
        let guard = self.calls().scope(event);
        Scope { guard }
    }

    /// Opens a range that is on no stack, and may end on any thread.
    #[inline]
    pub fn start<'a>(&'static self, event: impl Into<Event<'a>>) -> Range {
        let range = self.calls().start(event);
        Range { range }
    }

    /// Records an instant.
    #[inline]
    pub fn mark<'a>(&'static self, event: impl Into<Event<'a>>) {
        self.calls().mark(event);
    }

    /// Records one sample of a counter. `None` records nothing.
    #[inline]
    pub fn counter(&'static self, name: &'static str, value: impl Payload) {
        self.calls().counter(name, value);
    }

    /// Switches the domain on or off, for ranges that begin from now on.
    ///
    /// A domain that `ANNOTATE_DOMAINS` decides keeps that setting.
    #[inline]
    pub fn set_enabled(&'static self, enabled: bool) {
        self.calls().set_enabled(enabled);
    }

    /// Whether a range that began now, on this thread, would be heard.
    #[inline]
    #[must_use]
    pub fn is_enabled(&'static self) -> bool {
        self.calls().is_enabled()
    }

    #[inline]
    fn calls(&'static self) -> implementation::DomainCalls {
        implementation::DomainCalls::new(&self.name, &self.info)
    }
}

impl fmt::Debug for Domain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Domain").field(&self.name).finish()
    }
}

/// [`Domain::push`] in the default domain.
#[inline]
pub fn push<'a>(event: impl Into<Event<'a>>) -> Option<usize> {
    DEFAULT.push(event)
}

/// [`Domain::pop`] in the default domain.
#[inline]
pub fn pop() -> Option<usize> {
    DEFAULT.pop()
}
