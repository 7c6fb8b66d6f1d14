//! Programs whose time lies in functions with no range. The first argument names one.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::hint::black_box;
use std::io::{Read, stdin};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use annotate::annotate;

static LOCKS: [Mutex<()>; 2] = [Mutex::new(()), Mutex::new(())];
static BOTH_LOCKED: Barrier = Barrier::new(3);

/// It keeps a call from being its function's last act, which would leave no frame.
fn stay() {
    black_box(());
}

#[inline(never)]
fn leaf(rounds: u64) -> u64 {
    (0..rounds).fold(1, |sum, it| black_box(sum ^ it).wrapping_mul(31))
}

#[inline(never)]
fn first_caller(size: u64) {
    black_box(leaf(black_box(3 * size)));
}

#[inline(never)]
fn second_caller(size: u64) {
    black_box(leaf(black_box(size)));
}

#[annotate]
#[inline(never)]
fn heavy(size: u64) {
    first_caller(size);
    stay();
}

#[annotate]
#[inline(never)]
fn light(size: u64) {
    second_caller(size);
    stay();
}

#[inline(never)]
fn nap(millis: u64) {
    thread::sleep(Duration::from_millis(millis));
    stay();
}

#[annotate(fields(millis))]
#[inline(never)]
fn waits(millis: u64) {
    nap(millis);
    stay();
}

#[annotate]
#[inline(never)]
fn in_kernel() {
    let (mut random, mut bytes) = (File::open("/dev/urandom").unwrap(), vec![0; 1 << 16]);
    (0..1000).for_each(|_| random.read_exact(&mut bytes).unwrap());
}

#[annotate]
#[inline(never)]
fn in_loaded_library() {
    // SAFETY: the name ends with a zero, and that library may be loaded at any time.
    let library = unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW) };
    // SAFETY: the library is open, and the name ends with a zero.
    let symbol = unsafe { libc::dlsym(library, c"jn".as_ptr()) };
    // SAFETY: that is the type of `jn`.
    let bessel: extern "C" fn(i32, f64) -> f64 = unsafe { mem::transmute(symbol) };
    black_box((0..300).map(|_| bessel(100_000, 1e6)).sum::<f64>());
}

/// It has the symbol of C++'s `(anonymous namespace)::spin()`.
// SAFETY: nothing else has that name.
#[unsafe(export_name = "_ZN12_GLOBAL__N_14spinEv")]
#[inline(never)]
fn spin() {
    (0..200_000_000_u64).for_each(|it| _ = black_box(it));
}

#[inline(never)]
fn a_then_b() {
    let _a = LOCKS[0].lock();
    BOTH_LOCKED.wait();
    drop(LOCKS[1].lock());
}

#[inline(never)]
fn b_then_a() {
    let _b = LOCKS[1].lock();
    BOTH_LOCKED.wait();
    drop(LOCKS[0].lock());
}

/// A round takes about a millisecond. If all were equal, they could keep step with the sampler's timer.
fn work(rounds: u64) {
    static ROUND: AtomicU64 = AtomicU64::new(0);
    let seeded = BuildHasherDefault::<DefaultHasher>::new();
    for _ in 0..rounds {
        let size = 100_000 + seeded.hash_one(ROUND.fetch_add(1, Ordering::Relaxed)) % 400_000;
        heavy(size);
        light(size);
    }
}

fn main() {
    let arguments = Vec::from_iter(env::args().skip(1));
    let number = |at: usize| arguments[at].parse::<u64>().unwrap();
    let wait_for_input = || {
        println!("ready");
        stdin().lines().for_each(drop);
    };
    match &*arguments[0] {
        // Rounds, on so many later threads. It prints their seconds.
        "callers" => {
            let began = Instant::now();
            thread::scope(|scope| (0..number(2)).for_each(|_| _ = scope.spawn(|| work(number(1)))));
            println!("{}", began.elapsed().as_secs_f64());
        }
        // Any further argument makes it so many times as long.
        "tour" => {
            let scale = arguments.get(1).map_or(1, |_| number(1));
            [30, 30, 300].into_iter().for_each(|it| waits(scale * it));
            (0..scale).for_each(|_| in_kernel());
            (0..scale).for_each(|_| in_loaded_library());
        }
        "anonymous" => {
            spin();
            wait_for_input();
        }
        "brief" => (0..1000).for_each(|_| thread::spawn(|| second_caller(300_000)).join().unwrap()),
        "exec" => _ = thread::spawn(|| Command::new("sleep").arg("0.5").exec()).join(),
        // At the first line of input.
        "exec-later" => {
            let exec = || {
                stdin().lines().next();
                // Time for a watcher to read that the main thread has a range open.
                nap(200);
                Command::new(env::current_exe().unwrap())
                    .arg("anonymous")
                    .exec()
            };
            thread::spawn(exec);
            println!("ready");
            while annotate::backends().is_empty() {
                waits(1);
            }
            waits(3_600_000);
        }
        // So many threads sleep. One more works from the first line of input on.
        "crowd" => {
            (0..number(1)).for_each(|_| _ = thread::spawn(|| nap(3_600_000)));
            println!("ready");
            stdin().lines().next();
            thread::spawn(|| work(u64::MAX));
            wait_for_input();
        }
        // At the first line of input it starts a child that only waits.
        "parent" => {
            thread::spawn(|| work(u64::MAX));
            println!("ready");
            stdin().lines().next();
            // The switches take what room in perf's ring is too little for a sample.
            (0..1000).for_each(|_| thread::sleep(Duration::from_micros(50)));
            let mut child = Command::new(env::current_exe().unwrap());
            child.args(["deadlock", "0"]).status().unwrap();
        }
        // It makes no annotated call itself.
        "supervisor" => {
            let mut child = Command::new(env::current_exe().unwrap());
            child.arg("serve").status().unwrap();
        }
        "serve" => {
            thread::spawn(|| {
                loop {
                    thread::spawn(|| work(20)).join().unwrap();
                }
            });
            wait_for_input();
        }
        // Beside so many sleeping threads.
        "deadlock" => {
            (0..number(1)).for_each(|_| _ = thread::spawn(|| nap(3_600_000)));
            drop([thread::spawn(a_then_b), thread::spawn(b_then_a)]);
            BOTH_LOCKED.wait();
            wait_for_input();
        }
        other => panic!("{other} is no scenario"),
    }
}
