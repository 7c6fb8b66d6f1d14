//! Fields of every type and size.

use annotate::{annotate, mark, record, scope, start};

pub(crate) fn every_type() {
    scope!("numbers", domain = "io", fields(
        big = u64::MAX, small = i64::MIN, sum = 0.1 + 0.2, huge = f64::MAX, zero = -0.0,
        nan = f64::NAN, low = f64::NEG_INFINITY, yes = true, no = false, absent = None::<u8>,
    ) => ());
    let texts = start!(
        format_args!("texts {}", 1),
        fields(
            quoted = "\"a\" \\ 'b'\n前",
            nul = "a\0b",
            empty = "",
            long = "é".repeat(2048),
            shown = %1.5,
            last = 1,
        )
    );
    record!(texts.id(), late = 1);
    texts.end();
    mark!(
        "with payload",
        payload = -3,
        fields(last = "one name, two types")
    );
}

/// Its second event has more than nsys takes in separate payloads.
pub(crate) fn longest() {
    for text in ["x".repeat(4096), "\0".repeat(4096)] {
        mark!(
            "longest",
            fields(
                a = text,
                b = text,
                c = text,
                d = text,
                e = text,
                f = text,
                g = text,
                h = text,
                i = text,
                j = text,
                k = text,
                l = text,
                m = text,
                n = text,
                o = text,
                p = text,
            )
        );
    }
}

pub(crate) fn brief() {
    scope!(
        "read",
        domain = "io",
        color = "#010203",
        payload = 2,
        fields(id = 7, user = "ann")
    );
}

#[annotate(domain = "io", fields(number, is_odd = number % 2 == 1))]
fn work(number: u32) {}

/// The child meets its fields in another order than the parent did, so old schemas would be wrong.
pub(crate) fn fork() {
    work(1);
    scenario::in_child(|| {
        mark!("child", domain = "io", fields(role = "worker"));
        work(2);
    });
    mark!("parent", domain = "io", fields(share = 0.5));
    work(3);
}
