//! `Flight`, `dump` and the variables, judged by the traces.

use annotate_tests::model::{Plan, assert_traced};
use annotate_tests::trace::Trace;
use annotate_tests::{Program, Scratch, command_line};

use crate::files::Folder;
use crate::{FLIGHT, scenario};

fn dumping(scratch: &Scratch, words: &str) -> Program {
    let program = scenario(words).current_dir(scratch.path());
    program.env("ANNOTATE_FLIGHT", "1")
}

#[test]
fn random_programs_match_the_model() {
    for seed in 200..216 {
        let (scratch, plan) = (Scratch::new(), Plan::new(seed));
        let file = ["app.json", "app.pftrace"][seed as usize % 2];
        let mut program = dumping(&scratch, &format!("model {seed} {file}"));
        for (variable, value) in plan.variables() {
            program = program.env(variable, value);
        }
        let printed = program.run().quiet().stdout;
        let tids = Vec::from_iter(printed.lines().map(|line| line.parse::<u32>().unwrap()));
        assert_traced(&plan, &Trace::read(scratch.join(file)), &tids, seed);
    }
}

#[test]
fn a_dump_says_what_was_overwritten() {
    let scratch = Scratch::new();
    let program = scenario("from-code 100000 -").current_dir(scratch.path());
    assert_eq!(program.run().quiet().stdout, "None [\"pool\"]\n");
    assert_eq!(scratch.names(), ["app.json"]);
    let trace = Trace::read(scratch.join("app.json"));
    assert!(trace.only("open").unfinished);
    let missing = 10_000 - trace.named("tick").count();
    let note = format!("{missing} overwritten events are left out");
    assert!(scratch.read("app.json").contains(&note), "{note}");
}

#[test]
#[ignore = "needs Perfetto: run scripts/real-tools"]
fn perfetto_loads_a_dump() {
    for file in ["app.json", "app.pftrace"] {
        let scratch = Scratch::new();
        let program = dumping(&scratch, &format!("dump 10000 {file}"));
        program.env("ANNOTATE_FLIGHT", "100k").run().quiet();
        let (path, loaded) = (
            scratch.join(file),
            Trace::load_in_perfetto(scratch.join(file)),
        );
        assert_eq!(loaded.counts(), Trace::read(path).counts());
        assert!(loaded.only("open").unfinished);
    }
}

#[test]
fn starting_from_code_gives_the_file_or_the_cause() {
    let (scratch, folder) = (Scratch::new(), Folder::new());
    let start = |size: &str, file: &str| {
        let program = scenario("from-code").args([size, file]);
        program.current_dir(scratch.path()).run().quiet().stdout
    };
    let path = folder.join("app.flight");
    let printed = start("1000000", path.to_str().unwrap());
    assert_eq!(printed, format!("Some({path:?}) [\"pool\"]\n"));
    for (size, file, cause) in [
        (
            "16",
            "-",
            "InvalidInput: a flight recorder takes from 100kB",
        ),
        (
            "1000000",
            "/proc/a.flight",
            "/proc/a.flight: it is not on tmpfs",
        ),
        ("1000000", "/dev/shm/%x", "after a percent sign"),
    ] {
        assert!(start(size, file).contains(cause), "{cause}");
    }
}

#[test]
fn a_dump_that_cannot_be_written_is_an_error_and_no_signal() {
    let scratch = Scratch::new();
    for (path, cause) in [
        ("/dev/full", "No space"),
        ("$HOME/app.json", "write %q{VAR}"),
    ] {
        let printed = dumping(&scratch, &format!("dump 10 {path}"))
            .run()
            .quiet()
            .stdout;
        assert!(
            printed.contains(path) && printed.contains(cause),
            "{printed}"
        );
    }
    let limited = Program::tool("sh").args(["-c", r#"ulimit -f 10; exec "$@""#, "sh"]);
    let limited = limited
        .args(command_line(FLIGHT))
        .args(["dump", "5000", "app.json"]);
    let limited = limited
        .env("ANNOTATE_FLIGHT", "1")
        .current_dir(scratch.path());
    assert!(limited.run().quiet().stdout.contains("too large"));
}

#[test]
fn values_as_people_type_them() {
    let backends = |variable, value| scenario("busy 0 1").env(variable, value).run();
    for value in ["1", "on", " TRUE\r", "64M", "\"64 MiB\"", "0.5GiB"] {
        let printed = backends("ANNOTATE_FLIGHT", value).quiet().stdout;
        assert_eq!(printed, "ready\n[\"pool\"]\n", "{value}");
    }
    for value in ["0", "off", ""] {
        assert_eq!(
            backends("ANNOTATE_FLIGHT", value).quiet().stdout,
            "ready\n[]\n"
        );
    }
    for (variable, value, cause) in [
        ("ANNOTATE_FLIGHT", "64", "as in 64M"),
        ("ANNOTATE_FLIGHT", "10k", "from 100kB to 16GiB"),
        ("ANNOTATE_FLIGHT", "1T", "from 100kB to 16GiB"),
        ("ANNOTATE_FLIGHT", "10s", "expected a size"),
        ("ANNOTATE_FLIGHT", "/dev/shm/a", "ANNOTATE_FLIGHT_FILE"),
        ("ANNOTATE_FLIGHT_FILE", "1", "expected a path"),
        ("ANNOTATE_FLIGHT_FILE", "a.json", "a format of its own"),
        ("ANNOTATE_FLIGHT_FILE", "%p/a.flight", "in the file's name"),
        ("ANNOTATE_ATTACH", "never", "expected 1"),
        ("ANNOTATE_RUN", "1", "only `annotate run`"),
    ] {
        let outcome = backends(variable, value).one_message(&[variable, cause]);
        assert_eq!(outcome.stdout, "ready\n[]\n", "{value}");
    }
    let off = Folder::new().flying(scenario("busy 0 1")).current_dir("/");
    assert_eq!(
        off.env("ANNOTATE_FLIGHT", "0").run().quiet().stdout,
        "ready\n[]\n"
    );
}
