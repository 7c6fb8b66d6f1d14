//! The stack of a thread that is blocked, which `/proc` tells where to find. The thread is not touched.

use std::collections::hash_map::Entry;
use std::{fs, io, ptr};

use annotate_trace::format::LeftOut;
use foldhash::HashMap;

use super::address_space::{AddressSpace, Registers, Unwinding};
use super::raw_stacks::Place;
use super::task::Status;
use crate::source::live::rights;

const PAGE_WORDS: usize = 512;

pub(super) struct Wait {
    /// The innermost first, which is its system call if it is in one.
    pub(super) places: Vec<Place>,
    /// The call's number and its first argument.
    pub(super) call: Option<(i64, u64)>,
    pub(super) has_stack: bool,
}

/// `None` if the thread runs, or has run since it had the status `before`.
pub(super) fn look(
    tid: u32,
    before: &Status,
    space: &AddressSpace,
    shared: &mut Unwinding,
) -> io::Result<Option<Wait>> {
    let path = format!("/proc/{tid}/task/{tid}/syscall");
    let text = fs::read_to_string(&path)?;
    let Some((call, registers)) = parse(&text).filter(|_| before.is_blocked) else {
        return Ok(None);
    };
    let mut pages = HashMap::default();
    let mut read = |address: u64| {
        let (page, word) = (
            address / 8 / PAGE_WORDS as u64,
            address as usize / 8 % PAGE_WORDS,
        );
        match pages.entry(page) {
            Entry::Occupied(known) => Ok(&*known.into_mut()),
            Entry::Vacant(new) => read_page(tid, page).map(|it| &*new.insert(it)),
        }
        .map(|words: &Vec<u64>| words[word])
    };
    let stack = space.unwind_whole(registers, &mut read, shared);
    let is_still =
        Status::of(tid).is_some_and(|now| now.is_blocked && now.switches == before.switches);
    let call_place = call.map(|(number, _)| Place::SystemCall(number));
    Ok(
        (is_still && fs::read_to_string(&path)? == text).then(|| Wait {
            has_stack: stack.is_some(),
            places: call_place
                .into_iter()
                .chain(stack.unwrap_or_else(|| vec![Place::NO_STACK]))
                .collect(),
            call,
        }),
    )
}

pub(super) fn note_on_refusal(pid: u32) -> String {
    format!(
        "the stacks of blocked threads (process {pid}: {}){}",
        rights::why_refused(pid),
        LeftOut::LAST_WORDS
    )
}

/// The text is `running`, or the call's number, its arguments and two registers. Outside a call the number is -1.
fn parse(text: &str) -> Option<(Option<(i64, u64)>, Registers)> {
    let mut words = text.split_whitespace();
    let number: i64 = words.next()?.parse().ok()?;
    let mut values = words.map(|it| u64::from_str_radix(it.strip_prefix("0x")?, 16).ok());
    let registers = Registers {
        code: values.next_back()??,
        stack: values.next_back()??,
        frame: None,
        link: 0,
    };
    Some((
        values.next().flatten().map(|first| (number, first)),
        registers,
    ))
}

/// Unlike `/proc/PID/mem`, this call stops at a stack's guard and never reads a device's memory.
fn read_page(tid: u32, page: u64) -> Result<Vec<u64>, ()> {
    let mut words = vec![0_u64; PAGE_WORDS];
    let iov_len = size_of_val(&words[..]);
    let [local, remote] = [
        words.as_mut_ptr().cast(),
        ptr::without_provenance_mut(page as usize * iov_len),
    ]
    .map(|iov_base| libc::iovec { iov_base, iov_len });
    // SAFETY: it writes only to `words`, which are that long.
    let read = unsafe { libc::process_vm_readv(tid.cast_signed(), &local, 1, &remote, 1, 0) };
    (read == iov_len.cast_signed()).then_some(words).ok_or(())
}
