//! `report --samples` and `diff --samples`, on samples that the test chooses.

use serde_json::{Value, json};

use crate::folder::Folder;

/// `stack` has the outermost first. A name in brackets or of ours is a library's.
fn sample(millis: u64, state: &str, stack: &[&str], length: u64) -> Value {
    let frames = stack.iter().map(|name| {
        let is_library = name.starts_with('(') || name.starts_with("annotate::");
        format!(
            "\n{}\t0\t\t{name}",
            if is_library { "library" } else { "own" }
        )
    });
    let stack = format!("0{}", String::from_iter(frames));
    let args = json!({"source": ":0", "category": state, "stack": stack, "ns": length * 1_000_000});
    json!({"pid": 1, "tid": 1, "ts": millis * 1000, "ph": "i", "module": "", "name": "", "cat": "(samples)", "args": args})
}

/// The range `step` is open for the first second, if `has_range`.
fn trace(has_range: bool, samples: impl IntoIterator<Item = Value>) -> String {
    let about = |tid, kind, args| json!({"pid": 1, "tid": tid, "ts": 0, "ph": "M", "name": kind, "args": args});
    let mut events = vec![
        about(
            0,
            "process_name",
            json!({"identity": "pid 1.", "name": "app", "host": "h", "wall_offset_ns": "0"}),
        ),
        about(1, "thread_name", json!({"name": "main 1 [(samples)]"})),
        about(2, "thread_name", json!({"name": "main 1 [app]"})),
    ];
    let begin = json!({"pid": 1, "tid": 2, "ts": 0, "ph": "B", "module": "app", "name": "step", "cat": "app", "args": {"source": "a.rs:1"}});
    events.extend(has_range.then_some(begin));
    events.extend(samples);
    events.extend(has_range.then(|| json!({"pid": 1, "tid": 2, "ts": 1_000_000, "ph": "E"})));
    let lines = Vec::from_iter(events.iter().map(Value::to_string));
    format!("[\n{}\n]\n", lines.join(",\n"))
}

#[test]
fn a_flat_profile_shows_its_largest_functions_and_the_time_of_the_rest() {
    let samples = (0..100).map(|at| sample(at, "running", &[&format!("f{at}")], 1));
    let answer = Folder::with("a.json", trace(false, samples)).run("report --samples a.json");
    let lines = Vec::from_iter(
        answer
            .stdout
            .lines()
            .filter(|it| it.starts_with("  running")),
    );
    assert_eq!(lines.len(), 9, "{answer}");
    assert_eq!(lines[8], "  running  92.0 ms  (92 smaller functions)");
}

#[test]
fn the_headline_leads_with_what_hides_most_of_the_time() {
    let samples = [
        sample(0, "running", &["(generated or unreadable code)"], 90),
        sample(90, "running", &["main"], 10),
    ];
    let answer = Folder::with("a.json", trace(false, samples)).run("report --samples a.json");
    assert_eq!(
        answer.stdout.lines().next().unwrap(),
        "Of 100 ms that threads ran, 90% has no stack (generated or unreadable code). 10% is main, outside every range."
    );
}

#[test]
fn a_sample_stays_under_its_range_in_a_window_and_as_that_ends() {
    let samples = [
        sample(
            100,
            "running",
            &["app::main", "app::step", "app::leaf"],
            100,
        ),
        sample(999, "running", &["app::main", "annotate::exit"], 1),
    ];
    let folder = Folder::with("a.json", trace(true, samples));
    assert_eq!(
        folder.rows(
            "report --samples a.json --from 150ms",
            "name,function,own_ns"
        ),
        [
            "step|app::leaf|50000000",
            "step|annotate::exit|1000000",
            "step|app::step|0"
        ]
    );
}

#[test]
fn diff_compares_the_waits_of_a_program_without_ranges_but_not_those_for_a_child() {
    let waits = |count| {
        let stacks = [
            ["query", "(read)"],
            ["query", "(wait4)"],
            ["shell", "(wait4)"],
        ];
        trace(
            false,
            (0..count).map(|at| sample(20 * at, "blocked", &stacks[at as usize % 3], 20)),
        )
    };
    let folder = Folder::with("old.json", waits(100));
    folder.write("new.json", waits(2000));
    assert_eq!(
        folder.rows("diff --samples old.json new.json", "name,verdict"),
        ["(no range) > query (blocked)|slower"]
    );
}

#[test]
fn a_call_with_no_caller_of_the_users_does_not_take_the_time_of_other_callers() {
    let samples = [
        sample(0, "blocked", &["(read)"], 100),
        sample(100, "blocked", &["main", "(read)"], 200),
    ];
    let answer = Folder::with("a.json", trace(false, samples)).run("report --samples a.json");
    assert!(
        answer.stdout.ends_with("\n  blocked  100 ms  (read)\n"),
        "{answer}"
    );
}
