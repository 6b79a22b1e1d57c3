//! The frame codecs against plain models, at any split and with pauses; and what they write, they read.

use ferrule::codec::*;
use ferrule::*;

use super::input::Split;
use super::{Input, Shared};

type Outcome = Vec<Result<Vec<u8>, ErrorKind>>;

enum Format {
    Length(LengthFieldOptions),
    Lines(LinesOptions),
    Delimiter(Vec<Vec<u8>>, DelimiterOptions),
    Fixed(usize),
}

/// What a model finds at the start of its input.
enum Found<'a> {
    /// The message, and the size of its frame.
    Frame(&'a [u8], usize),
    TooLong(usize),
    Fault(ErrorKind),
}

pub fn run(mut input: Input<'_>) {
    let (split, is_text, pauses, skips) = (input.split(), input.flag(), input.flag(), input.flag());
    let format = Format::choose(&mut input, skips);
    if let Err(error) = format.codec() {
        return assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    }
    let stream = input.stream();
    let expected = format.model(&stream, skips, is_text);
    assert_eq!(format.decode(&stream, Split::WHOLE, is_text, pauses), expected);
    assert_eq!(format.decode(&stream, split, is_text, pauses), expected);
    expected.iter().flatten().take(2).for_each(|frame| format.write_and_read(frame, false));
    format.write_and_read(&stream, true);
}

impl Format {
    fn choose(input: &mut Input<'_>, skip_too_long: bool) -> Self {
        let (kind, max_frame) = (input.below(4), input.pick(&[24, 1, 8, 300, 5000, 100_000]));
        match kind {
            0 => {
                let (width, offset, little_endian) = (input.below(9), input.below(4), input.flag());
                let adjustment = input.pick(&[0, -1, 1, -2, 2, -4, -8, 300, 1 << 40, -(1 << 40)]);
                let (strip, prefix) = (input.below(14).checked_sub(1), vec![7; input.below(6)]);
                let layout =
                    LengthFieldOptions { offset, width, little_endian, prefix, ..Default::default() };
                Self::Length(LengthFieldOptions { max_frame, adjustment, strip, skip_too_long, ..layout })
            }
            1 => {
                let limits = LinesOptions { max_frame, skip_too_long, ..Default::default() };
                Self::Lines(LinesOptions { strip_delimiter: input.flag(), crlf: input.flag(), ..limits })
            }
            2 => {
                let limits = DelimiterOptions { max_frame, skip_too_long, ..Default::default() };
                let options = DelimiterOptions { strip_delimiter: input.flag(), ..limits };
                Self::Delimiter(input.field().split(|it| *it == b',').map(Vec::from).collect(), options)
            }
            _ => Self::Fixed(input.size()),
        }
    }

    fn codec(&self) -> Result<Box<dyn Handler>> {
        Ok(match self {
            Self::Length(options) => Box::new(LengthField::new(options.clone())?),
            Self::Lines(options) => Box::new(Lines::new(options.clone())?),
            Self::Delimiter(delimiters, options) => Box::new(Delimiter::new(delimiters, options.clone())?),
            Self::Fixed(length) => Box::new(FixedLength::new(*length, Default::default())?),
        })
    }

    fn channel(&self) -> TestChannel {
        TestChannel::new(|pipeline| pipeline.insert(Place::Last, None, self.codec()?).map(drop)).unwrap()
    }

    fn decode(&self, stream: &[u8], split: Split, is_text: bool, pauses: bool) -> Outcome {
        let (mut test, outcome) = (self.channel(), Shared::default());
        if is_text {
            test.channel().pipeline().add(Text::default()).unwrap();
        }
        test.channel().pipeline().add(Recorder { outcome: outcome.clone(), pauses }).unwrap();
        split.feed(&mut test, stream);
        test.end_input();
        assert!(test.close_reason().is_some());
        outcome.take()
    }

    fn model(&self, mut rest: &[u8], skips: bool, is_text: bool) -> Outcome {
        let mut outcome = Outcome::new();
        while !rest.is_empty() {
            let (result, size) = match self.find(rest) {
                Found::Frame(message, size) if is_text && str::from_utf8(message).is_err() => {
                    (Err(ErrorKind::CorruptFrame), size)
                }
                Found::Frame(message, size) => (Ok(message.to_vec()), size),
                Found::TooLong(size) => (Err(ErrorKind::FrameTooLong), if skips { size } else { usize::MAX }),
                Found::Fault(kind) => (Err(kind), usize::MAX),
            };
            outcome.push(result);
            rest = rest.get(size..).unwrap_or_default();
        }
        outcome
    }

