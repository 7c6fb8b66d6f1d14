//! The recorder's ring, under `loom`, which tries the orders in which two threads could see memory.

use loom::sync::Arc;
use loom::sync::atomic::AtomicU64;

#[path = "../../annotate-core/src/recorder/ring.rs"]
mod ring;

/// Three records of two words pass through four words, so the third overwrites the first.
#[test]
fn records_arrive_whole_and_in_order_across_a_wrap() {
    const WORDS: [u64; 6] = [11, 12, 21, 22, 31, 32];

    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(|| {
        let words = Box::new(std::array::from_fn(|_| AtomicU64::new(0)));
        let ring = Arc::new(ring::Ring::<4>::new(words));
        let shared = Arc::clone(&ring);
        let producer = loom::thread::spawn(move || {
            for record in WORDS.chunks(2) {
                while shared.room() < 2 {
                    loom::thread::yield_now();
                }
                let head = shared.head();
                shared.put(head, record[0]);
                shared.put(head + 1, record[1]);
                shared.publish(head + 2);
            }
        });
        let mut taken = Vec::new();
        while taken.len() < WORDS.len() {
            ring.take(&mut taken);
            assert_eq!(taken.len() % 2, 0, "half a record was published");
            loom::thread::yield_now();
        }
        producer.join().unwrap();
        assert_eq!(taken, WORDS);
    });
}
