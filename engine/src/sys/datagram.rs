//! Datagrams in batches, with their addresses and the errors that come back for them.

use std::io::{self, IoSlice};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::{mem, ptr};

use libc::{IPPROTO_IP, IPPROTO_IPV6, SOL_UDP, c_int, cmsghdr, in_pktinfo, in6_pktinfo, mmsghdr, msghdr};
use rustix::net::SendFlags;
use smallvec::SmallVec;
use socket2::{Domain, Protocol, Socket, Type};

/// The most datagrams in one system call.
pub(crate) const BATCH: usize = 32;

pub(crate) type Batch<T> = SmallVec<[T; BATCH]>;

/// The two ends of a datagram, as far as the socket leaves them open.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Route {
    pub(crate) peer: Option<SocketAddr>,
    pub(crate) local: Option<IpAddr>,
}

/// What goes out in one pass through the kernel.
pub(crate) struct Outgoing {
    pub(crate) route: Route,
    pub(crate) pieces: Range<usize>,
    /// The kernel is to cut the bytes into datagrams of this size.
    pub(crate) segment: Option<u16>,
}

/// A non-blocking UDP socket that is closed on exec, and that queues the errors for what it sends.
pub(crate) fn open(domain: Domain) -> io::Result<Socket> {
    let socket = Socket::new(domain, Type::DGRAM.nonblocking(), None)?;
    enable_for_each_family(&socket, libc::IP_RECVERR, libc::IPV6_RECVERR)?;
    Ok(socket)
}

/// Has the kernel say which of the host's addresses each datagram came to.
pub(crate) fn ask_for_local_addresses(socket: &Socket) -> io::Result<()> {
    enable_for_each_family(socket, libc::IP_PKTINFO, libc::IPV6_RECVPKTINFO)
}

/// Whether the kernel knows [`Outgoing::segment`]. One that does not would ignore it.
pub(crate) fn can_segment(socket: &Socket) -> bool {
    let (mut size, mut len): (c_int, libc::socklen_t) = (0, size_of::<c_int>() as _);
    // SAFETY: the pointer and the length describe `size`.
    let status = unsafe {
        libc::getsockopt(socket.as_raw_fd(), SOL_UDP, libc::UDP_SEGMENT, (&raw mut size).cast(), &mut len)
    };
    status == 0 && socket.protocol().is_ok_and(|it| it == Some(Protocol::UDP))
}

/// An IPv6 socket follows the IPv4 option for its IPv4 peers.
fn enable_for_each_family(socket: &Socket, ipv4: c_int, ipv6: c_int) -> io::Result<()> {
    let enable = |level, option| {
        let on: c_int = 1;
        // SAFETY: the pointer and the length describe `on`.
        count(unsafe {
            libc::setsockopt(socket.as_raw_fd(), level, option, (&raw const on).cast(), size_of_val(&on) as _)
        })
    };
    if socket.domain()? == Domain::IPV6 {
        enable(IPPROTO_IPV6, ipv6)?;
    }
    enable(IPPROTO_IP, ipv4).map(drop)
}

// As for streams, the common calls avoid the C library's cancellation points.

/// Receives a datagram into each room, as far as there are any. Notes the route of each and its
/// length, which is more than the room's if it was cut.
pub(crate) fn receive<'a>(
    socket: &Socket,
    rooms: impl Iterator<Item = &'a mut [u8]>,
    received: &mut Batch<(Route, usize)>,
) -> io::Result<()> {
    let (mut slots, mut headers) = (Batch::new(), Batch::new());
    for room in rooms {
        slots
            .push((libc::iovec { iov_base: room.as_mut_ptr().cast(), iov_len: room.len() }, Envelope::EMPTY));
    }
    for (room, envelope) in &mut slots {
        let mut header = envelope.header_for_kernel();
        (header.msg_iov, header.msg_iovlen) = (room, 1);
        headers.push(mmsghdr { msg_hdr: header, msg_len: 0 });
    }
    let (descriptor, len, no_timeout) =
        (socket.as_raw_fd(), headers.len(), ptr::null_mut::<libc::timespec>());
    // SAFETY: each header points to a slot, and each slot to a room. None of them has moved.
    let filled = count(unsafe {
        libc::syscall(libc::SYS_recvmmsg, descriptor, headers.as_mut_ptr(), len, libc::MSG_TRUNC, no_timeout)
    })?;
    for (header, (_, envelope)) in headers[..filled].iter().zip(&slots) {
        let route = Route { peer: envelope.peer(), local: envelope.local(&header.msg_hdr) };
        received.push((route, header.msg_len as usize));
    }
    Ok(())
}

