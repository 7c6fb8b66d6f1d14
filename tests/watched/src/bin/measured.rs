//! Usage: `measured SCENARIO`. Programs whose CPU time, allocations and outcomes are known.

use std::alloc::System;
use std::collections::BTreeMap;
use std::hint::black_box;
use std::panic::{self, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{future, io, process, thread};

use annotate::{Counting, annotate, scope};
use scenario::{argument, cpu_time, monotonic_time, on_thread, sleep};

#[global_allocator]
static ALLOCATOR: Counting<System> = Counting::new(System);

fn main() {
    panic::set_hook(Box::new(|_| {}));
    scenario::run(&[&[
        ("tour", tour),
        ("tour-when-heard", tour_when_heard),
        ("crash", crash),
        ("clocks", clocks),
        ("lock", lock),
        ("work", work),
        ("fail-on-demand", fail_on_demand),
    ]]);
}

/// For so many microseconds of CPU time.
fn compute(micros: i64) {
    let end = cpu_time() + 1000 * micros;
    while cpu_time() < end {}
}

fn allocate(bytes: usize) {
    black_box(Vec::<u8>::with_capacity(bytes));
}

#[annotate(fields(text = %black_box("a key").to_uppercase()))]
fn allocates() {
    let mut bytes = black_box(vec![0_u8; 100]);
    bytes.reserve_exact(200);
    for number in 0..3 {
        scope!("child", fields(number));
        allocate(1000);
    }
    annotate::mark!(format_args!("the library's own do not count: {bytes:?}"));
}

#[annotate]
fn fails(does: bool) {
    struct CleansUp;
    impl Drop for CleansUp {
        fn drop(&mut self) {
            scope!("cleans up");
        }
    }
    let _guard = CleansUp;
    assert!(!does);
}

async fn next_poll() {
    let mut was_polled = false;
    let poll = |_: &mut Context<'_>| match std::mem::replace(&mut was_polled, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    };
    future::poll_fn(poll).await;
}

#[annotate(polls)]
async fn task(panics: bool) {
    compute(2000);
    allocate(10);
    next_poll().await;
    compute(2000);
    allocate(10);
    assert!(!panics);
}

#[annotate]
async fn opaque() {
    next_poll().await;
}

/// It gets at most so many polls, each on another thread, and 5 ms apart.
fn drive(future: impl Future<Output = ()> + Send, polls: u32) {
    let mut future = Box::pin(future);
    for _ in 0..polls {
        on_thread("poller", || {
            let poll = || {
                future
                    .as_mut()
                    .poll(&mut Context::from_waker(Waker::noop()))
            };
            let _ = catch_unwind(panic::AssertUnwindSafe(poll));
        });
        sleep(5);
    }
}

fn tour() {
    {
        scope!("computes");
        compute(20_000);
        scope!("sleeps");
        sleep(30);
    }
    allocates();
    for does in [false, true, false] {
        scope!("catches");
        let _ = catch_unwind(|| fails(does));
    }
    drive(task(false), 2);
    drive(task(false), 1);
    drive(annotate::wrap!("doomed" => async { fails(true) }), 1);
    drive(opaque(), 1);
}

fn tour_when_heard() {
    println!("ready");
    while annotate::backends().is_empty() {
        sleep(1);
    }
    tour();
    println!("done");
    io::stdin().read_line(&mut String::new()).unwrap();
}

/// The flight recorder has long overwritten the beginning of `main` when the process dies.
fn crash() {
    scope!("main");
    allocate(1 << 20);
    sleep(50);
    compute(10_000);
    for _ in 0..100_000 {
        scope!("filler");
    }
    tour();
    process::abort();
}

/// Beside so many busy threads. It prints each name with its CPU time by the thread's own clock.
fn clocks() {
    let patterns: [(&str, fn()); 6] = [
        ("compute 200 µs", || compute(200)),
        ("sleep 200 µs", || {
            thread::sleep(Duration::from_micros(200))
        }),
        ("short waits", || {
            (0..20).for_each(|_| annotate::scope!("yield" => thread::yield_now()))
        }),
        ("compute 2 ms", || compute(2000)),
        ("tiny children", || {
            (0..2000).for_each(|_| annotate::scope!("tiny" => ()))
        }),
        ("both", || {
            compute(500);
            sleep(1);
            compute(500);
        }),
    ];
    let (is_over, mut cpu) = (AtomicBool::new(false), BTreeMap::new());
    thread::scope(|threads| {
        for _ in 0..argument(1) {
            threads.spawn(|| {
                while !is_over.load(Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        for (name, run) in patterns.iter().cycle().take(300) {
            scope!(format_args!("{name}"));
            let began = cpu_time();
            run();
            *cpu.entry(name).or_insert(0) += cpu_time() - began;
        }
        is_over.store(true, Relaxed);
    });
    cpu.iter().for_each(|(name, cpu)| println!("{name},{cpu}"));
}

/// One `read` of many waits for the lock that `refresh` holds.
fn lock() {
    static CACHE: Mutex<()> = Mutex::new(());
    let read = || annotate::scope!("read" => drop(CACHE.lock()));
    (0..10).for_each(|_| read());
    thread::scope(|threads| {
        threads.spawn(|| {
            scope!("refresh", fields(table = "users"));
            let _held = CACHE.lock();
            sleep(600);
        });
        while CACHE.try_lock().is_ok() {
            sleep(1);
        }
        read();
    });
}

/// Calls that each compute for so many microseconds, and allocate so often.
fn work() {
    let (micros, allocations): (i64, u32) = (argument(1), argument(2));
    for _ in 0..20 {
        scope!("work");
        compute(micros);
        (0..allocations).for_each(|_| allocate(8));
        sleep(monotonic_time() as u64 % 5);
    }
}

/// Each line of its input makes one of its calls panic.
fn fail_on_demand() {
    static DOES: AtomicBool = AtomicBool::new(false);
    thread::spawn(|| {
        loop {
            let _ = catch_unwind(|| fails(DOES.swap(false, Relaxed)));
            sleep(10);
        }
    });
    println!("ready");
    io::stdin().lines().for_each(|_| DOES.store(true, Relaxed));
}
