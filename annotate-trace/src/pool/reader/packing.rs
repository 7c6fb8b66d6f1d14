//! Halves a segment's words for the spool: a push or pop of two words becomes one.
//!
//! | Bits of a packed record | |
//! |---|---|
//! | 0..8 | its kind, plus [`PACKED`] |
//! | 8..32 | its subject |
//! | 32..64 | its ticks since the bare record before |

use crate::pool::memo::Item;
use crate::record::Record;

/// No item's kind has this bit.
const PACKED: u64 = 0x40;

/// `words` must be whole items.
#[inline]
pub(super) fn pack(mut words: &[u64], out: &mut Vec<u64>) {
    let mut latest = 0;
    loop {
        let whole = words;
        if let Some((record, ticks)) = Record::decode_bare(&mut words) {
            match u32::try_from(ticks.wrapping_sub(latest)) {
                Ok(since) if record.subject < 1 << 24 => {
                    let low = record.kind as u64 | PACKED | u64::from(record.subject) << 8;
                    out.push(u64::from(since) << 32 | low);
                }
                _ => out.extend(&whole[..2]),
            }
            latest = ticks;
        } else if let Some(item) = Item::take(&mut words) {
            out.extend(item.words);
        } else {
            return;
        }
    }
}

/// `None` if the words are damaged.
#[inline]
pub(super) fn unpack(mut words: &[u64]) -> Option<Vec<u64>> {
    let (mut out, mut latest) = (Vec::with_capacity(2 * words.len()), 0_u64);
    while let Some((&first, rest)) = words.split_first() {
        if first & PACKED != 0 {
            let header = Record::with_subject(first & (PACKED - 1), first as u32 >> 8);
            latest = latest.wrapping_add(first >> 32);
            out.extend([header, latest]);
            words = rest;
        } else {
            latest = Record::decode_bare(&mut { words }).map_or(latest, |(_, ticks)| ticks);
            out.extend(Item::take(&mut words)?.words);
        }
    }
    Some(out)
}

#[cfg(test)]
mod tests {
    use super::{Record, pack, unpack};
    use crate::pool::memo::MemoKind;
    use crate::record::RecordKind::{Mark, Pop, Push};

    #[test]
    fn any_items_come_back_and_a_short_range_takes_two_words() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut words, mut packed, mut ticks) = (Vec::new(), Vec::new(), u64::MAX - 5000);
        for _ in 0..2000 {
            let steps = [9, u64::from(u32::MAX), 1 << 32, u64::MAX];
            ticks = ticks.wrapping_add(random.choice(steps).unwrap());
            let subject = random.choice([0, 7, (1 << 24) - 1, 1 << 24]).unwrap();
            let record = Record {
                text: random.choice(["", "", "@@@@"]).unwrap(),
                ..Record::new(random.choice([Push, Pop, Mark]).unwrap(), subject)
            };
            record.encode(ticks, |word| words.push(word));
            if random.u8(..10) == 0 {
                words.extend([MemoKind::Clock.header(2, 0), ticks, u64::MAX]);
            }
        }
        pack(&words, &mut packed);
        assert_eq!(unpack(&packed), Some(words));

        let (mut words, mut packed) = (Vec::new(), Vec::new());
        Record::new(Push, 3).encode(100, |word| words.push(word));
        Record::new(Pop, 0).encode(200, |word| words.push(word));
        pack(&words, &mut packed);
        assert_eq!(packed.len(), 2);
    }
}
