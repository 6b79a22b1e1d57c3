//! Generated inputs and call sequences, against simple models. The seed is fixed.

use std::collections::VecDeque;

use ferrule::codec::*;
use ferrule::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Cuts `input` into pieces of the given sizes, over and over.
fn feed(test: &mut TestChannel, mut input: &[u8], sizes: &[usize]) {
    for size in sizes.iter().cycle() {
        let Some(piece) = input.split_off(..input.len().min(*size)).filter(|it| !it.is_empty()) else {
            break;
        };
        test.receive(piece);
    }
}

/// All that a handler behind `codec` hears.
fn outcome(codec: impl Handler, input: &[u8], sizes: &[usize]) -> Vec<String> {
    let log = Log::default();
    let mut test = test_channel!(codec, log.recorder());
    feed(&mut test, input, sizes);
    test.end_input();
    log.all()
}

fn text(alphabet: &'static [u8], size: std::ops::Range<usize>) -> impl Strategy<Value = Vec<u8>> {
    vec(prop::sample::select(alphabet), size)
}

fn any_size() -> impl Strategy<Value = usize> {
    prop_oneof![4 => 1..8usize, 3 => 1..1500usize, 1 => 4000..70_000usize]
}

/// A call that the test makes from outside, or a handler makes for a message.
#[derive(Clone, Debug)]
enum Call {
    Write(usize),
    WriteFromTail(usize),
    Pause,
    Resume,
    Flush,
    /// Swaps the decoder for one of this frame length, by a replace or by a remove and an add.
    Swap(usize, bool),
    /// Adds a handler that changes nothing, at the head or behind the decoder, or removes it.
    Toggle(bool),
}

#[derive(Clone, Debug)]
enum Step {
    Call(Call),
    Receive(usize),
    Window(Option<usize>),
}

fn any_call() -> impl Strategy<Value = Call> {
    prop_oneof![
        any_size().prop_map(Call::Write),
        any_size().prop_map(Call::WriteFromTail),
        Just(Call::Pause),
        Just(Call::Resume),
        Just(Call::Flush),
        (any_size(), any::<bool>()).prop_map(|(length, replaces)| Call::Swap(length, replaces)),
        any::<bool>().prop_map(Call::Toggle),
    ]
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => any_call().prop_map(Step::Call),
        3 => any_size().prop_map(Step::Receive),
        1 => prop::option::of(any_size()).prop_map(Step::Window),
    ]
}

fn frames_of(length: usize) -> Box<dyn Handler> {
    Box::new(FixedLength::new(length, FixedLengthOptions { encode: false, decode: true }).unwrap())
}

struct Transparent;

impl Handler for Transparent {}

fn perform(call: &Call, channel: &Channel, write: impl FnOnce(Vec<u8>) -> Result<()>) -> Result<()> {
    let pipeline = channel.pipeline();
    match *call {
        Call::Write(size) => write(pattern(size)),
        Call::WriteFromTail(size) => channel.write(pattern(size)),
        Call::Pause => channel.pause(),
        Call::Resume => channel.resume(),
        Call::Flush => channel.flush(),
        Call::Swap(length, true) => {
            pipeline.insert(Place::InsteadOf("frames"), Some("frames"), frames_of(length)).map(drop)
        }
        Call::Swap(length, false) => {
            pipeline.remove("frames")?;
            pipeline.insert(Place::First, Some("frames"), frames_of(length)).map(drop)
        }
        Call::Toggle(at_head) => pipeline.remove("extra").or_else(|_| {
            let place = if at_head { Place::First } else { Place::After("frames") };
            pipeline.insert(place, Some("extra"), Box::new(Transparent)).map(drop)
        }),
    }
}

/// A channel in which every call takes effect at once.
#[derive(Default)]
struct Model {
    length: usize,
    is_paused: bool,
    undecoded: VecDeque<u8>,
    /// The calls that the handler makes for each of its next messages.
    script: VecDeque<Vec<Call>>,
    frames: Vec<Vec<u8>>,
    output: Vec<u8>,
}

impl Model {
    fn perform(&mut self, call: &Call) {
        match *call {
            Call::Write(size) | Call::WriteFromTail(size) => self.output.extend(pattern(size)),
            Call::Pause | Call::Resume => self.is_paused = matches!(call, Call::Pause),
            Call::Swap(length, _) => self.length = length,
            Call::Flush | Call::Toggle(_) => {}
        }
    }

