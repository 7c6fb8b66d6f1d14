//! The recorder's ring, under `loom`, which tries the orders in which two threads could see memory.

use std::sync::atomic::{AtomicBool, Ordering};

use loom::sync::Arc;
use loom::sync::atomic::AtomicU64;

#[path = "../../annotate-core/src/enabled/recorder/ring.rs"]
mod ring;

/// Up to three records of two words pass through four words, so the third overwrites the first.
/// Neither side spins: after a yield `loom` shows no stale value, which would hide a weak ordering.
#[test]
fn records_arrive_whole_and_in_order_across_a_wrap() {
    const WORDS: [u64; 6] = [11, 12, 21, 22, 31, 32];
    static WRAPPED: AtomicBool = AtomicBool::new(false);

    loom::model(|| {
        let words = Box::new(std::array::from_fn(|_| AtomicU64::new(0)));
        let ring = Arc::new(ring::Ring::<4, _>::new(words));
        let shared = Arc::clone(&ring);
        let consumer = loom::thread::spawn(move || {
            let mut taken = Vec::new();
            for _ in 0..2 {
                shared.take(&mut taken);
                assert_eq!(taken.len() % 2, 0, "half a record was published");
            }
            taken
        });
        let mut sent = 0;
        while sent < WORDS.len() && ring.room() >= 2 {
            let head = ring.head();
            ring.putter()(head, WORDS[sent]);
            ring.putter()(head + 1, WORDS[sent + 1]);
            ring.publish(head + 2);
            sent += 2;
        }
        let mut taken = consumer.join().unwrap();
        ring.take(&mut taken);
        assert_eq!(taken, WORDS[..sent]);
        WRAPPED.fetch_or(sent == WORDS.len(), Ordering::Relaxed);
    });
    assert!(WRAPPED.load(Ordering::Relaxed), "no order reached the wrap");
}
