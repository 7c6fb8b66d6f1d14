//! `slowest`.

use serde_json::json;

use crate::folder::{FORMATS, Folder, select};
use crate::timeline::{Timeline, service};

#[test]
fn it_names_the_call_and_the_part_that_took_longer() {
    for suffix in FORMATS {
        let folder = Folder::with("trace", service(9, 6).bytes(suffix));
        let expected = "\
handle: 9 calls, of which the median took 1.00 ms.

1. 5.00 ms, 5.0 times the median, at 60.0 ms
   request=6
   part           took  median    longer  calls
   generate    4.60 ms  600 µs  +4.00 ms      1
   └ multiply  4.50 ms  500 µs  +4.00 ms      1

2. 1.00 ms, 1.0 times the median, at 0 ns
   request=0
";
        assert_eq!(folder.answer("slowest handle trace -n 2"), expected);
        let csv = folder.answer("slowest handle trace -n 1 --format csv");
        let expected = "process,rank,thread,domain,name,start_ns,duration_ns,depth,payload,fields,id,parent,unfinished,cpu_ns,self_cpu_ns,allocations,allocated_bytes,outcome\n\
            app 100,,,serve,handle,60000000,5000000,0,,\"{\"\"request\"\":6}\",19,,false,,,,,\n";
        assert_eq!(csv, expected);
        assert_eq!(folder.rows("slowest handle trace", "name").len(), 5);
    }
}

#[test]
fn parts_may_be_new_more_frequent_or_the_call_itself() {
    let folder = Folder::new();
    for rank in 0..5 {
        let mut timeline = Timeline::of_rank(rank);
        timeline
            .call(
                0,
                &format!("step {rank}"),
                0,
                if rank == 3 { 10_000 } else { 1000 },
            )
            .payload(rank);
        for at in 0..if rank == 3 { 5 } else { 1 } {
            timeline.call(0, "read", at * 1000, at * 1000 + 900);
        }
        if rank == 3 {
            timeline.call(0, "compact", 5000, 8000);
        }
        folder.write(&format!("job/{rank}"), timeline.bytes("pftrace"));
    }
    let answer = folder.json("slowest step* job -n 1");
    let call = &answer["rows"][0];
    assert_eq!(
        (&call["rank"], &call["payload"], &call["median_ns"]),
        (&json!(3), &json!(3), &json!(1000))
    );
    let part = |path, time: [u64; 2], calls: [u64; 2]| {
        json!([path, time[0], time[1], calls[0], calls[1], false])
    };
    let members = [
        "path",
        "duration_ns",
        "median_ns",
        "calls",
        "median_calls",
        "unfinished",
    ];
    let parts = call["parts"].as_array().unwrap().iter();
    let parts = Vec::from_iter(parts.map(|it| members.map(|name| &it[name])));
    let expected = [
        part("read", [4500, 900], [5, 1]),
        part("compact", [3000, 0], [1, 0]),
        part("(itself)", [2500, 100], [1, 1]),
    ];
    assert_eq!(json!(parts), json!(expected));
}

#[test]
fn a_slow_call_keeps_the_slow_calls_inside_it() {
    let mut timeline = Timeline::new();
    timeline.call(0, "walk", 0, 9000);
    timeline.call(0, "walk", 100, 8100);
    timeline.call(0, "stat", 200, 8000);
    (1..4).for_each(|at| _ = timeline.call(0, "walk", at * 10_000, at * 10_000 + 100));
    let answer = Folder::with("trace", timeline.bytes("json")).json("slowest walk trace -n 2");
    let paths = |call: usize| {
        Vec::from_iter(
            answer["rows"][call]["parts"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| &it["path"]),
        )
    };
    assert_eq!(paths(0), ["walk", "walk > stat", "(itself)"]);
    assert_eq!(paths(1), ["stat"]);
}

#[test]
fn a_name_that_matches_nothing_gets_the_nearest() {
    let mut timeline = service(1, 0);
    timeline.call(2, "m:Model::forward", 0, 1);
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    folder.refuses(
        "slowest hnadle trace",
        &[r#"the nearest names are "handle""#],
    );
    folder.refuses(
        "slowest forward trace",
        &[r#"the nearest names are "Model::forward""#],
    );
}

#[test]
fn polls_are_found_by_their_name_in_the_summary() {
    let folder = Folder::with("trace", service(3, 0).bytes("pftrace"));
    let outcome = folder
        .command("slowest -n 1 --format csv")
        .args(["handle (poll)", "trace"])
        .run();
    assert_eq!(
        select(&outcome.stdout, "name,duration_ns"),
        ["handle (poll)|50000"]
    );
}
