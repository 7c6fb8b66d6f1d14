//! The writer's thread, which drains the buffers: how it starts and ends, and the state that it
//! shares with the program's threads.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, mem, process};

use annotate_trace::model::LabelId;

use super::buffer::{Buffer, WORDS};
use super::buffers::Buffers;
use super::file_thread;
use super::late_fields::LateFieldQueue;
use super::session::{Session, SessionId, SessionSettings};
use super::watchdog::{self, NO_PROGRESS};
use super::write_through::{self, Budget};
use super::writer::{GAP_LABEL, Writer};
use crate::enabled::backend::Record;
use crate::enabled::backend::records::clock;
use crate::enabled::catalog::Label;
use crate::enabled::runtime::ReentryGuard;
use crate::enabled::sys::fork::{InheritedList, PerProcess, lock};
use crate::enabled::sys::{os, report};

/// The longest that a record waits in a buffer while the outputs keep up.
const DRAIN_EVERY: Duration = Duration::from_millis(20);

/// The thread ends after this many rounds without a recording thread, so that it cannot keep a
/// process alive whose own threads have all ended.
const MAX_ROUNDS_WITHOUT_THREADS: u32 = 10;

/// A thread that could not be started is not tried again for this long, since trying is slow.
const RETRY_AFTER_NANOS: u64 = 1_000_000_000;

static WRITER_THREAD: PerProcess<WriterThread> = PerProcess::new();

type Job = Box<dyn FnOnce(&mut Writer) + Send>;

pub(super) struct WriterThread {
    pid: u32,
    state: Mutex<State>,
    has_work: Condvar,
    labels: Mutex<Vec<&'static Label>>,
    late_fields: LateFieldQueue,
    /// What a forked child goes on recording to.
    settings: InheritedList<SessionSettings>,
    /// Events that found the writer stuck.
    lost: AtomicU64,
    /// Whether the end of a range was lost for want of memory.
    is_out_of_memory: AtomicBool,
    /// The monotonic time of the next try to start the thread. 0 unless the last one failed.
    retry_at: AtomicU64,
    no_thread_warning: report::Once,
    /// In a worker: whether a range has begun,
    has_ranges: AtomicBool,
    /// the budget of its threads' waits,
    waits: Budget,
    /// that of the saves of its summary, which take much longer than a trace's writes,
    saves: Budget,
    /// and how many start/end ranges are open.
    pub(super) started: AtomicI64,
}

