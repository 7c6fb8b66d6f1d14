//! Users' text stays text in every output.

use annotate_trace::model::{FieldValue, Number};

use crate::convert::frames;
use crate::folder::{Folder, select};
use crate::timeline::Timeline;

const NAMES: [&str; 7] = [
    "\u{1b}[2Jwipe\u{202e}",
    "=cmd|' /C calc'!A0",
    "</title><script>&",
    "a;b 12",
    "# note",
    "k_[k]",
    "前\u{ffff}",
];

fn folder() -> Folder {
    let mut timeline = Timeline::of("\u{1b}]0;title\u{7}", 1);
    for (at, name) in (1..).zip(NAMES) {
        let range = timeline.call(0, name, at * 10_000, at * 10_000 + 8000 - at * 1000);
        range
            .field("text", FieldValue::Text(name))
            .field("rate", FieldValue::Number(Number::Float(f64::NAN)));
    }
    timeline.call(1, NAMES[0], 0, 1).never_ends();
    Folder::with("trace\u{1b}[0m", timeline.bytes("pftrace"))
}

#[test]
fn no_table_or_message_acts_on_a_terminal() {
    let folder = folder();
    for words in [
        "report",
        "report --tree",
        "report --callers *",
        "report --by thread",
        "slowest *",
        "slowest z",
        "stacks",
        "slowest * --format json",
        "diff .",
    ] {
        // The filter that drops our own colours from a pipe would hide the fault.
        let outcome = folder
            .command(&format!("{words} ."))
            .env("CLICOLOR_FORCE", "1")
            .run_unchecked();
        let text = ["0", "1", "2"]
            .iter()
            .fold(outcome.stdout + &outcome.stderr, |text, code| {
                text.replace(&format!("\u{1b}[{code}m"), "")
            });
        assert!(
            text.contains("[2Jwipe") && !text.contains(['\u{1b}', '\u{7}', '\u{202e}']),
            "{words}: {text}"
        );
    }
}

#[test]
fn no_cell_is_a_formula_and_a_summary_reads_back_unchanged() {
    let folder = folder();
    folder.run("convert . -o ranges.csv");
    let summary = folder.run("report . --format csv").stdout;
    for csv in [
        &folder.read("ranges.csv"),
        &summary,
        &folder.run("report . --tree --format csv").stdout,
    ] {
        assert!(
            select(csv, "name").contains(&"'=cmd|' /C calc'!A0".to_owned())
                && !csv.contains('\u{1b}'),
            "{csv}"
        );
    }
    let fields: serde_json::Value =
        serde_json::from_str(&select(&folder.read("ranges.csv"), "fields")[1]).unwrap();
    assert_eq!(fields, serde_json::json!({"text": NAMES[1], "rate": "NaN"}));
    let saved = Folder::with("saved", &summary);
    assert_eq!(saved.answer("report saved --format csv"), summary);
    assert!(
        saved.json("report saved")["rows"]
            .as_array()
            .unwrap()
            .iter()
            .any(|row| row["name"] == NAMES[1])
    );
}

#[test]
fn json_has_every_name_exactly() {
    let answer = folder().json("slowest * . -n 9");
    let names = answer["rows"]
        .as_array()
        .unwrap()
        .iter()
        .skip(1)
        .map(|row| row["fields"]["text"].as_str().unwrap());
    assert_eq!(Vec::from_iter(names), NAMES);
}

#[test]
fn a_flame_graph_has_every_name_as_text() {
    let folder = folder();
    folder.run("convert . --from 5us -o out.svg");
    let frames = frames(&folder.read("out.svg"));
    let expected = [
        "# note (3,000",
        "</title><script>& (5,000",
        "=cmd|' /C calc'!A0 (6,000",
        "all (28,000",
        "a；b 12 (4,000",
        "k_[k] (2,000",
        "␛[2Jwipe\u{fffd} (7,000",
        "前\u{fffd} (1,000",
    ];
    assert_eq!(
        Vec::from_iter(frames.iter().map(|it| it.split(" ns,").next().unwrap())),
        expected
    );
}
