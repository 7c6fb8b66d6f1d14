//! The processes that are sampled: their threads and their code, kept up to date by perf's records or else from `/proc`.

use std::collections::hash_map::Entry;
use std::mem;

use foldhash::HashMap;

use super::address_space::{AddressSpace, Unwinding};
use super::raw_stacks::{Place, RawStacks};
use super::records::{Record, What};
use super::sampled::{Sampled, SampledProcess};
use super::task::{Status, threads_of};
use super::timeline::{Phase, Store, Timeline};
use super::{blocked, now};
use crate::source::live::descendants;
use crate::source::live::target::monotonic_offset;
use crate::source::pools::Spool;

/// Without perf, `/proc` is searched for new processes, threads and code after so many nanoseconds.
const SEARCH_INTERVAL: u64 = 50_000_000;
/// With perf, a look at blocked threads ends after so many, for its rings fill meanwhile.
const LONGEST_LOOK: u64 = 2_000_000;

pub(super) struct Family {
    root: u32,
    has_perf: bool,
    /// By the ids that they have here.
    living: HashMap<u32, Process>,
    ended: Vec<SampledProcess>,
    unwinding: Unwinding,
    store: Store,
    /// All that has happened before this time is known.
    known_to: u64,
    /// When `/proc` must next be searched. With perf that is only at an attach, and after a loss.
    next_search: u64,
    lost_records: u64,
    /// A process whose blocked threads we may not look at.
    refused_by: Option<u32>,
}

struct Process {
    /// With its threads that have ended.
    past: SampledProcess,
    space: AddressSpace,
    threads: HashMap<u32, Thread>,
}

#[derive(Default)]
struct Thread {
    timeline: Timeline,
    /// Without perf: its switches as of the last look.
    switches: u64,
}

impl Family {
    /// `is_from_exec` is `None` without perf. With `true`, perf tells all of the processes from their start.
    pub(super) fn new(root: u32, is_from_exec: Option<bool>, spool: Spool) -> Self {
        let mut family = Self {
            root,
            has_perf: is_from_exec.is_some(),
            living: HashMap::default(),
            ended: Vec::new(),
            unwinding: Unwinding::default(),
            store: Store {
                stacks: RawStacks::default(),
                spool,
                refused: 0,
            },
            known_to: 0,
            next_search: u64::MAX,
            lost_records: 0,
            refused_by: None,
        };
        if is_from_exec != Some(true) {
            family.search();
        }
        family
    }

    pub(super) fn take(&mut self, record: Record<'_>) {
        let Record {
            pid,
            tid,
            time,
            core,
            what,
            ..
        } = record;
        if let What::Lost(count) = what {
            (self.lost_records, self.next_search) = (self.lost_records + count, 0);
            let threads = self
                .living
                .values_mut()
                .flat_map(|it| it.threads.values_mut());
            return threads.for_each(|it| it.timeline.jump_to(Phase::Unknown, time));
        }
        // A thread leaves its core once more after its exit.
        let is_known = self
            .living
            .get(&pid)
            .is_some_and(|it| it.threads.contains_key(&tid));
        if !is_known && matches!(what, What::SwitchIn | What::SwitchOut { .. } | What::Exit) {
            return;
        }
        let process = self
            .living
            .entry(pid)
            .or_insert_with(|| Process::new(pid, tid, time));
        let (timeline, store) = (
            &mut thread_in(&mut process.threads, tid).timeline,
            &mut self.store,
        );
        // A record is written as its thread runs.
        if what.is_by_running_thread() && timeline.phase() != Phase::Running(core) {
            timeline.jump_to(Phase::Running(core), time);
        }
        match what {
            What::Sample(registers, stack) => {
                let places = registers.map(|registers| {
                    let mut read = |address: u64| {
                        let at =
                            usize::try_from(address.wrapping_sub(registers.stack)).or(Err(()))?;
                        Ok(u64::from_ne_bytes(
                            *stack.get(at..).and_then(<[u8]>::first_chunk).ok_or(())?,
                        ))
                    };
                    process
                        .space
                        .unwind(registers, &mut read, &mut self.unwinding)
                });
                timeline.sample(
                    time,
                    core,
                    places.as_deref().unwrap_or(&[Place::UNKNOWN_CODE]),
                    store,
                );
            }
            What::SwitchIn => timeline.enter(Phase::Running(core), time, store),
            What::SwitchOut { is_preempted: true } => timeline.enter(Phase::Preempted, time, store),
            What::SwitchOut { .. } => timeline.enter(Phase::Blocked, time, store),
            What::Map(code) => process.space.load(&code, tid, &mut self.unwinding),
            What::Rename { tid, name, is_exec } => {
                if is_exec {
                    (process.space, process.past.title) = (AddressSpace::default(), name.clone());
                }
                thread_in(&mut process.threads, tid).timeline.samples.name = name;
            }
            What::Start {
                pid: new_pid,
                tid: new_tid,
            } => {
                let name = timeline.samples.name.clone();
                self.add_child(pid, (new_pid, new_tid), name, time);
            }
            What::Exit => self.end_thread(pid, tid, time),
            What::Lost(_) => {}
        }
    }

