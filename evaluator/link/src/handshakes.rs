//! The handshakes that wait for an answer. Addresses take turns, so none can crowd out another.

use std::{collections::VecDeque, net::IpAddr, time::Duration};

pub const WAITING_HANDSHAKES: usize = 256;
/// As in WireGuard, load begins at an eighth full, and lasts for a second.
const LOAD: usize = WAITING_HANDSHAKES / 8;
const LOAD_LASTS: Duration = Duration::from_secs(1);

/// A line for each address, in the order of their turns. No line is empty.
pub struct Handshakes<T> {
    lines: VecDeque<(IpAddr, VecDeque<T>)>,
    count: usize,
    load_ends: Duration,
}

impl<T> Default for Handshakes<T> {
    fn default() -> Self {
        Self { lines: VecDeque::new(), count: 0, load_ends: Duration::ZERO }
    }
}

impl<T> Handshakes<T> {
    /// Under load, a caller must show with a cookie that its address is real.
    pub fn is_under_load(&mut self, now: Duration) -> bool {
        if self.count >= LOAD {
            self.load_ends = now + LOAD_LASTS;
        }
        now < self.load_ends
    }

    /// When there are too many, the longest line loses its last.
    pub fn push(&mut self, from: IpAddr, handshake: T) {
        match self.lines.iter_mut().find(|(address, _)| *address == from) {
            Some((_, line)) => line.push_back(handshake),
            None => self.lines.push_back((from, [handshake].into())),
        }
        if self.count < WAITING_HANDSHAKES {
            self.count += 1;
        } else if let Some((_, longest)) = self.lines.iter_mut().max_by_key(|(_, it)| it.len()) {
            longest.pop_back();
            self.lines.retain(|(_, line)| !line.is_empty());
        }
    }

    pub fn pop(&mut self) -> Option<T> {
        let (address, mut line) = self.lines.pop_front()?;
        let first = line.pop_front();
        self.count -= 1;
        self.lines.extend((!line.is_empty()).then_some((address, line)));
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_waits_for_one_turn_of_each_address_that_floods() {
        let mut waiting = Handshakes::default();
        for host in [1, 2].repeat(1000).into_iter().chain([3]) {
            waiting.push([127, 0, 0, host].into(), host);
        }
        assert!(waiting.is_under_load(Duration::ZERO));
        let order: Vec<_> = std::iter::from_fn(|| waiting.pop()).collect();
        assert_eq!((&order[..4], order.len()), (&[1, 2, 3, 1][..], WAITING_HANDSHAKES));
        assert!(waiting.is_under_load(LOAD_LASTS / 2) && !waiting.is_under_load(LOAD_LASTS));
    }
}
