//! Contexts for callbacks that run outside their pipeline, such as on a worker.

use std::cell::Cell;
use std::collections::vec_deque::Drain;

use super::context::{Passed, Phase};
use super::port::{Host, Port, Signals, Wire};
use super::{Context, HandlerId, Item};
use crate::{Result, catch_panic};

/// The scratch state of such callbacks.
#[derive(Default)]
pub(crate) struct Away {
    port: Port,
    signals: Signals,
}

impl Away {
    /// For a thread that needs one now and then.
    pub(crate) fn lend<R>(code: impl FnOnce(&mut Self) -> R) -> R {
        thread_local! {
            static SPARE: Cell<Option<Box<Away>>> = const { Cell::new(None) };
        }
        let mut away = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let result = code(&mut away);
        let _ = SPARE.try_with(|spare| spare.set(Some(away)));
        result
    }

    /// Runs `callback` with a context that leaves every write to `host`. Returns what it has passed on.
    #[inline]
    pub(crate) fn call<'a>(
        &'a mut self,
        host: &mut dyn Host,
        id: HandlerId,
        callback: impl FnOnce(&mut Context<'_>) -> Result<()>,
    ) -> Result<Drain<'a, Item>> {
        let port = &mut self.port;
        port.guarded = true;
        let mut cx = Context::new(&mut [], Wire { port, host, signals: &self.signals }, id, Phase::Inbound);
        // Nothing can go on as a view of the input.
        cx.passed = Passed::ITEMS;
        let mut result = catch_panic(|| callback(&mut cx));
        if let Some((_, error)) = port.write_failure.take() {
            port.held_back.clear();
            port.diverts = false;
            result = result.and(Err(error));
        }
        if result.is_err() {
            port.drop_passed();
        }
        result.map(|()| port.passed.drain(..))
    }
}
