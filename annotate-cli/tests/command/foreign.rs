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
        "5|40|cpu_op|straddles|45000|20000|0",
    ];
    for source in ["trace", "out.pftrace", "out.json"] {
        folder.answer(&format!("convert {source} -o ranges.csv"));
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
        "ProfilerStep#1|34500"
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

/// A file of events, each given as `ph name ts` with the members that differ from the usual.
fn file_of(events: &[(&str, Value)], heading: Value) -> Folder {
    let events = events.iter().map(|(words, members)| {
        let words = Vec::from_iter(words.split(' '));
        let mut event =
            json!({"ph": words[0], "name": words[1], "ts": words[2], "pid": 1, "tid": 1});
        let members = members.as_object().cloned().unwrap_or_default();
        event.as_object_mut().unwrap().extend(members);
        event
    });
    let mut file = heading;
    file["traceEvents"] = events.collect();
    Folder::with("trace", file.to_string())
}

fn plain(events: &str) -> Folder {
    let events = Vec::from_iter(events.split(", ").map(|words| (words, Value::Null)));
    file_of(&events, json!({}))
}

fn dur(micros: i64) -> Value {
    json!({"dur": micros})
}

/// Also after `convert`, in the summary and in the tree.
fn assert_self_times(folder: &Folder, expected: &[&str]) {
    folder.run("convert trace -o out.pftrace");
    for report in ["trace", "trace --tree", "out.pftrace"] {
        let mut rows = folder.rows(&format!("report {report}"), "name,self_ns");
        rows.sort_by_key(|row| expected.iter().position(|it| it == row));
        assert_eq!(rows, expected, "{report}");
    }
}

#[test]
fn an_end_goes_by_its_name_and_a_lost_one_costs_only_its_range() {
    let folder = plain("B main 0, B parse 10, B lex 20, E parse 30, B emit 40, E  90, E done 100");
    assert_eq!(
        folder.rows("report trace --tree", "path,total_ns"),
        ["main|100000", "main > emit|50000", "main > parse|20000"]
    );
    (folder.run("report trace")).one_message(&["never ended", r#"(1: "lex")"#]);
    // From 20 on, the time may be that of `lex`.
    assert_self_times(&folder, &["main|30000", "emit|50000", "parse|10000"]);
    let inside_short = [
        ("X a 10", dur(10)),
        ("B lex 15", json!({})),
        ("X top 0", dur(90)),
        ("X b 100", dur(50)),
    ];
    let folder = file_of(&inside_short, json!({}));
    assert_self_times(&folder, &["top|80000", "a|5000", "b|50000"]);
    assert_eq!(
        folder.rows("report trace --min-duration 20us", "name,self_ns"),
        ["top|90000", "b|50000"]
    );

    let crossing = plain("B a 0, B b 10, E a 20, E b 50");
    crossing.answer("report trace");
    assert_eq!(
        crossing.rows("report trace --tree", "path,total_ns,self_ns"),
        ["b|40000|40000", "a|20000|10000"]
    );
}

#[test]
fn a_range_without_a_length_does_not_outlast_its_caller_or_its_process() {
    let events = [
        ("X step 0", dur(1000)),
        ("X op 100", dur(-1)),
        ("X step 1000", dur(1000)),
        ("X op 1100", dur(10)),
        ("B work 0", json!({"pid": 2})),
        ("X tick 10", json!({"pid": 2, "dur": 5})),
    ];
    let folder = file_of(&events, json!({}));
    assert_eq!(
        folder.rows("report trace", "name,calls,max_ns,unfinished"),
        [
            "step|2|1000000|0",
            "work|1|15000|1",
            "op|1|10000|0",
            "tick|1|5000|0"
        ]
    );
    let notes = folder.run("report trace").stderr;
    assert!(notes.contains(r#"did, are left out (1: "op")"#), "{notes}");
}

#[test]
fn ranges_of_one_time_nest_as_they_were_written() {
    let paths = |folder: Folder| folder.rows("report trace --tree", "path");
    assert_eq!(
        paths(plain(
            "B main 0, B setup 10, E setup 10, B work 10, B flush 90, E flush 90, E work 90, E main 100"
        )),
        ["main", "main > work", "main > work > flush", "main > setup"]
    );
    let mut events = [
        ("X main 0", dur(100)),
        ("X outer 10", dur(50)),
        ("X inner 10", dur(50)),
    ];
    for _ in ["as they begin", "as they end"] {
        assert_eq!(
            paths(file_of(&events, json!({}))),
            ["main", "main > outer", "main > outer > inner"]
        );
        events.reverse();
    }
}

#[test]
fn an_async_range_ends_in_its_own_process_or_else_in_any() {
    let id = |pid: u32| json!({"pid": pid, "id": "0x1"});
    let scoped = |pid: u32, scope: &str| json!({"pid": pid, "id2": {scope: 2}});
    let events = [
        ("b own 0", id(1)),
        ("b own 10", id(2)),
        ("e own 20", id(1)),
        ("e own 1010", id(2)),
        ("S old 0", id(3)),
        ("F old 300", id(4)),
        ("b rpc 0", scoped(1, "global")),
        ("e rpc 100", scoped(2, "global")),
        ("b local 1000", scoped(2, "local")),
        ("e local 1005", scoped(1, "local")),
    ];
    assert_eq!(
        file_of(&events, json!({})).rows("report trace", "name,max_ns,unfinished"),
        [
            "own|1000000|0",
            "old|300000|0",
            "rpc|100000|0",
            "local|10000|1"
        ]
    );
}

#[test]
fn a_step_is_not_compared_with_its_copy_on_the_device() {
    let copy = || json!({"cat": "gpu_user_annotation", "pid": 0, "dur": 100});
    let events = [
        ("X Step#0 0", dur(1000)),
        ("X Step#0 50", copy()),
        ("X Step#1 4000", dur(1000)),
        ("X Step#1 4050", copy()),
        ("X Step#2 8000", dur(3000)),
        ("X Step#2 8050", copy()),
    ];
    let folder = file_of(&events, json!({}));
    let answer = folder.json("slowest Step* trace");
    assert_eq!(answer["rows"].as_array().unwrap().len(), 3);
    assert_eq!(answer["rows"][0]["median_ns"], 1_000_000);
    (folder.run("slowest Step* trace")).one_message(&["on a device", "(3)"]);
    assert_eq!(
        folder.rows("slowest Step* trace --domains gpu*", "duration_ns"),
        ["100000"; 3]
    );
}

#[test]
fn what_a_profiler_got_wrong_or_lost_is_said() {
    let kernel = |micros: u64| json!({"cat": "kernel", "dur": micros});
    let folder = file_of(
        &[("X attn 0", kernel(100_000)), ("X gemm 100", kernel(100))],
        json!({}),
    );
    assert_eq!(folder.rows("report trace --tree", "path"), ["attn", "gemm"]);
    (folder.run("report trace")).one_message(&["kernels that outlast", r#"(1: "attn")"#]);

    let events = [("X gemm 7e12", kernel(400)), ("X gemm 0", kernel(0))];
    let folder = file_of(&events, json!({}));
    assert_eq!(
        folder.rows("report trace --to 2ms", "calls,mean_ns"),
        ["1|400000"]
    );
    (folder.run("report trace")).one_message(&["at time 0", r#"(1: "gemm")"#]);

    let heading = json!({"viztracer_metadata": {"overflow": true}});
    let calls = [("X a 600", 100), ("X b 800", 50), ("X main 0", 1000)];
    let folder = file_of(&calls.map(|(it, length)| (it, dur(length))), heading);
    (folder.run("report trace")).one_message(&["overflowed"]);
    assert_self_times(&folder, &["main|250000", "a|0", "b|50000"]);
    assert_eq!(folder.rows("report trace --to 500us", "self_ns"), ["0"]);

    plain("P Profile 5").refuses("report trace", &["trace: the trace has no ranges"]);
}

#[test]
fn tools_with_different_bases_share_the_wall_clock() {
    let base = 1_790_000_000_000_000_000_u64;
    let folder = file_of(
        &[("X mm 1000", dur(100))],
        json!({"baseTimeNanoseconds": base}),
    );
    let heading = json!({"viztracer_metadata": {"baseTimeNanoseconds": base - 500_000_000}});
    folder.write(
        "viz",
        file_of(&[("X fit 500900", dur(300))], heading).read("trace"),
    );
    folder.run("convert trace viz -o out.csv");
    let mut rows = select(&folder.read("out.csv"), "name,start_ns");
    rows.sort();
    assert_eq!(rows, ["fit|0", "mm|100000"]);
}

#[test]
fn a_list_of_categories_goes_by_any_of_them() {
    let events = [
        ("X read 0", json!({"cat": "node,node.fs", "dur": 20})),
        ("X gc 20", json!({"cat": "v8", "dur": 10})),
    ];
    let folder = file_of(&events, json!({}));
    for (list, expected) in [
        ("node.fs", "node,node.fs|read"),
        ("node", "node,node.fs|read"),
        ("node,v8,-node.fs", "v8|gc"),
    ] {
        let csv = folder.answer(&format!("report trace --domains {list} --format csv"));
        assert_eq!(select(&csv, "domain,name"), [expected]);
    }
}

#[test]
fn a_converted_trace_has_each_counter_and_a_name_for_each_process() {
    let events = [
        ("C heap 1", json!({"id": 1, "args": {"used": 5}})),
        ("C heap 2", json!({"id": 2, "args": {"used": "7.5"}})),
        ("i end 3", json!({"pid": "", "tid": ""})),
    ];
    let folder = file_of(&events, json!({}));
    folder.answer("convert trace -o out.json");
    let written: Vec<Value> = serde_json::from_str(&folder.read("out.json")).unwrap();
    let samples = written.iter().filter(|it| it["ph"] == "C").map(|it| {
        let value = it["args"].as_object().unwrap().values().next().unwrap();
        format!("{} {value}", it["name"])
    });
    assert_eq!(
        Vec::from_iter(samples),
        [r#""heap[1] used" 5"#, r#""heap[2] used" 7.5"#]
    );
    let processes = written.iter().filter(|it| it["name"] == "process_name");
    assert_eq!(
        Vec::from_iter(processes.map(|it| &it["args"]["name"])),
        ["1", "(no name)"]
    );
}
