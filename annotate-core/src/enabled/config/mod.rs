//! The environment. The `ANNOTATE_` variables are read once, into a [`Config`]. Those of vendors
//! and launchers are read as they are needed, and only through [`variable`].

mod flight;
mod output;
mod pattern;
mod rank;
mod value;
mod window;

use std::env;
use std::ffi::{OsStr, OsString};
use std::time::Duration;

use annotate_trace::encoder::TraceOptions;
use annotate_trace::format::Lanes;
use annotate_trace::nvtx_tool;
use annotate_trace::quantity::{parse_duration, parse_size};

use annotate_trace::domain_filter::DomainFilter;

use self::flight::{parse_flight, parse_flight_file};
use self::output::{parse_summary, parse_trace};
use self::value::{switch, unwrapped};
use crate::enabled::sys::{os, report};
use crate::types::intern::{AtomicRef, leak};

pub(crate) use flight::FlightSettings;
pub(crate) use output::{SummaryTarget, trace_path_from_code};
pub(crate) use pattern::PathPattern;
pub(crate) use rank::rank;
pub(crate) use window::Window;

/// Every vendor that `ANNOTATE_BACKEND` may list, whether or not this build has it.
const VENDOR_NAMES: [&str; 5] = ["nvtx", "roctx", "roctx-legacy", "mstx", "itt"];

#[derive(Debug, PartialEq)]
pub(crate) struct Config {
    pub(crate) trace: Option<PathPattern>,
    pub(crate) trace_options: TraceOptions,
    pub(crate) summary: Option<SummaryTarget>,
    pub(crate) vendors: VendorChoice,
    pub(crate) domains: DomainFilter,
    pub(crate) paused: bool,
    pub(crate) window: Option<Window>,
    pub(crate) log: bool,
    pub(crate) flight: Option<FlightSettings>,
    pub(crate) declines_tools: bool,
    /// The folder of the launcher that started the process, or an ancestor of it.
    pub(crate) launcher: Option<std::path::PathBuf>,
    /// Whether the NVTX tool that the environment names is `annotate-nvtx`.
    pub(crate) names_own_nvtx_tool: bool,
}

/// Which vendors to look for.
#[derive(Debug, PartialEq)]
pub(crate) enum VendorChoice {
    Auto,
    Only(Vec<&'static str>),
}

static UNSET: Config = Config {
    trace: None,
    trace_options: TraceOptions {
        lanes: Lanes::Domain,
        min_duration: Duration::ZERO,
        max_size: 0,
    },
    summary: None,
    vendors: VendorChoice::Auto,
    domains: DomainFilter::NONE,
    paused: false,
    window: None,
    log: false,
    flight: None,
    declines_tools: false,
    launcher: None,
    names_own_nvtx_tool: false,
};

pub(crate) fn get() -> &'static Config {
    static CONFIG: AtomicRef<Config> = AtomicRef::new();
    CONFIG.get_or_init(|| {
        let config = Config::read(&variable, &mut |line| report::warn(format_args!("{line}")));
        // With nothing set, the host's allocator is not called before `main`.
        if config == UNSET {
            &UNSET
        } else {
            leak(config)
        }
    })
}

/// A variable's value. Empty means unset, and a set-user-id process trusts none.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty() && !os::is_privileged())
}

/// Looks a variable up.
type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

