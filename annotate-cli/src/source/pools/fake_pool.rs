//! A pool that a test writes by hand, for what no running program gives for certain.

use annotate_trace::model::{Details, DomainId, ProcessInfo, RangeId};
use annotate_trace::pool::header::Header;
use annotate_trace::pool::label::LabelEntry;
use annotate_trace::pool::layout::{BlockState, DEFAULT_SIZE, DirectoryEntry, Layout, counter};
use annotate_trace::pool::memo::MemoKind;
use annotate_trace::pool::{Collector, Round};
use annotate_trace::record::{Record, RecordKind, put_text};

use super::process_log::Snapshot;

/// One thread's ranges in one domain. Its ticks are nanoseconds, but for what `set_clock` does.
pub(super) struct FakePool {
    words: Vec<u64>,
    layout: Layout,
    /// The thread's block, whose sequence number is one more.
    block: usize,
    /// The count for the next `Thread` memo.
    memos: u64,
    open: Vec<(String, u64)>,
    /// The latest reading of both clocks.
    clock: [u64; 2],
    collector: Option<Collector>,
}

impl FakePool {
    pub(super) fn of_program(program: u64) -> Self {
        let layout = Layout::for_size(DEFAULT_SIZE);
        let mut words = vec![0; layout.words()];
        let header = Header {
            layout,
            id: 1,
            process: ProcessInfo::default(),
            began_ticks: 0,
            program,
        };
        header.encode(|at, word| words[at] = word);
        let label = LabelEntry {
            domain: DomainId(0),
            domain_name: "shared",
            name: None,
            category: None,
            source: None,
            is_poll: false,
        };
        let mut at = layout.label(0);
        label.encode(&mut |word| (words[at], at) = (word, at + 1));
        let mut pool = Self {
            words,
            layout,
            block: 0,
            memos: 0,
            open: Vec::new(),
            clock: [1 << 30; 2],
            collector: None,
        };
        pool.begin_block();
        pool
    }

    pub(super) fn new() -> Self {
        Self::of_program(0)
    }

    /// From here on its times are later than its ticks by `error`.
    pub(super) fn set_clock(&mut self, error: i64) -> &mut Self {
        self.clock = [1000, 1000_u64.wrapping_add_signed(error)];
        self.memo(MemoKind::Clock, &{ self.clock })
    }

    pub(super) fn push(&mut self, name: &str, ticks: u64) -> &mut Self {
        self.write(named(RecordKind::Push, name), ticks);
        self.open.push((name.to_owned(), ticks));
        self
    }

    pub(super) fn pop(&mut self, ticks: u64) -> &mut Self {
        self.write(Record::new(RecordKind::Pop, 0), ticks);
        self.open.pop();
        self
    }

    /// Gives the newest open range an id.
    pub(super) fn identify(&mut self, id: u64, ticks: u64) -> &mut Self {
        let id = Some(id);
        self.write(
            Record {
                id,
                ..Record::new(RecordKind::Identify, 0)
            },
            ticks,
        )
    }

    /// `id` is also the range's slot.
    pub(super) fn start(&mut self, name: &str, id: u64, ticks: u64) -> &mut Self {
        let details = Details {
            range_id: RangeId(id),
            ..Details::default()
        };
        self.words[self.layout.slot_id(id as usize)] = id;
        let details = Some(&details);
        self.write(
            Record {
                details,
                ..named(RecordKind::Start, name)
            },
            ticks,
        )
    }

    pub(super) fn end(&mut self, id: u64, ticks: u64) -> &mut Self {
        self.words[self.layout.slot_id(id as usize)] = 0;
        let id = Some(id);
        self.write(
            Record {
                id,
                ..Record::new(RecordKind::End, 0)
            },
            ticks,
        )
    }

    /// What `write` does goes to a block that is overwritten before it is read.
    pub(super) fn lose(&mut self, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.next_block();
        write(self).next_block();
        self.words[self.layout.directory(self.block - 1)] = 0;
        self
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        Snapshot::of(bytemuck::cast_slice::<_, u8>(&self.words), |_| None).unwrap()
    }

    pub(super) fn round(&mut self) -> Round {
        let bytes: &[u8] = bytemuck::cast_slice(&self.words);
        let collector = (self.collector).get_or_insert_with(|| Collector::open(bytes).unwrap());
        collector.look(bytes).unwrap();
        collector.look_again(bytes).unwrap()
    }

    fn write(&mut self, record: Record<'_>, ticks: u64) -> &mut Self {
        if self.words[self.layout.block(self.block)] > 1000 {
            self.next_block();
        }
        record.encode(ticks, |word| self.append(word));
        self
    }

    fn next_block(&mut self) {
        self.set_state(BlockState::Released);
        self.block += 1;
        self.begin_block();
    }

    fn begin_block(&mut self) {
        self.words[counter::SEQUENCE] += 1;
        self.set_state(BlockState::Owned);
        let (mut thread, mut open) = (vec![1, 7, self.memos], Vec::new());
        put_text(Some("main"), &mut |word| thread.push(word));
        for (name, ticks) in &self.open {
            named(RecordKind::Push, name).encode(*ticks, |word| open.push(word));
        }
        self.memos += 1;
        self.memo(MemoKind::Thread, &thread);
        self.memo(MemoKind::Clock, &{ self.clock });
        self.memo(MemoKind::Open, &open);
    }

    fn set_state(&mut self, state: BlockState) {
        let sequence = self.block as u64 + 1;
        self.words[self.layout.directory(self.block)] =
            DirectoryEntry { sequence, state }.to_word();
    }

    fn memo(&mut self, kind: MemoKind, body: &[u64]) -> &mut Self {
        self.append(kind.header(body.len(), 0));
        body.iter().for_each(|&word| self.append(word));
        self
    }

    fn append(&mut self, word: u64) {
        let count = self.layout.block(self.block);
        self.words[count] += 1;
        let at = count + self.words[count] as usize;
        self.words[at] = word;
    }
}

fn named(kind: RecordKind, text: &str) -> Record<'_> {
    Record {
        text,
        ..Record::new(kind, 0)
    }
}
