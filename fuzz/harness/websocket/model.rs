//! Reads a whole stream of frames by the rules of RFC 6455 and RFC 7692.

use zlib_rs::{Inflate, InflateFlush, Status};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Item {
    Text(String),
    Binary(Vec<u8>),
    Ping(Vec<u8>),
    Pong(Vec<u8>),
    Close(u16, String),
    Fault,
    /// The stream ends inside a frame, whose start may show a fault already.
    CutOff,
}

struct Frame {
    first: u8,
    key: Option<[u8; 4]>,
    /// Where the payload is, as far as the header says.
    payload: std::ops::Range<usize>,
}

impl Frame {
    fn at(stream: &[u8], start: usize) -> Option<Self> {
        let [first, second] = *stream.get(start..)?.first_chunk()?;
        let width = [2, 8].get(usize::from(second & 0x7f).wrapping_sub(126)).unwrap_or(&0);
        let longer = stream.get(start + 2..start + 2 + width)?.iter().map(|byte| usize::from(*byte));
        let len = longer.reduce(|sum, byte| sum << 8 | byte).unwrap_or((second & 0x7f).into());
        let key = if second & 0x80 != 0 { Some(*stream[start + 2 + width..].first_chunk()?) } else { None };
        let start = start + 2 + width + key.map_or(0, |key| key.len());
        Some(Self { first, key, payload: start..start.saturating_add(len) })
    }

    fn toggle_mask(&self, payload: &mut [u8]) {
        payload
            .iter_mut()
            .zip(self.key.unwrap_or_default().iter().cycle())
            .for_each(|(byte, key)| *byte ^= key);
    }
}

/// Masks each payload with its frame's key, so that a case can spell payloads out.
pub(super) fn toggle_masks(stream: &mut [u8]) {
    let mut start = 0;
    while let Some(frame) = Frame::at(stream, start) {
        start = frame.payload.end.min(stream.len());
        frame.toggle_mask(&mut stream[frame.payload.start..start]);
    }
}

pub(super) struct Reader {
    from_client: bool,
    limit: usize,
    may_compress: bool,
    keeps_context: bool,
    inflate: Option<Inflate>,
    is_in_block: bool,
    /// The first byte of the unfinished message's first frame.
    unfinished: Option<u8>,
    message: Vec<u8>,
}

impl Reader {
    /// `agreed` is the server's answer to the offered extensions.
    pub(super) fn new(agreed: &str, from_client: bool, limit: usize) -> Self {
        let has = |word| agreed.to_lowercase().contains(word);
        Self {
            from_client,
            limit,
            may_compress: has("permessage-deflate"),
            keeps_context: !has(if from_client { "client_no_context" } else { "server_no_context" }),
            inflate: None,
            is_in_block: false,
            unfinished: None,
            message: Vec::new(),
        }
    }

    /// Ends with the first Close frame or fault.
    pub(super) fn read(mut self, stream: &[u8]) -> Vec<Item> {
        let (mut items, mut start) = (Vec::new(), 0);
        while start < stream.len() && !matches!(items.last(), Some(Item::Close(..) | Item::Fault)) {
            let Some(frame) = Frame::at(stream, start).filter(|it| it.payload.end <= stream.len()) else {
                items.push(Item::CutOff);
                break;
            };
            let mut payload = stream[frame.payload.clone()].to_vec();
            frame.toggle_mask(&mut payload);
            if frame.key.is_some() != self.from_client
                || self.take(frame.first, payload, &mut items).is_none()
            {
                items.push(Item::Fault);
            }
            start = frame.payload.end;
        }
        items
    }

    /// `None` is a fault.
    fn take(&mut self, first: u8, payload: Vec<u8>, items: &mut Vec<Item>) -> Option<()> {
        match (first, self.unfinished) {
            (0x88..=0x8a, _) if payload.len() > 125 => return None,
            (0x88, _) if payload.is_empty() => items.push(Item::Close(1005, String::new())),
            (0x88, _) => {
                let (code, reason) = payload.split_first_chunk()?;
                let code = Some(u16::from_be_bytes(*code));
                let code = code.filter(|it| matches!(it, 1000..=1003 | 1007..=1014 | 3000..=4999))?;
                items.push(Item::Close(code, str::from_utf8(reason).ok()?.into()));
            }
            (0x89, _) => items.push(Item::Ping(payload)),
            (0x8a, _) => items.push(Item::Pong(payload)),
            (0 | 0x80, Some(kind)) => self.gather(kind, first, &payload, items)?,
            (_, None) if matches!(first & 0x3f, 1 | 2) && (self.may_compress || first & 0x40 == 0) => {
                self.gather(first, first, &payload, items)?;
            }
            _ => return None,
        }
        Some(())
    }

    fn gather(&mut self, kind: u8, first: u8, payload: &[u8], items: &mut Vec<Item>) -> Option<()> {
        let (is_last, is_compressed, is_text) = (first & 0x80 != 0, kind & 0x40 != 0, kind & 1 != 0);
        if is_compressed {
            (payload.len() <= 2 * self.limit + 64).then(|| self.inflate(payload))??;
            if is_last && self.is_in_block {
                self.inflate(&[0, 0, 0xff, 0xff])?;
            }
        } else {
            self.message.extend(payload);
        }
        let is_broken = |error: std::str::Utf8Error| is_last || error.error_len().is_some();
        if self.message.len() > self.limit || is_text && str::from_utf8(&self.message).is_err_and(is_broken) {
            return None;
        }
        self.unfinished = (!is_last).then_some(kind);
        if is_last {
            let message = std::mem::take(&mut self.message);
            items.push(if is_text { Item::Text(message.try_into().unwrap()) } else { Item::Binary(message) });
            self.inflate.take_if(|_| !self.keeps_context);
            self.is_in_block = false;
        }
        Some(())
    }

    fn inflate(&mut self, mut input: &[u8]) -> Option<()> {
        let (stream, mut room) = (self.inflate.get_or_insert_with(|| Inflate::new(false, 15)), [0; 4096]);
        let mut is_full = false;
        while (is_full || !input.is_empty()) && self.message.len() <= self.limit {
            let (read, written) = (stream.total_in(), stream.total_out());
            let status = stream.decompress(input, &mut room, InflateFlush::SyncFlush).ok()?;
            let made = &room[..(stream.total_out() - written) as usize];
            self.message.extend(made);
            input = &input[(stream.total_in() - read) as usize..];
            self.is_in_block = status != Status::StreamEnd;
            is_full = self.is_in_block && made.len() == room.len();
            if !self.is_in_block {
                stream.reset(false);
            }
        }
        Some(())
    }
}
