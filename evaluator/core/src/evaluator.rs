//! A round of the whole evaluator: links, disk, requests and work, in that order.

use std::{rc::Rc, time::Duration};

use hushgate_keeping::Custody;
use hushgate_link::{
    Address, Admission, Host, Listener, Node, PublicKey, Refusal,
    http::{Head, Reservation, Response, Service},
};
use hushgate_protocol::messages::Ending;

use crate::{
    Placements, Platform, Routes, Server,
    request::Exchange,
    wipe_stack,
    work::memory::{self, Promise},
};

/// What an evaluator's process runs: the core alone, or something around it.
pub trait Process: Node {
    /// Present once the process is to end.
    fn ending(&self) -> Option<Ending>;
}

/// `R` answers the requests. It is the core's own server, or holds one and passes requests on.
pub struct Evaluator<R: Routes = Server>(pub Listener<Serving<R>>);

impl Evaluator {
    pub fn new(provider: PublicKey, platform: Rc<dyn Platform>, placements: Placements) -> Self {
        Self::around(Server::new(provider, platform, placements))
    }
}

impl<R: Routes> Evaluator<R> {
    pub fn around(routes: R) -> Self {
        let secret = routes.server().secret.borrow().clone();
        Self(Listener::new(secret, Serving(routes.into())))
    }

    pub fn server(&self) -> &Server {
        self.0.service.0.server()
    }
}

impl<R: Routes> Process for Evaluator<R> {
    fn ending(&self) -> Option<Ending> {
        self.server().ending.get().filter(|it| self.server().clock.get() >= it.0).map(|it| it.1)
    }
}

impl<R: Routes> Node for Evaluator<R> {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        self.0.tick(now, host);
        self.server().with_custody(|custody| custody.links.tick(now, host));
        self.server().tick(now, self.0.next_tick(now));
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        let to_keepers = |it: &mut Custody| {
            it.links.has(from).then(|| it.links.receive(now, from, datagram, host))
        };
        if self.server().with_custody(to_keepers).flatten().is_none()
            && self.server().is_listening.get()
        {
            self.0.receive(now, from, datagram, host);
        }
    }

    fn next_tick(&self, now: Duration) -> Duration {
        let keepers = self.server().with_custody(|custody| custody.links.next_tick(now));
        let disk = self.server().deployment().map(|it| it.storage.next_tick());
        keepers.into_iter().chain(disk).fold(self.0.next_tick(now), Duration::min)
    }

    fn work(&mut self, now: Duration, budget: Duration, deadline: Duration) {
        let (server, open_links) = (self.server(), self.0.open_links(now));
        // The disk's rate and cover work follow which links are open, and nothing else. The host
        // sees that anyway. The gaps on any link could show work, so each gets cover.
        if let Some(deployment) = server.deployment() {
            let (manifest, ledger) = (deployment.manifest(), deployment.ledger());
            let has_party = self.0.has_open_link(now, |key| ledger.roles.identify(key).is_some());
            let is_fast = has_party || server.provisioning.borrow().strong_count() > 0;
            let period = if is_fast { manifest.store.tick() } else { manifest.store.idle_tick() };
            deployment.storage.set_period(period, now);
            server.platform.cover(open_links > 0 && manifest.network.cover_work);
        }
        server.begin_round(now);
        server.open_links.set(open_links);
        // Copying, hashing and wiping take about a nanosecond a byte.
        let serving = self.0.begin_round(now, deadline.saturating_sub(now)) as u64;
        let nanoseconds = budget.as_nanos() as u64;
        // A small job that has just arrived is answered in this same round.
        if self.server().work(nanoseconds - serving.min(nanoseconds * 3 / 4)) {
            self.0.serve(now);
        }
        self.server().end_round(open_links > 0, deadline);
        self.server().with_custody(|custody| custody.links.work(now, budget, deadline));
        if self.0.key() != self.server().own_key() {
            let secret = self.server().secret.borrow().clone();
            self.0.rekey(secret);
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
