//! The host's side of attaching, and its return to idle.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use annotate_tests::trace::Trace;
use annotate_tests::{Build, Program, Running, Scratch, command_line, eventually};
use annotate_trace::pool::attach::{Availability, LEASE, Refusal, Word};
use annotate_trace::pool::{Losses, PoolError};

use crate::events::{Events, consecutive};
use crate::tool::Host;
use crate::{FLIGHT, go_on, scenario, start};

#[track_caller]
fn wait_until_idle(host: &Host) {
    eventually("idle", || host.is_idle().then_some(()));
}

#[track_caller]
fn assert_ends_well(running: Running) -> String {
    let outcome = running.wait().quiet();
    assert!(outcome.status.success(), "{outcome}");
    outcome.stdout
}

fn status(pid: u32, key: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key));
    line.unwrap().trim().to_owned()
}

fn kib(pid: u32, key: &str) -> u64 {
    status(pid, key).trim_end_matches(" kB").parse().unwrap()
}

/// Each thread's steps have no gap, and hold their two ranges. The attachment may cut its first and its last.
#[track_caller]
fn assert_whole_steps(events: &Events) {
    for tid in BTreeSet::from_iter(events.all.iter().map(|it| it.tid)) {
        let of_thread = events.all.iter().filter(|it| it.tid == tid);
        let named = |name| of_thread.clone().filter(move |it| it.name == name);
        let (steps, tasks) = (consecutive(named("step")), consecutive(named("task")));
        let nested = named("inner").filter(|it| it.depth == 1).count();
        let most = steps.clone().count() + 1;
        assert!(tasks.count() <= most && nested <= most, "in {steps:?}");
        let mut found = of_thread
            .map(|it| (&*it.name, it.depth, it.payload))
            .skip_while(|&it| it != ("step", 0, Some(steps.start + 1)));
        for number in (steps.start + 1..steps.end.saturating_sub(1)).map(Some) {
            let whole = [("step", 0, number), ("task", 1, number), ("inner", 1, None)];
            assert_eq!(Vec::from_iter(found.by_ref().take(3)), whole);
        }
    }
}

#[test]
fn a_tool_gets_ranges_and_leaves_the_host_as_it_was() {
    let running = start(scenario("busy 2 10"));
    let (pid, host) = (running.id(), Host::new(running.id()));
    let footprint = || {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        (status(pid, "Threads:"), status(pid, "SigCgt:"), descriptors)
    };
    wait_until_idle(&host);
    let before = footprint();

    let mut attachment = host.attach();
    assert_eq!(attachment.reader.process().pid, pid);
    attachment.wait_for(2000, "step");
    assert!(!host.is_idle());
    assert_eq!(footprint(), before);
    let (events, losses) = attachment.detach();
    assert_eq!(losses, Losses::default());
    assert_whole_steps(&events);

    wait_until_idle(&host);
    assert_eq!(footprint(), before);
    assert_eq!(assert_ends_well(running), "[]\n");
}

/// Every so often the tool just stops, as a killed one does.
fn attach_again_and_again(count: u32, stops_every: u32) {
    let running = start(scenario("busy 3 10"));
    let (pid, host) = (running.id(), Host::new(running.id()));
    let (resident, size) = (kib(pid, "RssAnon:"), kib(pid, "VmSize:"));
    for round in 1..=count {
        let mut attachment = host.try_attach(Host::new_request(2 << 20)).unwrap();
        attachment.wait_for(30, "step");
        if round % stops_every == 0 {
            attachment.heartbeat = None;
            wait_until_idle(&host);
            let closed = attachment
                .reader
                .follow(&attachment.pool, &mut attachment.events);
            assert!(matches!(closed, Err(PoolError::Closed | PoolError::Io(_))));
        } else if let (events, losses) = attachment.detach()
            && losses == Losses::default()
        {
            assert_whole_steps(&events);
        }
    }
    wait_until_idle(&host);
    assert!(kib(pid, "RssAnon:") < resident + 1024);
    // Each thread may still hold the addresses of one pool, and have an arena of `malloc`'s.
    assert!(kib(pid, "VmSize:") < size + 400 * 1024);
    assert_eq!(assert_ends_well(running), "[]\n");
}

