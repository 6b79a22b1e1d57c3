//! Runs a C handler's callbacks as a stage of a pipeline.

use std::borrow::Cow;

use ferrule::{CloseReason, Context, Error, Handler, Interests, Message, Object, Result};

use crate::ctx::ferrule_ctx;
use crate::error::ferrule_error;
use crate::handler_table::Table;
use crate::user_data::UserData;

pub(crate) struct CHandler {
    pub(crate) table: &'static Table,
    pub(crate) state: UserData,
}

// Every connection pays for one of these, and 24 bytes still fit the allocator's smallest block.
const _: () = assert!(size_of::<CHandler>() <= 24);

/// Calls one callback. The handler's interests keep away the events whose default is not to do nothing.
macro_rules! call {
    ($handler:ident . $callback:ident($cx:ident $(, $argument:expr)*)) => {
        match $handler.table.callbacks.$callback {
            Some(callback) => {
                ferrule_ctx::lend($cx, |ctx| callback(ctx, $($argument,)* $handler.state.pointer()))
            }
            None => Ok(Default::default()),
        }
    };
}

macro_rules! plain_events {
    ($($callback:ident),*) => {$(
        fn $callback(&mut self, cx: &mut Context<'_>) -> Result<()> {
            call!(self.$callback(cx))
        }
    )*};
}

impl Handler for CHandler {
    fn name(&self) -> Cow<'static, str> {
        Cow::Borrowed(&self.table.name)
    }

    fn interests(&self) -> Interests {
        self.table.interests
    }

    plain_events!(
        on_added,
        on_open,
        on_read_complete,
        on_input_closed,
        on_flush,
        on_closing,
        on_removed,
        on_draining
    );

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        call!(self.decode(cx, input.into()))
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        call!(self.on_message(cx, message))
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.watched(|cx| call!(self.on_write(cx, message)))
    }

    fn on_writability(&mut self, cx: &mut Context<'_>, writable: bool) -> Result<()> {
        call!(self.on_writability(cx, writable))
    }

    fn on_event(&mut self, cx: &mut Context<'_>, event: &Object) -> Result<()> {
        call!(self.on_event(cx, &event.into()))
    }

    fn on_error(&mut self, cx: &mut Context<'_>, error: &Error) -> Result<()> {
        call!(self.on_error(cx, &error.into()))
    }

    fn on_closed(&mut self, cx: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        call!(self.on_closed(cx, Some(reason).into(), reason.error().map(ferrule_error::from).as_ref()))
    }
}
