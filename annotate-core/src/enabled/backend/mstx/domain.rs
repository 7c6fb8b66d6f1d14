//! A handle of its own for each domain.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::detect::MSPTI;
use super::protocol::{Api, DomainHandle};
use super::text::Limits;
use crate::enabled::backend::support::library::Library;
use crate::enabled::catalog::{CacheKey, DomainInfo};
use crate::enabled::sys::report;
use crate::types::name::{DEFAULT_DOMAIN, MAX_DOMAINS};

/// The handle of each domain, by its number.
static TAKEN: [AtomicU64; MAX_DOMAINS + 1] = [const { AtomicU64::new(0) }; MAX_DOMAINS + 1];

/// The domain's handle. A tool that is not collecting yet gives none, and is asked again at the
/// next event.
#[inline]
pub(super) fn handle(
    api: &Api,
    domain: &DomainInfo,
    key: CacheKey<DomainHandle>,
) -> Option<DomainHandle> {
    let cached = domain.cache.at(key);
    cached.get().or_else(|| {
        // The loader is asked first, since other threads wait while the handle is made.
        let taken_for_default =
            domain.name.starts_with(DEFAULT_DOMAIN) && Library::already_loaded(MSPTI).is_some();
        cached.get_or_ask_tool(|| create_handle(api, domain, taken_for_default))
    })
}

/// Two domains can get one handle: fitting may make their names equal, and MSPTI takes `net_io`
/// for `net`. The later one then tries `2_net_io`, `3_net_io` and so on.
#[cold]
fn create_handle(api: &Api, domain: &DomainInfo, taken_for_default: bool) -> Option<DomainHandle> {
    let create = |prefix: &str| {
        let within =
            |limits: &Limits| api.create_domain(limits.fit(&[prefix, domain.name]).as_c_text());
        [Limits::DOMAIN, Limits::STRICT_DOMAIN]
            .iter()
            .find_map(within)
    };
    let mut handle = None;
    for attempt in 1 + usize::from(taken_for_default)..=TAKEN.len() {
        handle = create(&match attempt {
            1 => String::new(),
            _ => format!("{attempt}_"),
        });
        if handle.is_none_or(|handle| claim(domain, handle)) {
            break;
        }
    }
    static LOGGED: AtomicBool = AtomicBool::new(false);
    if handle.is_none() && !LOGGED.swap(true, Ordering::Relaxed) {
        report::log(format_args!(
            "mstx: the tool is not collecting yet, and drops events until aclInit or its profiling API starts it"
        ));
    }
    handle
}

/// Sequentially consistent, so that of two domains which race for a handle, one sees the other.
fn claim(domain: &DomainInfo, handle: DomainHandle) -> bool {
    let Some(own) = TAKEN.get(domain.id.index()) else {
        return true;
    };
    own.store(handle.0.get(), Ordering::SeqCst);
    let holders = TAKEN
        .iter()
        .filter(|taken| taken.load(Ordering::SeqCst) == handle.0.get());
    holders.count() == 1
}