    fn find<'a>(&self, rest: &'a [u8]) -> Found<'a> {
        const CUT_OFF: Found<'_> = Found::Fault(ErrorKind::TruncatedFrame);
        let delimited = |bare: usize, end: Option<usize>, max_frame: usize, strips: bool| match end {
            _ if bare > max_frame => Found::TooLong(end.unwrap_or(rest.len())),
            Some(end) => Found::Frame(&rest[..if strips { bare } else { end }], end),
            None => CUT_OFF,
        };
        match self {
            Self::Length(it) => {
                let header = it.offset + it.width;
                let Some(mut field) = rest.get(it.offset..header).map(Vec::from) else { return CUT_OFF };
                if it.little_endian {
                    field.reverse();
                }
                let value = field.iter().fold(0, |sum, byte| sum << 8 | i128::from(*byte));
                let total = value + i128::from(it.adjustment) + header as i128;
                let strip = it.strip.unwrap_or(header);
                if value > i64::MAX.into() || total < header.max(strip) as i128 {
                    Found::Fault(ErrorKind::CorruptFrame)
                } else if total > it.max_frame as i128 {
                    Found::TooLong(total as usize)
                } else {
                    rest.get(strip..total as usize).map_or(CUT_OFF, |it| Found::Frame(it, total as usize))
                }
            }
            Self::Lines(it) => {
                let end = rest.iter().position(|byte| *byte == b'\n');
                let line = &rest[..end.unwrap_or(rest.len())];
                let bare = line.len() - usize::from(line.ends_with(b"\r"));
                delimited(bare, end.map(|at| at + 1), it.max_frame, it.strip_delimiter)
            }
            Self::Delimiter(delimiters, it) => {
                let one_at = |at: usize| Some((at, delimiters.iter().find(|it| rest[at..].starts_with(it))?));
                let found = (0..rest.len()).find_map(one_at);
                let (bare, end) = found.map_or((rest.len(), None), |(at, it)| (at, Some(at + it.len())));
                delimited(bare, end, it.max_frame, it.strip_delimiter)
            }
            Self::Fixed(length) => rest.get(..*length).map_or(CUT_OFF, |it| Found::Frame(it, *length)),
        }
    }

    /// A message is refused whole, or the model reads it back.
    fn write_and_read(&self, message: &[u8], is_arbitrary: bool) {
        let mut test = self.channel();
        let promises = [(); 2].map(|()| test.channel().write_with_promise(message).unwrap());
        let wire = test.take_sent();
        if let Err(error) = promises[0].result().unwrap() {
            return assert!(error.kind() == ErrorKind::Unencodable && wire.is_empty(), "{error}");
        }
        let expected = match self {
            Self::Lines(LinesOptions { strip_delimiter: false, .. })
            | Self::Delimiter(_, DelimiterOptions { strip_delimiter: false, .. }) => {
                return assert_eq!(wire, message.repeat(2));
            }
            // The writer has begun a CRLF itself.
            Self::Lines(it) if !it.crlf => message.strip_suffix(b"\r").unwrap_or(message),
            // The part of the field that is not stripped is filled in.
            Self::Length(it)
                if is_arbitrary && it.strip.is_some_and(|strip| strip < it.offset + it.width) =>
            {
                return;
            }
            _ => message,
        };
        let read = self.model(&wire, false, false);
        assert!(
            read == [Ok(expected.to_vec()), Ok(expected.to_vec())] || read == [Err(ErrorKind::FrameTooLong)]
        );
    }
}

struct Recorder {
    outcome: Shared<Outcome>,
    pauses: bool,
}

impl Handler for Recorder {
    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        self.outcome.with(|it| it.push(Ok(message.bytes().to_vec())));
        if self.pauses && message.size() % 2 == 1 {
            cx.channel().pause()?;
            cx.channel().schedule(std::time::Duration::ZERO, |cx| cx.channel().resume())?;
        }
        Ok(())
    }

    fn on_error(&mut self, _: &mut Context<'_>, error: &Error) -> Result<()> {
        self.outcome.with(|it| it.push(Err(error.kind())));
        Ok(())
    }
}
