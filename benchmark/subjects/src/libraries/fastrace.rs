//! `fastrace`: idle outside a trace, and recording a trace per batch. It has no file format, so
//! its reporter only counts.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrace::collector::{Config, Reporter};
use fastrace::prelude::*;

use crate::body::subjects;
use crate::{Library, Recorder};

pub(super) const LIBRARY: Library = Library {
    name: "fastrace",
    subjects: SUBJECTS,
    record: start,
};

subjects! {
    function: #[trace] {}
    scope: { let _span = LocalSpan::enter_with_local_parent("scope"); }
    dynamic(x): {
        let _span = LocalSpan::enter_with_local_parent("item")
            .with_properties(|| [("name", format!("item {x}")), ("payload", x.to_string())]);
    }
}

static SPANS: AtomicU64 = AtomicU64::new(0);

struct Fastrace;

fn start(_: Option<&Path>) -> Box<dyn Recorder> {
    fastrace::set_reporter(Fastrace, Config::default());
    Box::new(Fastrace)
}

impl Reporter for Fastrace {
    fn report(&mut self, spans: Vec<SpanRecord>) {
        SPANS.fetch_add(spans.len() as u64, Relaxed);
    }
}

impl Recorder for Fastrace {
    fn batch(&self, calls: &dyn Fn()) {
        let root = Span::root("batch", SpanContext::random());
        let _parent = root.set_local_parent();
        calls();
        SPANS.fetch_sub(1, Relaxed);
    }

    fn flush(&self) {
        fastrace::flush();
    }

    fn ranges(&self) -> Option<u64> {
        Some(SPANS.load(Relaxed))
    }
}
