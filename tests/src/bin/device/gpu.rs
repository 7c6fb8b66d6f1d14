//! Ranges on CUDA streams that use only the real driver's calls, and need no compiler for kernels.

use std::ffi::c_void;
use std::time::Instant;

use annotate::scope;
use annotate_tests::on_thread;

use crate::driver::{self, NON_BLOCKING, cuda, on};
use crate::{Scenario, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[("gpu", gpu)];

/// Keeps the stream busy for 20 ms.
fn work(name: &str, stream: usize) {
    extern "C" fn wait(_: *mut c_void) {
        sleep(20);
    }

    scope!(name, stream = on(stream));
    cuda!(c"cuLaunchHostFunc", stream => usize, wait => extern "C" fn(*mut c_void), 0 => usize);
}

fn gpu() {
    let primary = driver::use_primary();
    let [stream, captured] = [(); 2].map(|()| driver::new_stream(NON_BLOCKING));
    (0..3).for_each(|_| work("queued", stream));

    driver::begin_capture(captured);
    work("captured", captured);
    on_thread("beside", || {
        driver::set_current(primary);
        sleep(100);
        work("beside a capture", stream);
    });
    driver::end_capture(captured);
    annotate::flush().unwrap();

    let began = Instant::now();
    (0..1000).for_each(|_| scope!("empty", stream = on(stream) => ()));
    println!("a pair costs {:?}", began.elapsed() / 1000);
    annotate::flush().unwrap();

    let own = driver::new_context();
    work("lost with its context", driver::new_stream(NON_BLOCKING));
    driver::destroy_context(own);

    driver::set_current(primary);
    work("lost in a reset", stream);
    driver::reset();
    annotate::flush().unwrap();

    driver::use_primary();
    work("pending at exit", driver::new_stream(NON_BLOCKING));
}
