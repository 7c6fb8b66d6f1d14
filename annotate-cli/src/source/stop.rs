//! The moment at which a process was stopped or looked at, which none of its events tells.

/// A trace keeps it as a remark on the process, whose words never change.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stop {
    /// By the clock of the process's events.
    pub(crate) time: u64,
    pub(crate) cause: Cause,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cause {
    /// The signal of this name came, and ended the run. Events may follow, as the process unwinds.
    Signal(String),
    /// The process had ended before such a signal.
    Exit,
    /// Its pools were copied while it ran.
    Snapshot,
}

const OPENING: &str = "Stop: ";
const EXIT: &str = "exit";
const SNAPSHOT: &str = "snapshot";

impl Stop {
    pub(crate) fn remark(&self) -> String {
        let cause = match &self.cause {
            Cause::Signal(name) => name,
            Cause::Exit => EXIT,
            Cause::Snapshot => SNAPSHOT,
        };
        format!("{OPENING}{cause} at {} ns.", self.time)
    }

    /// From a text that may hold its remark.
    pub(super) fn find_in(text: &str) -> Option<Self> {
        let (remark, _) = text.split_once(OPENING)?.1.split_once(" ns.")?;
        let (cause, time) = remark.split_once(" at ")?;
        let cause = match cause {
            EXIT => Cause::Exit,
            SNAPSHOT => Cause::Snapshot,
            name => Cause::Signal(name.to_owned()),
        };
        let time = time.parse().ok()?;
        Some(Self { time, cause })
    }

    pub(crate) fn signal(&self) -> Option<&str> {
        match &self.cause {
            Cause::Signal(name) => Some(name),
            Cause::Exit | Cause::Snapshot => None,
        }
    }
}
