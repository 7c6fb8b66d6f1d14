//! Where a dead process was as it ended, from the one block that each thread was writing.
//!
//! A starting process asks this of its predecessors' flight files, so it reads as little as it can.

use std::io;

use super::bytes::{PoolBytes, read_word, read_words};
use super::label::UNLISTED;
use super::layout::{BLOCK_WORDS, BlockState, DirectoryEntry, Layout, counter};
use super::memo::{Item, MemoKind};
use super::slots::open_slots;
use crate::list::remove_newest;
use crate::record::{Record, RecordKind, Scratch};
use crate::text::stable_hash_of_bytes;

/// What a pool shows of its process's end. Processes that ended alike have equal ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ending {
    /// How many different ranges were open.
    pub open_ranges: usize,
    /// See [`counter::MAY_END_UNSEEN`].
    pub may_be_healthy: bool,
    /// A hash of the open ranges' sites and names, or else of the last event's. Numbers in a dynamic
    /// name do not count, so `worker 1` and `worker 2` are one place.
    place: u64,
}

impl Ending {
    /// Whether any range was open.
    pub fn is_inside_range(&self) -> bool {
        self.open_ranges > 0
    }

    /// The pool must no longer change.
    pub fn read(pool: &dyn PoolBytes, layout: &Layout) -> io::Result<Self> {
        let mut scan = Scan {
            pool,
            layout,
            labels: Vec::new(),
            scratch: Scratch::default(),
            open: Vec::new(),
            last: None,
        };
        let directory = read_words(pool, layout.directory(0), layout.blocks)?;
        for (block, entry) in directory.into_iter().enumerate() {
            if DirectoryEntry::from_word(entry).state == BlockState::Owned {
                scan.read_block(block)?;
            }
        }
        for slot in open_slots(pool, layout)? {
            // The record follows the memo's header, and its thread's two numbers.
            let start = slot.get(3..).and_then(|record| scan.event_in(record));
            start.into_iter().for_each(|start| scan.add_open(start));
        }
        Ok(Self {
            open_ranges: scan.open.len(),
            may_be_healthy: read_word(pool, counter::MAY_END_UNSEEN)? != 0,
            place: match scan.open.is_empty() {
                true => scan.last.map_or(0, |last| last.place),
                false => scan.open.into_iter().fold(0, u64::wrapping_add),
            },
        })
    }
}

struct Scan<'a> {
    pool: &'a dyn PoolBytes,
    layout: &'a Layout,
    /// By offset, each label's domain and the hash of its texts.
    labels: Vec<(u32, (u16, u64))>,
    scratch: Scratch,
    /// The places of the open ranges, each once.
    open: Vec<u64>,
    last: Option<Event>,
}

/// A record that has a label.
#[derive(Clone, Copy)]
struct Event {
    domain: u16,
    place: u64,
    ticks: u64,
}

impl Scan<'_> {
    fn read_block(&mut self, block: usize) -> io::Result<()> {
        let words = read_words(self.pool, self.layout.block(block), self.layout.block_words)?;
        let written = words[1..].get(..words[0] as usize).unwrap_or_default();
        let mut stack = Vec::new();
        for item in Item::all(written) {
            match item.memo {
                None => self.play(item, &mut stack),
                Some(MemoKind::Thread | MemoKind::ThreadEnded) => stack.clear(),
                Some(MemoKind::Open) => {
                    Item::all(item.body()).for_each(|copy| self.play(copy, &mut stack))
                }
                Some(_) => {}
            }
        }
        stack.into_iter().for_each(|push| self.add_open(push));
        Ok(())
    }

    fn play(&mut self, record: Item<'_>, stack: &mut Vec<Event>) {
        let kind = RecordKind::of(record.words[0]);
        if kind == Some(RecordKind::Pop) {
            let domain = Record::subject_in(record.words[0]) as u16;
            remove_newest(stack, |push| push.domain == domain);
        } else if let Some(event) = self.event_in(record.words) {
            if self.last.is_none_or(|last| last.ticks <= event.ticks) {
                self.last = Some(event);
            }
            stack.extend((kind == Some(RecordKind::Push)).then_some(event));
        }
    }

    fn add_open(&mut self, range: Event) {
        if !self.open.contains(&range.place) {
            self.open.push(range.place);
        }
    }

    fn event_in(&mut self, mut words: &[u64]) -> Option<Event> {
        let (record, ticks) = Record::decode(&mut words, &mut self.scratch)?;
        let offset = record.kind.has_label().then_some(record.subject)?;
        let name = stable_hash_of_bytes(record.text.bytes().filter(|it| !it.is_ascii_digit()));
        let (domain, site) = self.label_at(offset)?;
        Some(Event {
            domain,
            place: site ^ name,
            ticks,
        })
    }

    fn label_at(&mut self, offset: u32) -> Option<(u16, u64)> {
        if let Some(domain) = offset.checked_sub(UNLISTED) {
            return Some((domain as u16, 0));
        }
        if let Some(&(_, known)) = self.labels.iter().find(|(at, _)| *at == offset) {
            return Some(known);
        }
        let at = self.layout.label(offset as usize);
        let length = read_word(self.pool, at).ok()?.min(BLOCK_WORDS as u64);
        let words = read_words(self.pool, at, length as usize).ok()?;
        // A domain's number differs between processes, and its name is among the texts.
        let (&[_, numbers], texts) = words.split_first_chunk()?;
        let bytes = texts.iter().flat_map(|word| word.to_le_bytes());
        let label = (numbers as u16, stable_hash_of_bytes(bytes) ^ numbers >> 16);
        self.labels.push((offset, label));
        Some(label)
    }
}
