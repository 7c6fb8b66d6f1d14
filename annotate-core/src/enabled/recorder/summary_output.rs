//! Where the summary of `ANNOTATE_SUMMARY` goes, and when.
//!
//! A regular file is replaced again and again, so that a killed program leaves one. Anything else
//! is written at exit, and until then a worker leaves it to its parent.

use std::time::{Duration, Instant};
use std::{io, mem, process};

use annotate_trace::encoder::gzipped;
use annotate_trace::file_kind::is_gzip;
use annotate_trace::summary::{Form, Heading, SummaryRow};

use super::file_sink::FileSink;
use super::file_thread::{FileCall, FileWork};
use super::left_tables::{self, LeftTable};
use super::output_file::OutputFile;
use super::replacement;
use super::settings::SummaryTarget;
use super::watchdog::{CHECK_INTERVAL, MAX_CHECKS, NO_PROGRESS};
use crate::enabled::sys::{os, report};

/// The pause between saves grows from the first to the second, so that a short life leaves rows too.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct SummaryOutput {
    form: Form,
    is_gzip: bool,
    process_title: String,
    place: Place,
    left: LeftTable,
    /// Whether it is written even with no rows.
    expects_ranges: bool,
}

enum Place {
    /// Stdout or stderr.
    Stream {
        is_printed: bool,
    },
    /// A pipe or a device, until it is written.
    Once(Option<OutputFile>),
    Replaced(ReplacedFile),
}

impl SummaryOutput {
    /// `file` is there if the target is one.
    pub(super) fn new(
        target: &SummaryTarget,
        file: Option<OutputFile>,
        process_title: &str,
    ) -> Self {
        let path = match target {
            SummaryTarget::File(pattern) => Some(pattern.path_for_format()),
            SummaryTarget::Stderr | SummaryTarget::Stdout => None,
        };
        Self {
            form: path.as_deref().map_or(Form::Table, Form::for_path),
            is_gzip: path.as_deref().is_some_and(is_gzip),
            process_title: process_title.to_owned(),
            left: LeftTable::default(),
            expects_ranges: false,
            place: match file {
                None => Place::Stream { is_printed: false },
                Some(file) if replacement::regular_file(file.path()).is_none() => {
                    Place::Once(Some(file))
                }
                Some(file) => Place::Replaced(ReplacedFile::new(file)),
            },
        }
    }

    /// Gives a file that was emptied at load a summary with no rows, or else prepares for the tables
    /// of forked workers. It runs on the program's thread.
    pub(super) fn begin(&mut self) {
        let text = self.file_bytes(&[], false);
        let Place::Replaced(replaced) = &self.place else {
            return left_tables::prepare();
        };
        let file = &mut replaced.save.lock().file;
        if file.is_open() {
            // The next save meets the same trouble, and reports it.
            let _ = os::without_write_signals(|| file.replace(&text));
        }
    }

    pub(super) fn expect_ranges(&mut self) {
        self.expects_ranges = true;
    }

    fn has_content(&self, rows: &[SummaryRow]) -> bool {
        self.expects_ranges || !rows.is_empty()
    }

    pub(super) fn is_replaced(&self) -> bool {
        matches!(self.place, Place::Replaced(_))
    }

    pub(super) fn set_isolated(&mut self, is_isolated: bool) {
        if let Place::Replaced(file) = &mut self.place {
            file.save.is_isolated = is_isolated;
        }
    }

    /// Whether a save is due. If so, the next one is not for a while.
    pub(super) fn take_turn(&mut self) -> bool {
        let Place::Replaced(file) = &mut self.place else {
            return false;
        };
        let is_due = Instant::now() >= file.due && file.end_save(Duration::ZERO);
        if is_due {
            file.due = Instant::now() + file.pause;
            file.pause = LONGEST_PAUSE.min(4 * file.pause);
        }
        is_due
    }

    /// Begins to replace a regular file. To be called when it has taken its turn.
    pub(super) fn begin_save(&mut self, rows: &[SummaryRow]) {
        let (text, has_content) = (self.file_bytes(rows, false), self.has_content(rows));
        if let Place::Replaced(file) = &mut self.place {
            file.begin_save(text, has_content);
        }
    }

    /// Replaces a regular file, and waits for that.
    pub(super) fn save(&mut self, rows: &[SummaryRow]) {
        let (text, has_content) = (self.file_bytes(rows, false), self.has_content(rows));
        if let Place::Replaced(file) = &mut self.place {
            file.save(text, has_content);
        }
    }

