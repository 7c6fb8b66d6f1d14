//! No annotation: what the others are compared with.

use crate::Library;
use crate::body::subjects;

pub(super) const LIBRARY: Library = Library {
    name: "plain",
    subjects: SUBJECTS,
    record: |_| Box::new(()),
};

subjects! {
    function: {}
    scope: {}
    dynamic(x): {}
}
