//! The reader, on the pools of earlier versions and on damaged ones.

use std::fs;
use std::path::Path;

use annotate_tests::{PoolReader, repository};
use annotate_trace::encoder::{Encoder, TraceOptions};
use annotate_trace::model::EventSink;
use annotate_trace::pool::PoolError;
use annotate_trace::pool::layout::HEADER_WORDS;

use crate::events::{Events, Kind, consecutive};

/// What the scenario `sample` left in a flight file of 100 kB, when it was killed.
fn version_1() -> Vec<u8> {
    fs::read(repository().join("tests/suites/flight/samples/version-1.flight")).unwrap()
}

#[test]
fn version_1_reads_as_it_always_has() {
    let pool = version_1();
    let reader = PoolReader::open(&pool[..]).unwrap();
    assert_eq!(reader.process().title, "flight");
    let (events, outcome) = Events::snapshot(&pool[..]);
    assert_eq!(events.unfinished(), ["open", "outer", "job 7"]);
    assert_eq!(events.only("open").parent, events.only("outer").id);
    assert_eq!(events.only("slow 2").fields, ["id=2", "result=ok"]);
    assert_eq!(
        events.only("long").fields,
        [format!("text={}", "x".repeat(4000))]
    );
    let [mark, level] = ["mark", "level"].map(|name| events.only(name));
    assert_eq!((mark.kind, &*mark.thread), (Kind::Mark, "helper"));
    assert_eq!((level.kind, level.payload), (Kind::Sample, Some(3)));
    let slept = events.only("sleep").end - events.only("sleep").start;
    assert_eq!(slept / 1_000_000, 20);
    let ticks = consecutive(events.named("tick"));
    assert_eq!((ticks.end, outcome.losses.overwritten), (3000, ticks.start));
}

#[test]
fn other_bytes_are_refused_with_the_cause() {
    let mut pool = version_1();
    let error = |pool: &[u8]| PoolReader::open(pool).unwrap_err();
    assert!(matches!(error(b""), PoolError::NotAPool));
    assert!(matches!(error(br#"[{"ph":"B"}]"#), PoolError::NotAPool));
    for length in [8, 100, HEADER_WORDS * 8, pool.len() - 1] {
        assert!(matches!(error(&pool[..length]), PoolError::Damaged));
    }
    pool[8] = 7;
    assert!(error(&pool).to_string().contains("format version 7"));
}

/// Changes a few words that are in use: a bit, a byte, or the whole for another's or an extreme.
fn damage(pool: &mut [u8], random: &mut fastrand::Rng) {
    let (words, _) = pool.as_chunks_mut::<8>();
    let used = Vec::from_iter((0..words.len()).filter(|&at| words[at] != [0; 8]));
    // The tables and the starts of blocks are few words, and hold most of the structure.
    let structural = Vec::from_iter(
        used.iter()
            .copied()
            .filter(|at| *at < 12_000 || at % 1024 < 40),
    );
    for _ in 0..1 << random.u32(..7) {
        let among = if random.bool() { &used } else { &structural };
        let [at, other] = [(); 2].map(|()| among[random.usize(..among.len())]);
        match random.u8(..4) {
            0 => words[at][random.usize(..8)] ^= 1 << random.u8(..8),
            1 => words[at][random.usize(..8)] = random.u8(..),
            2 => words[at] = words[other],
            _ => words[at] = [0, 1, u64::MAX, 1 << 63, 1 << 32][random.usize(..5)].to_le_bytes(),
        }
    }
}

/// Follows a pool that changes, or takes a snapshot of its first state. `false` if it was refused.
fn read(states: &[Vec<u8>], sink: &mut impl EventSink) -> bool {
    let Ok(mut reader) = PoolReader::open(&states[0][..]) else {
        return false;
    };
    if let [only] = states {
        return reader.snapshot(&only[..], None, sink).is_ok();
    }
    let _ = states
        .iter()
        .try_for_each(|state| reader.follow(&state[..], sink).map(drop));
    reader.finish(Some(u64::MAX), sink);
    true
}

fn read_damaged_pools(seeds: std::ops::Range<u64>) {
    let (sample, count) = (version_1(), seeds.clone().count());
    let mut with_events = 0;
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut states = vec![sample.clone(); random.usize(1..3)];
        states
            .iter_mut()
            .for_each(|state| damage(state, &mut random));
        let mut events = Events::default();
        if !read(&states, &mut events) {
            continue;
        }
        events.assert_all_ended();
        with_events += usize::from(!events.all.is_empty());
        let path = Path::new(["a.json", "a.pftrace"][random.usize(..2)]);
        let reader = PoolReader::open(&states[0][..]).unwrap();
        let mut encoder = Encoder::new(path, reader.process(), TraceOptions::default());
        read(&states, &mut encoder);
        encoder.finish();
    }
    assert!(with_events > count / 2, "the damage hides the reader");
}

#[test]
fn damaged_pools_give_an_error_or_events_that_keep_the_rules() {
    read_damaged_pools(0..300);
}

#[test]
#[ignore = "takes a few minutes"]
fn many_damaged_pools_give_an_error_or_events_that_keep_the_rules() {
    read_damaged_pools(1000..4000);
}
