//! The tool's half of attaching to one copy of the library. Nothing else writes to a process.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, io};

use annotate_trace::pool::attach::{
    Availability, Descriptor, NEXT_GATE_OFFSET, RING, Refusal, Request, Word, gate_byte,
};
use anyhow::{Context, Result, bail};

use super::host::Host;

/// Between two rings, and between two heartbeats.
const INTERVAL: Duration = Duration::from_millis(100);
/// No program has more sites.
const MOST_GATES: usize = 1 << 22;
/// A library that is being unloaded waits only briefly for a tool. So the descriptor is checked
/// again after this many gates.
const GATES_PER_CHECK: usize = 64;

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
    host: Arc<Host>,
    /// That of the descriptor.
    address: u64,
    request: Request,
    /// Whether the request has been written.
    has_asked: bool,
    rings: u64,
    next_ring: Instant,
    /// Another tool's request, and the first heartbeat that was seen with it.
    rival: Option<(u64, u64)>,
    /// The heartbeats have a thread, so that a slow round of reading does not end the lease.
    heartbeats: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Attachment {
    pub(super) fn new(host: &Arc<Host>, address: u64, pool_size: u64) -> Self {
        Self {
            host: Arc::clone(host),
            address,
            request: new_request(pool_size),
            has_asked: false,
            rings: 0,
            next_ring: Instant::now(),
            rival: None,
            heartbeats: None,
        }
    }

    /// To be called until it gives something else than [`Answer::NotYet`].
    pub(super) fn ask(&mut self) -> Result<Answer> {
        let Some(descriptor) = self.host.descriptor(self.address) else {
            return Ok(Answer::Gone);
        };
        match descriptor.availability() {
            Availability::Ready => {}
            Availability::Gone => return Ok(Answer::Gone),
            Availability::Declined => bail!(
                "it declines tools, since it was started with ANNOTATE_ATTACH=0; start it without that, \
                 or with ANNOTATE_FLIGHT=1, which can be read all the same"
            ),
        }
        match descriptor.answer_to(self.request) {
            Some(Ok(pool)) => {
                self.start_heartbeats()?;
                return Ok(Answer::Pool(pool));
            }
            Some(Err(Refusal::NoMemory)) => {
                bail!("it has no memory for a pool; ask for a smaller one, such as --pool-size 1M")
            }
            // If that tool has died, its lease will soon be over.
            Some(Err(Refusal::Busy)) => self.request = new_request(self.request.size()),
            None => {}
        }
        if self.has_living_rival(&descriptor) {
            bail!(
                "another `annotate record` or `annotate top` is attached to it; end that one first, or \
                 start the process with ANNOTATE_FLIGHT=1, which any number of tools can read"
            );
        }
        if Instant::now() >= self.next_ring {
            self.has_asked = true;
            let written = write_word(&self.host, self.address, Word::Request, self.request.0);
            let result = written.and_then(|()| self.ring());
            if self.ready_descriptor().is_some() {
                result.context("cannot write to its memory")?;
            }
            self.next_ring = Instant::now() + INTERVAL;
        }
        Ok(Answer::NotYet)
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
        let descriptor = self.host.descriptor(self.address);
        descriptor.filter(|it| it.availability() == Availability::Ready)
    }

    /// Makes the next annotated call look at the descriptor.
    fn ring(&mut self) -> io::Result<()> {
        let Some(descriptor) = self.ready_descriptor() else {
            return Ok(());
        };
        self.rings += 1;
        self.host.write(descriptor.get(Word::Doorbell), &[RING])?;
        let mut gate = self.host.read_word(descriptor.get(Word::Gates))?;
        let mut seen = HashSet::new();
        while gate != 0 && seen.len() < MOST_GATES && seen.insert(gate) {
            if seen.len() % GATES_PER_CHECK == 0 && self.ready_descriptor().is_none() {
                break;
            }
            // A gate cannot be read if its module has just been unloaded. The next ring will do.
            let Ok(next) = self.host.read_word(gate.saturating_add(NEXT_GATE_OFFSET)) else {
                break;
            };
            self.host.write(gate, &[gate_byte(self.rings)])?;
            gate = next;
        }
        Ok(())
    }

    fn start_heartbeats(&mut self) -> io::Result<()> {
        let (host, address, request) = (Arc::clone(&self.host), self.address, self.request);
        let (stop, stopped) = mpsc::channel();
        let beat = move || {
            for nth in 1.. {
                let owner = host.descriptor(address).map(|it| it.get(Word::Owner));
                if owner != Some(request.0)
                    || write_word(&host, address, Word::Heartbeat, request.heartbeat(nth)).is_err()
                    || stopped.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout)
                {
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
        if self.has_asked && self.ready_descriptor().is_some() {
            let written = write_word(&self.host, self.address, Word::Leave, self.request.0);
            let _ = written.and_then(|()| self.ring());
        }
    }
}

fn new_request(pool_size: u64) -> Request {
    const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    let clock_source = fs::read_to_string(CLOCK_SOURCE).unwrap_or_default();
    Request::new(fastrand::u64(..), pool_size, &clock_source)
}

fn write_word(host: &Host, descriptor: u64, word: Word, value: u64) -> io::Result<()> {
    host.write(descriptor + word.offset(), &value.to_le_bytes())
}
