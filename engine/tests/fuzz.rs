//! The fuzzer's harnesses, on their seeds and kept cases, and on mutations of those from a fixed seed.

#[path = "../../fuzz/harness/mod.rs"]
mod harness;

use std::cell::Cell;
use std::panic;
use std::sync::{Mutex, Once, PoisonError};

use fastrand::Rng;

thread_local! {
    /// The engine catches panics, and each of them is a finding all the same.
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

macro_rules! harnesses {
    ($($name:ident: $mutations:literal),*) => {$(
        #[test]
        fn $name() {
            let inputs = include_str!(concat!("../../fuzz/inputs/", stringify!($name), ".txt"));
            explore(harness::$name::run, inputs, $mutations);
        }
    )*};
}

harnesses!(
    addresses: 1000, codecs: 1000, http: 1000, mqtt: 1000, mqtt_client: 200, pipeline: 1500, redis: 150, tls: 100,
    websocket: 500
);

fn explore(run: fn(harness::Input<'_>), inputs: &str, mutations: usize) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            HAS_PANICKED.set(true);
            report(info);
        }));
    });
    // Live buffers are counted for the whole process.
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);

    let [seeds, words]: [Vec<_>; 2] = ["seed ", "word "]
        .map(|kind| inputs.lines().filter_map(|it| it.strip_prefix(kind)).map(unescape).collect());
    let mut random = Rng::with_seed(1);
    let mutations = mutations * std::env::var("FUZZ_SCALE").map_or(1, |it| it.parse().unwrap());
    let mutated = (0..mutations).map(|index| mutate(seeds[index % seeds.len()].clone(), &words, &mut random));
    for case in seeds.iter().cloned().chain(mutated) {
        let _ = panic::catch_unwind(|| harness::check(run, &case));
        let line: String = case.iter().map(|byte| format!("\\x{byte:02x}")).collect();
        assert!(!HAS_PANICKED.take(), "this case failed:\nseed {line}");
    }
}

fn mutate(mut case: Vec<u8>, words: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=case.len());
        let end = case.len().min(start + random.usize(..3));
        let added = match random.u8(..8) {
            0 => (0..random.usize(..200)).map(|_| random.u8(..)).collect(),
            1 => case[random.usize(..=start)..start].to_vec(),
            2..5 => random.choice(words).cloned().unwrap_or_default(),
            _ => (start..end).map(|_| random.u8(..)).collect(),
        };
        case.splice(start..end, added);
    }
    case
}

fn unescape(line: &str) -> Vec<u8> {
    let mut parts = line.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap());
    for part in parts {
        let (byte, rest) = match part.split_at(1) {
            ("r", rest) => (b'\r', rest),
            ("n", rest) => (b'\n', rest),
            ("x", rest) => (u8::from_str_radix(&rest[..2], 16).unwrap(), &rest[2..]),
            _ => panic!("an unknown escape in {line}"),
        };
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    bytes
}
