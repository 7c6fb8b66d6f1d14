//! Chrome JSON from other profilers, such as PyTorch's profiler. A `cat` becomes a domain.
//!
//! ```text
//! event ──▶ kept ──▶ (the file ends) ──▶ pairing ──▶ nesting ──▶ sending
//! ```

mod heading;
mod item;
mod kept;
mod nesting;
mod oddities;
mod pairing;
mod sending;

use std::mem;

use annotate_trace::text::stable_hash;
use anyhow::{Error, Result};
use indexmap::IndexMap;

use self::item::{Item, Text};
use self::kept::Kept;
use self::nesting::Lane;
use self::oddities::{Oddities, Oddity};
use self::sending::Sender;
use super::event::Event;
use crate::source::arguments::Arguments;
use crate::source::events::{Destination, ProcessEvents, ThreadId};
use crate::source::limits;
use crate::source::process::Process;
use crate::source::refusal::NoTrace;

pub(super) use heading::Heading;

/// The items of a thread, after its `pid` and `tid`.
type ThreadItems = ((Text, Text), Vec<Item>);

#[derive(Default)]
pub(super) struct Foreign {
    kept: Kept,
    unreadable: Option<Unreadable>,
    oddities: Oddities,
}

/// The events that could not be read, with the offset and the fault of the first.
struct Unreadable {
    count: u64,
    offset: u64,
    cause: Error,
}

impl Foreign {
    pub(super) fn add(&mut self, event: &Event<'_>, offset: u64) -> Result<()> {
        if let Err(cause) = self.kept.add(event, offset) {
            self.leave_out(1, offset, cause);
        }
        limits::SORTED_BYTES.check(self.kept.bytes)
    }

    /// For events that cannot be read.
    pub(super) fn leave_out(&mut self, count: u64, offset: u64, cause: Error) {
        let first = Unreadable {
            count: 0,
            offset,
            cause,
        };
        self.unreadable.get_or_insert(first).count += count;
    }

    pub(super) fn has_unreadable(&self) -> bool {
        self.unreadable.is_some()
    }

    /// Passes the events on.
    pub(super) fn finish(
        mut self,
        heading: &Heading,
        is_cut_short: bool,
        to: &mut Destination<'_>,
    ) -> Result<()> {
        self.pair()?;
        self.leave_out_time_zero();
        let base = self.base_of_times(heading);
        self.kept.lanes.retain(|_, items| !items.is_empty());
        if self.kept.lanes.is_empty() {
            return self.explain_emptiness(to);
        }
        let mut notes = self.notes_on_file(heading);
        for threads in self.take_processes(heading) {
            let mut pids = threads.iter().map(|((pid, _), _)| *pid);
            let pid = (pids.find(|&pid| self.is_cpu(pid))).unwrap_or(threads[0].0.0);
            let mut events = ProcessEvents::begin(self.process(pid, heading), to)?;
            let items = threads.iter().flat_map(|(_, items)| items);
            let latest = items.clone().map(Item::last_time).max().unwrap_or(0);
            // A buffer that overflowed holds the calls that ended last.
            let calls = items.filter(|it| heading.has_overflowed && it.is_on_stack());
            let whole_from = calls.filter_map(|it| it.end).min().unwrap_or(i64::MIN);
            for thread in threads {
                let is_stream = thread.0.0 != pid;
                let thread =
                    self.send_thread(thread, (whole_from, latest), base, &mut events, to)?;
                if is_stream {
                    events.note_stream(thread);
                }
            }
            notes.extend(self.oddities.take_notes(&self.kept.texts));
            notes.drain(..).try_for_each(|note| events.note(&note))?;
            events.finish(is_cut_short, to);
        }
        Ok(())
    }

    fn pair(&mut self) -> Result<()> {
        for items in self.kept.lanes.values_mut() {
            pairing::pair_on_thread(items, &mut self.oddities);
        }
        let mut ranges = mem::take(&mut self.kept.async_halves);
        pairing::pair_async(&mut ranges, &self.kept.texts, &mut self.oddities);
        (ranges.into_iter()).try_for_each(|range| self.kept.add_to_lane(range, ""))
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.kept.lanes.values().flatten()
    }

    fn leave_out_if(&mut self, oddity: Oddity, is_odd: impl Fn(&Item) -> bool) {
        for items in self.kept.lanes.values_mut() {
            for item in items.extract_if(.., |item| is_odd(item)) {
                self.oddities.add(oddity, &item);
            }
        }
    }

    /// A profiler writes 0 for a time that it did not get, as when a device's buffer is full.
    fn leave_out_time_zero(&mut self) {
        const LEAST_GAP: i64 = 60_000_000_000;
        let is_at_zero = |item: &Item| (item.time, item.end) == (0, Some(0));
        let others = || self.items().filter(|item| !is_at_zero(item));
        let first = others().map(|item| item.time).min().unwrap_or(0);
        let last = others().map(Item::last_time).max().unwrap_or(0);
        if first > LEAST_GAP.max(last.saturating_sub(first)) {
            self.leave_out_if(Oddity::AtTimeZero, is_at_zero);
        }
    }

