//! The core's round, with the ring's work and a contributor's link to the finisher added.

use std::{rc::Rc, time::Duration};

use hushgate_core::{Evaluator, Platform, Program, kinds::Kinds, wipe_stack};
use hushgate_link::{Address, Host, Listener, Node, PublicKey, SecretKey};

use crate::Station;

pub struct RingEvaluator(Evaluator<Station>);

impl RingEvaluator {
    pub fn new(provider: PublicKey, platform: Rc<dyn Platform>, kinds: Kinds) -> Self {
        let secret = SecretKey::generate();
        let station = Station::new(&secret, provider, platform, kinds);
        Self(Evaluator(Listener::new(secret, station)))
    }

    fn station(&mut self) -> &mut Station {
        &mut self.0.0.service
    }
}

impl Program for RingEvaluator {
    fn has_stopped(&self) -> bool {
        self.0.has_stopped()
    }
}

impl Node for RingEvaluator {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        if let Some(dialer) = self.station().ring.dialer_mut() {
            dialer.tick(now, host);
        }
        self.0.tick(now, host);
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        self.0.receive(now, from, datagram, host);
        if let Some(dialer) = self.station().ring.dialer_mut() {
            dialer.receive(now, from, datagram, host);
        }
    }

    fn next_tick(&self, now: Duration) -> Duration {
        let dialled = self.0.0.service.ring.dialer().map_or(Duration::MAX, |it| it.next_tick(now));
        self.0.next_tick(now).min(dialled)
    }

    fn work(&mut self, now: Duration, budget: Duration, deadline: Duration) {
        self.0.work(now, budget, deadline);
        self.station().end_round();
        if let Some(dialer) = self.station().ring.dialer_mut() {
            dialer.work(now, budget, deadline);
            wipe_stack();
        }
    }

    fn burst_rate(&self, now: Duration) -> u64 {
        let dialled = self.0.0.service.ring.dialer().map_or(0, |it| it.burst_rate(now));
        self.0.burst_rate(now) + dialled
    }
}
