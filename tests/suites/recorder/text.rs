//! Text stays text and numbers stay exact, in every output.

use annotate_tests::arbitrary::{self, Event};
use annotate_tests::trace::{Kind, Number};
use annotate_tests::{Scratch, Summary};
use unicode_width::UnicodeWidthStr;

use crate::case::{Case, scenario};

cases! {
    perfetto: arbitrary_events_come_back, counters_survive_extreme_values;
}

const SEEDS: std::ops::Range<u64> = 0..6;

/// The start of `text` that is within the limit on names.
pub(crate) fn cut(text: &str) -> &str {
    (0..=4096).rev().find_map(|end| text.get(..end)).unwrap()
}

/// How a trace holds `text`.
fn traced(text: &str) -> String {
    cut(text).replace('\0', "␀")
}

fn arbitrary_events_come_back(case: &Case) {
    for seed in SEEDS.take(if case.in_perfetto { 2 } else { usize::MAX }) {
        let run = case.scenario(&format!("arbitrary {seed}")).run();
        run.one_message(&["4096 bytes"]);
        let (events, trace) = (arbitrary::events(seed), case.trace());
        assert_eq!(trace.slices.len(), events.len());
        for (slice, event) in trace.slices.iter().zip(&events) {
            assert_eq!(
                (slice.kind, &slice.name, &slice.domain),
                (event.kind, &traced(&event.name), &traced(&event.domain))
            );
            assert_eq!(slice.category, event.category.as_deref().map(traced));
            assert_eq!(slice.payload, event.payload);
        }
    }
}

fn counters_survive_extreme_values(case: &Case) {
    case.scenario("counter-extremes").run().quiet();
    let trace = case.trace();
    let values_of = |counter: &'static str| {
        let samples = trace.samples.iter();
        let samples = samples.filter(move |sample| sample.counter == counter);
        samples.map(|sample| sample.value.rounded())
    };
    let expected = [i64::MIN as f64, u64::MAX as f64, f64::MAX, 1.0].map(Number::Float);
    assert_eq!(Vec::from_iter(values_of("\"😀\"\t \"\\\n")), expected);

    // A JSON counter cannot hold these, so there they are marks.
    let marks = trace.named("not finite").filter_map(|mark| mark.payload);
    let expected = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(Number::Float);
    assert_eq!(
        Vec::from_iter(values_of("not finite a").chain(marks)),
        expected
    );
}

fn summarise(seed: u64, scratch: &Scratch, file: &str) {
    let program = scenario(&format!("arbitrary {seed}"));
    let run = program.env("ANNOTATE_SUMMARY", scratch.join(file)).run();
    run.one_message(&["4096 bytes"]);
}

fn acts_on_a_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// How a cell shows `text`.
fn cell(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let shown = text.chars().map(|character| match character {
        '\t' | '\r' | '\n' => character,
        '\0'..' ' => char::from_u32(0x2400 + u32::from(character)).unwrap(),
        '\x7f' => '␡',
        _ if acts_on_a_terminal(character) => char::REPLACEMENT_CHARACTER,
        _ => character,
    });
    is_formula
        .then_some('\'')
        .into_iter()
        .chain(shown)
        .collect()
}

#[test]
fn arbitrary_names_stay_text_in_the_csv() {
    let scratch = Scratch::new();
    for seed in SEEDS {
        summarise(seed, &scratch, "app.csv");
        let rows = Summary::read(scratch.join("app.csv")).0.into_iter();
        let found = rows.flat_map(|row| vec![(row.domain, row.name); row.calls as usize]);
        let mut found = Vec::from_iter(found);

        let mut events = arbitrary::events(seed);
        events.retain(|event| event.kind != Kind::Mark);
        let cells = |event: &Event| (cell(&event.domain), cell(cut(&event.name)));
        let mut expected = Vec::from_iter(events.iter().map(cells));

        found.sort();
        expected.sort();
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected);
        }
    }
}

#[test]
fn the_table_is_aligned_within_100_columns_whatever_the_names() {
    let scratch = Scratch::new();
    for seed in SEEDS {
        summarise(seed, &scratch, "table.txt");
        let table = scratch.read("table.txt");
        let header = table.lines().find(|line| line.contains("calls")).unwrap();
        // A thread that lost its processor adds a column, which does not squeeze the names.
        let extra = 12 * header.matches("cpu").count();
        assert!(header.width() <= 100 + extra, "{header}");
        assert!(table.lines().count() > 20);
        for line in table
            .split_terminator('\n')
            .skip_while(|line| *line != header)
        {
            assert!(!line.contains(acts_on_a_terminal), "{line:?}");
            // Only the cells of CPU time may be empty.
            let rest = header.get(line.width()..).unwrap();
            assert!(
                rest.is_empty() || rest.starts_with("  ") && !rest.contains("max"),
                "{line:?}"
            );
        }
    }
}
