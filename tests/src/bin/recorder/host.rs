//! Programs that load and unload libraries, fork inside captures, and go on after a recording.

use std::ffi::{c_int, c_void};
use std::sync::Barrier;
use std::{env, ptr, thread};

use annotate::{Domain, Recording, Stream, annotate, mark, scope};
use annotate_tests::on_thread;

use crate::processes::{in_child, is_loaded, load};
use crate::{Scenario, argument, sleep, sleep_for_ever, ticks};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("capture-after-fork", capture_after_fork),
    ("between-recordings", between_recordings),
    ("named-while-idle", named_while_idle),
    ("reload", reload),
    ("switch-during-load", switch_during_load),
    ("after-the-last-destructor", after_the_last_destructor),
    ("polls-on-a-stream", polls_on_a_stream),
];

static DOMAIN: Domain = Domain::new("default");

/// At the fork, this thread and another each hold a capture. Prints what the child hears.
fn capture_after_fork() {
    static HELD: Barrier = Barrier::new(2);
    thread::spawn(|| {
        let _capture = annotate::capture();
        HELD.wait();
        sleep_for_ever();
    });
    HELD.wait();
    let inherited = annotate::capture();
    in_child(|| {
        drop(annotate::capture());
        let mut heard = vec![DOMAIN.is_enabled()];
        drop(inherited);
        heard.push(DOMAIN.is_enabled());
        let own = annotate::capture();
        heard.push(DOMAIN.is_enabled());
        drop(own);
        heard.push(DOMAIN.is_enabled());
        println!("{heard:?}");
    });
}

/// Pushes stay open from one recording to the next, while sites run with nothing attached.
fn between_recordings() {
    #[annotate]
    fn site(inside: impl FnOnce()) {
        inside();
    }

    let first = Recording::builder().start().unwrap();
    site(|| ());
    let heard = DOMAIN.push("heard");
    first.finish().unwrap();
    site(|| ());
    let unheard = DOMAIN.push("unheard");
    let mut second = None;
    site(|| {
        second = Recording::builder()
            .path(argument::<String>(1))
            .start()
            .ok()
    });
    site(|| mark!("inside"));
    let again = DOMAIN.push("again");
    let pops = [(); 4].map(|()| DOMAIN.pop());
    println!("{:?} {pops:?}", [heard, unheard, again]);
}

/// Each thread's name is as long as its payload says.
fn named_while_idle() {
    let (named, started) = (Barrier::new(4), Barrier::new(4));
    thread::scope(|threads| {
        for length in [127, 128, 4096] {
            let (named, started) = (&named, &started);
            threads.spawn(move || {
                annotate::name_thread("y".repeat(255 - length % 256));
                annotate::name_thread("x".repeat(length));
                named.wait();
                started.wait();
                mark!("named", payload = length);
            });
        }
        named.wait();
        std::mem::forget(
            Recording::builder()
                .path(argument::<String>(1))
                .start()
                .unwrap(),
        );
        started.wait();
    });
}

/// Uses a library on this thread and on one that ends, and unloads it. Prints whether it stayed.
fn reload() {
    let path: String = argument(1);
    let library = load(path.clone());
    // SAFETY: the library is loaded, and the name is terminated.
    let symbol = unsafe { libc::dlsym(library, c"plugin_use_everything".as_ptr()) };
    // SAFETY: this is the function's type, and a missing one is `None`.
    let work: Option<extern "C" fn()> = unsafe { std::mem::transmute(symbol) };
    on_thread("worker", || work.unwrap()());
    work.unwrap()();
    // SAFETY: nothing of the library is used after this.
    assert_eq!(unsafe { libc::dlclose(library) }, 0);
    println!("{}", if is_loaded(&path) { "stays" } else { "gone" });
}

/// While a constructor holds the loader's lock, another thread pauses or starts a recording. Then
/// the constructor does the same, through a signal that it raises.
fn switch_during_load() {
    static LOADING: Barrier = Barrier::new(2);

    fn switch() {
        match &*env::args().nth(3).unwrap() {
            "pause" => annotate::pause(),
            _ => drop(Recording::builder().start().unwrap()),
        }
    }

    extern "C" fn in_constructor(_: c_int) {
        LOADING.wait();
        sleep(200);
        switch();
    }

    // SAFETY: the signal comes only from `raise`, so its handler may call anything.
    unsafe { libc::signal(libc::SIGUSR1, in_constructor as *const () as usize) };
    let running = Barrier::new(2);
    thread::scope(|threads| {
        threads.spawn(|| {
            running.wait();
            LOADING.wait();
            switch();
        });
        running.wait();
        assert!(!load(argument(1)).is_null());
    });
    println!("done");
}

/// A destructor registers an exit handler, which runs after every destructor.
fn after_the_last_destructor() {
    ticks(1);
}

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    unsafe extern "C" {
        fn __cxa_atexit(
            handler: extern "C" fn(*mut c_void),
            _: *mut c_void,
            _: *mut c_void,
        ) -> c_int;
    }

    extern "C" fn handler(_: *mut c_void) {
        scope!("too late");
        DOMAIN.mark("too late");
    }

    extern "C" fn destructor() {
        if env::args().any(|word| word == "after-the-last-destructor") {
            // SAFETY: the handler lives as long as the process, and belongs to no module.
            unsafe { __cxa_atexit(handler, ptr::null_mut(), ptr::null_mut()) };
        }
    }
    destructor
};

fn polls_on_a_stream() {
    #[annotate(polls, stream = stream)]
    async fn infer(stream: Stream) {}

    // SAFETY: the stand-in only logs a stream's address.
    futures::executor::block_on(infer(unsafe {
        Stream::ascend(ptr::without_provenance_mut(0x10))
    }));
}
