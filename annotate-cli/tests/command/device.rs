//! Device time, in each subcommand and by each way of recording.

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use annotate_tests::trace::Trace;
use annotate_tests::{Build, Lab, Program, Running};

use crate::folder::{FORMATS, Folder, select};
use crate::timeline::Timeline;

static DEVICE: LazyLock<PathBuf> = LazyLock::new(|| Build::package("annotate-tests").bin("device"));

/// The device's rows in the tree of the scenario `steps`, as `path|calls|total_ns|self_ns`.
const STEPS: [&str; 3] = [
    "step > launch > multiply (device)|3|6000000|0",
    "step > launch > launch (device)|3|3000|0",
    "copy (device)|3|3000000|0",
];

fn device_rows(folder: &Folder, source: &str) -> Vec<String> {
    let mut rows = folder.rows(
        &format!("report --tree {source}"),
        "path,calls,total_ns,self_ns",
    );
    rows.retain(|row| row.contains("(device)"));
    rows
}

/// Three steps of 1,000 ns, each with a launch of 100. The kernels take 5,000 ns, and the last `slow`.
fn steps(slow: u64) -> Timeline {
    let mut timeline = Timeline::new();
    for (id, length) in (1..).zip([5000, 5000, slow]) {
        let at = (id - 1) * 2000;
        timeline.call(0, "step", at, at + 1000);
        timeline.call(0, "gpu:matmul", at + 200, at + 300).id(id);
        let span = timeline.span("gpu 0", "gpu:matmul", at + 250, at + 250 + length);
        span.parent(id).payload(id);
    }
    timeline
}

#[test]
fn the_tree_has_device_time_under_its_launch_which_keeps_its_own() {
    for format in FORMATS {
        let folder = Folder::with("app", steps(5000).bytes(format));
        assert_eq!(
            folder.rows("report app --tree", "path,domain,total_ns,self_ns"),
            [
                "step|app|3000|2700",
                "step > matmul|gpu|300|300",
                "step > matmul > matmul (device)|gpu|15000|0"
            ]
        );
        assert_eq!(folder.rows("report app --domains app", "name"), ["step"]);
        assert_eq!(
            folder.rows("report app --min-duration 2us", "name"),
            ["matmul (device)"]
        );
    }
}

#[test]
fn slowest_tells_a_span_from_its_launch() {
    let folder = Folder::with("app", steps(9000).bytes("pftrace"));
    let columns = "name,thread,duration_ns,payload,fields";
    let slowest = |name: &str| {
        let command = folder
            .command("slowest -n 1 --format csv")
            .args([name, "app"]);
        select(&command.run().stdout, columns)
    };
    assert_eq!(
        slowest("matmul (device)"),
        ["matmul (device)|gpu 0 (device)|9000|3|{}"]
    );
    assert_eq!(slowest("matmul"), ["matmul|worker 0 1000|100||{}"]);
}

#[test]
fn slowest_finds_a_slow_kernel_behind_a_quick_launch() {
    let mut timeline = steps(5000);
    timeline.call(0, "step", 9000, 18_000);
    timeline.call(0, "gpu:matmul", 9200, 9300).id(4);
    timeline.span("gpu 0", "gpu:matmul", 9250, 17_250).parent(4);
    let answer = Folder::with("app", timeline.bytes("json")).json("slowest step app -n 1");
    let parts = answer["rows"][0]["parts"].as_array().unwrap().iter();
    let parts = parts.map(|it| format!("{} {} {}", it["path"], it["duration_ns"], it["median_ns"]));
    assert_eq!(
        Vec::from_iter(parts),
        [
            r#""(itself)" 8900 900"#,
            r#""matmul > matmul (device)" 8000 5000"#
        ]
    );
}

#[test]
fn diff_compares_device_time_by_itself() {
    let folder = Folder::with("old", steps(5000).bytes("json"));
    folder.write("new", steps(8000).bytes("pftrace"));
    let mut rows = folder.rows("diff old new", "name,old_mean_ns,new_mean_ns");
    rows.sort();
    assert_eq!(
        rows,
        [
            "matmul (device)|5000|6000",
            "matmul|100|100",
            "step|1000|1000"
        ]
    );
}

