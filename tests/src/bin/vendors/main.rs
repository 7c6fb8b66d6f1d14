//! The programs that run under the vendors' tools. The argument names one.

#![cfg_attr(not(target_os = "linux"), no_main)]
#![cfg(target_os = "linux")]

mod constructor;

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{CStr, CString};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, fs, panic, ptr, thread};

use annotate::{Domain, Event, Stream, annotate};
use annotate_stand_ins::global_symbol;

static IO: Domain = Domain::new("io");
static NET: Domain = Domain::new("net");

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    call_if_present(c"hsa_init");
    match &*arguments[0] {
        "nesting" => nesting(),
        "interleaving" => interleaving(),
        "interleaving-in-a-pause" => interleaving_in_a_pause(),
        "crossing" => crossing(),
        "thread-exit" => thread_exit(),
        "fork" => fork(),
        "fork-during-a-stall" => fork_during_a_stall(),
        "unwinding" => unwinding(),
        "pausing" => pausing(),
        "repeated-switches" => repeated_switches(),
        "ending-in-a-pause" => ending_in_a_pause(),
        "await-input" => await_input(),
        "streams" => streams(),
        "fields" => fields(),
        "long-field" => long_field(&arguments[1], &arguments[2]),
        "meet-a-constructor" => {
            constructor::meet_a_constructor(&arguments[1], &arguments[2], &arguments[3])
        }
        "destructors" => destructors(),
        "crowd" => crowd(),
        "names" => names(&arguments[1..]),
        "domains" => domains(&arguments[1..]),
        "counters" => counters(),
        "late-start" => late_start(),
        "late-load" => late_load(&arguments[1]),
        "late-exit" => late_exit(),
        "exit-while-busy" => exit_while_busy(&arguments[1]),
        "distinct-texts" => distinct_texts(&arguments[1]),
        "steady" => steady(),
        "survey" => survey(),
        "nothing" => {}
        other => panic!("no program {other:?}"),
    }
    println!("{}", annotate::backends().join(" "));
}

/// Loads the library that `LOAD_FIRST` names before `annotate` starts, as if it were linked in.
#[used]
#[unsafe(link_section = ".init_array.00099")]
static LOAD_FIRST: extern "C" fn() = {
    extern "C" fn load_first() {
        if let Ok(library) = env::var("LOAD_FIRST") {
            load_globally(&library);
        }
    }
    load_first
};

fn load_globally(library: &str) {
    let library = CString::new(library).unwrap();
    // SAFETY: the library is a stand-in.
    let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
    assert!(!handle.is_null());
}

/// Starts a vendor's runtime, as a program that uses the device would.
fn call_if_present(name: &CStr) {
    if let Some(address) = global_symbol(name) {
        // SAFETY: the stand-ins' functions of these names take and return nothing.
        unsafe { std::mem::transmute::<*mut libc::c_void, extern "C" fn()>(address)() };
    }
}

#[annotate]
fn nesting() {
    #[annotate(domain = "io", name = format_args!("part {part}"))]
    fn read(part: u32) {
        annotate::mark!("miss", domain = "io");
    }
    annotate::scope!("load", domain = "io");
    read(1);
    annotate::counter!("queue", 3, domain = "net");
    annotate::mark!("done");
}

fn interleaving() {
    IO.push("read");
    NET.push(format_args!("send {}", 1));
    IO.push("parse");
    annotate::scope!("outer" => {
        NET.pop();
        IO.pop();
    });
    IO.pop();
    IO.pop();
}

fn interleaving_in_a_pause() {
    annotate::scope!("outer");
    IO.push("below");
    NET.push("above 1");
    NET.push("top 2");
    annotate::pause();
    IO.pop();
    NET.pop();
    annotate::resume();
    NET.pop();
}

fn crossing() {
    let first = annotate::start!("first", domain = "net");
    let second = NET.start(format_args!("request {}", 2));
    let third = annotate::start!("third");
    first.end();
    thread::spawn(|| drop((second, third))).join().unwrap();
    annotate::scope!("after");
}

fn thread_exit() {
    IO.push("main");
    let leave_open = || {
        IO.push("left");
        IO.push("open");
    };
    thread::spawn(leave_open).join().unwrap();
    IO.pop();
}

