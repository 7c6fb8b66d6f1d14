//! More of each thing than the tool keeps.

use crate::client::*;
use crate::{Scenario, argument};
use scenario::{peak_memory, thread_id};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("too-many", too_many),
    ("late-counters", late_counters),
    ("too-deep", too_deep),
];

/// Prints by how many KiB the peak of memory grew: in all, and over the second half of the calls.
fn too_many() {
    let (count, call): (u32, fn(u32)) = match &*argument::<String>(1) {
        "strings" => (1_000_000, |number| registered(&format!("name {number}"))),
        "long-strings" => (10_000, |number| {
            let range = Attributes::registered(0, &format!("{number:04000}"));
            if number % 1000 == 0 {
                end(start_ex(&range));
            }
        }),
        "equal-strings" => (300_000, |_| registered("same")),
        "open-ranges" => (600_000, |_| _ = start_a(c"open".as_ptr())),
        "categories" => (10_000, |number| {
            mark_ex(&Attributes::registered(0, "mark").category(number + 1));
        }),
        "counters" => (10_000, |number| {
            let name = narrow(&number.to_string());
            sample_integer(
                0,
                register_counter(0, &Counter::new(&name, Counter::SIGNED)),
                1,
            );
        }),
        "thread-names" => (10_000, |number| {
            // Linux has no such ids.
            name_thread_a(1 << 30 | number, narrow(&"x".repeat(2000)).as_ptr());
            if number == 9_999 {
                name_thread_a(thread_id(), c"still named".as_ptr());
            }
        }),
        other => panic!("{other} is not limited"),
    };
    registered("before");
    let before = peak_memory();
    (0..count / 2).for_each(call);
    let halfway = peak_memory();
    (count / 2..count).for_each(call);
    // The kernel adds its count up lazily, so even a peak can seem to fall.
    let growth = |since| peak_memory().saturating_sub(since);
    println!("{} {}", growth(before), growth(halfway));
    registered("before");
    range(c"after");
}

/// Two counters, once there is no room for another string.
fn late_counters() {
    for number in 0..=1 << 18 {
        Attributes::registered(0, &number.to_string());
    }
    for name in [c"first", c"second"] {
        sample_integer(
            0,
            register_counter(0, &Counter::new(name, Counter::SIGNED)),
            1,
        );
    }
}

/// Each pop must return what its push did, beyond the limit on depth too.
fn too_deep() {
    let depths = Vec::from_iter((0..70_000).map(|_| push_a(c"deep".as_ptr())));
    assert!(depths[65_535] == 65_535 && depths[65_536] < 0);
    assert!(depths.into_iter().rev().all(|depth| pop() == depth));
}

fn registered(name: &str) {
    push_ex(&Attributes::registered(0, name));
    pop();
}
