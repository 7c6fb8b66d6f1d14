//! Drains one process's pool into a trace, as `annotate run` does.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use annotate_tests::{Inbox, Outcome, PoolReader, Program};
use annotate_trace::encoder::{Encoder, TraceOptions};
use annotate_trace::pool::PoolBytes;
use annotate_trace::pool::launcher::{LOCK_FILE, SOCKET, VARIABLE, encode_settings};
use annotate_trace::quantity::parse_size;

const NAP: Duration = Duration::from_micros(200);

struct Pool(File);

impl PoolBytes for Pool {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(into, offset)
    }
}

fn try_lock(file: &File) -> bool {
    // SAFETY: the descriptor is open.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) == 0 }
}

/// Runs `program` with a pool of `size`, and writes all that it records to `trace`.
pub fn run(program: Program, size: &str, trace: &Path) -> Outcome {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let settings = encode_settings(parse_size(size).unwrap());
    fs::write(folder.path().join(LOCK_FILE), settings).unwrap();
    let lock = File::open(folder.path().join(LOCK_FILE)).unwrap();
    assert!(try_lock(&lock));
    let inbox = Inbox::at(&folder.path().join(SOCKET));
    let running = program.env(VARIABLE, folder.path()).spawn();

    let take = |_| {
        thread::sleep(NAP);
        inbox.take()
    };
    let pool = Pool((0..100_000).find_map(take).expect("a pool"));
    let mut reader = PoolReader::open(&pool).unwrap();
    let mut encoder = Encoder::new(trace, reader.process(), TraceOptions::default());
    let mut file = File::create(trace).unwrap();
    let mut write = |bytes: &mut Vec<u8>| file.write_all(bytes.drain(..).as_slice()).unwrap();
    let mut has_ended = false;
    while !has_ended {
        has_ended = try_lock(&pool.0);
        let has_news = reader.follow(&pool, encoder.format()).unwrap();
        let freed = reader
            .collector
            .free_blocks(|offset, bytes| pool.0.write_all_at(bytes, offset));
        freed.unwrap();
        encoder.take(&mut write);
        if !has_news {
            thread::sleep(NAP);
        }
    }
    reader.finish(None, encoder.format());
    encoder.finish();
    encoder.take(write);
    running.wait()
}
