//! Makes a listening socket, or adopts one.

use std::net::Shutdown;
use std::os::fd::RawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use socket2::{SockAddr, Socket};

use super::{Common, ListenerOptions, adopting, socket_options};
use crate::sys::{descriptor, socket as sys};
use crate::{Address, ConnectionOptions, Error, Result};

/// A socket that listens, and has no loop yet.
pub(crate) struct Bound {
    pub(super) socket: Socket,
    pub(super) address: Address,
    pub(super) options: ListenerOptions,
    pub(super) applied: ConnectionOptions,
    /// A TCP listener hands its options down, but an adopted one not to connections that were waiting already.
    pub(super) hands_options_down: bool,
    is_adopted: bool,
    _file: Option<SocketFile>,
}

impl Bound {
    /// Binds `address`, or for a name the first of its addresses that this host has.
    pub(crate) fn new(
        address: &Address,
        options: &ListenerOptions,
        connection: &ConnectionOptions,
        common: &Common,
    ) -> Result<Self> {
        let bind = |candidate: &Address| Self::bind(candidate, options, connection, common.descriptor_floor);
        bind_first(&common.resolver.local_candidates(address)?, bind)
            .map_err(|error| Error::io(format_args!("listen on {address}"), &error))
    }

    pub(crate) fn adopt(
        descriptor: RawFd,
        options: &ListenerOptions,
        connection: &ConnectionOptions,
        common: &Common,
    ) -> Result<Self> {
        let socket = adopting::adopt(descriptor, true, connection, common)?;
        Ok(Self::describe(socket, options, connection)?)
    }

    fn bind(
        address: &Address,
        asked: &ListenerOptions,
        connection: &ConnectionOptions,
        floor: RawFd,
    ) -> io::Result<Self> {
        let system = address.to_system()?;
        let mut socket = sys::open(&system)?;
        descriptor::lift(&mut socket, floor)?;
        socket_options::apply(&socket, connection, !system.is_unix())?;
        if !system.is_unix() {
            socket.set_reuse_address(asked.reuse_address)?;
            socket.set_reuse_port(asked.reuse_port)?;
        }
        if system.is_ipv6() {
            socket.set_only_v6(asked.ipv6_only)?;
        }
        match (socket.bind(&system), address.file()) {
            (Err(error), Some(path))
                if error.kind() == io::ErrorKind::AddrInUse && is_left_over(path, &system) =>
            {
                fs::remove_file(path)?;
                socket.bind(&system)?;
            }
            (result, _) => result?,
        }
        let _file = address.file().map(SocketFile::new).transpose()?;
        socket.listen(asked.backlog.map_or(i32::MAX, |backlog| backlog as i32))?;
        Ok(Self {
            hands_options_down: !system.is_unix(),
            is_adopted: false,
            _file,
            ..Self::describe(socket, asked, connection)?
        })
    }

    #[cfg(feature = "http")]
    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    /// Closing alone would leave the socket listening for as long as a forked child holds a copy.
    /// For an adopted one that is the point: the other workers go on accepting.
    pub(super) fn close(self) {
        if !self.is_adopted {
            let _ = self.socket.shutdown(Shutdown::Both);
        }
    }

    /// Reads back what the kernel has applied.
    fn describe(socket: Socket, asked: &ListenerOptions, connection: &ConnectionOptions) -> io::Result<Self> {
        let local = socket.local_addr()?;
        let options = ListenerOptions {
            backlog: sys::granted_backlog(&socket),
            reuse_address: socket.reuse_address()?,
            reuse_port: socket.reuse_port()?,
            ipv6_only: local.is_ipv6() && socket.only_v6()?,
            ..asked.clone()
        };
        let (address, applied) =
            (Address::from_system(&local), socket_options::read_back(&socket, connection)?);
        Ok(Self {
            socket,
            address,
            options,
            applied,
            hands_options_down: false,
            is_adopted: true,
            _file: None,
        })
    }
}

/// Binds the first of `candidates` that this host has.
pub(super) fn bind_first<T>(
    candidates: &[Address],
    bind: impl Fn(&Address) -> io::Result<T>,
) -> io::Result<T> {
    let (last, earlier) = candidates.split_last().expect("there is always an address");
    // Moving on from a busy port would start a second server beside the first.
    let is_final =
        |it: &io::Result<T>| it.as_ref().err().is_none_or(|it| it.kind() == io::ErrorKind::AddrInUse);
    earlier.iter().map(&bind).find(is_final).unwrap_or_else(|| bind(last))
}

/// Whether `path` is a socket that a dead process left behind.
fn is_left_over(path: &Path, address: &SockAddr) -> bool {
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    let probe = || sys::open(address)?.connect(address);
    is_socket && probe().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

/// Removes a Unix socket's file when dropped, unless another has taken its place.
struct SocketFile {
    path: PathBuf,
    identity: (u64, u64),
}

impl SocketFile {
    fn new(path: &Path) -> io::Result<Self> {
        Ok(Self { path: std::path::absolute(path)?, identity: Self::identify(path)? })
    }

    fn identify(path: &Path) -> io::Result<(u64, u64)> {
        fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if Self::identify(&self.path).is_ok_and(|identity| identity == self.identity) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
