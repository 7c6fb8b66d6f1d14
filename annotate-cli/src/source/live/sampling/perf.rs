//! The kernel's perf events, as an ordinary user may have them: a timer that samples running threads, and a
//! record of each switch, mapping, start and exit.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

use foldhash::{HashMap, HashSet};
use perf_event_open_sys::bindings as sys;
use perf_event_open_sys::{ioctls, perf_event_open};

use super::records::{self, Record, What};
use super::ring::Ring;

/// Between two samples of a running thread. At 911 a second they soon meet every phase of a loop at 1 kHz.
pub(super) const PERIOD: u64 = 1_000_000_000 / 911;
/// A deeper stack lacks its outer frames, for which its range then stands.
const STACK_BYTES: u32 = 16 << 10;
/// For each core. The first that the limit on locked memory allows is taken.
const RING_BYTES: [usize; 6] = [4 << 20, 2 << 20, 1 << 20, 512 << 10, 256 << 10, 128 << 10];

pub(super) struct Perf {
    /// By core.
    rings: Vec<Option<Ring>>,
    /// Those that write to another's ring. Closing one ends its sampling.
    others: Vec<File>,
    /// By an event's id, the thread that it was opened on. Later threads inherit it.
    owners: HashMap<u64, u32>,
    /// Those threads, until they end. Another may then get the id, as one does that calls `exec`.
    opened_on: HashSet<u32>,
    /// The records that are about to be given: each one's time, core and position in that core's ring.
    order: Vec<(u64, usize, u64)>,
    /// A record that goes round its ring's end.
    joined: Vec<u8>,
}

impl Perf {
    /// An error says why perf is refused.
    pub(super) fn for_children() -> Result<Self, String> {
        // Our own thread never calls `exec`, so only its children's copies of the events come on.
        Self::with_largest_rings(|perf, ring_bytes| perf.open(0, ring_bytes))
    }

    /// `list` is called until it has no new thread. Nothing is recorded until [`enable`](Self::enable).
    pub(super) fn for_threads(list: impl Fn() -> Vec<u32>) -> Result<Self, String> {
        const MOST_ROUNDS: usize = 4;
        Self::with_largest_rings(|perf, ring_bytes| {
            let mut listed = HashSet::default();
            for _ in 0..MOST_ROUNDS {
                let new = Vec::from_iter(list().into_iter().filter(|&it| listed.insert(it)));
                new.iter().try_for_each(|&tid| perf.open(tid, ring_bytes))?;
                if new.is_empty() {
                    break;
                }
            }
            Ok(())
        })
    }

    pub(super) fn is_from_exec(&self) -> bool {
        self.opened_on.contains(&0)
    }

    /// Also for the threads that have begun since they were opened.
    pub(super) fn enable(&self) {
        let with_rings = self.rings.iter().flatten().map(|it| &it.event);
        for event in with_rings.chain(&self.others) {
            // SAFETY: it is an open event, and the call touches no memory of ours.
            unsafe { ioctls::ENABLE(event.as_raw_fd(), 0) };
        }
    }

