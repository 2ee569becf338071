//! The core's round, with the ring's work and a contributor's link to the finisher added.

use std::{rc::Rc, time::Duration};

use hushgate_client::Dialer;
use hushgate_core::{Evaluator, Placements, Platform, Process, wipe_stack};
use hushgate_link::{Address, Host, Node, PublicKey};
use hushgate_protocol::messages::Ending;

use crate::Station;

pub struct RingEvaluator(Evaluator<Station>);

impl RingEvaluator {
    pub fn new(provider: PublicKey, platform: Rc<dyn Platform>, placements: Placements) -> Self {
        Self(Evaluator::around(Station::new(provider, platform, placements)))
    }

    /// Acts on the link to the finisher, if there is one. It shares the listener's socket.
    fn dialled<T>(&self, act: impl FnOnce(&mut Dialer) -> T) -> Option<T> {
        let session = self.0.0.service.0.ring.borrow().session()?;
        Some(act(&mut session.link.borrow_mut().dialer))
    }
}

impl Process for RingEvaluator {
    fn ending(&self) -> Option<Ending> {
        self.0.ending()
    }
}

impl Node for RingEvaluator {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        self.dialled(|dialer| dialer.tick(now, host));
        self.0.tick(now, host);
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        self.0.receive(now, from, datagram, host);
        self.dialled(|dialer| dialer.receive(now, from, datagram, host));
    }

    fn next_tick(&self, now: Duration) -> Duration {
        self.0.next_tick(now).min(self.dialled(|it| it.next_tick(now)).unwrap_or(Duration::MAX))
    }

    fn work(&mut self, now: Duration, budget: Duration, deadline: Duration) {
        self.0.work(now, budget, deadline);
        self.0.0.service.0.end_round();
        if self.dialled(|dialer| dialer.work(now, budget, deadline)).is_some() {
            wipe_stack();
        }
    }

    fn burst_rate(&self, now: Duration) -> u64 {
        self.0.burst_rate(now) + self.dialled(|it| it.burst_rate(now)).unwrap_or(0)
    }
}
