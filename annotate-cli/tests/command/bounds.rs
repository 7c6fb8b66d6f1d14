//! What is not fully known: unfinished calls, lost time, and the recording's own cost.

use serde_json::json;

use crate::folder::{FORMATS, Folder};
use crate::timeline::Timeline;

const MS: u64 = 1_000_000;

/// Five calls of 10 ms. The sixth is open at the kill, which another thread may outlive.
fn killed_in_a_query(last_sign_of_life: Option<u64>) -> Timeline {
    let mut timeline = Timeline::new();
    (0..5).for_each(|at| _ = timeline.call(0, "query", at * 10 * MS, (at + 1) * 10 * MS));
    timeline
        .call(0, "query", 50 * MS, u64::MAX / 4)
        .never_ends();
    if let Some(time) = last_sign_of_life {
        timeline.call(1, "beat", time - 1, time);
    }
    timeline
}

#[test]
fn an_unfinished_call_is_in_the_total_and_the_maximum_but_not_the_mean() {
    for suffix in FORMATS {
        let folder = Folder::with("trace", killed_in_a_query(Some(4050 * MS)).bytes(suffix));
        let columns = "calls,total_ns,mean_ns,p99_ns,max_ns,unfinished";
        for view in ["", " --tree"] {
            let rows = folder.rows(&format!("report trace{view}"), columns);
            assert_eq!(rows[0], "6|4050000000|10000000|10000000|4000000000|1");
        }
        let expected = "\
domain  name   calls     total      self     mean      p50      p99       max  unfinished
app     query      6  ≥ 4.05 s  ≥ 4.05 s  10.0 ms  10.0 ms  10.0 ms  ≥ 4.00 s           1
app     beat       1      1 ns      1 ns     1 ns     1 ns     1 ns      1 ns
";
        assert_eq!(folder.run("report trace").stdout, expected);
    }
}

#[test]
fn saved_summaries_keep_bounds_out_of_the_mean_too() {
    let heading =
        "domain,name,module,line,calls,total_ns,self_ns,mean_ns,p50_ns,p99_ns,max_ns,unfinished";
    let folder = Folder::with(
        "job/0.csv",
        format!("{heading}\na,f,m,1,3,920,920,10,10,10,900,1\n"),
    );
    folder.write(
        "job/1.csv",
        format!("{heading}\na,f,m,1,1,500,500,500,500,500,500,1\n"),
    );
    assert_eq!(
        folder.rows("report job", "calls,mean_ns,p99_ns,max_ns,unfinished"),
        ["4|10|10|900|2"]
    );
    assert!(
        folder
            .run("report job/1.csv")
            .stdout
            .contains("≥ 500 ns  ≥ 500 ns  ≥ 500 ns  ≥ 500 ns")
    );
}

#[test]
fn slowest_ranks_a_call_by_its_bound_and_first_if_it_has_none() {
    let first_two = |last_sign_of_life| {
        let folder = Folder::with("trace", killed_in_a_query(last_sign_of_life).bytes("json"));
        let answer = folder.run("slowest query trace -n 2").stdout;
        assert!(answer.starts_with("query: 6 calls, of which the median took 10.0 ms."));
        let calls = answer
            .lines()
            .filter(|line| line.contains(". ") && line.contains(", at "));
        Vec::from_iter(calls.map(|line| line.split(", at 5").next().unwrap().to_owned()))
    };
    assert_eq!(
        first_two(None)[0],
        "1. ≥ 0 ns, of unknown length, since it may have hung"
    );
    assert_eq!(
        first_two(Some(90 * MS))[0],
        "1. ≥ 40.0 ms, at least 4.0 times the median"
    );
    assert!(first_two(Some(51 * MS))[0].starts_with("1. 10.0 ms"));
}

#[test]
fn json_has_the_opening_sentence() {
    let mut timeline = Timeline::new();
    timeline.call(0, "main", 0, 2 * MS);
    timeline.call(0, "read", 0, MS);
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    for words in ["slowest read trace", "report trace --callers read"] {
        let table = folder.answer(words);
        assert_eq!(
            folder.json(words)["headline"],
            table.lines().next().unwrap()
        );
    }
}

#[test]
fn the_time_of_a_child_without_polls_is_not_its_parents_too() {
    let mut timeline = Timeline::new();
    for (call, length) in [(0, MS), (1, MS), (2, 200 * MS)] {
        let (id, start) = (10 * call + 1, call * 1000 * MS);
        timeline.future(id, "parent", start, start + length + 20);
        timeline.poll(0, id, "parent", start, start + length + 20);
        timeline
            .future(id + 1, "child", start + 10, start + 10 + length)
            .parent(id);
    }
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    let rows = folder.rows("report trace --tree", "path,self_ns");
    assert_eq!(rows, ["parent|60", "parent > child|202000000"]);
    let parts = &folder.json("slowest parent trace -n 1")["rows"][0]["parts"];
    let paths = Vec::from_iter(parts.as_array().unwrap().iter().map(|it| &it["path"]));
    assert_eq!(paths, ["child"]);
}

#[test]
fn slowest_says_that_polls_would_show_the_parts() {
    let mut timeline = Timeline::new();
    timeline.future(1, "outer", 0, MS);
    timeline.future(2, "outer", MS, 200 * MS);
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    folder.run("slowest outer trace").one_message(&["`polls`"]);
}

#[test]
fn a_site_is_too_short_to_time_only_if_all_its_calls_together_are() {
    let mut timeline = Timeline::new();
    for at in 0..1000 {
        let length = if at % 10 == 0 { MS } else { 30 };
        timeline.call(0, "lookup", at * 2 * MS, at * 2 * MS + length);
    }
    Folder::with("trace", timeline.bytes("pftrace")).answer("report trace");
}

#[test]
fn the_recordings_own_cost_is_told_and_every_short_site_can_be_listed() {
    let mut timeline = Timeline::new();
    timeline.call(0, "parse", 0, 560_000);
    for at in 0..7000 {
        timeline.call(0, &format!("get{}", at % 7), at * 80, at * 80 + 30);
    }
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    let told = folder.run("report trace").stderr;
    assert!(
        told.contains("7001 ranges took 175 µs: about 31%") && told.contains("2 more sites"),
        "{told}"
    );
    let sites = &folder.json("report trace")["too_short"];
    assert_eq!(sites.as_array().unwrap().len(), 7);
    assert_eq!(
        sites[0],
        json!({"domain": "app", "name": "get0", "file": "src/app.rs", "line": 7, "calls": 1000})
    );
}

#[test]
fn a_future_whose_last_poll_hangs_comes_first() {
    let mut timeline = Timeline::new();
    timeline.future(1, "handle", 0, 10 * MS);
    timeline.future(2, "handle", 20 * MS, 21 * MS).never_ends();
    timeline.poll(0, 2, "handle", 21 * MS, 21 * MS).never_ends();
    let answer = Folder::with("trace", timeline.bytes("pftrace")).json("slowest handle trace");
    let first = &answer["rows"][0];
    assert!(
        first["id"] == 2 && first["may_have_hung"] == true,
        "{answer}"
    );
}
