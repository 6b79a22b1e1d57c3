//! Connection options on their way to the kernel, and back.

use std::io;

use socket2::{Socket, TcpKeepalive, Type};

use crate::sys::socket::is_unix;
use crate::{Channel, ConnectionOptions, Error, Result};

impl Channel {
    /// The channel's options. Once it is connected, those of the socket are what the kernel really applied.
    pub fn options(&self) -> Result<ConnectionOptions> {
        let asked = &self.settings().options;
        self.inspect_socket(|lent| {
            lent.map_or_else(|| Ok(asked.clone()), |it| it.inspect(|it| read_back(it, asked)))
        })?
        .map_err(|error| Error::io("read the socket's options", &error))
    }
}

pub(super) fn apply(socket: &Socket, options: &ConnectionOptions, is_tcp: bool) -> io::Result<()> {
    if let Some(size) = options.send_buffer_size {
        socket.set_send_buffer_size(size)?;
    }
    if let Some(size) = options.receive_buffer_size {
        socket.set_recv_buffer_size(size)?;
    }
    if is_tcp {
        socket.set_tcp_nodelay(options.no_delay)?;
        options.notsent_lowat.map_or(Ok(()), |size| socket.set_tcp_notsent_lowat(size as u32))?;
        options.user_timeout.map_or(Ok(()), |time| socket.set_tcp_user_timeout(Some(time)))?;
    }
    if is_tcp && options.keepalive {
        let times =
            TcpKeepalive::new().with_time(options.keepalive_idle).with_interval(options.keepalive_interval);
        socket.set_tcp_keepalive(&times.with_retries(options.keepalive_probes as u32))?;
    }
    Ok(())
}

pub(super) fn read_back(socket: &Socket, asked: &ConnectionOptions) -> io::Result<ConnectionOptions> {
    let mut applied = ConnectionOptions {
        send_buffer_size: Some(socket.send_buffer_size()?),
        receive_buffer_size: Some(socket.recv_buffer_size()?),
        keepalive: socket.keepalive()?,
        no_delay: false,
        notsent_lowat: None,
        user_timeout: None,
        ..asked.clone()
    };
    if !is_unix(socket) && socket.r#type()? == Type::STREAM {
        applied.no_delay = socket.tcp_nodelay()?;
        applied.notsent_lowat = Some(socket.tcp_notsent_lowat()? as usize).filter(|size| *size > 0);
        applied.user_timeout = socket.tcp_user_timeout()?;
        applied.keepalive_idle = socket.tcp_keepalive_time()?;
        applied.keepalive_interval = socket.tcp_keepalive_interval()?;
        applied.keepalive_probes = socket.tcp_keepalive_retries()? as usize;
    }
    Ok(applied)
}
