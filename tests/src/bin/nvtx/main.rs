//! Runs the scenario that its argument names, for the NVTX tests.

mod fields;
mod tour;

use std::sync::Barrier;
use std::thread;

use annotate::{Domain, annotate, counter, mark, scope};
use annotate_tests::on_thread;

static IO: Domain = Domain::new("io");

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("tour") => tour::tour(),
        Some("brief") => brief(),
        Some("late-tool") => late_tool(),
        Some("steps") => steps(),
        Some("fork") => fork(),
        Some("thread-end") => thread_end(),
        Some("pause") => pause(),
        Some("fields") => fields::every_type(),
        Some("longest-fields") => fields::longest(),
        Some("brief-fields") => fields::brief(),
        Some("fork-fields") => fields::fork(),
        other => panic!("no scenario {other:?}"),
    }
}

fn brief() {
    scope!("outer", category = "stage", color = "#010203");
    scope!("read", domain = "io", category = "disk", color = "#040506");
    annotate::start!("request", color = "#070809").end();
    mark!("hit", color = "#0A0B0C");
    counter!("queue", 3);
    println!("{:?}", annotate::backends());
}

/// Names the tool in its second argument at run time, as a profiler inside the process does.
fn late_tool() {
    let tool = std::env::args_os().nth(2).unwrap();
    // SAFETY: the process has one thread.
    unsafe { std::env::set_var("NVTX_INJECTION64_PATH", tool) };
    brief();
}

/// Thirty steps, in each of which two threads that outlive it do some work.
fn steps() {
    const STEPS: u32 = 30;
    let barrier = Barrier::new(3);
    let help = || {
        for number in 0..STEPS {
            barrier.wait();
            work(number);
            barrier.wait();
        }
    };
    thread::scope(|threads| {
        for name in ["left", "right"] {
            let builder = thread::Builder::new().name(name.to_owned());
            builder.spawn_scoped(threads, help).unwrap();
        }
        for number in 0..STEPS {
            step(number, &barrier);
            mark!("between", payload = number);
        }
    });
}

#[annotate(domain = "train", payload = number)]
fn step(number: u32, barrier: &Barrier) {
    barrier.wait();
    work(number);
    barrier.wait();
}

#[annotate(domain = "io", category = "disk", payload = number)]
fn work(number: u32) {
    counter!("done", number, domain = "io");
}

/// The child makes its handles in another order than the parent did, so old ones would be wrong.
fn fork() {
    let mut open = Some(IO.scope("across the fork"));
    work(1);
    scenario::in_child(|| {
        scope!("new", domain = "child" => work(2));
        drop(open.take());
    });
    work(3);
}

fn thread_end() {
    struct Cache;

    #[annotate(domain = "io")]
    impl Drop for Cache {
        fn drop(&mut self) {
            mark!("flushed", domain = "io");
        }
    }

    thread_local!(static CACHE: Cache = const { Cache });

    on_thread("forgetful", || {
        IO.push("left open");
        annotate::push("also left open");
    });
    // Destructors run newest first, so this one runs after any that the first range adds.
    on_thread("caching", || CACHE.with(|_| scope!("fill" => ())));
    on_thread("silent", || CACHE.with(|_| ()));
    mark!("all ended");
}

fn pause() {
    annotate::pause();
    mark!("unheard");
    let _capture = annotate::capture();
    scope!("captured");
}
