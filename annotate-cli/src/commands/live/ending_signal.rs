//! Which signal ended a run, and when it came.

use std::ffi::c_int;
use std::time::{Duration, Instant, SystemTime};

use super::signals::ENDING;
use crate::source::{Cause, Stop};

/// A command that runs on for longer has survived the signal. `torchrun` gives its ranks 30 s.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(60);

pub(super) struct EndingSignal {
    /// Both clocks, read together. Events go by the monotonic one, even across a suspend.
    began: (Instant, SystemTime),
    /// No signal that has yet to be taken came earlier.
    quiet_until: Instant,
    /// The recent ones, oldest first.
    signals: Vec<(c_int, Instant)>,
}

impl EndingSignal {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            began: (now, SystemTime::now()),
            quiet_until: now,
            signals: Vec::new(),
        }
    }

    /// After a wait that no signal has cut short.
    pub(super) fn note_quiet_until(&mut self, time: Instant) {
        self.quiet_until = time;
    }

    /// Ctrl-C reaches the command as it reaches us, and Python may have unwound by the time that we
    /// take it. So a signal counts from the last moment at which it is known not to have come.
    pub(super) fn note(&mut self, number: c_int) {
        if !ENDING.contains(&number) {
            return;
        }
        let time = self.quiet_until;
        // A service reloads on SIGHUP, so that one counts only as the last.
        (self.signals).retain(|&(old, at)| old != libc::SIGHUP && time - at < LONGEST_SHUTDOWN);
        self.signals.push((number, time));
    }

    /// To be called once the command has ended, with the signal of which it died, if any.
    pub(super) fn stop(&self, death: Option<c_int>) -> Option<Stop> {
        let is_recent = |(_, at): &&(c_int, Instant)| self.quiet_until - *at < LONGEST_SHUTDOWN;
        let fatal = self.signals.last().filter(|it| Some(it.0) == death);
        let &(number, at) = self.signals.iter().find(is_recent).or(fatal)?;
        let wall = self.began.1 + (at - self.began.0);
        Some(Stop {
            time: wall.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos() as u64,
            cause: Cause::Signal(name_of(number).to_owned()),
        })
    }
}

fn name_of(number: c_int) -> &'static str {
    match number {
        libc::SIGHUP => "SIGHUP",
        libc::SIGINT => "SIGINT",
        libc::SIGQUIT => "SIGQUIT",
        _ => "SIGTERM",
    }
}

#[cfg(test)]
mod tests {
    use libc::{SIGHUP, SIGINT, SIGTERM};

    use super::{Duration, EndingSignal};

    #[test]
    fn it_is_the_first_signal_that_the_command_did_not_survive() {
        for (signals, end, death, expected) in [
            (&[(SIGINT, 5), (SIGTERM, 9)][..], 10, None, Some("SIGINT")),
            (&[(SIGINT, 5), (SIGTERM, 99)], 100, None, Some("SIGTERM")),
            (&[(SIGHUP, 5), (SIGINT, 9)], 10, None, Some("SIGINT")),
            (&[(SIGHUP, 5)], 6, Some(SIGHUP), Some("SIGHUP")),
            (&[(SIGHUP, 5)], 500, None, None),
            (&[(SIGINT, 5)], 500, Some(SIGINT), Some("SIGINT")),
        ] {
            let mut ending = EndingSignal::new();
            let began = ending.began.0;
            for &(number, second) in signals {
                ending.note_quiet_until(began + Duration::from_secs(second));
                ending.note(number);
            }
            ending.note_quiet_until(began + Duration::from_secs(end));
            let stop = ending.stop(death);
            assert_eq!(stop.as_ref().and_then(|it| it.signal()), expected);
        }
    }
}
