//! Programs that hang. They print `ready`, and run until their input is closed.

use std::future::poll_fn;
use std::io::{self, BufRead, BufReader, Read};
use std::pin::pin;
use std::process::{Child, Command, Stdio};
use std::task::{Context, Poll, Waker};
use std::{env, thread};

use annotate::{annotate, scope};
use scenario::{Scenario, argument, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("stuck-job", job),
    ("stuck-rank", rank),
    ("download", download),
    ("slow-polls", slow_polls),
];

/// Returns at the input's end, or at a signal.
fn block() {
    let _ = io::stdin().read(&mut [0]);
}

fn start(words: &[&str], rank: Option<&str>) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(words).envs(rank.map(|rank| ("RANK", rank)));
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let output = BufReader::new(child.stdout.take().unwrap());
    assert_eq!(output.lines().next().unwrap().unwrap(), "ready");
    child
}

/// `stuck-job TICKS`: a helper that ends, and then three ranks. At a signal it has them unwind, as
/// Python's do.
fn job() {
    extern "C" fn interrupt(_: libc::c_int) {}
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: all zeroes is a `sigaction` that lets calls be interrupted.
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        action.sa_sigaction = interrupt as *const () as usize;
        // SAFETY: the handler does nothing.
        unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) };
    }
    start(&["download"], None).wait().unwrap();
    let ticks: String = argument(1);
    let ranks = ["0", "1", "2"].map(|rank| start(&["stuck-rank", rank, &ticks], Some(rank)));
    println!("ready");
    block();
    for mut rank in ranks {
        rank.wait().unwrap();
    }
}

#[annotate]
fn download() {
    println!("ready");
}

/// Rank 1 sticks between two steps, and the others wait for it in the next, so many ticks into it.
fn rank() {
    let wait = || {
        println!("ready");
        block();
    };
    let ticks = || (0..argument(2)).for_each(|_: u32| scope!("tick" => ()));
    if argument::<u8>(1) == 1 {
        scope!("step", payload = 3 => ticks());
        wait();
    } else {
        scope!("step", payload = 4);
        ticks();
        scope!("barrier" => wait());
    }
    scope!("clean up" => ());
}

/// One future that never ends, and stalls its thread in every poll.
fn slow_polls() {
    #[annotate(polls)]
    async fn relay() {
        poll_fn(|_| {
            sleep(50);
            Poll::Pending
        })
        .await
    }

    thread::spawn(|| {
        let (mut future, mut context) = (pin!(relay()), Context::from_waker(Waker::noop()));
        let _ = future.as_mut().poll(&mut context);
        println!("ready");
        while future.as_mut().poll(&mut context).is_pending() {}
    });
    block();
}
