//! A round of the whole evaluator: links, disk, requests and work, in that order.

use std::{borrow::BorrowMut, rc::Rc, time::Duration};

use hushgate_link::{Address, Host, Listener, Node, PublicKey, SecretKey, http::Service};

use crate::{Platform, Server, kinds::Kinds, wipe_stack};

/// What an evaluator's process runs: the core alone, or something around it.
pub trait Program: Node {
    /// Whether the provider has asked it to stop, and has been answered.
    fn has_stopped(&self) -> bool;
}

/// `S` answers the requests. It is the core's own server, or holds one and passes requests on.
pub struct Evaluator<S: Service = Server>(pub Listener<S>);

impl Evaluator {
    pub fn new(provider: PublicKey, platform: Rc<dyn Platform>, kinds: Kinds) -> Self {
        let secret = SecretKey::generate();
        let server = Server::new(secret.public(), provider, platform, kinds);
        Self(Listener::new(secret, server))
    }
}

impl<S: Service + BorrowMut<Server>> Evaluator<S> {
    fn server(&self) -> &Server {
        self.0.service.borrow()
    }
}

impl<S: Service + BorrowMut<Server>> Program for Evaluator<S> {
    fn has_stopped(&self) -> bool {
        self.server().stops_at.is_some_and(|moment| self.server().now >= moment)
    }
}

impl<S: Service + BorrowMut<Server>> Node for Evaluator<S> {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        self.0.tick(now, host);
        self.server().tick(now, self.0.next_tick(now));
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        self.0.receive(now, from, datagram, host);
    }

    fn next_tick(&self, now: Duration) -> Duration {
        let links = self.0.next_tick(now);
        self.server().deployment().map_or(links, |it| links.min(it.storage.next_tick()))
    }

    fn work(&mut self, now: Duration, budget: Duration, deadline: Duration) {
        let open_links = self.0.open_links(now);
        if let Some(deployment) = self.server().deployment() {
            let is_party = |key: &PublicKey| deployment.callers.identify(key).is_some();
            deployment.follow_links(now, self.0.has_open_link(now, is_party), open_links > 0);
        }
        let server: &mut Server = self.0.service.borrow_mut();
        (server.now, server.open_links) = (now, open_links);
        // Copying, hashing and wiping take about a nanosecond a byte.
        let serving = self.0.begin_round(now, deadline.saturating_sub(now)) as u64;
        let budget = budget.as_nanos() as u64;
        // A small job that has just arrived is answered in this same round.
        if self.0.service.borrow_mut().work(budget - serving.min(budget * 3 / 4)) {
            self.0.serve(now);
        }
        self.0.prepare(now, deadline);
        wipe_stack();
    }

    fn burst_rate(&self, now: Duration) -> u64 {
        self.0.burst_rate(now)
    }
}
