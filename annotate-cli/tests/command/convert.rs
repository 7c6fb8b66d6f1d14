//! `convert`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use annotate_tests::trace::query;
use annotate_tests::{Program, repository};

use crate::folder::{FORMATS, Folder, select};
use crate::timeline::{Timeline, service};

const RANGE: &str = "process,rank,thread,domain,name,start_ns,duration_ns,depth,payload,fields,id,parent,unfinished";

/// Every range of a source, sorted.
fn ranges(folder: &Folder, source: &str) -> Vec<String> {
    folder.run(&format!("convert {source} -o ranges.csv"));
    let mut rows = select(&folder.read("ranges.csv"), RANGE);
    rows.sort();
    rows
}

/// A service in which some children overlap, and one outlives its parent.
fn busy_service() -> Timeline {
    let mut timeline = service(50, 7);
    timeline
        .future(900, "db:overlapping", 50_000, 400_000)
        .parent(1);
    timeline
        .future(901, "db:outliving", 950_000, 2_000_000)
        .parent(1);
    timeline
        .future(902, "db:grandchild", 50_000, 60_000)
        .parent(2);
    timeline
}

#[test]
fn every_range_survives_every_conversion() {
    for from in FORMATS {
        let folder = Folder::with("trace", busy_service().bytes(from));
        let expected = ranges(&folder, "trace");
        assert_eq!(expected.len(), 303);
        for to in ["pftrace", "json", "pftrace.gz", "json.gz"] {
            for lanes in ["domain", "thread"] {
                folder.answer(&format!("convert trace -o out.{to} --lanes {lanes}"));
                assert_eq!(
                    ranges(&folder, &format!("out.{to}")),
                    expected,
                    "{from} to {to}, {lanes}"
                );
            }
        }
    }
}

#[test]
fn it_joins_and_repairs() {
    let folder = Folder::new();
    for (rank, suffix) in (0..).zip(["pftrace", "json", "pftrace.gz", "json.gz"]) {
        let mut timeline = Timeline::of_rank(rank);
        timeline.call(0, "step", 0, 9000).never_ends();
        (0..40).for_each(|at| _ = timeline.call(0, "part", at * 100, at * 100 + 50));
        let bytes = timeline.bytes(suffix);
        folder.write(&format!("job/{rank}"), &bytes[..bytes.len() - 13]);
    }
    let expected = ranges(&folder, "job");
    assert!((140..164).contains(&expected.len()), "{expected:#?}");
    for suffix in FORMATS {
        folder
            .run(&format!("convert job -o out.{suffix}"))
            .one_message(&["cut short"]);
        assert_eq!(ranges(&folder, &format!("out.{suffix}")), expected);
        folder.run(&format!("report out.{suffix}")).one_message(&[
            "rank 0",
            "and 1 more",
            "cut short",
        ]);
    }
    serde_json::from_str::<serde_json::Value>(&folder.read("out.json")).unwrap();
}

#[test]
fn a_trace_that_is_cut_down_says_so() {
    let folder = Folder::with("trace", service(5, 9).bytes("pftrace"));
    for suffix in FORMATS {
        folder.answer(&format!(
            "convert trace --from 10ms --to 25ms --min-duration 550us -o out.{suffix}"
        ));
        let answer = folder.json(&format!("report out.{suffix}"));
        let notes = [
            "ranges that began in the first 10000000 ns",
            "events after the first 25000000 ns",
            "ranges shorter than 550000 ns",
        ];
        assert_eq!(
            answer["notes"],
            serde_json::json!(notes.map(|it| format!("out.{suffix}: {it} are left out")))
        );
        assert_eq!(
            folder.rows(&format!("report out.{suffix}"), "name,calls"),
            ["handle|2", "generate|2"]
        );
    }
}

