//! Traces as people have them.

use std::io::Write;

use serde_json::{Value, json};

use crate::folder::{FORMATS, Folder, gzip, sample};
use crate::timeline::{Timeline, service};

fn report(bytes: impl AsRef<[u8]>) -> String {
    Folder::with("some.file", bytes).answer("report some.file --format csv")
}

#[test]
fn json_saved_by_other_programs_gives_the_same_answer() {
    for clean in [
        service(5, 1).bytes("json"),
        sample("v1/tokio-checksum.json"),
    ] {
        let text = String::from_utf8(clean.clone()).unwrap();
        let events: Value = serde_json::from_str(&text).unwrap();
        let utf16 = |bytes: fn(u16) -> [u8; 2]| {
            Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(bytes))
        };
        let variants = [
            format!("{events:#}").into_bytes(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            format!("\n  {{\"traceEvents\":{text}}}\n\n").into(),
            format!(
                "{:#}",
                json!({"a": [1, {"]": 2.5}], "traceEvents": events, "z": true})
            )
            .into(),
            text.replace("\n]", ",\n]").into(),
            text.replace(",\"ts\"", ".0,\"ts\"").into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            gzip(&gzip(&clean)),
        ];
        for (number, variant) in variants.iter().enumerate() {
            assert_eq!(report(variant), report(&clean), "variant {number}");
        }
    }
}

#[test]
fn a_trace_may_come_through_a_pipe() {
    let bytes = service(5, 1).bytes("pftrace");
    for path in ["-", "/dev/stdin"] {
        let mut running = Folder::new()
            .command(&format!("slowest handle {path} -n 1"))
            .current_dir("/")
            .spawn();
        running.stdin().write_all(&bytes).unwrap();
        assert!(running.wait().quiet().stdout.contains("multiply"));
    }
}

fn rank(rank: u64, suffix: &str) -> Vec<u8> {
    let mut timeline = Timeline::of_rank(rank);
    (0..30).for_each(|at| _ = timeline.call(0, "step", at * 1000, at * 1000 + 500 + at));
    timeline.bytes(suffix)
}

#[test]
fn a_torn_file_does_not_spoil_those_joined_after_it() {
    for suffix in ["pftrace", "json", "pftrace.gz", "json.gz"] {
        let [first, torn, last] = [0, 1, 2].map(|number| rank(number, suffix));
        let folder = Folder::new();
        let calls = |name: &str| {
            folder.rows(
                &format!("report {name} --by process"),
                "rank,calls,total_ns",
            )
        };
        // The last bytes of a gzip member, or of JSON, hold no event.
        for cut in (torn.len() - 60..torn.len() - 12).chain([torn.len() * 3 / 4]) {
            folder.write("joined", [&first, &torn[..cut], &last].concat());
            folder.write("torn", &torn[..cut]);
            let expected = [
                vec!["0|30|15435".to_owned()],
                calls("torn"),
                vec!["2|30|15435".to_owned()],
            ]
            .concat();
            assert_eq!(calls("joined"), expected, "{suffix} cut at {cut}");
        }
        folder
            .run("report joined")
            .one_message(&["rank 1", "in joined", "cut short"]);
    }
}

#[test]
fn whole_files_join_in_any_compression() {
    let [first, second] = [0, 1].map(|number| rank(number, "pftrace"));
    let expected = report([&*first, &second].concat());
    assert_eq!(report(gzip(&[&*first, &second].concat())), expected);
    assert_eq!(
        report([gzip(&first), rank(1, "json.gz")].concat()),
        expected
    );
    assert_eq!(report([first, rank(1, "json")].concat()), expected);
    assert_eq!(
        report([rank(0, "json"), rank(1, "json")].concat()),
        expected
    );
}

#[test]
fn a_trace_that_stops_between_ranges_is_still_called_cut_short() {
    for (suffix, last_bytes) in [("pftrace", 2), ("json", 3)] {
        let whole = rank(0, suffix);
        for padding in [0, 5000] {
            let folder = Folder::with(
                "trace",
                [&whole[..whole.len() - last_bytes], &vec![0; padding]].concat(),
            );
            let outcome = folder
                .run("report trace --format csv")
                .one_message(&["trace: the trace was cut short"]);
            assert_eq!(outcome.stdout, report(&whole));
        }
    }
}

#[test]
fn a_name_that_looks_like_the_start_of_a_file_is_only_a_name() {
    let mut timeline = Timeline::new();
    timeline.call(0, "a:\n\x04P\x01h\x01\n'@éééé\x18P\x01\x12", 0, 1000);
    timeline.call(
        0,
        r#"a:[{"pid":1,"ph":"M","name":"process_name","args":{"identity""#
            .replace('[', "[\n")
            .as_str(),
        1000,
        1500,
    );
    for suffix in FORMATS {
        assert_eq!(
            Folder::with("trace", timeline.bytes(suffix)).rows("report trace", "total_ns"),
            ["1000", "500"]
        );
    }
}