impl Config {
    /// A bad value counts as unset, and `complain` gets one line about it.
    fn read(lookup: Lookup<'_>, complain: &mut dyn FnMut(String)) -> Self {
        let mut reader = Reader { lookup, complain };
        Self {
            trace: reader.path("ANNOTATE_TRACE", |value| parse_trace(value, lookup)),
            trace_options: TraceOptions {
                lanes: reader.setting("ANNOTATE_LANES", Lanes::parse),
                min_duration: reader.setting("ANNOTATE_MIN_DURATION", parse_duration),
                max_size: reader.setting("ANNOTATE_MAX_SIZE", parse_max_size),
            },
            summary: reader.path("ANNOTATE_SUMMARY", |value| parse_summary(value, lookup)),
            vendors: reader
                .text("ANNOTATE_BACKEND", parse_vendors)
                .unwrap_or(VendorChoice::Auto),
            domains: reader
                .text("ANNOTATE_DOMAINS", DomainFilter::parse)
                .unwrap_or(DomainFilter::NONE),
            paused: reader.text("ANNOTATE_PAUSED", parse_switch) == Some(true),
            window: reader.text(Window::VARIABLE, Window::parse),
            log: reader.text("ANNOTATE_LOG", parse_switch) == Some(true),
            flight: FlightSettings::from_variables(
                reader.text("ANNOTATE_FLIGHT", parse_flight),
                reader.path("ANNOTATE_FLIGHT_FILE", |value| {
                    parse_flight_file(value, lookup)
                }),
            ),
            declines_tools: reader.text("ANNOTATE_ATTACH", parse_switch) == Some(false),
            launcher: reader.path(annotate_trace::pool::launcher::VARIABLE, parse_launcher),
            names_own_nvtx_tool: lookup(nvtx_tool::VARIABLE).is_some_and(nvtx_tool::is_ours),
        }
    }

    pub(crate) fn starts_paused(&self) -> bool {
        self.paused || self.window.is_some()
    }
}

struct Reader<'a> {
    lookup: Lookup<'a>,
    complain: &'a mut dyn FnMut(String),
}

impl Reader<'_> {
    fn path<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&OsStr) -> Result<Option<T>, String>,
    ) -> Option<T> {
        let typed = (self.lookup)(name)?;
        let value = unwrapped(&typed);
        if value.to_string_lossy().trim().is_empty() {
            return None;
        }
        parse(&value).unwrap_or_else(|problem| {
            (self.complain)(format!("{name}={} is ignored: {problem}", typed.display()));
            None
        })
    }

    fn text<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        self.path(name, |value| {
            let text = value.to_str().ok_or("expected UTF-8 text")?;
            parse(text.trim()).map(Some)
        })
    }

    /// A value that has a default, for which `off` stands too.
    fn setting<T: Default>(&mut self, name: &str, parse: fn(&str) -> Result<T, String>) -> T {
        let value = self.text(name, |text| match switch(text) {
            Some(false) => Ok(T::default()),
            _ => parse(text),
        });
        value.unwrap_or_default()
    }
}

fn parse_max_size(text: &str) -> Result<u64, String> {
    let options = TraceOptions {
        max_size: parse_size(text)?,
        ..TraceOptions::default()
    };
    options.check().map(|()| options.max_size)
}

fn parse_switch(text: &str) -> Result<bool, String> {
    switch(text).ok_or_else(|| "expected 1, true, yes, on, 0, false, no or off".to_owned())
}

fn parse_launcher(value: &OsStr) -> Result<Option<std::path::PathBuf>, String> {
    match std::path::Path::new(value) {
        folder if folder.is_absolute() => Ok(Some(folder.to_owned())),
        _ if switch(&value.to_string_lossy()) == Some(false) => Ok(None),
        _ => Err("only `annotate run` sets it".to_owned()),
    }
}

fn parse_vendors(text: &str) -> Result<VendorChoice, String> {
    let text = text.to_ascii_lowercase();
    match (text.as_str(), switch(&text)) {
        ("auto", _) | (_, Some(true)) => return Ok(VendorChoice::Auto),
        (_, Some(false)) => return Ok(VendorChoice::Only(Vec::new())),
        _ => {}
    }
    let items = text.split([',', ' ', '\t']).filter(|item| !item.is_empty());
    items
        // `backends()` names the recorder, but it is no vendor and is on whenever it has an output.
        .filter(|&item| item != "recorder")
        .map(|item| VENDOR_NAMES.into_iter().find(|&name| name == item))
        .collect::<Option<_>>()
        .map(VendorChoice::Only)
        .ok_or_else(|| {
            let names = VENDOR_NAMES.join(", ");
            format!("expected auto, none, or a list of {names}")
        })
}

#[cfg(test)]
mod tests;
