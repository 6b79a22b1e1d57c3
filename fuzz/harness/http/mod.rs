//! HTTP in both roles: the same result at any split, and the same messages that httparse finds.

mod client;
mod server;

use ferrule::protocol::http::Headers;

use super::{Input, shown};

/// A request or a response.
#[derive(Clone, Debug, Default, PartialEq)]
struct Parsed {
    /// The method and the target, or the status.
    start: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    is_whole: bool,
}

pub fn run(mut input: Input<'_>) {
    if input.flag() { client::run(input) } else { server::run(input) }
}

impl Parsed {
    fn ours(start: String, headers: Headers<'_>, body: &[u8]) -> Self {
        for (name, value) in headers.iter().take(8) {
            assert!(headers.get_all(&name.to_uppercase()).any(|it| it == value));
            assert!(!value.iter().any(|it| it.is_ascii_control() && *it != b'\t'));
        }
        let headers = headers.iter().map(|(name, value)| (name.into(), shown(value))).collect();
        Self { start, headers, body: body.into(), is_whole: false }
    }

    fn theirs(start: String, headers: &[httparse::Header<'_>]) -> Self {
        let headers = headers.iter().map(|it| (it.name.into(), shown(it.value))).collect();
        Self { start, headers, body: Vec::new(), is_whole: true }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| &*it.1)
    }

    /// Takes the body that the headers announce, or else `otherwise` bytes. `None` if httparse refuses it.
    fn with_body(mut self, rest: &mut &[u8], otherwise: usize) -> Option<Self> {
        let mut take =
            |rest: &mut &[u8], size| self.body.extend(rest.split_off(..size).expect("a short body"));
        let has = |name| self.headers.iter().find(|it| it.0.eq_ignore_ascii_case(name));
        if has("transfer-encoding").is_none() {
            take(rest, has("content-length").map_or(otherwise, |it| it.1.parse().unwrap()));
            return Some(self);
        }
        loop {
            let (line, size) = httparse::parse_chunk_size(rest).ok()?.unwrap();
            *rest = &rest[line..];
            if size == 0 {
                let mut trailers = vec![httparse::EMPTY_HEADER; rest.len() / 3 + 1];
                *rest = &rest[httparse::parse_headers(rest, &mut trailers).ok()?.unwrap().0..];
                return Some(self);
            }
            take(rest, size as usize);
            *rest = rest.strip_prefix(b"\r\n").expect("a chunk without its end");
        }
    }

    /// The next response that is not interim, as httparse reads it.
    fn response(rest: &mut &[u8], is_to_head: bool) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 1000];
        let mut response = httparse::Response::new(&mut headers);
        *rest = &rest[response.parse(rest).ok()?.unwrap()..];
        let status = response.code?;
        let parsed = Self::theirs(status.to_string(), response.headers);
        match status {
            100 | 102..200 => Self::response(rest, is_to_head),
            _ if is_to_head || matches!(status, 101 | 204 | 304) => Some(parsed),
            _ => parsed.with_body(rest, rest.len()),
        }
    }
}
