//! Ranges on CUDA streams, under the stand-in for the driver.

use std::thread;

use annotate::{Domain, Event, Recording, annotate, mark, scope, start};
use annotate_tests::on_thread;

use crate::driver::{self, NON_BLOCKING, cuda, on, try_cuda};
use crate::{MILLISECOND, Scenario, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("kernels", kernels),
    ("count-calls", count_calls),
    ("default-stream", default_stream),
    ("refused", refused),
    ("captures", captures),
    ("contexts", contexts),
    ("green-context", green_context),
    ("long-queue", long_queue),
    ("stuck-device", stuck_device),
    ("recording", recording),
    ("released-before-exit", released_before_exit),
    ("waits-for-another", waits_for_another),
    ("one-busy-stream", one_busy_stream),
    ("two-recordings", two_recordings),
    ("dump", dump),
    ("released", released),
    ("fork", fork),
    ("kernel-fault", kernel_fault),
    ("threads", threads),
    ("misuse", misuse),
];

fn launch(stream: usize, milliseconds: u64) {
    cuda!(c"standInLaunch", stream => usize, milliseconds * MILLISECOND => u64);
}

fn finish() {
    cuda!(c"standInFinish");
}

/// The calls so far, the events that exist, and the longest time asked for between two.
fn counts() -> [u64; 3] {
    let mut counts = [0; 3];
    cuda!(c"standInCount", &mut counts => &mut [u64; 3]);
    counts
}

#[annotate(domain = "gpu", name = name, stream = on(stream))]
fn kernel(name: &str, stream: usize, milliseconds: u64) {
    launch(stream, milliseconds);
}

fn primary_stream() -> usize {
    driver::use_primary();
    driver::new_stream(NON_BLOCKING)
}

fn kernels() {
    static BY_HAND: Domain = Domain::new("by hand");

    #[annotate(domain = "gpu", stream = on(stream), payload = 5, fields(layer = 2))]
    fn forward(stream: usize) {
        kernel("multiply", stream, 2);
        annotate::record!(annotate::current(), late = true);
        kernel("add", stream, 1);
    }

    let (first, second) = (primary_stream(), driver::new_stream(NON_BLOCKING));
    forward(first);
    BY_HAND.push(Event::new("copy").stream(on(second)));
    kernel("default", 0, 3);
    launch(second, 4);
    BY_HAND.pop();
    mark!("mark", stream = on(first));
    drop(start!("start", stream = on(first)));
    cuda!(c"cuStreamDestroy_v2", second => usize);
    assert_eq!(driver::new_stream(NON_BLOCKING), second);
    kernel("same address", second, 1);
    sleep(5);
    annotate::pause();
    finish();
}

/// Prints how many calls of the driver a range makes.
fn count_calls() {
    let stream = primary_stream();
    let [before, ..] = counts();
    scope!("range", domain = "gpu", stream = on(stream) => ());
    annotate::flush().unwrap();
    println!("{}", counts()[0] - before - 1);
}

fn default_stream() {
    (0..3).for_each(|_| scope!("range", stream = on(0) => ()));
}

fn refused() {
    driver::symbol(c"cuInit");
    default_stream();
}

fn captures() {
    let (stream, blocking) = (primary_stream(), driver::new_stream(0));
    kernel("before", stream, 1);
    finish();
    scope!("into", stream = on(blocking) => driver::begin_capture(blocking));
    kernel("inside", blocking, 1);
    scope!("legacy", stream = on(0) => ());
    on_thread("beside", || kernel("beside", stream, 1));
    finish();
    annotate::flush().unwrap();
    scope!("out of", stream = on(blocking) => driver::end_capture(blocking));
    (0..3).for_each(|_| kernel("after", blocking, 1));
    finish();
}

/// Five ranges get no device time.
fn contexts() {
    let primary = driver::use_primary();
    let own = driver::new_context();
    kernel("own", 0, 1);
    finish();
    kernel("lost with its context", 0, 1);
    driver::destroy_context(own);
    scope!("no context", stream = on(0) => ());
    assert_eq!(driver::new_context(), own);
    let stream = driver::new_stream(NON_BLOCKING);
    scope!("changes context", stream = on(0) => driver::set_current(primary));
    kernel("not current", stream, 1);
    finish();
    kernel("last of its context", stream, 1);

    kernel("lost in a reset", 0, 1);
    finish();
    driver::reset();
    annotate::flush().unwrap();
    driver::use_primary();
    annotate::flush().unwrap();
    kernel("after the reset", 0, 1);
    finish();
}

/// Prints how many events there are, and the longest time asked for.
fn long_queue() {
    let stream = primary_stream();
    for _ in 0..30 {
        kernel("long", stream, 300);
        finish();
    }
    let [_, events, longest] = counts();
    println!("{events} {longest}");
}

/// Prints how many events there are.
fn stuck_device() {
    let stream = primary_stream();
    (0..5000).for_each(|_| scope!("waiting", stream = on(stream) => ()));
    println!("{}", counts()[1]);
    finish();
    kernel("never finishes", stream, 1);
}

/// Prints the rows of a recording whose work is done only while it is finishing.
fn recording() {
    let (stream, recording) = (primary_stream(), Recording::builder().start().unwrap());
    kernel("multiply", stream, 50);
    let device = thread::spawn(|| {
        sleep(50);
        finish();
    });
    for row in recording.finish().unwrap().rows() {
        println!("{} {}", row.name(), row.calls());
    }
    device.join().unwrap();
}

