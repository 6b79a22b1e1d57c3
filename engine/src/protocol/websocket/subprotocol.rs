//! The application's protocol on top of a WebSocket.

use std::sync::Arc;

use crate::options::invalid;
use crate::protocol::http::is_token;
use crate::{Channel, Result};

struct Agreed(Box<str>);

/// The subprotocol that the two sides have agreed, if any. Known from `open` on.
pub fn subprotocol(channel: &Channel) -> Option<String> {
    channel.extension::<Agreed>().map(|agreed| agreed.0.to_string())
}

pub(super) fn publish(channel: &Channel, name: &str) {
    channel.set_extension(Arc::new(Agreed(name.into())));
}

pub(super) fn list(names: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<String>> {
    let check = |(index, name): (usize, &str)| match is_token(name.as_bytes()) {
        true => Ok(name.to_owned()),
        // Not quoted, since browsers send tokens this way.
        false => Err(invalid(format!("subprotocol {index} is empty, or has a space or separator in it"))),
    };
    names.into_iter().enumerate().map(|(index, name)| check((index, name.as_ref()))).collect()
}
