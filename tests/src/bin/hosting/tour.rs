//! Every call, used as NVTX means it to be.

use std::sync::{Barrier, mpsc};
use std::thread;

use crate::client::*;
use crate::{Scenario, argument};
use scenario::{on_thread, thread_id};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("every-call", every_call),
    ("payloads", payloads),
    ("categories", categories),
    ("counters", counters),
    ("samples-without-values", samples_without_values),
    ("deltas", deltas),
    ("counter-scopes", counter_scopes),
    ("counter-groups", counter_groups),
    ("thread-names", thread_names),
    ("pytorch", pytorch),
    ("small", small),
    ("steps", steps),
];

fn every_call() {
    assert_eq!(push_a(c"push a".as_ptr()), 0);
    assert_eq!(push_w(wide("push w 前🦀").as_ptr()), 1);
    assert_eq!(push_ex(&Attributes::text(c"push ex")), 2);
    mark_a(c"mark a".as_ptr());
    mark_w(wide("mark w").as_ptr());
    mark_ex(&Attributes::new(
        2,
        wide("mark ex").as_ptr().expose_provenance(),
    ));
    assert_eq!([pop(), pop_in(0), pop()], [2, 1, 0]);

    let (io, net) = (
        create_domain_a(c"io".as_ptr()),
        create_domain_w(wide("net").as_ptr()),
    );
    assert_eq!(create_domain_a(c"io".as_ptr()), io);
    assert_eq!(push_in(io, &Attributes::registered(io, "read")), 0);
    assert_eq!(
        push_in(
            net,
            &Attributes::new(3, register_w(net, wide("send").as_ptr()))
        ),
        0
    );
    mark_in(io, &Attributes::registered(io, "inside"));
    // The address is no payload's, so the tool must not read it.
    assert_eq!(pop_payload(io, 8, 1), 0);
    mark_in(io, &Attributes::registered(io, "outside"));
    assert_eq!(push_payload(net, 8, 1), 1);
    mark_payload(net, 8, 1);
    assert_eq!([pop_in(net), pop_in(net)], [1, 0]);

    let ids = [
        start_a(c"start a".as_ptr()),
        start_w(wide("start w").as_ptr()),
        start_ex(&Attributes::text(c"start ex")),
        start_in(io, &Attributes::registered(io, "start in")),
        start_payload(net, 8, 1),
    ];
    on_thread("ender", || ids[..3].iter().for_each(|&id| end(id)));
    end_in(io, ids[3]);
    end_payload(net, ids[4], 8, 1);
}

fn payloads() {
    // A payload of 32 bits leaves the rest of its word unset.
    let short = |bits: u32| 0xdead_beef << 32 | u64::from(bits);
    for (payload_type, bits) in [
        (1, u64::MAX),
        (2, (-2_i64).cast_unsigned()),
        (3, 0.25_f64.to_bits()),
        (4, short(u32::MAX)),
        (5, short((-5_i32).cast_unsigned())),
        (6, short(1.5_f32.to_bits())),
        (7, 8),
        (0xDFBD_0009, 8),
    ] {
        let mut range = Attributes::registered(0, "range").payload(payload_type, bits);
        (range.color_type, range.color) = (1, 0xFF76_B900);
        push_ex(&range);
        pop();
    }
}

fn categories() {
    let io = create_domain_a(c"io".as_ptr());
    name_category_a(1, c"first".as_ptr());
    name_category_w(2, wide("second").as_ptr());
    name_category_in_a(io, 1, c"disk".as_ptr());
    for (domain, number) in [(0, 0), (0, 1), (0, 2), (io, 1), (io, 2)] {
        mark_in(
            domain,
            &Attributes::registered(domain, "kept").category(number),
        );
    }
    name_category_in_w(io, 2, wide("late").as_ptr());
    mark_in(io, &Attributes::registered(io, "kept").category(2));
    mark_in(io, &Attributes::text(c"text").category(2));
}

fn counters() {
    const CHOSEN: u64 = 1 << 24;

    let io = create_domain_a(c"io".as_ptr());
    let depth = register_counter(0, &Counter::new(c"depth", Counter::SIGNED));
    let loss = register_counter(0, &Counter::new(c"loss", Counter::FLOAT));
    let bytes = register_counter(io, &Counter::new(c"bytes", Counter::UNSIGNED));
    for (domain, name) in [(0, c"here"), (io, c"there")] {
        let counter = Counter {
            id: CHOSEN,
            ..Counter::new(name, Counter::SIGNED)
        };
        assert_eq!(register_counter(domain, &counter), CHOSEN);
    }
    sample_integer(0, depth, -3);
    sample_float(0, loss, 0.5);
    sample_integer(io, bytes, i64::MIN);
    sample_integer(0, CHOSEN, 1);
    sample_integer(io, CHOSEN, 2);
}

/// The reasons for a sample without a value.
const ZERO: u8 = 0;
const UNCHANGED: u8 = 1;
const UNAVAILABLE: u8 = 2;

fn samples_without_values() {
    let queue = register_counter(0, &Counter::new(c"queue", Counter::SIGNED));
    sample_no_value(0, queue, UNCHANGED);
    sample_integer(0, queue, 5);
    for reason in [UNCHANGED, UNAVAILABLE, 77, ZERO, UNCHANGED] {
        sample_no_value(0, queue, reason);
    }
    let loss = register_counter(0, &Counter::new(c"loss", Counter::FLOAT));
    sample_float(0, loss, 0.5);
    sample_no_value(0, loss, UNCHANGED);
}

