//! The socket to which processes send their pools' descriptors.

use std::io::{self, IoSliceMut};
use std::mem::{self, MaybeUninit};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, listen, recvmsg};

/// About so many pools can wait in the socket. They hold their memory even if their processes have
/// ended, so further processes wait instead.
pub(super) const BACKLOG: usize = 8;
/// The same while we lack descriptors, which is no reason to hold a process up.
const BACKLOG_WITHOUT_DESCRIPTORS: usize = 4096;
/// A pool is taken only while so many descriptors are free: the kernel discards one that finds no
/// number, and the launcher has files of its own to open.
const SPARE_DESCRIPTORS: usize = 5;

pub(super) struct Socket {
    listener: UnixListener,
    /// Accepted, and yet to bring their descriptors.
    connections: Vec<UnixStream>,
    lacks_descriptors: bool,
}

impl Socket {
    pub(super) fn new(listener: UnixListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        listen(&listener, BACKLOG as i32)?;
        Ok(Self {
            listener,
            connections: Vec::new(),
            lacks_descriptors: false,
        })
    }

    /// Gives `take` each descriptor that was waiting as the call began. It never waits.
    pub(super) fn receive(&mut self, mut take: impl FnMut(OwnedFd)) {
        let backlog = |lacks_descriptors| match lacks_descriptors {
            true => BACKLOG_WITHOUT_DESCRIPTORS,
            false => BACKLOG,
        };
        let lacked_descriptors = mem::take(&mut self.lacks_descriptors);
        for connection in mem::take(&mut self.connections) {
            self.read(connection, &mut take);
        }
        // The bound keeps a stream of new processes from starving the pools that we have.
        for _ in 0..=backlog(lacked_descriptors) {
            if self.lacks_descriptors {
                break;
            }
            match self.listener.accept() {
                Ok((connection, _)) => self.read(connection, &mut take),
                Err(error) => {
                    self.lacks_descriptors = error.raw_os_error() == Some(libc::EMFILE);
                    break;
                }
            }
        }
        if self.lacks_descriptors != lacked_descriptors {
            let _ = listen(&self.listener, backlog(self.lacks_descriptors) as i32);
        }
    }

    pub(super) fn lacks_descriptors(&self) -> bool {
        self.lacks_descriptors
    }

    fn read(&mut self, connection: UnixStream, take: &mut impl FnMut(OwnedFd)) {
        if !self.has_spare_descriptors() {
            self.lacks_descriptors = true;
            return self.connections.push(connection);
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let (byte, flags) = (&mut [0], RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC);
        let received = recvmsg(
            &connection,
            &mut [IoSliceMut::new(byte)],
            &mut control,
            flags,
        );
        if received.is_err_and(|error| error == Errno::AGAIN) {
            return self.connections.push(connection);
        }
        if let Some(RecvAncillaryMessage::ScmRights(sent)) = control.drain().next() {
            sent.for_each(take);
        }
    }

    fn has_spare_descriptors(&self) -> bool {
        let copies = [(); SPARE_DESCRIPTORS].map(|()| self.listener.try_clone());
        copies.iter().all(Result::is_ok)
    }
}
