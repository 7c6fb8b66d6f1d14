//! A job whose processes take turns, so that what each hears of `ANNOTATE_CAPTURE` is certain.

use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::{env, io};

use annotate::{Domain, scope};
use scenario::{Scenario, argument, fork};

pub(crate) const SCENARIOS: &[Scenario] = &[("job", job), ("rank", rank), ("worker", worker)];

const STEPS: u8 = 6;
const STOP: u8 = u8::MAX;

/// Another process, which does its work for each number that it is sent.
struct Peer(UnixStream);

impl Peer {
    fn forked(work: impl Fn(u8)) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        if fork().is_none() {
            serve(theirs, work);
            // SAFETY: it only ends the process.
            unsafe { libc::_exit(0) };
        }
        Self(ours)
    }

    /// A shell stands between, as wrappers often do.
    #[expect(clippy::zombie_processes, reason = "`drop` waits for its end")]
    fn spawned(scenario: &str, rank: u8) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", r#""$0" "$@"; :"#])
            .arg(env::current_exe().unwrap());
        shell
            .args([scenario, &rank.to_string()])
            .stdin(OwnedFd::from(theirs));
        shell.spawn().unwrap();
        Self(ours)
    }

    fn ask(&self, number: u8) {
        (&self.0).write_all(&[number]).unwrap();
        (&self.0).read_exact(&mut [0]).unwrap();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.0.write_all(&[STOP]).unwrap();
        self.0.read_to_end(&mut Vec::new()).unwrap();
    }
}

fn serve(mut asker: UnixStream, mut work: impl FnMut(u8)) {
    let mut number = [0];
    while asker.read_exact(&mut number).is_ok() && number != [STOP] {
        work(number[0]);
        asker.write_all(&number).unwrap();
    }
}

fn input() -> UnixStream {
    io::stdin().as_fd().try_clone_to_owned().unwrap().into()
}

/// Rank 1 makes its first step, and waits until rank 0 has made all. After each turn it is asked for
/// work outside any step, and the job's own process has a range.
fn job() {
    let ranks = [0, 1].map(|rank| Peer::spawned("rank", rank));
    for turn in 0..2 * STEPS {
        match turn {
            0 | 2..7 => ranks[0].ask(turn.saturating_sub(1)),
            1 => ranks[1].ask(0),
            _ => ranks[1].ask(turn - STEPS),
        }
        ranks[1].ask(STEPS);
        scope!("job", payload = turn => ());
    }
}

/// It forks one worker before its first step, and another in its third. Outside its steps it asks
/// them for work too, with the number [`STEPS`].
fn rank() {
    let rank: u8 = argument(1);
    let work = |kind| move |step: u8| scope!(format_args!("{kind} {rank}"), payload = step => ());
    let mut workers = vec![Peer::forked(work("early")), Peer::spawned("worker", rank)];
    serve(input(), |step| {
        if step < STEPS {
            scope!("step", payload = step);
            workers.extend((step == 2).then(|| Peer::forked(work("late"))));
            workers.iter().for_each(|worker| worker.ask(step));
        } else {
            scope!("between" => workers.iter().for_each(|worker| worker.ask(step)));
        }
    });
}

/// Its calls have no site.
fn worker() {
    let name = format!("spawned {}", argument::<u8>(1));
    serve(input(), |step| {
        drop(Domain::named("data").scope(annotate::Event::new(&*name).payload(step)));
    });
}
