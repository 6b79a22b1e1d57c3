//! The characters and lines that heads, chunk sizes and trailers are made of.

use wide::u8x16;

use super::Fault;

/// May be in a method or a header's name.
pub(super) const TOKEN: u8 = 1;
/// May be in a request's target. Clients do send raw UTF-8 there.
pub(super) const TARGET: u8 = 1 << 1;
/// May be in a path that needs no decoding and has no dot segment.
pub(super) const PLAIN_PATH: u8 = 1 << 2;
/// May be in a host with its port.
pub(super) const HOST: u8 = 1 << 3;
/// May be in a header's value or a status text.
pub(super) const TEXT: u8 = 1 << 4;

type Halves<'a> = (&'a [u8], &'a [u8]);

static CLASSES: [u8; 256] = {
    const fn is_in(set: &[u8], byte: u8) -> bool {
        matches!(set, [first, rest @ ..] if *first == byte || is_in(rest, byte))
    }
    let (mut classes, mut index) = ([0; 256], 0);
    while index < classes.len() {
        let byte = index as u8;
        let is_word = byte.is_ascii_alphanumeric();
        classes[index] = (TOKEN * (is_word || is_in(b"!#$%&'*+-.^_`|~", byte)) as u8)
            | (TARGET * (byte.is_ascii_graphic() || !byte.is_ascii()) as u8)
            | (PLAIN_PATH * (byte.is_ascii_graphic() && !is_in(b"%.?", byte)) as u8)
            | (HOST * (is_word || is_in(b"-._~%!$&'()*+,;=:[]", byte)) as u8)
            | (TEXT * (!byte.is_ascii_control() || byte == b'\t') as u8);
        index += 1;
    }
    classes
};

/// The classes that every one of `bytes` is in.
#[inline(always)]
pub(super) fn classes_of(bytes: &[u8]) -> u8 {
    bytes.iter().fold(u8::MAX, |classes, byte| classes & CLASSES[usize::from(*byte)])
}

#[inline(always)]
pub(super) fn is_all(class: u8, bytes: &[u8]) -> bool {
    classes_of(bytes) & class != 0
}

#[inline(always)]
pub(crate) fn is_token(bytes: &[u8]) -> bool {
    !bytes.is_empty() && is_all(TOKEN, bytes)
}

/// How many bytes at the start are in `class`.
#[inline(always)]
pub(super) fn span(class: u8, bytes: &[u8]) -> usize {
    bytes.iter().position(|byte| CLASSES[usize::from(*byte)] & class == 0).unwrap_or(bytes.len())
}

#[inline(always)]
fn within(lane: u8x16, first: u8, last: u8) -> u8x16 {
    let offset = lane - u8x16::splat(first);
    offset.min(u8x16::splat(last - first)).simd_eq(offset)
}

/// [`span`] of [`TEXT`], 16 bytes at a time.
#[inline(always)]
pub(super) fn text_span(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((lane, after)) = rest.split_first_chunk() {
        let lane = u8x16::from_array(*lane);
        let is = |byte| lane.simd_eq(u8x16::splat(byte));
        let controls = ((within(lane, 0, 0x1f) ^ is(b'\t')) | is(0x7f)).to_bitmask();
        if controls != 0 {
            return bytes.len() - rest.len() + controls.trailing_zeros() as usize;
        }
        rest = after;
    }
    bytes.len() - rest.len() + span(TEXT, rest)
}

/// The line at the start of `input` and what follows its CRLF or LF, once it is whole.
#[inline(always)]
pub(super) fn split_line(input: &[u8]) -> Result<Option<Halves<'_>>, Fault> {
    match input.split_at(text_span(input)) {
        (line, [b'\r', b'\n', rest @ ..] | [b'\n', rest @ ..]) => Ok(Some((line, rest))),
        (_, [] | [b'\r']) => Ok(None),
        _ => Err(Fault::malformed("a line has a control character")),
    }
}

/// Some peers send an empty line after a body. If `input` starts with one: its size, or 0 until it is whole.
#[inline(always)]
pub(super) fn stray_line(input: &[u8]) -> Option<usize> {
    match input {
        [b'\n', ..] => Some(1),
        [b'\r', b'\n', ..] => Some(2),
        [b'\r'] => Some(0),
        _ => None,
    }
}

/// The name and the untrimmed value of a header's `line`, with which `input` starts.
#[inline(always)]
pub(super) fn split_field<'a>(line: &'a [u8], input: &[u8]) -> Result<Halves<'a>, Fault> {
    // Nearly every name is a few letters and hyphens.
    let usual = input.first_chunk().map_or(0, |lane| {
        let lane = u8x16::from_array(*lane);
        let is_usual = within(lane | u8x16::splat(0x20), b'a', b'z') | lane.simd_eq(u8x16::splat(b'-'));
        is_usual.to_bitmask().trailing_ones() as usize
    });
    let length = if line.get(usual) == Some(&b':') { usual } else { span(TOKEN, line) };
    match line.split_at(length) {
        (name @ [_, ..], [b':', value @ ..]) => Ok((name, value)),
        _ => Err(Fault::malformed("a header does not start with a name and a colon")),
    }
}

/// Whether `token` is `lowercase` in any case. Neither may have control characters.
#[inline(always)]
pub(super) fn is_word<const N: usize>(token: &[u8], lowercase: &[u8; N]) -> bool {
    // In words that may overlap: bytes put together on the stack would stall the loads that compare them.
    let word = |bytes: &[u8], at: usize| u32::from_ne_bytes(*bytes[at.min(N - 4)..].first_chunk().unwrap());
    const { assert!(N >= 4) };
    let is_same = |index: usize| word(token, 4 * index) | 0x2020_2020 == word(lowercase, 4 * index);
    token.len() == N && (0..N.div_ceil(4)).all(is_same)
}

/// The trimmed elements of a list with commas.
pub(super) fn elements(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| *byte == b',').map(<[u8]>::trim_ascii).filter(|element| !element.is_empty())
}

/// A number of plain digits: no sign, no space, no overflow.
pub(super) fn number(digits: &[u8], radix: u32) -> Option<u64> {
    let append = |number: u64, digit: &u8| {
        number.checked_mul(radix.into())?.checked_add(char::from(*digit).to_digit(radix)?.into())
    };
    digits.iter().try_fold(0, append).filter(|_| !digits.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_agree_with_the_table_for_every_byte_in_every_place() {
        for (byte, place) in (0..=u8::MAX).flat_map(|byte| (0..36).map(move |place| (byte, place))) {
            let mut line = *b"Some-Name-That-Is-Longer-Than-Lanes: value";
            line[place] = byte;
            assert_eq!(text_span(&line), span(TEXT, &line));
            let name = span(TOKEN, &line);
            let expected = (name > 0 && line[name] == b':').then_some(name);
            assert_eq!(split_field(&line, &line).ok().map(|(name, _)| name.len()), expected);
        }
    }
}
