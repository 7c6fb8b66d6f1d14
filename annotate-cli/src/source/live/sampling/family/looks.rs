//! What a family learns from `/proc`: where its threads are blocked, and without perf all the rest.

use std::{io, iter, mem, process};

use super::{Family, Process, Thread, thread_in};
use crate::source::live::clock::machine_time;
use crate::source::live::sampling::blocked::{self, Wait};
use crate::source::live::sampling::raw_stacks::Place;
use crate::source::live::sampling::task::Status;
use crate::source::live::sampling::timeline::Phase;
use crate::source::live::{descendants, stat, threads};

/// Without perf, `/proc` is searched for new processes, threads and code after so many nanoseconds.
const SEARCH_INTERVAL: u64 = 50_000_000;

impl Family {
    /// Finds the processes that `/proc` has, with their threads and code. It may take longer than a ring lasts.
    pub(super) fn search_all(&mut self) {
        self.next_search = machine_time() + SEARCH_INTERVAL;
        let mut pids = Vec::from_iter(descendants::family_of(self.root));
        pids.extend(self.living.keys());
        pids.sort_unstable();
        pids.dedup();
        pids.into_iter().for_each(|pid| self.search(pid));
    }

    /// The same for one process.
    fn search(&mut self, pid: u32) {
        let (time, tids) = (machine_time(), Vec::from_iter(threads::listed(pid)));
        let Some((through, status)) = Status::of_first(&tids) else {
            return;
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
            let is_new = !process.threads.contains_key(&tid);
            let timeline = &mut thread_in(&mut process.threads, tid).timeline;
            if is_new && self.has_perf {
                timeline.jump_to(Phase::Silent, time);
            }
        }
    }

    /// With perf it ends after about `longest` nanoseconds. Returns whether it has then come to every thread.
    pub(in crate::source::live) fn look_at_threads(&mut self, longest: u64) -> bool {
        if !self.has_perf {
            if machine_time() >= self.next_search {
                self.search_all();
            }
            self.poll_all();
            return true;
        }
        let deadline = machine_time() + longest;
        while let Some(pid) = self.to_search.pop() {
            self.search(pid);
            if machine_time() >= deadline {
                return false;
            }
        }
        self.find_missing_stacks(deadline);
        self.find_lost_children(deadline);
        self.to_look_at.is_empty()
    }

    /// The newest processes first, and at least one, however long the stacks took.
    fn find_lost_children(&mut self, deadline: u64) {
        let list = || descendants::all_processes().collect();
        while let Some(pid) = self.strangers.get_or_insert_with(list).pop() {
            let mut line = iter::successors(Some(pid), |&it| stat::parent(it));
            let is_new = pid != process::id() && !self.living.contains_key(&pid);
            if is_new && line.any(|it| it == self.root || self.living.contains_key(&it)) {
                self.search(pid);
            }
            if machine_time() >= deadline {
                return;
            }
        }
    }

    /// No later time gets a sample. The next looks go through all threads afresh.
    pub(in crate::source::live) fn end_at(&mut self, time: u64) {
        self.store.end = time;
        self.to_look_at.clear();
    }

    /// Perf tells which threads are blocked, and not where.
    fn find_missing_stacks(&mut self, deadline: u64) {
        if self.to_look_at.is_empty() {
            for (&pid, process) in &self.living {
                let lacking = process
                    .threads
                    .iter()
                    .filter(|it| it.1.timeline.lacks_stack());
                self.to_look_at.extend(lacking.map(|(&tid, _)| (pid, tid)));
            }
        }
        while let Some((pid, tid)) = self.to_look_at.pop() {
            self.find_stack(pid, tid);
            if machine_time() >= deadline {
                return;
            }
        }
    }

    fn find_stack(&mut self, pid: u32, tid: u32) -> Option<()> {
        let Process { space, threads, .. } = self.living.get_mut(&pid)?;
        let timeline = Some(&mut threads.get_mut(&tid)?.timeline).filter(|it| it.lacks_stack())?;
        let (status, time) = (Status::of(tid), machine_time());
        let wait = status.map_or(Ok(None), |it| {
            blocked::look(tid, &it, space, &mut self.unwinding)
        });
        match places_of(wait, (pid, tid), &mut self.refused_by) {
            Some(places) => timeline.see(time, &places, &mut self.store),
            None => timeline.see_awake(time),
        }
        Some(())
    }

    /// A thread is taken to stay as it is seen, until it is seen again.
    fn poll_all(&mut self) {
        let (store, mut gone) = (&mut self.store, Vec::new());
        for (&pid, Process { space, threads, .. }) in &mut self.living {
            for (&tid, Thread { timeline, switches }) in threads {
                let (Some(status), time) = (Status::of(tid), machine_time()) else {
                    gone.push((pid, tid));
                    continue;
                };
                let has_run = mem::replace(switches, status.switches) != status.switches;
                if !has_run && status.is_blocked && timeline.phase() == Phase::Blocked {
                    timeline.go_on(time, store);
                    continue;
                }
                let mut wait = blocked::look(tid, &status, space, &mut self.unwinding);
                if matches!(&wait, Ok(Some(it)) if !it.has_stack) {
                    space.load_all(tid, &mut self.unwinding);
                    wait = blocked::look(tid, &status, space, &mut self.unwinding);
                }
                let places = places_of(wait, (pid, tid), &mut self.refused_by);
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
                places.inspect(|places| timeline.see(time, places, store));
            }
        }
        gone.into_iter()
            .for_each(|(pid, tid)| self.end_thread(pid, tid, machine_time()));
    }
}

/// `None` unless the thread is blocked.
fn places_of(
    wait: io::Result<Option<Wait>>,
    (pid, tid): (u32, u32),
    refused_by: &mut Option<u32>,
) -> Option<Vec<Place>> {
    match wait {
        Ok(wait) => wait.map(|it| it.places),
        Err(error) => {
            let status = Status::of(tid)?;
            *refused_by =
                refused_by.or((error.kind() == io::ErrorKind::PermissionDenied).then_some(pid));
            status.is_blocked.then(|| vec![Place::NO_STACK])
        }
    }
}
