//! Files as people save them load; damaged ones load or are refused, and no refusal quotes the key.

use ferrule::protocol::tls::*;
use ferrule::*;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::super::Input;
use super::{CA, CERTIFICATE, KEY};

pub(super) fn run(mut input: Input<'_>) {
    let is_der = input.flag();
    let mut parts = [CERTIFICATE, KEY, CA];
    parts.rotate_left(input.below(3));
    let text = parts.concat().replace('\n', input.pick(&["\n", "\r\n", " ", "", "\\n", "\n\t  "]));
    let mut file = match input.flag() {
        _ if is_der => CertificateDer::from_pem_slice(CERTIFICATE.as_bytes()).unwrap().to_vec(),
        true => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        false => text.into_bytes(),
    };
    let is_damaged = !input.is_empty();
    while !input.is_empty() {
        let at = (input.number() << 8 | input.number()) % (file.len() + 1);
        let (removed, added) = (input.number(), input.field());
        file.splice(at..file.len().min(at + removed), added.iter().copied());
    }

    // Never through `From`, which may take its text for a path.
    let file = Pem::bytes(file);
    let certificate = if is_der {
        Certificate::new(file.clone(), Pem::bytes(KEY))
    } else {
        Certificate::bundle(file.clone())
    };
    let server = TlsServer::new(TlsServerOptions { certificates: vec![certificate], ..Default::default() });
    let client = TlsClient::new(TlsClientOptions { ca: Some(file), ..Default::default() });
    for error in [server.as_ref().err(), client.as_ref().err()].into_iter().flatten() {
        assert!(is_damaged && error.kind() == ErrorKind::Tls, "{error:?}");
        assert!(!error.message().contains(&KEY.lines().nth(2).unwrap()[..16]), "{error}");
    }
    if let (Ok(server), true) = (server, is_der) {
        let described = present(&server);
        assert!(is_damaged || described.unwrap().contains("DNS:localhost"));
    }
}

/// What a client that takes any certificate is told about the server's.
fn present(server: &TlsServer) -> Option<String> {
    let client = TlsClient::new(TlsClientOptions { verify: false, ..Default::default() }).unwrap();
    let [mut client, mut server] = [client.handler_for("localhost").unwrap(), server.handler()]
        .map(|tls| TestChannel::new(|pipeline| pipeline.add(tls).map(drop)).unwrap());
    server.receive(&client.take_sent());
    client.receive(&server.take_sent());
    let info = TlsInfo::of(client.channel())?;
    Some(format!("{:?} {:?} {:?}", info.peer_subject(), info.peer_common_name(), info.peer_names()))
}
