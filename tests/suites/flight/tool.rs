//! The least that a tool must do to attach, as `docs/flight-format.md` outlines it. It writes without
//! the door, since its test knows when a library is unloaded.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;

use annotate_tests::{PoolReader, eventually};
use annotate_trace::pool::attach::{
    Descriptor, FLAG_BYTES, LEASE, NEXT_GATE_OFFSET, NOTE_NAME, NOTE_TYPE, RING, Refusal, Request,
    Word, gate_byte,
};

use crate::events::{Events, PoolAt};

/// One copy of the library, in a process that the test started.
pub(crate) struct Host {
    memory: File,
    descriptor: u64,
}

fn read<const N: usize>(memory: &File, address: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    memory.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}

/// The descriptor of the module whose ELF header is at `base`.
fn descriptor_in(memory: &File, base: u64) -> Option<u64> {
    const LOAD: u32 = 1;
    const NOTE: u32 = 4;
    let word = |at| read(memory, at).map(u64::from_le_bytes);
    let half = |at| read(memory, at).map(u32::from_le_bytes);
    (read(memory, base)? == *b"\x7fELF").then_some(())?;
    let (first, count) = (base + word(base + 32)?, u64::from(half(base + 56)? as u16));
    let of_type = |wanted| {
        (0..count)
            .map(move |nth| first + nth * 56)
            .filter(move |&it| half(it) == Some(wanted))
    };
    let bias = base - word(of_type(LOAD).next()? + 16)?;
    for segment in of_type(NOTE) {
        let mut note = bias + word(segment + 16)?;
        let end = note + word(segment + 32)?;
        while note < end {
            let content = note + 12 + u64::from(half(note)?).next_multiple_of(4);
            if read::<9>(memory, note + 12)? == NOTE_NAME && half(note + 8)? == NOTE_TYPE {
                return content.checked_add_signed(half(content)?.cast_signed().into());
            }
            note = content + u64::from(half(note + 4)?).next_multiple_of(4);
        }
    }
    None
}

impl Host {
    /// The copy in the module whose path ends so.
    #[track_caller]
    pub(crate) fn in_module(pid: u32, module: &str) -> Self {
        let mut options = OpenOptions::new();
        let memory = options
            .read(true)
            .write(true)
            .open(format!("/proc/{pid}/mem"));
        let memory = memory.expect("the rights of a debugger, over a child");
        let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
        let line = maps.lines().find(|line| line.ends_with(module));
        let (base, _) = line.and_then(|line| line.split_once('-')).expect(module);
        let descriptor = descriptor_in(&memory, u64::from_str_radix(base, 16).unwrap());
        Self {
            descriptor: descriptor.expect("a note"),
            memory,
        }
    }

    /// The copy in the program `flight`.
    #[track_caller]
    pub(crate) fn new(pid: u32) -> Self {
        Self::in_module(pid, "/flight")
    }

    pub(crate) fn descriptor(&self) -> Descriptor {
        Descriptor::from_bytes(&read(&self.memory, self.descriptor).unwrap()).expect("the magic")
    }

    pub(crate) fn pool_at(&self, start: u64) -> PoolAt {
        let file = self.memory.try_clone().unwrap();
        PoolAt { file, start }
    }

    pub(crate) fn flight_pool(&self) -> PoolAt {
        self.pool_at(self.descriptor().get(Word::FlightPool))
    }

    pub(crate) fn set(&self, word: Word, value: u64) {
        let address = self.descriptor + word.offset();
        self.memory
            .write_all_at(&value.to_le_bytes(), address)
            .unwrap();
    }

    /// As a tool does that is killed in the middle of a write.
    pub(crate) fn leave_a_flag_raised(&self) {
        let flag = self.descriptor().get(Word::Door) - FLAG_BYTES;
        self.memory.write_all_at(&[1], flag).unwrap();
    }

    fn word_at(&self, address: u64) -> u64 {
        u64::from_le_bytes(read(&self.memory, address).unwrap())
    }

    fn gates(&self) -> impl Iterator<Item = u64> {
        let follow = |link| Some(self.word_at(link)).filter(|&gate| gate != 0);
        let first = follow(self.descriptor().get(Word::Gates));
        std::iter::successors(first, move |gate| follow(gate + NEXT_GATE_OFFSET))
    }

    /// Whether every site is back at the test of one word that is all an idle site does.
    pub(crate) fn is_idle(&self) -> bool {
        self.descriptor().get(Word::Owner) == 0 && self.gates().all(|gate| self.word_at(gate) == 0)
    }

    pub(crate) fn ring(&self) {
        let doorbell = self.descriptor().get(Word::Doorbell);
        self.memory.write_all_at(&[RING], doorbell).unwrap();
        let byte = gate_byte(fastrand::u64(..));
        for gate in self.gates() {
            self.memory.write_all_at(&[byte], gate).unwrap();
        }
    }

    pub(crate) fn new_request(size: u64) -> Request {
        let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
        let source = fs::read_to_string(source).unwrap_or_default();
        Request::new(fastrand::u64(..), size, &source)
    }

    /// It goes on until the result is dropped.
    fn start_heartbeat(&self, request: Request) -> Sender<()> {
        let memory = self.memory.try_clone().unwrap();
        let address = self.descriptor + Word::Heartbeat.offset();
        let (sender, stop) = mpsc::channel();
        thread::spawn(move || {
            let is_wanted =
                |_: &u64| stop.recv_timeout(LEASE / 20) == Err(RecvTimeoutError::Timeout);
            let beat = |nth| memory.write_all_at(&request.heartbeat(nth).to_le_bytes(), address);
            (1..).take_while(is_wanted).try_for_each(beat)
        });
        sender
    }

    pub(crate) fn try_attach(&self, request: Request) -> Result<Attachment<'_>, Refusal> {
        let address = eventually("an answer", || {
            self.descriptor().answer_to(request).or_else(|| {
                self.set(Word::Request, request.0);
                self.ring();
                None
            })
        })?;
        let heartbeat = Some(self.start_heartbeat(request));
        let pool = self.pool_at(address);
        let reader = PoolReader::open(&pool).unwrap();
        assert_eq!(reader.collector.header().id, request.0);
        Ok(Attachment {
            host: self,
            request,
            heartbeat,
            pool,
            reader,
            events: Events::default(),
        })
    }

    pub(crate) fn attach(&self) -> Attachment<'_> {
        self.try_attach(Self::new_request(16 << 20)).unwrap()
    }

    pub(crate) fn leave(&self, request: Request) {
        self.set(Word::Leave, request.0);
        self.ring();
    }
}

pub(crate) struct Attachment<'a> {
    host: &'a Host,
    request: Request,
    /// Dropping it is all that a process sees of its tool's death.
    pub(crate) heartbeat: Option<Sender<()>>,
    pub(crate) pool: PoolAt,
    pub(crate) reader: PoolReader,
    pub(crate) events: Events,
}

impl Attachment<'_> {
    pub(crate) fn follow(&mut self) {
        self.reader.follow(&self.pool, &mut self.events).unwrap();
    }

    /// Follows until there are so many more events of that name.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, count: usize, name: &str) {
        let wanted = self.events.named(name).count() + count;
        eventually(name, || {
            self.follow();
            self.events.named(name).nth(wanted - 1).map(drop)
        });
    }

    /// The host need not have noticed yet.
    pub(crate) fn detach(mut self) -> (Events, annotate_trace::pool::Losses) {
        self.follow();
        self.host.leave(self.request);
        let outcome = self.reader.finish(None, &mut self.events);
        self.events.assert_all_ended();
        (self.events, outcome.losses)
    }
}
