//! Which processes `diff` takes for one run.

use serde_json::json;

use super::{MS, run, status};
use crate::folder::{FORMATS, Folder};
use crate::timeline::Timeline;

/// With 20 calls of `length`, from `start` on.
fn working(mut timeline: Timeline, start: u64, length: u64) -> Timeline {
    for start in (0..20).map(|call| start + call * length) {
        timeline.call(0, "compute", start, start + length);
    }
    timeline
}

fn runs(folder: &Folder, source: &str) -> u64 {
    let answer = folder.json(&format!("diff {source} {source}"));
    answer["old_runs"].as_u64().unwrap()
}

#[test]
fn workers_that_were_alive_together_are_one_run() {
    for format in FORMATS {
        let folder = Folder::new();
        for (side, factor) in [("old", 1), ("new", 4)] {
            for (pid, length) in (1..).zip([2, 4, 8, 16]) {
                let worker = working(Timeline::of("worker", pid), 0, factor * length * MS);
                folder.write(&format!("{side}/{pid}"), worker.bytes(format));
            }
        }
        assert_eq!(
            (runs(&folder, "old"), status(&folder, "--fail-above 10%")),
            (1, 1)
        );
    }
}

#[test]
fn a_parent_joins_the_children_that_follow_each_other() {
    let folder = Folder::new();
    for pid in 1..=3 {
        let child = working(Timeline::of("child", pid), u64::from(pid) * 100 * MS, MS);
        folder.write(&format!("all/{pid}"), child.bytes("pftrace"));
    }
    assert_eq!(runs(&folder, "all"), 3);
    let parent = working(Timeline::of("parent", 9), 0, 50 * MS);
    folder.write("all/9", parent.bytes("pftrace"));
    assert_eq!(runs(&folder, "all"), 1);
}

#[test]
fn runs_stay_apart_in_one_file() {
    let folder = Folder::new();
    for number in 1..=3 {
        folder.write(
            &format!("all/{number}"),
            run(&[("work", vec![MS; 5])], number),
        );
    }
    for format in FORMATS {
        folder.answer(&format!("convert all -o all.{format}"));
        assert_eq!(runs(&folder, &format!("all.{format}")), 3);
    }
}

#[test]
fn the_ranks_of_one_job_are_one_run_whatever_their_clocks_say() {
    let folder = Folder::new();
    for (job, rank) in (0..3).flat_map(|job| (0..4).map(move |rank| (job, rank))) {
        let title = format!("app (rank {rank} on node)");
        let start = |pid: u64| Timeline::of(&title, pid as u32).hours_later(10 * job + rank);
        let pid = 100 * job + 10 * rank + 1;
        let (trainer, loader) = (
            working(start(pid), 0, MS),
            working(start(pid + 1), 0, MS / 2),
        );
        folder.write(&format!("traces/{rank}-{job}"), trainer.bytes("pftrace"));
        folder.write(
            &format!("traces/{rank}-{job}-loader"),
            loader.bytes("pftrace"),
        );
    }
    assert_eq!(runs(&folder, "traces"), 3);
    assert_eq!(
        folder.rows("diff traces traces --metric calls", "old_value"),
        ["160"]
    );
}

#[test]
fn summaries_are_joined_by_rank_and_with_their_siblings() {
    let folder = Folder::with("trace", run(&[("work", vec![MS; 5])], 1));
    let rows = folder.json("report trace")["rows"].take();
    let write = |name: &str, process: &str, pid: u32| {
        folder.write(
            name,
            json!({"process": process, "pid": pid, "rows": rows}).to_string(),
        );
    };
    for job in 1..=3 {
        for rank in 0..2 {
            let (title, pid) = (format!("app (rank {rank} on node)"), 100 * job + 10 * rank);
            write(&format!("jobs/{job}/{rank}.json"), &title, pid);
            write(
                &format!("jobs/{job}/{rank}.{}.json", pid + 1),
                &title,
                pid + 1,
            );
        }
        write(&format!("by-pid/app.{job}.json"), "app", job);
    }
    assert_eq!((runs(&folder, "jobs"), runs(&folder, "by-pid")), (3, 3));
}

#[test]
fn another_tools_file_is_one_run_although_each_begins_at_0() {
    let folder = Folder::new();
    for number in 0..3 {
        let kernels = (0..4).map(|gpu| {
            json!({"ph": "X", "name": "gemm", "pid": gpu, "tid": 7, "ts": 2000 * gpu, "dur": 1000 + number})
        });
        folder.write(
            &format!("all/{number}"),
            json!(Vec::from_iter(kernels)).to_string(),
        );
    }
    assert_eq!((runs(&folder, "all/0"), runs(&folder, "all")), (1, 3));
}

#[test]
fn a_helper_that_only_one_run_has_joins_no_runs() {
    // In folders, the helper may take any time.
    for (separator, helpers_time) in [("/", 100 * MS), ("-", MS / 10)] {
        let folder = Folder::new();
        let write = |job: u32, name: &str, length: u64| {
            folder.write("trace", run(&[(name, vec![length])], 1));
            let rows = folder.json("report trace")["rows"].take();
            let summary = json!({"process": "app (rank 0 on node)", "pid": 7, "rows": rows});
            folder.write(
                &format!("jobs/{job}{separator}{name}.json"),
                summary.to_string(),
            );
        };
        (0..3).for_each(|job| write(job, "train", 10 * MS));
        write(1, "compile", helpers_time);
        assert_eq!(runs(&folder, "jobs"), 3);
    }
}

#[test]
fn more_steps_are_slower_also_where_each_epoch_counts_from_0() {
    let steps = |count: u64| {
        let names = Vec::from_iter((0..count).map(|step| format!("step #{step}")));
        run(
            &Vec::from_iter(names.iter().map(|name| (&**name, vec![10 * MS; 2]))),
            1,
        )
    };
    let folder = Folder::with("old", steps(20));
    folder.write("new", steps(60));
    assert_eq!(folder.rows("diff old new", "name,verdict"), ["step|slower"]);
}
