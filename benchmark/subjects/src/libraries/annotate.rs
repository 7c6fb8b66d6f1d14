//! This library. Its variables say what listens.

use annotate::{annotate, scope};

use crate::body::subjects;
use crate::{Library, Recorder};

pub(super) const LIBRARY: Library = Library {
    name: "annotate",
    subjects: SUBJECTS,
    record: |_| Box::new(Annotate),
};

subjects! {
    function: #[annotate(domain = "bench")] {}
    scope: { scope!("scope", domain = "bench"); }
    dynamic(x): { scope!(format_args!("item {x}"), domain = "bench", payload = x); }
}

struct Annotate;

impl Recorder for Annotate {
    fn flush(&self) {
        annotate::flush().expect("the trace is written");
    }
}
