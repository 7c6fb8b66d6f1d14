//! Intel's ITT, for VTune.

mod client;

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Backend, BackendEvent};
use crate::enabled::backend::support::library::Library;
use crate::enabled::backend::support::single_stack::{OneStackTool, SingleStack};
use crate::enabled::catalog::{CacheKey, Cached, DomainInfo, Label};
use crate::enabled::config;
use crate::enabled::sys::local::Local;
use crate::enabled::sys::report;
use crate::types::intern::{InternTable, leak};
use crate::types::name::OTHER;
use annotate_trace::model::Number;
use annotate_trace::text::stable_hash;
use client::{Client, DomainHandle, NameHandle, Series};

const VARIABLE: &str = if usize::BITS == 64 {
    "INTEL_LIBITTNOTIFY64"
} else {
    "INTEL_LIBITTNOTIFY32"
};

/// ITT takes a name only as a handle, which it never frees.
const MAX_DYNAMIC_NAMES: usize = 1024;

thread_local! {
    static STACK: Local<SingleStack> = const { Local::new(SingleStack::new()) };
}

pub(super) fn attach(is_listed: bool) -> Option<&'static dyn Backend> {
    let Some(path) = config::variable(VARIABLE) else {
        let say = if is_listed { report::warn } else { report::log };
        say(format_args!("itt: no tool: {VARIABLE} is not set"));
        return None;
    };
    let collector = load_collector(path)
        .inspect_err(|cause| {
            report::warn(format_args!("itt is off: cannot use {VARIABLE}: {cause}"))
        })
        .ok()?;
    report::log(format_args!(
        "itt: a task belongs to one thread, so a start/end range that ends on another thread may be missing or wrong"
    ));
    Some(leak(Itt {
        collector,
        domains: CacheKey::claim()?,
        names: CacheKey::claim()?,
        counters: CacheKey::claim()?,
    }))
}

/// Intel's client would fail in silence, and would look for a bare name in the working directory.
fn load_collector(path: OsString) -> Result<CString, String> {
    if !Path::new(&path).is_absolute() {
        return Err(format!("{} is not an absolute path", path.display()));
    }
    let library = Library::open(&path)?;
    // SAFETY: it is never called.
    let exported = |name| unsafe { library.function::<extern "C" fn()>(name) };
    exported(c"__itt_task_begin").or_else(|_| exported(c"__itt_api_init"))?;
    CString::new(path.into_vec()).map_err(|error| error.to_string())
}

struct Itt {
    collector: CString,
    domains: CacheKey<DomainHandle>,
    names: CacheKey<NameHandle>,
    counters: CacheKey<&'static Series>,
}

/// The backend while its collector can be called.
struct Connection<'a> {
    itt: &'a Itt,
    client: Client,
}

impl Itt {
    fn connection(&self) -> Option<Connection<'_>> {
        let client = Client::started(&self.collector)?;
        Some(Connection { itt: self, client })
    }

    /// `None` also if the collector has switched the label's domain off.
    fn connection_for(&self, label: &Label) -> Option<(Connection<'_>, DomainHandle)> {
        let connection = self.connection()?;
        let domain = connection.domain(label.domain)?;
        connection
            .client
            .is_enabled(domain)
            .then_some((connection, domain))
    }
}

impl Connection<'_> {
    fn domain(&self, domain: &DomainInfo) -> Option<DomainHandle> {
        let cached = domain.cache.at(self.itt.domains);
        cached.get_or_make(|| self.client.create_domain(domain.name))
    }

    fn name(&self, label: &Label, text: &str) -> Option<NameHandle> {
        let (cached, text) = match label.name {
            Some(name) => (label.cache.at(self.itt.names), name),
            None => dynamic_name(text),
        };
        cached.get_or_make(|| self.client.create_name(text))
    }
}

/// Where the handle of a dynamic name is kept, and the text to make it from.
fn dynamic_name(text: &str) -> (&'static Cached<NameHandle>, &str) {
    static NAMES: InternTable<(u64, Box<str>, Cached<NameHandle>), MAX_DYNAMIC_NAMES> =
        InternTable::new();
    static OTHER_NAMES: Cached<NameHandle> = Cached::new();
    static FULL: report::Once = report::Once::new();

    let hash = stable_hash(text);
    let matches =
        |(known_hash, known, _): &(u64, Box<str>, _)| *known_hash == hash && **known == *text;
    if let Some((_, _, cached)) = NAMES.intern(hash as usize, matches, |_| {
        (hash, text.into(), Cached::new())
    }) {
        return (cached, text);
    }
    FULL.warn(format_args!(
        "itt: more than {MAX_DYNAMIC_NAMES} different dynamic names: further ones are shown as {OTHER:?}"
    ));
    (&OTHER_NAMES, OTHER)
}

impl OneStackTool for Connection<'_> {
    fn open(&self, label: &'static Label, name: &str) {
        if let Some(domain) = self.domain(label.domain) {
            self.client.begin_task(domain, self.name(label, name));
        }
    }

    fn close_top(&self, label: &'static Label) {
        if let Some(domain) = self.domain(label.domain) {
            self.client.end_task(domain);
        }
    }
}

fn with_stack(work: impl FnOnce(&mut SingleStack)) {
    STACK.with(|stack| stack.with(work));
}

impl Backend for Itt {
    fn name_thread(&self, name: &str) {
        if let Some(connection) = self.connection() {
            connection.client.name_thread(name);
        }
    }

    fn thread_ended(&self) {
        STACK.with(Local::take);
    }

    fn forked(&self) {
        Client::forked();
        with_stack(SingleStack::forget);
    }

    fn push(&self, range: &BackendEvent<'_>) -> bool {
        let Some((connection, _)) = self.connection_for(range.label) else {
            return false;
        };
        with_stack(|stack| stack.push(range, &connection));
        true
    }

    fn pop(&self, domain: &'static DomainInfo) {
        if let Some(connection) = self.connection() {
            with_stack(|stack| {
                stack.end_newest(domain);
                stack.settle(&connection);
            });
        }
    }

    fn start(&self, range: &BackendEvent<'_>) -> Option<u64> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);

        let (connection, domain) = self.connection_for(range.label)?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        connection
            .client
            .begin_overlapped(domain, id, connection.name(range.label, range.name));
        Some(id)
    }

    fn end(&self, label: &'static Label, range_id: u64) {
        if let Some(connection) = self.connection()
            && let Some(domain) = connection.domain(label.domain)
        {
            connection.client.end_overlapped(domain, range_id);
        }
    }

    fn mark(&self, mark: &BackendEvent<'_>) {
        if let Some((connection, domain)) = self.connection_for(mark.label) {
            connection
                .client
                .mark(domain, connection.name(mark.label, mark.name));
        }
    }

    fn counter(&self, label: &'static Label, value: Number) {
        if let Some((connection, domain)) = self.connection_for(label)
            && let Some(series) = label
                .cache
                .at(self.counters)
                .get_or_make(|| Some(leak(Series::default())))
        {
            let name = label.name.unwrap_or_default();
            connection.client.sample(domain, series, name, value);
        }
    }

    fn prepare_to_pause(&self) {
        self.connection();
    }

    fn set_paused(&self, paused: bool) {
        if let Some(connection) = self.connection() {
            connection.client.set_paused(paused);
        }
    }
}
