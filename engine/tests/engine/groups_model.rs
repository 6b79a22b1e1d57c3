//! The order of broadcasts with every other call, across threads and loops. The seed is fixed.

use std::sync::Mutex;
use std::thread;

use ferrule::codec::Lines;
use ferrule::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

const CHANNELS: usize = 4;
const GROUPS: usize = 2;

#[derive(Clone, Debug)]
enum Call {
    Broadcast {
        group: usize,
        padding: usize,
        except: Option<usize>,
    },
    Write(usize),
    Join(usize, usize),
    Leave(usize, usize),
    /// Adds the lines codec, or removes it.
    Toggle(usize),
    Close(usize),
}

fn any_call() -> impl Strategy<Value = Call> {
    let padding = prop_oneof![20 => Just(0), 1 => Just(40_000)];
    prop_oneof![
        120 => (0..GROUPS, padding, prop::option::of(0..CHANNELS))
            .prop_map(|(group, padding, except)| Call::Broadcast { group, padding, except }),
        25 => (0..CHANNELS).prop_map(Call::Write),
        30 => (0..GROUPS, 0..CHANNELS).prop_map(|(group, at)| Call::Join(group, at)),
        10 => (0..GROUPS, 0..CHANNELS).prop_map(|(group, at)| Call::Leave(group, at)),
        15 => (0..CHANNELS).prop_map(Call::Toggle),
        1 => (0..CHANNELS).prop_map(Call::Close),
    ]
}

#[derive(Default)]
struct Expected {
    output: Vec<u8>,
    is_in: [bool; GROUPS],
    has_lines: bool,
    is_closed: bool,
}

impl Expected {
    fn write(&mut self, message: &str) {
        if !self.is_closed {
            self.output.extend(message.bytes().chain(self.has_lines.then_some(b'\n')));
        }
    }
}

fn apply(number: usize, call: &Call, groups: &[Group], channels: &[Channel], model: &mut [Expected]) {
    match *call {
        Call::Broadcast { group, padding, except } => {
            let message = format!("b{number}{}", ".".repeat(padding));
            groups[group].broadcast_except_id(&message, except.map_or(0, |at| channels[at].id())).unwrap();
            let members =
                model.iter_mut().enumerate().filter(|(at, it)| it.is_in[group] && Some(*at) != except);
            members.for_each(|(_, it)| it.write(&message));
        }
        Call::Write(at) => {
            assert_eq!(channels[at].write(format!("w{number}")).is_err(), model[at].is_closed);
            model[at].write(&format!("w{number}"));
        }
        Call::Join(_, at) | Call::Leave(_, at) | Call::Toggle(at) | Call::Close(at)
            if model[at].is_closed => {}
        Call::Join(group, at) => {
            let was_in = std::mem::replace(&mut model[at].is_in[group], true);
            assert_eq!(groups[group].add(&channels[at]).unwrap(), !was_in);
        }
        Call::Leave(group, at) => {
            assert_eq!(
                groups[group].remove(&channels[at]).unwrap(),
                std::mem::take(&mut model[at].is_in[group])
            );
        }
        Call::Toggle(at) => {
            model[at].has_lines ^= true;
            match model[at].has_lines {
                true => drop(channels[at].pipeline().add(Lines::default()).unwrap()),
                false => channels[at].pipeline().remove("lines").unwrap(),
            }
        }
        Call::Close(at) => {
            channels[at].close().unwrap();
            model[at].is_closed = true;
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Default::default()
    })]

    #[test]
    fn calls_take_effect_in_the_order_in_which_they_were_made(
        calls in vec(any_call(), 50..500),
        messages_per_turn in prop_oneof![1..5usize, Just(4096)],
    ) {
        let server = Server::with(EngineOptions { messages_per_turn, ..loops(2) }, Default::default(), no_handlers);
        let (mut clients, channels): (Vec<_>, Vec<_>) = (0..CHANNELS).map(|_| server.connect()).unzip();
        let groups = [(); GROUPS].map(|()| Group::new());
        let turn = Mutex::new((calls.iter().enumerate(), <[Expected; CHANNELS]>::default()));
        let take_turns = || loop {
            let (calls, model) = &mut *turn.lock().unwrap();
            let Some((number, call)) = calls.next() else { break };
            apply(number, call, &groups, &channels, model);
            if number % 16 == 0 {
                thread::yield_now();
            }
        };
        thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(take_turns))));
        channels.iter().for_each(|channel| _ = channel.close());
        for (client, expected) in clients.iter_mut().zip(turn.into_inner().unwrap().1) {
            prop_assert!(read_all(client) == expected.output);
        }
        drop(clients);
        eventually("nothing was left", || server.engine.stats().open_channels + server.engine.stats().buffered_bytes == 0);
        prop_assert!(groups.iter().all(|group| group.is_empty().unwrap()));
    }
}

#[test]
fn members_see_racing_senders_in_one_order_with_each_senders_own_kept() {
    const EACH: u16 = 20_000;
    let (server, group) = (Server::with(loops(2), Default::default(), no_handlers), Group::new());
    let (mut clients, channels): (Vec<_>, Vec<_>) = (0..3).map(|_| server.connect()).unzip();
    channels.iter().for_each(|channel| assert!(group.add(channel).unwrap()));
    let (_client, visitor) = server.connect();
    thread::scope(|scope| {
        for sender in 0..3 {
            let send = move |group: &Group, number: u16| {
                group.send([sender, (number >> 8) as u8, number as u8], PATIENCE)
            };
            let group = &group;
            scope.spawn(move || (0..EACH).for_each(|number| send(group, number).unwrap()));
        }
        (0..2000).for_each(|_| assert!(group.add(&visitor).unwrap() && group.remove(&visitor).unwrap()));
    });
    let streams: Vec<_> = clients.iter_mut().map(|it| read_exactly(it, 9 * usize::from(EACH))).collect();
    assert!(streams.iter().all(|stream| *stream == streams[0]));
    for sender in 0..3 {
        let own = streams[0].chunks(3).filter(|it| it[0] == sender);
        assert!(own.map(|it| u16::from_be_bytes([it[1], it[2]])).eq(0..EACH));
    }
}