/// Sends datagrams, each made of a range of `pieces`, and returns how many have left. An error is the
/// first one's, or one that had come back for an earlier datagram.
pub(crate) fn send(socket: &Socket, datagrams: &[Outgoing], pieces: &[IoSlice<'_>]) -> io::Result<usize> {
    // The plain call costs the kernel least.
    if let [Outgoing { route: Route { peer, local: None }, pieces: range, segment: None }] = datagrams
        && let [bytes] = &pieces[range.clone()]
    {
        match peer {
            Some(peer) => rustix::net::sendto(socket, bytes, SendFlags::empty(), peer)?,
            None => rustix::net::send(socket, bytes, SendFlags::empty())?,
        };
        return Ok(1);
    }
    let (mut envelopes, mut headers) = (Batch::new(), Batch::new());
    envelopes.resize(datagrams.len(), Envelope::EMPTY);
    for (datagram, envelope) in datagrams.iter().zip(&mut envelopes) {
        let (mut header, pieces) = (envelope.fill(datagram), &pieces[datagram.pieces.clone()]);
        // An `IoSlice` has the layout of an `iovec`.
        (header.msg_iov, header.msg_iovlen) = (pieces.as_ptr().cast_mut().cast(), pieces.len() as _);
        headers.push(mmsghdr { msg_hdr: header, msg_len: 0 });
    }
    // SAFETY: each header points to an envelope and to pieces, which have not moved and are only read.
    count(unsafe {
        libc::syscall(libc::SYS_sendmmsg, socket.as_raw_fd(), headers.as_mut_ptr(), headers.len(), 0)
    })
}

/// Takes the oldest ICMP error from the socket's queue, with the address that its datagram was sent to.
pub(crate) fn take_icmp_error(socket: &Socket) -> Option<(Option<SocketAddr>, io::Error)> {
    loop {
        let mut envelope = Envelope::EMPTY;
        let mut header = envelope.header_for_kernel();
        // SAFETY: the header points to the envelope, and to no room for bytes.
        if unsafe { libc::recvmsg(socket.as_raw_fd(), &mut header, libc::MSG_ERRQUEUE) } < 0 {
            return None;
        }
        let find = |level, kind| envelope.find::<libc::sock_extended_err>(&header, level, kind);
        let error = find(IPPROTO_IP, libc::IP_RECVERR).or_else(|| find(IPPROTO_IPV6, libc::IPV6_RECVERR));
        // A local error has failed its own call already.
        if let Some(error) = error.filter(|it| it.ee_origin != libc::SO_EE_ORIGIN_LOCAL) {
            return Some((envelope.peer(), io::Error::from_raw_os_error(error.ee_errno as i32)));
        }
    }
}

pub(crate) fn is_too_large(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EMSGSIZE)
}

fn count(result: impl TryInto<usize>) -> io::Result<usize> {
    result.try_into().map_err(|_| io::Error::last_os_error())
}

#[derive(Clone, Copy)]
#[repr(C)]
union Name {
    v4: libc::sockaddr_in,
    v6: libc::sockaddr_in6,
}

/// What goes with a datagram's bytes: the peer's address, and control messages.
#[derive(Clone, Copy)]
struct Envelope {
    name: Name,
    /// Room for the local address in both families' forms, and for an error. The words align it.
    control: [usize; 144 / size_of::<usize>()],
}

impl Envelope {
    // SAFETY: it holds only integers.
    const EMPTY: Self = unsafe { mem::zeroed() };

    fn header_for_kernel(&mut self) -> msghdr {
        self.header(size_of::<Name>(), size_of_val(&self.control))
    }

    fn header(&mut self, name_len: usize, control_len: usize) -> msghdr {
        // SAFETY: it holds only integers and pointers.
        let mut header: msghdr = unsafe { mem::zeroed() };
        if name_len > 0 {
            (header.msg_name, header.msg_namelen) = ((&raw mut self.name).cast(), name_len as _);
        }
        (header.msg_control, header.msg_controllen) = ((&raw mut self.control).cast(), control_len as _);
        header
    }

