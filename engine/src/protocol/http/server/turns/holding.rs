//! What keeps a channel open, reading or paused until a turn has come.

use super::Turns;
use crate::PauseGuard;

const LABEL: &str = "HTTP request";

impl Turns {
    /// Keeps the peer's half-close, and a drain, from closing the channel before `turn`.
    pub(crate) fn hold_until(&self, turn: u64) {
        if let Some(mut state) = self.lock().ok().filter(|_| self.turn() < turn) {
            let hold =
                state.hold.take().map(|(_, hold)| hold).or_else(|| self.channel().hold_for(LABEL).ok());
            state.hold = hold.map(|hold| (turn, hold));
            self.unlock(state);
        }
    }

    /// Lets a draining channel go on reading until `turn`.
    pub(crate) fn read_until(&self, turn: u64) {
        let hold = self.channel().hold_for_input(LABEL).ok();
        if let Some(mut state) = self.lock().ok().filter(|_| self.turn() < turn) {
            let _earlier = std::mem::replace(&mut state.hold, hold.map(|hold| (turn, hold)));
            self.unlock(state);
        }
    }

    pub(crate) fn pause_until(&self, turn: u64, pause: PauseGuard) {
        if let Some(mut state) = self.lock().ok().filter(|_| self.turn() < turn) {
            let _earlier = state.pause.replace((turn, pause));
            self.unlock(state);
        }
    }
}
