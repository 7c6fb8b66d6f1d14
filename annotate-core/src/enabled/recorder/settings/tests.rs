//! Every variable: those of the recorder, and those of the runtime beneath it.

use std::cell::RefCell;
use std::ffi::OsString;

use annotate_trace::file_kind::FileKind;
use annotate_trace::steps::Steps;

use super::{Settings, SummaryTarget};
use crate::enabled::config::{Config, Reader, VendorChoice};
use crate::enabled::sys::os;

const VARIABLES: [&str; 10] = [
    "ANNOTATE_TRACE",
    "ANNOTATE_SUMMARY",
    "ANNOTATE_BACKEND",
    "ANNOTATE_DOMAINS",
    "ANNOTATE_PAUSED",
    "ANNOTATE_CAPTURE",
    "ANNOTATE_LOG",
    "ANNOTATE_LANES",
    "ANNOTATE_MIN_DURATION",
    "ANNOTATE_MAX_SIZE",
];

type All = (Config, Settings);

fn unset() -> All {
    read("", "").0
}

fn read(name: &str, value: &str) -> (All, Vec<String>) {
    let lookup = |wanted: &str| match wanted {
        "RANK" => Some(OsString::from("7%p")),
        _ => (wanted == name).then(|| value.into()),
    };
    let complaints = RefCell::new(Vec::new());
    let reader = Reader {
        lookup: &lookup,
        complain: &|line| complaints.borrow_mut().push(line.to_string()),
    };
    (
        (Config::read(&reader), Settings::read(&reader)),
        complaints.take(),
    )
}

#[track_caller]
fn accepted(name: &str, value: &str) -> All {
    let (config, complaints) = read(name, value);
    assert_eq!(complaints, [""; 0]);
    config
}

#[test]
fn switches_ignore_case_and_spaces() {
    for value in ["1", "true", " YES ", "On"] {
        assert!(accepted("ANNOTATE_PAUSED", value).0.paused);
        assert!(accepted("ANNOTATE_LOG", value).0.log);
        let summary = accepted("ANNOTATE_SUMMARY", value).1.summary;
        assert_eq!(summary, Some(SummaryTarget::Stderr));
    }
    for value in ["0", "False", "no", " OFF", " "] {
        for name in [
            "ANNOTATE_PAUSED",
            "ANNOTATE_SUMMARY",
            "ANNOTATE_TRACE",
            "ANNOTATE_LANES",
            "ANNOTATE_MIN_DURATION",
            "ANNOTATE_MAX_SIZE",
        ] {
            assert_eq!(accepted(name, value), unset());
        }
    }
}

#[test]
fn every_variable_loses_its_blanks_and_quotes() {
    let values = [
        "a.json", "a.csv", "nvtx", "-io", "1", "step:2", "1", "thread", "10 us", "500M",
    ];
    for (name, value) in VARIABLES.into_iter().zip(values) {
        let plain = accepted(name, value);
        assert_ne!(plain, unset());
        for typed in [" @\r\n", "\"@\"", "'@'\r", "\" @ \""] {
            assert_eq!(accepted(name, &typed.replace('@', value)), plain);
        }
        assert_eq!(accepted(name, "''"), unset());
    }
}

#[test]
fn a_domain_may_look_like_a_list() {
    for name in ["io -net", "io;net", "IO", "io net"] {
        let filter = accepted("ANNOTATE_DOMAINS", &format!("-{name}")).0.domains;
        assert_eq!(
            [name, "io"].map(|it| filter.decide(it)),
            [Some(false), None]
        );
        assert_eq!(filter.complaints("", &["io", "net", name]), [""; 0]);
        assert_eq!(filter.complaints("", &["io", "net"]).len(), 1, "{name}");
    }
    let filter = accepted("ANNOTATE_DOMAINS", "-gpu 1").0.domains;
    assert_eq!(filter.complaints("", &["gpu", "gpu 0"]), [""; 0]);
}

#[test]
fn vendors_are_a_list() {
    let vendors = |value| accepted("ANNOTATE_BACKEND", value).0.vendors;
    assert_eq!(vendors(" Auto"), VendorChoice::Auto);
    assert_eq!(vendors("NONE"), VendorChoice::Only(vec![]));
    assert_eq!(
        vendors("MSTX , roctx-legacy,"),
        VendorChoice::Only(vec!["mstx", "roctx-legacy"])
    );
}

#[test]
fn dropping_a_domain_beats_keeping_it() {
    let decide = |value| {
        let filter = accepted("ANNOTATE_DOMAINS", value).0.domains;
        ["io", "net", "net_io"].map(|domain| filter.decide(domain))
    };
    assert_eq!(decide("io, net"), [Some(true), Some(true), Some(false)]);
    assert_eq!(decide("- io"), [Some(false), None, None]);
    assert_eq!(decide("-net*"), [None, Some(false), Some(false)]);
    assert_eq!(
        decide("-net_io,net*"),
        [Some(false), Some(true), Some(false)]
    );
}