#[test]
fn a_folder_counts_each_run_once() {
    let folder = Folder::with("job/deep/0.pftrace", rank(0, "pftrace"));
    let alone = folder.answer("report job --format csv");
    folder.write("job/0.csv", &alone);
    folder.write("job/.hidden", rank(1, "json"));
    let outcome = folder.run("report job job/deep/0.pftrace --format csv");
    assert_eq!(
        outcome
            .one_message(&["job/0.csv: passed over, as a summary among traces"])
            .stdout,
        alone
    );
    std::fs::remove_file(folder.join("job/0.csv")).unwrap();

    folder.write("job/README", "notes");
    folder.write("job/config.json", r#"{"rows": [1]}"#);
    folder.write("job/empty.pftrace", "");
    let outcome = folder.run("report job --format csv");
    assert_eq!(
        outcome
            .one_message(&["job/README, job/config.json, job/empty.pftrace: passed over"])
            .stdout,
        alone
    );
    folder.write(
        "job/joined.json",
        [rank(0, "json"), rank(1, "json")].concat(),
    );
    folder.refuses(
        "report job",
        &["job/joined.json repeats the trace of app (rank 0 on node) 200 in job/deep/0.pftrace"],
    );
}

#[test]
fn an_unrelated_file_in_a_folder_costs_only_itself() {
    let folder = Folder::with("job/trace.json", rank(0, "json"));
    let alone = folder.answer("report job --format csv");
    let others: [(&str, &[u8]); 8] = [
        ("train.log", b"[2026-01-02 10:00:00] started\n"),
        ("host.xplane.pb", b"\x0a\x0b\x12\x09/host:CPU"),
        ("metrics.jsonl", b"{\"loss\": NaN}\n{\"loss\": 1}\n"),
        ("state.txt", b"{'epoch': 3}"),
        ("states.txt", b"[{'epoch': 3}, {'epoch': 4}]"),
        ("chat.jinja", b"{% for message in messages %}"),
        ("table.json", b"{\"rows\": [{\"loss\": NaN}]}"),
        ("cpu.json", br#"[{"ph":"P","name":"Profile","ts":5}]"#),
    ];
    for (name, bytes) in others {
        let path = format!("job/{name}");
        folder.write(&path, bytes);
        let outcome = folder.run("report job --format csv");
        assert_eq!(outcome.one_message(&[name, "passed over"]).stdout, alone);
        folder.refuses(&format!("report {path}"), &[name]);
        std::fs::remove_file(folder.join(&path)).unwrap();
    }
}

#[test]
fn a_file_that_is_no_trace_gets_one_line() {
    let cases: [(&[u8], &str); 10] = [
        (b"", "it is empty"),
        (b"hello\n", "at byte 0: not a trace or a summary"),
        (
            b"\x7fELF\x02\x01\x01\0\0",
            "at byte 0: not a trace or a summary",
        ),
        (b"[]", "JSON, but has no trace events"),
        (b"[1, 2]", "JSON, but has no trace events"),
        (br#"{"name": "package"}"#, "JSON, but has no trace events"),
        (b"\x28\xb5\x2f\xfd....", "unpack it first"),
        (b"PK\x03\x04....", "zip"),
        (
            b"\x0a\x06\x40\x01\x50\x02\x68\x01",
            "another profiler's Perfetto trace",
        ),
        (
            b"Summary of app, pid 1\ndomain  name",
            "save the summary as .csv or .json",
        ),
    ];
    for (bytes, cause) in cases {
        Folder::with("some.file", bytes).refuses("report some.file", &["some.file: ", cause]);
    }
    Folder::new().refuses("report missing", &["missing: No such file"]);
    Folder::new().refuses("report .", &["there are no files"]);
    Folder::with("a/notes", "text").refuses("report a", &["there is no trace to read"]);
}

#[test]
fn past_a_limit_a_file_is_refused() {
    let event = |members: &str| format!(r#"[{{"ph":"X","ts":1,"dur":1,{members}}}]"#).into_bytes();
    let nested = format!(
        r#""args":{{"a":{}{}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let deep = format!(
        "[{}]",
        r#"{"ph":"B","ts":1},"#.repeat(40_000) + r#"{"ph":"i","ts":2}"#
    );
    let domains =
        String::from_iter((0..5000).map(|n| format!(r#"{{"ph":"i","ts":1,"cat":"{n}"}},"#)));
    let huge_packet = [&rank(0, "pftrace")[..6], b"\x0a\xff\xff\xff\xff\x0f"].concat();
    for (bytes, cause) in [
        (
            event(&format!(r#""name":"{}""#, "x".repeat(70_000))),
            "65536 bytes in one name",
        ),
        (
            gzip(&event(&format!(r#""a":"{}""#, "x".repeat(17 << 20)))),
            "bytes in one packet or JSON value",
        ),
        (huge_packet, "bytes in one packet or JSON value"),
        (event(&nested), "128 levels in a JSON value"),
        (deep.into_bytes(), "ranges open on one thread"),
        (format!("[{domains}]").into_bytes(), "4096 domains"),
        (
            (0..5).fold(rank(0, "json"), |bytes, _| gzip(&bytes)),
            "4 layers of gzip",
        ),
    ] {
        Folder::with("trace", bytes).refuses("report trace", &["trace: ", cause]);
    }
}

#[test]
fn a_run_that_is_named_twice_is_not_counted_twice_in_silence() {
    let folder = Folder::with("job/0", rank(0, "pftrace"));
    let alone = folder.answer("report job --format csv");
    folder.write("own.csv", &alone);
    let outcome = folder.run("report job/0 own.csv --format csv");
    assert_eq!(outcome.one_message(&["own.csv: passed over"]).stdout, alone);
    std::os::unix::fs::symlink("nowhere", folder.join("job/link")).unwrap();
    folder.answer("convert job --from 5us -o job/part.json");
    let outcome = folder.run("report job --format csv");
    assert_eq!(outcome.stdout, alone);
    assert!(
        outcome
            .stderr
            .contains("200: 25 ranges that another of its files has too"),
        "{outcome}"
    );
}
