//! Intel's ITT, for VTune.

mod client;
mod names;

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Backend, BackendEvent};
use crate::enabled::backend::Fields;
use crate::enabled::backend::support::late_start::LateStart;
use crate::enabled::backend::support::library::Library;
use crate::enabled::backend::support::single_stack::{OneStackTool, SingleStack};
use crate::enabled::backend::support::text_buffer;
use crate::enabled::catalog::{CacheKey, DomainInfo, Label};
use crate::enabled::config;
use crate::enabled::sys::local::Local;
use crate::enabled::sys::report;
use crate::types::intern::leak;
use annotate_trace::model::Number;
use client::{Client, DomainHandle, NameHandle, Series};
use names::{DYNAMIC_NAMES, FIELD_NAMES};

const VARIABLE: &str = if usize::BITS == 64 {
    "INTEL_LIBITTNOTIFY64"
} else {
    "INTEL_LIBITTNOTIFY32"
};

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
    Some(LateStart::around(leak(Itt {
        collector,
        domains: CacheKey::claim()?,
        names: CacheKey::claim()?,
        counters: CacheKey::claim()?,
    })))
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
        cached.get_or_ask_tool(|| self.client.create_domain(domain.name))
    }

    fn name(&self, label: &Label, text: &str) -> Option<NameHandle> {
        let Some(name) = label.name else {
            return DYNAMIC_NAMES.handle(self.client, text);
        };
        let cached = label.cache.at(self.itt.names);
        cached.get_or_ask_tool(|| self.client.create_name(name))
    }

    /// Fields go as metadata. After the name, each value would take a handle for good.
    fn add_metadata(&self, domain: DomainHandle, id: Option<u64>, fields: &Fields) {
        for (name, value) in fields.iter() {
            if let Some(key) = FIELD_NAMES.handle(self.client, name) {
                self.client.add_metadata(domain, id, key, value);
            }
        }
    }
}

fn next_id() -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

impl OneStackTool for Connection<'_> {
    fn open(&self, label: &'static Label, name: &str, fields: &Fields) {
        if let Some(domain) = self.domain(label.domain) {
            self.client.begin_task(domain, self.name(label, name));
            self.add_metadata(domain, None, fields);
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
        text_buffer::free();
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
        let (connection, domain) = self.connection_for(range.label)?;
        let id = next_id();
        connection
            .client
            .begin_overlapped(domain, id, connection.name(range.label, range.name));
        connection.add_metadata(domain, Some(id), &range.details.fields);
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
        let Some((connection, domain)) = self.connection_for(mark.label) else {
            return;
        };
        let (name, fields) = (connection.name(mark.label, mark.name), &mark.details.fields);
        let id = (!fields.is_empty()).then(next_id);
        let add_metadata = || connection.add_metadata(domain, id, fields);
        connection.client.mark(domain, id, name, add_metadata);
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
