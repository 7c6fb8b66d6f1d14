//! The blocked threads of running processes, at one moment.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::io;

use foldhash::quality::FixedState;

use super::address_space::{AddressSpace, Unwinding};
use super::symbols::Symbols;
use super::task::Status;
use super::{blocked, system_calls};
use crate::source::live::{descendants, threads};
use crate::source::samples::BlockedThread;

/// A thread that wakes as its stack is read is tried so often.
const ATTEMPTS: usize = 3;

/// Those of `pids` and their descendants, and what the list lacks.
pub(crate) fn blocked_threads(pids: &[u32]) -> (Vec<BlockedThread>, Vec<String>) {
    if let Some(why) = threads::check_proc().err().filter(|_| !pids.is_empty()) {
        return (Vec::new(), vec![why.to_string()]);
    }
    let (mut unwinding, mut symbols) = (Unwinding::default(), Symbols::default());
    let (mut threads, mut refusal, mut done) = (Vec::new(), None, HashSet::new());
    let family = pids.iter().copied().flat_map(descendants::family_of);
    for pid in family.filter(|&it| done.insert(it)) {
        match of_process(pid, &mut unwinding, &mut symbols) {
            Ok(own) => threads.extend(own),
            Err(_) => refusal = refusal.or_else(|| Some(blocked::note_on_refusal(pid))),
        }
    }
    (
        threads,
        refusal.into_iter().chain(symbols.notes()).collect(),
    )
}

/// It fails only if we lack the rights.
fn of_process(
    pid: u32,
    unwinding: &mut Unwinding,
    symbols: &mut Symbols,
) -> io::Result<Vec<BlockedThread>> {
    let tids = Vec::from_iter(threads::listed(pid));
    let (mut space, mut threads) = (AddressSpace::default(), Vec::new());
    let Some((through, first)) = Status::of_first(&tids) else {
        return Ok(threads);
    };
    space.load_all(through, unwinding);
    for tid in tids {
        for status in (0..ATTEMPTS).map_while(|_| Status::of(tid)) {
            let wait = match blocked::look(tid, &status, &space, unwinding) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
                Ok(Some(wait)) => wait,
                _ => continue,
            };
            let places = wait
                .places
                .iter()
                .skip(wait.call.iter().count())
                .filter(|_| wait.has_stack);
            threads.push(BlockedThread {
                process: (first.name.clone(), status.own_pid),
                tid: status.own_tid,
                name: status.name,
                call: wait.call.map(|(number, _)| system_calls::name(number)),
                object: wait.call.and_then(|call| {
                    system_calls::object(tid, call, |address| {
                        space
                            .data_at(address)
                            .and_then(|(module, at)| symbols.variable(module, at))
                    })
                }),
                fingerprint: FixedState::default().hash_one(&wait.places),
                frames: symbols.frames_of(places),
            });
            break;
        }
    }
    Ok(threads)
}
