//! A fault that is planted in each example is found by one command.

use annotate_tests::{Build, Program};

use crate::folder::Folder;

/// A folder with 200 small texts in `texts`.
fn with_texts() -> Folder {
    let folder = Folder::new();
    for number in 0..200 {
        folder.write(
            &format!("texts/{number}"),
            "one two three four five six seven eight nine ten, the dog",
        );
    }
    folder
}

fn example(folder: &Folder, name: &str, fault: &str, trace: &str) -> Program {
    let build = Build::package("annotate-examples").args(["--features", "service"]);
    let program = Program::new(build.bin(name)).current_dir(folder.path());
    program.env("PLANT", fault).env("ANNOTATE_TRACE", trace)
}

#[test]
fn a_slow_request() {
    let folder = with_texts();
    example(&folder, "search-service", "slow-request", "trace.pftrace")
        .arg("texts")
        .run();
    let answer = folder.json("slowest handle trace.pftrace -n 1");
    let call = &answer["rows"][0];
    assert_eq!(call["fields"]["word"], "dog", "{answer:#}");
    assert!(
        call["parts"]
            .as_array()
            .unwrap()
            .iter()
            .any(|part| part["path"] == "search > scan"),
        "{answer:#}"
    );
}

#[test]
fn a_slow_caller() {
    let folder = with_texts();
    example(&folder, "word-index", "slow-caller", "trace.pftrace")
        .arg("texts")
        .run();
    let mut rows = folder.rows("report trace.pftrace --callers read_text", "path,calls");
    rows.sort();
    assert_eq!(
        rows,
        [
            "read_text > report > run|2000",
            "read_text > report|2000",
            "read_text > work|200",
            "read_text|2200"
        ]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_slow_rank() {
    let folder = Folder::new();
    let core = annotate_tests::own_core();
    // At once and on one core, they all meet the same load.
    let ranks = ["0", "1", "2", "3"].map(|rank| {
        let program = example(&folder, "ranks", "slow-rank", "traces/%q{RANK}.pftrace");
        program
            .arg("48000000")
            .env("RANK", rank)
            .env("WORLD_SIZE", "4")
            .on_core(core)
    });
    for rank in ranks.map(Program::spawn) {
        let outcome = rank.wait();
        assert!(outcome.status.success(), "{outcome}");
    }
    let answer = folder.answer("report traces --by process");
    let verdict = answer.lines().next().unwrap();
    assert!(
        verdict.contains("rank 2 is behind") && verdict.ends_with("in Sieve::strike_out."),
        "{answer}"
    );
}

#[test]
fn a_regression() {
    let folder = with_texts();
    example(&folder, "word-index", "", "old.pftrace")
        .arg("texts")
        .run();
    example(&folder, "word-index", "regression", "new.pftrace")
        .arg("texts")
        .run();
    let outcome = folder
        .command("diff old.pftrace new.pftrace --fail-above 10% --format csv")
        .run_unchecked();
    assert_eq!(outcome.status.code(), Some(1), "{outcome}");
    assert!(
        outcome
            .stdout
            .lines()
            .any(|row| row.contains(",count words,") && row.contains(",slower,")),
        "{outcome}"
    );
}
