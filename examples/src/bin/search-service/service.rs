//! The service: counts the lines that hold a word, in several shards at once, and remembers the answer.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, io, thread};

use annotate::{annotate, counter, current, record, scope, wrap};
use annotate_examples::{is_planted, naming};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::task::{self, JoinSet};

const SHARDS: usize = 3;

/// Only so many scans run at once, and the others queue.
static SCANNERS: Semaphore = Semaphore::const_new(2);

pub(crate) struct Service {
    /// Each holds the text of some of the files.
    shards: [Arc<String>; SHARDS],
    cache: Mutex<HashMap<String, usize>>,
    requests: AtomicU64,
}

#[annotate(domain = "serve", skip(private))]
impl Service {
    #[annotate(fields(files = files.len()))]
    pub(crate) fn load(files: &[PathBuf]) -> io::Result<Self> {
        let mut shards = [const { String::new() }; SHARDS];
        for (number, path) in files.iter().enumerate() {
            let bytes = fs::read(path).map_err(naming(path))?;
            shards[number % SHARDS] += &String::from_utf8_lossy(&bytes);
            shards[number % SHARDS] += "\n";
        }
        Ok(Self {
            shards: shards.map(Arc::new),
            cache: Mutex::default(),
            requests: AtomicU64::new(0),
        })
    }

    #[annotate(skip)]
    pub(crate) fn next_id(&self) -> u64 {
        self.requests.fetch_add(1, Ordering::Relaxed)
    }

    // The fields say which request this is. `bind` lets the body add those that it learns later.
    #[annotate(name = "handle", polls, bind = this, fields(id, word))]
    pub(crate) async fn handle(&self, id: u64, word: &str) -> io::Result<usize> {
        let cached = self.cache.lock().await.get(word).copied();
        let lines = match cached {
            Some(lines) => lines,
            None => self.search_all(word).await?,
        };
        record!(this, lines, cached = cached.is_some());
        Ok(lines)
    }

    async fn search_all(&self, word: &str) -> io::Result<usize> {
        let mut searches = JoinSet::new();
        for (shard, text) in self.shards.iter().enumerate() {
            let search = search(Arc::clone(text), word.to_lowercase());
            // A spawned task runs outside this poll, so it has to be told its parent.
            searches.spawn(
                wrap!("search", domain = "shard", parent = current(), fields(shard) => search),
            );
        }
        let lines = searches
            .join_all()
            .await
            .into_iter()
            .sum::<io::Result<_>>()?;
        let mut cache = self.cache.lock().await;
        cache.insert(word.to_owned(), lines);
        counter!("cached words", cache.len(), domain = "serve");
        Ok(lines)
    }
}

async fn search(text: Arc<String>, word: String) -> io::Result<usize> {
    let _scanner = wait_for_scanner().await?;
    let here = current();
    let scan = move || {
        scope!(
            "scan",
            domain = "shard",
            parent = here,
            fields(bytes = text.len())
        );
        if word == "dog" && is_planted("slow-request") {
            thread::sleep(Duration::from_millis(200));
        }
        text.lines()
            .filter(|line| line.to_lowercase().contains(&word))
            .count()
    };
    Ok(task::spawn_blocking(scan).await?)
}

// Its range includes the wait, and its parent is the `search` that awaits it.
#[annotate(domain = "shard")]
async fn wait_for_scanner() -> io::Result<SemaphorePermit<'static>> {
    SCANNERS.acquire().await.map_err(io::Error::other)
}
