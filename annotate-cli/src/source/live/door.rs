//! Writing to a process, in a way that the process can take back. Nothing else writes to one.
//!
//! Each write is one system call, which ends at the first address that fails, and which goes through
//! the *door* first. The process unmaps its door before a library goes, and no other process or
//! program has one at that address. So it does not matter how old the rest of our addresses are.

use std::io;

use annotate_trace::pool::attach::FLAG_BYTES;

use super::threads;

/// A call takes 1,024 pieces at most, and an unloading library waits for it.
const PIECES_PER_CALL: usize = 256;

/// An address, and what to write there.
pub(super) type Piece<'a> = (u64, &'a [u8]);

/// `door` must have been read before anything that led to the addresses of `pieces`.
pub(super) fn write(pid: u32, door: u64, pieces: &[Piece<'_>]) -> io::Result<()> {
    if door == 0 {
        // The process could not map one.
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    for pieces in pieces.chunks(PIECES_PER_CALL) {
        // Other watchers, and our other threads, raise flags too.
        let flag = door.wrapping_sub(fastrand::u64(1..=FLAG_BYTES));
        let (enter, leave): ([Piece<'_>; 2], [Piece<'_>; 1]) =
            ([(flag, &[1]), (door, &[1])], [(flag, &[0])]);
        if let Err(error) = write_in_order(pid, &[&enter, pieces, &leave].concat()) {
            let _ = write_in_order(pid, &leave);
            return Err(error);
        }
    }
    Ok(())
}

/// A process that has ended takes any write.
fn write_in_order(pid: u32, pieces: &[Piece<'_>]) -> io::Result<()> {
    let vector = |address: u64, length| libc::iovec {
        iov_base: address as *mut libc::c_void,
        iov_len: length,
    };
    let bytes = Vec::from_iter(pieces.iter().flat_map(|piece| piece.1).copied());
    let from = vector(bytes.as_ptr().expose_provenance() as u64, bytes.len());
    let to = Vec::from_iter(pieces.iter().map(|it| vector(it.0, it.1.len())));
    for thread in threads::living(pid) {
        let (thread, count) = (thread.cast_signed(), to.len() as _);
        // SAFETY: of our own memory it only reads `bytes` and the two lists.
        let written = unsafe { libc::process_vm_writev(thread, &from, 1, to.as_ptr(), count, 0) };
        match (usize::try_from(written), io::Error::last_os_error()) {
            (Ok(written), _) if written == bytes.len() => break,
            (Ok(_), _) => return Err(io::Error::from_raw_os_error(libc::EFAULT)),
            (_, error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            (_, error) => return Err(error),
        }
    }
    Ok(())
}
