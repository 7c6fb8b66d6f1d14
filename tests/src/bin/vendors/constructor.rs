//! A library's constructor that uses `annotate` while the main thread is in a tool, and waits there
//! for the loader.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::{fs, process};

use annotate::annotate;
use annotate_stand_ins::{Place, set_callback};

use crate::load_globally;

struct Plan {
    library: String,
    /// Where the main thread is when the loading begins. A name that is no [`Place`] means that it
    /// is about to open its first range.
    place: String,
    pauses: bool,
}

static PLAN: OnceLock<Plan> = OnceLock::new();
static LOADER: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
static IS_IN_CONSTRUCTOR: AtomicBool = AtomicBool::new(false);

pub(crate) fn meet_a_constructor(library: &str, place: &str, action: &str) {
    PLAN.get_or_init(|| Plan {
        library: library.to_owned(),
        place: place.to_owned(),
        pauses: action == "pause",
    });
    // SAFETY: the process has one thread.
    unsafe { set_callback(callback) };
    if place == "Before" {
        begin_loading();
    }
    step();
    let loader = LOADER.lock().unwrap().take();
    loader.expect("the tool came to that place").join().unwrap();
    annotate::mark!("loaded", domain = "io");
    annotate::resume();
    annotate::scope!("after", domain = "io");
}

#[annotate(domain = "io")]
fn step() {}

extern "C" fn callback(place: Place) {
    let plan = PLAN.get().unwrap();
    if place == Place::Constructor {
        IS_IN_CONSTRUCTOR.store(true, SeqCst);
        while !is_main_thread_asleep() {
            thread::yield_now();
        }
        if plan.pauses {
            annotate::pause()
        } else {
            step()
        }
    } else if format!("{place:?}") == plan.place && !IS_IN_CONSTRUCTOR.load(SeqCst) {
        begin_loading();
    }
}

/// Returns once another thread holds the loader's lock. It spins, so as not to count as asleep.
fn begin_loading() {
    let load = || load_globally(&PLAN.get().unwrap().library);
    *LOADER.lock().unwrap() = Some(thread::spawn(load));
    while !IS_IN_CONSTRUCTOR.load(SeqCst) {
        thread::yield_now();
    }
}

/// It then waits for the loader, or has had no need of it.
fn is_main_thread_asleep() -> bool {
    let status = fs::read_to_string(format!("/proc/self/task/{}/status", process::id()));
    status.unwrap().contains("State:\tS")
}
