//! NVIDIA's `nvtx` crate, with each static name registered once.

use std::ffi::CString;
use std::sync::LazyLock;

use nvtx::domain::RegisteredString;
use nvtx::{Domain, EventAttributes, LocalRange};

use crate::Library;
use crate::body::subjects;

pub(super) const LIBRARY: Library = Library {
    name: "nvtx",
    subjects: SUBJECTS,
    record: |_| Box::new(()),
};

static DOMAIN: LazyLock<Domain> = LazyLock::new(|| Domain::new(c"bench"));

macro_rules! range {
    ($name:literal) => {
        static NAME: LazyLock<RegisteredString> = LazyLock::new(|| DOMAIN.register_string($name));
        let _range = DOMAIN.local_range(*NAME);
    };
}

subjects! {
    function: { range!(c"function"); }
    scope: { range!(c"scope"); }
    // In a domain of its own, every dynamic name would be registered and kept.
    dynamic(x): {
        let name = CString::new(format!("item {x}")).unwrap();
        let _range = LocalRange::new(EventAttributes::builder().message(name).payload(x).build());
    }
}
