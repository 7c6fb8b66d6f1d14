//! `puffin`: idle with scopes off, and recording a frame per batch.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use puffin::{FrameData, GlobalProfiler, profile_function, profile_scope};

use crate::body::subjects;
use crate::{Library, Recorder};

pub(super) const LIBRARY: Library = Library {
    name: "puffin",
    subjects: SUBJECTS,
    record: start,
};

subjects! {
    function: { profile_function!(); }
    scope: { profile_scope!("scope"); }
    dynamic(x): { profile_scope!("item", format!("item {x}")); }
}

static SCOPES: AtomicU64 = AtomicU64::new(0);
static FILE: Mutex<Option<BufWriter<File>>> = Mutex::new(None);

struct Puffin;

fn start(path: Option<&Path>) -> Box<dyn Recorder> {
    *FILE.lock().unwrap() = path.map(|path| BufWriter::new(File::create(path).unwrap()));
    GlobalProfiler::lock().add_sink(Box::new(receive));
    puffin::set_scopes_on(true);
    Box::new(Puffin)
}

fn receive(frame: Arc<FrameData>) {
    SCOPES.fetch_add(frame.meta().num_scopes as u64, Relaxed);
    if let Some(file) = &mut *FILE.lock().unwrap() {
        frame.write_into(None, file).unwrap();
    }
}

impl Recorder for Puffin {
    /// An outermost scope takes a global lock as it ends, so the calls go inside one.
    fn batch(&self, calls: &dyn Fn()) {
        {
            profile_scope!("batch");
            calls();
        }
        GlobalProfiler::lock().new_frame();
        SCOPES.fetch_sub(1, Relaxed);
    }

    fn flush(&self) {
        if let Some(file) = &mut *FILE.lock().unwrap() {
            file.flush().unwrap();
        }
    }

    fn ranges(&self) -> Option<u64> {
        Some(SCOPES.load(Relaxed))
    }
}
