//! What a backend is, and which ones there are.

mod attached;
mod c_text;
mod handle;
#[cfg(all(target_os = "linux", feature = "itt"))]
mod itt;
mod library;
#[cfg(target_os = "linux")]
mod mstx;
#[cfg(any(target_os = "linux", windows))]
mod nvtx;
#[cfg(target_os = "linux")]
mod plain_text;
#[cfg(target_os = "linux")]
mod roctx;
#[cfg(target_os = "linux")]
mod single_stack;

use crate::catalog::{DomainInfo, Label};
use crate::config::Choice;
use crate::event::{Number, Stream};
use crate::{config, report};

pub(crate) use attached::{Audience, RECORDER, SLOTS, Slot};
pub(crate) use handle::Handles;

/// The vendors, in the order in which they are looked for.
const VENDORS: &[Vendor] = &[
    #[cfg(any(target_os = "linux", windows))]
    Vendor {
        name: "nvtx",
        attach: nvtx::attach,
    },
    #[cfg(target_os = "linux")]
    Vendor {
        name: "roctx",
        attach: roctx::attach,
    },
    #[cfg(target_os = "linux")]
    Vendor {
        name: "roctx-legacy",
        attach: roctx::attach_legacy,
    },
    #[cfg(target_os = "linux")]
    Vendor {
        name: "mstx",
        attach: mstx::attach,
    },
    #[cfg(all(target_os = "linux", feature = "itt"))]
    Vendor {
        name: "itt",
        attach: itt::attach,
    },
];

/// A profiler's interface that may be present in the process.
struct Vendor {
    /// As in `ANNOTATE_BACKEND` and `backends()`.
    name: &'static str,
    /// Looks for the tool, usually in a constructor. Says why, in one line, if it is there but
    /// cannot be used. It loads, allocates and prints nothing when there is no sign of it.
    attach: fn(Search) -> Option<&'static dyn Backend>,
}

/// The terms on which a vendor is looked for.
#[derive(Clone, Copy)]
struct Search {
    /// The key to the backend's own [`Handles`].
    slot: Slot,
    /// Whether `ANNOTATE_BACKEND` lists the vendor by name.
    listed: bool,
}

/// One heard range, mark or counter sample.
#[derive(Clone, Copy)]
pub(crate) struct Occurrence<'a> {
    pub(crate) label: &'static Label,
    /// The label's name if it has one, which a backend may then register for good.
    pub(crate) name: &'a str,
    /// `0xRRGGBB`, if the user chose one.
    pub(crate) color: Option<u32>,
    pub(crate) payload: Option<Number>,
    pub(crate) stream: Option<Stream>,
}

impl Occurrence<'_> {
    #[inline(always)]
    pub(crate) fn without_keys(label: &'static Label) -> Self {
        Self {
            label,
            name: label.name.unwrap_or_default(),
            color: label.color,
            payload: None,
            stream: None,
        }
    }
}

/// Where events go.
///
/// The runtime calls these on the event's own thread, never from inside one another, and keeps
/// each thread's stacks: there is one `pop` for each accepted `push`, on the same thread and newest
/// first within a domain, and one `end` for each accepted `start`. No method may panic.
pub(crate) trait Backend: Sync {
    /// Called before the thread's first event, and again when it is renamed.
    fn name_thread(&self, _name: &str) {}

    /// Called after the thread's last pop: frees what the backend keeps for it. Events from later
    /// destructors begin with `name_thread` again.
    fn thread_ended(&self) {}

    /// Called in a forked child, on its only thread, where it may neither lock nor allocate.
    /// Ranges that were open will not be popped or ended.
    fn forked(&self) {}

    /// Returns whether the range was accepted.
    fn push(&self, range: &Occurrence<'_>) -> bool;

    /// The commonest `push`, for a backend that has a quicker way with it.
    fn push_without_keys(&self, label: &'static Label) -> bool {
        self.push(&Occurrence::without_keys(label))
    }

    /// Closes this thread's newest accepted push in `domain`.
    fn pop(&self, domain: &'static DomainInfo);

    /// Returns the ticket that `end` will get, if the range was accepted.
    fn start(&self, range: &Occurrence<'_>) -> Option<u64>;

    /// May be called on any thread.
    fn end(&self, label: &'static Label, ticket: u64);

    fn mark(&self, mark: &Occurrence<'_>);

    /// `label` has a name, and is the same for every sample of one counter.
    fn counter(&self, _label: &'static Label, _value: Number) {}

    /// Called for each pause or resume of the process, one at a time, changed or not.
    fn set_paused(&self, _paused: bool) {}
}

/// Looks for each vendor that `ANNOTATE_BACKEND` allows, and returns those that are attached.
pub(crate) fn attach_vendors() -> Audience {
    let mut found = Audience::NOBODY;
    for (vendor, slot) in VENDORS.iter().zip(Slot::vendors()) {
        let name = vendor.name;
        let listed = match &config::get().vendors {
            Choice::Auto => false,
            Choice::Only(names) if names.contains(&name) => true,
            Choice::Only(_) => {
                report::log(format_args!("{name}: ANNOTATE_BACKEND leaves it out"));
                continue;
            }
        };
        if let Some(backend) = (vendor.attach)(Search { slot, listed }) {
            report::log(format_args!("{name}: attached"));
            slot.install(name, backend);
            found = found.with(slot);
        }
    }
    if let Choice::Only(names) = &config::get().vendors {
        let is_built = |name| VENDORS.iter().any(|vendor| vendor.name == name);
        for name in names.iter().filter(|&&name| !is_built(name)) {
            report::warn(format_args!(
                "ANNOTATE_BACKEND lists {name}, which this build lacks: it needs Linux, and itt the `itt` feature"
            ));
        }
    }
    if !cfg!(feature = "itt") {
        report::log(format_args!(
            "itt: VTune needs a build with the `itt` feature"
        ));
    }
    found
}
