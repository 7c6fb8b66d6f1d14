//! Tracy, with no viewer: idle when built for on-demand profiling, and otherwise queueing its
//! zones in memory. It starts before `main`, so the driver runs it where there is no network.

use tracy_client::{Client, span};

use crate::Library;
use crate::body::subjects;

pub(super) const LIBRARY: Library = Library {
    name: "tracy",
    subjects: SUBJECTS,
    record: |_| Box::new(()),
};

subjects! {
    function: { let _span = span!(); }
    scope: { let _span = span!("scope"); }
    dynamic(x): {
        let span = span!("item");
        if Client::is_connected() {
            span.emit_text(&format!("item {x}"));
            span.emit_value(x);
        }
    }
}
