//! Where to listen or connect.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, io};

use socket2::SockAddr;

use crate::options::invalid;
use crate::{Error, Result};

/// The address of a socket. As text it is `host:port`, `[::1]:port` or `unix:PATH`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// An IPv4 or IPv6 address with a port.
    Ip(SocketAddr),
    /// A host name with a port, still to be resolved.
    Name(Box<str>, u16),
    /// A Unix socket. A path that starts with `@` is in the abstract namespace; an empty one is unnamed.
    Unix(Box<Path>),
}

impl Address {
    /// A TCP address from an IP address, in brackets or not, or from a name.
    pub fn tcp(host: &str, port: u16) -> Result<Self> {
        let bare = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host);
        if let Ok(ip) = bare.parse::<IpAddr>() {
            return Ok(Self::Ip((ip, port).into()));
        }
        // The resolver knows the interface in an IPv6 address such as `fe80::1%eth0`.
        let zone = bare.split_once('%').filter(|(ip, _)| ip.parse::<Ipv6Addr>().is_ok()).map(|it| it.1);
        let name = zone.unwrap_or(host);
        if name.is_empty()
            || name.contains(|it: char| it.is_control() || it.is_whitespace() || "/:[]".contains(it))
        {
            return Err(invalid(format!(
                "{host:?} is not a host; give a name, or an address such as 0.0.0.0"
            )));
        }
        Ok(Self::Name(bare.into(), port))
    }

    /// The address of a Unix socket.
    pub fn unix(path: impl Into<PathBuf>) -> Result<Self> {
        let path: PathBuf = path.into();
        let bytes = path.as_os_str().as_bytes();
        if !(1..=107).contains(&bytes.len()) || bytes.contains(&0) {
            return Err(invalid(format!(
                "a Unix socket's path must have 1 to 107 bytes and no NUL, not {path:?}"
            )));
        }
        Ok(Self::Unix(path.into()))
    }

    /// The port, unless this is a Unix socket.
    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Ip(address) => Some(address.port()),
            Self::Name(_, port) => Some(*port),
            Self::Unix(_) => None,
        }
    }

    /// The IP address or name, or a Unix socket's path.
    pub fn host(&self) -> String {
        match self {
            Self::Ip(address) => address.ip().to_string(),
            Self::Name(name, _) => name.to_string(),
            Self::Unix(path) => path.display().to_string(),
        }
    }

    /// The file behind a Unix socket, if it has one.
    pub(crate) fn file(&self) -> Option<&Path> {
        let Self::Unix(path) = self else { return None };
        (!path.as_os_str().as_bytes().starts_with(b"@")).then_some(path)
    }

    pub(crate) fn to_system(&self) -> io::Result<SockAddr> {
        match self {
            Self::Ip(address) => Ok((*address).into()),
            Self::Name(..) => Err(io::ErrorKind::InvalidInput.into()),
            Self::Unix(path) => match path.as_os_str().as_bytes().strip_prefix(b"@") {
                Some(name) => SockAddr::unix(OsStr::from_bytes(&[b"\0", name].concat())),
                None => SockAddr::unix(path),
            },
        }
    }

    pub(crate) fn from_system(address: &SockAddr) -> Self {
        match (address.as_socket(), address.as_abstract_namespace()) {
            // A dual-stack listener shows IPv4 peers in IPv6 form, which nobody would look for.
            (Some(SocketAddr::V6(ip)), _) if ip.ip().to_ipv4_mapped().is_some() => {
                Self::Ip((ip.ip().to_canonical(), ip.port()).into())
            }
            (Some(ip), _) => Self::Ip(ip),
            (None, Some(name)) => Self::Unix(Path::new(OsStr::from_bytes(&[b"@", name].concat())).into()),
            (None, None) => Self::Unix(address.as_pathname().unwrap_or(Path::new("")).into()),
        }
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(path) = text.strip_prefix("unix:") {
            return Self::unix(path);
        }
        let parts = text.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) =
            parts.filter(|(host, _)| !host.contains(':') || host.starts_with('[')).ok_or_else(|| {
                invalid(format!(
                    "{text:?} is not host:port, [IPv6]:port or unix:PATH, with a port from 0 to 65535"
                ))
            })?;
        Self::tcp(host, port)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(address) => address.fmt(f),
            Self::Name(name, port) if name.contains(':') => write!(f, "[{name}]:{port}"),
            Self::Name(name, port) => write!(f, "{name}:{port}"),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

/// What `listen` and `connect` take as an address.
pub trait IntoAddress {
    /// Converts and checks it.
    fn into_address(self) -> Result<Address>;
}

impl IntoAddress for Address {
    fn into_address(self) -> Result<Address> {
        Ok(self)
    }
}

impl IntoAddress for &Address {
    fn into_address(self) -> Result<Address> {
        Ok(self.clone())
    }
}

impl IntoAddress for SocketAddr {
    fn into_address(self) -> Result<Address> {
        Ok(Address::Ip(self))
    }
}

impl IntoAddress for &str {
    fn into_address(self) -> Result<Address> {
        self.parse()
    }
}

impl IntoAddress for (&str, u16) {
    fn into_address(self) -> Result<Address> {
        Address::tcp(self.0, self.1)
    }
}
