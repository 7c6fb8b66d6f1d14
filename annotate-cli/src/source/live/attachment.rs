//! The watcher's half of attaching to one copy of the library.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, io};

use annotate_trace::pool::attach::{
    Availability, Descriptor, LEASE, NEXT_GATE_OFFSET, RING, Refusal, Request, VERSION, Word,
    gate_byte,
};
use anyhow::{Context, Result, bail, ensure};

use super::target::Target;

/// Between two rings, and between two heartbeats.
const INTERVAL: Duration = Duration::from_millis(100);
/// No program has more sites.
const MOST_GATES: usize = 1 << 22;

/// What has come of a request.
pub(super) enum Answer {
    NotYet,
    /// The address of the pool.
    Pool(u64),
    /// The process has ended, or has unloaded the copy.
    Gone,
}

/// Dropping it withdraws the request, or detaches.
pub(super) struct Attachment {
    target: Arc<Target>,
    /// That of the descriptor.
    address: u64,
    request: Request,
    /// Whether the request has been written.
    has_asked: bool,
    rings: u64,
    next_ring: Instant,
    /// Another watcher's request, and the first heartbeat that was seen with it.
    rival: Option<(u64, u64)>,
    /// When the process last said that it has another watcher.
    busy_at: Option<Instant>,
    /// The heartbeats have a thread, so that a slow round of reading does not end the lease.
    heartbeats: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Attachment {
    pub(super) fn new(target: &Arc<Target>, address: u64, pool_size: u64) -> Self {
        Self {
            target: Arc::clone(target),
            address,
            request: new_request(pool_size),
            has_asked: false,
            rings: 0,
            next_ring: Instant::now(),
            rival: None,
            busy_at: None,
            heartbeats: None,
        }
    }

    /// To be called until it gives something else than [`Answer::NotYet`].
    pub(super) fn ask(&mut self) -> Result<Answer> {
        let Some(descriptor) = self.target.descriptor(self.address) else {
            return Ok(Answer::Gone);
        };
        match descriptor.availability() {
            Availability::Ready => {}
            Availability::Gone => return Ok(Answer::Gone),
            Availability::Declined => bail!(
                "it declines to be attached to, since it was started with ANNOTATE_ATTACH=0; start it without that, \
                 or with ANNOTATE_FLIGHT=1, which can be read all the same"
            ),
        }
        ensure!(
            descriptor.get(Word::Version) == VERSION,
            "its annotate is too old for this command to attach to; rebuild it with this release, or \
             start it with ANNOTATE_FLIGHT=1, which can be read all the same"
        );
        match descriptor.answer_to(self.request) {
            Some(Ok(pool)) => {
                self.start_heartbeats()?;
                return Ok(Answer::Pool(pool));
            }
            Some(Err(Refusal::NoMemory)) => {
                bail!("it has no memory for a pool; ask for a smaller one, such as --pool-size 1M")
            }
            // If that watcher has died, its lease will soon be over.
            Some(Err(Refusal::Busy)) => {
                self.request = new_request(self.request.size());
                self.busy_at = Some(Instant::now());
            }
            None => {}
        }
        if self.has_living_rival(&descriptor) {
            bail!(
                "another `annotate record` or `annotate top` is attached to it; end that one first, or \
                 start the process with ANNOTATE_FLIGHT=1, which any number of commands can read at once"
            );
        }
        if Instant::now() >= self.next_ring {
            self.has_asked = true;
            let result = self.ring(&descriptor, Word::Request);
            // Behind a new door, a library has been unloaded meanwhile. The next ring will do.
            let door = |it: Descriptor| it.get(Word::Door);
            if self.ready_descriptor().map(door) == Some(door(descriptor)) {
                result.context(
                    "cannot write to its memory; start it with ANNOTATE_FLIGHT=1, which only has to be read",
                )?;
            }
            self.next_ring = Instant::now() + INTERVAL;
        }
        Ok(Answer::NotYet)
    }

    /// Whether the process has just refused for the sake of another watcher. Unless [`ask`](Self::ask)
    /// fails, that one is dead, and the answer will come when its lease is over.
    pub(super) fn awaits_lease(&self) -> bool {
        self.busy_at.is_some_and(|at| at.elapsed() < LEASE)
    }

    fn has_living_rival(&mut self, descriptor: &Descriptor) -> bool {
        let (owner, heartbeat) = (descriptor.get(Word::Owner), descriptor.get(Word::Heartbeat));
        if owner == 0 || owner == self.request.0 {
            return false;
        }
        self.rival.take_if(|(known, _)| *known != owner);
        let (_, first) = *self.rival.get_or_insert((owner, heartbeat));
        heartbeat != first && Request(owner).has_sent(heartbeat)
    }

    fn ready_descriptor(&self) -> Option<Descriptor> {
        let descriptor = self.target.descriptor(self.address);
        descriptor.filter(|it| {
            it.availability() == Availability::Ready && it.get(Word::Version) == VERSION
        })
    }

    /// Writes the request to `word`, and makes the next annotated call look at it.
    fn ring(&mut self, descriptor: &Descriptor, word: Word) -> io::Result<()> {
        self.rings += 1;
        let (request, stale) = (self.request.0.to_le_bytes(), [gate_byte(self.rings)]);
        let mut pieces = vec![
            (self.address + word.offset(), &request[..]),
            (descriptor.get(Word::Doorbell), &[RING]),
        ];
        let (mut link, mut seen) = (descriptor.get(Word::Gates), HashSet::new());
        // A link cannot be read if its module has just been unloaded. The write then fails too.
        while let Ok(gate @ 1..) = self.target.read_word(link)
            && seen.len() < MOST_GATES
            && seen.insert(gate)
        {
            pieces.push((gate, &stale));
            link = gate.saturating_add(NEXT_GATE_OFFSET);
        }
        self.target.write(descriptor.get(Word::Door), &pieces)
    }

    fn start_heartbeats(&mut self) -> io::Result<()> {
        let (target, address, request) = (Arc::clone(&self.target), self.address, self.request);
        let (stop, stopped) = mpsc::channel();
        let beat = move || {
            for nth in 1.. {
                let is_ours = |it: &Descriptor| it.get(Word::Owner) == request.0;
                let Some(descriptor) = target.descriptor(address).filter(is_ours) else {
                    break;
                };
                let heartbeat = request.heartbeat(nth).to_le_bytes();
                let piece = (address + Word::Heartbeat.offset(), &heartbeat[..]);
                // It fails if the door has just been renewed. The lease outlasts many heartbeats.
                let _ = target.write(descriptor.get(Word::Door), &[piece]);
                if stopped.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        };
        self.heartbeats = Some((stop, thread::Builder::new().spawn(beat)?));
        Ok(())
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.heartbeats.take() {
            drop(stop);
            let _ = thread.join();
        }
        // If this fails, the process detaches by itself, once the lease is over.
        if self.has_asked
            && let Some(descriptor) = self.ready_descriptor()
        {
            let _ = self.ring(&descriptor, Word::Leave);
        }
    }
}

fn new_request(pool_size: u64) -> Request {
    const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    let clock_source = fs::read_to_string(CLOCK_SOURCE).unwrap_or_default();
    Request::new(fastrand::u64(..), pool_size, &clock_source)
}