#[test]
fn an_output_never_replaces_an_input() {
    let bytes = service(1, 0).bytes("json");
    let folder = Folder::with("job/a.json", &bytes);
    symlink("job/a.json", folder.join("link.json")).unwrap();
    fs::hard_link(folder.join("job/a.json"), folder.join("hard.json")).unwrap();
    for words in [
        "job/a.json -o job/a.json",
        "job -o ./job/../job/a.json",
        "job -o link.json",
        "job -o hard.json",
    ] {
        folder.refuses(&format!("convert {words}"), &["is one of the inputs"]);
    }
    assert_eq!(fs::read(folder.join("job/a.json")).unwrap(), bytes);
}

#[test]
fn a_failure_leaves_the_old_output_and_no_other_file() {
    let mut bytes = service(20, 0).bytes("json");
    let folder = Folder::with("good", service(20, 1).bytes("pftrace"));
    let middle = bytes.len() / 2;
    bytes.splice(middle..middle, *b"\"\0");
    folder.write("bad", bytes);
    for output in ["out.pftrace", "out.csv", "out.svg"] {
        folder.write(output, "old");
        folder.refuses(&format!("convert good bad -o {output}"), &["bad: at byte"]);
        assert_eq!(folder.read(output), "old");
    }
    folder.refuses(
        "convert good -o missing/out.json",
        &["cannot write missing/out.json"],
    );
    folder.refuses(
        "convert good -o out.txt",
        &["expected .pftrace, .json, .csv, .svg, .html or .folded"],
    );
    let limited = Program::tool("sh").args([
        "-c",
        "trap '' XFSZ; ulimit -f 1; exec \"$0\" convert good -o out.pftrace",
    ]);
    let outcome = limited
        .arg(env!("CARGO_BIN_EXE_annotate"))
        .current_dir(folder.path())
        .run_unchecked();
    outcome.one_message(&["cannot write out.pftrace"]);
    assert_eq!(folder.read("out.pftrace"), "old");
    assert_eq!(
        folder.names(),
        ["bad", "good", "out.csv", "out.pftrace", "out.svg"]
    );
}

#[test]
fn an_output_has_the_usual_permissions() {
    let folder = Folder::with("trace", service(1, 0).bytes("json"));
    folder.answer("convert trace -o out.csv");
    let [input, output] = ["trace", "out.csv"].map(|name| {
        fs::metadata(folder.join(name))
            .unwrap()
            .permissions()
            .mode()
    });
    assert_eq!(output, input);
}

#[test]
fn a_flame_graph_has_a_frame_for_each_path() {
    let folder = Folder::with("trace", service(2, 9).bytes("pftrace"));
    folder.answer("convert trace -o out.svg");
    let expected = [
        "all (2,000,000 ns, 100%)",
        "generate (1,200,000 ns, 60.00%)",
        "handle (2,000,000 ns, 100.00%)",
        "lookup (400,000 ns, 20.00%)",
        "multiply (1,000,000 ns, 50.00%)",
        "parse (60,000 ns, 3.00%)",
    ];
    assert_eq!(frames(&folder.read("out.svg")), expected);
}

/// The titles of a flame graph's frames, sorted. It must be well-formed XML.
pub(crate) fn frames(svg: &str) -> Vec<String> {
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    let document = roxmltree::Document::parse_with_options(svg, options).unwrap();
    let titles = document
        .descendants()
        .filter(|node| node.has_tag_name("title"));
    let mut titles =
        Vec::from_iter(titles.map(|node| node.text().unwrap().replace('\u{200b}', "")));
    titles.sort();
    titles
}

