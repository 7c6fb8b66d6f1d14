//! Chrome JSON from other tools.

use serde_json::{Value, json};

use crate::folder::{FORMATS, Folder, select};

/// In the shape that PyTorch's profiler writes: out of order, and with the device as a process.
fn pytorch(rank: u64) -> Value {
    let complete = |name: &str, cat: &str, pid: u64, tid: u64, ts: f64, dur: f64| json!({"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": {"Input Dims": [[2, 3]], "source": "a"}});
    json!({
        "traceEvents": [
            complete("aten::mm, op_id = 26", "cpu_op", 40, 40, 20.0, 10.5),
            complete("void gemm<float, 4>(int; a::b)", "kernel", 0, 7, 35.0, 100.0),
            complete("ProfilerStep#1", "user_annotation", 40, 40, 10.0, 50.0),
            complete("straddles", "cpu_op", 40, 40, 55.0, 20.0),
            {"ph": "s", "id": 1, "pid": 40, "tid": 40, "ts": 21, "cat": "ac2g", "name": "ac2g"},
            {"ph": "i", "s": "g", "name": "Record Window End", "pid": "", "tid": "", "ts": 140},
            {"ph": "M", "name": "process_name", "pid": 40, "tid": 0, "args": {"name": "python3"}},
            {"ph": "M", "name": "process_labels", "pid": 40, "tid": 0, "args": {"labels": "CPU"}},
            {"ph": "M", "name": "thread_name", "pid": 0, "tid": 7, "args": {"name": "stream 7 "}},
        ],
        "distributedInfo": {"rank": rank},
        "baseTimeNanoseconds": 1_735_632_360_000_000_000_u64,
    })
}

#[test]
fn pytorch_keeps_its_names_lengths_and_rank() {
    let folder = Folder::with("trace", pytorch(5).to_string());
    let expected = [
        "5|stream 7 7|kernel|void gemm<float, 4>(int; a::b)|25000|100000|0",
        "5|40|cpu_op|aten::mm, op_id = 26|10000|10500|1",
        "5|40|user_annotation|ProfilerStep#1|0|50000|0",
        "5||cpu_op|straddles|45000|20000|0",
    ];
    for source in ["trace", "out.pftrace", "out.json"] {
        let outcome = folder.run(&format!("convert {source} -o ranges.csv"));
        outcome.one_message(&["the self times of ranges that outlast the one around them"]);
        let mut rows = select(
            &folder.read("ranges.csv"),
            "rank,thread,domain,name,start_ns,duration_ns,depth",
        );
        rows.sort_by_key(|row| expected.iter().position(|it| it == row));
        assert_eq!(rows, expected, "{source}");
        assert_eq!(
            select(&folder.read("ranges.csv"), "process,fields")[0],
            r#"python3 (rank 5) 40|{"Input Dims":"[[2,3]]","_source":"a"}"#
        );
        for suffix in FORMATS {
            folder.run(&format!("convert trace -o out.{suffix}"));
        }
    }
    assert_eq!(
        folder.rows("report trace --domains user*", "total_ns,self_ns"),
        ["50000|50000"]
    );
    assert_eq!(
        folder.rows("report trace", "name,self_ns")[1],
        "ProfilerStep#1|39500"
    );
}

#[test]
fn begins_and_ends_are_paired_in_order_of_time() {
    let events = r#"[
        {"ph":"E","pid":1,"tid":"main","ts":"30","args":{"rows":3}},
        {"ph":"B","pid":1,"tid":"main","ts":-10,"name":"outer"},
        {"ph":"B","pid":1,"tid":"main","ts":0,"name":"inner"},
        {"ph":"E","pid":1,"tid":"main","ts":1e1},
        {"ph":"b","pid":1,"tid":1,"ts":5,"name":"fetch","cat":"net","id":"0x1"},
        {"ph":"e","pid":1,"tid":2,"ts":25,"name":"fetch","cat":"net","id":"0x1"},
        {"ph":"B","pid":1,"tid":3,"ts":28,"name":"open"},
        {"ph":"C","pid":1,"ts":6,"name":"heap","args":{"used":5}},
        {},
    "#;
    let folder = Folder::with("trace", events);
    let expected = [
        "default|outer|40000|30000",
        "net|fetch|20000|0",
        "default|inner|10000|10000",
        "default|open|2000|2000",
    ];
    assert_eq!(
        folder.rows("report trace", "domain,name,total_ns,self_ns"),
        expected
    );
    assert_eq!(
        folder.rows("slowest outer trace", "fields"),
        [r#"{"rows":3}"#]
    );
    assert_eq!(folder.rows("stacks trace", "name"), ["open"]);

    folder.write(
        "stray",
        events.replace("{},", r#"{"ph":"E","pid":1,"tid":9,"ts":1}"#),
    );
    folder
        .run("report stray")
        .one_message(&["ends that have no beginning are left out"]);
    folder.write("timeless", events.replace(r#""ts":28,"#, ""));
    folder.refuses("report timeless", &["at byte", "`ts` is missing"]);
}

#[test]
fn async_ranges_that_share_an_id_are_paired_by_name_and_nest() {
    let events = [
        ("b", "A", 0),
        ("b", "B", 10),
        ("e", "A", 20),
        ("e", "B", 1000),
    ];
    let events =
        events.map(|(ph, name, ts)| json!({"ph": ph, "name": name, "ts": ts, "id": 1, "pid": 1}));
    let folder = Folder::with("trace", json!(events).to_string());
    assert_eq!(
        folder.rows("report trace --tree", "path,total_ns"),
        ["A|20000", "A > B|990000"]
    );
}
