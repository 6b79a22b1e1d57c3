//! Keeps a handler that is not shareable to one place in one pipeline.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ferrule::{HandlerId, Pipeline};
use pyo3::prelude::*;

struct Claim {
    channel: u64,
    /// Its latest place, once it has been added.
    place: Option<HandlerId>,
    /// More than one while a removal has yet to take effect.
    holders: u32,
}

/// By the handler's address. It is locked only while attached, so a fork never finds it locked.
fn claims(_: Python<'_>) -> MutexGuard<'static, BTreeMap<usize, Claim>> {
    static CLAIMS: Mutex<BTreeMap<usize, Claim>> = Mutex::new(BTreeMap::new());
    CLAIMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns false if the handler is in use. The pipeline that it is just leaving may have it back at once,
/// since edits keep their order; another one could run it while it still hears of its removal.
pub fn claim(handler: &Bound<'_, PyAny>, pipeline: &Pipeline) -> bool {
    let (channel, mut claims) = (pipeline.channel().id(), claims(handler.py()));
    let claim = claims.entry(handler.as_ptr().addr()).or_insert(Claim { channel, place: None, holders: 0 });
    let is_leaving =
        || claim.channel == channel && claim.place.is_some_and(|it| pipeline.name_of(it).is_none());
    let is_free = claim.holders == 0 || is_leaving();
    if is_free {
        (claim.place, claim.holders) = (None, claim.holders + 1);
    }
    is_free
}

pub fn note_place(handler: &Bound<'_, PyAny>, place: HandlerId) {
    claims(handler.py()).entry(handler.as_ptr().addr()).and_modify(|claim| claim.place = Some(place));
}

/// Adds a holder to the claim that the handler has, if it needs one.
pub fn share(handler: &Bound<'_, PyAny>) {
    claims(handler.py()).entry(handler.as_ptr().addr()).and_modify(|claim| claim.holders += 1);
}

pub fn release(handler: &Bound<'_, PyAny>) {
    let (address, mut claims) = (handler.as_ptr().addr(), claims(handler.py()));
    match claims.get_mut(&address) {
        Some(Claim { holders: holders @ 2.., .. }) => *holders -= 1,
        _ => _ = claims.remove(&address),
    }
}