#[test]
fn capture_windows() {
    for (value, name, first, last) in [
        ("step", "step", 0, Some(0)),
        ("step:10", "step", 10, Some(10)),
        ("step:10..", "step", 10, None),
        ("step:..5", "step", 0, Some(4)),
        (" step : 10 .. 20 ", "step", 10, Some(19)),
        ("Model::forward", "Model::forward", 0, Some(0)),
        ("Model::forward:2..3", "Model::forward", 2, Some(2)),
        ("io:load:0", "io:load", 0, Some(0)),
    ] {
        let name = name.to_owned();
        let window = accepted("ANNOTATE_CAPTURE", value).0.window;
        assert_eq!(window, Some(Steps { name, first, last }), "{value}");
    }
}

#[test]
fn path_patterns_are_filled_in_once() {
    let pattern = accepted("ANNOTATE_TRACE", "out/%h-%q{RANK}.%p.100%%.PFTRACE")
        .1
        .trace;
    let pattern = pattern.unwrap();
    let (host, pid) = (os::host_name(), std::process::id());
    let expected = format!("out/{host}-7%p.{pid}.100%.PFTRACE");
    let directory = std::env::current_dir().unwrap();
    assert_eq!(pattern.path(), directory.join(expected));
    assert!(pattern.has_pid() && pattern.kind() == Some(FileKind::Protobuf));
}

#[test]
fn a_bad_value_is_ignored_with_one_line() {
    for (name, value, advice) in [
        ("ANNOTATE_TRACE", "1", "expected a path"),
        ("ANNOTATE_TRACE", "a%", "expected %p"),
        ("ANNOTATE_TRACE", "a%d.json", "expected %p"),
        ("ANNOTATE_TRACE", "%q{RANK", "expected %p"),
        ("ANNOTATE_SUMMARY", "%q{JOB}", "the variable JOB is not set"),
        ("ANNOTATE_TRACE", "~/a", "the variable HOME is not set"),
        ("ANNOTATE_BACKEND", "nvtx,cuda", "expected auto, none"),
        ("ANNOTATE_DOMAINS", "io,-", "expected a list"),
        ("ANNOTATE_DOMAINS", "*io", "expected a list"),
        ("ANNOTATE_PAUSED", "maybe", "expected 1, true"),
        ("ANNOTATE_LANES", "1", "expected domain or thread"),
        ("ANNOTATE_MIN_DURATION", "10", "it needs a unit"),
        ("ANNOTATE_MIN_DURATION", "1,5ms", "expected a duration"),
        ("ANNOTATE_MAX_SIZE", "500", "it needs a unit"),
        (
            "ANNOTATE_MAX_SIZE",
            "1k",
            "a trace needs at least 10000 bytes",
        ),
        ("ANNOTATE_CAPTURE", "step:5..5", "expected NAME"),
        ("ANNOTATE_CAPTURE", "step:0..0", "expected NAME"),
        ("ANNOTATE_CAPTURE", "step:ten", "expected NAME"),
        ("ANNOTATE_CAPTURE", ":3", "expected NAME"),
        ("ANNOTATE_CAPTURE", "step:", "expected NAME"),
        ("ANNOTATE_CAPTURE", "step:-1", "expected NAME"),
        ("ANNOTATE_CAPTURE", "step:1-5", "expected NAME"),
    ] {
        let (config, complaints) = read(name, value);
        assert_eq!(config, unset());
        let start = format!("{name}={value} is ignored: {advice}");
        assert!(
            matches!(&complaints[..], [line] if line.starts_with(&start)),
            "{complaints:?}"
        );
    }
}

#[test]
fn arbitrary_text_is_accepted_or_gets_one_line() {
    const PIECES: [&str; 28] = [
        "\"",
        "'",
        "~",
        ".gz",
        "%",
        "%q{",
        "}",
        "%p",
        "RANK",
        ":",
        "::",
        "..",
        ",",
        "-",
        "*",
        " ",
        "\n",
        "0",
        "7",
        "on",
        "nvtx",
        "step",
        "前",
        "🦀",
        "\x1b",
        "=",
        "/",
        "18446744073709551615",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let (mut refused, mut taken) = (0, 0);
    for _ in 0..20_000 {
        let name = VARIABLES[random.usize(..VARIABLES.len())];
        let value: String = (0..random.usize(..7))
            .map(|_| PIECES[random.usize(..PIECES.len())])
            .collect();
        let (config, complaints) = read(name, &value);
        if let Some(window) = &config.0.window {
            assert!(window.first <= window.last.unwrap_or(u64::MAX), "{value:?}");
            assert!(!window.name.is_empty() && value.contains(&window.name));
        }
        if let [line] = &complaints[..] {
            assert!(line.starts_with(&format!("{name}={value} is ignored: ")));
            assert_eq!(config, unset(), "{name}={value:?}");
            refused += 1;
        } else {
            assert_eq!(complaints, [""; 0]);
            taken += usize::from(config != unset());
        }
    }
    assert!(refused > 2000 && taken > 2000, "{refused} and {taken}");
}
