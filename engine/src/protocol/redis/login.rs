//! The first command on a connection, and what its refusal means.

use super::resp::put_command;
use super::url::Credentials;

pub(super) fn hello(credentials: Option<&Credentials>) -> Vec<u8> {
    let mut command = Vec::new();
    match credentials {
        Some(it) => put_command(&mut command, &[b"HELLO", b"3", b"AUTH", &it.user, &it.password]),
        None => put_command(&mut command, &[b"HELLO", b"3"]),
    }
    command
}

/// What the server has done. Its own words may quote the command, and so the password.
pub(super) fn explain(refusal: &[u8], credentials: Option<&Credentials>) -> String {
    let starts = |start: &str| refusal.starts_with(start.as_bytes());
    // A quote may be cut short.
    let quotes = |it: &Credentials| memchr::memmem::find(refusal, &it.password[..it.password.len().min(3)]);
    if starts("WRONGPASS") {
        "refused the user name or the password (WRONGPASS)".into()
    } else if starts("NOAUTH") {
        "needs a password, and the URL has none (NOAUTH)".into()
    } else if starts("NOPROTO") || starts("ERR unknown command") {
        "does not speak RESP3; groups need Redis 6 or later, or Valkey".into()
    } else if credentials.and_then(quotes).is_some() {
        "refused the login".into()
    } else {
        format!("refused the login: {}", String::from_utf8_lossy(refusal))
    }
}