    fn add_child(&mut self, parent: u32, (pid, tid): (u32, u32), name: String, time: u64) {
        if !self.living.contains_key(&pid) {
            let (mut child, parent) = (Process::new(pid, tid, time), &self.living[&parent]);
            (child.space, child.past.title) = (parent.space.clone(), parent.past.title.clone());
            self.living.insert(pid, child);
        }
        if let Some(process) = self.living.get_mut(&pid) {
            thread_in(&mut process.threads, tid).timeline.samples.name = name;
        }
    }

    fn end_thread(&mut self, pid: u32, tid: u32, time: u64) {
        let Entry::Occupied(mut entry) = self.living.entry(pid) else {
            return;
        };
        let process = entry.get_mut();
        if let Some(Thread { mut timeline, .. }) = process.threads.remove(&tid) {
            timeline.account_to(time, &mut self.store);
            self.store.refused += timeline.samples.flush(&self.store.spool);
            process
                .past
                .threads
                .extend(Some(timeline.samples).filter(|it| !it.is_empty()));
        }
        if process.threads.is_empty() {
            self.ended
                .extend(Some(entry.remove().past).filter(|it| !it.threads.is_empty()));
        }
    }

    /// For when every record from before `time` has been taken.
    pub(super) fn advance_to(&mut self, time: u64) {
        self.known_to = time;
        if self.has_perf {
            let threads = self
                .living
                .values_mut()
                .flat_map(|it| it.threads.values_mut());
            threads.for_each(|it| it.timeline.go_on(time, &mut self.store));
        }
    }

    /// Finds the processes, threads and code that `/proc` has.
    fn search(&mut self) {
        let time = now();
        self.next_search = if self.has_perf {
            u64::MAX
        } else {
            time + SEARCH_INTERVAL
        };
        let mut pids = Vec::from_iter(
            [self.root]
                .into_iter()
                .chain(descendants::of(self.root))
                .chain(self.living.keys().copied()),
        );
        pids.retain(|&it| it != std::process::id());
        pids.sort_unstable();
        pids.dedup();
        for pid in pids {
            let tids = threads_of(pid);
            let Some((&through, status)) = tids.iter().find_map(|it| Some((it, Status::of(*it)?)))
            else {
                continue;
            };
            let process = self
                .living
                .entry(pid)
                .or_insert_with(|| Process::new(pid, through, time));
            process.space.load_all(through, &mut self.unwinding);
            if through == pid {
                process.past.title = status.name;
            }
            for tid in tids {
                let timeline = &mut thread_in(&mut process.threads, tid).timeline;
                if self.has_perf
                    && timeline.phase() == Phase::Unknown
                    && Status::of(tid).is_some_and(|it| it.is_blocked)
                {
                    timeline.jump_to(Phase::Blocked, now());
                }
            }
        }
    }

