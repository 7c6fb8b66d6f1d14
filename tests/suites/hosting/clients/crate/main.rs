//! The calls of NVIDIA's crate `nvtx`, which sends a Rust string as UTF-32 and a C string as it is.

use nvtx::{Domain, LocalRange, Range, Str};

fn main() {
    let _request = Range::new(c"request");
    let _step = LocalRange::new(Str::from_str_lossy("step 前"));
    nvtx::mark(c"half");

    let domain = Domain::new(Str::from_str_lossy("model"));
    let forward = domain
        .event_attributes_builder()
        .message(domain.register_string(c"forward"))
        .category(domain.register_category(Str::from_str_lossy("compute")))
        .payload(-7_i32);
    let _forward = domain.local_range(forward.build());
    domain.mark(Str::from_str_lossy("inside"));
}
