//! Runs for the settings that keep a trace small, or lay it out.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, thread};

use annotate::{Domain, Recording, counter, mark, record, scope, start};

use crate::{Scenario, argument, sleep, ticks, wait_for_test};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("ticks", || ticks(argument(1))),
    ("across-domains", across_domains),
    ("short-and-long", short_and_long),
    ("open-until-killed", open_until_killed),
    ("busy-workers", busy_workers),
    ("busy-workers-then-wait", busy_workers_then_wait),
    ("capped-recording", capped_recording),
    ("ticks-then-exec", ticks_then_exec),
    ("gibibyte", gibibyte),
];

static IO: Domain = Domain::new("io");
static NET: Domain = Domain::new("net");

/// `send` outlives `read`, inside which it began.
fn across_domains() {
    scope!("step", domain = "model", category = "training");
    IO.push("read");
    NET.push("send");
    mark!("sent", domain = "io");
    IO.pop();
    sleep(1);
    NET.pop();
    start!("request", domain = "net", category = "remote").end();
}

/// The long ranges take 300 ms, and the others next to nothing.
fn short_and_long() {
    let request = start!("long request");
    scope!("long" => {
        scope!("short" => mark!("inside"));
        start!("short request").end();
        counter!("depth", 3);
        ticks(1000);
        sleep(300);
    });
    request.end();
}

/// It never flushes.
fn open_until_killed() {
    let _request = start!("request");
    scope!("serve");
    ticks(1000);
    println!("ready");
    wait_for_test();
}

/// Two threads each record the argument's number of rounds of four ranges, inside three that last.
fn busy_workers() {
    let work = || {
        let job = start!("job");
        scope!("worker", domain = "pool");
        for round in 0..argument::<u64>(1) {
            let text = "\u{1b}".repeat(round as usize % 300);
            let request = start!(format_args!("request {}{text}", round % 3));
            scope!("tick", payload = round, fields(text) => {
                record!(annotate::current(), reply = text);
                IO.push("read");
                NET.push("send");
                IO.pop();
                NET.pop();
                mark!("done");
                counter!("round", round);
            });
            annotate::name_thread(format_args!("worker {}", round / 100));
            request.end();
        }
        record!(job.id(), result = "x".repeat(4000));
    };
    scope!("main");
    thread::scope(|threads| {
        threads.spawn(work);
        threads.spawn(work);
    });
}

fn busy_workers_then_wait() {
    scope!("whole run");
    busy_workers();
    annotate::flush().unwrap();
    println!("ready");
    wait_for_test();
}

/// The arguments are a path and a maximum size. Prints the summary's calls, or the error.
fn capped_recording() {
    let builder = Recording::builder().path(argument::<String>(1));
    match builder.max_size(argument(2)).start() {
        Ok(recording) => {
            ticks(20_000);
            println!("{}", recording.finish().unwrap().rows()[0].calls());
        }
        Err(error) => println!("{:?}: {error}", error.kind()),
    }
}

fn ticks_then_exec() {
    ticks(5);
    annotate::flush().unwrap();
    let mut itself = Command::new(env::current_exe().unwrap());
    panic!("{}", itself.args(["ticks", "3"]).exec());
}

/// Writes the argument's number of mebibytes of JSON, and a little more.
fn gibibyte() {
    // Each mark repeats it, as 16 KiB of escapes.
    let domain = Domain::named(&"\u{1b}".repeat(2731));
    for _ in 0..argument::<u64>(1) * 64 {
        domain.mark("large");
    }
}
