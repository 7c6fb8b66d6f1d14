//! The processes that are sampled: their threads and their code, kept up to date by perf's records.

mod looks;

use std::collections::hash_map::Entry;

use annotate_trace::format::LeftOut;
use foldhash::HashMap;

use super::address_space::{AddressSpace, Unwinding};
use super::blocked;
use super::perf::PERIOD;
use super::raw_stacks::{Place, RawStacks};
use super::records::{Record, What};
use super::sampled::{Sampled, SampledProcess};
use super::task::Status;
use super::timeline::{Phase, Store, Timeline};
use crate::source::live::clock;
use crate::source::pools::Spool;

/// How the processes are followed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Means {
    PerfFromExec,
    PerfFromNow,
    ProcAlone,
}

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
    /// Without perf: when `/proc` must next be searched.
    next_search: u64,
    /// With perf: the processes whose new threads or code may have had no records.
    to_search: Vec<u32>,
    /// With perf: the machine's other processes, any of which may be a child whose start had no record.
    /// `None` until the first look after a loss, since listing them would hold up the reading of the rings.
    strangers: Option<Vec<u32>>,
    /// The blocked threads whose stacks are still to be read, each after its process.
    to_look_at: Vec<(u32, u32)>,
    lost_records: u64,
    /// A process whose blocked threads we may not look at.
    refused_by: Option<u32>,
    /// How many threads of another pid namespace had ended before their own ids could be read.
    unmatched: u64,
}

struct Process {
    /// With its threads that have ended.
    past: SampledProcess,
    is_in_namespace: bool,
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
    pub(super) fn new(root: u32, means: Means, spool: Spool) -> Self {
        let mut family = Self {
            root,
            has_perf: means != Means::ProcAlone,
            living: HashMap::default(),
            ended: Vec::new(),
            unwinding: Unwinding::default(),
            store: Store {
                stacks: RawStacks::default(),
                spool,
                refused: 0,
                ran: 0,
                ran_before_exit: 0,
                booked: 0,
                unconfirmed: 0,
                end: u64::MAX,
            },
            known_to: 0,
            next_search: 0,
            to_search: Vec::new(),
            strangers: Some(Vec::new()),
            to_look_at: Vec::new(),
            lost_records: 0,
            refused_by: None,
            unmatched: 0,
        };
        if means != Means::PerfFromExec {
            family.search_all();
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
            return self.note_loss(count, time);
        }
        // A thread leaves its core once more after its exit.
        let is_known = self
            .living
            .get(&pid)
            .is_some_and(|it| it.threads.contains_key(&tid));
        if !is_known && matches!(what, What::SwitchIn | What::SwitchOut { .. } | What::Exit) {
            return;
        }
        let process = self.living.entry(pid).or_insert_with(|| {
            // Its start was missed. After an `exec`, all its code is told of.
            let is_exec = matches!(what, What::Rename { is_exec: true, .. });
            self.to_search.extend((!is_exec).then_some(pid));
            Process::new(pid, tid, time)
        });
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
                thread_in(&mut process.threads, tid)
                    .timeline
                    .samples
                    .name
                    .clone_from(&name);
                if is_exec {
                    (process.space, process.past.title) = (AddressSpace::default(), name);
                    // Whichever thread called it now has the process's id, and its old one gets no exit.
                    let others =
                        Vec::from_iter(process.threads.keys().copied().filter(|&it| it != tid));
                    others
                        .into_iter()
                        .for_each(|it| self.end_thread(pid, it, time));
                }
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

    fn note_loss(&mut self, count: u64, time: u64) {
        self.lost_records += count;
        if time < self.store.end {
            self.to_search = self.living.keys().copied().collect();
            self.strangers = None;
        }
        let known_to = self.known_to;
        for thread in self
            .living
            .values_mut()
            .flat_map(|it| it.threads.values_mut())
        {
            thread.timeline.skip_gap(known_to, time, &mut self.store);
        }
    }

    fn add_child(&mut self, parent: u32, (pid, tid): (u32, u32), name: String, time: u64) {
        if !self.living.contains_key(&pid) {
            let (mut child, parent) = (Process::new(pid, tid, time), &self.living[&parent]);
            (child.space, child.past.title) = (parent.space.clone(), parent.past.title.clone());
            child.is_in_namespace |= parent.is_in_namespace;
            self.living.insert(pid, child);
        }
        if let Some(process) = self.living.get_mut(&pid) {
            let samples = &mut thread_in(&mut process.threads, tid).timeline.samples;
            self.unmatched += u64::from(process.is_in_namespace && samples.name.is_empty());
            samples.name = name;
        }
    }

    fn end_thread(&mut self, pid: u32, tid: u32, time: u64) {
        let Entry::Occupied(mut entry) = self.living.entry(pid) else {
            return;
        };
        let process = entry.get_mut();
        let samples = process
            .threads
            .remove(&tid)
            .map(|it| it.timeline.end(time, &mut self.store));
        process
            .past
            .threads
            .extend(samples.filter(|it| !it.is_empty()));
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
            notes: self.notes(),
        }
    }

