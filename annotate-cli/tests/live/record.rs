//! What `annotate record` keeps, and when it ends.

use annotate_tests::trace::{Ending, Trace};
use annotate_tests::{Program, sleep, wait_until};

use crate::folder::{Folder, select};
use crate::host::{ANNOTATE, Host, assert_has, send, watched};

const SECOND: i64 = 1_000_000_000;

#[test]
fn every_call_is_in_the_trace_with_its_fields() {
    let (folder, host) = (Folder::new(), Host::start(watched("serve")));
    let pid = host.pid();
    let outcome = folder.run(&format!(
        "record -p {pid} -d 1s --lanes thread -o %p.json.gz"
    ));
    assert_has(&outcome.stdout, &["handle", "lookup"]);
    let trace = Trace::read(folder.join(format!("{pid}.json.gz")));
    assert_eq!(trace.processes[&pid], "watched");
    let ids = Vec::from_iter(trace.named("handle").map(|it| it.integer("id")));
    assert!(
        ids.len() > 10 && ids.windows(2).all(|pair| pair[1] == pair[0] + 1),
        "{ids:?}"
    );
    assert!(trace.named("lookup").skip(1).all(|it| it.depth == 1));
    assert!(trace.slices[trace.slices.len() - 1].start - trace.slices[0].start < 2 * SECOND);
}

#[test]
fn a_flight_recorder_gives_only_what_came_after_the_start() {
    let program = watched("paced 20000 1e9").env("ANNOTATE_FLIGHT", "300k");
    let (folder, mut host) = (Folder::new(), Host::start(program));
    host.say("go");
    host.0.read_line();
    let outcome = folder.run(&format!("record -d 200ms --format csv -p {}", host.pid()));
    assert_eq!(
        select(&outcome.one_message(&["recording"]).stdout, "name"),
        [""; 0]
    );
}

#[test]
fn what_a_small_pool_loses_is_counted() {
    let (folder, mut host) = (Folder::new(), Host::start(watched("paced 50000 1e9")));
    let tool = host.attach(&folder, "record --pool-size 100k --format csv");
    sleep(300);
    send(tool.id(), libc::SIGSTOP);
    host.say("go");
    host.0.read_line();
    send(tool.id(), libc::SIGCONT);
    tool.signal(libc::SIGINT);
    let outcome = tool.wait();
    let kept: u64 = select(&outcome.stdout, "calls")[0].parse().unwrap();
    let (before, _) = outcome
        .stderr
        .split_once(" overwritten events")
        .expect("a note");
    let lost: u64 = before.rsplit(' ').next().unwrap().parse().unwrap();
    // The host's marks may be among the lost.
    assert!(
        kept < 10_000 && (50_000..50_200).contains(&(kept + lost)),
        "{outcome}"
    );
}

#[test]
fn a_script_can_end_a_recording_that_it_has_put_in_the_background() {
    let mut host = Host::start(watched("serve"));
    let script = format!(
        "\"$0\" record -p {} & read line; kill -INT $!; wait $!",
        host.pid()
    );
    let shell = Program::tool("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_annotate")])
        .spawn();
    wait_until("the host is heard", || host.is_heard());
    sleep(300);
    assert_has(&shell.wait().stdout, &["handle"]);
}

#[test]
fn the_end_of_the_process_ends_the_recording() {
    let (folder, mut host) = (Folder::new(), Host::start(watched("serve")));
    let tool = host.attach(&folder, "record -o out.pftrace");
    sleep(500);
    host.end();
    let outcome = tool.wait();
    assert!(outcome.status.success(), "{outcome}");
    assert_has(&outcome.stderr, &["has ended", "between the last read and"]);
    assert!(
        Trace::read(folder.join("out.pftrace"))
            .named("handle")
            .count()
            > 5
    );
}

#[test]
fn when_keeps_two_seconds_either_side_of_the_first_slow_call() {
    let (folder, mut host) = (Folder::new(), Host::start(watched("serve")));
    let tool = host.attach(&folder, "record --when handle>1s -o out.pftrace");
    sleep(4500);
    host.say("1500");
    let outcome = tool.wait();
    assert!(outcome.status.success(), "{outcome}");
    let trace = Trace::read(folder.join("out.pftrace"));
    let slow = trace
        .named("handle")
        .max_by_key(|it| it.duration())
        .unwrap();
    assert!(slow.duration() >= 3 * SECOND / 2);
    let last = trace.slices.iter().filter_map(|it| it.end).max().unwrap();
    for margin in [slow.start - trace.slices[0].start, last - slow.end.unwrap()] {
        assert!((3 * SECOND / 2..=2 * SECOND).contains(&margin), "{margin}");
    }
    let ids = Vec::from_iter(trace.named("handle").map(|it| it.integer("id")));
    assert!(ids.windows(2).all(|pair| pair[1] == pair[0] + 1), "{ids:?}");
    assert_has(&trace.left_out.concat(), &["more than 2 s away"]);
}

