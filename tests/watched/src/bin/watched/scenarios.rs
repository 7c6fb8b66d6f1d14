//! Those that print `ready` then run until their input is closed.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::pin::pin;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::Instant;
use std::{env, fs, io, mem, thread};

use annotate::{annotate, counter, mark, record, scope};
use scenario::{Scenario, argument, sleep};

const SCENARIOS: &[Scenario] = &[
    ("serve", serve),
    ("undumpable", undumpable),
    ("serve-without-main", serve_without_main),
    ("serve-as-version-1", serve_as_version_1),
    ("unload", crate::unloading::unload),
    ("reuse", crate::unloading::reuse),
    ("busy", busy),
    ("hang", hang),
    ("connections", connections),
    ("crash", crash),
    ("ticks", threads_of_ticks),
    ("record-itself", record_itself),
    ("paced", paced),
    ("workers", workers),
    ("exec", exec),
    ("stages", stages),
    ("requests", requests),
    ("tour", tour),
    ("leak", leak),
    ("plugin", plugin),
    ("plugin-until-closed", plugin_until_closed),
    ("copies", copies),
];

pub(crate) fn run() {
    // SAFETY: it only lets a sibling attach under Yama.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY) };
    scenario::run(&[
        SCENARIOS,
        crate::job::SCENARIOS,
        crate::launched::SCENARIOS,
        crate::stuck::SCENARIOS,
    ]);
}

/// Repeats `work` on so many threads. The line `backends` gets those as its answer, and any other
/// goes to `hear`.
fn until_closed(threads: usize, work: impl Fn(u64) + Sync, hear: impl Fn(&str)) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| (0..).take_while(|_| !is_over.load(Relaxed)).for_each(&work));
        }
        println!("ready");
        for line in io::stdin().lines().map(Result::unwrap) {
            match &*line {
                "backends" => println!("{:?}", annotate::backends()),
                line => hear(line),
            }
        }
        is_over.store(true, Relaxed);
    });
}

/// A line with a number makes the next `lookup` take so many milliseconds.
fn serve() {
    let stall = AtomicU64::new(0);
    let handle = |id: u64| {
        scope!("handle", domain = "serve", fields(id));
        for _ in 0..3 {
            scope!("parse", domain = "serve");
        }
        scope!("lookup", domain = "db" => sleep(stall.swap(0, Relaxed).max(2)));
    };
    until_closed(1, handle, |line| {
        stall.store(line.parse().unwrap(), Relaxed)
    });
}

fn undumpable() {
    // SAFETY: it only takes rights away from others.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    serve();
}

/// Changes the version in the library's descriptor, which it finds among the zeroed statics.
fn serve_as_version_1() {
    unsafe extern "C" {
        static __bss_start: u8;
        static _end: u8;
    }
    let statics = (&raw const __bss_start).addr().next_multiple_of(128)..(&raw const _end).addr();
    let memory = fs::File::options()
        .read(true)
        .write(true)
        .open("/proc/self/mem")
        .unwrap();
    let is_descriptor = |&address: &usize| {
        let mut magic = [0; 8];
        memory.read_exact_at(&mut magic, address as u64).is_ok() && magic == *b"ANNODESC"
    };
    let descriptor = statics.step_by(128).find(is_descriptor).unwrap();
    memory.write_all_at(&[1], descriptor as u64 + 8).unwrap();
    serve();
}

/// The main thread leaves, as by `pthread_exit`, which would unwind through Rust's frames.
fn serve_without_main() {
    thread::spawn(|| {
        let status = format!("/proc/{}/status", process::id());
        while !fs::read_to_string(&status).unwrap().contains("zombie") {
            sleep(1);
        }
        scope!("without main" => serve());
        process::exit(0);
    });
    // SAFETY: it ends this thread alone, whose stack no other borrows from.
    unsafe { libc::syscall(libc::SYS_exit, 0) };
}

/// Three threads work out one sum again and again. At the end it prints each result that came up.
fn busy() {
    #[annotate(payload = number)]
    fn add(sum: u64, number: u64) -> u64 {
        let _task = annotate::start!(format_args!("task {}", number % 3), fields(sum));
        scope!("square", domain = "other" => sum + number * number)
    }

    let results = std::sync::Mutex::new(BTreeSet::new());
    let work = |_| {
        let sum = (1..=20).fold(0, add);
        results.lock().unwrap().insert(sum);
        sleep(1);
    };
    until_closed(3, work, |_| ());
    println!("{:?}", results.lock().unwrap());
}

