//! Edits a channel's handlers, from any thread.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::Channel;
use super::mail::Call;
use super::shared::Phase;
use crate::options::invalid;
use crate::pipeline::{Edit, Handler, HandlerId, Slot, Stage};
use crate::{Error, ErrorKind, Result, catch_panic};

/// Messages and writes travel as nested calls, so a pipeline's length is a depth of the loop's stack.
const MOST_HANDLERS: usize = 128;

/// Where a handler goes. The head is next to the socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place<'a> {
    /// At the head.
    First,
    /// At the tail.
    Last,
    /// On the head's side of the named handler.
    Before(&'a str),
    /// On the tail's side of the named handler.
    After(&'a str),
    /// In the named handler's place, which removes that one.
    InsteadOf(&'a str),
}

/// A channel's handlers, by name. Printing it shows their order.
///
/// An edit is checked at the call and takes effect before the next message, in order with writes.
/// A decoder put in another's place, or ahead of it, takes over the bytes that it had not decoded.
#[derive(Clone, Debug)]
pub struct Pipeline(pub(super) Channel);

impl Pipeline {
    /// Adds a handler at the tail, under its own [name](Handler::name).
    pub fn add(&self, handler: impl Handler) -> Result<HandlerId> {
        self.insert(Place::Last, None, Box::new(handler))
    }

    /// Adds a handler at the tail, under a name that must be free.
    pub fn add_named(&self, name: &str, handler: impl Handler) -> Result<HandlerId> {
        self.insert(Place::Last, Some(name), Box::new(handler))
    }

    /// Puts a handler in the named one's place, under the same name. What the old one has passed on
    /// does not go through the new one.
    pub fn replace(&self, name: &str, handler: impl Handler) -> Result<HandlerId> {
        self.insert(Place::InsteadOf(name), Some(name), Box::new(handler))
    }

    /// Adds a handler anywhere. Without a name it gets its own, numbered if that is taken.
    pub fn insert(
        &self,
        place: Place<'_>,
        name: Option<&str>,
        handler: Box<dyn Handler>,
    ) -> Result<HandlerId> {
        let (own_name, interests) = (handler.name(), handler.interests());
        let mut locked = self.0.lock_before(Phase::Closed)?;
        let state = &mut *locked.state;
        let mut layout = (*state.layout).clone();
        let (index, slot) = match place {
            Place::First => (0, Slot::First),
            Place::Last => (layout.0.len(), Slot::Last),
            Place::Before(other) => layout.position(other).map(|at| (at, Slot::Before(layout.0[at].0)))?,
            Place::After(other) => layout.position(other).map(|at| (at + 1, Slot::After(layout.0[at].0)))?,
            Place::InsteadOf(other) => {
                layout.position(other).map(|at| (at, Slot::InsteadOf(layout.0.remove(at).0)))?
            }
        };
        if layout.0.len() == MOST_HANDLERS {
            let text = format!("a pipeline can have {MOST_HANDLERS} handlers, and {own_name} is one more");
            return Err(Error::new(ErrorKind::Capacity, text));
        }
        let name = match name {
            Some(name) if name.is_empty() || layout.has_name(name) => {
                return Err(invalid(format!(
                    "a handler cannot be named {name:?}; the pipeline is {}",
                    state.layout
                )));
            }
            Some(name) => Cow::Owned(name.to_owned()),
            None => layout.free_name(own_name),
        };
        let id = HandlerId(state.last_handler + 1);
        if id == HandlerId::TAIL {
            return Err(Error::new(ErrorKind::Capacity, "this pipeline has used up its handler ids"));
        }
        layout.0.insert(index, (id, name));
        (state.layout, state.last_handler) = (Arc::new(layout), id.0);
        locked.post(Call::Edit(Box::new(Edit::Add(slot, Stage::new(id, interests, handler)))));
        Ok(id)
    }

    /// Removes the named handler. A decoder's undecoded bytes go on to the next handler.
    pub fn remove(&self, name: &str) -> Result<()> {
        let mut locked = self.0.lock_before(Phase::Closed)?;
        let index = locked.state.layout.position(name)?;
        let (id, _) = Arc::make_mut(&mut locked.state.layout).0.remove(index);
        locked.post(Call::Edit(Box::new(Edit::Remove(id))));
        Ok(())
    }

    /// Has the handlers after `handler` hear `open`, before the next message. This is for those that were
    /// added to a channel that was open already, as after a switch of protocols.
    pub fn open_behind(&self, handler: HandlerId) -> Result<()> {
        let locked = self.0.lock_before(Phase::Closed)?;
        locked.check_place(handler)?;
        locked.post(Call::OpenBehind(handler));
        Ok(())
    }

    /// The handlers' names from head to tail, counting every edit made so far.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.0.lock()?.state.layout.0.iter().map(|(_, name)| name.to_string()).collect())
    }

    /// The name of a handler, unless it has been removed.
    pub fn name_of(&self, id: HandlerId) -> Option<String> {
        self.0.lock().ok()?.state.layout.name_of(id).map(str::to_owned)
    }

    /// The channel that this pipeline belongs to.
    pub fn channel(&self) -> &Channel {
        &self.0
    }
}

impl Channel {
    /// Runs the user's set-up. Its handlers are all in place when the channel opens.
    pub(crate) fn set_up(&self, setup: impl FnOnce(&Pipeline) -> Result<()>) -> Result<()> {
        catch_panic(|| setup(&self.pipeline()))?;
        if let Some(mail) = &mut self.lock()?.state.mail {
            mail.end_setup();
        }
        Ok(())
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.lock().map(|locked| locked.state.layout.clone()) {
            Ok(layout) => layout.fmt(f),
            Err(error) => error.fmt(f),
        }
    }
}