    /// Finds the stacks of blocked threads, and without perf also which those are.
    pub(super) fn look_at_threads(&mut self) {
        if now() >= self.next_search {
            self.search();
        }
        let (deadline, store, mut gone) = (now() + LONGEST_LOOK, &mut self.store, Vec::new());
        for (&pid, Process { space, threads, .. }) in &mut self.living {
            for (&tid, Thread { timeline, switches }) in threads {
                if self.has_perf && (!timeline.lacks_stack() || now() > deadline) {
                    continue;
                }
                let Some(status) = Status::of(tid) else {
                    gone.extend((!self.has_perf).then_some((pid, tid)));
                    continue;
                };
                let time = now();
                let has_run = mem::replace(switches, status.switches) != status.switches;
                if !self.has_perf
                    && !has_run
                    && status.is_blocked
                    && timeline.phase() == Phase::Blocked
                {
                    timeline.go_on(time, store);
                    continue;
                }
                let mut wait = blocked::look(tid, &status, space, &mut self.unwinding);
                if !self.has_perf && matches!(&wait, Ok(Some(it)) if !it.has_stack) {
                    space.load_all(tid, &mut self.unwinding);
                    wait = blocked::look(tid, &status, space, &mut self.unwinding);
                }
                let places = wait
                    .map(|it| it.map(|it| it.places))
                    .unwrap_or_else(|error| {
                        let is_refused = error.kind() == std::io::ErrorKind::PermissionDenied
                            && Status::of(tid).is_some();
                        self.refused_by = self.refused_by.or(is_refused.then_some(pid));
                        status.is_blocked.then(|| vec![Place::NO_STACK])
                    });
                if !self.has_perf {
                    timeline.samples.name = status.name;
                    timeline.enter(
                        if places.is_some() {
                            Phase::Blocked
                        } else {
                            Phase::Runnable
                        },
                        time,
                        store,
                    );
                }
                places.inspect(|places| timeline.see(time, places, store));
            }
        }
        gone.into_iter()
            .for_each(|(pid, tid)| self.end_thread(pid, tid, now()));
    }

    pub(super) fn forget_before(&mut self, time: u64) {
        for process in self.living.values_mut() {
            process.past.forget_before(time);
            process
                .threads
                .values_mut()
                .for_each(|it| it.timeline.samples.forget_before(time));
        }
        self.ended.iter_mut().for_each(|it| it.forget_before(time));
        self.ended.retain(|it| !it.threads.is_empty());
    }

    pub(super) fn sampled(&mut self) -> Sampled {
        let mut processes = self.ended.clone();
        for process in self.living.values_mut() {
            let mut whole = process.past.clone();
            let mut threads =
                Vec::from_iter(process.threads.values_mut().map(|it| &mut it.timeline));
            threads.sort_by_key(|it| it.samples.tid);
            for timeline in threads {
                timeline.account_to(self.known_to, &mut self.store);
                whole.threads.push(timeline.samples.clone());
            }
            processes.push(whole);
        }
        Sampled {
            processes,
            stacks: self.store.stacks.clone(),
            lost: self.lost_records + self.store.refused,
            refused_by: self.refused_by,
        }
    }
}

impl What<'_> {
    fn is_by_running_thread(&self) -> bool {
        !matches!(self, Self::SwitchIn | Self::Sample(..))
    }
}

impl Process {
    fn new(pid: u32, tid: u32, time: u64) -> Self {
        Self {
            past: SampledProcess {
                pid,
                own_pid: Status::of(tid).map_or(pid, |it| it.own_pid),
                title: String::new(),
                began: time,
                clock_offset: monotonic_offset(&tid.to_string()),
                threads: Vec::new(),
            },
            space: AddressSpace::default(),
            threads: HashMap::default(),
        }
    }
}

fn thread_in(threads: &mut HashMap<u32, Thread>, tid: u32) -> &mut Thread {
    threads.entry(tid).or_insert_with(|| {
        let (mut thread, status) = (Thread::default(), Status::of(tid));
        let samples = &mut thread.timeline.samples;
        (samples.tid, samples.name) = status.map_or((tid.into(), String::new()), |it| {
            (it.own_tid.into(), it.name)
        });
        thread
    })
}
