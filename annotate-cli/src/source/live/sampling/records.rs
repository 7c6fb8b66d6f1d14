//! The records that perf writes, as `perf_event_open(2)` lays them out.

use perf_event_open_sys::bindings as sys;

use super::address_space::Registers;
use super::module::Code;

/// So a sample begins with its thread, its time and its event, and every other record ends with them.
pub(super) const SAMPLE_TYPE: u64 = (sys::PERF_SAMPLE_TID
    | sys::PERF_SAMPLE_TIME
    | sys::PERF_SAMPLE_ID
    | sys::PERF_SAMPLE_REGS_USER
    | sys::PERF_SAMPLE_STACK_USER) as u64;
/// The frame pointer, on aarch64 the link register, the stack pointer and the program counter, in that order.
pub(super) const REGISTERS: u64 = if cfg!(target_arch = "aarch64") {
    0b1111 << 29
} else {
    0b111 << 6
};

pub(super) const HEADER_BYTES: usize = 8;
const ORIGIN_BYTES: usize = 24;
/// A sample has no more than this besides its stack.
pub(super) const MOST_OTHER_BYTES: usize = 128;

pub(super) struct Record<'a> {
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) time: u64,
    /// The id of the event, or of the one that it was inherited from.
    pub(super) event: u64,
    pub(super) core: usize,
    pub(super) what: What<'a>,
}

pub(super) enum What<'a> {
    /// With the stack from its pointer upwards. A 32-bit program has no registers that we can use.
    Sample(Option<Registers>, &'a [u8]),
    SwitchIn,
    SwitchOut {
        is_preempted: bool,
    },
    Map(Code),
    /// The thread that is named need not be the one that did it.
    Rename {
        tid: u32,
        name: String,
        is_exec: bool,
    },
    /// It has started a thread or a process.
    Start {
        pid: u32,
        tid: u32,
    },
    Exit,
    Lost(u64),
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn word(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }

    fn pair(&mut self) -> Option<[u32; 2]> {
        Some([self.take()?, self.take()?].map(u32::from_ne_bytes))
    }

    fn text(&self) -> Option<String> {
        let text = std::ffi::CStr::from_bytes_until_nul(self.0).ok()?;
        Some(text.to_string_lossy().into_owned())
    }
}

/// Its type, its flags, its origin and the rest.
fn split(bytes: &[u8]) -> Option<(u32, u32, Cursor<'_>, Cursor<'_>)> {
    let mut header = Cursor(bytes);
    let kind = u32::from_ne_bytes(header.take()?);
    let flags = u16::from_ne_bytes(header.take()?);
    let mut body = bytes.get(HEADER_BYTES..)?;
    let origin = match kind {
        sys::PERF_RECORD_SAMPLE => body.split_off(..ORIGIN_BYTES)?,
        _ => body.split_off(body.len().checked_sub(ORIGIN_BYTES)?..)?,
    };
    Some((kind, flags.into(), Cursor(origin), Cursor(body)))
}

/// That of the record with this header.
pub(super) fn length(header: &[u8]) -> usize {
    header
        .last_chunk()
        .map_or(0, |&it| u16::from_ne_bytes(it).into())
}

pub(super) fn is_loss(record: &[u8]) -> bool {
    record.starts_with(&sys::PERF_RECORD_LOST.to_ne_bytes())
}

pub(super) fn time(record: &[u8]) -> Option<u64> {
    let (_, _, mut origin, _) = split(record)?;
    origin.pair().and(origin.word())
}

impl<'a> Record<'a> {
    /// So many records from before `time` are missing.
    pub(super) fn loss(count: u64, time: u64) -> Self {
        Self {
            pid: 0,
            tid: 0,
            time,
            event: 0,
            core: 0,
            what: What::Lost(count),
        }
    }

    /// `None` for a kind that is of no use.
    pub(super) fn parse(bytes: &'a [u8], core: usize) -> Option<Self> {
        let (kind, flags, mut origin, mut body) = split(bytes)?;
        let what = match kind {
            sys::PERF_RECORD_SAMPLE => sample(body).unwrap_or(What::Sample(None, &[])),
            sys::PERF_RECORD_SWITCH if flags & sys::PERF_RECORD_MISC_SWITCH_OUT == 0 => {
                What::SwitchIn
            }
            sys::PERF_RECORD_SWITCH => What::SwitchOut {
                is_preempted: flags & sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0,
            },
            sys::PERF_RECORD_MMAP2 => What::Map(code(body)?),
            sys::PERF_RECORD_COMM => What::Rename {
                tid: body.pair()?[1],
                name: body.text()?,
                is_exec: flags & sys::PERF_RECORD_MISC_COMM_EXEC != 0,
            },
            sys::PERF_RECORD_FORK => What::Start {
                pid: body.pair()?[0],
                tid: body.pair()?[0],
            },
            sys::PERF_RECORD_EXIT => What::Exit,
            sys::PERF_RECORD_LOST => What::Lost(body.word().and(body.word())?),
            _ => return None,
        };
        let [pid, tid] = origin.pair()?;
        Some(Self {
            pid,
            tid,
            time: origin.word()?,
            event: origin.word()?,
            core,
            what,
        })
    }
}

fn sample(mut body: Cursor<'_>) -> Option<What<'_>> {
    (body.word()? == u64::from(sys::PERF_SAMPLE_REGS_ABI_64)).then_some(())?;
    let registers = Registers {
        frame: Some(body.word()?),
        link: if cfg!(target_arch = "aarch64") {
            body.word()?
        } else {
            0
        },
        stack: body.word()?,
        code: body.word()?,
    };
    let room = body.word()? as usize;
    let stack = body.0.split_off(..room)?;
    Some(What::Sample(
        Some(registers),
        stack.get(..body.word().unwrap_or(0) as usize)?,
    ))
}

fn code(mut body: Cursor<'_>) -> Option<Code> {
    let (_thread, start, length, offset) = (body.pair()?, body.word()?, body.word()?, body.word()?);
    let (_device, inode, _generation, _rights) =
        (body.pair()?, body.word()?, body.word()?, body.pair()?);
    Some(Code {
        addresses: start..start.saturating_add(length),
        offset,
        inode,
        path: body.text()?,
    })
}