    /// The same, or for a summary that is written at exit, leaves it to the parent.
    pub(super) fn save_in_worker(&mut self, rows: &[SummaryRow]) {
        match self.place {
            Place::Replaced(_) => self.save(rows),
            _ if self.is_final() || !self.has_content(rows) => {}
            Place::Stream { .. } => self.left.leave(Some(&self.file_bytes(rows, false))),
            // A pipe or a device takes one summary.
            Place::Once(_) => self.left.leave(None),
        }
    }

    /// Whether it has been written to a place where it cannot be replaced.
    pub(super) fn is_final(&self) -> bool {
        matches!(
            self.place,
            Place::Stream { is_printed: true } | Place::Once(None)
        )
    }

    /// Writes it at exit, and again if later exit handlers add to it. A table for a standard stream
    /// goes to `table`.
    pub(super) fn write_final(&mut self, rows: &[SummaryRow], table: &mut String) {
        self.left.withdraw();
        let (text, has_content) = (self.file_bytes(rows, true), self.has_content(rows));
        match &mut self.place {
            Place::Stream { is_printed } => {
                if mem::replace(is_printed, true) {
                    table.push_str("Later exit handlers ran annotated code. With their ranges:\n");
                }
                table.push_str(&String::from_utf8_lossy(&text));
            }
            Place::Once(Some(file)) if rows.is_empty() && !file.is_open() => {}
            Place::Once(file) => write_once(file.take(), text),
            Place::Replaced(file) => file.save(text, has_content),
        }
    }

    /// With no memory to compress it, it stays plain: readers go by the content.
    fn file_bytes(&self, rows: &[SummaryRow], is_final: bool) -> Vec<u8> {
        let heading = Heading {
            process: &self.process_title,
            pid: process::id(),
            is_final,
        };
        let text = self.form.text(heading, rows).into_bytes();
        self.is_gzip
            .then(|| gzipped(&text))
            .flatten()
            .unwrap_or(text)
    }
}

fn write_once(file: Option<OutputFile>, mut text: Vec<u8>) {
    let Some(file) = file else {
        return report::warn(format_args!(
            "an exit handler ran annotated code after the summary was written: only a regular file would have its ranges"
        ));
    };
    let mut sink = FileSink::new(file, "summary".to_owned());
    sink.write(&mut text);
    if let Err(error) = sink.check(0) {
        report::warn(format_args!("{error}"));
    }
}

struct ReplacedFile {
    save: FileCall<Save>,
    due: Instant,
    pause: Duration,
    /// What to say if a save never returns. Whoever takes it has waited long enough.
    timeout: Option<io::Error>,
    last_warning: String,
}

/// A file, and the text that is on its way into it.
struct Save {
    file: OutputFile,
    text: Vec<u8>,
    result: io::Result<()>,
}

impl FileWork for Save {
    fn run(&mut self) {
        let Self { file, text, result } = self;
        *result = file.replace(text).map_err(|error| file.describe(error));
    }
}

impl ReplacedFile {
    fn new(file: OutputFile) -> Self {
        Self {
            due: Instant::now() + FIRST_PAUSE,
            pause: FIRST_PAUSE,
            timeout: Some(file.describe(io::Error::other(NO_PROGRESS))),
            last_warning: String::new(),
            save: FileCall::new(Save {
                file,
                text: Vec::new(),
                result: Ok(()),
            }),
        }
    }

    fn save(&mut self, text: Vec<u8>, has_content: bool) {
        if self.wait_until_saved() {
            self.begin_save(text, has_content);
            self.wait_until_saved();
        }
    }

    /// No other save is under way.
    fn begin_save(&mut self, text: Vec<u8>, has_content: bool) {
        let mut save = self.save.lock();
        // A process with no ranges leaves no file beside another's.
        if !has_content && !save.file.is_open() {
            return;
        }
        save.text = text;
        drop(save);
        self.save.begin();
        // A trace that went on at once would need a further file thread.
        self.end_save(CHECK_INTERVAL);
    }

    /// Returns `false` if the file is stuck.
    fn wait_until_saved(&mut self) -> bool {
        let checks = self.timeout.as_ref().map_or(1, |_| MAX_CHECKS);
        let is_saved = self.save.wait_patiently(checks) && self.end_save(Duration::ZERO);
        if let Some(error) = self.timeout.take_if(|_| !is_saved) {
            report::warn(format_args!("{error}"));
        }
        is_saved
    }

    /// Returns `false` if a save is still under way after `timeout`. New trouble gets one line.
    fn end_save(&mut self, timeout: Duration) -> bool {
        if !self.save.wait_for(timeout) {
            return false;
        }
        let result = mem::replace(&mut self.save.lock().result, Ok(()));
        if let Err(error) = result
            && error.to_string() != self.last_warning
        {
            self.last_warning = error.to_string();
            report::warn(format_args!("{error}"));
        }
        true
    }
}
