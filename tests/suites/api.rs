//! The public types, whose traits are the same with and without the runtime.

use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};

use annotate::{
    Capture, Domain, Event, Flight, FlightBuilder, Lanes, Range, RangeId, Recording,
    RecordingBuilder, Scope, Stream, Summary, SummaryRow, Track, Wrapped,
};
use static_assertions::{assert_impl_all, assert_not_impl_any};

macro_rules! assert_portable {
    ($($name:ty),*) => {$(
        assert_impl_all!($name: Debug, Send, Sync, Unpin, UnwindSafe, RefUnwindSafe);
    )*};
}

assert_portable!(
    Capture,
    Domain,
    Flight,
    FlightBuilder,
    Lanes,
    Range,
    RangeId,
    Wrapped<()>,
    Recording,
    RecordingBuilder,
    Stream,
    Summary,
    SummaryRow,
    Track,
    Track<String>
);
assert_impl_all!(RangeId: Copy, Default, Eq, std::hash::Hash);
assert_not_impl_any!(Wrapped<std::marker::PhantomPinned>: Unpin);
assert_impl_all!(Summary: Clone, Display);
assert_impl_all!(Event<'static>: Copy, Debug, Unpin);
assert_impl_all!(Scope: Debug, Unpin, UnwindSafe, RefUnwindSafe);
assert_not_impl_any!(Scope: Send, Sync, Clone);
assert_not_impl_any!(Range: Clone);

#[test]
fn domains_keep_their_names() {
    static NET: Domain = Domain::new("net");
    assert_eq!(NET.name(), "net");
    assert_eq!(Domain::named(&format!("rank {}", 3)).name(), "rank 3");
    assert!(std::ptr::eq(Domain::named("io"), Domain::named("io")));
    assert_eq!(Domain::named("").name(), "default");
    assert_eq!(Domain::new("").name(), "default");
}

#[test]
fn a_recording_hears_a_site_that_ran_while_idle_unless_compiled_away() {
    #[annotate::annotate(domain = "api")]
    fn step() {}

    step();
    let recording = annotate::Recording::builder()
        .lanes(Lanes::Thread)
        .min_duration(std::time::Duration::from_secs(1))
        .max_size(1 << 20)
        .start()
        .unwrap();
    step();
    step();
    let submitted = std::time::Instant::now();
    Track::named("gpu 0").record(Domain::named("api"), "blur", submitted, 5..5);
    assert_eq!(recording.path(), None);
    let so_far = recording.summary().unwrap();
    let summary = recording.finish().unwrap();
    assert_eq!(so_far.to_string(), summary.to_string());
    let rows = summary.rows().iter();
    let rows: Vec<_> = rows
        .map(|row| (row.domain(), row.name(), row.calls()))
        .collect();
    if cfg!(feature = "disable") {
        assert_eq!(rows, []);
    } else {
        assert_eq!(rows, [("api", "step", 2), ("api", "blur (device)", 1)]);
    }
}

#[test]
fn a_payload_bound_brings_no_method_of_its_own() {
    trait Numbered {
        fn number(&self) -> u32;
    }

    impl Numbered for u8 {
        fn number(&self) -> u32 {
            7
        }
    }

    fn numbers<T: annotate::Payload + Numbered>(value: T) -> [u32; 2] {
        [value.number(), T::number(&value)]
    }

    assert_eq!(numbers(1_u8), [7, 7]);
}

#[cfg(feature = "disable")]
#[test]
fn the_flight_recorder_compiles_away() {
    let scratch = annotate_tests::Scratch::new();
    let builder = Flight::builder().size(1 << 20).file(scratch.join("a"));
    assert_eq!(builder.start().unwrap().path(), None);
    annotate::dump(scratch.join("a.json")).unwrap();
    assert!(scratch.names().is_empty() && annotate::backends().is_empty());
}
