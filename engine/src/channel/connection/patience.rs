//! The limits on how long a channel may stay unwritable, paused, or inside a frame.

use std::time::Instant;

use super::Visit;
use super::link::Flags;
use crate::pipeline::{CloseReason, Host};
use crate::{Error, ErrorKind, log};

/// When each state will have lasted too long, while the channel is in it.
#[derive(Default)]
pub(super) struct Patience {
    unwritable: Option<Instant>,
    frame: Option<Instant>,
    pause: Option<Instant>,
    has_warned_of_pause: bool,
}

impl Patience {
    pub(super) fn deadline(&self) -> Option<Instant> {
        [self.unwritable, self.frame, self.pause].into_iter().flatten().min()
    }
}

impl Visit<'_> {
    /// At the end of a visit, whose work may have ended a state just in time.
    #[inline]
    pub(super) fn time_states(&mut self) {
        let options = &self.io.settings().options;
        if self.io.is(Flags::TOLD_UNWRITABLE | Flags::PAUSED | Flags::TIMED)
            || options.frame_timeout.is_some()
        {
            self.set_clocks();
            self.lose_patience();
        }
    }

    #[inline(never)]
    fn set_clocks(&mut self) {
        let (options, now) = (&self.io.settings().options, self.io.clock.now);
        let is_reading = self.is_taking_input() && !self.is_input_held();
        let frame_since =
            options.frame_timeout.and_then(|_| self.chain.time_unfinished_frames(now, is_reading));
        let link = &mut *self.io.link;
        let before = link.rare.as_mut().and_then(|rare| rare.patience.take()).unwrap_or_default();
        let is = |flag| link.flags.contains(flag) && !link.flags.contains(Flags::WANTS_CLOSE);
        let is_unwritable = is(Flags::TOLD_UNWRITABLE) && !is(Flags::WANTS_FIN);
        let is_paused = is(Flags::PAUSED) && !before.has_warned_of_pause;
        let patience = Patience {
            unwritable: options
                .unwritable_timeout
                .filter(|_| is_unwritable)
                .map(|it| before.unwritable.unwrap_or(now + it)),
            frame: options.frame_timeout.zip(frame_since).map(|(timeout, since)| since + timeout),
            pause: options.pause_warning.filter(|_| is_paused).map(|it| before.pause.unwrap_or(now + it)),
            has_warned_of_pause: before.has_warned_of_pause,
        };
        link.flags.set(Flags::TIMED, patience.deadline().is_some() || patience.has_warned_of_pause);
        if link.flags.contains(Flags::TIMED) {
            link.rare().patience = Some(Box::new(patience));
        }
    }

    /// The state has changed and may change back within this visit, which must start its clock again.
    pub(super) fn forget_unwritable_time(&mut self) {
        self.patience().into_iter().for_each(|it| it.unwritable = None);
    }

    pub(super) fn forget_pause_time(&mut self) {
        self.patience().into_iter().for_each(|it| (it.pause, it.has_warned_of_pause) = (None, false));
    }

    fn patience(&mut self) -> Option<&mut Patience> {
        self.io.link.rare.as_mut()?.patience.as_deref_mut()
    }

    fn lose_patience(&mut self) {
        let (now, channel, options) = (self.io.clock.now, self.io.channel, &self.io.settings().options);
        let Some(patience) = self.patience() else { return };
        let is_over = |deadline: &mut Option<Instant>| deadline.take_if(|at| *at <= now).is_some();
        let (pause, frame, unwritable) =
            (is_over(&mut patience.pause), is_over(&mut patience.frame), is_over(&mut patience.unwritable));
        if pause {
            patience.has_warned_of_pause = true;
            let time = options.pause_warning.unwrap_or_default();
            log::warning!(channel, "reading has been paused for {time:?}; a call to resume may be missing");
        }
        if frame {
            let time = options.frame_timeout.unwrap_or_default();
            let text = format!("a frame was not finished within the frame_timeout of {time:?}");
            self.io.close(Error::new(ErrorKind::TimedOut, text));
        }
        if unwritable {
            let _ = channel.abort_with(CloseReason::SlowConsumer);
        }
    }
}
