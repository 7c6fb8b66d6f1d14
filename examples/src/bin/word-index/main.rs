//! Indexes the words of a tree of text files, on several threads.
//!
//! ```sh
//! ANNOTATE_SUMMARY=1 ANNOTATE_TRACE=words.pftrace cargo run --release -p annotate-examples
//! nsys profile -t nvtx target/release/word-index --find range docs
//! ```

mod index;
mod options;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use annotate::{annotate, counter, mark, scope};
use annotate_examples::{exit_code, find_files, is_planted, naming, shown};

use index::Index;
use options::{Options, USAGE};

fn main() -> ExitCode {
    let result = Options::from_arguments().and_then(|options| match options.help {
        true => writeln!(io::stdout(), "{USAGE}"),
        false => run(&options),
    });
    exit_code("word-index", result)
}

#[annotate(domain = "app")]
fn run(options: &Options) -> io::Result<()> {
    let files = find_files(&options.roots)?;
    let index = build(&files, options.threads)?;
    report(&index, &files, &options.find)
}

/// Each worker indexes some of the files by itself, and their indexes are merged at the end.
#[annotate(domain = "app", payload = files.len())]
fn build(files: &[PathBuf], threads: usize) -> io::Result<Index> {
    let next = AtomicUsize::new(0);
    let parts = thread::scope(|threads_scope| {
        let mut workers = Vec::new();
        for number in 0..threads.min(files.len()) {
            let worker = thread::Builder::new().name(format!("worker {number}"));
            workers.push(worker.spawn_scoped(threads_scope, || work(files, &next))?);
        }
        scope!("wait for workers", domain = "app", color = "#C8C8C8");
        let parts = workers.into_iter().map(|worker| worker.join());
        parts
            .map(|part| part.expect("workers do not panic"))
            .collect::<io::Result<Vec<_>>>()
    })?;
    let mut index = Index::default();
    for part in parts {
        index.merge(part);
        counter!("distinct words", index.distinct_words(), domain = "index");
    }
    Ok(index)
}

#[annotate(domain = "app")]
fn work(files: &[PathBuf], next: &AtomicUsize) -> io::Result<Index> {
    let mut index = Index::default();
    loop {
        let number = next.fetch_add(1, Ordering::Relaxed);
        let Some(path) = files.get(number) else {
            return Ok(index);
        };
        counter!("files waiting", files.len() - number - 1, domain = "io");
        match read_text(path).map_err(naming(path))? {
            Some(text) => index.add(number, &text),
            None => mark!(
                "binary file",
                domain = "io",
                color = "orange",
                payload = number
            ),
        }
    }
}

/// `None` for a binary file, which is one with a NUL near its start.
#[annotate(domain = "io", category = "read", color = "#7FB3E6")]
fn read_text(path: &Path) -> io::Result<Option<String>> {
    const START: u64 = 8192;
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    Read::by_ref(&mut file)
        .take(START)
        .read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Ok(None);
    }
    file.read_to_end(&mut bytes)?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

#[annotate(domain = "app")]
fn report(index: &Index, files: &[PathBuf], wanted: &[String]) -> io::Result<()> {
    const COMMONEST: usize = 10;
    let mut out = io::stdout().lock();
    let (words, distinct, texts) = (index.words, index.distinct_words(), index.files);
    writeln!(out, "{words} words, {distinct} distinct, in {texts} files")?;
    if wanted.is_empty() && words > 0 {
        writeln!(
            out,
            "\n{:>8} {:>6}  {:<12} most in",
            "uses", "files", "word"
        )?;
        for (word, uses) in index.commonest(COMMONEST) {
            let places = index.find(word);
            for place in places.iter().filter(|_| is_planted("slow-caller")) {
                read_text(&files[place.file])?;
            }
            let most_in = shown(&files[places[0].file]);
            writeln!(out, "{uses:>8} {:>6}  {word:<12} {most_in}", places.len())?;
        }
    }
    for word in wanted {
        let places = index.find(word);
        writeln!(out, "\n{word:?} is in {} of them", places.len())?;
        for place in places {
            writeln!(out, "{:>8}  {}", place.uses, shown(&files[place.file]))?;
        }
    }
    Ok(())
}
