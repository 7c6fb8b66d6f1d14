//! What `/proc` says of a thread, with no rights needed.

use std::fs;

pub(super) struct Status {
    pub(super) name: String,
    pub(super) is_blocked: bool,
    /// Its own id and its process's, in the namespace in which they run.
    pub(super) own_tid: u32,
    pub(super) own_pid: u32,
    /// How often it has left a core.
    pub(super) switches: u64,
}

impl Status {
    /// `None` once it has ended.
    pub(super) fn of(tid: u32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{tid}/task/{tid}/status")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let value = |key: &str| {
            text.lines()
                .find_map(|it| it.strip_prefix(key)?.strip_prefix(":\t"))
        };
        let number = |key: &str| {
            value(key)?
                .split_whitespace()
                .next_back()?
                .parse::<u64>()
                .ok()
        };
        let state = value("State")?
            .chars()
            .next()
            .filter(|it| !matches!(it, 'Z' | 'X'))?;
        Some(Self {
            name: value("Name")?.to_owned(),
            is_blocked: state != 'R',
            own_tid: number("NSpid").or(number("Pid"))? as u32,
            own_pid: number("NStgid").or(number("Tgid"))? as u32,
            switches: number("voluntary_ctxt_switches").unwrap_or(0)
                + number("nonvoluntary_ctxt_switches").unwrap_or(0),
        })
    }

    /// The first of a process's `tids` that lives, through which the process can be read.
    pub(super) fn of_first(tids: &[u32]) -> Option<(u32, Self)> {
        tids.iter().find_map(|&it| Some((it, Self::of(it)?)))
    }
}
