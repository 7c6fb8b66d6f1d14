//! Finding where a job hangs: `stacks` while it runs and after a signal, and `record --when`.

use annotate_tests::{Program, sleep};

use crate::folder::{FORMATS, Folder};
use crate::host::{Host, WATCHED, assert_has, child_of, launcher, send, text, watched};

const MILLISECOND: u64 = 1_000_000;

/// What `stuck-job` has open, and that its silent rank comes first.
#[track_caller]
fn assert_stuck_job(folder: &Folder, source: &str, moment: &str) {
    let answer = folder.json(&format!("stacks {source}"));
    assert_has(answer["headline"].as_str().unwrap(), &[moment]);
    let mut rows = folder.rows(&format!("stacks {source}"), "rank,name,payload");
    rows.sort();
    assert_eq!(rows, ["0|barrier|", "0|step|4", "2|barrier|", "2|step|4"]);
    let first = &answer["groups"][0]["members"][0];
    assert_eq!((&first["rank"], &first["payload"]), (&1.into(), &3.into()));
    let silent = &answer["silent"][0];
    assert_eq!(
        (&silent["rank"], &silent["last"]),
        (&1.into(), &"step".into())
    );
    let length = silent["silent_ns"].as_u64().unwrap() / MILLISECOND;
    assert!((200..600_000).contains(&length), "{answer}");
}

fn job_under_run(folder: &Folder, flags: &str, ticks: &str) -> Host {
    let command = [
        "env",
        "--default-signal",
        text(&WATCHED),
        "stuck-job",
        ticks,
    ];
    let host = Host::start(launcher(folder, flags).args(command));
    sleep(500);
    host
}

#[test]
fn a_job_under_run_is_read_through_its_launcher_or_itself_and_loses_nothing() {
    let folder = Folder::new();
    let host = job_under_run(&folder, "-o out.pftrace --pool-size 100k", "20000");
    for pid in [host.pid(), child_of(host.pid())] {
        assert_stuck_job(&folder, &format!("-p {pid}"), "Open now");
        assert_stuck_job(&folder, &format!("-p {pid},{}", host.pid()), "Open now");
    }
    let advice = format!(
        "To see where, use `annotate stacks -p {}`",
        child_of(host.pid())
    );
    let top = format!("top -d 100ms -p {}", child_of(host.pid()));
    folder.refuses(&top, &["since we asked", &advice]);
    let child = format!("give the id of one: watched {}", child_of(host.pid()));
    folder.refuses(&format!("top -p {}", host.pid()), &[&child]);
    assert!(host.0.wait().status.success());
    assert!((folder.rows("report out.pftrace", "name,calls")).contains(&"tick|60000".to_owned()));
}

#[test]
fn flight_recorders_of_descendants_are_read_and_their_moment_survives_convert() {
    let folder = Folder::new();
    let host = Host::start(watched("stuck-job 10").env("ANNOTATE_FLIGHT", "1M"));
    sleep(300);
    assert_stuck_job(&folder, &format!("-p {}", host.pid()), "Open now");
    for suffix in FORMATS {
        folder.run(&format!("convert -p {} -o out.{suffix}", host.pid()));
        assert_stuck_job(&folder, &format!("out.{suffix}"), "Open ");
    }
    host.end();
}

#[test]
fn a_descendant_with_no_flight_recorder_is_named() {
    let script = r#"exec 3<&0; "$0" hang <&3 & ANNOTATE_FLIGHT=1M "$0" hang; wait"#;
    let mut host = Host::start(Program::tool("sh").args(["-c", script, text(&WATCHED)]));
    assert_eq!(host.0.read_line(), "ready");
    let outcome = Folder::new().run(&format!("stacks -p {}", host.pid()));
    assert_has(
        &outcome.stderr,
        &["processes with no flight recorder", "(watched "],
    );
    assert_has(&outcome.stdout, &["4 threads in 2 distinct stacks"]);
    host.end();
}

#[test]
fn a_run_that_a_signal_has_ended_is_shown_as_it_was_before_it_unwound() {
    for (suffix, signal, name) in [
        ("pftrace", libc::SIGINT, "when SIGINT came"),
        ("json", libc::SIGTERM, "when SIGTERM came"),
    ] {
        let (folder, out) = (Folder::new(), format!("out.{suffix}"));
        let host = job_under_run(&folder, &format!("-o {out}"), "10");
        send(host.pid(), signal);
        annotate_tests::wait_until("the trace is there", || folder.join(&out).exists());
        host.0.wait();
        assert_stuck_job(&folder, &out, name);
        let ended = &folder.json(&format!("stacks {out}"))["groups"][2];
        assert_eq!(
            (&ended["ranges"][0]["name"], &ended["ended"]),
            (&"download".into(), &true.into())
        );
        folder.run(&format!("convert {out} -o copy.pftrace"));
        assert_stuck_job(&folder, "copy.pftrace", name);
        // The rest of the trace is whole, and the signal is no note of other answers.
        assert_eq!(
            folder.rows(&format!("stacks {out} --to 1h"), "name"),
            [""; 0]
        );
        assert_has(&folder.answer(&format!("report {out}")), &["clean up"]);
        folder.run(&format!("convert {out} --to 100ms -o start.pftrace"));
        assert!(!folder.run("stacks start.pftrace").stdout.contains("SIG"));
    }
}

#[test]
fn when_fires_on_a_call_that_hung_before_the_tool_came() {
    let folder = Folder::new();
    let mut host = Host::start(watched("serve").env("ANNOTATE_FLIGHT", "1M"));
    host.say("700");
    sleep(1500);
    let words = format!("record -d 300ms -o out.json -p {} --when", host.pid());
    // One that is over is in the flight recorder too, and does not count.
    let unmet = folder
        .command(&format!("{words} lookup>600ms"))
        .run_unchecked();
    assert_eq!(unmet.status.code(), Some(1), "{unmet}");
    host.say("600000");
    sleep(1000);
    let outcome = folder.run(&format!("{words} lookup>600ms"));
    assert_has(&outcome.stderr, &["lookup has been open for"]);
    assert_eq!(folder.rows("stacks out.json", "name"), ["handle", "lookup"]);
    let length: u64 = folder.rows("stacks out.json", "duration_ns")[1]
        .parse()
        .unwrap();
    assert!(length > 2900 * MILLISECOND, "{length}");
    let plain = folder.run(&format!("record -d 100ms -p {}", host.pid()));
    assert_has(&plain.stderr, &["2 ranges that were already open"]);
}

#[test]
fn when_takes_the_names_of_polls_and_polls_stand_in_for_an_unseen_future() {
    for name in ["relay (poll)", "rel* (poll)", "relay"] {
        let (folder, host) = (Folder::new(), Host::start(watched("slow-polls")));
        let record = folder.command(&format!("record -d 60s -p {} --when", host.pid()));
        let outcome = record.arg(format!("{name}>20ms")).run();
        assert_has(
            &outcome.stderr,
            &["annotate: relay (poll) ", "recording 2 s more"],
        );
    }
}

#[test]
fn an_attached_tool_says_that_it_cannot_see_earlier_calls() {
    for words in ["top -d 500ms", "record -d 500ms"] {
        for (flight, is_noted) in [("0", true), ("1M", false)] {
            let host = Host::start(watched("serve").env("ANNOTATE_FLIGHT", flight));
            let notes = Folder::new()
                .run(&format!("{words} -p {}", host.pid()))
                .stderr;
            assert_eq!(
                notes.contains("began before the attach"),
                is_noted,
                "{notes}"
            );
        }
    }
}
