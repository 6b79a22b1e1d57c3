//! Servers for tests, and an independent reader of what they send.

use std::sync::{Arc, Mutex};

use ferrule::protocol::http::{Request, Server, ServerOptions};
use ferrule::*;

use crate::support::add;

pub fn get(path: &str) -> Vec<u8> {
    format!("GET {path} HTTP/1.1\r\nHost: h\r\n\r\n").into()
}

pub fn post(headers: &str, body: &str) -> Vec<u8> {
    format!("POST /p HTTP/1.1\r\nHost: h\r\n{headers}\r\n\r\n{body}").into()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

pub fn on_request(
    mut handle: impl FnMut(&mut Context<'_>, &Request) -> Result<()> + Send + 'static,
) -> impl Handler {
    on_message(move |cx, message| Request::of(message).map_or(Ok(()), |request| handle(cx, request)))
}

/// Answers with the method, the path and the body.
pub fn describe() -> impl Handler {
    on_request(|cx, request| {
        let summary = format!("{} {} {}", request.method(), request.path(), text(request.body()));
        request.response(200).via(cx).send(summary.trim_end())
    })
}

pub fn serving(options: ServerOptions, handler: impl Handler) -> TestChannel {
    TestChannel::new(|pipeline| add!(pipeline, Server::new(options)?, handler)).unwrap()
}

/// A server whose messages the test takes.
pub fn bare(options: ServerOptions) -> TestChannel {
    TestChannel::new(|pipeline| add!(pipeline, Server::new(options)?)).unwrap()
}

/// A request that has outlived its callback.
pub struct Kept(Object);

impl std::ops::Deref for Kept {
    type Target = Request;

    fn deref(&self) -> &Request {
        self.0.get().unwrap()
    }
}

impl Kept {
    pub fn of(message: &Message<'_>) -> Self {
        Self(message.object().unwrap().clone())
    }

    /// Answers with the path.
    pub fn answer(self) {
        self.response(200).send(self.path()).unwrap();
    }
}

#[track_caller]
pub fn take(test: &mut TestChannel) -> Kept {
    Kept::of(&test.take_message().expect("a request should have come").as_message())
}

pub fn take_all(test: &mut TestChannel) -> Vec<Kept> {
    std::iter::from_fn(|| test.take_message()).map(|it| Kept::of(&it.as_message())).collect()
}

pub type Shelf = Arc<Mutex<Vec<Kept>>>;

/// What was sent, without the lines that hold the date.
pub fn sent(test: &mut TestChannel) -> String {
    text(&test.take_sent()).split_inclusive('\n').filter(|line| !line.starts_with("Date: ")).collect()
}

/// The status of each response, with its body if that is a success.
pub fn summarize(mut stream: &[u8]) -> Vec<String> {
    let mut all = Vec::new();
    while !stream.is_empty() {
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut response = httparse::Response::new(&mut headers);
        let head = response.parse(stream).unwrap().unwrap();
        let value = |name| response.headers.iter().find(|it| it.name == name).map(|it| text(it.value));
        let mut body = Vec::new();
        stream = &stream[head..];
        if let Some(length) = value("Content-Length") {
            body.extend(stream.split_off(..length.parse().unwrap()).unwrap());
        }
        while value("Transfer-Encoding").is_some() {
            let (line, size) = httparse::parse_chunk_size(stream).unwrap().unwrap();
            body.extend(&stream[line..][..size as usize]);
            stream = stream[line + size as usize..].strip_prefix(b"\r\n").unwrap();
            if size == 0 {
                break;
            }
        }
        all.push(match response.code.unwrap() {
            200 => format!("200 {}", text(&body)),
            other => other.to_string(),
        });
    }
    all
}

pub fn replies(test: &mut TestChannel) -> Vec<String> {
    summarize(&test.take_sent())
}
