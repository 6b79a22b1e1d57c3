//! Random operations on buffers that share bytes, against vectors that share nothing.

use ferrule::buffer::{AnyBuffer, ReadBytes, UNLIMITED};
use proptest::collection::vec;
use proptest::prelude::*;

#[derive(Clone, Debug)]
enum Step {
    Write(Vec<u8>),
    Set(usize, Vec<u8>),
    Read(usize),
    Peek(usize, usize),
    Reserve(usize),
    SetReadIndex(usize),
    SetWriteIndex(usize),
    SetMaxCapacity(usize),
    Compact,
    Clear,
    Join,
    DuplicateOther,
    SliceOther(usize, usize),
    CopyOther,
    PushOther,
}

#[derive(Clone)]
struct Model {
    written: Vec<u8>,
    read: usize,
    max: usize,
}

impl Model {
    fn holding(bytes: &[u8], max: usize) -> Self {
        Self { written: bytes.to_vec(), read: 0, max }
    }

    fn readable(&self) -> &[u8] {
        &self.written[self.read..]
    }

    fn fits(&self, more: usize) -> bool {
        self.written.len() + more <= self.max
    }
}

fn step() -> impl Strategy<Value = Step> {
    // The large sizes pass the length up to which compaction always moves the bytes.
    let size = || prop_oneof![4 => 0..12usize, 2 => 0..200usize, 1 => 0..9000usize];
    let bytes =
        || (size(), any::<u8>()).prop_map(|(len, seed)| (0..len).map(|at| seed ^ (at % 251) as u8).collect());
    prop_oneof![
        4 => bytes().prop_map(Step::Write),
        2 => (size(), bytes()).prop_map(|(index, bytes)| Step::Set(index, bytes)),
        3 => size().prop_map(Step::Read),
        2 => (size(), size()).prop_map(|(offset, count)| Step::Peek(offset, count)),
        1 => size().prop_map(Step::Reserve),
        2 => size().prop_map(Step::SetReadIndex),
        1 => size().prop_map(Step::SetWriteIndex),
        1 => size().prop_map(|size| Step::SetMaxCapacity(size * 10)),
        2 => Just(Step::Compact),
        1 => prop_oneof![Just(Step::Clear), Just(Step::Join), Just(Step::CopyOther)],
        1 => Just(Step::DuplicateOther),
        2 => (size(), size()).prop_map(|(start, end)| Step::SliceOther(start, end)),
        3 => Just(Step::PushOther),
    ]
}

/// Checks that the buffer accepted a step exactly if the model allows it, and says whether it did.
#[track_caller]
fn agreed<T>(result: ferrule::Result<T>, allowed: bool) -> bool {
    assert_eq!(result.is_ok(), allowed, "{:?}", result.err());
    allowed
}

fn apply(step: Step, (buffer, model): &mut (AnyBuffer, Model), (other, theirs): (AnyBuffer, Model)) {
    match step {
        Step::Write(bytes) => {
            if agreed(buffer.write_bytes(&bytes), model.fits(bytes.len())) {
                model.written.extend(bytes);
            }
        }
        Step::Set(index, bytes) => {
            if agreed(buffer.set_bytes(index, &bytes), index + bytes.len() <= model.written.len()) {
                model.written[index..][..bytes.len()].copy_from_slice(&bytes);
            }
        }
        Step::Read(count) => {
            let mut seen = vec![0; count];
            if agreed(buffer.read_into(&mut seen), count <= model.readable().len()) {
                assert_eq!(seen, model.readable()[..count]);
                model.read += count;
            }
        }
        Step::Peek(offset, count) => {
            let mut seen = vec![0; count];
            if agreed(buffer.peek_into(offset, &mut seen), offset + count <= model.readable().len()) {
                assert_eq!(seen, model.readable()[offset..][..count]);
            }
        }
        Step::Reserve(more) => {
            if agreed(buffer.reserve(more), model.fits(more)) {
                assert!(buffer.spare_capacity() >= more);
            }
        }
        Step::SetReadIndex(index) => {
            if agreed(buffer.set_read_index(index), index <= model.written.len()) {
                model.read = index;
            }
        }
        Step::SetWriteIndex(index) => {
            if agreed(buffer.set_write_index(index), (model.read..=model.max).contains(&index)) {
                model.written.resize(index, 0);
            }
        }
        Step::SetMaxCapacity(max) => {
            if agreed(buffer.set_max_capacity(max), max >= model.written.len()) {
                model.max = max;
            }
        }
        Step::Compact => {
            buffer.compact();
            *model = Model::holding(model.readable(), model.max);
        }
        Step::Clear => {
            buffer.clear();
            *model = Model::holding(&[], model.max);
        }
        Step::Join => assert_eq!(&buffer.contiguous().unwrap()[..], model.readable()),
        Step::DuplicateOther => (*buffer, *model) = (other, theirs),
        Step::SliceOther(start, end) => match theirs.readable().get(start..end) {
            Some(bytes) => {
                (*buffer, *model) = (other.slice(start..end).unwrap(), Model::holding(bytes, theirs.max))
            }
            None => assert!(other.slice(start..end).is_err()),
        },
        Step::CopyOther => {
            (*buffer, *model) = (other.copy().unwrap(), Model::holding(theirs.readable(), UNLIMITED))
        }
        Step::PushOther => {
            if agreed(buffer.push(&other), model.fits(other.len())) {
                model.written.extend(theirs.readable());
            }
        }
    }
}

fn check((buffer, model): &(AnyBuffer, Model)) {
    assert_eq!((buffer.read_index(), buffer.write_index()), (model.read, model.written.len()));
    assert_eq!(buffer.parts().map(|part| &part[..]).collect::<Vec<_>>().concat(), model.readable());
    assert!(buffer.parts().all(|part| !part.is_empty()));
    assert!((buffer.write_index()..=model.max).contains(&buffer.capacity()));
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn buffers_behave_like_separate_vectors(steps in vec((0..3usize, 1..3usize, step()), 1..80)) {
        let mut pairs = [(); 3].map(|()| (AnyBuffer::new(0, UNLIMITED).unwrap(), Model::holding(&[], UNLIMITED)));
        for (target, distance, step) in steps {
            let other = pairs[(target + distance) % 3].clone();
            apply(step, &mut pairs[target], other);
            pairs.iter().for_each(check);
        }
    }
}
