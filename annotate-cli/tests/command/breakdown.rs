//! `report --by field:NAME`, `--rate`, `--every` and `--sort`, and `slowest --per`.

use annotate_trace::model::FieldValue;
use serde_json::json;

use crate::filters::{number, requests};
use crate::folder::Folder;
use crate::timeline::Timeline;

const MS: u64 = 1_000_000;

fn of_requests() -> Folder {
    Folder::with("trace", requests().bytes("pftrace"))
}

#[test]
fn a_row_for_each_value_be_it_inherited_or_late() {
    let expected = "\
tenant=acme has 80% of the time in handle, in 3 of its 4 calls.

domain  name           tenant  calls    total     self     mean      p50      p99      max  panicked
http    handle         acme        3  8.00 ms     0 ns  2.67 ms  3.00 ms  4.00 ms  4.00 ms         1
http    handle         globex      1  2.00 ms     0 ns  2.00 ms  2.00 ms  2.00 ms  2.00 ms
http    handle (poll)  acme        3  27.0 µs  27.0 µs  9.00 µs  9.00 µs  9.00 µs  9.00 µs
http    handle (poll)  globex      1  9.00 µs  9.00 µs  9.00 µs  9.00 µs  9.00 µs  9.00 µs
";
    let folder = of_requests();
    assert_eq!(
        folder.answer("report trace --by field:tenant --domains http"),
        expected
    );
    let rows = folder.rows(
        "report trace --by field:status --domains app",
        "name,value,calls",
    );
    assert_eq!(
        rows,
        [
            "maintain||1",
            "work|200|3",
            "work|500|1",
            "parse|200|3",
            "parse|500|1"
        ]
    );
}

#[test]
fn many_numbers_fall_into_buckets_and_many_texts_share_a_row() {
    let mut timeline = Timeline::new();
    for at in 0..12_000 {
        let user = format!("user {at}");
        timeline
            .call(0, "serve", 10 * at, 10 * at + 5)
            .payload(1000 + at)
            .field("user", FieldValue::Text(&user));
    }
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    let rows = folder.rows("report trace --by field:payload", "value,calls");
    assert_eq!(
        (rows.len(), &*rows[0], &*rows[9]),
        (10, "[1000, 2000)|1000", "[10000, 20000)|3000")
    );
    let rows = folder.rows("report trace --by field:user", "value,calls");
    assert_eq!((rows.len(), &*rows[0]), (10_001, "(other)|2000"));
    folder
        .run("report trace --by field:user")
        .one_message(&["first 10000 values"]);
    let rows = folder.rows(
        "report trace --by field:user --where payload=12999",
        "value",
    );
    assert_eq!(rows, ["user 11999"]);
}

#[test]
fn a_rate_is_a_rows_own_field_over_its_time() {
    let folder = of_requests();
    let rows = folder.rows(
        "report trace --rate tokens --by field:tenant --sort rate",
        "name,value,rate",
    );
    assert_eq!(
        rows[..3],
        [
            "handle|acme|100000.0",
            "handle|globex|100000.0",
            "maintain||"
        ]
    );
    assert!(folder.answer("report trace --rate tokens").contains("100k"));
}

#[test]
fn intervals_go_by_when_a_call_ended_and_show_a_drift() {
    let (mut timeline, mut at) = (Timeline::new(), 0);
    for step in 0..90 {
        let length = if step == 0 { 50 } else { 10 + step / 30 * 5 } * MS;
        timeline.call(0, &format!("step#{step}"), at, at + length);
        timeline.call(0, "steady", at, at + 9 * MS);
        timeline.sample("queue", at, step as f64);
        at += length;
    }
    let folder = Folder::with("trace", timeline.bytes("json"));
    let expected = "\
7 intervals of 200 ms. step drifts by +99%: its median goes from 10.0 ms in the first third to 20.0 ms in the last.
";
    let answer = folder.answer("report trace --every 200ms");
    assert!(
        answer.starts_with(expected) && answer.contains("queue         90  ▂▃▄▅▆▇█"),
        "{answer}"
    );
    let rows = folder.rows("report trace --every 1s", "name,from_ns,calls,counter_max");
    let expected = [
        "step|0|70|",
        "step|1000000000|20|",
        "steady|0|71|",
        "steady|1000000000|19|",
    ];
    assert_eq!(rows[..4], expected);
    assert_eq!(
        rows[4..],
        [
            "queue (counter)|0|71|70.0",
            "queue (counter)|1000000000|19|89.0"
        ]
    );
    assert!(
        folder
            .answer("report trace --every 200ms --inside steady")
            .contains("No large row's median drifts")
    );
}

#[test]
fn any_column_orders_the_rows() {
    let folder = of_requests();
    let names = |flags| {
        folder
            .rows(&format!("report trace {flags}"), "name")
            .join(",")
    };
    assert_eq!(
        names("--sort self"),
        "maintain,work,handle (poll),parse,lookup,handle"
    );
    assert_eq!(names("--sort SELF_NS"), names("--sort self"));
    assert_eq!(
        names("--sort name --tree"),
        "handle,parse,work,lookup,maintain"
    );
    assert!(names("--sort panicked").starts_with("handle,"));
    folder.refuses("report trace --sort rate", &["needs --rate"]);
}

#[test]
fn slowest_ranks_by_the_time_for_each_unit_and_shows_the_fields_above() {
    let mut timeline = requests();
    timeline
        .future(9, "http:handle", 50 * MS, 52 * MS)
        .field("tokens", number(10));
    timeline.future(10, "http:handle", 60 * MS, 90 * MS);
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    let outcome = folder.run("slowest handle trace --per tokens -n 1");
    assert!(outcome.stderr.contains("left out (1)"), "{outcome}");
    let first = "1. 200 µs for each of its tokens, 2.00 ms in all, 20.0 times the median";
    assert!(outcome.stdout.contains(first), "{outcome}");
    let ancestors =
        folder.json("slowest lookup trace --where tokens=300")["rows"][0]["ancestors"].take();
    let fields = json!({"tenant": "acme", "tokens": 300, "status": 500});
    assert_eq!(
        (&ancestors[0]["payload"], &ancestors[1]["fields"]),
        (&json!(2), &fields)
    );
}

#[test]
fn large_numbers_that_lie_close_are_told_apart() {
    let mut timeline = Timeline::new();
    for at in 0..300 {
        timeline
            .call(0, "serve", 10 * at, 10 * at + 5)
            .payload(1_700_000_000 + at);
    }
    let rows = Folder::with("trace", timeline.bytes("pftrace"))
        .rows("report trace --by field:payload", "value,calls");
    assert_eq!((rows.len(), &*rows[1]), (3, "[1700000100, 1700000200)|100"));
}

#[test]
fn an_unfinished_call_is_in_no_rate_and_a_row_is_sorted_by_all_its_intervals() {
    let mut timeline = Timeline::new();
    (0..10).for_each(|at| {
        _ = timeline
            .call(0, "step", at * 100 * MS, (at + 1) * 100 * MS)
            .payload(10)
    });
    (0..3).for_each(|at| _ = timeline.call(1, "burst", at * MS, (at + 1) * MS));
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    assert_eq!(
        folder.rows("report trace --rate payload --to 101ms", "name,rate")[0],
        "step|100.0"
    );
    assert_eq!(
        folder.rows("report trace --every 100ms --sort calls", "name")[0],
        "step"
    );
}
