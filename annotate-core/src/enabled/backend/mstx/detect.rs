//! The signs of an Ascend tool, and the search for it.
//!
//! A constructor is often too early, since CANN may not be loaded yet. So the tool is bound at the
//! first event, and looked for again while it is missing.

use std::ffi::OsString;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use annotate_trace::text::contains;

use super::protocol::{Api, ENTRY_POINT, EntryPoint};
use super::quota::Quotas;
use super::release::splits_long_texts;
use super::text::Limits;
use crate::enabled::backend::support::library::{
    Library, SymbolScope, is_global, require_loader, toolkit_folders,
};
use crate::enabled::catalog::Cached;
use crate::enabled::config::variable;
use crate::enabled::sys::report;
use crate::types::intern::{AtomicRef, leak};

/// The part of CANN that forwards to msprof and MSPTI.
const FORWARDER: &str = "libprofapi.so";
pub(super) const MSPTI: &str = "libmspti.so";
const CANN_ROOTS: [&str; 2] = [
    "/usr/local/Ascend/cann",
    "/usr/local/Ascend/ascend-toolkit/latest",
];
const MSPROF_OP_ID: u64 = 0x1001;
/// Far less than CANN takes to load and start collecting.
const RETRY_MILLISECONDS: u64 = 20;

pub(super) struct Tool {
    pub(super) api: Api,
    pub(super) limits: Limits,
    pub(super) range_quotas: Quotas,
    /// Apart from the ranges', since the tool does not say whether it has kept a mark.
    pub(super) mark_quotas: Quotas,
    /// `msprof op` would profile every later kernel of a thread whose range ended on another.
    pub(super) counts_per_thread: bool,
}

pub(super) struct Finder {
    injected: Option<EntryPoint>,
    signs: Signs,
    /// `false` if the only sign is `PROFILING_MODE`, which other programs may use too.
    is_certain: bool,
    /// Holds `None` if the tool refused.
    outcome: AtomicRef<Option<Tool>>,
    /// Lets one thread at a time into the handshake.
    handshake_done: Cached<()>,
    began: Instant,
    /// In milliseconds since `began`. It is 0 until a search has failed.
    next_search: AtomicU64,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Signs {
    msprof: bool,
    /// The user lets `msprof --dynamic=on --pid` attach later.
    msprof_later: bool,
    mspti: bool,
    msprof_op: bool,
}

/// What the loader says of the libraries that may collect.
#[derive(Clone, Copy)]
struct Loaded {
    mspti: bool,
    splitting_msprof: bool,
}

impl Loaded {
    fn ask(is_injected: bool) -> Self {
        let forwarder = || Library::already_loaded(FORWARDER)?.file_of(ENTRY_POINT);
        Self {
            mspti: Library::already_loaded(MSPTI).is_some(),
            splitting_msprof: !is_injected
                && forwarder().is_some_and(|file| splits_long_texts(&file)),
        }
    }
}

impl Signs {
    fn read() -> Self {
        let settings = variable("PROFILER_SAMPLECONFIG");
        let has_ranges = |json: &OsString| {
            let mut json = json.to_string_lossy().into_owned();
            json.retain(|character| character != ' ');
            contains(&json, r#""msproftx":"on""#)
        };
        if settings.as_ref().is_some_and(|json| !has_ranges(json)) {
            report::log(format_args!(
                "mstx: msprof shows no range without --msproftx=on"
            ));
        }
        let preload = variable("LD_PRELOAD").unwrap_or_default();
        let preload = preload.to_string_lossy();
        Self {
            msprof: settings.is_some(),
            msprof_later: variable("PROFILING_MODE").is_some_and(|mode| mode == "dynamic"),
            mspti: contains(&preload, MSPTI),
            msprof_op: contains(&preload, "libmsopprof_injection.so"),
        }
    }
}

impl Finder {
    /// `None` if there is no sign of a tool.
    pub(super) fn detect(is_listed: bool) -> Option<Self> {
        let signs = Signs::read();
        let injection = variable("MSTX_INJECTION_PATH");
        let expected = is_listed || signs != Signs::default();
        let is_certain =
            is_listed || injection.is_some() || signs.msprof || signs.mspti || signs.msprof_op;
        if !expected && injection.is_none() {
            report::log(format_args!(
                "mstx: no tool: no MSTX_INJECTION_PATH, PROFILER_SAMPLECONFIG, PROFILING_MODE=dynamic or Ascend tool in LD_PRELOAD; \
                 profiling from inside the process needs ANNOTATE_BACKEND=mstx"
            ));
            return None;
        }
        if let Err(cause) = require_loader() {
            warn_or_log(is_certain, format_args!("mstx is off: {cause}"));
            return None;
        }
        let injected = match injection.map(|path| entry_point(&Library::open(&path)?)) {
            Some(Ok(entry_point)) => Some(entry_point),
            Some(Err(cause)) => {
                report::warn(format_args!("mstx cannot use MSTX_INJECTION_PATH: {cause}"));
                if !expected && !is_global(ENTRY_POINT) {
                    return None;
                }
                None
            }
            None => None,
        };
        Some(Self {
            injected,
            signs,
            is_certain,
            outcome: AtomicRef::new(),
            handshake_done: Cached::new(),
            began: Instant::now(),
            next_search: AtomicU64::new(0),
        })
    }

