//! The thread that drains the buffers: its start and end, and all that it shares with the program's.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, mem, process};

use annotate_trace::model::LabelId;

use super::buffer::Buffer;
use super::session::{Session, SessionId, SessionSettings};
use super::watchdog::{self, NO_PROGRESS};
use super::writer::Writer;
use crate::enabled::catalog::Label;
use crate::enabled::sys::fork::{InheritedList, PerProcess, lock};
use crate::enabled::sys::reentry::ReentryGuard;
use crate::enabled::sys::{os, report};
use crate::types::intern::leak;

/// The longest that a record waits in a buffer while the outputs keep up.
const DRAIN_EVERY: Duration = Duration::from_millis(20);

/// The thread ends after this many rounds without a recording thread, so that it cannot keep a
/// process alive whose own threads have all ended.
const MAX_IDLE_ROUNDS: u32 = 10;

static WRITER_THREAD: PerProcess<WriterThread> = PerProcess::new();

type Job = Box<dyn FnOnce(&mut Writer) + Send>;

pub(super) struct WriterThread {
    pid: u32,
    state: Mutex<State>,
    has_work: Condvar,
    labels: Mutex<Vec<&'static Label>>,
    /// What a forked child goes on recording to.
    settings: InheritedList<SessionSettings>,
    /// Events that found the writer stuck.
    lost: AtomicU64,
}

#[derive(Default)]
struct State {
    buffers: Vec<&'static Buffer>,
    unused_buffers: Vec<&'static Buffer>,
    jobs: Vec<Job>,
    is_woken: bool,
    is_running: bool,
    /// Rounds since the last buffer was taken back.
    idle_rounds: u32,
    /// The writer, while no thread runs it.
    parked: Option<Box<Writer>>,
}

