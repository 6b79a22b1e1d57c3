//! Every interleaving of a loop's inbox. A lost wake-up shows as a deadlock.

use std::sync::Arc;

use loom::sync::{Condvar, Mutex};
use loom::thread;

use super::inbox::{Inbox, Wake};

/// Stands in for the poller's event descriptor: a wake-up stays until a poll takes it.
#[derive(Clone, Default)]
struct Poller(Arc<(Mutex<bool>, Condvar)>);

impl Wake for Poller {
    fn wake(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_one();
    }
}

impl Poller {
    fn poll(&self, blocks: bool) {
        let mut is_woken = self.0.0.lock().unwrap();
        while blocks && !*is_woken {
            is_woken = self.0.1.wait(is_woken).unwrap();
        }
        *is_woken = false;
    }
}

type Tasks = Arc<Inbox<u32, Poller>>;

fn model(run: fn(&Tasks, &Poller)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let poller = Poller::default();
        run(&Arc::new(Inbox::new(poller.clone())), &poller);
    });
}

fn spawn<T: 'static>(inbox: &Tasks, run: fn(&Tasks) -> T) -> thread::JoinHandle<T> {
    let inbox = inbox.clone();
    thread::spawn(move || run(&inbox))
}

/// The inbox's part of a turn, with a budget of one task.
fn turn(inbox: &Tasks, poller: &Poller, may_block: bool, done: &mut Vec<u32>) {
    poller.poll(inbox.try_sleep() && may_block);
    inbox.set_awake();
    inbox.take_tasks(1, done);
    let mut notified = Vec::new();
    inbox.take_notified(&mut notified);
    done.extend(notified);
}

/// Two tasks from one thread and a notification from another, which `next_turn` has to find.
fn assert_all_arrive(inbox: &Tasks, mut next_turn: impl FnMut(&mut Vec<u32>)) {
    let threads = [spawn(inbox, |it| it.push(1).and(it.push(2)).unwrap()), spawn(inbox, |it| it.notify(9))];
    let mut done = Vec::new();
    while done.len() < 3 {
        next_turn(&mut done);
    }
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    done.retain(|it| *it != 9);
    assert_eq!(done, [1, 2]);
}

#[test]
fn loom_a_loop_never_sleeps_on_work() {
    model(|inbox, poller| assert_all_arrive(inbox, |done| turn(inbox, poller, true, done)));
}

#[test]
fn loom_a_host_never_sleeps_on_work() {
    model(|inbox, poller| {
        assert_all_arrive(inbox, |done| {
            poller.poll(true);
            turn(inbox, poller, false, done);
            inbox.hand_to_host(false);
        });
    });
}

#[test]
fn loom_a_task_is_either_refused_or_taken_when_the_loop_ends() {
    model(|inbox, poller| {
        let threads = [spawn(inbox, |it| it.push(1).map(|()| 1)), spawn(inbox, |it| it.push(2).map(|()| 2))];
        let mut done = Vec::new();
        turn(inbox, poller, false, &mut done);
        done.extend(inbox.close());
        done.sort_unstable();
        let accepted: Vec<_> = threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
        assert_eq!(done, accepted);
    });
}
