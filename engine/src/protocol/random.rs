//! Random bytes from the system. A thread's generator would be the same in every forked worker.

use crate::{Error, ErrorKind, Result};

pub(super) fn bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::new(ErrorKind::Io, format!("cannot get random bytes: {error}")))?;
    Ok(bytes)
}

/// 16 hexadecimal digits.
#[cfg(any(feature = "mqtt", feature = "redis"))]
pub(super) fn id() -> Result<String> {
    bytes().map(|it| format!("{:016x}", u64::from_ne_bytes(it)))
}
