//! The first line of a request or a response.

use std::ops::Range;

use memchr::memchr;
use percent_encoding::percent_decode;

use super::Fault;
use super::syntax::{HOST, PLAIN_PATH, TARGET, TOKEN, classes_of, is_all, number, span};

/// Offsets in `GET /path?query HTTP/1.1`.
#[derive(Clone, Copy, Default)]
pub(super) struct RequestLine {
    pub(super) method_end: usize,
    target_end: usize,
    pub(super) is_http_1_0: bool,
    /// The target is a path that can be used as it is.
    pub(super) is_plain: bool,
}

impl RequestLine {
    #[inline(always)]
    pub(super) fn parse(line: &[u8]) -> Result<Self, Fault> {
        const MALFORMED: Fault = Fault::malformed("the first line is not a method, a target and a version");
        let Some((front, [b' ', version @ ..])) = line.split_last_chunk::<9>() else { return Err(MALFORMED) };
        let method_end = span(TOKEN, front);
        let ([_, ..], [b' ', target @ ..]) = front.split_at(method_end) else { return Err(MALFORMED) };
        let classes = classes_of(target);
        if target.is_empty() || classes & TARGET == 0 {
            return Err(MALFORMED);
        }
        let is_plain = classes & PLAIN_PATH != 0 && target[0] == b'/' && target.get(1) != Some(&b'/');
        Ok(Self { method_end, target_end: front.len(), is_http_1_0: is_http_1_0(version)?, is_plain })
    }

    #[inline]
    pub(super) fn target(&self) -> Range<usize> {
        self.method_end + 1..self.target_end
    }
}

#[inline(always)]
fn is_http_1_0(version: &[u8; 8]) -> Result<bool, Fault> {
    match version {
        _ if version == b"HTTP/1.1" => Ok(false),
        [b'H', b'T', b'T', b'P', b'/', major @ b'0'..=b'9', b'.', minor @ b'0'..=b'9'] => match major {
            b'1' => Ok(*minor == b'0'),
            _ => Err(Fault::new(505, "only HTTP/1.0 and HTTP/1.1 are supported")),
        },
        _ => Err(Fault::malformed("the first line has no HTTP version")),
    }
}

/// The parts of `/path?query`, or of `http://authority/path?query` as it is sent to proxies.
pub(super) struct Target<'a> {
    pub(super) authority: Option<&'a [u8]>,
    path: &'a [u8],
    pub(super) query: &'a [u8],
}

impl<'a> Target<'a> {
    pub(super) fn split(target: &'a [u8]) -> Self {
        let (front, query) = match memchr(b'?', target) {
            Some(mark) => (&target[..mark], &target[mark + 1..]),
            None => (target, &[][..]),
        };
        let after = |scheme: &[u8]| {
            front.split_at_checked(scheme.len()).filter(|it| it.0.eq_ignore_ascii_case(scheme)).map(|it| it.1)
        };
        let Some(rest) = after(b"http://").or_else(|| after(b"https://")) else {
            return Self { authority: None, path: front, query };
        };
        let (authority, path) = rest.split_at(memchr(b'/', rest).unwrap_or(rest.len()));
        Self { authority: Some(authority), path: if path.is_empty() { b"/" } else { path }, query }
    }

    /// Puts the decoded path into the empty `path`. Without its one leading slash it is safe to join to a
    /// directory: clients resolve `..` themselves, so one that arrives is refused.
    pub(super) fn decode_path(&self, method: &[u8], path: &mut String) -> Result<(), Fault> {
        let is_path = self.path.starts_with(b"/") || self.path == b"*" && method == b"OPTIONS";
        if !is_path || self.authority.is_some_and(|it| it.is_empty() || !is_all(HOST, it)) {
            return Err(Fault::malformed("the target is not a path or an HTTP URL"));
        }
        path.push_str(&percent_decode(self.path).decode_utf8_lossy());
        path.drain(..(path.len() - path.trim_start_matches('/').len()).saturating_sub(1));
        if path.contains('\0') || path.split('/').any(|segment| segment == "..") {
            return Err(Fault::malformed("the path has a NUL or a .. segment"));
        }
        Ok(())
    }
}

/// The parts of `HTTP/1.1 200 OK`.
#[derive(Clone)]
pub(super) struct StatusLine {
    pub(super) status: u16,
    pub(super) reason: Range<usize>,
    pub(super) is_http_1_0: bool,
}

impl StatusLine {
    pub(super) fn parse(line: &[u8]) -> Result<Self, Fault> {
        const MALFORMED: Fault = Fault::malformed("the first line is not a version and a status");
        let Some((version, [b' ', rest @ ..])) = line.split_first_chunk() else { return Err(MALFORMED) };
        let Some((digits, [] | [b' ', ..])) = rest.split_first_chunk::<3>() else { return Err(MALFORMED) };
        let status = number(digits, 10).filter(|status| *status >= 100).ok_or(MALFORMED)? as u16;
        let reason = line.len().min("HTTP/1.1 200 ".len())..line.len();
        Ok(Self { status, reason, is_http_1_0: is_http_1_0(version)? })
    }
}