#[test]
fn a_when_that_does_not_trip_writes_nothing_and_says_what_it_saw() {
    let (folder, host) = (
        Folder::with("out.json", "older"),
        Host::start(watched("serve")),
    );
    for (condition, seen) in [
        ("handle>1m", "the longest of"),
        ("hadnle>1us", "names are \"handle\""),
    ] {
        let words = format!(
            "record -d 700ms --when {condition} -o out.json -p {}",
            host.pid()
        );
        let outcome = folder.command(&words).run_unchecked();
        assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(1), ""));
        assert_has(&outcome.stderr, &["nothing is written", seen]);
    }
    assert_eq!(
        (folder.names().len(), &*folder.read("out.json")),
        (1, "older")
    );
}

#[test]
fn a_call_that_never_returns_trips_when_and_only_its_window_is_kept() {
    let (folder, mut host) = (Folder::new(), Host::start(watched("serve")));
    let tool = host.attach(&folder, "record --when lookup>500ms -o out.json");
    host.say("600000");
    let outcome = tool.wait();
    assert!(outcome.status.success(), "{outcome}");
    assert_has(&outcome.stderr, &["lookup has been open for"]);
    assert_eq!(
        folder.rows("stacks out.json", "name").last().unwrap(),
        "lookup"
    );
}

#[test]
fn a_recording_is_as_long_as_was_asked_however_far_the_tool_is_behind() {
    let (folder, host) = (Folder::new(), Host::start(watched("requests")));
    folder.run(&format!("record -d 300ms -p {} -o out.pftrace", host.pid()));
    let (mut first, mut last) = (i64::MAX, 0);
    Trace::stream(folder.join("out.pftrace"), Ending::Complete, |_, slice| {
        (first, last) = (first.min(slice.start), last.max(slice.end.unwrap()));
    });
    assert!(
        (1..=3 * SECOND / 10).contains(&(last - first)),
        "{}",
        last - first
    );
}

#[test]
fn ranges_whose_ends_are_lost_get_no_length() {
    let (folder, mut host) = (Folder::new(), Host::start(watched("requests")));
    let tool = host.attach(&folder, "record --pool-size 100k --format csv");
    for _ in 0..5 {
        sleep(100);
        send(tool.id(), libc::SIGSTOP);
        sleep(200);
        send(tool.id(), libc::SIGCONT);
    }
    host.say("exit");
    let longest: u64 = host.0.read_line().parse().unwrap();
    let outcome = tool.wait();
    assert_has(&outcome.stderr, &["ranges whose ends were lost"]);
    let rows = select(&outcome.stdout, "name,p50_ns,max_ns");
    let row = rows
        .iter()
        .find_map(|it| it.strip_prefix("request|"))
        .unwrap();
    let [median, max] = [0, 1].map(|at| row.split('|').nth(at).unwrap().parse::<u64>().unwrap());
    // The program's own clock and the recording's may differ by a little.
    assert!(
        median >= 1_900_000 && max <= longest + longest / 100,
        "{longest}: {outcome}"
    );
}

#[test]
fn a_condition_that_is_not_met_tells_of_the_events_that_it_has_missed() {
    let (folder, mut host) = (Folder::new(), Host::start(watched("requests")));
    let tool = host.attach(&folder, "record --pool-size 100k --when request>1000s");
    sleep(100);
    send(tool.id(), libc::SIGSTOP);
    sleep(300);
    send(tool.id(), libc::SIGCONT);
    sleep(100);
    send(tool.id(), libc::SIGINT);
    let outcome = tool.wait();
    assert_eq!(outcome.status.code(), Some(1));
    assert_has(&outcome.stderr, &["overwritten", "may be among them"]);
}

#[test]
fn a_wait_for_a_call_ends_once_no_event_can_be_kept() {
    let (folder, host) = (Folder::new(), Host::start(watched("requests")));
    let script = r#"ulimit -f 100; exec "$0" record --when 'request>1000s' -p $1"#;
    let shell = Program::tool("sh").args(["-c", script, ANNOTATE, &host.pid().to_string()]);
    let outcome = shell.current_dir(folder.path()).run_unchecked();
    assert_eq!(outcome.status.code(), Some(2), "{outcome}");
    assert_has(&outcome.stderr, &["could take no more", "TMPDIR"]);
}
