//! The frame decoders against Netty's answers in `data/frames.jsonl`.

use ferrule::codec::*;
use ferrule::{ErrorKind, Handler, Place, TestChannel};
use serde_json::Value;

use crate::support::*;

fn from_hex(text: &Value) -> Vec<u8> {
    let text = text.as_str().unwrap();
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
}

fn all_from_hex(texts: &Value) -> Vec<Vec<u8>> {
    texts.as_array().unwrap().iter().map(from_hex).collect()
}

fn decoder_for(case: &Value) -> ferrule::Result<Box<dyn Handler>> {
    let size = |key: &str| case[key].as_u64().unwrap() as usize;
    let strip_delimiter = case["strip_delimiter"] == true;
    Ok(match case["decoder"].as_str().unwrap() {
        "length_field" => Box::new(LengthField::new(LengthFieldOptions {
            max_frame: size("max"),
            offset: size("offset"),
            width: size("width"),
            adjustment: case["adjustment"].as_i64().unwrap(),
            strip: Some(size("strip")),
            little_endian: case["little_endian"] == true,
            ..Default::default()
        })?),
        "delimiter" => {
            let options = DelimiterOptions { max_frame: size("max"), strip_delimiter, ..Default::default() };
            Box::new(Delimiter::new(all_from_hex(&case["delimiters"]), options)?)
        }
        "lines" => Box::new(Lines::new(LinesOptions {
            max_frame: size("max"),
            strip_delimiter,
            ..Default::default()
        })?),
        _ => Box::new(FixedLength::new(size("length"), Default::default())?),
    })
}

#[test]
fn the_decoders_agree_with_netty_whole_bytewise_and_at_every_split() {
    let lines: Vec<_> = include_str!("../data/frames.jsonl").lines().collect();
    assert_eq!(lines.len(), 300);
    for line in lines {
        let case: Value = serde_json::from_str(line).unwrap();
        let error = case["error"].as_str().map(|it| match it {
            "too_long" => ErrorKind::FrameTooLong,
            _ => ErrorKind::CorruptFrame,
        });
        for pieces in splits(&from_hex(&case["input"])) {
            let mut test =
                TestChannel::new(|it| it.insert(Place::Last, None, decoder_for(&case)?).map(drop)).unwrap();
            pieces.iter().for_each(|piece| test.receive(piece));
            let found = (messages(&mut test), test.take_error().map(|it| it.kind()));
            assert_eq!(found, (all_from_hex(&case["frames"]), error), "{line} as {pieces:?}");
            assert_eq!(test.channel().is_open(), error.is_none());
        }
    }
}
