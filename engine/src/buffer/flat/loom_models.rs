//! Every interleaving of the reference count.
//!
//! Loom cannot watch pool memory, so a witness cell stands in for the bytes: it is read where they
//! are read and written where they are written or freed, and loom reports any race on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use loom::cell::UnsafeCell;
use loom::thread;

use super::Buffer;

#[derive(Default)]
struct Witness {
    cell: UnsafeCell<()>,
    frees: AtomicUsize,
}

// SAFETY: the cell holds no data, and loom checks each access to it.
unsafe impl Sync for Witness {}

struct Watched(Arc<Witness>);

impl AsRef<[u8]> for Watched {
    fn as_ref(&self) -> &[u8] {
        b"abc"
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.cell.with_mut(|_| ());
        self.0.frees.fetch_add(1, Relaxed);
    }
}

fn read_and_drop(buffer: Buffer, witness: &Witness) {
    witness.cell.with(|_| assert_eq!(&buffer[..], b"abc"));
}

#[test]
fn loom_bytes_are_freed_once_and_after_every_read() {
    loom::model(|| {
        let witness = Arc::<Witness>::default();
        let buffer = Buffer::adopt(Bytes::from_owner(Watched(witness.clone())));
        let readers = [true, false].map(|clones_again| {
            let (buffer, witness) = (buffer.clone(), witness.clone());
            thread::spawn(move || {
                if clones_again {
                    read_and_drop(buffer.clone(), &witness);
                }
                read_and_drop(buffer, &witness);
            })
        });
        read_and_drop(buffer, &witness);
        readers.into_iter().for_each(|reader| reader.join().unwrap());
        assert_eq!(witness.frees.load(Relaxed), 1);
    });
}

#[test]
fn loom_a_write_in_place_comes_after_every_other_holders_read() {
    static IN_PLACE: AtomicUsize = AtomicUsize::new(0);
    static COPIED: AtomicUsize = AtomicUsize::new(0);
    loom::model(|| {
        let witness = Arc::<Witness>::default();
        let mut buffer = Buffer::gather(3, [&b"abc"[..]]).unwrap();
        let (duplicate, theirs) = (buffer.clone(), witness.clone());
        let reader = thread::spawn(move || {
            let again = duplicate.clone();
            drop(duplicate);
            read_and_drop(again, &theirs);
        });
        thread::yield_now();

        let block = buffer.block_id();
        buffer.set_bytes(0, b"x").unwrap();
        if buffer.block_id() == block {
            witness.cell.with_mut(|_| IN_PLACE.fetch_add(1, Relaxed));
        } else {
            COPIED.fetch_add(1, Relaxed);
        }
        assert_eq!(&buffer[..], b"xbc");
        reader.join().unwrap();
    });
    assert!(IN_PLACE.load(Relaxed) > 0 && COPIED.load(Relaxed) > 0, "the model must reach both outcomes");
}
