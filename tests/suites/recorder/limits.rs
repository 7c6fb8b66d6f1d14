//! Each limit gives one warning and its fallback, and nothing below it does.

use annotate_tests::{Scratch, Summary};

use crate::case::{Case, assert_counts, payload, scenario};
use crate::text::cut;

cases! {
    ours: open_ranges_beyond_65536_are_unheard;
    perfetto: domains_beyond_1024_share_one, names_are_cut_at_4096_bytes;
}

fn domains_beyond_1024_share_one(case: &Case) {
    case.scenario("many-domains 1024").run().quiet();
    let run = case.scenario("many-domains 1100").run();
    run.one_message(&["1024 domains", "(other)"]);
    let trace = case.trace();
    assert_eq!(trace.slices.len(), 1100);
    for slice in &trace.slices {
        match payload(slice) {
            number @ ..1024 => assert_eq!(slice.domain, format!("d{number}")),
            _ => assert_eq!(slice.domain, "(other)"),
        }
    }
}

fn names_are_cut_at_4096_bytes(case: &Case) {
    case.scenario("long-names")
        .arg("x".repeat(4096))
        .run()
        .quiet();
    let name = "x".repeat(4094) + "😀 and more";
    let run = case.scenario("long-names").arg(&name).run();
    run.one_message(&["4096 bytes"]);

    let (trace, kept) = (case.trace(), cut(&name));
    assert_eq!(kept.len(), 4094);
    assert_eq!(trace.names(), [kept; 3]);
    assert_eq!(trace.thread_of(&trace.slices[0]), kept);
    assert_eq!(trace.slices[2].domain, kept);
    assert_eq!(trace.slices[2].category.as_deref(), Some(kept));
}

fn open_ranges_beyond_65536_are_unheard(case: &Case) {
    let program = case.scenario("deep-stack 66000");
    let run = program.env("ANNOTATE_SUMMARY", "app.csv").run();
    assert_eq!(run.stdout, "65536\n");
    let lines_with = |part| {
        run.stderr
            .lines()
            .filter(|line| line.contains(part))
            .count()
    };
    assert_eq!(
        ["", "65536", "512 deep"].map(lines_with),
        [2, 1, 1],
        "{run}"
    );
    let summary = Summary::read(case.scratch.join("app.csv"));
    assert_eq!(
        (summary.only("deep").calls, summary.calls()),
        (65_536, 65_537)
    );
    let trace = case.trace();
    assert_counts(&trace, &[("default:deep", 512), ("default:after", 1)]);
    assert_eq!(trace.only("after").depth, 0);
}

#[test]
fn summary_rows_beyond_10000_share_one() {
    let scratch = Scratch::new();
    let path = scratch.join("app.csv");
    let summarise = |words| scenario(words).env("ANNOTATE_SUMMARY", &path).run();
    summarise("distinct-names 10000").quiet();
    assert_eq!(Summary::read(&path).0.len(), 10_000);

    summarise("distinct-names 12000").one_message(&["10000", "rows"]);
    let summary = Summary::read(&path);
    assert_eq!((summary.0.len(), summary.calls()), (10_001, 12_000));
    assert_eq!(summary.only("(other)").calls, 2000);
}
