//! The books that every tool keeps: which ranges are open, and which handles it gave out.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::fs::File;
use std::io::Write;
use std::process;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::{Call, Kind, LOG_VARIABLE, Place, need_loader};

/// A profiler that checks and logs what it is told.
///
/// All its records are tied to the process that made them, so a forked child that uses a parent's
/// range or handle is at fault.
#[derive(Debug)]
pub struct Tool {
    name: &'static str,
    books: Mutex<Books>,
}

#[derive(Debug)]
struct Books {
    /// By thread, and by domain where each domain has a stack.
    stacks: BTreeMap<(u32, String), Vec<Open>>,
    /// By process and id.
    started: BTreeMap<(u32, u64), Open>,
    /// The process that made each handle, and its name.
    handles: Vec<(u32, String)>,
}

#[derive(Debug)]
struct Open {
    thread: u32,
    domain: String,
    text: String,
}

fn thread_id() -> u32 {
    // SAFETY: `gettid` takes no argument and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

impl Tool {
    /// A tool that logs under `name`.
    pub const fn new(name: &'static str) -> Self {
        let books = Books {
            stacks: BTreeMap::new(),
            started: BTreeMap::new(),
            handles: Vec::new(),
        };
        Self {
            name,
            books: Mutex::new(books),
        }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Appends a call to the log, in one write so that threads and processes cannot mix their lines.
    pub fn log(&self, kind: Kind, domain: &str, text: &str, detail: &str) {
        static LOG: OnceLock<Option<File>> = OnceLock::new();
        let log = LOG.get_or_init(|| {
            let path = std::env::var_os(LOG_VARIABLE)?;
            Some(
                File::options()
                    .create(true)
                    .append(true)
                    .open(path)
                    .expect("the log opens"),
            )
        });
        let call = Call {
            tool: self.name.to_owned(),
            process: process::id(),
            thread: thread_id(),
            kind,
            domain: domain.to_owned(),
            text: text.to_owned(),
            detail: detail.to_owned(),
        };
        if let Some(mut log) = log.as_ref() {
            log.write_all(call.to_line().as_bytes())
                .expect("the log takes a line");
        }
    }

    /// Logs a fault, which fails the test that reads the log.
    pub fn fault(&self, what: &str) {
        self.log(Kind::Fault, "", what, "");
    }

    /// Copies a message. One that is null or not UTF-8 is a fault.
    ///
    /// # Safety
    /// `message` is null or a C string.
    pub unsafe fn text(&self, message: *const c_char) -> String {
        if message.is_null() {
            self.fault("a null string");
            return String::new();
        }
        // SAFETY: the caller's promise, and it is not null.
        let message = unsafe { CStr::from_ptr(message) };
        if message.to_str().is_err() {
            self.fault("a string that is not UTF-8");
        }
        message.to_string_lossy().into_owned()
    }

    /// Opens a range on the calling thread's stack named `stack`.
    pub fn push(&self, stack: &str, domain: &str, text: &str, detail: &str) {
        let open = Open {
            thread: thread_id(),
            domain: domain.to_owned(),
            text: text.to_owned(),
        };
        self.books()
            .stacks
            .entry((open.thread, stack.to_owned()))
            .or_default()
            .push(open);
        self.log(Kind::Push, domain, text, detail);
    }

    /// Closes the top of that stack, which must be a range of `domain`.
    pub fn pop(&self, stack: &str, domain: &str) {
        let top = self
            .books()
            .stacks
            .get_mut(&(thread_id(), stack.to_owned()))
            .and_then(Vec::pop);
        self.close(Kind::Pop, domain, top, "");
    }

    /// Opens the range `id`.
    pub fn start(&self, id: u64, domain: &str, text: &str, detail: &str) {
        let open = Open {
            thread: thread_id(),
            domain: domain.to_owned(),
            text: text.to_owned(),
        };
        if self
            .books()
            .started
            .insert((process::id(), id), open)
            .is_some()
        {
            self.fault("the id of a range that is still open");
        }
        self.log(Kind::Start, domain, text, detail);
    }

    /// Closes the range `id`, which must be one of `domain`.
    pub fn end(&self, id: u64, domain: &str) {
        let open = self.books().started.remove(&(process::id(), id));
        self.close(Kind::End, domain, open, "");
    }

    /// Like [`Tool::end`], for a tool that loses track of a range which ends on another thread.
    pub fn end_on_its_thread(&self, id: u64, domain: &str) {
        if self.has_moved(id) {
            self.fault("a range ended on another thread");
        }
        self.end(id, domain);
    }

    /// Like [`Tool::end`], with the detail `moved` if the range began on another thread.
    pub fn end_and_note_a_move(&self, id: u64, domain: &str) {
        let detail = if self.has_moved(id) { "moved" } else { "" };
        let open = self.books().started.remove(&(process::id(), id));
        self.close(Kind::End, domain, open, detail);
    }

    fn has_moved(&self, id: u64) -> bool {
        let books = self.books();
        let open = books.started.get(&(process::id(), id));
        open.is_some_and(|open| open.thread != thread_id())
    }

    fn close(&self, kind: Kind, domain: &str, open: Option<Open>, detail: &str) {
        match open {
            None => self.fault(&format!("{kind:?} without a range to close")),
            Some(open) if open.domain != domain => {
                self.fault(&format!("{kind:?} in {domain:?} of {open:?}"))
            }
            Some(open) => self.log(kind, domain, &open.text, detail),
        }
    }

    /// The handle, never 0, of the first name that `matches`; else a new one for `name`.
    pub fn handle(&self, name: &str, matches: impl Fn(&str) -> bool) -> usize {
        need_loader(Place::Handle);
        let handles = &mut self.books().handles;
        let known = handles
            .iter()
            .position(|(maker, known)| *maker == process::id() && matches(known));
        1 + known.unwrap_or_else(|| {
            handles.push((process::id(), name.to_owned()));
            handles.len() - 1
        })
    }

    /// The name behind a handle. One that this process was not given is a fault.
    pub fn name_of(&self, handle: usize) -> String {
        match self.books().handles.get(handle.wrapping_sub(1)) {
            Some((maker, name)) if *maker == process::id() => return name.clone(),
            Some(_) => self.fault("a handle made before the fork"),
            None => self.fault("a null or unknown handle"),
        }
        String::new()
    }
}
