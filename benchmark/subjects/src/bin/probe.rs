//! Calls one subject, for the driver.
//!
//! ```text
//! probe LIBRARY SUBJECT call CALLS                    for callgrind, after one call to warm up
//! probe LIBRARY SUBJECT record CALLS THREADS [FILE]   prints nanoseconds, peak KiB and any count
//! probe LIBRARY SUBJECT bursts BURSTS CALLS THREADS   prints each thread's median nanoseconds
//! ```

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use std::{env, fs, thread};

use subjects::{LIBRARIES, Recorder, Subject, call};

/// fastrace drops what exceeds 10,240 spans under one parent.
const BATCH: u64 = 1000;

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let number = |at: usize| arguments[at].parse::<u64>().expect("a number");
    let library = LIBRARIES.iter().find(|it| it.name == arguments[0]);
    let library = library.expect("a library whose feature is on");
    let subject = library.subjects.iter().find(|it| it.0 == arguments[1]);
    let subject = subject.expect("the name of a subject").1;
    match &*arguments[2] {
        "call" => {
            subject(0);
            call(subject, 0..number(3));
        }
        "record" => {
            let recorder = (library.record)(arguments.get(5).map(Path::new));
            record(&*recorder, subject, number(3), number(4));
        }
        "bursts" => {
            let recorder = (library.record)(None);
            bursts(&*recorder, subject, number(3), number(4), number(5));
        }
        other => panic!("no command is called {other}"),
    }
}

fn record(recorder: &dyn Recorder, subject: Subject, calls: u64, threads: u64) {
    let start = Instant::now();
    on_threads(threads, |thread| {
        let end = calls * (thread + 1) / threads;
        for first in (calls * thread / threads..end).step_by(BATCH as usize) {
            recorder.batch(&|| call(subject, first..end.min(first + BATCH)));
        }
    });
    recorder.flush();
    println!("{} {}", start.elapsed().as_nanos(), peak_kib());
    if let Some(ranges) = recorder.ranges() {
        println!("{ranges}");
    }
}

fn bursts(recorder: &dyn Recorder, subject: Subject, bursts: u64, calls: u64, threads: u64) {
    let arrivals = AtomicU64::new(0);
    // A thread that slept at a `Barrier` would wake when the other's burst was half over.
    let meet = || {
        let everyone = (arrivals.fetch_add(1, Relaxed) + 1).next_multiple_of(threads);
        while arrivals.load(Relaxed) < everyone {
            thread::yield_now();
        }
    };
    let burst = |_| {
        meet();
        let start = Instant::now();
        call(subject, 0..calls);
        let time = start.elapsed();
        meet();
        recorder.flush();
        time
    };
    on_threads(threads, |_| {
        let mut times: Vec<_> = (0..bursts).map(burst).collect();
        times.sort();
        println!("{}", times[times.len() / 2].as_nanos());
    });
}

fn on_threads(threads: u64, work: impl Fn(u64) + Sync) {
    thread::scope(|scope| {
        for thread in 0..threads {
            let work = &work;
            scope.spawn(move || work(thread));
        }
    });
}

fn peak_kib() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mut words = status.split_whitespace();
    words.find(|&word| word == "VmHWM:");
    words.next().expect("the kernel reports it").to_owned()
}
