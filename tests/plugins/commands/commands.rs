//! What a test can have one copy of the library do. The program `watched` has these too.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Waker};
use std::time::Instant;

use annotate::{
    Capture, Domain, Range, Scope, Track, annotate, counter, mark, record, scope, start,
};

static STEP: Mutex<Option<Range>> = Mutex::new(None);
static CAPTURE: Mutex<Option<Capture>> = Mutex::new(None);
static HAS_RANGE_WHEN_UNLOADED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static SCOPE: Cell<Option<Scope>> = const { Cell::new(None) };
}

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn when_unloaded() {
        if HAS_RANGE_WHEN_UNLOADED.load(Ordering::Relaxed) {
            scope!("destructor");
        }
    }
    when_unloaded
};

/// A command is a word, or `WORD=ARGUMENT`.
pub(crate) fn obey(command: &str) {
    let (word, argument) = command.split_once('=').unwrap_or((command, ""));
    match word {
        "range" => scope!(argument, domain = "model" => ()),
        "work" => work(argument.parse().unwrap()),
        "request" => _ = pin!(request()).poll(&mut Context::from_waker(Waker::noop())),
        "sample" => counter!("level", 2.5),
        "launch" => launch(),
        "push" => _ = annotate::push(argument),
        "pop" => _ = annotate::pop(),
        "begin-scope" => SCOPE.set(Some(Domain::named("default").scope(argument))),
        "end-scope" => SCOPE.set(None),
        "range-when-unloaded" => HAS_RANGE_WHEN_UNLOADED.store(true, Ordering::Relaxed),
        "begin-step" => *STEP.lock().unwrap() = Some(start!("step")),
        "end-step" => *STEP.lock().unwrap() = None,
        "pause" => annotate::pause(),
        "resume" => annotate::resume(),
        "capture" => *CAPTURE.lock().unwrap() = Some(annotate::capture()),
        "release" => *CAPTURE.lock().unwrap() = None,
        "on" | "off" => Domain::named(argument).set_enabled(word == "on"),
        "name" => annotate::name_thread(argument),
        "flush" => annotate::flush().unwrap(),
        _ => panic!("no such command: {command}"),
    }
}

#[annotate(domain = "model", category = "math", payload = number, bind = this, fields(kind = "dense"))]
fn work(number: u32) {
    scope!("kernel", domain = "model", parent = this => mark!("launched", domain = "model"));
    record!(this, is_done = true);
}

#[annotate(domain = "serve", polls)]
async fn request() {
    scope!("parse", domain = "serve");
}

#[annotate]
fn launch() {
    static DOMAIN: Domain = Domain::new("gpu");
    static QUEUE: Track = Track::named("gpu 0");
    let queue = QUEUE.parent(annotate::current());
    queue.record(&DOMAIN, "blur", Instant::now(), 0..500);
}
