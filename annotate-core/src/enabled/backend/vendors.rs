//! The list of vendors, and the search for their tools.

use super::interface::Backend;
use super::set::{BackendId, BackendSet};
use super::support::unheard::RUN_UNHEARD;
use crate::enabled::config::{self, VendorChoice};
use crate::enabled::sys::report;

/// The vendors, in the order in which they are looked for.
const VENDORS: &[Vendor] = &[
    #[cfg(any(target_os = "linux", windows))]
    Vendor {
        name: "nvtx",
        attach: super::nvtx::attach,
    },
    #[cfg(target_os = "linux")]
    Vendor {
        name: "roctx",
        attach: super::roctx::attach,
    },
    #[cfg(target_os = "linux")]
    Vendor {
        name: "roctx-legacy",
        attach: super::roctx::attach_legacy,
    },
    #[cfg(target_os = "linux")]
    Vendor {
        name: "mstx",
        attach: super::mstx::attach,
    },
    #[cfg(all(target_os = "linux", feature = "itt"))]
    Vendor {
        name: "itt",
        attach: super::itt::attach,
    },
];

const _: () = assert!(
    VENDORS.len() + 2 <= BackendSet::CAPACITY,
    "widen `BackendSet`, and see `layout.rs`"
);

/// A profiler's interface that may be present in the process.
struct Vendor {
    /// As in `ANNOTATE_BACKEND` and `backends()`.
    name: &'static str,
    /// Looks for the tool, usually in a constructor. Says why, in one line, if it is there but
    /// cannot be used. It loads, allocates and prints nothing when there is no sign of it.
    ///
    /// `is_listed` says whether `ANNOTATE_BACKEND` names the vendor.
    attach: fn(is_listed: bool) -> Option<&'static dyn Backend>,
}

/// Looks for each vendor that `ANNOTATE_BACKEND` allows, and returns those that are attached.
pub(crate) fn attach_vendors(run_unheard: fn(&dyn Fn())) -> BackendSet {
    let _ = RUN_UNHEARD.set(run_unheard);
    let mut found = BackendSet::EMPTY;
    let mut ids = BackendId::for_vendors();
    for vendor in VENDORS {
        let name = vendor.name;
        let is_listed = match &config::get().vendors {
            VendorChoice::Auto => false,
            VendorChoice::Only(names) if names.contains(&name) => true,
            VendorChoice::Only(_) => {
                report::log(format_args!("{name}: ANNOTATE_BACKEND leaves it out"));
                continue;
            }
        };
        let Some((backend, id)) = (vendor.attach)(is_listed).and_then(|it| Some((it, ids.next()?)))
        else {
            continue;
        };
        report::log(format_args!("{name}: attached"));
        id.install(name, backend);
        found = found.with(id);
    }
    if let VendorChoice::Only(names) = &config::get().vendors {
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
