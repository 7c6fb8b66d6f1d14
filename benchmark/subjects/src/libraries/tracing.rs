//! `tracing`: idle with no subscriber, and recording with `tracing-chrome`.

use std::path::Path;
use std::sync::Mutex;

use tracing::{info_span, instrument};
use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::prelude::*;

use crate::body::subjects;
use crate::{Library, Recorder};

pub(super) const LIBRARY: Library = Library {
    name: "tracing",
    subjects: SUBJECTS,
    record: |path| start(path, false),
};

pub(super) const WITH_FIELDS: Library = Library {
    name: "tracing-fields",
    subjects: &[("fields", fields)],
    record: |path| start(path, true),
};

#[instrument(skip_all, fields(id = x, bytes = x * 3, user = "ann@example.org"))]
#[inline(never)]
fn fields(x: u64) -> u64 {
    crate::body::tiny(x)
}

subjects! {
    function: #[instrument(skip_all)] {}
    scope: { let _span = info_span!("scope").entered(); }
    dynamic(x): { let _span = info_span!("item", name = format_args!("item {x}"), x).entered(); }
}

struct Chrome(Mutex<Option<FlushGuard>>);

fn start(path: Option<&Path>, has_fields: bool) -> Box<dyn Recorder> {
    let path = path.expect("tracing-chrome needs a file");
    let (layer, guard) = ChromeLayerBuilder::new()
        .file(path)
        .include_args(has_fields)
        .build();
    tracing_subscriber::registry().with(layer).init();
    Box::new(Chrome(Mutex::new(Some(guard))))
}

impl Recorder for Chrome {
    /// Only the guard's drop waits for the writer.
    fn flush(&self) {
        self.0.lock().unwrap().take();
    }
}