fn fork() {
    IO.push("parent");
    let mut request = Some(NET.start("request"));
    annotate::scope!("warm", domain = "io" => ());
    scenario::in_child(|| {
        annotate::scope!("child", domain = "io" => ());
        IO.pop();
        drop(request.take());
        NET.start("own").end();
    });
    drop(request);
    IO.pop();
}

fn fork_during_a_stall() {
    let staller = thread::spawn(|| annotate::mark!("stall"));
    call_if_present(c"meet_stall");
    scenario::in_child(|| annotate::mark!("child"));
    call_if_present(c"meet_stall");
    staller.join().unwrap();
}

fn unwinding() {
    #[annotate(domain = "io")]
    fn fail() {
        let _request = NET.start("request");
        IO.push("forgotten");
        panic::resume_unwind(Box::new(()));
    }
    panic::catch_unwind(fail).unwrap_err();
}

fn pausing() {
    IO.push("outer");
    IO.push("heard");
    annotate::pause();
    IO.pop();
    IO.push("unheard");
    annotate::resume();
    IO.pop();
    annotate::pause_thread();
    annotate::mark!("unheard");
    annotate::resume_thread();
    IO.pop();
    annotate::pause();
    annotate::pause();
    let _capture = annotate::capture();
    annotate::scope!("captured");
}

fn repeated_switches() {
    annotate::resume();
    annotate::resume();
    drop(annotate::capture());
    annotate::pause();
    scenario::in_child(annotate::pause);
    annotate::resume();
}

fn ending_in_a_pause() {
    annotate::scope!("outer");
    let request = NET.start("request");
    IO.push("read");
    annotate::pause();
    IO.pop();
    request.end();
    annotate::resume();
}

fn await_input() {
    IO.push("too soon");
    println!("waiting");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    annotate::scope!("in time", domain = "io" => ());
    IO.pop();
}

fn streams() {
    // SAFETY: the stand-ins only log a stream's address.
    let stream = |address| unsafe { Stream::ascend(ptr::without_provenance_mut(address)) };
    IO.push(Event::new("copy").stream(stream(0x10)));
    IO.push("host");
    annotate::scope!("kernel", stream = stream(0x20) => ());
    annotate::mark!("launched", domain = "io", stream = stream(0x10));
    IO.pop();
    IO.pop();
    annotate::start!("transfer", domain = "net", stream = stream(0x20)).end();
}

/// The range `read` ends below two others, which a tool with one stack is given again.
fn fields() {
    let request = annotate::start!(
        "request",
        domain = "net",
        fields(id = u64::MAX, user = "ann")
    );
    IO.push("read");
    annotate::scope!("send", domain = "net", fields(offset = -1, hit = true) => {
        annotate::scope!("plain" => annotate::scope!(format_args!("part {}", 1), fields(rate = 0.5) => {
            IO.pop();
            annotate::mark!("miss", domain = "io", fields(key = "a b", absent = None::<u8>));
        }));
    });
    annotate::record!(request.id(), late = 1);
    request.end();
}

/// In the text, `\0` stands for a NUL.
fn long_field(name: &str, text: &str) {
    let text = text.replace("\\0", "\0");
    annotate::scope!(format_args!("{name}"), fields(text, id = 12345));
}