fn deltas() {
    const OF_TIME: u16 = 2;
    const OF_COUNTER: u16 = 5;
    const DELTA: u64 = 2 << 4;
    const SINCE_START: u64 = 3 << 4;
    const LINEAR: u64 = 4 << 8;

    let register = |name, semantics: &Semantics| {
        let counter = Counter {
            semantics,
            ..Counter::new(name, Counter::SIGNED)
        };
        register_counter(0, &counter)
    };
    // Python puts the semantics of time first.
    let (mut time, delta) = (
        Semantics::new(OF_TIME, 0),
        Semantics::new(OF_COUNTER, DELTA | LINEAR),
    );
    time.next = &delta;
    let sent = register(c"sent", &time);
    [10, 10, -5]
        .into_iter()
        .for_each(|it| sample_integer(0, sent, it));
    sample_no_value(0, sent, ZERO);
    sample_no_value(0, sent, UNCHANGED);
    let heat = register(c"heat", &delta);
    [0.5, 0.25]
        .into_iter()
        .for_each(|it| sample_float(0, heat, it));

    let (mut short, mut circle) = (
        Semantics::new(OF_COUNTER, DELTA),
        Semantics::new(OF_TIME, DELTA),
    );
    (short.size, circle.next) = (16, &raw const circle);
    let since_start = Semantics::new(OF_COUNTER, SINCE_START);
    for (name, semantics) in [
        (c"since start", &since_start),
        (c"short", &short),
        (c"circle", &circle),
    ] {
        let id = register(name, semantics);
        [10, 10]
            .into_iter()
            .for_each(|it| sample_integer(0, id, it));
    }
}

/// It prints the ids of the two threads that sample the last counter.
fn counter_scopes() {
    const CHOSEN: u64 = 1 << 24;
    const CURRENT_PROCESS: u64 = 21;
    const CURRENT_THREAD: u64 = 22;

    let register = |scope| {
        let counter = Counter {
            scope,
            ..Counter::new(c"memory", Counter::SIGNED)
        };
        register_counter(0, &counter)
    };
    let first = register_scope(0, &Scope::new(c"GPU[0]", 0));
    let second = Scope {
        id: CHOSEN,
        ..Scope::new(c"/GPU[1]", 0)
    };
    assert_eq!(register_scope(0, &second), CHOSEN);
    assert_eq!(register_scope(0, std::ptr::null()), 0);
    let inner = register_scope(0, &Scope::new(c"cache", first));
    let ids = [first, CHOSEN, inner, CURRENT_PROCESS, CHOSEN + 1].map(register);
    (1..)
        .zip(ids)
        .for_each(|(value, id)| sample_integer(0, id, value));

    let of_thread = register(CURRENT_THREAD);
    let sample = || {
        sample_integer(0, of_thread, 6);
        println!("{}", thread_id());
    };
    sample();
    on_thread("other", sample);
}

fn counter_groups() {
    let id = register_counter(0, &Counter::new(c"memory", 1 << 24));
    sample_group(0, id, 8, 16);
    sample_batch(0, 8);
}

fn thread_names() {
    name_thread_a(thread_id(), c"first".as_ptr());
    name_thread_w(thread_id(), wide("trainer 前").as_ptr());
    range(c"by its own call");
    on_thread("unnamed", || {
        // SAFETY: it takes no argument and cannot fail.
        name_thread_a(unsafe { libc::pthread_self() } as u32, c"posix".as_ptr());
        range(c"by pthread_self");
    });
    let ((sender, receiver), named) = (mpsc::channel(), Barrier::new(2));
    thread::scope(|threads| {
        threads.spawn(|| {
            push_a(c"by another thread".as_ptr());
            sender.send(thread_id()).unwrap();
            named.wait();
            pop();
        });
        let other = receiver.recv().unwrap();
        name_thread_a(other, c"replaced".as_ptr());
        name_thread_a(other, c"loader".as_ptr());
        named.wait();
    });
}

fn pytorch() {
    range(c"aten::mm, op_id = 26");
    range(c"aten::mm, seq = 3, op_id = 27, sizes = [[2, 2], [2, 2]]");
    range(c"read a, b, op_id = 28");
    range(c"align, seq = ACGT");
}

/// One of each kind of event.
fn small() {
    let io = create_domain_a(c"io".as_ptr());
    push_a(c"step".as_ptr());
    push_in(io, &Attributes::registered(io, "read").payload(1, 7));
    mark_a(c"half".as_ptr());
    pop_in(io);
    end_in(io, start_in(io, &Attributes::registered(io, "request")));
    pop();
}

/// Five ranges `step`, made in the way that the argument names. Marks say which step is running.
fn steps() {
    let how: String = argument(1);
    for number in 0..5 {
        let mark = |name| mark_ex(&Attributes::text(name).payload(1, number));
        // A mark of the same name is no call of the range.
        mark(c"step");
        let id = match &*how {
            "text" => push_a(c"step".as_ptr()) as u64,
            "numbered" => push_a(narrow(&format!("step, op_id = {number}")).as_ptr()) as u64,
            "registered" => push_in(0, &Attributes::registered(0, "step")) as u64,
            _ => start_a(c"step".as_ptr()),
        };
        on_thread("worker", || mark(c"inside"));
        match &*how {
            "start" => end(id),
            _ => _ = pop(),
        }
    }
}
