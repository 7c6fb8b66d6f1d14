//! The command line.

use std::num::NonZero;
use std::path::PathBuf;
use std::{env, io, thread};

pub(crate) const USAGE: &str = "\
Usage: word-index [--threads N] [--find WORD]... [PATH]...

Indexes the text files in each PATH, or this repository's own sources. Prints the
commonest words, or the files that have each WORD.";

pub(crate) struct Options {
    pub(crate) roots: Vec<PathBuf>,
    pub(crate) find: Vec<String>,
    pub(crate) threads: usize,
    pub(crate) help: bool,
}

impl Options {
    pub(crate) fn from_arguments() -> io::Result<Self> {
        let mut options = Self {
            roots: Vec::new(),
            find: Vec::new(),
            threads: thread::available_parallelism().map_or(1, NonZero::get),
            help: false,
        };
        let mut arguments = env::args_os().skip(1);
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next()?.into_string().ok();
            match argument.to_str() {
                Some("--help" | "-h") => options.help = true,
                Some("--find") => {
                    let word = value().ok_or(io::Error::other("--find needs a word"))?;
                    options.find.push(word);
                }
                Some("--threads") => {
                    let count = value().and_then(|count| count.parse().ok());
                    options.threads = count
                        .map(NonZero::get)
                        .ok_or(io::Error::other("--threads needs a number above 0"))?;
                }
                Some(option) if option.starts_with('-') => {
                    let problem = format!("unknown option {option}; try --help");
                    return Err(io::Error::other(problem));
                }
                _ => options.roots.push(argument.into()),
            }
        }
        Ok(options)
    }
}