    #[inline]
    pub(super) fn tool(&self) -> Option<&'static Tool> {
        self.outcome.get().or_else(|| self.bind())?.as_ref()
    }

    #[cold]
    fn bind(&self) -> Option<&'static Option<Tool>> {
        // The search needs the loader's lock, so no other thread is made to wait for it.
        let entry_point = self.injected.or_else(|| self.search())?;
        let loaded = Loaded::ask(self.injected.is_some());
        self.handshake_done.get_or_ask_tool(|| {
            self.outcome
                .get_or_init(|| leak(self.handshake(entry_point, loaded)));
            Some(())
        })?;
        self.outcome.get()
    }

    fn search(&self) -> Option<EntryPoint> {
        let now = self.began.elapsed().as_millis() as u64;
        let due = self.next_search.load(Ordering::Relaxed);
        if now < due {
            return None;
        }
        let library = match due {
            _ if is_global(ENTRY_POINT) => Ok(Library::global()),
            0 => Library::find(
                &[FORWARDER.as_ref()],
                &toolkit_folders("ASCEND_HOME_PATH", &CANN_ROOTS, "lib64"),
                SymbolScope::Local,
            ),
            _ => Library::already_loaded(FORWARDER).ok_or_else(String::new),
        };
        let found = library.and_then(|library| entry_point(&library));
        if let Err(cause) = &found {
            let next = now + RETRY_MILLISECONDS;
            let is_first_failure = self.next_search.swap(next, Ordering::Relaxed) == 0;
            if is_first_failure {
                warn_or_log(
                    self.is_certain,
                    format_args!("mstx is off until the program loads CANN: {cause}"),
                );
            }
        }
        found.ok()
    }

    fn handshake(&self, entry_point: EntryPoint, loaded: Loaded) -> Option<Tool> {
        let Some(api) = Api::handshake(entry_point) else {
            report::warn(format_args!(
                "mstx is off: the tool's InitInjectionMstx refused"
            ));
            return None;
        };
        let Signs {
            msprof,
            msprof_later,
            mspti,
            msprof_op,
        } = self.signs;
        let is_msprof_op = msprof_op || api.tool_id() == MSPROF_OP_ID;
        let (under_msprof, has_mspti) = (msprof || msprof_later, mspti || loaded.mspti);
        let (name, limits) = if is_msprof_op {
            ("msprof op", Limits::MSPROF_OP)
        } else if mspti && !under_msprof {
            ("MSPTI", Limits::MSPTI)
        } else if !loaded.splitting_msprof {
            ("msprof before CANN 9.1", Limits::OLD_MSPROF)
        } else if under_msprof && !has_mspti {
            ("msprof", Limits::MSPROF)
        } else {
            ("msprof and MSPTI", Limits::MSPROF_OR_MSPTI)
        };
        report::log(format_args!("mstx: bound, with names fitted to {name}"));
        Some(Tool {
            api,
            limits,
            range_quotas: Quotas::new(has_mspti),
            mark_quotas: Quotas::new(has_mspti),
            counts_per_thread: is_msprof_op,
        })
    }
}

fn warn_or_log(is_warning: bool, message: fmt::Arguments<'_>) {
    if is_warning {
        report::warn(message);
    } else {
        report::log(message);
    }
}

fn entry_point(library: &Library) -> Result<EntryPoint, String> {
    // SAFETY: that is its type in the vendor's `mstx_types.h`.
    unsafe { library.function(ENTRY_POINT) }
}
