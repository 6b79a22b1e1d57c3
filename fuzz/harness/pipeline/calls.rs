//! The calls that a script can make.

use std::time::Duration;

use ferrule::*;

use super::{FILLER, IS_TRACED, MOST_BYTES, World};

impl World {
    /// Makes the script's next call, with the context of the callback that is running, if one is.
    pub(super) fn call(&self, channel: &Channel, cx: Option<&mut Context<'_>>) {
        let place = self.choose(|it| it.below(4));
        let place = self.books.with(|it| it.places.iter().rev().nth(place).cloned());
        let books = &self.books;
        let call = self.choose(|it| it.below(24));
        trace!("  call {call}, at {:?}", place.as_ref().map(ContextHandle::id));
        match call {
            0..6 => self.write(channel, cx, place),
            6..9 => self.add(channel, false),
            9 | 10 => self.remove(channel),
            11 => _ = channel.pause(),
            12 | 13 => _ = channel.resume(),
            14 => _ = channel.flush(),
            15 => _ = channel.fire(&Object::new(self.token.clone())),
            16 => {
                let (world, delay) =
                    (self.clone(), Duration::from_millis(self.choose(|it| it.below(10)) as u64));
                let run = move |cx: &mut Context<'_>| world.act(cx);
                let timer = match place {
                    Some(place) => place.schedule(delay, run),
                    None => channel.schedule(delay, run),
                };
                books.with(|it| it.timers.extend(timer));
            }
            17 => _ = books.with(|it| it.timers.pop()).map(|timer| timer.cancel()),
            18 => match self.choose(|it| it.below(4)) {
                0 => {
                    channel.hold_for("work").into_iter().for_each(|hold| books.with(|it| it.holds.push(hold)))
                }
                1 => {
                    channel.pause_guard().into_iter().for_each(|pause| books.with(|it| it.pauses.push(pause)))
                }
                2 => drop(books.with(|it| it.holds.pop())),
                _ => drop(books.with(|it| it.pauses.pop())),
            },
            19 => place.iter().for_each(|place| _ = place.end_handshake()),
            20 => channel.writable().iter().for_each(|promise| self.follow(channel, promise)),
            21 => self.end(channel),
            _ => {}
        }
    }

    /// What a callback does: a few calls, and sometimes a failure.
    #[track_caller]
    pub(super) fn act(&self, cx: &mut Context<'_>) -> Result<()> {
        trace!(" {:?} at {}", cx.id(), std::panic::Location::caller());
        let channel = cx.channel().clone();
        match self.choose(|it| it.below(32)) {
            0..16 => Ok(()),
            31 => self.fail(),
            count => {
                (0..=count % 3).for_each(|_| self.call(&channel, Some(cx)));
                Ok(())
            }
        }
    }

    pub(super) fn fail(&self) -> Result<()> {
        trace!("  fail");
        self.books.with(|it| (it.is_cut_short, it.may_lose_output) = (true, true));
        match self.choose(|it| it.flag()) {
            // Past the panic hook, which takes any panic for a finding.
            true => std::panic::resume_unwind(Box::new("on purpose")),
            false => Err(Error::handler("on purpose")),
        }
    }

    fn write(&self, channel: &Channel, cx: Option<&mut Context<'_>>, place: Option<ContextHandle>) {
        let (size, way, has_promise) = self.choose(|it| (it.size(), it.below(4), it.flag()));
        let (number, total) =
            self.books.with(|it| (it.writes.len(), it.writes.iter().map(|it| it.0.len()).sum()));
        let mut bytes = format!("<{number:06}>").into_bytes();
        bytes.resize(bytes.len() + size.min(MOST_BYTES.saturating_sub(total)), FILLER);
        let shared = buffer::Buffer::try_copy_from(&bytes).unwrap();
        let result = match (way, cx, place, has_promise) {
            (0, Some(cx), _, false) => cx.write(&bytes).map(|()| None),
            (0, Some(cx), _, true) => cx.write_with_promise(&shared).map(Some),
            (1, _, Some(place), false) => place.write(&shared).map(|()| None),
            (1, _, Some(place), true) => place.write_with_promise(&bytes).map(Some),
            (2, _, _, false) if channel.writable().is_ok() && self.group.contains(channel).unwrap() => {
                self.group.broadcast(&bytes).map(|()| None)
            }
            (.., false) => channel.write(&bytes).map(|()| None),
            (.., true) => channel.write_with_promise(&shared).map(Some),
        };
        trace!("    write {number} of {} bytes, in way {way}: {result:?}", bytes.len());
        if let Ok(promise) = result {
            self.books.with(|it| it.writes.push((bytes, promise.clone())));
            promise.inspect(|promise| self.follow(channel, promise));
        }
    }

    /// Has the promise's callback make a call.
    fn follow(&self, channel: &Channel, promise: &Promise<()>) {
        let (world, channel) = (self.clone(), channel.clone());
        self.endings.watch(promise);
        let act = move |_| (0..world.choose(|it| it.below(2))).for_each(|_| world.call(&channel, None));
        promise.on_done(act).unwrap();
    }

    fn end(&self, channel: &Channel) {
        let way = self.choose(|it| it.below(5));
        trace!("    end in way {way}");
        self.books.with(|it| {
            it.is_cut_short |= way != 0;
            it.may_lose_output |= way >= 2;
        });
        let _ = match way {
            0 => channel.half_close(),
            1 => channel.close(),
            2 => channel.drain(Duration::from_millis(20)).map(|promise| self.endings.watch(&promise)),
            3 => channel.raise(Error::handler("on purpose")),
            _ => channel.abort(),
        };
    }
}
