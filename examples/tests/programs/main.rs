//! The examples' results, and their timelines.

#![cfg(unix)]

#[cfg(not(feature = "disable"))]
mod short;
#[cfg(not(feature = "disable"))]
mod timelines;

use std::fs;
use std::os::unix::fs::symlink;

use annotate_tests::{Program, Scratch};

const WORD_INDEX: &str = env!("CARGO_BIN_EXE_word-index");
const SEARCH_SERVICE: &str = env!("CARGO_BIN_EXE_search-service");

/// Three text files and a binary one in three folders, among things to pass over.
fn tree() -> Scratch {
    let tree = Scratch::new();
    for (path, bytes) in [
        ("a.txt", "The cat, the CAT and the dög".as_bytes()),
        ("image.bin", b"cat\0cat"),
        ("sub/b.md", b"cat\xFFdog"),
        ("sub/deep/c.txt", b"Wikipedia"),
        (".git/config", b"cat"),
        ("sub/target/out.txt", b"cat"),
    ] {
        fs::create_dir_all(tree.join(path).parent().unwrap()).unwrap();
        fs::write(tree.join(path), bytes).unwrap();
    }
    symlink(tree.path(), tree.join("sub/loop")).unwrap();
    tree
}

fn output_in_tree(program: &str, arguments: &[&str]) -> String {
    let tree = tree();
    let program = Program::new(program).current_dir(tree.path());
    program.args(arguments).run().quiet().stdout
}

#[test]
fn word_index_lists_the_commonest_words_on_any_number_of_threads() {
    for threads in ["1", "3", "100"] {
        assert_eq!(
            output_in_tree(WORD_INDEX, &["--threads", threads, "."]),
            "10 words, 6 distinct, in 3 files

    uses  files  word         most in
       3      2  cat          ./a.txt
       3      1  the          ./a.txt
       1      1  and          ./a.txt
       1      1  dog          ./sub/b.md
       1      1  dög          ./a.txt
       1      1  wikipedia    ./sub/deep/c.txt
"
        );
    }
}

#[test]
fn word_index_finds_words_in_files_and_folders() {
    let arguments = [
        "sub", "a.txt", "sub/b.md", "--find", "Cat", "--find", "bird",
    ];
    assert_eq!(
        output_in_tree(WORD_INDEX, &arguments),
        r#"10 words, 6 distinct, in 3 files

"Cat" is in 2 of them
       2  a.txt
       1  sub/b.md

"bird" is in 0 of them
"#
    );
    assert_eq!(
        output_in_tree(WORD_INDEX, &["image.bin"]),
        "0 words, 0 distinct, in 0 files\n"
    );
}

#[test]
fn word_index_takes_the_repository_by_default() {
    let found = output_in_tree(WORD_INDEX, &["--find", "wikipedia"]);
    assert!(found.contains("examples/tests/programs/main.rs"), "{found}");
}

#[test]
fn search_service_answers_its_clients() {
    assert_eq!(
        output_in_tree(SEARCH_SERVICE, &["."]),
        "range: 0\ncat: 3\nrange: 0\nthread: 0\ndog: 1\nthread: 0\ntrace: 0\nthe: 1\ntrace: 0\n"
    );
}

#[test]
fn a_bad_argument_gets_one_line() {
    for (program, arguments, cause) in [
        (WORD_INDEX, &["nowhere"][..], "nowhere: No such file"),
        (WORD_INDEX, &["--threads", "0"], "a number above 0"),
        (WORD_INDEX, &["--find"], "needs a word"),
        (WORD_INDEX, &["--fast"], "unknown option --fast"),
        (SEARCH_SERVICE, &["nowhere"], "nowhere: No such file"),
    ] {
        let outcome = Program::new(program).args(arguments).run_unchecked();
        assert_eq!(outcome.status.code(), Some(1), "{outcome}");
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
        assert!(outcome.stderr.contains(cause), "{outcome}");
    }
}
