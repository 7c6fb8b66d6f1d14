//! Every version of every format opens whole, and gives the summary that its run gave.
//!
//! `samples/` has a folder for each release that changed or added a format. `NAME.csv` is the
//! summary of `NAME`, as that release gave it.

use std::path::PathBuf;
use std::sync::LazyLock;

use annotate_tests::model::Plan;
use annotate_tests::{Build, Program};

use crate::folder::{FORMATS, Folder, in_released_columns, sample, select};

const COLUMNS_BUT_MODULE: &str =
    "domain,name,line,calls,total_ns,self_ns,mean_ns,p50_ns,p99_ns,max_ns";

/// Runs of one program, which has fields, parents, polls and a device's span. `run.pftrace` is from
/// `annotate run`. The flight file's run was killed in one more range, `culprit`.
const VERSION_2_RECORDINGS: [&str; 4] = [
    "v2/trace.json",
    "v2/trace.pftrace.gz",
    "v2/run.pftrace",
    "v2/killed.flight",
];

/// Runs of one program, which computes, sleeps, allocates, panics and cancels. The flight file, of version 2, is from a crash.
const VERSION_3_FILES: [&str; 4] = [
    "v3/trace.json",
    "v3/trace.pftrace",
    "v3/summary.json",
    "v3/crashed.flight",
];

static MODEL: LazyLock<PathBuf> = LazyLock::new(|| Build::package("annotate-tests").bin("model"));

fn sample_text(name: &str) -> String {
    String::from_utf8(sample(name)).unwrap()
}

#[test]
fn version_3_with_samples() {
    let folder = Folder::with("trace", sample("v3/sampled.pftrace"));
    let answer = folder.run("report trace --samples --format csv").stdout;
    assert_eq!(answer, sample_text("v3/sampled.pftrace.csv"));
}

#[test]
fn version_1_of_protobuf() {
    let folder = Folder::with("trace", sample("v1/word-index.pftrace"));
    assert_eq!(
        in_released_columns(folder.answer("report trace --format csv")),
        sample_text("v1/word-index.pftrace.csv")
    );
}

#[test]
fn version_1_of_json_which_has_no_modules() {
    let folder = Folder::with("trace", sample("v1/tokio-checksum.json"));
    let expected = select(
        &sample_text("v1/tokio-checksum.json.csv"),
        COLUMNS_BUT_MODULE,
    );
    assert_eq!(folder.rows("report trace", COLUMNS_BUT_MODULE), expected);
    let paths = [
        "checksum|11",
        "checksum > adler32|11",
        "run|1",
        "find_files|1",
    ];
    assert_eq!(folder.rows("report trace --tree", "path,calls"), paths);
}

#[test]
fn version_1_of_the_summary() {
    for name in ["v1/word-index.pftrace.csv", "v1/tokio-checksum.json.csv"] {
        assert_eq!(
            in_released_columns(
                Folder::with("summary", sample(name)).answer("report summary --format csv")
            ),
            sample_text(name)
        );
    }
}

#[test]
fn version_1_joined() {
    let folder = Folder::with("trace", sample("v1/ranks-joined.pftrace"));
    let rows = folder.rows("report trace --by process --domains job", "rank,name,calls");
    assert_eq!(rows, ["0|run_rank|1", "1|run_rank|1", "2|run_rank|1"]);
    let calls = [
        "run_rank|3",
        "Sieve::count_primes|382",
        "Sieve::strike_out|382",
        "tally|382",
        "Sieve::new|3",
    ];
    assert_eq!(folder.rows("report trace", "name,calls"), calls);
}

#[test]
fn version_2_of_each_format() {
    for name in VERSION_2_RECORDINGS.into_iter().chain(["v2/summary.json"]) {
        assert_eq!(
            in_released_columns(
                Folder::with("stored", sample(name)).answer("report stored --format csv")
            ),
            sample_text(&format!("{name}.csv")),
            "{name}"
        );
    }
}

#[test]
fn version_3_of_each_format_has_cpu_time_allocations_and_outcomes() {
    for name in VERSION_3_FILES {
        let report = Folder::with("stored", sample(name)).run("report stored --format csv");
        assert_eq!(report.stdout, sample_text(&format!("{name}.csv")), "{name}");
    }
}

#[test]
fn version_2_keeps_its_fields_and_parents() {
    for name in VERSION_2_RECORDINGS {
        let folder = Folder::with("stored", sample(name));
        let mut paths = folder.rows("report stored --tree", "path,calls");
        paths.retain(|path| !path.contains("culprit"));
        let expected = [
            "main|1",
            "main > blur (device)|1",
            "main > handle|3",
            "main > handle > tile|3",
            "main > handle > tile > Vector::norm|3",
            "main > handle > tokens|3",
        ];
        assert_eq!(paths, expected, "{name}");

        folder.answer("convert stored -o ranges.csv");
        let mut handled = select(&folder.read("ranges.csv"), "name,fields");
        handled.retain(|row| row.starts_with("handle|"));
        // `tokens` is a late field.
        let expected = [0, 1, 2].map(|id| {
            format!(
                r#"handle|{{"cpu":1.5,"id":{id},"outcome":"kept","shape":"[2, 3]","tokens":{id},"user":"ann"}}"#
            )
        });
        assert_eq!(handled, expected, "{name}");
    }
}

