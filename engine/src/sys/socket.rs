//! The socket calls that socket2 does not offer in the form needed.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::net::{RecvFlags, SendFlags};
use socket2::{SockAddr, SockRef, Socket, Type};

/// A non-blocking stream socket for `address`'s family, closed on exec.
pub(crate) fn open(address: &SockAddr) -> io::Result<Socket> {
    Socket::new(address.domain(), Type::STREAM.nonblocking(), None)
}

pub(crate) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    listener.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)
}

/// Whether a failed accept concerned one connection only, as accept(2) lists, so that the next may work.
pub(crate) fn concerns_one_connection(error: &io::Error) -> bool {
    use libc::*;
    let passing =
        [ECONNABORTED, EINTR, EPROTO, ENETDOWN, ENOPROTOOPT, EHOSTDOWN, ENONET, EHOSTUNREACH, ENETUNREACH];
    error.raw_os_error().is_some_and(|errno| passing.contains(&errno))
}

pub(crate) fn is_in_progress(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EINPROGRESS)
}

pub(crate) fn timed_out() -> io::Error {
    io::Error::from_raw_os_error(libc::ETIMEDOUT)
}

pub(crate) fn reset_by_peer() -> io::Error {
    io::Error::from_raw_os_error(libc::ECONNRESET)
}

// The two common calls go straight to the kernel. The C library's are cancellation points, which in a
// process with threads costs two atomic operations each.

/// Fills `first`, and then `second`.
#[inline(always)]
pub(crate) fn receive(mut socket: &Socket, first: &mut [u8], second: &mut [u8]) -> io::Result<usize> {
    if !first.is_empty() {
        return socket.read_vectored(&mut [IoSliceMut::new(first), IoSliceMut::new(second)]);
    }
    Ok(rustix::net::recv(socket, second, RecvFlags::empty())?.0)
}

/// Copies input, and leaves it in the socket.
pub(crate) fn peek(socket: &Socket, room: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::net::recv(socket, room, RecvFlags::PEEK)?.0)
}

/// Sends without raising SIGPIPE.
#[inline(always)]
pub(crate) fn send(socket: &Socket, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    match parts {
        [only] => Ok(rustix::net::send(socket, only, SendFlags::NOSIGNAL)?),
        _ => socket.send_vectored_with_flags(parts, libc::MSG_NOSIGNAL),
    }
}

/// How many bytes the peer has not acknowledged; a FIN counts as one.
pub(crate) fn unacknowledged(socket: &Socket) -> usize {
    let mut count: libc::c_int = 0;
    // SAFETY: TIOCOUTQ, which is SIOCOUTQ on a socket, writes one int.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut count) };
    count.try_into().unwrap_or(0)
}

/// Ends the connection at once, even if a forked child still holds a copy of the socket.
pub(crate) fn reset(socket: &Socket) {
    // Connecting to AF_UNSPEC makes TCP send a reset. A Unix socket has none, and refuses the call.
    let unspecified = libc::sockaddr { sa_family: libc::AF_UNSPEC as _, sa_data: [0; 14] };
    // SAFETY: the pointer and the length describe `unspecified`.
    if unsafe { libc::connect(socket.as_raw_fd(), &unspecified, size_of_val(&unspecified) as _) } != 0 {
        let _ = socket.shutdown(Shutdown::Both);
    }
}

/// How many bytes the kernel has not even sent, because the peer or the network is behind.
pub(crate) fn unsent(socket: &Socket) -> usize {
    let mut count: libc::c_int = 0;
    // SAFETY: SIOCOUTQNSD writes one int.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCOUTQNSD as _, &mut count) };
    count.try_into().unwrap_or(0)
}

/// The kernel's figures for a TCP socket.
pub(crate) fn tcp_info(socket: &Socket) -> Option<libc::tcp_info> {
    // SAFETY: `tcp_info` holds only integers.
    let mut info: libc::tcp_info = unsafe { mem::zeroed() };
    let mut size = size_of_val(&info) as libc::socklen_t;
    // SAFETY: the pointer and the length describe `info`.
    let status = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            (&raw mut info).cast(),
            &mut size,
        )
    };
    (status == 0).then_some(info)
}

/// The length of the accept queue that the kernel granted to a TCP listener.
pub(crate) fn granted_backlog(listener: &Socket) -> Option<usize> {
    // For a listener, Linux reports it in this field.
    tcp_info(listener).map(|info| info.tcpi_sacked as usize)
}

/// A socket that a loop owns, for other threads to inspect. The loop withdraws it, under the lock
/// that guards it, before closing the socket.
#[derive(Debug)]
pub(crate) struct Lent(BorrowedFd<'static>);

impl Lent {
    pub(crate) fn new(socket: &Socket) -> Self {
        // SAFETY: the descriptor stays open for as long as this value can be reached.
        Self(unsafe { BorrowedFd::borrow_raw(socket.as_raw_fd()) })
    }

    pub(crate) fn inspect<R>(&self, look: impl FnOnce(&Socket) -> R) -> R {
        look(&SockRef::from(&self.0))
    }
}

pub(crate) fn is_unix(socket: &Socket) -> bool {
    socket.domain().is_ok_and(|domain| domain == socket2::Domain::UNIX)
}

pub(crate) fn refused() -> io::Error {
    io::Error::from_raw_os_error(libc::ECONNREFUSED)
}
