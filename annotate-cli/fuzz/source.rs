//! Gives the fuzzer's bytes to a subcommand as its SOURCE. The corpus decides which reader they reach.

#![no_main]

use std::ffi::OsString;
use std::fs;
use std::process::ExitCode;
use std::sync::LazyLock;

/// Each is followed by the source.
const COMMANDS: [&str; 15] = [
    "report",
    "report --tree",
    "report --by thread --from 1us --to 1ms --min-duration 1us",
    "report --callers *",
    "slowest *",
    "stacks",
    "diff source",
    "convert -o out.pftrace --lanes thread",
    "convert -o out.json",
    "convert -o out.svg",
    "convert -o out.html",
    "report --samples --from 1us",
    "diff source --samples",
    "report --by field:word --every 1ms --rate payload",
    "slowest * --where payload>1 --during *:1..",
];

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    folder
});

fn run(words: &str) -> ExitCode {
    annotate_cli::run(format!("annotate {words}").split(' ').map(OsString::from))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fs::write(FOLDER.path().join("source"), bytes).unwrap();
    let command =
        COMMANDS[bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>() % COMMANDS.len()];
    let status = run(&format!("{command} source"));

    if status == ExitCode::SUCCESS && command.ends_with("out.json") {
        serde_json::from_slice::<serde_json::Value>(&fs::read("out.json").unwrap()).unwrap();
    }
});
