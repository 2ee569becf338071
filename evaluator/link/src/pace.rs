//! The clock, the tick, and the order of things within it.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use crate::DATAGRAM_BYTES;

/// Where a peer is, and which of this machine's addresses it has dialled, if the system tells. An
/// answer from another one would not get through the peer's NAT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub remote: SocketAddr,
    pub local: Option<IpAddr>,
}

impl From<SocketAddr> for Address {
    fn from(remote: SocketAddr) -> Self {
        Self { remote, local: None }
    }
}

/// What a node may ask of the machine it runs on. Nothing that comes back is trusted.
pub trait Host {
    fn clock(&mut self) -> Duration;
    fn send(&mut self, to: Address, datagram: &[u8]);
    /// Sends full datagrams that lie end to end, in one call if the system can.
    fn send_burst(&mut self, to: Address, datagrams: &[u8]) {
        datagrams.chunks(DATAGRAM_BYTES).for_each(|datagram| self.send(to, datagram));
    }
    /// Fills `buffer` with a datagram that is waiting, if there is one.
    fn receive(&mut self, buffer: &mut [u8]) -> Option<(Address, usize)>;
}

/// One end of any number of links.
pub trait Node {
    /// Does all that the host can see and that is due: sends, reads and writes.
    fn tick(&mut self, now: Duration, host: &mut dyn Host);
    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host);
    fn next_tick(&self, now: Duration) -> Duration;
    /// Works for about `budget`, and readies the datagrams that are due by `deadline`.
    fn work(&mut self, now: Duration, budget: Duration, deadline: Duration);
    /// The packets a second of all open links that send bursts.
    fn burst_rate(&self, _now: Duration) -> u64 {
        0
    }
}

/// So that a flood delays no tick for long.
const DATAGRAMS_PER_ROUND: usize = 128;
/// To fill and seal a datagram, and to hand on one that has arrived.
const PACKET_NANOSECONDS: u64 = 1500;
/// Work goes on, slowly, on a machine that cannot keep up with its ticks.
const LEAST_BUDGET: Duration = Duration::from_micros(20);

/// Runs one round and says how long to wait for the next. The calls made to the host do not
/// depend on the work: it is metered by estimate, not by looking at the clock.
pub fn round(node: &mut dyn Node, host: &mut dyn Host, clock: &mut Clock) -> Duration {
    let now = clock.read(host.clock());
    node.tick(now, host);
    let mut buffer = [0; 2048];
    let burst_rate = node.burst_rate(now);
    // A millisecond of bursts is two ticks.
    for _ in 0..DATAGRAMS_PER_ROUND + burst_rate as usize / 1000 {
        let Some((from, length)) = host.receive(&mut buffer) else { break };
        if let Some(datagram) = buffer.get(..length) {
            node.receive(now, from, datagram, host);
        }
    }
    let deadline = node.next_tick(now);
    let left = deadline.saturating_sub(clock.read(host.clock()));
    let for_bursts = left * (burst_rate * PACKET_NANOSECONDS / 1_000_000) as u32 / 1000;
    node.work(now, (left * 3 / 5).saturating_sub(for_bursts).max(LEAST_BUDGET), deadline);
    clock.wait_until(host.clock(), deadline)
}

/// Time that moves forward at a bounded pace, whatever the host's clock does.
#[derive(Default)]
pub struct Clock {
    now: Duration,
    last_reading: Option<Duration>,
    awaited: Duration,
}

impl Clock {
    /// A jump counts as no more than this, so it expires no job and no session.
    const LONGEST_STEP: Duration = Duration::from_secs(2);

    fn read(&mut self, reading: Duration) -> Duration {
        let step = reading.saturating_sub(self.last_reading.replace(reading).unwrap_or(reading));
        // A wait counts in full even if the clock stood still.
        self.now = (self.now + step.min(Self::LONGEST_STEP)).max(self.awaited);
        self.now
    }

    fn wait_until(&mut self, reading: Duration, deadline: Duration) -> Duration {
        let left = deadline.saturating_sub(self.read(reading));
        self.awaited = deadline;
        left
    }
}

/// Fires on the multiples of a period, so equal rates share their wake-ups.
#[derive(Clone, Copy, Debug)]
pub struct Ticker {
    period: Duration,
    due: Duration,
}

impl Ticker {
    pub fn new(period: Duration, now: Duration) -> Self {
        let late = now.as_nanos() % period.as_nanos();
        Self { period, due: now + period - Duration::from_nanos(late as u64) }
    }

    pub fn due(&self) -> Duration {
        self.due
    }

    /// Whether a tick has come. Those that were missed are skipped.
    pub fn fire(&mut self, now: Duration) -> bool {
        let has_come = now >= self.due;
        if has_come {
            *self = Self::new(self.period, now);
        }
        has_come
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    #[test]
    fn missed_ticks_are_not_made_up() {
        let mut ticker = Ticker::new(ms(10), ms(0));
        assert!(!ticker.fire(ms(9)));
        assert!(ticker.fire(ms(55)));
        assert!(!ticker.fire(ms(59)));
        assert_eq!(ticker.due(), ms(60));
    }

    #[test]
    fn the_clock_survives_going_back_jumping_and_stalling() {
        let mut clock = Clock::default();
        let readings = [1000, 1005, 3, 10, 9_000_000].map(|reading| clock.read(ms(reading)));
        assert_eq!(readings, [0, 5, 5, 12, 2012].map(ms));
        assert_eq!(clock.wait_until(ms(9_000_000), ms(2020)), ms(8));
        assert_eq!(clock.read(ms(9_000_000)), ms(2020));
    }
}
