//! The socket of a launcher, for whoever plays that part in place of `annotate run`.

use std::fs::File;
use std::io::{ErrorKind, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

/// A socket to which processes send their pools.
#[derive(Debug)]
pub struct Inbox(UnixListener);

impl Inbox {
    /// Listens at `path`.
    pub fn at(path: &Path) -> Self {
        let listener = UnixListener::bind(path).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    /// The next pool, if one is waiting. It is opened anew, so that it does not share the sender's lock.
    pub fn take(&self) -> Option<File> {
        let (connection, _) = match self.0.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            accepted => accepted.unwrap(),
        };
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let (byte, flags) = (&mut [0], RecvFlags::CMSG_CLOEXEC);
        recvmsg(
            connection,
            &mut [IoSliceMut::new(byte)],
            &mut control,
            flags,
        )
        .unwrap();
        let Some(RecvAncillaryMessage::ScmRights(mut sent)) = control.drain().next() else {
            panic!("a connection brought no descriptor")
        };
        let sent = sent.next().unwrap();
        let path = format!("/proc/self/fd/{}", sent.as_raw_fd());
        Some(File::options().read(true).write(true).open(path).unwrap())
    }
}