#[test]
fn version_2_of_the_flight_file_shows_where_its_process_died() {
    let folder = Folder::with("stored", sample("v2/killed.flight"));
    assert_eq!(
        folder.rows("stacks stored", "process,thread,name,depth"),
        [
            "sample 20933|main 20933|main|0",
            "sample 20933|main 20933|culprit|1"
        ]
    );
}

#[test]
fn every_version_survives_a_conversion() {
    let version_1 = [
        "v1/word-index.pftrace",
        "v1/tokio-checksum.json",
        "v1/ranks-joined.pftrace",
    ];
    for name in version_1.into_iter().chain(VERSION_2_RECORDINGS) {
        let folder = Folder::with("trace", sample(name));
        for suffix in FORMATS {
            folder.answer(&format!("convert trace -o out.{suffix}"));
            let report = |name: &str| folder.answer(&format!("report {name} --format csv"));
            assert_eq!(
                report(&format!("out.{suffix}")),
                report("trace"),
                "{name} as {suffix}"
            );
        }
    }
}

#[test]
fn a_poll_of_version_1_may_come_before_its_future() {
    let event = |rest| {
        format!(r#"{{"pid":1,{rest},"name":"get","cat":"io","args":{{"source":"a.rs:3"}}}}"#)
    };
    let events = [
        r#"{"pid":1,"ph":"M","name":"process_name","args":{"identity":"","name":"app"}}"#
            .to_owned(),
        r#"{"pid":1,"tid":1,"ph":"M","name":"thread_name","args":{"name":"main 1 [io]"}}"#
            .to_owned(),
        event(r#""tid":1,"ts":2,"ph":"B""#),
        event(r#""tid":1,"ts":3,"ph":"E""#),
        event(r#""tid":1,"ts":1,"ph":"b","id2":{"local":"0x0"}"#),
        event(r#""tid":1,"ts":9,"ph":"e","id2":{"local":"0x0"}"#),
    ];
    let folder = Folder::with("trace", format!("[{}]", events.join(",")));
    assert_eq!(
        folder.rows("report trace", "name,total_ns"),
        ["get|8000", "get (poll)|1000"]
    );
}

#[test]
fn a_trace_is_read_whatever_its_name() {
    for name in ["42", "run$1.json", "t.jsonl", "t.csv", "t.json.zst"] {
        let folder = Folder::new();
        let program = Program::new(&*MODEL).arg("0").current_dir(folder.path());
        let program = program.env("ANNOTATE_TRACE", format!("traces/{name}"));
        program.env("ANNOTATE_SUMMARY", "own.csv.gz").run();
        let own = folder.answer("report own.csv.gz --format csv");
        assert!(own.lines().count() > 1);
        for source in [&format!("traces/{name}"), "traces"] {
            assert_eq!(
                folder.run(&format!("report {source} --format csv")).stdout,
                own
            );
        }
    }
}

#[test]
fn random_programs_give_their_own_summaries() {
    let suffixes = ["pftrace", "json", "pftrace.gz", "json.gz"];
    for seed in 0..32 {
        let (folder, trace) = (Folder::new(), format!("trace.{}", suffixes[seed % 4]));
        let mut program = Program::new(&*MODEL)
            .arg(seed.to_string())
            .current_dir(folder.path());
        for (variable, value) in Plan::new(seed as u64).variables() {
            program = program.env(variable, value);
        }
        let lanes = ["domain", "thread"][seed / 4 % 2];
        program
            .env("ANNOTATE_TRACE", &trace)
            .env("ANNOTATE_SUMMARY", "own.csv")
            .env("ANNOTATE_LANES", lanes)
            .run();

        let own = folder.read("own.csv");
        assert!(own.lines().count() > 1, "seed {seed} makes nothing heard");
        assert_eq!(
            folder.run(&format!("report {trace} --format csv")).stdout,
            own,
            "seed {seed}"
        );
        let converted = format!("out.{}", suffixes[seed / 8]);
        folder.answer(&format!(
            "convert {trace} -o {converted} --lanes {}",
            ["thread", "domain"][seed % 2]
        ));
        assert_eq!(
            folder
                .run(&format!("report {converted} --format csv"))
                .stdout,
            own,
            "seed {seed}"
        );

        let self_time = |words: &str| -> u64 {
            folder
                .rows(words, "self_ns")
                .iter()
                .map(|it| it.parse::<u64>().unwrap())
                .sum()
        };
        assert_eq!(
            self_time(&format!("report {trace} --tree")),
            self_time("report own.csv"),
            "seed {seed}"
        );
    }
}
