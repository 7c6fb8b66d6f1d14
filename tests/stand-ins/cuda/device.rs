//! The device's books. A handle is an address, which a later context or stream gets again.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::sync::LazyLock;
use std::time::Instant;

/// The error is a `CUresult`.
pub(crate) type Result<T> = std::result::Result<T, c_int>;

pub(crate) const NOT_INITIALISED: c_int = 3;
const INVALID_CONTEXT: c_int = 201;
const INVALID_HANDLE: c_int = 400;
const NOT_READY: c_int = 600;
const ILLEGAL_ADDRESS: c_int = 700;
const CONTEXT_DESTROYED: c_int = 709;
pub(crate) const NOT_SUPPORTED: c_int = 801;
const BARRED_IN_CAPTURE: c_int = 900;
const LEGACY_STREAM_IN_CAPTURE: c_int = 906;

pub(crate) const GLOBAL_MODE: c_int = 0;
const RELAXED_MODE: c_int = 2;
const NON_BLOCKING: c_uint = 1;
const NO_TIMING: c_uint = 2;

/// The primary context's handle. A context's own address is also that of its default stream.
pub(crate) const PRIMARY: usize = 0x1000;
const FIRST_STREAM: usize = 0x100_0000;

/// The device's clock is this far ahead of the host's, and gains 30 ppm.
const CLOCK_OFFSET: u64 = 322_000_000_000;
const CLOCK_RATE: f64 = 1.000_03;

/// What the driver keeps for a thread of the host.
#[derive(Clone, Copy)]
pub(crate) struct Thread {
    pub(crate) context: usize,
    pub(crate) mode: c_int,
}

struct Context {
    id: u64,
    has_failed: bool,
}

#[derive(Default)]
pub(crate) struct Stream {
    pub(crate) id: u64,
    pub(crate) context: usize,
    /// The mode of its capture.
    pub(crate) capture: Option<c_int>,
    pub(crate) is_green: bool,
    is_blocking: bool,
    /// The device's time at the end of all that it has been given.
    free_from: u64,
    /// Whether it has unfinished work or events. New ones then follow with no gap.
    is_busy: bool,
}

struct Event {
    context: usize,
    context_id: u64,
    has_timing: bool,
    /// That of its latest record, or 0.
    stream_id: u64,
    /// On the device's clock. `None` until it is recorded.
    time: Option<u64>,
    is_reached: bool,
    is_read: bool,
}

pub(crate) struct Device {
    contexts: BTreeMap<usize, Context>,
    streams: BTreeMap<usize, Stream>,
    /// Their handles are not reused, so that a stale one is always seen.
    events: BTreeMap<usize, Event>,
    last_event: usize,
    last_id: u64,
    primary_holders: u32,
    /// The longest time that has been asked for between two events.
    pub(crate) longest_elapsed: u64,
    pub(crate) faults: Vec<&'static str>,
}

fn free_address<T>(taken: &BTreeMap<usize, T>, first: usize) -> usize {
    let mut addresses = (first..).step_by(0x100);
    addresses.find(|it| !taken.contains_key(it)).unwrap()
}

impl Stream {
    /// Returns the time at which the work ends.
    fn enqueue(&mut self, nanos: u64) -> u64 {
        static BOOT: LazyLock<Instant> = LazyLock::new(Instant::now);

        if !std::mem::replace(&mut self.is_busy, true) {
            let now = CLOCK_OFFSET + (BOOT.elapsed().as_nanos() as f64 * CLOCK_RATE) as u64;
            self.free_from = self.free_from.max(now);
        }
        self.free_from += nanos;
        self.free_from
    }
}

