//! `diff` on calls that were not seen to end, and on recordings that were not.

use serde_json::json;

use super::{MS, headline, old_and_new, run, status};
use crate::folder::{FORMATS, Folder};
use crate::timeline::Timeline;

/// `finished` calls of 10 ms, and then one that is open for so long when the process is killed.
fn killed(finished: u64, open_for: u64) -> Vec<u8> {
    let (mut timeline, last) = (Timeline::new(), finished * 10 * MS);
    for start in (0..finished).map(|call| call * 10 * MS) {
        timeline.call(0, "work", start, start + 10 * MS);
    }
    timeline.call(0, "work", last, last + open_for).never_ends();
    timeline.call(1, "clock:tick", last + open_for - 1, last + open_for);
    timeline.bytes("pftrace")
}

fn sides(old: &[u8], new: &[u8]) -> Folder {
    let folder = Folder::with("old", old);
    folder.write("new", new);
    folder
}

fn verdict(old: &[u8], new: &[u8]) -> String {
    let rows = sides(old, new).rows("diff old new", "name,verdict");
    let verdict = rows.iter().find_map(|row| row.strip_prefix("work|"));
    verdict.unwrap().to_owned()
}

#[test]
fn a_lower_bound_decides_only_what_it_can() {
    let whole = run(&[("work", vec![100 * MS])], 1);
    let [short, alike, long] = [10, 100, 1000].map(|length| killed(0, length * MS));
    for (old, new, expected) in [
        (&whole, &long, "slower"),
        (&whole, &alike, "inconclusive"),
        (&whole, &short, "inconclusive"),
        (&long, &whole, "faster"),
        (&short, &whole, "inconclusive"),
        (&short, &long, "inconclusive"),
    ] {
        assert_eq!(verdict(old, new), expected);
    }
    let folder = sides(&whole, &long);
    let table = folder.run("diff old new").stdout;
    assert!(
        table.contains("work is slower per call: ≥ 10×") && table.contains("  ≥ 1.00 s"),
        "{table}"
    );
    let row = &folder.json("diff old new")["rows"][0];
    assert_eq!(
        json!([row["old_is_bound"], row["new_is_bound"]]),
        json!([false, true])
    );
}

#[test]
fn a_hang_among_finished_calls_is_not_the_same() {
    let whole = run(&[("work", vec![10 * MS; 100])], 1);
    assert_eq!(verdict(&whole, &killed(100, 5 * MS)), "same");
    let folder = sides(&whole, &killed(100, 20_000 * MS));
    assert!(
        headline(&folder, "")
            .contains("work has unfinished calls; runs in which they end would tell")
    );
    assert_eq!(status(&folder, "--strict"), 1);
}

#[test]
fn totals_of_a_cut_trace_do_not_count() {
    let folder = sides(&killed(30, MS), &run(&[("work", vec![10 * MS; 300])], 1));
    assert_eq!(status(&folder, "--fail-above 10%"), 0);
    let table = folder.run("diff old new").stdout;
    assert!(table.contains("Totals are not judged"), "{table}");
    let outcome = folder.run("diff old new --metric calls");
    assert!(
        outcome.stderr.contains("how long the recordings are"),
        "{outcome}"
    );
    folder.write("old", folder.run("report old --format json").stdout);
    assert_eq!(status(&folder, "--fail-above 10%"), 0);
}

#[test]
fn totals_of_a_window_do_not_count() {
    let folder = old_and_new(&[("work", vec![MS; 100])], &[("work", vec![MS; 300])]);
    assert_eq!(status(&folder, "--fail-above 10%"), 1);
    assert_eq!(status(&folder, "--fail-above 10% --min-duration 1us"), 1);
    assert_eq!(status(&folder, "--fail-above 10% --from 10ms"), 0);
    for format in FORMATS {
        folder.run(&format!("convert old --from 10ms -o part.{format}"));
        folder.run(&format!("diff part.{format} new --fail-above 10%"));
    }
}

#[test]
fn one_cut_run_does_not_hide_the_others_totals() {
    let folder = Folder::with("new/cut", killed(3, MS));
    for number in 1..=4 {
        folder.write(
            &format!("old/{number}"),
            run(&[("work", vec![10 * MS; 10])], number),
        );
        folder.write(
            &format!("new/{number}"),
            run(&[("work", vec![10 * MS; 15])], number),
        );
    }
    let rows = folder.rows("diff old new", "verdict,metric,new_value");
    assert_eq!(rows[0], "slower|total|150000000");
}

#[test]
fn a_call_that_is_open_at_the_exit_leaves_the_total_to_the_others() {
    let summary = |calls: u64, unfinished: u64| {
        let total = calls * MS;
        format!(
            "domain,name,module,line,calls,total_ns,self_ns,mean_ns,p50_ns,p99_ns,max_ns,unfinished\n\
             app,work,app,1,{calls},{total},{total},{MS},{MS},{MS},{MS},{unfinished}\n"
        )
    };
    for (old, new, expected) in [
        (summary(100, 0), summary(100, 1), "same"),
        (summary(100, 1), summary(1000, 0), "slower"),
        (summary(100, 1), summary(1000, 1), "slower"),
    ] {
        assert_eq!(verdict(old.as_bytes(), new.as_bytes()), expected);
    }
}
