//! Intel's ITT, for VTune.

mod client;

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use super::library::Library;
use super::single_stack::{OneStackTool, SingleStack};
use super::{Backend, Handles, Occurrence, Search, Slot};
use crate::catalog::{DomainInfo, Label, stable_hash};
use crate::event::Number;
use crate::intern::{Table, leak};
use crate::local::Local;
use crate::name::OTHER;
use crate::{config, report};
use client::{Client, Counter, Domain, Name};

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

pub(super) fn attach(search: Search) -> Option<&'static dyn Backend> {
    let Some(path) = config::variable(VARIABLE) else {
        let say = if search.listed {
            report::warn
        } else {
            report::log
        };
        say(format_args!("itt: no tool: {VARIABLE} is not set"));
        return None;
    };
    let collector = load_collector(path)
        .inspect_err(|cause| {
            report::warn(format_args!("itt is off: cannot use {VARIABLE}: {cause}"))
        })
        .ok()?;
    Some(leak(Itt {
        slot: search.slot,
        collector,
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
    slot: Slot,
    collector: CString,
}

/// The backend while its collector can be called.
struct Session {
    slot: Slot,
    client: Client,
}

impl Itt {
    fn session(&self) -> Option<Session> {
        Some(Session {
            slot: self.slot,
            client: Client::started(&self.collector)?,
        })
    }

    /// `None` also if the collector has switched the domain off.
    fn session_for(&self, label: &Label) -> Option<(Session, Domain)> {
        let session = self.session()?;
        let domain = session.domain(label.domain)?;
        session
            .client
            .is_enabled(domain)
            .then_some((session, domain))
    }
}

impl Session {
    fn domain(&self, domain: &DomainInfo) -> Option<Domain> {
        domain
            .handles
            .get(self.slot, || self.client.create_domain(domain.name))
            .map(Domain)
    }

    fn name(&self, label: &Label, text: &str) -> Name {
        let (handles, text) = match label.name {
            Some(name) => (&label.handles, name),
            None => dynamic_name(text),
        };
        Name(
            handles
                .get(self.slot, || self.client.create_name(text))
                .unwrap_or(0),
        )
    }
}

fn dynamic_name(text: &str) -> (&'static Handles, &str) {
    static NAMES: Table<(u64, Box<str>, Handles), MAX_DYNAMIC_NAMES> = Table::new();
    static OTHER_NAMES: Handles = Handles::new();
    static FULL: report::Once = report::Once::new();

    let hash = stable_hash(text.as_bytes());
    let matches =
        |(known_hash, known, _): &(u64, Box<str>, _)| *known_hash == hash && **known == *text;
    if let Some((_, _, handles)) = NAMES.intern(hash as usize, matches, |_| {
        (hash, text.into(), Handles::new())
    }) {
        return (handles, text);
    }
    FULL.warn(format_args!(
        "itt: more than {MAX_DYNAMIC_NAMES} different dynamic names: further ones are shown as {OTHER:?}"
    ));
    (&OTHER_NAMES, OTHER)
}

impl OneStackTool for Session {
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
        if let Some(session) = self.session() {
            session.client.name_thread(name);
        }
    }

    fn thread_ended(&self) {
        STACK.with(Local::take);
    }

    fn forked(&self) {
        Client::forked();
        with_stack(SingleStack::forget);
    }

    fn push(&self, range: &Occurrence<'_>) -> bool {
        let session = self.session_for(range.label);
        session
            .map(|(session, _)| with_stack(|stack| stack.push(range, &session)))
            .is_some()
    }

    fn pop(&self, domain: &'static DomainInfo) {
        if let Some(session) = self.session() {
            with_stack(|stack| {
                stack.end_newest(domain);
                stack.settle(&session);
            });
        }
    }

    fn start(&self, range: &Occurrence<'_>) -> Option<u64> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);

        let (session, domain) = self.session_for(range.label)?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        session
            .client
            .begin_overlapped(domain, id, session.name(range.label, range.name));
        Some(id)
    }

    fn end(&self, label: &'static Label, ticket: u64) {
        if let Some(session) = self.session()
            && let Some(domain) = session.domain(label.domain)
        {
            session.client.end_overlapped(domain, ticket);
        }
    }

    fn mark(&self, mark: &Occurrence<'_>) {
        if let Some((session, domain)) = self.session_for(mark.label) {
            session
                .client
                .mark(domain, session.name(mark.label, mark.name));
        }
    }

    fn counter(&self, label: &'static Label, value: Number) {
        if let Some((session, domain)) = self.session_for(label)
            && let Some(counter) = label.handles.get(self.slot, || Some(Counter::allocate()))
        {
            let name = label.name.unwrap_or_default();
            session.client.sample(domain, Counter(counter), name, value);
        }
    }

    fn set_paused(&self, paused: bool) {
        if let Some(session) = self.session() {
            session.client.set_paused(paused);
        }
    }
}