    /// What makes the file's times those of the wall clock, or at least not negative. Leaves out the
    /// items whose times then do not fit.
    fn base_of_times(&mut self, heading: &Heading) -> u64 {
        const EARLIEST: i64 = i64::MIN / 2;
        let times = self.items().map(|item| item.time);
        let earliest = times.filter(|&time| time >= EARLIEST).min().unwrap_or(0);
        let base = (heading.wall_offset).unwrap_or(earliest.min(0).unsigned_abs());
        let fits = |time| (base.checked_add_signed(time)).is_some_and(|it| it < i64::MAX as u64);
        self.leave_out_if(Oddity::OutOfTime, |item| {
            !fits(item.time) || !fits(item.last_time())
        });
        base
    }

    fn explain_emptiness(self, to: &mut Destination<'_>) -> Result<()> {
        if let Some(Unreadable { offset, cause, .. }) = self.unreadable {
            let cause = cause.context(format!("the first is at byte {offset}"));
            return Err(cause.context(NoTrace("it has events that cannot be read, and no others")));
        }
        to.contents.why_empty = Some(match self.kept.stack_samples {
            0 => NoTrace::NO_RANGES,
            _ => NoTrace::ONLY_SAMPLES,
        });
        Ok(())
    }

    fn notes_on_file(&self, heading: &Heading) -> Vec<String> {
        let unreadable = self.unreadable.as_ref().map(|it| {
            let Unreadable { count, offset, cause } = it;
            format!("events that cannot be read are left out ({count}, the first at byte {offset}: {cause})")
        });
        let overflow = heading.has_overflowed.then(|| {
            "its profiler's buffer overflowed: the oldest calls are left out, and so is their callers' self time until then".to_owned()
        });
        let samples = Some(self.kept.stack_samples).filter(|&count| count > 0);
        let samples =
            samples.map(|it| format!("events with samples of stacks are left out ({it})"));
        Vec::from_iter([unreadable, overflow, samples].into_iter().flatten())
    }

    /// PyTorch gives each device a `pid`, and labels the real one.
    fn is_cpu(&self, pid: Text) -> bool {
        let label = self.kept.process_labels.get(&pid);
        label.is_some_and(|&label| &*self.kept.texts[label] == "CPU")
    }

    /// All that PyTorch wrote of one process is one, its devices too.
    fn take_processes(
        &mut self,
        heading: &Heading,
    ) -> impl Iterator<Item = Vec<ThreadItems>> + use<> {
        let pids = self.kept.process_labels.keys();
        let is_one = heading.rank.is_some() || pids.filter(|&&pid| self.is_cpu(pid)).count() == 1;
        let mut processes: IndexMap<Option<Text>, Vec<_>> = IndexMap::new();
        for thread @ ((pid, _), _) in mem::take(&mut self.kept.lanes) {
            let key = (!is_one).then_some(pid);
            processes.entry(key).or_default().push(thread);
        }
        processes.into_values()
    }

    fn process(&self, pid: Text, heading: &Heading) -> Process {
        let Kept { texts, names, .. } = &self.kept;
        let name = match &*texts[*names.get(&(pid, None)).unwrap_or(&pid)] {
            // Perfetto takes an empty name for an error.
            "" => "(no name)",
            name => name,
        };
        let title = match (heading.rank, self.kept.process_labels.get(&pid)) {
            (Some(rank), _) => format!("{name} (rank {rank})"),
            (None, Some(&label)) if !self.is_cpu(pid) => format!("{name} ({})", texts[label]),
            (None, _) => name.to_owned(),
        };
        let mut process = Process::new(&title, system_id(&texts[pid]));
        (process.info.host, process.wall_offset) = (heading.host.clone(), heading.wall_offset);
        process
    }

    fn send_thread(
        &mut self,
        ((pid, tid), items): ThreadItems,
        (whole_from, latest): (i64, i64),
        base: u64,
        events: &mut ProcessEvents,
        to: &mut Destination<'_>,
    ) -> Result<ThreadId> {
        let Kept { texts, names, .. } = &self.kept;
        let is_numbered = texts[tid].parse::<i64>().is_ok();
        let name = (names.get(&(pid, Some(tid)))).or((!is_numbered).then_some(&tid));
        let name = name.map_or("", |&name| &texts[name]);
        let kernels = ["kernel", "Kernel"].map(|domain| texts.get_index_of(domain));
        let lane = &Lane::new(items, latest, kernels, to.least_length);
        let thread = events.add_thread(system_id(&texts[tid]).into(), name)?;
        let mut sender = Sender {
            lane,
            thread,
            texts,
            base,
            events,
            to,
            arguments: Arguments::default(),
        };
        lane.walk(whole_from, &mut self.oddities, |step, time| {
            sender.send(step, time)
        })?;
        Ok(thread)
    }
}

/// Profilers also use words and 0 as ids. Those get a number above any that a system gives out.
fn system_id(id: &str) -> u32 {
    const ABOVE_REAL_IDS: u32 = 1 << 29;
    let number = id.parse().ok().filter(|&number| number > 0);
    number.unwrap_or(ABOVE_REAL_IDS | (stable_hash(id) as u32 % ABOVE_REAL_IDS))
}
