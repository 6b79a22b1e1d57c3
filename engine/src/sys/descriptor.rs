//! Descriptors that come from the host, or must stay out of its way.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use socket2::Socket;

/// A copy of `descriptor`, numbered `floor` or higher and closed on exec.
pub(crate) fn duplicate(descriptor: RawFd, floor: RawFd) -> io::Result<Socket> {
    // SAFETY: F_DUPFD_CLOEXEC takes an int, and fails cleanly on a descriptor that is not open.
    match unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, floor) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nobody else owns it.
        copy => Ok(unsafe { Socket::from_raw_fd(copy) }),
    }
}

/// Moves `socket` to a number from `floor` on, or leaves it as it is if that fails.
pub(crate) fn lift(socket: &mut Socket, floor: RawFd) -> io::Result<()> {
    if socket.as_raw_fd() < floor {
        *socket = duplicate(socket.as_raw_fd(), floor)?;
    }
    Ok(())
}

/// One more than the highest descriptor that this process may open.
pub(crate) fn limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `getrlimit` writes one `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur
}
