//! Writes a member's share of what a group has broadcast.

use super::Visit;
use super::link::Flags;
use crate::channel::group::Span;

impl Visit<'_> {
    /// Returns what is left of `span` when the budget has run out.
    pub(super) fn run_span(&mut self, mut span: Span) -> Option<Span> {
        let channel_id = self.io.channel.id();
        while let Some((batch, start)) = span.front() {
            if self.io.is(Flags::DROPS_WRITES | Flags::FAILED | Flags::ENDED) {
                break;
            }
            if self.calls_left == 0 {
                return Some(span);
            }
            self.io.begin_message(self.port, true).ok()?;
            let range = start..batch.len().min(start + self.calls_left);
            let (chain, mut wire) = self.wired();
            let next = chain.write_batch(&mut wire, batch, range, channel_id);
            self.calls_left -= next - start;
            span.advance(next);
            self.settle_failures();
        }
        None
    }
}
