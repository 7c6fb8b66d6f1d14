//! Many ranges open at once, in a form that Perfetto shows rightly and loads quickly.

use annotate_tests::Summary;
use annotate_tests::trace::query;

use crate::case::{Case, assert_counts};

cases! {
    ours: recursion_counts_once_on_each_thread;
    perfetto: a_lane_holds_512_ranges, deeper_ranges_leave_the_timeline,
        a_mark_under_512_ranges_leaves_the_timeline, thousands_of_open_ranges_all_arrive;
}

cases! {
    only with "needs Perfetto: run scripts/real-tools": perfetto_loads_the_note_of_deep_ranges;
}

fn a_lane_holds_512_ranges(case: &Case) {
    case.scenario("recurse 512 false").run().quiet();
    assert_eq!(case.trace().named("parse").count(), 511);
    assert!(!has_note(case));
    case.scenario("recurse 511 true").run().quiet();
    assert_eq!(case.trace().only("bottom").depth, 511);
}

fn has_note(case: &Case) -> bool {
    let bytes = std::fs::read(case.path("app")).unwrap();
    String::from_utf8_lossy(&bytes).contains("more than 512 deep are left out")
}

fn deeper_ranges_leave_the_timeline(case: &Case) {
    let program = case.scenario("recurse 600 true");
    let run = program.env("ANNOTATE_SUMMARY", "app.csv").run();
    run.one_message(&["512 deep"]);
    let (trace, summary) = (case.trace(), Summary::read(case.scratch.join("app.csv")));
    let expected = [
        ("default:whole", 1),
        ("default:parse", 511),
        ("default:work", 1),
        ("other:elsewhere", 1),
    ];
    assert_counts(&trace, &expected);
    assert_eq!(trace.only("work").depth, 1);
    for name in ["whole", "parse", "work"] {
        let outermost = trace.named(name).next().unwrap();
        assert_eq!(outermost.duration(), summary.only(name).total_ns);
    }
    assert_eq!(summary.only("parse").calls, 599);
    assert!(has_note(case));
}

fn a_mark_under_512_ranges_leaves_the_timeline(case: &Case) {
    case.scenario("recurse 512 true")
        .run()
        .one_message(&["512 deep"]);
    let trace = case.trace();
    let counts = ["parse", "bottom", "level"].map(|name| trace.named(name).count());
    assert_eq!(counts, [511, 0, 0]);
}

/// The note is metadata: it adds no slice, and leaves the process its name.
fn perfetto_loads_the_note_of_deep_ranges(case: &Case) {
    case.scenario("recurse 600 false").run();
    let [slices, names, notes] = query(
        case.path("app"),
        [
            "select count(*) as count from slice",
            "select name from process where name is not null",
            "select key from args where string_value like '%left out'",
        ],
    );
    assert_eq!(slices[0]["count"], 514);
    assert_eq!(
        Vec::from_iter(names.iter().map(|row| &row["name"])),
        ["recorder"]
    );
    // Perfetto keeps no further argument of a name in JSON.
    assert_eq!(notes.len(), usize::from(!case.is_json()));
}

fn recursion_counts_once_on_each_thread(case: &Case) {
    let program = case.scenario("recurse-in-turns");
    program.env("ANNOTATE_SUMMARY", "app.csv").run().quiet();
    let (trace, summary) = (case.trace(), Summary::read(case.scratch.join("app.csv")));
    let outermost = trace.slices.iter().filter(|slice| slice.depth == 0);
    let total = outermost.map(|slice| slice.duration()).sum();
    let row = summary.only("descend");
    assert_eq!((row.calls, row.total_ns), (6, total));
}

fn thousands_of_open_ranges_all_arrive(case: &Case) {
    case.scenario("open-at-once 2500").run().quiet();
    assert_counts(
        &case.trace(),
        &[("net:connection", 2500), ("net:later", 10)],
    );
}

/// Perfetto's time for an event grows with the tracks in its row.
#[test]
#[ignore = "needs Perfetto: run scripts/real-tools"]
fn a_row_of_the_viewer_holds_at_most_1024_tracks() {
    let case = Case::new("pftrace", true);
    case.scenario("open-at-once 2500").run().quiet();
    let rows = "
        include perfetto module viz.summary.track_event;
        select name || ' ' || (length(track_ids) - length(replace(track_ids, ',', '')) + 1) || ' ' ||
            (select count(*) from slice where slice.name = 'later'
                and instr(',' || track_ids || ',', ',' || track_id || ',')) as row
        from _track_event_tracks_ordered_groups where name is not null order by row desc";
    let [rows] = query(case.path("app"), [rows]);
    let rows = Vec::from_iter(rows.iter().map(|row| &row["row"]));
    assert_eq!(rows, ["net 452 0", "net 1024 10", "net 1024 0"]);
}