#[test]
fn many_attachments_leave_nothing_behind() {
    attach_again_and_again(60, 60);
}

#[test]
#[ignore = "takes about a minute"]
fn a_thousand_attachments_leave_nothing_behind() {
    attach_again_and_again(1000, 100);
}

#[test]
fn a_second_tool_is_refused_and_cannot_end_the_first_ones_recording() {
    let running = start(scenario("busy 1 1"));
    let host = Host::new(running.id());
    let mut first = host.attach();
    let second = Host::new_request(1 << 20);
    assert_eq!(host.try_attach(second).err(), Some(Refusal::Busy));
    host.leave(second);
    let began = Instant::now();
    while began.elapsed() < LEASE + Duration::from_millis(500) {
        first.wait_for(5, "step");
    }
    assert_whole_steps(&first.detach().0);
    host.attach().wait_for(1, "step");
}

#[test]
fn another_tools_heartbeat_keeps_no_attachment_alive() {
    let running = start(scenario("busy 1 1"));
    let (host, other) = (Host::new(running.id()), Host::new_request(1 << 20));
    let began = Instant::now();
    drop(host.attach());
    eventually("idle", || {
        host.set(Word::Heartbeat, other.heartbeat(fastrand::u64(..)));
        host.is_idle().then_some(())
    });
    assert!(began.elapsed() >= LEASE);
}

#[test]
fn what_a_slow_tool_misses_is_counted() {
    let running = start(scenario("busy 1 1000"));
    let host = Host::new(running.id());
    let mut attachment = host.try_attach(Host::new_request(0)).unwrap();
    while attachment.reader.losses().overwritten < 20_000 {
        std::thread::sleep(Duration::from_millis(30));
        attachment.follow();
    }
    let (events, losses) = attachment.detach();
    let payloads = || events.named("step").map(|it| it.payload.unwrap());
    let first = payloads().min().unwrap();
    let steps = payloads().max().unwrap() + 1 - first;
    // Each step is three events. Those lost before the first that was read are counted too.
    let missing = 3 * steps - events.all.len() as u64;
    assert!((missing.saturating_sub(6)..=missing + 3 * first + 6).contains(&losses.overwritten));
    assert!(events.named("step").all(|it| it.depth == 0));
    assert!(events.named("inner").all(|it| it.depth <= 1));
}

#[test]
fn a_host_may_decline() {
    let running = start(scenario("busy 1 1").env("ANNOTATE_ATTACH", "0"));
    let (host, request) = (Host::new(running.id()), Host::new_request(0));
    assert_eq!(host.descriptor().availability(), Availability::Declined);
    assert_eq!(host.descriptor().get(Word::Door), 0);
    host.set(Word::Request, request.0);
    host.ring();
    wait_until_idle(&host);
    assert_eq!(host.descriptor().answer_to(request), None);
    assert_eq!(assert_ends_well(running), "[]\n");
}

