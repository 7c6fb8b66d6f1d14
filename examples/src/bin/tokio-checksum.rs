//! Prints the Adler-32 checksum of each file that it is given, or finds, with a tokio task for each.
//!
//! ```sh
//! ANNOTATE_TRACE=tasks.pftrace cargo run --release --bin tokio-checksum -- [PATH]...
//! ```

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use annotate::{annotate, counter};
use annotate_examples::{exit_code, find_files, naming, shown};
use tokio::fs::File;
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;

const MAX_OPEN_FILES: usize = 8;
const CHUNK_BYTES: usize = 64 * 1024;

static OPEN_FILES: Semaphore = Semaphore::const_new(MAX_OPEN_FILES);

#[tokio::main]
async fn main() -> ExitCode {
    let roots: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    exit_code("tokio-checksum", run(&roots).await)
}

// An `async fn` gets a start/end range, which includes its waits and may end on any thread.
#[annotate(domain = "tasks")]
async fn run(roots: &[PathBuf]) -> io::Result<()> {
    let mut tasks = Vec::new();
    for path in find_files(roots)? {
        let permit = OPEN_FILES.acquire().await;
        let open = MAX_OPEN_FILES - OPEN_FILES.available_permits();
        counter!("open files", open, domain = "tasks");
        tasks.push(tokio::spawn(async move {
            let _permit = permit;
            let sum = checksum(&path).await.map_err(naming(&path))?;
            io::Result::Ok((sum, path))
        }));
    }
    for task in tasks {
        let (sum, path) = task.await??;
        writeln!(io::stdout(), "{sum:08x}  {}", shown(&path))?;
    }
    Ok(())
}

// `polls` also shows each stretch in which the task ran, on the thread that ran it.
#[annotate(domain = "tasks", polls)]
async fn checksum(path: &Path) -> io::Result<u32> {
    let mut file = File::open(path).await?;
    let mut chunk = vec![0; CHUNK_BYTES];
    let mut sum = 1;
    loop {
        match file.read(&mut chunk).await? {
            0 => return Ok(sum),
            length => sum = adler32(sum, &chunk[..length]),
        }
    }
}

#[annotate(domain = "tasks", color = "#76B900", payload = bytes.len())]
fn adler32(sum: u32, bytes: &[u8]) -> u32 {
    const MODULUS: u32 = 65_521;
    let (mut low, mut high) = (sum & 0xFFFF, sum >> 16);
    for &byte in bytes {
        low = (low + u32::from(byte)) % MODULUS;
        high = (high + low) % MODULUS;
    }
    high << 16 | low
}
