//! Summaries as sources.

use annotate_tests::{Build, Program};

use crate::folder::{Folder, in_released_columns, sample};
use crate::timeline::Timeline;

const HEADING: &str = "domain,name,module,line,calls,total_ns,self_ns,mean_ns,p50_ns,p99_ns,max_ns";

#[test]
fn one_that_a_spreadsheet_saved_again_gives_the_same_answer() {
    let clean = String::from_utf8(sample("v1/word-index.pftrace.csv")).unwrap();
    let each_line = |change: &dyn Fn(Vec<&str>) -> String| {
        String::from_iter(
            clean
                .lines()
                .map(|it| change(it.split(',').collect()) + "\n"),
        )
    };
    let variants = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace(',', ", "),
        format!("sep=;\n{}", clean.replace(',', ";")),
        clean.replace(',', "\t").replace('\n', "\r"),
        format!(
            "Run of 3 May,,\n\n{}\n,,,,\n",
            clean.replacen("total_ns", " Total ns ", 1)
        ),
        each_line(&|cells| format!("\"{}\",,", cells.join("\",\""))),
        each_line(&|cells| Vec::from_iter(cells.into_iter().rev()).join(",") + ",note"),
        clean
            .replace("1703166", "\"1,703,166\"")
            .replace("68101", "68101.00"),
    ];
    for variant in variants {
        assert_eq!(
            in_released_columns(
                Folder::with("saved", &variant).answer("report saved --format csv")
            ),
            clean,
            "{variant}"
        );
    }
}

#[test]
fn what_is_unclear_is_refused_with_its_line() {
    for (row, cause) in [
        (
            &b"a,f,m,1,2,1.1E+07,5,5,5,5,5"[..],
            r#"line 2: total_ns is "1.1E+07", which has lost digits"#,
        ),
        (
            b"Total,,,9,2,10,5,5,5,5,5",
            "line 2: it looks like a row of totals",
        ),
        (
            b"Total,,,,2,10,,,,,",
            r#"line 2: line is "", which is no whole number"#,
        ),
        (
            b"a,f,m,1,2,100,5,50,50,50,5",
            "line 2: max_ns is below the mean",
        ),
        (b"a,f,m,1,2,10", "line 2: it has no cell for self_ns"),
        (
            b"a,f,m,1,2,1,000,5,5,5,5,5",
            "line 2: it has more cells than the heading",
        ),
        (b"a,5 \xb5s,m,1,2,10,5,5,5,5,5", "line 2: it is not UTF-8"),
    ] {
        Folder::with("saved", [HEADING.as_bytes(), b"\n", row].concat())
            .refuses("report saved", &["saved: ", cause]);
    }
    let tree = format!("{HEADING},depth,path\na,f,m,1,2,10,5,5,5,5,5,0,f\n");
    Folder::with("saved", tree).refuses("report saved", &["call tree"]);
    let by_process = format!("{HEADING},process,rank,thread\na,f,m,1,2,10,5,5,5,5,5,app 1,0,\n");
    Folder::with("saved", by_process).refuses("report saved", &["report --by"]);
}

#[test]
fn those_of_ranks_add_up_with_no_traces() {
    let folder = Folder::with(
        "job/0.csv",
        format!("{HEADING}\na,f,m,1,90,900,800,10,9,20,30\nb,g,m,2,1,5,5,5,5,5,5\n"),
    );
    folder.write(
        "job/1.csv",
        format!("{HEADING}\na,f,m,1,10,5000,4000,500,400,700,800\n"),
    );
    folder.write(
        "joined",
        folder.read("job/0.csv") + &folder.read("job/1.csv"),
    );
    for source in ["job", "joined"] {
        let outcome = folder
            .run(&format!("report {source} --format csv"))
            .one_message(&["p50 and p99 are estimates"]);
        assert_eq!(
            in_released_columns(outcome.stdout),
            format!("{HEADING}\na,f,m,1,100,5900,4800,59,9,700,800\nb,g,m,2,1,5,5,5,5,5,5\n")
        );
    }
    assert_eq!(folder.rows("report job --domains b", "name"), ["g"]);
}

#[test]
fn json_reads_back_as_a_run_or_a_report_wrote_it() {
    let folder = Folder::new();
    let program = Program::new(Build::package("annotate-examples").bin("ranks"))
        .arg("1000000")
        .current_dir(folder.path());
    let program = program.env("RANK", "3").env("ANNOTATE_TRACE", "trace.json");
    program.env("ANNOTATE_SUMMARY", "own.json").run();
    folder.write(
        "report.json",
        folder.answer("report trace.json --format json"),
    );
    let report = |name: &str| folder.answer(&format!("report {name} --format csv"));
    assert_eq!(
        [report("own.json"), report("report.json")],
        [report("trace.json"), report("trace.json")]
    );
    assert_eq!(
        folder.rows("report own.json --by process --domains job", "rank"),
        ["3"]
    );

    folder.write(
        "early.json",
        folder
            .read("own.json")
            .replace(r#""final":true"#, r#""final":false"#),
    );
    folder
        .run("report early.json")
        .one_message(&["saved before its run ended"]);
    folder.write("cut.json", &folder.read("own.json")[..300]);
    folder.refuses("report cut.json", &["stops before its end"]);
}

#[test]
fn a_question_about_single_ranges_takes_none() {
    let mut timeline = Timeline::new();
    timeline.call(0, "f", 0, 1000);
    let folder = Folder::with("trace", timeline.bytes("json"));
    folder.write("saved", folder.answer("report trace --format csv"));
    for words in [
        "report --tree",
        "report --to 1s",
        "report --by thread",
        "slowest f",
        "stacks",
        "convert -o a.json",
    ] {
        folder.refuses(&format!("{words} saved"), &["saved: it is a summary"]);
    }
}
