//! Finds out whether the path carries a link's rate, from the numbers in the peer's frames.

use std::time::Duration;

use crate::frame::Trailer;

/// A span is judged once it has lasted so long and so many frames have been sent in it.
const SPAN: Duration = Duration::from_millis(500);
const LEAST_FRAMES: u64 = 250;

/// Over a quarter of one direction's datagrams were lost, in two spans in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub rate: u32,
    /// The packets a second that arrived.
    pub carried: u32,
}

/// One direction's frames in the current span.
#[derive(Clone, Copy, Default)]
struct Count {
    newest: u64,
    sent: u64,
    arrived: u64,
}

impl Count {
    /// Says how many frames are new.
    fn advance(&mut self, newest: u64) -> u64 {
        let new = newest.saturating_sub(self.newest);
        (self.newest, self.sent) = (self.newest + new, self.sent + new);
        new
    }
}

#[derive(Default)]
pub struct Gauge {
    start: Duration,
    inward: Count,
    outward: Count,
    was_short: bool,
    pub shortfall: Option<Shortfall>,
}

impl Gauge {
    pub fn note(&mut self, trailer: &Trailer, now: Duration) {
        self.inward.advance(trailer.frame);
        self.inward.arrived += 1;
        let new = self.outward.advance(trailer.newest_seen);
        let covered = u64::MAX.checked_shr(64 - new.min(64) as u32).unwrap_or(0);
        self.outward.arrived += u64::from((trailer.seen & covered).count_ones());
        if now >= self.start + SPAN && self.inward.sent >= LEAST_FRAMES {
            self.judge(trailer.rate, now);
        }
    }

    fn judge(&mut self, rate: u32, now: Duration) {
        let is_short = |count: &Count| count.arrived < count.sent / 4 * 3;
        let arrived = [self.inward, self.outward].into_iter().filter(is_short).map(|it| it.arrived);
        let carried = arrived.min().map(|it| (it as f64 / (now - self.start).as_secs_f64()) as u32);
        self.shortfall =
            carried.filter(|_| self.was_short).map(|carried| Shortfall { rate, carried });
        (self.start, self.was_short) = (now, carried.is_some());
        for count in [&mut self.inward, &mut self.outward] {
            (count.sent, count.arrived) = (0, 0);
        }
    }
}
