//! Calls from many threads, from forked children, and as a thread or the process ends.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::Scenario;
use crate::client::*;
use scenario::{on_thread, thread_id};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("race", race),
    ("fork", fork),
    ("exit", exit),
    ("wait", wait),
];

/// Sleeps for 50 ms in a range.
fn wait() {
    attach();
    push_a(c"waits".as_ptr());
    scenario::sleep(50);
    pop();
}

/// Eight threads shake hands, and make the same domain, category and strings, all at once.
fn race() {
    let barrier = Barrier::new(8);
    let run = || {
        barrier.wait();
        attach();
        let domain = create_domain_a(c"race".as_ptr());
        name_category_in_a(domain, 1, c"shared".as_ptr());
        for number in 0..500 {
            let range = Attributes::registered(domain, &format!("name {number}")).category(1);
            push_in(domain, &range);
            end(start_in(domain, &range));
            pop_in(domain);
        }
    };
    thread::scope(|threads| (0..8).for_each(|_| _ = threads.spawn(run)));
}

/// Forks 20 times, while another thread is inside the calls that take a lock.
fn fork() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);

    let io = create_domain_a(c"io".as_ptr());
    name_category_in_a(io, 1, c"disk".as_ptr());
    let early = Attributes::registered(io, "registered early").category(1);
    let counter = register_counter(io, &Counter::new(c"depth", Counter::SIGNED));
    push_a(c"pushed early".as_ptr());
    let started_early = start_a(c"started early".as_ptr());

    let in_child = || {
        let id = start_a(c"child".as_ptr());
        end(started_early);
        assert!(pop() < 0);
        name_thread_a(thread_id(), c"worker".as_ptr());
        push_in(io, &early);
        mark_in(io, &Attributes::registered(io, "registered late"));
        sample_integer(io, counter, 1);
        pop_in(io);
        end(id);
    };
    let other = thread::spawn(|| {
        while !IS_DONE.load(Ordering::Relaxed) {
            end(u64::MAX);
            name_thread_a(1 << 30, c"nobody".as_ptr());
        }
    });
    for _ in 0..20 {
        scenario::in_child(in_child);
    }
    IS_DONE.store(true, Ordering::Relaxed);
    other.join().unwrap();
    end(started_early);
    pop();
}

fn exit() {
    struct Destructor;
    impl Drop for Destructor {
        fn drop(&mut self) {
            every_table("destructor");
        }
    }
    thread_local! {
        static DESTRUCTOR: Destructor = const { Destructor };
    }
    extern "C" fn handler() {
        every_table("handler");
    }
    fn every_table(name: &str) {
        let domain = create_domain_a(narrow(name).as_ptr());
        name_thread_a(thread_id(), narrow(name).as_ptr());
        push_in(domain, &Attributes::registered(domain, "push").category(1));
        end(start_in(domain, &Attributes::text(c"start")));
        pop_in(domain);
    }

    // SAFETY: the handler is a function of this program.
    unsafe { libc::atexit(handler) };
    on_thread("worker", || {
        DESTRUCTOR.with(|_| ());
        range(c"work");
    });
}
