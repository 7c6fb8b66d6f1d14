//! Random programs of pushes, pops, guards, panics and switches, and what each should lead to.
//!
//! A [`Plan`] follows from its seed. The program `model SEED` performs it, with one thread running
//! at a time, checks what each call returns, and prints the system's id of each of the plan's
//! threads, one a line. A test runs that program with [`Plan::variables`] and a backend, and
//! compares what the backend saw with [`Plan::expected`].

mod interpreter;
mod oracle;
mod plan;
mod traced;

use std::collections::BTreeMap;

pub use plan::Plan;
pub use traced::assert_traced;

/// The domains of every plan.
pub const DOMAINS: [&str; 3] = ["default", "a", "b"];

/// What the recorder alone should know of a range or a mark.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// Its parent, where the trace must state that: the step that made the parent, or none.
    pub parent: Option<Option<usize>>,
    /// Its fields as it ends. Each holds the step that gave it.
    pub fields: BTreeMap<String, usize>,
}

/// One thing that a backend should be told.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The calling thread. Threads are numbered from 0 as they start.
    pub thread: usize,
    /// What it is told.
    pub notice: Notice,
}

/// What a [`Call`] says.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// A push/pop range begins.
    Push(Heard),
    /// A push/pop range ends. When a thread ends, the order between its domains is free.
    Pop(Heard),
    /// A start/end range begins.
    Start(Heard),
    /// A start/end range ends.
    End(Heard),
    /// An instant.
    Mark(Heard),
    /// The process pauses.
    Pause,
    /// The process resumes.
    Resume,
}

/// A range or a mark that is heard.
#[derive(Clone, Debug, PartialEq)]
pub struct Heard {
    /// The step that made it, which is also its payload.
    pub step: usize,
    /// Its name.
    pub name: String,
    /// Its domain.
    pub domain: &'static str,
    /// How many heard ranges are open around it on its stack. 0 for a start/end range.
    pub depth: usize,
    /// The address of its Ascend stream, which points to nothing.
    pub stream: Option<usize>,
}