impl WriterThread {
    pub(super) fn get() -> &'static Self {
        WRITER_THREAD.get_or_init(|parent| {
            let settings = parent.map(|parent| parent.settings.read_in_child(<[_]>::to_vec));
            Self::new(settings.unwrap_or_default())
        })
    }

    /// `None` if this process has nothing to flush or finish. A child of a raw `clone` has run no
    /// fork handler, and only its pid tells that the value is not its own.
    pub(super) fn if_recording() -> Option<&'static Self> {
        WRITER_THREAD
            .get()
            .filter(|thread| thread.pid == process::id() && !thread.settings.read(<[_]>::is_empty))
    }

    fn new(inherited: Vec<SessionSettings>) -> Self {
        // The parent's writer may have been stuck.
        watchdog::note_progress();
        let mut writer = Box::new(Writer::new());
        for session in &inherited {
            writer.add(Session::in_forked_child(session.clone()));
        }
        Self {
            pid: process::id(),
            state: Mutex::new(State {
                parked: Some(writer),
                ..State::default()
            }),
            has_work: Condvar::new(),
            labels: Mutex::default(),
            settings: InheritedList::new(inherited),
            lost: AtomicU64::new(0),
        }
    }

    /// Adds a session at start-up, without starting the thread.
    pub(super) fn add_without_starting(&self, session: Session) {
        self.remember(session.settings().clone());
        let mut state = lock(&self.state);
        match &mut state.parked {
            Some(writer) => writer.add(session),
            None => state.jobs.push(Box::new(|writer| writer.add(session))),
        }
    }

    pub(super) fn remember(&self, session: SessionSettings) {
        self.settings
            .update(|settings| settings.push(session.clone()));
    }

    pub(super) fn forget(&self, id: SessionId) {
        self.settings
            .update(|settings| settings.retain(|session| session.id != id));
    }

    /// Returns the id by which records refer to `label`.
    pub(super) fn register(&self, label: &'static Label) -> LabelId {
        let mut labels = lock(&self.labels);
        labels.push(label);
        LabelId(labels.len() as u32 - 1)
    }

    pub(super) fn count_loss(&self) {
        self.lost.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn lend_buffer(&self) -> Option<&'static Buffer> {
        static NO_MEMORY: report::Once = report::Once::new();
        let mut state = lock(&self.state);
        self.start_or_warn(&mut state);
        state.idle_rounds = 0;
        if let Some(buffer) = state.unused_buffers.pop() {
            return Some(buffer);
        }
        let buffer = Buffer::new(state.buffers.len()).map(leak);
        state.buffers.extend(buffer);
        if buffer.is_none() {
            NO_MEMORY.warn(format_args!("out of memory: a thread is not recorded"));
        }
        buffer
    }

    pub(super) fn take_back(&self, buffer: &'static Buffer) {
        lock(&self.state).unused_buffers.push(buffer);
    }

    /// Has the buffers drained now.
    pub(super) fn wake(&self) {
        let mut state = lock(&self.state);
        self.start_or_warn(&mut state);
        self.signal(state);
    }

    /// Runs `job` on the writer's thread, once every record so far has reached the outputs.
    pub(super) fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Writer) -> T + Send + 'static,
    ) -> io::Result<T> {
        let reply = Arc::new((Mutex::new(None), Condvar::new()));
        let sender = Arc::clone(&reply);
        let mut state = self
            .lock_with_timeout()
            .ok_or_else(|| self.timeout_error())?;
        self.start(&mut state)?;
        state.jobs.push(Box::new(move |writer| {
            let result = job(writer);
            *lock(&sender.0) = Some(result);
            sender.1.notify_one();
        }));
        self.signal(state);
        watchdog::wait(&reply.0, &reply.1, Option::take).ok_or_else(|| self.timeout_error())
    }

    /// A signal handler that calls `exit` may have interrupted this very thread inside the lock.
    fn lock_with_timeout(&self) -> Option<MutexGuard<'_, State>> {
        (0..100 * watchdog::MAX_CHECKS).find_map(|_| {
            let state = self.state.try_lock().ok();
            if state.is_none() {
                std::thread::sleep(watchdog::CHECK_INTERVAL / 100);
            }
            state
        })
    }

    fn timeout_error(&self) -> io::Error {
        let outputs = self.settings.read(describe_outputs);
        let lost = self.lost.load(Ordering::Relaxed);
        let message = format!(
            "cannot write {outputs}: {NO_PROGRESS}; {lost} events were not recorded, and others are unwritten"
        );
        io::Error::new(io::ErrorKind::TimedOut, message)
    }

    fn signal(&self, mut state: MutexGuard<'_, State>) {
        let was_woken = mem::replace(&mut state.is_woken, true);
        drop(state);
        if !was_woken {
            self.has_work.notify_one();
        }
    }

    fn start(&self, state: &mut State) -> io::Result<()> {
        if !state.is_running {
            watchdog::note_progress();
            os::spawn(|| Self::get().serve()).map_err(|error| {
                watchdog::note_stuck();
                let message = format!("cannot start the recorder's thread: {error}");
                io::Error::new(error.kind(), message)
            })?;
            state.is_running = true;
        }
        Ok(())
    }

    fn start_or_warn(&self, state: &mut State) {
        static NO_THREAD: report::Once = report::Once::new();
        if let Err(error) = self.start(state) {
            NO_THREAD.warn(format_args!("{error}"));
        }
    }

    /// The writer's thread.
    fn serve(&self) {
        // Never left, so that an annotated allocator is unheard here to the very end.
        mem::forget(ReentryGuard::enter());
        let mut state = lock(&self.state);
        let Some(mut writer) = state.parked.take() else {
            return;
        };
        let mut words = Vec::new();
        loop {
            if !state.is_woken {
                let woken = self.has_work.wait_timeout(state, DRAIN_EVERY);
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
            state.is_woken = false;
            if state.unused_buffers.len() == state.buffers.len() {
                state.idle_rounds += 1;
            }
            let jobs = mem::take(&mut state.jobs);
            drop(state);

            self.drain(&mut writer, &mut words);
            if !jobs.is_empty() {
                // The second round finds the start of any range whose end the first one found.
                self.drain(&mut writer, &mut words);
            }
            jobs.into_iter().for_each(|job| job(&mut writer));

            state = lock(&self.state);
            if !state.is_woken && (state.idle_rounds >= MAX_IDLE_ROUNDS || writer.has_no_sessions())
            {
                state.parked = Some(writer);
                state.is_running = false;
                return;
            }
        }
    }

    fn drain(&self, writer: &mut Writer, words: &mut Vec<u64>) {
        let buffers = lock(&self.state).buffers.clone();
        for buffer in buffers {
            buffer.take(words);
            if !words.is_empty() {
                // Each label that these records name was registered before they were appended.
                writer.learn_labels(&lock(&self.labels));
                writer.read(buffer.number, words);
                words.clear();
            }
        }
        writer.end_round(self.lost.swap(0, Ordering::Relaxed));
    }
}

/// The paths of the sessions' traces, for a message.
fn describe_outputs(sessions: &[SessionSettings]) -> String {
    let traces = sessions.iter().filter_map(|session| session.trace.as_ref());
    let paths: Vec<_> = traces
        .map(|trace| trace.path().display().to_string())
        .collect();
    if paths.is_empty() {
        return "the summary".to_owned();
    }
    paths.join(" or ")
}
