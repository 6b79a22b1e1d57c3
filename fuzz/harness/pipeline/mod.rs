//! Any calls on a channel, from outside and from its callbacks, with handlers that change no byte. So however
//! the pipeline is edited, each direction carries what was put into it, in order and without a gap.

/// A script cannot be read, so with `FUZZ_TRACE` set it tells what it does.
macro_rules! trace {
    ($($text:tt)*) => {
        if *IS_TRACED {
            eprintln!($($text)*);
        }
    };
}

mod calls;
mod probe;

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ferrule::*;

use self::probe::Probe;
use super::{Endings, Input, Shared};

const LONGEST_SCRIPT: usize = 600;
const MOST_BYTES: usize = 200_000;
/// A write starts with its number, and goes on with this.
const FILLER: u8 = b'.';

static IS_TRACED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("FUZZ_TRACE").is_some());

/// What the harness knows.
#[derive(Default)]
struct Books {
    /// The choices that are left, for the harness and for the callbacks alike.
    script: VecDeque<u8>,
    names: Vec<String>,
    /// Those that the channel took, in the order of the calls.
    writes: Vec<(Vec<u8>, Option<Promise<()>>)>,
    holds: Vec<Hold>,
    pauses: Vec<PauseGuard>,
    timers: Vec<Timer>,
    places: Vec<ContextHandle>,
    /// A handler has taken the error of one that failed, so a message may be missing.
    has_gap: bool,
    /// Some writes wait in a handler or at a handshake, where those from nearer the head overtake them.
    has_waiting_room: bool,
    /// Something has happened that may end the channel early.
    is_cut_short: bool,
    /// The output may have ended before all that was written had left.
    may_lose_output: bool,
}

#[derive(Clone)]
struct World {
    books: Shared<Books>,
    endings: Endings,
    group: Group,
    /// Every handler, timer and piece of user data has a clone.
    token: Arc<()>,
}

pub fn run(mut input: Input<'_>) {
    let (books, endings, token) = Default::default();
    let world = World { books, endings, group: Group::new(), token };
    let (has_small_marks, allow_half_open) = (input.flag(), input.flag());
    let marks =
        ConnectionOptions { low_water_mark: 8, high_water_mark: 64, pause_mark: 256, ..Default::default() };
    let options =
        ConnectionOptions { allow_half_open, ..if has_small_marks { marks } else { Default::default() } };
    world.books.with(|it| it.script.extend(input.0.iter().take(LONGEST_SCRIPT)));
    let setup = |pipeline: &Pipeline| {
        (0..world.choose(|it| it.below(4))).for_each(|_| world.add(pipeline.channel(), true));
        Ok(())
    };
    let mut test = TestChannel::with_options(options, setup).unwrap();
    let (channel, mut received, mut has_ended) = (test.channel().clone(), Vec::new(), false);
    channel.closed().iter().for_each(|closed| world.endings.watch(closed));
    let _ = world.group.add(&channel);
    let _ = channel.set_data("token", Object::new(world.token.clone()));

    while world.books.with(|it| !it.script.is_empty()) {
        let step = world.choose(|it| it.below(16));
        trace!("step {step}, after {} bytes", received.len());
        match step {
            0..4 if !has_ended && received.len() < MOST_BYTES => {
                let start = received.len();
                received.extend((start..start + world.choose(|it| it.size())).map(|at| (at % 251) as u8));
                test.receive(&received[start..]);
            }
            4 => test.set_send_window(world.choose(|it| it.flag().then(|| it.size()))),
            5 => test.advance(Duration::from_millis(world.choose(|it| it.below(20)) as u64)),
            6 => test.run(),
            7 if world.choose(|it| it.below(4)) == 3 => {
                has_ended = true;
                if world.choose(|it| it.flag()) {
                    world.books.with(|it| (it.is_cut_short, it.may_lose_output) = (true, true));
                    test.reset();
                } else {
                    test.end_input();
                }
            }
            _ => world.call(&channel, None),
        }
    }
    world.wind_up(&mut test);
    world.check(test, &received);
}

