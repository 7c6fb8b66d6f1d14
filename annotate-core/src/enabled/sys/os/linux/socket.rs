//! Sending a descriptor to another process.
//!
//! The calls go through `syscall`: each further symbol of the C library slows every program's start.

use std::ffi::c_int;
use std::fs::{File, OpenOptions};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;
use std::{io, mem, ptr, thread};

/// Connects to the Unix stream socket `name` in `folder`, and sends it one byte with `file`.
///
/// It fails with `WouldBlock` if the listener has had no room for as long as `timeout`.
pub(crate) fn send_file(
    file: &File,
    folder: &Path,
    name: &str,
    timeout: Duration,
) -> io::Result<()> {
    let socket = new_socket(timeout)?;
    if let Some(address) = address_of(&folder.join(name)) {
        connect(&socket, &address)?;
    } else {
        let mut options = OpenOptions::new();
        let folder = options.read(true).custom_flags(libc::O_PATH).open(folder)?;
        let short = format!("/proc/self/fd/{}/{name}", folder.as_raw_fd());
        let address = address_of(short.as_ref()).ok_or(io::ErrorKind::InvalidFilename)?;
        connect(&socket, &address)?;
    }
    match send(&socket, file) {
        // The user has more descriptors waiting in sockets than `ulimit -n` allows.
        Err(error) if error.raw_os_error() == Some(libc::ETOOMANYREFS) => {
            thread::sleep(timeout);
            Err(io::ErrorKind::WouldBlock.into())
        }
        sent => sent,
    }
}

fn new_socket(timeout: Duration) -> io::Result<UnixStream> {
    let blocking = libc::SOCK_NONBLOCK * c_int::from(timeout.is_zero());
    let kind = libc::SOCK_STREAM | libc::SOCK_CLOEXEC | blocking;
    // SAFETY: no memory is involved.
    let number = unsafe { libc::syscall(libc::SYS_socket, libc::AF_UNIX, kind, 0) } as c_int;
    if number < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nobody else closes it.
    let socket = UnixStream::from(unsafe { OwnedFd::from_raw_fd(number) });
    if !timeout.is_zero() {
        // On Linux it bounds `connect` too.
        socket.set_write_timeout(Some(timeout))?;
    }
    Ok(socket)
}

/// `None` if the path has over 107 bytes.
fn address_of(path: &Path) -> Option<libc::sockaddr_un> {
    let mut address = libc::sockaddr_un {
        sun_family: libc::AF_UNIX as _,
        sun_path: [0; 108],
    };
    let (path, (_nul, room)) = (
        path.as_os_str().as_bytes(),
        address.sun_path.split_last_mut()?,
    );
    for (place, &byte) in room.get_mut(..path.len())?.iter_mut().zip(path) {
        *place = byte as _;
    }
    Some(address)
}

fn connect(socket: &UnixStream, address: &libc::sockaddr_un) -> io::Result<()> {
    let length = size_of_val(address) as libc::socklen_t;
    // SAFETY: the pointer is to a live address of that length.
    match unsafe {
        libc::syscall(
            libc::SYS_connect,
            socket.as_raw_fd(),
            ptr::from_ref(address),
            length,
        )
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn send(socket: &UnixStream, file: &File) -> io::Result<()> {
    /// A control message with one descriptor, which follows the header with no padding on Linux.
    #[repr(C)]
    struct Rights(libc::cmsghdr, c_int);

    // SAFETY: all zeroes is a `cmsghdr`.
    let mut rights = Rights(unsafe { mem::zeroed() }, file.as_raw_fd());
    rights.0.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<c_int>()) as _;
    (rights.0.cmsg_level, rights.0.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
    let mut byte = 0_u8;
    let mut data = libc::iovec {
        iov_base: (&raw mut byte).cast(),
        iov_len: 1,
    };
    // SAFETY: all zeroes is a `msghdr`.
    let mut message: libc::msghdr = unsafe { mem::zeroed() };
    (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
    message.msg_control = (&raw mut rights).cast();
    message.msg_controllen = size_of::<Rights>() as _;
    let (number, flags) = (socket.as_raw_fd(), libc::MSG_NOSIGNAL);
    // SAFETY: the message points to live values of the lengths that it gives.
    match unsafe { libc::syscall(libc::SYS_sendmsg, number, &raw const message, flags) } {
        1 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