#[test]
fn a_flame_graph_has_device_time_beside_the_hosts() {
    let folder = Folder::with("app", steps(5000).bytes("pftrace"));
    folder.answer("convert app -o app.svg");
    let svg = folder.read("app.svg");
    for frame in [
        "step (3,000 ns",
        "matmul (300 ns",
        "(device) (15,000 ns",
        "step (15,000 ns",
    ] {
        assert!(svg.contains(&format!("<title>{frame}")), "{frame} in {svg}");
    }
}

#[test]
fn convert_keeps_the_lanes_and_nests_no_span_in_a_future() {
    let mut timeline = steps(5000);
    timeline.future(9, "request", 0, 9000);
    timeline.span("copy", "io:upload", 10, 20).parent(9);
    for (from, to) in [("pftrace", "json"), ("json", "pftrace")] {
        let folder = Folder::with("app", timeline.bytes(from));
        for lanes in ["domain", "thread"] {
            folder.answer(&format!("convert app --lanes {lanes} -o out.{to}"));
            let trace = Trace::read(folder.join(format!("out.{to}")));
            let spans = trace.slices.iter().filter_map(|it| {
                Some((it.track.as_deref()?, &*it.domain, it.duration(), it.depth))
            });
            let kernel = ("gpu 0", "gpu", 5000, 0);
            assert_eq!(
                Vec::from_iter(spans),
                [("copy", "io", 10, 0), kernel, kernel, kernel]
            );
            let tree = |source: &str| folder.answer(&format!("report {source} --tree"));
            assert_eq!(tree(&format!("out.{to}")), tree("app"));
        }
    }
}

#[test]
fn report_equals_the_runs_own_summary() {
    for format in FORMATS {
        let (folder, trace) = (Folder::new(), format!("app.{format}"));
        let program = Program::new(&*DEVICE)
            .arg("steps")
            .current_dir(folder.path());
        program
            .env("ANNOTATE_TRACE", &trace)
            .env("ANNOTATE_SUMMARY", "app.csv")
            .run();
        let report = folder.answer(&format!("report {trace} --format csv"));
        assert_eq!(report, folder.read("app.csv"));
        assert_eq!(device_rows(&folder, &trace), STEPS);
    }
}

#[test]
fn run_records_spans() {
    let folder = Folder::new();
    folder
        .command("run -o app.pftrace --")
        .arg(&*DEVICE)
        .arg("steps")
        .run();
    assert_eq!(device_rows(&folder, "app.pftrace"), STEPS);
}

#[test]
fn run_records_the_device_time_of_cuda_streams() {
    let (folder, lab) = (
        Folder::new(),
        Lab::new().install("cuda", "lib/libcuda.so.1"),
    );
    let run = lab
        .program(env!("CARGO_BIN_EXE_annotate"))
        .args(["run", "-o", "app.json", "--"]);
    run.arg(&*DEVICE)
        .arg("long-queue")
        .current_dir(folder.path())
        .run();
    assert_eq!(
        device_rows(&folder, "app.json"),
        ["long > long (device)|30|9000000000|0"]
    );
    lab.calls();
}

fn start(program: Program) -> Running {
    let mut host = program.arg("steps-on-request").spawn();
    assert_eq!(host.read_line(), "ready");
    host
}

/// Waits until the host is heard, and has run its steps once.
fn run_steps(host: &mut Running) {
    while writeln!(host.stdin()).is_ok() && host.read_line() != "true" {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

#[test]
fn the_flight_recorder_keeps_spans() {
    let mut host = start(Program::new(&*DEVICE).env("ANNOTATE_FLIGHT", "1"));
    run_steps(&mut host);
    assert_eq!(
        device_rows(&Folder::new(), &format!("-p {}", host.id())),
        STEPS
    );
}

#[test]
fn an_attached_tool_gets_spans_and_can_wait_for_a_long_one() {
    let (folder, mut host) = (Folder::new(), start(Program::new(&*DEVICE)));
    let record = folder.command(&format!("record -p {} -o app.json --when", host.id()));
    let tool = record.arg("multiply (device)>1ms").spawn();
    run_steps(&mut host);
    let outcome = tool.wait();
    assert!(outcome.status.success(), "{outcome}");
    assert_eq!(device_rows(&folder, "app.json"), STEPS);
}
