//! The summary's figures, against known sleeps and against the trace of the same run.

use std::collections::BTreeMap;

use annotate_tests::trace::{Kind, Slice, Trace};
use annotate_tests::{Scratch, Summary};

use crate::case::{Case, numbers, scenario};

cases! {
    perfetto: known_sleeps_give_total_and_self_times, every_output_of_a_run_agrees;
}

const MILLISECOND: i64 = 1_000_000;

fn known_sleeps_give_total_and_self_times(case: &Case) {
    let program = case.scenario("sleeps").env("ANNOTATE_SUMMARY", "app.csv");
    let elapsed: i64 = numbers(&program.run().quiet().stdout)[0];
    let summary = Summary::read(case.scratch.join("app.csv"));
    assert_summarises(&summary, &case.trace());

    // Each figure is its sleeps, and at most all that the run overslept.
    let overslept = elapsed - 170 * MILLISECOND;
    let slack = MILLISECOND / 10;
    for (name, calls, total, own) in [
        ("recurse", 3, 30, 30),
        ("first", 1, 60, 20),
        ("second", 1, 120, 120),
        ("request", 1, 170, 0),
    ] {
        let row = summary.only(name);
        assert_eq!(row.calls, calls);
        for (found, slept) in [(row.total_ns, total), (row.self_ns, own)] {
            let excess = found - slept * MILLISECOND;
            assert!((-slack..overslept + slack).contains(&excess), "{row:?}");
        }
    }
}

fn every_output_of_a_run_agrees(case: &Case) {
    let other = ["other.json", "other.pftrace"][usize::from(case.is_json())];
    let program = case.scenario("mixture").arg(other);
    let run = program.env("ANNOTATE_SUMMARY", "app.csv").run().quiet();
    let summary = Summary::read(case.scratch.join("app.csv"));
    assert_eq!(summary.0.len(), 7);
    assert_summarises(&summary, &case.trace());
    assert_summarises(&summary, &Trace::read(case.scratch.join(other)));

    let from_code = summary.0.iter().map(|row| {
        let (mean, p50, p99, max) = (row.mean_ns, row.p50_ns, row.p99_ns, row.max_ns);
        let times = [row.total_ns, row.self_ns, mean, p50, p99, max];
        format!("{} {} {} {times:?}\n", row.domain, row.name, row.calls)
    });
    assert_eq!(run.stdout, String::from_iter(from_code));
}

/// Works out every figure from the trace.
fn assert_summarises(summary: &Summary, trace: &Trace) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for slice in &trace.slices {
        groups.entry(row_of(slice)).or_default().push(slice);
    }
    assert_eq!(summary.0.len(), groups.len());
    assert!(summary.0.is_sorted_by_key(|row| -row.total_ns));

    let self_times = self_times(trace);
    for row in &summary.0 {
        let key = (&*row.domain, &*row.name);
        let mut lengths: Vec<_> = groups[&key].iter().map(|slice| slice.duration()).collect();
        lengths.sort_unstable();
        assert_eq!(row.calls as usize, lengths.len());
        assert_eq!(row.total_ns, total(&groups[&key]), "{row:?}");
        assert_eq!(row.self_ns, *self_times.get(&key).unwrap_or(&0));
        assert_eq!(row.mean_ns, lengths.iter().sum::<i64>() / row.calls as i64);
        assert_eq!(row.max_ns, *lengths.last().unwrap());
        for (found, percent) in [(row.p50_ns, 50), (row.p99_ns, 99)] {
            let exact = lengths[(lengths.len() * percent).div_ceil(100) - 1];
            assert!(100 * (found - exact).abs() <= exact, "{exact} in {row:?}");
        }
    }
}

fn row_of(slice: &Slice) -> (&str, &str) {
    (&slice.domain, &slice.name)
}

/// A range inside another of its row adds nothing.
fn total(slices: &[&Slice]) -> i64 {
    let mut covered_until = BTreeMap::new();
    let outermost = slices.iter().filter(|slice| {
        let until = covered_until.entry(slice.tid).or_insert(None);
        let is_outermost = slice.kind == Kind::StartEnd || slice.end > *until;
        *until = slice.end.max(*until);
        is_outermost
    });
    outermost.map(|slice| slice.duration()).sum()
}

/// Each moment goes to the newest push/pop range that is open on the thread.
fn self_times(trace: &Trace) -> BTreeMap<(&str, &str), i64> {
    let mut edges = BTreeMap::<_, Vec<_>>::new();
    for (age, slice) in trace.slices.iter().enumerate() {
        if slice.kind == Kind::PushPop {
            let thread = edges.entry(slice.tid).or_default();
            thread.extend([(slice.start, age), (slice.end.unwrap(), age)]);
        }
    }
    let mut times = BTreeMap::new();
    for mut edges in edges.into_values() {
        edges.sort_unstable();
        let mut open = std::collections::BTreeSet::new();
        for (&(time, age), &(next_time, _)) in edges.iter().zip(&edges[1..]) {
            if !open.remove(&age) {
                open.insert(age);
            }
            if let Some(&newest) = open.last() {
                *times.entry(row_of(&trace.slices[newest])).or_default() += next_time - time;
            }
        }
    }
    times
}

#[test]
fn sites_that_share_a_name_are_separate_rows() {
    let scratch = Scratch::new();
    let path = scratch.join("app.csv");
    scenario("namesakes")
        .env("ANNOTATE_SUMMARY", &path)
        .run()
        .quiet();
    assert_eq!(scratch.names(), ["app.csv"]);

    let mut rows = Summary::read(path).0;
    rows.sort_by_key(|row| row.line);
    let found = rows.iter().map(|row| (&*row.name, &*row.module, row.calls));
    assert_eq!(
        Vec::from_iter(found),
        [
            ("run", "recorder::contents::left", 1),
            ("run", "recorder::contents::right", 2)
        ]
    );
    assert_eq!(rows[0].line + 4, rows[1].line);
}

#[test]
fn the_table_goes_to_stderr_or_to_a_file() {
    let scratch = Scratch::new();
    let sleeps = |target| {
        let program = scenario("sleeps").current_dir(scratch.path());
        program.env("ANNOTATE_SUMMARY", target).run()
    };
    let on_stderr = sleeps(" Yes ").stderr;
    assert!(scratch.names().is_empty());
    sleeps("table.txt").quiet();

    for table in [on_stderr, scratch.read("table.txt")] {
        let line_of = |name| table.lines().position(|line| line.contains(name));
        assert!(
            ["calls", "request", "second", "first"]
                .map(line_of)
                .is_sorted()
        );
        let recurse = table.lines().nth(line_of("recurse").unwrap()).unwrap();
        assert!(recurse.contains(" 3 ") && recurse.contains("ms"), "{table}");
    }
}
