//! Agrees on permessage-deflate, in `Sec-WebSocket-Extensions`.

use std::num::NonZero;

use super::deflate::{LARGEST_WINDOW, SMALLEST_WINDOW};

const NAME: &str = "permessage-deflate";

/// What was agreed, as this side sees it.
#[derive(Clone, Copy)]
pub(super) struct Agreement {
    /// The window that our messages may use.
    pub(super) window_bits: u8,
    /// Our messages may refer to earlier ones.
    pub(super) keeps_own_context: bool,
    /// The peer's may.
    pub(super) keeps_peer_context: bool,
}

/// No byte of it is ever undefined, which in a register would alarm valgrind.
#[derive(Default)]
struct Parameters {
    server_no_context_takeover: bool,
    client_no_context_takeover: bool,
    server_max_window_bits: Option<NonZero<u8>>,
    client_max_window_bits: Option<NonZero<u8>>,
    /// In an offer it may come without a value.
    has_client_max_window_bits: bool,
}

impl Parameters {
    /// `None` for another extension, and for a parameter that is unknown, repeated or out of range.
    fn parse(extension: &str) -> Option<Self> {
        let mut parts = extension.split(';').map(str::trim);
        parts.next().filter(|name| name.eq_ignore_ascii_case(NAME))?;
        let mut found = Self::default();
        for part in parts {
            let (name, bits) = match part.split_once('=') {
                Some((name, value)) => (name.trim_end(), Some(window_bits(value.trim_start())?)),
                None => (part, None),
            };
            let is_repeated = match (name.to_ascii_lowercase().as_str(), bits) {
                ("server_no_context_takeover", None) => set(&mut found.server_no_context_takeover),
                ("client_no_context_takeover", None) => set(&mut found.client_no_context_takeover),
                ("server_max_window_bits", Some(bits)) => {
                    found.server_max_window_bits.replace(bits).is_some()
                }
                ("client_max_window_bits", bits) => {
                    found.client_max_window_bits = bits;
                    set(&mut found.has_client_max_window_bits)
                }
                _ => return None,
            };
            if is_repeated {
                return None;
            }
        }
        Some(found)
    }
}

fn set(flag: &mut bool) -> bool {
    std::mem::replace(flag, true)
}

fn window_bits(value: &str) -> Option<NonZero<u8>> {
    let digits = value.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(value);
    let bits = digits.parse().ok().filter(|bits| (8..=LARGEST_WINDOW).contains(bits));
    bits.filter(|_| !digits.starts_with(['0', '+'])).and_then(NonZero::new)
}

/// For a server: takes the first offer that it can keep to, and words the answer.
pub(super) fn answer<'a>(
    offers: impl Iterator<Item = &'a str>,
    context_takeover: bool,
) -> Option<(Agreement, String)> {
    let is_usable =
        |it: &Parameters| it.server_max_window_bits.is_none_or(|bits| bits.get() >= SMALLEST_WINDOW);
    let offer = offers.filter_map(Parameters::parse).find(is_usable)?;
    let agreement = Agreement {
        window_bits: offer.server_max_window_bits.map_or(LARGEST_WINDOW, NonZero::get),
        keeps_own_context: context_takeover && !offer.server_no_context_takeover,
        keeps_peer_context: context_takeover && !offer.client_no_context_takeover,
    };
    let mut answer = NAME.to_owned();
    if !agreement.keeps_own_context {
        answer += "; server_no_context_takeover";
    }
    if !agreement.keeps_peer_context {
        answer += "; client_no_context_takeover";
    }
    if let Some(bits) = offer.server_max_window_bits {
        answer += &format!("; server_max_window_bits={bits}");
    }
    Some((agreement, answer))
}

/// For a client. The last offer is for servers that cannot do without their context.
pub(super) fn offer(context_takeover: bool) -> &'static str {
    if context_takeover {
        "permessage-deflate; client_max_window_bits"
    } else {
        "permessage-deflate; client_max_window_bits; client_no_context_takeover; server_no_context_takeover, \
         permessage-deflate; client_max_window_bits"
    }
}

/// For a client: what the server's answer means, unless it is not a valid one.
pub(super) fn accept(answer: &str, context_takeover: bool) -> Option<Agreement> {
    let has_its_value =
        |it: &Parameters| it.has_client_max_window_bits == it.client_max_window_bits.is_some();
    let answer = Parameters::parse(answer).filter(has_its_value)?;
    Some(Agreement {
        window_bits: answer.client_max_window_bits.map_or(LARGEST_WINDOW, NonZero::get),
        keeps_own_context: context_takeover && !answer.client_no_context_takeover,
        keeps_peer_context: !answer.server_no_context_takeover,
    })
}