/// Three threads wait for work, and one for a lock. None makes another annotated call.
fn hang() {
    let (sender, blocked) = std::sync::mpsc::channel();
    for number in 0..4 {
        let sender = sender.clone();
        thread::spawn(move || {
            scope!("worker");
            scope!(
                if number == 2 {
                    "take_lock"
                } else {
                    "wait_for_work"
                },
                fields(number)
            );
            sender.send(()).unwrap();
            sleep(u64::MAX);
        });
    }
    blocked.iter().take(4).count();
    until_closed(0, |_| (), |_| ());
}

/// `connections OPENED KEPT ADDED`: start/end ranges, of which the first that were opened end before
/// others are added. Then their blocks are overwritten.
fn connections() {
    let open = |count| Vec::from_iter((0..count).map(|_| annotate::start!("connection")));
    let mut opened = open(argument::<usize>(1));
    opened.drain(..opened.len() - argument::<usize>(2));
    let _added = open(argument(3));
    (0..600_000).for_each(|_| scope!("tick" => ()));
    until_closed(0, |_| (), |_| ());
}

/// `crash STEPS`
#[annotate(name = "main")]
fn crash() {
    #[annotate]
    fn step() {
        sleep(1);
    }

    #[annotate]
    fn culprit() {
        process::abort()
    }

    (0..argument(1)).for_each(|_: u32| step());
    culprit();
}

fn ticks(count: u64) {
    (0..count).for_each(|_| scope!("tick" => ()));
}

/// `record-itself PATH`, by every call that needs the recorder.
fn record_itself() {
    let path: String = argument(1);
    let recording = annotate::Recording::builder().path(&path).start().unwrap();
    ticks(1);
    annotate::flush().unwrap();
    annotate::dump(&path).unwrap();
    println!("{} rows", recording.finish().unwrap().rows().len());
}

/// `ticks COUNT THREADS`
fn threads_of_ticks() {
    thread::scope(|threads| {
        for _ in 0..argument(2) {
            threads.spawn(|| ticks(argument(1)));
        }
    });
}

/// `paced COUNT RATE`: at each line, makes so many ranges at so many a second, and prints the rate
/// that it reached. Meanwhile it makes marks, so that a tool gets its answer.
fn paced() {
    const BATCH: u64 = 100;
    let (count, rate): (u64, f64) = (argument(1), argument(2));
    let burst = |_: &str| {
        let began = Instant::now();
        for batch in 1..=count / BATCH {
            ticks(BATCH);
            while began.elapsed().as_secs_f64() * rate < (batch * BATCH) as f64 {}
        }
        println!("{:.0}", count as f64 / began.elapsed().as_secs_f64());
    };
    let wait = |_| {
        mark!("waiting");
        sleep(10);
    };
    until_closed(1, wait, burst);
}

/// `workers COUNT`: each of three children makes so many ranges, and dies inside one more.
fn workers() {
    scope!("parent");
    let deaths = [
        ("_exit", 0),
        ("SIGTERM", libc::SIGTERM),
        ("SIGKILL", libc::SIGKILL),
    ];
    for (name, signal) in deaths {
        // SAFETY: the process has one thread.
        if unsafe { libc::fork() } == 0 {
            ticks(argument(1));
            scope!(name);
            // SAFETY: it ends the process, unless the signal is 0.
            unsafe { libc::raise(signal) };
            // SAFETY: it ends the process.
            unsafe { libc::_exit(0) };
        }
    }
    // SAFETY: a null pointer asks for no status.
    while unsafe { libc::wait(std::ptr::null_mut()) } > 0 {}
}

fn exec() {
    scope!("before exec");
    let mut next = Command::new(env::current_exe().unwrap());
    panic!("{}", next.arg0("second").arg("tour").exec());
}

/// `stages COUNT`: so many programs in turn, each of which calls `exec` inside a range.
fn stages() {
    scope!("stage");
    if let left @ 1.. = argument::<u32>(1) - 1 {
        let mut next = Command::new(env::current_exe().unwrap());
        panic!("{}", next.args(["stages", &left.to_string()]).exec());
    }
}

