//! Where the processes of one job tell one another of their capture windows. Linux only.
//!
//! A process that calls the window's range has an entry on the *board*, which is shared memory. After
//! [`Board::open`] nothing here allocates or takes a lock.

use std::iter;
use std::sync::atomic::{AtomicU64, Ordering};

use super::file::WindowFile;
use super::stage::{STAGE_BITS, Stage};
use crate::enabled::sys::os::{self, LivingProcess};
use crate::enabled::sys::report;

const ENTRIES: usize = 4095;
/// A process follows no ancestor beyond so many.
const MAX_LINEAGE: usize = 32;

/// An entry has the stage in its lowest bits, then the pid, and then the process's start.
const PID_BITS: u32 = 22;

pub(super) struct Board {
    /// How often an entry has been written.
    changes: &'static AtomicU64,
    /// Each is 0 or an entry, which is found by probing from its pid. None becomes 0 again.
    entries: &'static [AtomicU64],
    /// The keys of this process and of its ancestors, nearest first, and then zeroes.
    lineage: [AtomicU64; MAX_LINEAGE],
    file: WindowFile,
}

impl Board {
    /// Without a file, only the processes that are forked from this one share it.
    pub(super) fn open() -> Option<Self> {
        let parent = |child: &LivingProcess| LivingProcess::with_pid(child.parent);
        let ancestors = iter::successors(LivingProcess::with_pid(std::process::id()), parent);
        let ancestors = Vec::from_iter(ancestors.take(MAX_LINEAGE));
        let (file, words) = WindowFile::open(&ancestors, 1 + ENTRIES);
        let words = words.or_else(|| os::words_shared_with_forks(1 + ENTRIES))?;
        let (changes, entries) = words.split_first()?;
        let lineage = [const { AtomicU64::new(0) }; MAX_LINEAGE];
        for (place, process) in lineage.iter().zip(&ancestors) {
            place.store(key(process.pid, process.started), Ordering::Relaxed);
        }
        lineage[0].store(own_key(), Ordering::Relaxed);
        Some(Self {
            changes,
            entries,
            lineage,
            file,
        })
    }

    pub(super) fn after_fork_in_child(&self) {
        let _errno = os::KeptErrno::new();
        let shift = |nearer, place: &AtomicU64| place.swap(nearer, Ordering::Relaxed);
        self.lineage.iter().fold(own_key(), shift);
    }

    pub(super) fn at_exit(&self) {
        self.file.remove_if_own();
    }

    #[inline]
    pub(super) fn changes(&self) -> u64 {
        // Pairs with the release in `publish`.
        self.changes.load(Ordering::Acquire)
    }

    pub(super) fn publish(&self, stage: Stage) {
        static FULL: report::Once = report::Once::new();

        let (_errno, key) = (
            os::KeptErrno::new(),
            self.lineage[0].load(Ordering::Relaxed),
        );
        let entry = key << STAGE_BITS | stage as u64;
        let if_free = |old| (old == 0 || !is_alive(old)).then_some(entry);
        let take = |place: &AtomicU64| {
            (place.fetch_update(Ordering::Relaxed, Ordering::Relaxed, if_free)).is_ok()
        };
        match self.find(key) {
            Some(own) => own.store(entry, Ordering::Relaxed),
            None if self.probes(key).any(take) => {}
            None => FULL.warn(format_args!(
                "{ENTRIES} processes have a window of ANNOTATE_CAPTURE, and the workers of this one cannot follow it"
            )),
        }
        self.changes.fetch_add(1, Ordering::Release);
    }

    /// The stage of the nearest of the lineage that has one, or else whether any living process's
    /// window is open. It is `Over` only if no nearer process could yet take that one's place.
    pub(super) fn stage_to_follow(&self) -> Stage {
        let _errno = os::KeptErrno::new();
        let keys = self.lineage.iter().map(|key| key.load(Ordering::Relaxed));
        let stage_of = |key| Some(Stage::in_word(self.find(key)?.load(Ordering::Relaxed)));
        let mut stages = keys.take_while(|&key| key != 0).map(stage_of).enumerate();
        let is_open = |entry: &AtomicU64| {
            let entry = entry.load(Ordering::Relaxed);
            Stage::in_word(entry) == Stage::Open && is_alive(entry)
        };
        match stages.find_map(|(distance, stage)| Some((distance, stage?))) {
            Some((2.., Stage::Over)) => Stage::Waiting,
            Some((_, stage)) => stage,
            None if self.entries.iter().any(is_open) => Stage::Open,
            None => Stage::Waiting,
        }
    }

    fn probes(&self, key: u64) -> impl Iterator<Item = &AtomicU64> {
        let (before, after) = self.entries.split_at(pid_in(key) as usize % ENTRIES);
        after.iter().chain(before)
    }

    fn find(&self, key: u64) -> Option<&AtomicU64> {
        let key_of = |place: &AtomicU64| place.load(Ordering::Relaxed) >> STAGE_BITS;
        let mut taken = self.probes(key).take_while(|place| key_of(place) != 0);
        taken.find(|place| key_of(place) == key)
    }
}

/// What an entry has above its stage.
fn key(pid: u32, started: u64) -> u64 {
    (started << PID_BITS | u64::from(pid)) << STAGE_BITS >> STAGE_BITS
}

fn pid_in(key: u64) -> u32 {
    key as u32 % (1 << PID_BITS)
}

fn own_key() -> u64 {
    let pid = std::process::id();
    key(pid, LivingProcess::with_pid(pid).map_or(0, |it| it.started))
}

fn is_alive(entry: u64) -> bool {
    let found = LivingProcess::with_pid(pid_in(entry >> STAGE_BITS));
    found.is_some_and(|it| key(it.pid, it.started) == entry >> STAGE_BITS)
}