    fn with_largest_rings(
        open: impl Fn(&mut Self, usize) -> io::Result<()>,
    ) -> Result<Self, String> {
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            return Err("stacks can be unwound only on x86-64 and aarch64".to_owned());
        }
        // SAFETY: it only reads a setting.
        let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) };
        for ring_bytes in RING_BYTES {
            let mut perf = Self {
                rings: (0..cores).map(|_| None).collect(),
                others: Vec::new(),
                owners: HashMap::default(),
                opened_on: HashSet::default(),
                order: Vec::new(),
                joined: Vec::new(),
            };
            match open(&mut perf, ring_bytes) {
                Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {}
                result => return result.map(|()| perf).map_err(|it| why_refused(&it)),
            }
        }
        Err("perf may lock too little memory; raise `ulimit -l`".to_owned())
    }

    /// An event that is inherited must be bound to a core, so a thread has one for each.
    fn open(&mut self, tid: u32, ring_bytes: usize) -> io::Result<()> {
        for (core, ring) in self.rings.iter_mut().enumerate() {
            let event = match open_event(tid, core) {
                // The thread has ended, or the core is off.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::ENODEV)) => {
                    continue;
                }
                event => event?,
            };
            let mut id = 0;
            // SAFETY: it writes one word, to `id`.
            check(unsafe { ioctls::ID(event.as_raw_fd(), &mut id) })?;
            self.owners.insert(id, tid);
            self.opened_on.insert(tid);
            match ring {
                None => *ring = Some(Ring::new(event, ring_bytes)?),
                Some(ring) => {
                    // SAFETY: both are open events, and it touches no memory of ours.
                    check(unsafe {
                        ioctls::SET_OUTPUT(event.as_raw_fd(), ring.event.as_raw_fd())
                    })?;
                    self.others.push(event);
                }
            }
        }
        Ok(())
    }

    /// Gives `take` the new records from before `until`, in order of time.
    ///
    /// From the moment that one ring may lack a record, what the others say of threads' time would mislead. It is
    /// dropped too, and a loss is given before and after that gap.
    pub(super) fn drain(&mut self, until: u64, mut take: impl FnMut(Record<'_>)) {
        let (ends, gap_start) = self.put_in_order(until);
        let mut dropped = 0;
        for (time, core, at) in self.order.drain(..) {
            let bytes = (self.rings[core].as_ref()).map(|it| it.record_at(at, &mut self.joined));
            let Some(record) = bytes.and_then(|it| Record::parse(it, core)) else {
                continue;
            };
            let is_in_gap = gap_start.is_some_and(|it| time >= it);
            if is_in_gap && dropped == 0 {
                take(Record::loss(0, until));
            }
            dropped += u64::from(is_in_gap);
            // A thread that began as we attached has its parent's events and its own.
            let is_repeat = self.opened_on.contains(&record.tid)
                && self.owners.get(&record.event) != Some(&record.tid);
            match record.what {
                What::Lost(count) => {
                    dropped += count.saturating_sub(1);
                    continue;
                }
                _ if is_repeat => continue,
                What::Sample(..) | What::SwitchIn | What::SwitchOut { .. } if is_in_gap => continue,
                What::Exit => _ = self.opened_on.remove(&record.tid),
                _ => {}
            }
            take(record);
        }
        if dropped > 0 {
            take(Record::loss(dropped, until));
        }
        let rings = self.rings.iter_mut().flatten();
        rings.zip(ends).for_each(|(ring, end)| ring.free_to(end));
    }

    /// Lists the records from before `until`. Returns where those end in each ring, and when the first loss may have begun.
    fn put_in_order(&mut self, until: u64) -> (Vec<u64>, Option<u64>) {
        let (mut ends, mut gap_starts) = (Vec::new(), Vec::new());
        for (core, ring) in self.rings.iter().enumerate() {
            let Some(ring) = ring else { continue };
            let (Range { start: mut at, end }, mut latest) = (ring.unread(), 0);
            while at < end {
                let bytes = ring.record_at(at, &mut self.joined);
                let Some(time) = records::time(bytes).filter(|&it| it < until) else {
                    break;
                };
                self.order.push((time, core, at));
                gap_starts.extend(records::is_loss(bytes).then_some(latest));
                (at, latest) = (at + bytes.len() as u64, time);
            }
            // The kernel tells of a loss only once there is room again.
            let is_full = ring.room() < STACK_BYTES as usize + records::MOST_OTHER_BYTES;
            gap_starts.extend(is_full.then_some(latest));
            ends.push(at);
        }
        self.order.sort_unstable();
        (ends, gap_starts.into_iter().min())
    }
}

/// It is off. With a `tid` of 0 it is of this thread, and comes on at an `exec`.
fn open_event(tid: u32, core: usize) -> io::Result<File> {
    let mut attr = sys::perf_event_attr {
        type_: sys::PERF_TYPE_SOFTWARE,
        size: size_of::<sys::perf_event_attr>() as u32,
        config: sys::PERF_COUNT_SW_CPU_CLOCK.into(),
        sample_type: records::SAMPLE_TYPE,
        sample_regs_user: records::REGISTERS,
        sample_stack_user: STACK_BYTES,
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attr.sample_period = PERIOD;
    let settings = [
        sys::perf_event_attr::set_inherit,
        sys::perf_event_attr::set_exclude_kernel,
        sys::perf_event_attr::set_exclude_hv,
        sys::perf_event_attr::set_mmap,
        sys::perf_event_attr::set_mmap2,
        sys::perf_event_attr::set_comm,
        sys::perf_event_attr::set_comm_exec,
        sys::perf_event_attr::set_task,
        sys::perf_event_attr::set_context_switch,
        sys::perf_event_attr::set_sample_id_all,
        sys::perf_event_attr::set_use_clockid,
    ];
    settings.into_iter().for_each(|set| set(&mut attr, 1));
    attr.set_disabled(1);
    attr.set_enable_on_exec((tid == 0).into());
    let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: `attr` is whole, and says its own size.
    let descriptor =
        check(unsafe { perf_event_open(&mut attr, tid.cast_signed(), core as i32, -1, flags) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

fn check(result: i32) -> io::Result<i32> {
    (result >= 0)
        .then_some(result)
        .ok_or_else(io::Error::last_os_error)
}

fn why_refused(error: &io::Error) -> String {
    let paranoid = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let remedy = match (error.raw_os_error(), paranoid.trim().parse()) {
        (Some(libc::EMFILE), _) => {
            "it takes a descriptor for each thread and core, so raise `ulimit -Hn`"
        }
        (Some(libc::EACCES | libc::EPERM), Ok(3..)) => {
            "`sudo sysctl kernel.perf_event_paranoid=2` would allow it"
        }
        (Some(libc::EACCES), _) => {
            "it needs a debugger's rights over every process that is sampled"
        }
        (Some(libc::EPERM), _) => {
            "a container needs `--cap-add PERFMON`, or a seccomp profile with perf_event_open"
        }
        _ => "it needs Linux 4.3 with perf events, outside a sandbox such as gVisor",
    };
    format!("perf is refused ({error}); {remedy}")
}
