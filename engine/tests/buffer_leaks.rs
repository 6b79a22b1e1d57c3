//! Leak tracking, which is process-wide, so these tests take turns.

use std::cell::Cell;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, hint, thread};

use ferrule::buffer::{
    AnyBuffer, Buffer, BufferHandle, LeakTracking, leak_report, leak_tracking, set_leak_tracking,
    set_site_provider,
};

fn tracking(mode: LeakTracking) -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    set_leak_tracking(mode);
    turn
}

// `black_box` keeps each call below from becoming a jump, which would leave no frame.
#[inline(never)]
fn make_greeting() -> Buffer {
    hint::black_box(b"hello"[..].into())
}

#[inline(never)]
fn keep_for_later(handle: BufferHandle) -> BufferHandle {
    hint::black_box(handle.retain().unwrap())
}

#[test]
fn the_report_starts_with_the_function_that_made_the_buffer() {
    let _turn = tracking(LeakTracking::Every);
    let kept: Vec<_> = (0..3).map(|_| make_greeting()).collect();
    let report = leak_report();
    let [site] = &report.sites[..] else { panic!("{report}") };
    assert_eq!((site.count, site.bytes), (3, 3 * kept[0].capacity()));
    assert!(site.frames[0].contains("make_greeting") && site.frames[0].contains("buffer_leaks"), "{report}");
    assert!(report.to_string().contains("3 buffers, 192 bytes"), "{report}");

    drop(kept);
    assert!(leak_report().is_empty());
}

#[test]
fn a_forgotten_retain_is_blamed_rather_than_the_maker() {
    let _turn = tracking(LeakTracking::Every);
    let made = BufferHandle::new(make_greeting());
    let retained = keep_for_later(made);
    made.release().unwrap();

    let report = leak_report();
    assert!(report.count() == 1 && report.sites[0].frames[0].contains("keep_for_later"), "{report}");
    retained.release().unwrap();
}

#[test]
fn a_reference_keeps_its_one_record_as_it_grows_and_changes_shape() {
    let _turn = tracking(LeakTracking::Every);
    let mut buffer = AnyBuffer::from(make_greeting());
    buffer.push(&buffer.clone()).unwrap();
    assert_eq!(leak_report().count(), 1);
    buffer.write_bytes(&[0; 5000]).unwrap();

    let report = leak_report();
    assert_eq!((report.count(), report.sites[0].bytes), (1, buffer.capacity()));
    assert!(report.sites[0].frames[0].contains("make_greeting"), "{report}");
}

#[test]
fn an_empty_buffer_is_tracked_from_its_first_write() {
    let _turn = tracking(LeakTracking::Every);
    let mut buffer = Buffer::new();
    assert!(leak_report().is_empty());
    buffer.write_bytes(b"x").unwrap();
    assert_eq!(leak_report().count(), 1);
}

#[test]
fn sampling_records_about_one_in_a_thousand_and_off_records_none() {
    for (mode, expected) in [(LeakTracking::Sampled, 90..=110), (LeakTracking::Off, 0..=0)] {
        let _turn = tracking(mode);
        let _kept: Vec<_> = (0..102_400).map(|_| make_greeting()).collect();
        assert!(expected.contains(&leak_report().count()), "{}", leak_report());
    }
}

#[test]
fn sampling_also_sees_threads_that_make_one_buffer_each() {
    let _turn = tracking(LeakTracking::Sampled);
    let _kept: Vec<_> = (0..3000).map(|_| thread::spawn(make_greeting).join().unwrap()).collect();
    assert!(!leak_report().is_empty());
}

#[test]
fn a_provider_names_the_site_and_may_use_the_handle() {
    thread_local! {
        static SCRIPTED: Cell<Option<BufferHandle>> = const { Cell::new(None) };
    }
    let _turn = tracking(LeakTracking::Every);
    set_site_provider(|| {
        let len = SCRIPTED.take()?.with(|buffer| Ok(buffer.len())).ok()?;
        Some(format!("app.py:{len}\nmain.py:1"))
    });
    let made = BufferHandle::new(make_greeting());
    SCRIPTED.set(Some(made));
    let slice = made.slice(..2).unwrap();
    made.release().unwrap();

    assert_eq!(leak_report().sites[0].frames, ["app.py:5", "main.py:1"]);
    slice.release().unwrap();
}

#[test]
fn the_environment_sets_the_initial_mode() {
    const EXPECTED: &str = "EXPECTED_LEAK_TRACKING";
    if let Ok(expected) = env::var(EXPECTED) {
        return assert_eq!(format!("{:?}", leak_tracking()), expected);
    }
    for (value, expected) in [("off", "Off"), ("every", "Every"), ("sampled", "Sampled"), ("", "Sampled")] {
        let mut rerun = Command::new(env::current_exe().unwrap());
        rerun.arg("the_environment_sets").env("FERRULE_LEAK_TRACKING", value).env(EXPECTED, expected);
        let output = String::from_utf8(rerun.output().unwrap().stdout).unwrap();
        assert!(output.contains("1 passed"), "{output}");
    }
}
