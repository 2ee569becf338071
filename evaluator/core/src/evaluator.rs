//! A round of the whole evaluator: links, disk, requests and work, in that order.

use std::{rc::Rc, time::Duration};

use hushgate_link::{
    Address, Admission, Host, Listener, Node, PublicKey, Refusal, SecretKey,
    http::{Head, Reservation, Response, Service},
};

use crate::{
    Placements, Platform, Routes, Server,
    request::Exchange,
    wipe_stack,
    work::memory::{self, Promise},
};

/// What an evaluator's process runs: the core alone, or something around it.
pub trait Process: Node {
    /// Whether the provider has asked it to stop, and has been answered.
    fn has_stopped(&self) -> bool;
}

/// `R` answers the requests. It is the core's own server, or holds one and passes requests on.
pub struct Evaluator<R: Routes = Server>(pub Listener<Serving<R>>);

impl Evaluator {
    pub fn new(provider: PublicKey, platform: Rc<dyn Platform>, placements: Placements) -> Self {
        let secret = SecretKey::generate();
        let server = Server::new(secret.public(), provider, platform, placements);
        Self(Listener::new(secret, Serving(server.into())))
    }
}

impl<R: Routes> Evaluator<R> {
    pub fn server(&self) -> &Server {
        self.0.service.0.server()
    }
}

impl<R: Routes> Process for Evaluator<R> {
    fn has_stopped(&self) -> bool {
        self.server().stops_at.get().is_some_and(|moment| self.server().clock.get() >= moment)
    }
}

impl<R: Routes> Node for Evaluator<R> {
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
        let (server, open_links) = (self.server(), self.0.open_links(now));
        // The disk's rate and cover work follow which links are open, and nothing else. The host
        // sees that anyway. The gaps on any link could show work, so each gets cover.
        if let Some(deployment) = server.deployment() {
            let (store, ledger) = (deployment.manifest.store, deployment.ledger());
            let has_party = self.0.has_open_link(now, |key| ledger.roles.identify(key).is_some());
            deployment
                .storage
                .set_period(if has_party { store.tick() } else { store.idle_tick() }, now);
            server.platform.cover(open_links > 0 && deployment.manifest.network.cover_work);
        }
        server.clock.set(now);
        server.open_links.set(open_links);
        // Copying, hashing and wiping take about a nanosecond a byte.
        let serving = self.0.begin_round(now, deadline.saturating_sub(now)) as u64;
        let budget = budget.as_nanos() as u64;
        // A small job that has just arrived is answered in this same round.
        if self.server().work(budget - serving.min(budget * 3 / 4)) {
            self.0.serve(now);
        }
        self.0.prepare(now, deadline);
        wipe_stack();
    }

    fn burst_rate(&self, now: Duration) -> u64 {
        self.0.burst_rate(now)
    }
}

/// Routes, as a link's HTTP server calls them.
pub struct Serving<R>(pub Rc<R>);

impl<R: Routes> Service for Serving<R> {
    type Exchange = Exchange;

    fn admit(&self, peer: &PublicKey) -> Result<Admission, Refusal> {
        self.0.admit(peer)
    }

    fn reserve(&self, bytes: usize) -> Option<Reservation> {
        let has_room = memory::spare(&*self.0.server().platform) >= bytes as u64;
        has_room.then(|| Box::new(Promise::new(bytes as u64)) as _)
    }

    fn begin(&mut self, peer: &PublicKey, head: &Head) -> Result<Exchange, Response> {
        Ok(self.0.clone().begin(*peer, head)?)
    }

    fn receive(&mut self, exchange: &mut Exchange, bytes: &[u8]) -> usize {
        exchange.receive(bytes)
    }

    fn respond(&mut self, exchange: &mut Exchange) -> Option<Response> {
        exchange.respond()
    }

    fn delivered(&mut self, exchange: Exchange) {
        exchange.delivered();
    }
}