impl Device {
    pub(crate) const fn new() -> Self {
        Self {
            contexts: BTreeMap::new(),
            streams: BTreeMap::new(),
            events: BTreeMap::new(),
            last_event: 0,
            last_id: 0,
            primary_holders: 0,
            longest_elapsed: 0,
            faults: Vec::new(),
        }
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn refuse<T>(&mut self, fault: &'static str, error: c_int) -> Result<T> {
        self.faults.push(fault);
        Err(error)
    }

    pub(crate) fn context_id(&self, context: usize) -> Result<u64> {
        let error = if context == 0 {
            INVALID_CONTEXT
        } else {
            CONTEXT_DESTROYED
        };
        self.contexts.get(&context).map(|it| it.id).ok_or(error)
    }

    fn add_context(&mut self, address: usize) -> usize {
        let (id, has_failed) = (self.new_id(), false);
        self.contexts.insert(address, Context { id, has_failed });
        self.add_stream(address, address, false)
    }

    pub(crate) fn create_context(&mut self) -> usize {
        self.add_context(free_address(&self.contexts, 2 * PRIMARY))
    }

    pub(crate) fn destroy_context(&mut self, context: usize) -> Result<()> {
        self.streams.retain(|_, stream| stream.context != context);
        self.contexts
            .remove(&context)
            .map(drop)
            .ok_or(INVALID_CONTEXT)
    }

    pub(crate) fn retain_primary(&mut self) -> usize {
        self.primary_holders += 1;
        if !self.contexts.contains_key(&PRIMARY) {
            self.add_context(PRIMARY);
        }
        PRIMARY
    }

    pub(crate) fn release_primary(&mut self) -> Result<()> {
        self.primary_holders = self.primary_holders.checked_sub(1).ok_or(INVALID_CONTEXT)?;
        match self.primary_holders {
            0 => self.destroy_context(PRIMARY),
            _ => Ok(()),
        }
    }

    pub(crate) fn fail(&mut self, context: usize) -> Result<()> {
        let context = self.contexts.get_mut(&context).ok_or(INVALID_CONTEXT)?;
        context.has_failed = true;
        Ok(())
    }

    fn add_stream(&mut self, address: usize, context: usize, is_blocking: bool) -> usize {
        let stream = Stream {
            id: self.new_id(),
            context,
            is_blocking,
            ..Stream::default()
        };
        self.streams.insert(address, stream);
        address
    }

    pub(crate) fn create_stream(&mut self, thread: Thread, flags: c_uint) -> Result<usize> {
        self.context_id(thread.context)?;
        let address = free_address(&self.streams, FIRST_STREAM);
        Ok(self.add_stream(address, thread.context, flags & NON_BLOCKING == 0))
    }

    pub(crate) fn destroy_stream(&mut self, stream: usize) -> Result<()> {
        self.streams.remove(&stream).map(drop).ok_or(INVALID_HANDLE)
    }

    /// All the special handles stand for the one default stream of the current context.
    pub(crate) fn stream(&mut self, thread: Thread, handle: usize) -> Result<&mut Stream> {
        let address = match handle {
            0..=2 => self.context_id(thread.context).map(|_| thread.context)?,
            _ => handle,
        };
        if !self.streams.contains_key(&address) {
            return self.refuse("a dead stream", INVALID_HANDLE);
        }
        self.streams.get_mut(&address).ok_or(INVALID_HANDLE)
    }

    pub(crate) fn is_capturing(&mut self, thread: Thread, handle: usize) -> Result<bool> {
        let Stream {
            context, capture, ..
        } = *self.stream(thread, handle)?;
        let joins_legacy = |it: &Stream| it.context == context && it.is_blocking;
        let mut captures = self.streams.values().filter(|it| it.capture.is_some());
        match handle {
            0 | 1 if captures.any(joins_legacy) => Err(LEGACY_STREAM_IN_CAPTURE),
            _ => Ok(capture.is_some()),
        }
    }

    pub(crate) fn launch(&mut self, thread: Thread, stream: usize, nanos: u64) -> Result<()> {
        if !self.is_capturing(thread, stream)? {
            self.stream(thread, stream)?.enqueue(nanos);
        }
        Ok(())
    }

    pub(crate) fn finish(&mut self) {
        self.streams.values_mut().for_each(|it| it.is_busy = false);
        self.events.values_mut().for_each(|it| it.is_reached = true);
    }

    pub(crate) fn finish_stream(&mut self, thread: Thread, stream: usize) -> Result<()> {
        let stream = self.stream(thread, stream)?;
        stream.is_busy = false;
        let id = stream.id;
        let its = self.events.values_mut().filter(|it| it.stream_id == id);
        its.for_each(|it| it.is_reached = true);
        Ok(())
    }

    /// Later work on `stream` starts when `other` has done all that it has been given.
    pub(crate) fn wait_for(&mut self, thread: Thread, stream: usize, other: usize) -> Result<()> {
        let other = self.stream(thread, other)?.free_from;
        let stream = self.stream(thread, stream)?;
        stream.free_from = stream.enqueue(0).max(other);
        Ok(())
    }

    pub(crate) fn live_events(&self) -> u64 {
        self.events.len() as u64
    }

    pub(crate) fn create_event(&mut self, thread: Thread, flags: c_uint) -> Result<usize> {
        let event = Event {
            context: thread.context,
            context_id: self.context_id(thread.context)?,
            has_timing: flags & NO_TIMING == 0,
            stream_id: 0,
            time: None,
            is_reached: true,
            is_read: true,
        };
        self.last_event += 8;
        self.events.insert(self.last_event, event);
        Ok(self.last_event)
    }

    fn event(&mut self, handle: usize) -> Result<&mut Event> {
        let Some(event) = self.events.get(&handle) else {
            return self.refuse("a destroyed event", INVALID_HANDLE);
        };
        match self
            .contexts
            .get(&event.context)
            .filter(|it| it.id == event.context_id)
        {
            None => self.refuse("a dead context's event", CONTEXT_DESTROYED),
            Some(context) if context.has_failed => Err(ILLEGAL_ADDRESS),
            Some(_) => self.events.get_mut(&handle).ok_or(INVALID_HANDLE),
        }
    }

    pub(crate) fn destroy_event(&mut self, event: usize) -> Result<()> {
        self.event(event)?;
        self.events.remove(&event);
        Ok(())
    }

    pub(crate) fn record(&mut self, thread: Thread, handle: usize, stream: usize) -> Result<()> {
        let Event {
            context, is_read, ..
        } = *self.event(handle)?;
        if self.stream(thread, stream)?.context != context {
            return Err(INVALID_HANDLE);
        }
        if self.is_capturing(thread, stream) != Ok(false) {
            return self.refuse("a record on a capturing stream", BARRED_IN_CAPTURE);
        }
        if !is_read {
            self.faults.push("an unread event recorded again");
        }
        let stream = self.stream(thread, stream)?;
        let (time, stream_id) = (stream.enqueue(0), stream.id);
        let event = self.event(handle)?;
        event.stream_id = stream_id;
        (event.time, event.is_reached, event.is_read) = (Some(time), false, false);
        Ok(())
    }

    pub(crate) fn query(&mut self, thread: Thread, event: usize) -> Result<()> {
        let is_global = |stream: &Stream| stream.capture == Some(GLOBAL_MODE);
        if thread.mode != RELAXED_MODE && self.streams.values().any(is_global) {
            return self.refuse("a query outside relaxed mode", BARRED_IN_CAPTURE);
        }
        self.event(event)?.is_reached.then_some(()).ok_or(NOT_READY)
    }

    pub(crate) fn elapsed(&mut self, thread: Thread, start: usize, end: usize) -> Result<f32> {
        if self.event(start)?.context != self.event(end)?.context {
            return Err(INVALID_HANDLE);
        }
        let mut read = |handle| {
            let event = self.event(handle)?;
            let time = event
                .time
                .filter(|_| event.has_timing)
                .ok_or(INVALID_HANDLE)?;
            self.query(thread, handle)?;
            self.event(handle)?.is_read = true;
            Result::Ok(time)
        };
        let (start, end) = (read(start)?, read(end)?);
        self.longest_elapsed = self.longest_elapsed.max(start.abs_diff(end));
        Ok(((end as f64 - start as f64) / 1e6) as f32)
    }
}