    fn run(&mut self) {
        while !self.is_paused && self.undecoded.len() >= self.length {
            self.frames.push(self.undecoded.drain(..self.length).collect());
            self.script.pop_front().iter().flatten().for_each(|call| self.perform(call));
        }
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn lines_and_delimiters_do_not_depend_on_the_split(
        input in text(b"aaaab\r\n", 0..200),
        delimiters in vec(text(b"ab\r\n", 1..4), 1..4),
        sizes in vec(1..40usize, 1..6),
        (max_frame, strip_delimiter, skip_too_long) in (1..24usize, any::<bool>(), any::<bool>()),
    ) {
        let lines = Lines::new(LinesOptions { max_frame, strip_delimiter, skip_too_long, ..Default::default() })?;
        prop_assert_eq!(outcome(lines.clone(), &input, &sizes), outcome(lines, &input, &[usize::MAX]));
        let options = DelimiterOptions { max_frame, strip_delimiter, skip_too_long, ..Default::default() };
        let delimiter = Delimiter::new(delimiters, options)?;
        prop_assert_eq!(outcome(delimiter.clone(), &input, &sizes), outcome(delimiter, &input, &[usize::MAX]));
    }

    #[test]
    fn length_fields_do_not_depend_on_the_split(
        input in text(&[0, 0, 0, 0, 0, 1, 2, 5, 9, 30], 0..200),
        sizes in vec(1..40usize, 1..6),
        (offset, width, adjustment, strip) in (0..3usize, 1..4usize, -2..3i64, prop::option::of(0..6usize)),
        (little_endian, skip_too_long) in any::<(bool, bool)>(),
    ) {
        let layout = LengthFieldOptions { offset, width, adjustment, strip, little_endian, ..Default::default() };
        let codec = LengthField::new(LengthFieldOptions { max_frame: 20, skip_too_long, ..layout })?;
        prop_assert_eq!(outcome(codec.clone(), &input, &sizes), outcome(codec, &input, &[usize::MAX]));
    }

    #[test]
    fn frames_survive_two_layers_of_framing_however_each_is_cut(
        lengths in vec(any_size(), 1..8),
        outer in any_size(),
        sizes in vec(any_size(), 1..6),
    ) {
        let frames: Vec<_> = lengths.iter().map(|length| vec![b'a' + (length % 26) as u8; *length]).collect();
        let lines = [frames.join(&b'\n'), b"\n".to_vec()].concat();
        let input = lines.chunks(outer.max(lines.len() / 500)).map(framed).collect::<Vec<_>>().concat();
        let mut test = test_channel!(LengthField::default(), Lines::default());
        feed(&mut test, &input, &[&sizes[..], &[input.len() / 100 + 1]].concat());
        prop_assert!(messages(&mut test) == frames);
    }

    #[test]
    fn edits_pauses_and_writes_act_as_if_each_took_effect_at_once(
        steps in vec(any_step(), 1..30),
        script in vec(vec(any_call(), 0..4), 0..20),
    ) {
        let mut model = Model { length: 100, script: script.clone().into(), ..Default::default() };
        let (mut script, (keep, kept)) = (script.into_iter(), std::sync::mpsc::channel());
        let actor = on_message(move |cx, frame| {
            keep.send(frame.bytes().to_vec()).unwrap();
            let channel = cx.channel().clone();
            script.next().iter().flatten().try_for_each(|call| perform(call, &channel, |it| cx.write(it)))
        });
        let options = ConnectionOptions { pause_mark: 16 * MIB, ..Default::default() };
        let mut test = TestChannel::with_options(options, |pipeline| {
            pipeline.insert(Place::First, Some("frames"), frames_of(100))?;
            add!(pipeline, actor)
        })?;
        let (channel, mut frames) = (test.channel().clone(), Vec::new());
        for step in &steps {
            match step {
                Step::Call(call) => {
                    perform(call, &channel, |it| channel.write(it))?;
                    model.perform(call);
                    test.run();
                }
                Step::Receive(size) => {
                    let input = pattern((*size).min(model.length * 300));
                    test.receive(&input);
                    model.undecoded.extend(input);
                }
                Step::Window(window) => test.set_send_window(*window),
            }
            model.run();
            frames.extend(kept.try_iter());
            prop_assert!(frames == model.frames, "the frames differ after {step:?}");
        }
        test.set_send_window(None);
        prop_assert!(test.take_sent() == model.output);
        prop_assert!(test.take_error().is_none() && channel.is_writable());
    }
}
