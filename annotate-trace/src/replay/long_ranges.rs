//! Looks ahead for the ranges that [may be long](crate::model::TraceEvent::is_long).

use crate::pool::memo::Item;
use crate::record::{IS_LONG, RecordKind};

/// Marks each push among one thread's `words` whose pop does not follow within `long_ticks`.
///
/// It takes each pop for the newest push's. Where two domains' ranges cross, a viewer may so lack a CPU time.
#[inline(never)]
pub(crate) fn mark(words: &mut [u64], long_ticks: u64) {
    let (mut open, mut at) = (Vec::new(), 0);
    while let Some(&[header, ticks]) = words[at..].first_chunk() {
        let length = match header as u32 {
            bare if bare <= RecordKind::Pop as u32 => 2,
            _ => match Item::take(&mut &words[at..]) {
                Some(item) => item.words.len(),
                None => break,
            },
        };
        match RecordKind::of(header) {
            Some(RecordKind::Push) => open.push(at),
            Some(RecordKind::Pop) => {
                let is_long = |&push: &usize| ticks.saturating_sub(words[push + 1]) >= long_ticks;
                if let Some(push) = open.pop().filter(is_long) {
                    words[push] |= IS_LONG;
                }
            }
            _ => {}
        }
        at += length;
    }
    open.into_iter().for_each(|push| words[push] |= IS_LONG);
}
