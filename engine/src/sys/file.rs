//! Files on their way into a socket.

use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::{io, ptr};

use socket2::Socket;

/// Opens for reading, and does not wait for a writer if `path` is a FIFO.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// A copy of a descriptor that is open for reading.
pub(crate) fn duplicate(descriptor: RawFd) -> io::Result<File> {
    let file = File::from(OwnedFd::from(super::descriptor::duplicate(descriptor, 0)?));
    rustix::io::pread(&file, &mut [0; 0], 0)?;
    Ok(file)
}

/// Sends without raising SIGPIPE. `sendfile` has no flag for that, so the signal is blocked for the
/// call, and taken if the call has raised it.
pub(crate) fn send(socket: &Socket, file: &File, mut offset: u64, len: usize) -> io::Result<usize> {
    let (mut pipe, mut before, mut pending) =
        (MaybeUninit::uninit(), MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is initialised by the first call that gets it.
    let was_pending = unsafe {
        libc::sigemptyset(pipe.as_mut_ptr());
        libc::sigaddset(pipe.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, pipe.as_ptr(), before.as_mut_ptr());
        libc::sigpending(pending.as_mut_ptr());
        libc::sigismember(pending.as_ptr(), libc::SIGPIPE) == 1
    };
    let result = rustix::fs::sendfile(socket, file, Some(&mut offset), len);
    // SAFETY: both sets were initialised above.
    unsafe {
        // A call that has sent some bytes before it failed raises the signal too, and returns their count.
        if !was_pending && result != Ok(len) && result != Err(rustix::io::Errno::AGAIN) {
            libc::sigtimedwait(pipe.as_ptr(), ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 });
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
    }
    Ok(result?)
}