#[derive(Default)]
struct State {
    buffers: Buffers,
    jobs: Vec<Job>,
    is_woken: bool,
    is_running: bool,
    /// Rounds since the last buffer was taken back.
    rounds_without_threads: u32,
    /// The writer, while no thread runs it.
    parked: Option<&'static mut Writer>,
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
            .filter(|thread| thread.pid == process::id() && thread.settings.has(&|_| true))
    }

    fn new(inherited: Vec<SessionSettings>) -> Self {
        watchdog::reset();
        let writer = Box::leak(Box::new(Writer::new()));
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
            late_fields: LateFieldQueue::default(),
            settings: InheritedList::new(inherited),
            lost: AtomicU64::new(0),
            is_out_of_memory: AtomicBool::new(false),
            retry_at: AtomicU64::new(0),
            no_thread_warning: report::Once::new(),
            has_ranges: AtomicBool::new(false),
            waits: Budget::default(),
            saves: Budget::default(),
            started: AtomicI64::new(0),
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
            .update(&mut |settings| settings.push(session.clone()));
    }

    pub(super) fn forget(&self, id: SessionId) {
        self.settings
            .update(&mut |settings| settings.retain(|session| session.id != id));
    }

    /// Returns the id by which records refer to `label`.
    pub(super) fn register(&self, label: &'static Label) -> LabelId {
        let mut labels = lock(&self.labels);
        if labels.len() == GAP_LABEL.index() {
            labels.push(Label::unnamed(label.domain, None));
        }
        labels.push(label);
        LabelId(labels.len() as u32 - 1)
    }

    pub(super) fn add_late_fields(&self, record: Record<'_>) {
        let ticks = clock::ticks();
        if !self.late_fields.try_append(record, ticks) {
            self.wake();
            if !self.late_fields.append(record, ticks) {
                self.count_loss();
            }
        }
    }

    pub(super) fn count_loss(&self) {
        self.lost.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn note_out_of_memory(&self) {
        self.is_out_of_memory.store(true, Ordering::Relaxed);
    }

    pub(super) fn lend_buffer(&self) -> Option<Arc<Buffer>> {
        static NO_MEMORY: report::Once = report::Once::new();
        self.renew_write_through();
        let mut state = lock(&self.state);
        if self.may_start() {
            self.start_or_warn(&mut state);
        }
        state.rounds_without_threads = 0;
        let buffer = state.buffers.lend();
        match &buffer {
            Some(buffer) => buffer.thread_id.store(os::thread_id(), Ordering::Relaxed),
            None => NO_MEMORY.warn(format_args!("out of memory: a thread is not recorded")),
        }
        buffer
    }

    /// A count that changes whenever the thread records anything.
    pub(super) fn words_appended_by(&self, thread_id: u64) -> u64 {
        let buffers = lock(&self.state).buffers.all();
        let its_own = buffers
            .iter()
            .filter(|buffer| buffer.thread_id.load(Ordering::Relaxed) == thread_id);
        its_own.map(|buffer| buffer.ring.head()).sum()
    }

    pub(super) fn take_back(&self, number: usize) {
        let state = &mut *lock(&self.state);
        state.buffers.take_back(number);
        // Between recordings no thread would free the buffer. Reading it then touches no file.
        if let Some(writer) = &mut state.parked
            && writer.has_no_sessions()
        {
            for buffer in state.buffers.take_surplus() {
                self.read(&buffer, writer, &mut Vec::new());
                writer.forget_buffer(buffer.number);
                state.buffers.remove(&buffer);
            }
        }
    }

    /// Has the buffers drained now.
    pub(super) fn wake(&self) {
        if self.may_start() {
            let mut state = lock(&self.state);
            self.start_or_warn(&mut state);
            self.signal(state);
        }
    }

    /// Has records written through, in a worker that has outputs and the budget for it.
    fn renew_write_through(&self) {
        write_through::switch(
            write_through::is_worker()
                && self.settings.has(&SessionSettings::has_outputs)
                && !self.waits.is_spent(),
        );
    }

    /// Before a worker's first range, makes its outputs. However it ends, they then tell of it.
    pub(super) fn expect_ranges(&self) {
        if !self.has_ranges.load(Ordering::Relaxed)
            && !self.has_ranges.swap(true, Ordering::Relaxed)
        {
            self.write_now(|writer, now| {
                writer.expect_ranges();
                let _ = writer.flush(now);
                writer.save_in_worker();
            });
        }
    }

    /// For a worker: waits until every record so far would outlast the process. Once the budget is
    /// spent, records go the quick way until a later round of the writer's.
    pub(super) fn write_through(&self) {
        (self.waits).spend(|| self.write_now(|writer, now| _ = writer.flush(now)));
        if self.settings.has(&SessionSettings::has_summary) && !self.saves.is_spent() {
            (self.saves).spend(|| self.write_now(|writer, _| writer.save_in_worker()));
        }
        if self.waits.is_spent() {
            write_through::switch(false);
        }
    }

    /// Returns whether the writer did it. The trouble of an output is reported where it arises.
    fn write_now(&self, write: fn(&mut Writer, now: u64)) -> bool {
        let (_errno, now) = (os::KeptErrno::new(), os::monotonic_nanos());
        let job = Box::new(move |writer: &mut Writer| write(writer, now));
        self.may_start() && self.run_job(lock(&self.state), job).is_ok()
    }

    /// Runs `job` on the writer's thread, once every record so far has reached the outputs.
    pub(super) fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Writer) -> T + Send + 'static,
    ) -> io::Result<T> {
        let reply = Arc::new(Mutex::new(None));
        let sender = Arc::clone(&reply);
        let job = Box::new(move |writer: &mut Writer| *lock(&sender) = Some(job(writer)));
        let state = self.lock_with_timeout();
        self.run_job(state.ok_or_else(|| self.timeout_error())?, job)?;
        lock(&reply).take().ok_or_else(|| self.timeout_error())
    }

    /// It is not generic, so that it is compiled once.
    fn run_job(&self, mut state: MutexGuard<'_, State>, job: Job) -> io::Result<()> {
        let is_done = Arc::new((Mutex::new(None), Condvar::new()));
        let sender = Arc::clone(&is_done);
        self.start(&mut state)?;
        state.jobs.push(Box::new(move |writer| {
            job(writer);
            *lock(&sender.0) = Some(());
            sender.1.notify_one();
        }));
        self.signal(state);
        watchdog::wait(&is_done.0, &is_done.1, Option::take).ok_or_else(|| self.timeout_error())
    }

    /// Waits until a summary's file has every range so far. Any trouble is reported at exit.
    pub(super) fn save_summary(&self) {
        if self.settings.has(&SessionSettings::has_summary_file) {
            let _ = self.run(Writer::save_summary);
        }
    }

    /// Prints an error of [`run`](Self::run). That the thread cannot start is said only once.
    pub(super) fn warn(&self, error: &io::Error) {
        if self.retry_at.load(Ordering::Relaxed) == 0 {
            report::warn(format_args!("{error}"));
        } else {
            self.no_thread_warning.warn(format_args!("{error}"));
        }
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

    fn may_start(&self) -> bool {
        let retry_at = self.retry_at.load(Ordering::Relaxed);
        retry_at == 0 || os::monotonic_nanos() >= retry_at
    }

    fn start(&self, state: &mut State) -> io::Result<()> {
        if !state.is_running {
            watchdog::note_progress();
            os::spawn(|| Self::get().serve()).map_err(|error| {
                watchdog::note_stuck();
                let retry_at = os::monotonic_nanos() + RETRY_AFTER_NANOS;
                self.retry_at.store(retry_at, Ordering::Relaxed);
                let message = format!("cannot start the recorder's thread: {error}");
                io::Error::new(error.kind(), message)
            })?;
            if let Some(writer) = &mut state.parked {
                writer.isolate_files();
            }
            self.retry_at.store(0, Ordering::Relaxed);
            state.is_running = true;
        }
        Ok(())
    }

    fn start_or_warn(&self, state: &mut State) {
        if let Err(error) = self.start(state) {
            self.warn(&error);
        }
    }

    /// The writer's thread.
    fn serve(&self) {
        // Never left, so that an annotated allocator is unheard here to the very end.
        mem::forget(ReentryGuard::enter());
        let mut state = lock(&self.state);
        let Some(writer) = state.parked.take() else {
            return;
        };
        let mut words = Vec::with_capacity(WORDS);
        loop {
            if !state.is_woken {
                let woken = self.has_work.wait_timeout(state, DRAIN_EVERY);
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
            state.is_woken = false;
            if !state.buffers.is_any_lent() {
                state.rounds_without_threads += 1;
            }
            let is_last_round = state.rounds_without_threads == MAX_ROUNDS_WITHOUT_THREADS;
            let jobs = mem::take(&mut state.jobs);
            drop(state);

            self.drain(writer, &mut words);
            if !jobs.is_empty() {
                // The second round finds the start of any range whose end the first one found.
                self.drain(writer, &mut words);
            } else if write_through::is_worker() {
                self.save_unasked(writer);
                self.renew_write_through();
            }
            for job in jobs {
                job(writer);
                writer.isolate_files();
            }
            if is_last_round {
                writer.save_summary();
            }

            state = lock(&self.state);
            let is_needed = state.is_woken || state.buffers.has_surplus();
            if !is_needed
                && (state.rounds_without_threads >= MAX_ROUNDS_WITHOUT_THREADS
                    || writer.has_no_sessions())
            {
                state.parked = Some(writer);
                state.is_running = false;
                file_thread::stop();
                return;
            }
        }
    }

    /// For a worker that may be ended inside a range, or after its budget for waits was spent.
    fn save_unasked(&self, writer: &mut Writer) {
        if writer.has_unsaved_records && !self.saves.is_spent() {
            self.saves.spend(|| {
                writer.save_in_worker();
                true
            });
        }
    }

    fn drain(&self, writer: &mut Writer, words: &mut Vec<u64>) {
        let mut state = lock(&self.state);
        let (buffers, surplus) = (state.buffers.all(), state.buffers.take_surplus());
        drop(state);
        for buffer in buffers {
            self.read(&buffer, writer, words);
        }
        for buffer in surplus {
            writer.forget_buffer(buffer.number);
            lock(&self.state).buffers.remove(&buffer);
        }
        writer.end_round(self.lost.swap(0, Ordering::Relaxed));
    }

    /// `words` is empty, before and after.
    fn read(&self, buffer: &Buffer, writer: &mut Writer, words: &mut Vec<u64>) {
        let mut backlog = buffer.take(words);
        // Set before any record that follows the lost one was appended.
        if self.is_out_of_memory.swap(false, Ordering::Relaxed) {
            writer.run_out_of_memory();
        }
        writer.read_late_fields(&self.late_fields);
        for records in [&mut *words, &mut backlog] {
            if !records.is_empty() {
                writer.read(buffer.number, records, &self.labels);
            }
        }
        words.clear();
    }
}

/// The paths of the sessions' traces, for a message.
fn describe_outputs(sessions: &[SessionSettings]) -> String {
    let mut paths = String::new();
    for trace in sessions.iter().filter_map(|session| session.trace.as_ref()) {
        let or = if paths.is_empty() { "" } else { " or " };
        paths += &format!("{or}{}", trace.path().display());
    }
    if paths.is_empty() {
        return "the summary".to_owned();
    }
    paths
}