    fn notes(&self) -> Vec<String> {
        let Store {
            refused,
            ran,
            ran_before_exit,
            booked,
            unconfirmed,
            ..
        } = self.store;
        let lost = self.lost_records + refused;
        let gaps = [
            (lost > 0).then(|| format!("{lost} samples and switches, for which there was no room,")),
            (ran_before_exit > (ran / 10).max(10 * PERIOD)).then(|| {
                let share = (100 * ran_before_exit / ran.max(1)).min(100);
                format!("many threads were brief, which skews the samples: the functions of their last millisecond, {share}% of the running time,")
            }),
            (unconfirmed > (booked / 20).max(10 * PERIOD)).then(|| {
                let share = 100.0 * unconfirmed as f64 / (booked + unconfirmed) as f64;
                format!("waits that had begun before an attach or a loss and ended before their first look, {share:.0}% of the threads' time,")
            }),
            (self.unmatched > 0).then(|| format!("the ranges round the samples of {} brief threads in another pid namespace", self.unmatched)),
        ];
        let gaps = gaps
            .into_iter()
            .flatten()
            .map(|what| what + LeftOut::LAST_WORDS);
        gaps.chain(self.refused_by.map(blocked::note_on_refusal))
            .collect()
    }
}

impl What<'_> {
    fn is_by_running_thread(&self) -> bool {
        !matches!(self, Self::SwitchIn | Self::Sample(..))
    }
}

impl Process {
    fn new(pid: u32, tid: u32, time: u64) -> Self {
        let own_pid = Status::of(tid).map_or(pid, |it| it.own_pid);
        Self {
            is_in_namespace: own_pid != pid,
            past: SampledProcess {
                pid,
                own_pid,
                title: String::new(),
                began: time,
                clock_offset: clock::offset_of(tid),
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

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;
    const BLOCKS: What<'_> = What::SwitchOut {
        is_preempted: false,
    };

    /// Of one thread, which starts at 0. Each record has its time in milliseconds.
    fn family_after<'a>(records: impl IntoIterator<Item = (u64, What<'a>)>) -> Family {
        let spool = Spool::new(std::env::temp_dir(), |_, _| Ok(()));
        let mut family = Family::new(0, Means::PerfFromExec, spool);
        let exec = What::Rename {
            tid: 0,
            name: String::new(),
            is_exec: true,
        };
        for (millis, what) in [(0, exec)].into_iter().chain(records) {
            family.take(Record {
                what,
                ..Record::loss(0, millis * MS)
            });
        }
        family
    }

    #[test]
    fn waits_that_no_look_confirmed_are_noted() {
        let family = family_after([
            (0, What::Lost(0)),
            (250, What::SwitchIn),
            (250, BLOCKS),
            (1000, What::SwitchIn),
        ]);
        assert!(
            matches!(&family.notes()[..], [note] if note.contains(" 25% of the threads' time"))
        );
    }

    #[test]
    fn a_wait_counts_up_to_a_loss_and_not_through_it() {
        let mut family = family_after([(0, BLOCKS)]);
        family.advance_to(300 * PERIOD);
        family.take(Record::loss(1, 1000 * PERIOD));
        assert_eq!(family.store.booked, 300 * PERIOD);
    }
}