    /// Linux lets an IPv6 socket name its IPv4 peers, and its own side, in IPv4's form.
    fn fill(&mut self, Outgoing { route, segment, .. }: &Outgoing) -> msghdr {
        let (name_len, scope) = match route.peer {
            None => (0, 0),
            Some(SocketAddr::V4(peer)) => {
                self.name.v4 = libc::sockaddr_in {
                    sin_family: libc::AF_INET as _,
                    sin_port: peer.port().to_be(),
                    sin_addr: in_addr(*peer.ip()),
                    sin_zero: [0; 8],
                };
                (size_of::<libc::sockaddr_in>(), 0)
            }
            Some(SocketAddr::V6(peer)) => {
                self.name.v6 = libc::sockaddr_in6 {
                    sin6_family: libc::AF_INET6 as _,
                    sin6_port: peer.port().to_be(),
                    sin6_flowinfo: 0,
                    sin6_addr: libc::in6_addr { s6_addr: peer.ip().octets() },
                    sin6_scope_id: peer.scope_id(),
                };
                (size_of::<libc::sockaddr_in6>(), peer.scope_id())
            }
        };
        let control_len = match route.local {
            None => 0,
            Some(IpAddr::V4(ip)) => {
                let info = in_pktinfo { ipi_ifindex: 0, ipi_spec_dst: in_addr(ip), ipi_addr: in_addr(ip) };
                self.put(0, IPPROTO_IP, libc::IP_PKTINFO, info)
            }
            Some(IpAddr::V6(ip)) => {
                let ipi6_addr = libc::in6_addr { s6_addr: ip.octets() };
                self.put(
                    0,
                    IPPROTO_IPV6,
                    libc::IPV6_PKTINFO,
                    in6_pktinfo { ipi6_addr, ipi6_ifindex: scope as _ },
                )
            }
        };
        let control_len =
            segment.map_or(control_len, |size| self.put(control_len, SOL_UDP, libc::UDP_SEGMENT, size));
        self.header(name_len, control_len)
    }

    /// Writes a control message at `offset`, and returns where it ends.
    fn put<T>(&mut self, offset: usize, level: c_int, kind: c_int, value: T) -> usize {
        let room = &mut self.control[offset / size_of::<usize>()..];
        assert!(size_of::<cmsghdr>() + size_of::<T>() <= size_of_val(room));
        let message = room.as_mut_ptr().cast::<cmsghdr>();
        // SAFETY: the room is aligned for a header, and holds that and the value.
        unsafe {
            (*message).cmsg_len = libc::CMSG_LEN(size_of::<T>() as _) as _;
            ((*message).cmsg_level, (*message).cmsg_type) = (level, kind);
            libc::CMSG_DATA(message).cast::<T>().write_unaligned(value);
            offset + libc::CMSG_SPACE(size_of::<T>() as _) as usize
        }
    }

    /// The value of a control message that the kernel has written. `T` must hold only integers.
    fn find<T>(&self, filled: &msghdr, level: c_int, kind: c_int) -> Option<T> {
        let mut header = *filled;
        header.msg_control = self.control.as_ptr().cast_mut().cast();
        // SAFETY: the macros stay within what the kernel has filled, and each length is checked.
        unsafe {
            let mut next = libc::CMSG_FIRSTHDR(&header);
            while let Some(message) = next.as_ref() {
                let is_whole = message.cmsg_len >= libc::CMSG_LEN(size_of::<T>() as _) as _;
                if (message.cmsg_level, message.cmsg_type) == (level, kind) && is_whole {
                    return Some(libc::CMSG_DATA(next).cast::<T>().read_unaligned());
                }
                next = libc::CMSG_NXTHDR(&header, next);
            }
        }
        None
    }

    fn peer(&self) -> Option<SocketAddr> {
        // SAFETY: all of the union is initialised, and both of its forms hold only integers.
        let (v4, v6) = unsafe { (&self.name.v4, &self.name.v6) };
        let port = u16::from_be(v4.sin_port);
        match v4.sin_family.into() {
            libc::AF_INET => Some((Ipv4Addr::from(v4.sin_addr.s_addr.to_ne_bytes()), port).into()),
            libc::AF_INET6 => Some(match Ipv6Addr::from(v6.sin6_addr.s6_addr).to_canonical() {
                IpAddr::V6(ip) => SocketAddrV6::new(ip, port, 0, v6.sin6_scope_id).into(),
                ip => (ip, port).into(),
            }),
            _ => None,
        }
    }

    /// The address to reply from. For an IPv4 broadcast the kernel names one; a multicast group is none.
    fn local(&self, filled: &msghdr) -> Option<IpAddr> {
        if let Some(info) = self.find::<in_pktinfo>(filled, IPPROTO_IP, libc::IP_PKTINFO) {
            return Some(info.ipi_spec_dst.s_addr.to_ne_bytes().into());
        }
        let info = self.find::<in6_pktinfo>(filled, IPPROTO_IPV6, libc::IPV6_PKTINFO)?;
        Some(IpAddr::from(info.ipi6_addr.s6_addr)).filter(|ip| !ip.is_multicast())
    }
}

fn in_addr(ip: Ipv4Addr) -> libc::in_addr {
    libc::in_addr { s_addr: u32::from_ne_bytes(ip.octets()) }
}