/// One destructor runs before those that the thread's first range registers, and one after them.
fn destructors() {
    struct Traced(&'static str);
    impl Drop for Traced {
        fn drop(&mut self) {
            let _range = IO.scope(self.0);
        }
    }
    thread_local! {
        static EARLY: Traced = const { Traced("early") };
        static LATE: Traced = const { Traced("late") };
    }
    let work = || {
        LATE.with(|_| ());
        NET.push("open");
        EARLY.with(|_| ());
    };
    thread::spawn(work).join().unwrap();
}

/// Threads that meet the tool and its domains at the same moment, while another pauses and resumes.
fn crowd() {
    const WORKERS: usize = 4;
    let (line, done) = (Barrier::new(WORKERS), AtomicBool::new(false));
    let work = || {
        line.wait();
        annotate::scope!("first", domain = "io" => line.wait());
        line.wait();
        for round in 0..300 {
            IO.push(format_args!("round {round}"));
            NET.push("send");
            NET.start("request").end();
            IO.pop();
            NET.pop();
        }
    };
    thread::scope(|threads| {
        let workers: Vec<_> = (1..WORKERS).map(|_| threads.spawn(work)).collect();
        threads.spawn(|| {
            for _ in 0..3 {
                line.wait();
            }
            while !done.load(Ordering::Relaxed) {
                annotate::pause();
                annotate::resume();
                thread::yield_now();
            }
        });
        workers
            .into_iter()
            .for_each(|worker| worker.join().unwrap());
        done.store(true, Ordering::Relaxed);
    });
}

/// In an argument, `\0` stands for a NUL.
fn names(names: &[String]) {
    annotate::name_thread("namer");
    for name in names {
        annotate::push(&name.replace("\\0", "\0"));
        annotate::pop();
    }
}

fn domains(domains: &[String]) {
    for domain in domains.iter().chain(domains) {
        let _range = Domain::named(domain).scope("work");
    }
}

fn counters() {
    annotate::counter!("level", u64::MAX);
    annotate::counter!("level", i64::MIN);
    annotate::counter!("level", -0.5);
}

fn late_start() {
    IO.push("too soon");
    annotate::push("too soon");
    call_if_present(c"aclInit");
    annotate::scope!("in time", domain = "io" => annotate::scope!("in time" => ()));
    annotate::pop();
    IO.pop();
}

fn late_load(library: &str) {
    IO.push("too soon");
    load_globally(library);
    thread::sleep(Duration::from_millis(50));
    annotate::scope!("in time", domain = "io" => ());
    IO.pop();
}

/// Its last range comes after the exit handlers that a tool registers at the first.
fn late_exit() {
    extern "C" fn work() {
        annotate::scope!("work", domain = "io");
    }
    // SAFETY: the function lives as long as the process.
    unsafe { libc::atexit(work) };
    work();
}

/// `main` returns while two threads make `events`, ranges or marks, and the exit takes its time.
fn exit_while_busy(events: &str) {
    static ROUNDS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn linger() {
        scenario::sleep(100);
    }
    // SAFETY: the function lives as long as the process.
    unsafe { libc::atexit(linger) };
    let event: fn() = match events {
        "ranges" => || annotate::scope!("work" => ()),
        _ => || annotate::mark!("work", domain = "io"),
    };
    event();
    call_if_present(c"aclInit");
    for _ in 0..2 {
        thread::spawn(move || {
            loop {
                event();
                ROUNDS.fetch_add(1, Ordering::Relaxed);
            }
        });
    }
    while ROUNDS.load(Ordering::Relaxed) < 4 {
        scenario::sleep(1);
    }
}

/// Events whose `part` differs 31,000 times, then the first again, and then another site's range.
fn distinct_texts(part: &str) {
    let event = |id: u32| match part {
        "fields" => annotate::scope!("handle", fields(id) => ()),
        "names" => annotate::scope!(format_args!("job {id}") => ()),
        _ => annotate::counter!("queue", id),
    };
    if env::var_os("WARM_UP").is_some() {
        (100_000..131_000).for_each(event);
        call_if_present(c"aclInit");
    }
    (0..31_000).chain([0]).for_each(event);
    annotate::scope!("last");
}

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Prints how often the allocator is called once every site has been met. A tool has its own.
fn steady() {
    let long = "x".repeat(4096);
    let round = || {
        fields();
        annotate::start!("long", fields(long)).end();
        nesting();
        interleaving();
        streams();
    };
    // Lists of fields trade places in a tool with one stack, until each has grown.
    (0..4).for_each(|_| round());
    let warm = ALLOCATIONS.load(Ordering::Relaxed);
    (0..20).for_each(|_| round());
    let more = ALLOCATIONS.load(Ordering::Relaxed) - warm;
    println!("{more} allocations");
}

/// Uses every kind of call, and says what kind of process it is.
fn survey() {
    let threads = || fs::read_dir("/proc/self/task").unwrap().count();
    let before = threads();
    nesting();
    annotate::pause();
    annotate::resume();
    println!("{before} then {} threads", threads());
    // SAFETY: it takes no argument.
    let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    println!("privileged: {privileged}");
}