/// Short start/end ranges on one thread, beside a flood of ranges on another. At a line it prints
/// how long the longest can have been, and exits in their midst.
fn requests() {
    let (longest, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    let serve = |_| {
        let began = Instant::now();
        let open = [(); 50].map(|()| annotate::start!("request"));
        sleep(2);
        drop(open);
        longest.fetch_max(began.elapsed().as_nanos() as u64, Relaxed);
        if is_over.load(Relaxed) {
            println!("{}", longest.load(Relaxed));
            process::exit(0);
        }
    };
    thread::spawn(|| ticks(u64::MAX));
    until_closed(1, serve, |_| is_over.store(true, Relaxed));
}

/// `leak COUNT`: pushes so many ranges, and pops none.
fn leak() {
    let domain = annotate::Domain::named("leaks");
    (0..argument(1)).for_each(|_: u32| _ = domain.push("leaked"));
}

/// One of each kind of event.
fn tour() {
    #[annotate(domain = "serve", polls, bind = this, fields(id, user = "ann", ratio = -0.5))]
    async fn request(id: u64) {
        query().await;
        record!(this, is_cached = true);
    }

    #[annotate(domain = "db", category = "reads", payload = -7)]
    async fn query() {}

    scope!("tour");
    let _ = pin!(request(4)).poll(&mut Context::from_waker(Waker::noop()));
    let parent = annotate::current();
    let helper = thread::Builder::new().name("helper".to_owned());
    let help = move || scope!(format_args!("part {}", 1), parent = parent => mark!("seen"));
    helper.spawn(help).unwrap().join().unwrap();
    counter!("level", 2.5);
}

/// Loads a library, unless that has been done, and finds one of its functions.
fn function_of(library: &str, name: &CStr) -> *mut libc::c_void {
    let path = CString::new(library).unwrap();
    // SAFETY: the library is the tests' own.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    // SAFETY: the name is a C string.
    let function = unsafe { libc::dlsym(library, name.as_ptr()) };
    assert!(!library.is_null() && !function.is_null());
    function
}

/// Loads the plugin that the first argument names. Its function is called inside `host`.
fn plugin_caller() -> impl Fn(u64) + Sync {
    let work = function_of(&argument::<String>(1), c"plugin_work");
    // SAFETY: that is the function's type.
    let work = unsafe { mem::transmute::<*mut libc::c_void, extern "C" fn(u32)>(work) };
    move |number| scope!("host", domain = "plugin" => work(number as u32))
}

/// `plugin PATH CALLS`: then it is killed.
fn plugin() {
    scope!("main");
    (0..argument(2)).for_each(plugin_caller());
    // SAFETY: it ends the process.
    unsafe { libc::raise(libc::SIGKILL) };
}

fn plugin_until_closed() {
    let call = plugin_caller();
    let work = |number| {
        call(number);
        sleep(5);
    };
    until_closed(1, work, |_| ());
}

/// `copies WORD...`: `COPY:COMMAND` goes to the program's own copy of the library if COPY is `main`,
/// and else to that in `./COPY.so`, which is loaded then. At `fork` a child obeys the words up to
/// `_exit`, and then its parent the rest.
fn copies() {
    let mut words = env::args().skip(2);
    while let Some(word) = words.next() {
        match word.split_once(':') {
            Some(("main", command)) => crate::commands::obey(command),
            Some((copy, command)) => {
                type Obey = extern "C" fn(*const libc::c_char);
                let obey = function_of(&format!("./{copy}.so"), c"obey");
                // SAFETY: that is the function's type.
                let obey = unsafe { mem::transmute::<*mut libc::c_void, Obey>(obey) };
                obey(CString::new(command).unwrap().as_ptr());
            }
            // SAFETY: it ends the process.
            None if word == "_exit" => unsafe { libc::_exit(0) },
            None if word == "maps" => print!("{}", fs::read_to_string("/proc/self/maps").unwrap()),
            None => {
                assert_eq!(word, "fork");
                // SAFETY: the only other threads are the library's.
                if unsafe { libc::fork() } != 0 {
                    // SAFETY: a null pointer asks for no status.
                    unsafe { libc::wait(std::ptr::null_mut()) };
                    words.find(|word| word == "_exit");
                }
            }
        }
    }
}
