//! Shares a loop's time between handshakes and everything else.

use std::time::{Duration, Instant};

/// A turn starts no more handshake steps once they have taken this long.
const SHARE_OF_A_TURN: Duration = Duration::from_millis(1);

/// Places ahead can empty at once, when their peers give up.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

/// One for each loop. Those that it turns away sleep until their place is likely to come up, so a
/// turn's cost does not grow with their number.
#[derive(Default)]
pub(super) struct Gate {
    turn: Option<Instant>,
    spent: Duration,
    usual_step: Duration,
    /// How many places have been taken, and how many of those given up.
    taken: u64,
    left: u64,
}

/// A place in the queue; lower is sooner.
#[derive(Clone, Copy)]
pub(super) struct Place(u64);

impl Gate {
    /// Whether the turn that began at `turn` has time for another step.
    pub(super) fn has_time(&mut self, turn: Instant) -> bool {
        if self.turn.replace(turn) != Some(turn) {
            self.spent = Duration::ZERO;
        }
        self.spent < SHARE_OF_A_TURN
    }

    pub(super) fn has_queue(&self) -> bool {
        self.taken > self.left
    }

    pub(super) fn charge(&mut self, step: Duration) {
        self.spent += step;
        self.usual_step = (self.usual_step * 7 + step) / 8;
    }

    /// A handshake that has begun goes first: under overload, some should finish and not all time out.
    pub(super) fn join(&mut self, has_begun: bool) -> Place {
        self.taken += 1;
        Place(if has_begun { 0 } else { self.taken - 1 })
    }

    pub(super) fn leave(&mut self) {
        self.left += 1;
    }

    /// The least time that those ahead of `place` will take.
    pub(super) fn sleep_for(&self, place: Place) -> Duration {
        let ahead = place.0.saturating_sub(self.left).try_into().unwrap_or(u32::MAX);
        self.usual_step.saturating_mul(ahead).min(LONGEST_SLEEP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_turn_gets_one_share_and_later_places_sleep_longer() {
        let (mut gate, turn, step) = (Gate::default(), Instant::now(), Duration::from_micros(300));
        let mut steps = 0;
        while gate.has_time(turn) {
            gate.charge(step);
            steps += 1;
        }
        assert_eq!(steps, 4);
        assert!(gate.has_time(turn + step) && !gate.has_queue());

        let places: Vec<_> = (0..10_000).map(|_| gate.join(false)).collect();
        let begun = gate.join(true);
        assert_eq!([places[0], begun].map(|place| gate.sleep_for(place)), [Duration::ZERO; 2]);
        assert!(gate.sleep_for(places[10]) < gate.sleep_for(places[100]));
        assert_eq!(gate.sleep_for(places[9999]), LONGEST_SLEEP);
        (0..10_000).for_each(|_| gate.leave());
        assert!(gate.has_queue() && gate.sleep_for(places[9999]).is_zero());
    }
}
