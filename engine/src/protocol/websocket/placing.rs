//! How the handlers of the opening handshake set up those that they need, and leave.

use crate::{ContextHandle, Error, ErrorKind, Handler, Place, Result};

pub(super) fn insert_before(place: &ContextHandle, handler: Box<dyn Handler>) -> Result<()> {
    place.channel().pipeline().insert(Place::Before(&name_of(place)?), None, handler).map(drop)
}

/// Unlike a plain replace, this leads the writes that wait at `place` through `successor`.
pub(super) fn give_way(place: &ContextHandle, successor: impl Handler) -> Result<()> {
    insert_before(place, Box::new(successor))?;
    place.channel().pipeline().remove(&name_of(place)?)
}

fn name_of(place: &ContextHandle) -> Result<String> {
    let name = place.channel().pipeline().name_of(place.id());
    name.ok_or_else(|| Error::new(ErrorKind::NotFound, "the WebSocket's handler has been removed"))
}
