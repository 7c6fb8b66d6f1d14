//! The least that a launcher must do, as `docs/flight-format.md` outlines it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use annotate_tests::{Inbox, Outcome, PoolReader, Program, Running, Scratch};
use annotate_trace::model::{EventSink, ProcessInfo};
use annotate_trace::pool::Losses;
use annotate_trace::pool::launcher::{LOCK_FILE, SOCKET, VARIABLE, encode_settings};
use annotate_trace::pool::layout::DEFAULT_SIZE;
use annotate_trace::quantity::parse_size;

use crate::events::{PoolAt, try_lock};

pub(crate) struct Launcher<Sink> {
    pub(crate) folder: PathBuf,
    /// Dropping it is all that a process sees of its launcher's death.
    pub(crate) lock: Option<File>,
    inbox: Inbox,
    new_sink: fn(&ProcessInfo) -> Sink,
    pools: Vec<(PoolAt, PoolReader, Sink)>,
    finished: Vec<Finished<Sink>>,
    _scratch: Scratch,
}

pub(crate) struct Finished<Sink> {
    pub(crate) process: ProcessInfo,
    pub(crate) sink: Sink,
    pub(crate) losses: Losses,
}

impl<Sink: EventSink> Launcher<Sink> {
    pub(crate) fn new(size: &str, new_sink: fn(&ProcessInfo) -> Sink) -> Self {
        let scratch = Scratch::new();
        let folder = scratch.join("run");
        fs::create_dir(&folder).unwrap();
        let size = parse_size(size).unwrap_or(DEFAULT_SIZE);
        fs::write(folder.join(LOCK_FILE), encode_settings(size)).unwrap();
        let lock = File::open(folder.join(LOCK_FILE)).unwrap();
        assert!(try_lock(&lock, libc::LOCK_EX));
        Self {
            inbox: Inbox::at(&folder.join(SOCKET)),
            folder,
            lock: Some(lock),
            new_sink,
            pools: Vec::new(),
            finished: Vec::new(),
            _scratch: scratch,
        }
    }

    pub(crate) fn launch(&self, program: Program) -> Program {
        program.env(VARIABLE, &self.folder)
    }

    /// Returns whether there was anything new.
    pub(crate) fn poll(&mut self) -> bool {
        while let Some(file) = self.inbox.take() {
            let pool = PoolAt { file, start: 0 };
            let reader = PoolReader::open(&pool).unwrap();
            let sink = (self.new_sink)(reader.process());
            self.pools.push((pool, reader, sink));
        }
        let mut has_news = false;
        for (pool, mut reader, mut sink) in std::mem::take(&mut self.pools) {
            let is_alive = pool.is_alive();
            has_news |= reader.follow(&pool, &mut sink).unwrap();
            if is_alive {
                let write = |offset, bytes: &[u8]| pool.file.write_all_at(bytes, offset);
                reader.collector.free_blocks(write).unwrap();
                self.pools.push((pool, reader, sink));
            } else {
                self.finished.push(Finished {
                    process: reader.process().clone(),
                    losses: reader.finish(None, &mut sink).losses,
                    sink,
                });
            }
        }
        has_news
    }

    /// The first of the pools that are being read.
    pub(crate) fn pool(&self) -> &PoolAt {
        &self.pools[0].0
    }

    /// Drains the pools until the program has ended, and returns them in the order of their births.
    pub(crate) fn wait(mut self, running: Running) -> (Outcome, Vec<Finished<Sink>>) {
        let waiting = thread::spawn(|| running.wait());
        let mut has_ended = false;
        while !has_ended || !self.pools.is_empty() {
            has_ended = waiting.is_finished();
            if !self.poll() {
                thread::sleep(Duration::from_millis(1));
            }
        }
        let outcome = waiting.join().unwrap();
        assert!(outcome.status.success(), "{outcome}");
        // The lock, the socket, and the link that names the first process.
        assert_eq!(fs::read_dir(&self.folder).unwrap().count(), 3);
        self.finished.sort_by_key(|it| it.process.began_monotonic);
        (outcome, self.finished)
    }

    pub(crate) fn run(self, program: Program) -> (Outcome, Vec<Finished<Sink>>) {
        let running = self.launch(program).spawn();
        self.wait(running)
    }
}