#[test]
#[ignore = "needs Perfetto's engine: run scripts/real-tools"]
fn perfetto_nests_children_and_draws_flows() {
    for (suffix, arguments) in [("pftrace", "debug"), ("json", "args")] {
        let folder = Folder::with("trace", busy_service().bytes("pftrace"));
        folder.answer(&format!("convert trace -o out.{suffix}"));
        let is_parent = format!(
            "extract_arg(child.arg_set_id, '{arguments}.annotate_parent') = extract_arg(parent.arg_set_id, '{arguments}.annotate_id')"
        );
        let pairs = |join: &str| {
            format!(
                "select parent.name || ' > ' || child.name || ' ' || count(*) || ' ' || sum({is_parent}) as row
                from {join} group by parent.name, child.name order by 1"
            )
        };
        let nested = pairs(
            "slice child join slice parent on parent.id = child.parent_id and child.name != 'parse'",
        );
        let flows = pairs(
            "flow join slice parent on parent.id = slice_out join slice child on child.id = slice_in",
        );
        let lengths = "select name || '|' || dur as row from slice order by 1";
        let [nested, flows, lengths] = query(
            folder.join(format!("out.{suffix}")),
            [&nested, &flows, lengths],
        )
        .map(|rows| {
            Vec::from_iter(
                rows.iter()
                    .map(|row| row["row"].as_str().unwrap().to_owned()),
            )
        });
        assert_eq!(
            nested,
            [
                "handle > generate 50 50",
                "handle > lookup 50 50",
                "lookup > grandchild 1 1"
            ]
        );
        assert_eq!(
            flows,
            [
                "generate > multiply 50 50",
                "handle > outliving 1 1",
                "handle > overlapping 1 1"
            ]
        );
        folder.answer("convert trace -o ranges.csv");
        let mut expected = select(
            &folder.read("ranges.csv").replace(" (poll)", ""),
            "name,duration_ns",
        );
        expected.sort();
        assert_eq!(lengths, expected);
    }
}

#[test]
#[ignore = "needs Perfetto's engine: run scripts/real-tools"]
fn perfetto_keeps_processes_apart_that_share_a_pid() {
    let folder = Folder::new();
    for rank in 0..3 {
        let mut timeline = Timeline::of(&format!("app (rank {rank} on node)"), 1);
        timeline.call(0, "step", 0, 1000 + rank).never_ends();
        timeline.call(0, "part", 10, 500 + rank);
        folder.write(&format!("job/{rank}"), timeline.bytes("pftrace"));
    }
    for suffix in FORMATS {
        folder.run(&format!("convert job -o out.{suffix}"));
        let sql = "select process_name, dur from thread_slice where name = 'step' order by dur";
        let sql = format!("include perfetto module slices.with_context; {sql}");
        let [rows] = query(folder.join(format!("out.{suffix}")), [&sql]);
        let rows = Vec::from_iter(
            rows.iter()
                .map(|row| format!("{} {}", row["process_name"], row["dur"])),
        );
        assert_eq!(
            rows,
            [0, 1, 2].map(|rank| format!("\"app (rank {rank} on node)\" {}", 500 + rank))
        );
    }
}

#[test]
#[ignore = "needs DuckDB: run scripts/real-tools"]
fn the_ranges_load_in_duckdb() {
    let mut timeline = service(30, 21);
    timeline
        .call(3, "a \"name\",\nof two lines", 0, 5)
        .payload(3);
    let folder = Folder::with("trace", timeline.bytes("pftrace"));
    folder.answer("convert trace -o ranges.csv.gz");
    let script = "import duckdb, sys; print(*(duckdb.sql(sql).fetchall() for sql in sys.argv[1:]))";
    let outcome = Program::tool("python3")
        .args(["-c", script])
        .arg("select count(*), typeof(max(duration_ns)), sum(payload) from 'ranges.csv.gz'")
        .arg("select fields->>'request', duration_ns from 'ranges.csv.gz' order by duration_ns desc limit 1")
        .env("PYTHONPATH", repository().join(".tools/duckdb"))
        .current_dir(folder.path())
        .run();
    assert_eq!(outcome.stdout, "[(181, 'BIGINT', 3)] [('21', 5000000)]\n");
}

#[test]
fn standard_input_is_an_input_and_an_earlier_output_is_none() {
    let folder = Folder::with("job/a.json", service(1, 0).bytes("json"));
    let shell =
        Program::tool("sh").args(["-c", r#"exec "$0" convert - -o job/a.json <job/a.json"#]);
    let shell = shell
        .arg(env!("CARGO_BIN_EXE_annotate"))
        .current_dir(folder.path());
    shell.run_unchecked().one_message(&["is one of the inputs"]);
    for output in ["a.svg", "a.csv"].repeat(2) {
        folder.run(&format!("convert job -o job/{output}"));
    }
}
