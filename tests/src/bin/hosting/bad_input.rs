//! What NVTX does not allow, and clients do all the same.

use std::ffi::{c_int, c_uint};
use std::ptr::null;
use std::sync::atomic::AtomicUsize;

use crate::Scenario;
use crate::client::*;
use scenario::{on_thread, thread_id};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("handshakes", handshakes),
    ("nulls", nulls),
    ("not-unicode", not_unicode),
    ("huge-names", huge_names),
    ("wrong-ends", wrong_ends),
    ("wrong-handles", wrong_handles),
    ("odd-structs", odd_structs),
];

/// Prints what the tool answers to each, and which slots it fills.
fn handshakes() {
    static OLD: Slots = empty_slots();
    extern "C" fn nothing(_: u32) -> Option<&'static Callbacks> {
        None
    }
    extern "C" fn no_function(_: u32) -> Option<&'static Callbacks> {
        Some(&Callbacks(size_of::<Callbacks>(), None))
    }
    extern "C" fn too_short(_: u32) -> Option<&'static Callbacks> {
        Some(&Callbacks(size_of::<usize>(), Some(short_core)))
    }
    extern "C" fn old(_: u32) -> Option<&'static Callbacks> {
        Some(&Callbacks(size_of::<Callbacks>(), Some(short_core)))
    }
    extern "C" fn short_core(
        module: c_uint,
        table: &mut *const Option<&'static AtomicUsize>,
        count: &mut c_uint,
    ) -> c_int {
        match module {
            1 => offer(&OLD[..4], table, count),
            _ => 0,
        }
    }

    println!("core {:?}", filled(&CORE));
    println!("domains {:?}", filled(&DOMAINS));
    let tables: [Option<ExportTable>; 5] = [
        None,
        Some(nothing),
        Some(no_function),
        Some(too_short),
        Some(old),
    ];
    println!("tables {:?} {:?}", tables.map(shake_hands), filled(&OLD));
    for (module, version, count) in [
        (2, 0x103, 16),
        (2, 0x104, 16),
        (2, 0x104, 4),
        (4, 0x102, 16),
        (4, 0x101, 16),
        (1, 0x102, 16),
    ] {
        let slots = empty_slots();
        let segment = Segment(0, count, Some(&slots));
        let is_taken = extend(Some(&Extension::new(module, version, &segment)));
        println!("{module} {version:#x} {is_taken} {:?}", filled(&slots));
    }

    let slots = empty_slots();
    let (segment, no_slots) = (Segment(0, 16, Some(&slots)), Segment(0, 16, None));
    let mut odd = [&segment, &segment, &segment, &no_slots].map(|it| Extension::new(2, 0x104, it));
    (odd[0].size, odd[1].segment_count, odd[2].segment) = (8, 0, None);
    let are_taken = odd.each_ref().map(Some).map(extend);
    println!("odd {} {are_taken:?} {:?}", extend(None), filled(&slots));
}

fn nulls() {
    let default = create_domain_a(null());
    assert_eq!(create_domain_w(null()), default);
    name_thread_a(thread_id(), null());
    name_thread_w(thread_id(), null());
    name_category_a(1, null());
    name_category_in_w(0, 1, null());
    push_a(null());
    push_w(null());
    push_in(default, null());
    for message_type in 0..=4 {
        mark_ex(&Attributes::new(message_type, 0).category(1));
    }
    mark_ex(&Attributes::new(3, register_a(0, null())));
    end(start_ex(null()));
    assert_eq!([pop(), pop(), pop()], [2, 1, 0]);

    assert_eq!(register_counter(0, null()), 0);
    let unnamed = Counter {
        name: null(),
        ..Counter::new(c"", Counter::SIGNED)
    };
    sample_integer(0, register_counter(0, &unnamed), 1);
}

fn not_unicode() {
    let (bytes, units) = (c"a\xFFb\xE5\x89", [0x61, 0xD800, 0x62, 0x11_0000, 0]);
    mark_a(bytes.as_ptr());
    mark_w(units.as_ptr());
    let domain = create_domain_a(bytes.as_ptr());
    name_category_in_w(domain, 1, units.as_ptr());
    name_thread_a(thread_id(), bytes.as_ptr());
    mark_in(
        domain,
        &Attributes::new(3, register_a(domain, bytes.as_ptr())).category(1),
    );
}

fn huge_names() {
    let name = "前".repeat(1 << 20);
    let domain = create_domain_a(narrow(&name).as_ptr());
    name_category_in_w(domain, 1, wide(&name).as_ptr());
    name_thread_a(thread_id(), narrow(&name).as_ptr());
    mark_a(narrow(&name).as_ptr());
    mark_w(wide(&name).as_ptr());
    mark_in(domain, &Attributes::registered(domain, &name).category(1));
}

fn wrong_ends() {
    let io = create_domain_a(c"io".as_ptr());
    assert!(pop() < 0);
    push_a(c"outer".as_ptr());
    assert!(pop_in(io) < 0);
    on_thread("other", || assert!(pop() < 0));

    let first = start_a(c"first".as_ptr());
    end(first);
    let second = start_a(c"second".as_ptr());
    for id in [first, 0, second + 1, u64::MAX] {
        end(id);
    }
    mark_a(c"still open".as_ptr());
    end_in(io, second);
    assert_eq!(pop(), 0);
    assert!(pop() < 0 && pop_payload(0, 0, 0) < 0);
    on_thread("leaver", || _ = push_a(c"never popped".as_ptr()));
    start_a(c"never ended".as_ptr());
}

fn wrong_handles() {
    for handle in [999, 1 << 16 | 1, 0x7fff_dead_beef, usize::MAX] {
        push_in(handle, &Attributes::new(3, handle));
        sample_integer(handle, handle as u64, 1);
        assert_eq!(pop_in(handle), 0);
    }
}

fn odd_structs() {
    #[repr(C)]
    struct Later(Attributes, [u64; 4]);

    let later = Later(Attributes::text(c"later").sized(9, 80), [u64::MAX; 4]);
    mark_ex(&later.0);
    mark_ex(&Attributes::text(c"size left unset").sized(0, 0));
    // The message lies beyond the stated size, and is no address.
    mark_ex(&Attributes::new(1, 8).sized(3, 40));
    mark_ex(&Attributes::new(77, 8).payload(1, 5));
    let short = Counter {
        size: 16,
        name: std::ptr::dangling(),
        ..Counter::new(c"", Counter::SIGNED)
    };
    assert_eq!(register_counter(0, &short), 0);
}