impl World {
    /// Makes choices from the script, as from any input.
    fn choose<T>(&self, choose: impl FnOnce(&mut Input<'_>) -> T) -> T {
        self.books.with(|books| {
            let mut input = Input(books.script.make_contiguous());
            let (choice, left) = (choose(&mut input), input.0.len());
            books.script.drain(..books.script.len() - left);
            choice
        })
    }

    fn add(&self, channel: &Channel, at_the_tail: bool) {
        let (position, anchor, name) = match at_the_tail {
            true => (0, String::new(), self.books.with(|it| it.names.len()).to_string()),
            false => self.choose(|it| (it.below(5), it.below(6).to_string(), it.below(6).to_string())),
        };
        let places = [
            Place::Last,
            Place::First,
            Place::Before(&anchor),
            Place::After(&anchor),
            Place::InsteadOf(&anchor),
        ];
        let result = channel.pipeline().insert(places[position], Some(&name), Probe::choose(self, &name));
        trace!("    {name} {:?}: {result:?}", places[position]);
        let mut names = self.books.with(|it| it.names.clone());
        let found = names.iter().position(|it| *it == anchor);
        let index = [Some(names.len()), Some(0), found, found.map(|at| at + 1), found][position];
        if let (4, Some(index)) = (position, index) {
            names.remove(index);
        }
        let index = index.filter(|_| !names.contains(&name));
        index.inspect(|index| names.insert(*index, name));
        self.note_edit(channel, result.map(drop), index.map(|_| names));
    }

    fn remove(&self, channel: &Channel) {
        let (name, mut names) =
            (self.choose(|it| it.below(6)).to_string(), self.books.with(|it| it.names.clone()));
        let found = names.iter().position(|it| *it == name).map(|index| names.remove(index));
        trace!("    remove {name}");
        self.note_edit(channel, channel.pipeline().remove(&name), found.map(|_| names));
    }

    /// `expected` is `None` for an edit that has to be refused.
    fn note_edit(&self, channel: &Channel, result: Result<()>, expected: Option<Vec<String>>) {
        if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Closed) {
            assert_eq!(result.is_ok(), expected.is_some(), "{result:?}");
            let names = channel.pipeline().names().unwrap();
            self.books.with(|it| {
                it.names = expected.unwrap_or_else(|| it.names.clone());
                assert_eq!(names, it.names);
            });
        }
    }

    /// Lifts all that holds the channel up, and has it end in good order.
    fn wind_up(&self, test: &mut TestChannel) {
        trace!("winding up");
        test.run();
        let (holds, pauses, places) =
            self.books.with(|it| (it.holds.split_off(0), it.pauses.split_off(0), it.places.split_off(0)));
        drop((holds, pauses));
        places.iter().for_each(|place| _ = place.end_handshake());
        let _ = test.channel().resume();
        test.set_send_window(None);
        test.end_input();
        let _ = test.channel().close();
        test.advance(Duration::from_millis(100));
        assert!(test.close_reason().is_some(), "the channel is stuck");
    }

    fn check(self, mut test: TestChannel, received: &[u8]) {
        let messages = std::iter::from_fn(|| test.take_message());
        let delivered = messages.map(|it| it.as_message().bytes().to_vec()).collect::<Vec<_>>().concat();
        let (sent, books) = (test.take_sent(), self.books.take());
        trace!("{:?}: {} bytes delivered, {} sent", test.close_reason(), delivered.len(), sent.len());
        drop(test);
        self.endings.assert_each_came_once();
        assert!(self.group.is_empty().unwrap());
        assert_eq!(Arc::strong_count(&self.token), 1, "something has outlived the channel");

        assert!(books.has_gap || received.starts_with(&delivered), "the input was changed");
        assert!(books.has_gap || books.is_cut_short || delivered == received, "input was lost");
        let mut writes = books.writes;
        let place_of = |bytes: &[u8]| super::find(&sent, &bytes[..bytes.len().min(8)]);
        for (bytes, promise) in &writes {
            match promise.as_ref().map(|it| it.result().unwrap()) {
                Some(Ok(())) => assert!(place_of(bytes).is_some_and(|at| sent[at..].starts_with(bytes))),
                Some(Err(error)) if !error.partly_sent() => assert_eq!(place_of(bytes), None, "{error}"),
                _ => {}
            }
        }
        if books.has_gap || books.has_waiting_room {
            writes.retain(|(bytes, _)| place_of(bytes).is_some() || !books.has_gap && !books.may_lose_output);
            writes.sort_by_cached_key(|(bytes, _)| place_of(bytes));
        }
        let written: Vec<_> = writes.into_iter().flat_map(|it| it.0).collect();
        // A write that is cut off within its number cannot be recognised.
        let known =
            if books.has_gap || books.has_waiting_room { sent.len().saturating_sub(7) } else { sent.len() };
        assert!(written.starts_with(&sent[..known]), "the output was changed");
        assert!(books.may_lose_output || sent == written, "output was lost");
    }
}
