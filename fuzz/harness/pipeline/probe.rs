//! A handler that checks the order of its events, hands everything on, and runs the script meanwhile.

use std::time::Duration;

use ferrule::handlers::{Batching, Outbox};
use ferrule::*;

use super::{IS_TRACED, World};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Stage {
    New,
    Added,
    Open,
    Closed,
    Removed,
}

pub(super) struct Probe {
    world: World,
    interests: Interests,
    /// As a decoder, it cuts frames of this size.
    frame: usize,
    scans: bool,
    has_handshake: bool,
    stage: Stage,
    has_input_closed: bool,
    has_heard_closing: bool,
}

impl Probe {
    pub(super) fn choose(world: &World, name: &str) -> Box<dyn Handler> {
        let (kind, interests, frame) = world.choose(|it| (it.below(16), it.number() as u8, it.size().max(1)));
        world.books.with(|it| it.has_waiting_room |= kind >= 13);
        let interests = Interests::from_bits_truncate(interests) | Interests::LIFECYCLE;
        trace!("    {name} is of kind {kind}, with frames of {frame} and {interests:?}");
        match kind {
            14 => Box::new(Batching::default()),
            15 => Box::new(Outbox::default()),
            _ => Box::new(Self {
                world: world.clone(),
                interests,
                frame,
                scans: kind % 2 == 1,
                has_handshake: kind == 13,
                stage: Stage::New,
                has_input_closed: false,
                has_heard_closing: false,
            }),
        }
    }

    #[track_caller]
    fn enter(&mut self, stage: Stage) {
        assert!(self.stage < stage && (self.stage > Stage::New || stage == Stage::Added), "{:?}", self.stage);
        self.stage = stage;
    }

    #[track_caller]
    fn assert_live(&self) {
        assert!(matches!(self.stage, Stage::Added | Stage::Open), "an event came when {:?}", self.stage);
    }

    #[track_caller]
    fn act(&self, cx: &mut Context<'_>) -> Result<()> {
        self.assert_live();
        self.world.act(cx)
    }
}

impl Handler for Probe {
    fn interests(&self) -> Interests {
        self.interests
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.enter(Stage::Added);
        self.world.books.with(|it| it.places.push(cx.handle()));
        if self.has_handshake {
            self.world.books.with(|it| (it.is_cut_short, it.may_lose_output) = (true, true));
            cx.begin_handshake("a handshake", Duration::from_millis(50));
        }
        self.act(cx)
    }

    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.enter(Stage::Open);
        self.act(cx)
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        assert!(!input.is_empty() && cx.seen() <= input.len());
        if input.len() < self.frame && !cx.is_last_input() {
            cx.need(if self.scans { self.frame } else { 0 });
            return Ok(0);
        }
        // Frames of a few bytes would make a large input slow.
        let frame = &input[..input.len().min(self.frame.max(input.len() / 64))];
        cx.pass(frame);
        self.act(cx).map(|()| frame.len())
    }

    fn scan(&self, input: &[u8], frames: &mut Frames) {
        if self.scans {
            frames.fill(input, |rest| {
                let size = self.frame.max(rest.len() / 64);
                (size <= rest.len()).then_some((0..size, size))
            });
        }
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        assert!(!self.has_input_closed, "a message came after the end of the input");
        let (front, back) = message.split_at(message.size() / 2);
        match self.frame % 4 {
            0 => cx.pass(message.bytes().to_vec()),
            1 if !front.bytes().is_empty() => [front, back].iter().for_each(|half| cx.pass(half)),
            _ => cx.pass(message),
        }
        self.act(cx)
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        self.assert_live();
        if self.world.choose(|it| it.below(64)) == 63 {
            return self.world.fail();
        }
        if self.scans { cx.write(message) } else { cx.write(message.bytes().to_vec()) }
    }

    fn on_error(&mut self, _: &mut Context<'_>, error: &Error) -> Result<()> {
        let takes_it = self.world.choose(|it| it.flag());
        self.world.books.with(|it| it.has_gap |= takes_it);
        if takes_it { Ok(()) } else { Err(error.clone()) }
    }

    fn on_event(&mut self, cx: &mut Context<'_>, event: &Object) -> Result<()> {
        cx.fire(event);
        self.act(cx)
    }

    fn on_read_complete(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.act(cx)
    }

    fn on_writability(&mut self, cx: &mut Context<'_>, _: bool) -> Result<()> {
        self.act(cx)
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.act(cx)
    }

    fn on_input_closed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        assert!(!std::mem::replace(&mut self.has_input_closed, true));
        self.act(cx)
    }

    fn on_closing(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.assert_live();
        assert!(!std::mem::replace(&mut self.has_heard_closing, true));
        Ok(())
    }

    fn on_closed(&mut self, cx: &mut Context<'_>, _: &CloseReason) -> Result<()> {
        self.enter(Stage::Closed);
        self.world.act(cx)
    }

    fn on_removed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.enter(Stage::Removed);
        self.world.act(cx)
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        assert!(
            matches!(self.stage, Stage::New | Stage::Removed),
            "a handler was dropped when {:?}",
            self.stage
        );
    }
}
