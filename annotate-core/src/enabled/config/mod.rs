//! The environment. The runtime's `ANNOTATE_` variables are read once, into a [`Config`]. Those of vendors
//! and launchers are read as they are needed, and only through [`variable`].

mod flight;
mod pattern;
mod rank;
mod value;

use std::ffi::{OsStr, OsString};
use std::{env, fmt};

use annotate_trace::domain_filter::DomainFilter;
use annotate_trace::nvtx_tool;
use annotate_trace::steps::Steps;
use annotate_trace::text::lower_case;

use self::flight::{parse_flight, parse_flight_file};
use crate::enabled::sys::{os, report};
use crate::types::intern::{AtomicRef, leak};

pub(crate) use flight::FlightSettings;
pub(crate) use pattern::PathPattern;
pub(crate) use rank::rank;
pub(crate) use value::{invalid, switch, unwrapped};

pub(crate) const CAPTURE: &str = "ANNOTATE_CAPTURE";

/// Every vendor that `ANNOTATE_BACKEND` may list, whether or not this build has it.
const VENDOR_NAMES: [&str; 5] = ["nvtx", "roctx", "roctx-legacy", "mstx", "itt"];

#[derive(Debug, PartialEq)]
pub(crate) struct Config {
    pub(crate) vendors: VendorChoice,
    pub(crate) domains: DomainFilter,
    pub(crate) paused: bool,
    pub(crate) window: Option<Steps>,
    pub(crate) log: bool,
    pub(crate) flight: Option<FlightSettings>,
    pub(crate) declines_watchers: bool,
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
    vendors: VendorChoice::Auto,
    domains: DomainFilter::NONE,
    paused: false,
    window: None,
    log: false,
    flight: None,
    declines_watchers: false,
    launcher: None,
    names_own_nvtx_tool: false,
};

pub(crate) fn get() -> &'static Config {
    static CONFIG: AtomicRef<Config> = AtomicRef::new();
    CONFIG.get_or_init(|| {
        let config = Config::read(&Reader::ENVIRONMENT);
        // With nothing set, the program's allocator is not called before `main`.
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
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

impl Config {
    pub(crate) fn read(reader: &Reader<'_>) -> Self {
        let lookup = reader.lookup;
        Self {
            vendors: reader
                .text("ANNOTATE_BACKEND", parse_vendors)
                .unwrap_or(VendorChoice::Auto),
            domains: reader
                .text("ANNOTATE_DOMAINS", DomainFilter::parse)
                .unwrap_or(DomainFilter::NONE),
            paused: reader.text("ANNOTATE_PAUSED", parse_switch) == Some(true),
            window: reader.text(CAPTURE, Steps::parse),
            log: reader.text("ANNOTATE_LOG", parse_switch) == Some(true),
            flight: FlightSettings::from_variables(
                reader.text("ANNOTATE_FLIGHT", parse_flight),
                reader.path("ANNOTATE_FLIGHT_FILE", |value| {
                    parse_flight_file(value, lookup)
                }),
            ),
            declines_watchers: reader.text("ANNOTATE_ATTACH", parse_switch) == Some(false),
            launcher: reader.path(annotate_trace::pool::launcher::VARIABLE, parse_launcher),
            names_own_nvtx_tool: lookup(nvtx_tool::VARIABLE).is_some_and(nvtx_tool::is_ours),
        }
    }

    pub(crate) fn starts_paused(&self) -> bool {
        self.paused || self.window.is_some()
    }
}

/// Reads variables. A bad value counts as unset, and `complain` gets one line about it.
pub(crate) struct Reader<'a> {
    pub(crate) lookup: Lookup<'a>,
    pub(crate) complain: &'a dyn Fn(fmt::Arguments<'_>),
}

impl Reader<'_> {
    pub(crate) const ENVIRONMENT: Self = Self {
        lookup: &variable,
        complain: &report::warn,
    };

    /// It is not generic, so that it is compiled once.
    #[inline(never)]
    fn parse(&self, name: &str, parse: &mut dyn FnMut(&OsStr) -> Result<(), String>) {
        let Some(typed) = (self.lookup)(name) else {
            return;
        };
        let value = unwrapped(&typed);
        if !value.to_string_lossy().trim().is_empty()
            && let Err(problem) = parse(&value)
        {
            (self.complain)(format_args!(
                "{name}={} is ignored: {problem}",
                typed.display()
            ));
        }
    }

    pub(crate) fn path<T>(
        &self,
        name: &str,
        parse: impl Fn(&OsStr) -> Result<Option<T>, String>,
    ) -> Option<T> {
        let mut parsed = None;
        self.parse(name, &mut |value| parse(value).map(|it| parsed = it));
        parsed
    }

    pub(crate) fn text<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        self.path(name, |value| parse(trimmed(value)?).map(Some))
    }
}

fn trimmed(value: &OsStr) -> Result<&str, String> {
    Ok(value.to_str().ok_or("expected UTF-8 text")?.trim())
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
    const EXPECTED: &str = "expected auto, none, or a list of nvtx, roctx, roctx-legacy, mstx, itt";
    let text = lower_case(text.as_ref());
    match (text.as_str(), switch(&text)) {
        ("auto", _) | (_, Some(true)) => return Ok(VendorChoice::Auto),
        (_, Some(false)) => return Ok(VendorChoice::Only(Vec::new())),
        _ => {}
    }
    let mut vendors = Vec::new();
    for item in text.split([',', ' ', '\t']) {
        match VENDOR_NAMES.into_iter().find(|&name| name == item) {
            Some(name) => vendors.push(name),
            // `backends()` names the recorder, but it is no vendor and is on whenever it has an output.
            None if item.is_empty() || item == "recorder" => {}
            None => return Err(EXPECTED.to_owned()),
        }
    }
    Ok(VendorChoice::Only(vendors))
}