/// The main thread has no range of its own until the last exit handler.
fn released_before_exit() {
    extern "C" fn after_the_driver() {
        scope!("too late", stream = on(0));
    }

    // SAFETY: the function lives as long as the program.
    unsafe { libc::atexit(after_the_driver) };
    on_thread("worker", || {
        kernel("pending", primary_stream(), 1);
        finish();
        cuda!(c"cuDevicePrimaryCtxRelease_v2", 0 => i32);
    });
}

fn waits_for_another() {
    let (producer, consumer) = (primary_stream(), driver::new_stream(NON_BLOCKING));
    kernel("produce", producer, 500);
    cuda!(c"standInWait", consumer => usize, producer => usize);
    kernel("consume", consumer, 10);
    finish();
}

fn one_busy_stream() {
    let (busy, other) = (primary_stream(), driver::new_stream(NON_BLOCKING));
    kernel("slow", busy, 1);
    for _ in 0..5000 {
        kernel("fast", other, 0);
        cuda!(c"standInFinishStream", other => usize);
    }
    finish();
}

/// Prints the second one's rows. The context is not primary, so the first leaves a pair behind.
fn two_recordings() {
    driver::use_primary();
    driver::new_context();
    let record = |names: &[&str]| {
        let recording = Recording::builder().start().unwrap();
        for name in names {
            kernel(name, 0, 0);
            finish();
        }
        sleep(50);
        recording.finish().unwrap()
    };
    record(&["old"]);
    for row in record(&["new", "last"]).rows() {
        println!("{}", row.name());
    }
}

fn dump() {
    let stream = primary_stream();
    kernel("done", stream, 1);
    finish();
    annotate::dump(scenario::argument::<String>(1)).unwrap();
}

/// Prints whether the primary context lives after the program's release, and after a `flush`.
fn released() {
    let is_active = || {
        let mut is_active = 0;
        cuda!(c"cuDevicePrimaryCtxGetState", 0 => i32, &mut 0 => &mut u32, &mut is_active => &mut i32);
        is_active
    };
    let stream = primary_stream();
    scope!("last", stream = on(stream) => annotate::flush().unwrap());
    finish();
    cuda!(c"cuDevicePrimaryCtxRelease_v2", 0 => i32);
    let after_release = is_active();
    annotate::flush().unwrap();
    println!("{after_release} {}", is_active());
}

fn fork() {
    let stream = primary_stream();
    kernel("parent", stream, 1);
    let child = {
        scope!("across", stream = on(stream));
        scenario::fork()
    };
    let Some(child) = child else {
        scope!("child", stream = on(stream) => ());
        return annotate::flush().unwrap();
    };
    scenario::wait_for_child(child);
    finish();
}

fn kernel_fault() {
    let stream = primary_stream();
    driver::new_context();
    kernel("faults", 0, 1);
    cuda!(c"standInFail");
    (0..3).for_each(|_| kernel("later", 0, 1));
    kernel("other context", stream, 1);
    finish();
}

fn threads() {
    driver::use_primary();
    let streams = [(); 4].map(|()| driver::new_stream(NON_BLOCKING));
    let work = |stream| (0..200).for_each(|_| scope!("range", stream = on(stream) => ()));
    thread::scope(|threads| {
        streams
            .map(|stream| threads.spawn(move || work(stream)))
            .map(drop)
    });
}

/// Does what the stand-in must refuse, or log as a fault.
fn misuse() {
    let new_event = |flags| {
        let mut event = 0;
        cuda!(c"cuEventCreate", &mut event => &mut usize, flags => u32);
        event
    };
    let record = |event, stream| try_cuda!(c"cuEventRecord", event => usize, stream => usize);
    let query = |event| try_cuda!(c"cuEventQuery", event => usize);
    let elapsed = |event| try_cuda!(c"cuEventElapsedTime_v2", &mut 0.0 => &mut f32, event => usize, event => usize);
    let (stream, blocking) = (primary_stream(), driver::new_stream(0));
    let (event, untimed) = (new_event(0), new_event(2));
    assert_eq!([query(event), elapsed(event)], [0, 400]);
    assert_eq!([record(event, stream), record(untimed, stream)], [0, 0]);
    assert_eq!(
        [query(event), elapsed(event), elapsed(untimed)],
        [600, 600, 400]
    );
    record(event, stream);
    driver::begin_capture(blocking);
    assert_eq!(
        try_cuda!(c"cuStreamIsCapturing", 0 => usize, &mut 0 => &mut i32),
        906
    );
    record(event, blocking);
    query(event);
    cuda!(c"cuStreamSynchronize", stream => usize);
    driver::end_capture(blocking);
    let own = driver::new_context();
    let orphan = new_event(0);
    assert_eq!(record(orphan, stream), 400);
    driver::destroy_context(own);
    assert_eq!(record(event, 0), 201);
    query(orphan);
    cuda!(c"cuThreadExchangeStreamCaptureMode", &mut 2 => &mut i32);
}

/// The second range on the green context's stream resolves the first.
fn green_context() {
    let ordinary = primary_stream();
    let (mut green, mut stream) = (0, 0);
    cuda!(c"cuGreenCtxCreate", &mut green => &mut usize, 0 => usize, 0 => i32, 1 => u32);
    cuda!(c"cuGreenCtxStreamCreate", &mut stream => &mut usize, green => usize, NON_BLOCKING => u32, 0 => i32);
    kernel("green", stream, 2);
    kernel("ordinary", ordinary, 1);
    finish();
    kernel("last", stream, 1);
}
