//! Drives rustls through its unbuffered API, with which an idle connection owns no buffer.

use std::sync::Arc;

use rustls::client::UnbufferedClientConnection;
use rustls::pki_types::ServerName;
use rustls::server::UnbufferedServerConnection;
use rustls::unbuffered::{ConnectionState, EncodeError, EncodeTlsData, UnbufferedStatus};
use rustls::{ClientConfig, CommonState, ServerConfig};

use super::errors::{explain, refusal};
use crate::Result;

/// The most plaintext that one record holds.
pub(super) const RECORD_SIZE: usize = 16 * 1024;

/// More than a record adds to its plaintext, and than a key update or an alert that goes with it.
const RECORD_OVERHEAD: usize = 128;

pub(super) enum Role {
    Server(Arc<ServerConfig>),
    Client(Arc<ClientConfig>, Option<ServerName<'static>>),
}

pub(super) enum Session {
    Server(Box<UnbufferedServerConnection>),
    Client(Box<UnbufferedClientConnection>),
}

macro_rules! either {
    ($session:expr, $connection:ident => $body:expr) => {
        match $session {
            Session::Server($connection) => $body,
            Session::Client($connection) => $body,
        }
    };
}

#[derive(PartialEq)]
pub(super) enum Progress {
    Going,
    NeedsInput,
    PeerClosed,
}

impl Session {
    pub(super) fn server(config: Arc<ServerConfig>) -> Result<Self> {
        Ok(Self::Server(UnbufferedServerConnection::new(config).map_err(refusal)?.into()))
    }

    pub(super) fn client(config: Arc<ClientConfig>, name: ServerName<'static>) -> Result<Self> {
        Ok(Self::Client(UnbufferedClientConnection::new(config, name).map_err(refusal)?.into()))
    }

    pub(super) fn state(&self) -> &CommonState {
        either!(self, connection => connection)
    }

    /// Works through `records`, and leaves there those that hold an unfinished handshake message.
    /// What has to be sent, an alert after a failure too, is added to `reply`.
    pub(super) fn receive(
        &mut self,
        records: &mut Vec<u8>,
        reply: &mut Vec<u8>,
        mut take_plaintext: impl FnMut(&[u8]),
    ) -> Result<Progress> {
        loop {
            let (used, progress) =
                either!(self, it => act(it.process_tls_records(records), reply, &mut take_plaintext));
            records.drain(..used);
            match progress {
                Ok(Progress::Going) => {}
                Ok(progress) => return Ok(progress),
                Err(error) => {
                    while self.state().wants_write()
                        && either!(self, it => act(it.process_tls_records(records), reply, &mut |_| {}))
                            .1
                            .is_ok()
                    {}
                    return Err(explain(
                        &error,
                        if matches!(self, Self::Server(_)) { "client" } else { "server" },
                    ));
                }
            }
        }
    }

    /// Encrypts `plaintext`, or with `None` close_notify, into the start of `room`, which it may grow.
    /// `records` is what [`receive`](Self::receive) left.
    pub(super) fn seal<'a>(
        &mut self,
        records: &mut [u8],
        plaintext: Option<&[u8]>,
        room: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        let size = plaintext.map_or(0, <[u8]>::len);
        let needed = size + (size / RECORD_SIZE + 2) * RECORD_OVERHEAD;
        if room.len() < needed {
            room.resize(needed, 0);
        }
        let sealed = either!(self, it => match (it.process_tls_records(records).state, plaintext) {
            (Ok(ConnectionState::WriteTraffic(mut writer)), Some(bytes)) => writer.encrypt(bytes, room),
            (Ok(ConnectionState::WriteTraffic(mut writer)), None) => writer.queue_close_notify(room),
            _ => return Err(refusal("TLS has ended, so nothing more can be written")),
        });
        Ok(&room[..sealed.map_err(|error| refusal(format_args!("cannot encrypt: {error}")))?])
    }
}

/// Does what rustls asks for next. Returns how many bytes of the records it has finished with.
fn act<Side>(
    status: UnbufferedStatus<'_, '_, Side>,
    reply: &mut Vec<u8>,
    take_plaintext: &mut impl FnMut(&[u8]),
) -> (usize, Result<Progress, rustls::Error>) {
    let mut used = status.discard;
    let progress = status.state.and_then(|state| {
        match state {
            ConnectionState::ReadTraffic(mut reader) => {
                while let Some(record) = reader.next_record().transpose()? {
                    used += record.discard;
                    take_plaintext(record.payload);
                }
            }
            ConnectionState::EncodeTlsData(encoder) => append(encoder, reply)?,
            ConnectionState::TransmitTlsData(transmission) => transmission.done(),
            ConnectionState::PeerClosed | ConnectionState::Closed => return Ok(Progress::PeerClosed),
            _ => return Ok(Progress::NeedsInput),
        }
        Ok(Progress::Going)
    });
    (used, progress)
}

fn append<Side>(mut encoder: EncodeTlsData<'_, Side>, reply: &mut Vec<u8>) -> Result<(), rustls::Error> {
    let start = reply.len();
    if let Err(EncodeError::InsufficientSize(lack)) = encoder.encode(&mut []) {
        reply.resize(start + lack.required_size, 0);
        encoder.encode(&mut reply[start..]).map_err(|_| rustls::Error::EncryptError)?;
    }
    Ok(())
}