#[test]
fn a_host_without_memory_refuses() {
    let limited = Program::tool("sh").args(["-c", r#"ulimit -v 4000000; exec "$@""#, "sh"]);
    let running = start(limited.args(command_line(FLIGHT)).args(["busy", "1", "1"]));
    let host = Host::new(running.id());
    let refused = host.try_attach(Host::new_request(8 << 30)).err();
    assert_eq!(refused, Some(Refusal::NoMemory));
    host.attach().wait_for(1, "step");
}

/// Attaches twice, waits for events of each name, and lets the program end.
#[track_caller]
fn assert_survives(program: Program, names: &[&str]) -> Events {
    let running = start(program);
    let host = Host::new(running.id());
    let [_, events] = [(); 2].map(|()| {
        let mut attachment = host.attach();
        names.iter().for_each(|name| attachment.wait_for(5, name));
        attachment.detach().0
    });
    assert_ends_well(running);
    events
}

#[test]
fn an_allocator_may_make_annotated_calls_under_its_lock() {
    assert_survives(scenario("locked-allocator"), &["refill"]);
}

#[test]
fn no_form_of_call_needs_the_allocator() {
    let names = [
        "Model::forward",
        "task",
        "mark",
        "level",
        "handle",
        "items",
        "push",
        "depth",
    ];
    let events = assert_survives(scenario("every-form-unallocated"), &names);
    let handle = events
        .named("handle")
        .find(|it| it.fields.len() == 3)
        .unwrap();
    assert_eq!(handle.fields[1..], ["user=ann", "status=200"]);
    assert_eq!(handle.thread, "a thread with a");
    assert_eq!(events.named("task").nth(1).unwrap().fields[0].len(), 4002);
}

#[test]
fn a_signal_handler_may_make_annotated_calls() {
    let running = start(scenario("signals"));
    let host = Host::new(running.id());
    let mut attachment = host.attach();
    attachment.wait_for(1000, "in the handler");
    let (events, _) = attachment.detach();
    assert_ends_well(running);
    assert!(events.all.iter().all(|it| it.depth <= 3));
    assert!(events.named("outer").all(|it| it.depth == 0));
}

#[test]
fn attaching_needs_few_system_calls() {
    assert_survives(scenario("sandboxed"), &["step"]);
}

#[test]
fn calls_that_have_no_site_hear_the_doorbell() {
    let events = assert_survives(scenario("domain-calls"), &["by hand"]);
    assert!(events.all.iter().all(|it| it.depth == 0));
}

#[test]
fn a_trace_goes_on_beside_a_tool_and_after_it() {
    let scratch = Scratch::new();
    let program = scenario("busy 1 1").env("ANNOTATE_TRACE", scratch.join("app.json"));
    let seen = consecutive(assert_survives(program, &["step"]).named("step"));
    let trace = Trace::read(scratch.join("app.json"));
    let steps = trace.named("step").count();
    assert!(steps as u64 >= seen.end);
    assert_eq!(trace.slices.len(), 3 * steps);
}

#[test]
fn a_forked_child_has_no_tool() {
    let mut running = start(scenario("fork-when-heard"));
    let host = Host::new(running.id());
    let mut attachment = host.attach();
    assert_eq!(running.read_line(), "ready");
    attachment.follow();
    let (events, _) = attachment.detach();
    assert_eq!(
        (events.unfinished(), events.named("child").count()),
        (vec!["parent"], 0)
    );
    assert_ends_well(running);
}

#[test]
fn a_plugin_can_be_unloaded_while_a_tool_is_attached() {
    let plugin = Build::package("recorder-plugin").cdylib();
    let mut running = start(scenario("plugin").arg(plugin));
    let host = Host::in_module(running.id(), "librecorder_plugin.so");
    host.attach().wait_for(200, "item");
    go_on(&mut running);
    assert_ends_well(running);
}

#[test]
fn unloading_waits_for_a_write_that_has_passed_the_door_but_not_for_ever() {
    let plugin = Build::package("recorder-plugin").cdylib();
    let mut running = start(scenario("plugin").arg(plugin));
    Host::in_module(running.id(), "librecorder_plugin.so").leave_a_flag_raised();
    let began = Instant::now();
    go_on(&mut running);
    assert_ends_well(running);
    assert!(began.elapsed() >= LEASE);
}

#[test]
fn a_stripped_static_program_can_be_attached_to() {
    let program = Build::package("static-program")
        .args(["--target", env!("TARGET_TRIPLE")])
        .env(
            "RUSTFLAGS",
            "-C target-feature=+crt-static -C strip=symbols",
        )
        .bin("static-program");
    let mut running = Program::new(program).arg("on").spawn();
    assert_eq!(running.read_line(), "");
    let host = Host::in_module(running.id(), "/static-program");
    host.attach().wait_for(5, "step");
}

#[test]
#[ignore = "needs `unshare`, and the right to make namespaces"]
fn a_host_in_another_pid_namespace_can_be_read() {
    let unshare = Program::tool("unshare").args(["--user", "--map-root-user", "--pid", "--fork"]);
    let program = unshare.args(command_line(FLIGHT)).args(["busy", "1", "1"]);
    let running = start(program.env("ANNOTATE_FLIGHT", "1"));
    let children = format!("/proc/{0}/task/{0}/children", running.id());
    let host = Host::new(
        fs::read_to_string(children)
            .unwrap()
            .trim()
            .parse()
            .unwrap(),
    );
    let mut attachment = host.attach();
    attachment.wait_for(5, "step");
    assert_eq!(attachment.reader.process().pid, 1);
    assert_whole_steps(&Events::snapshot(&host.flight_pool()).0);
}
