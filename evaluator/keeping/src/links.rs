//! Constant-rate links to keepers: those that the host names, and those that these know.

use std::{collections::BTreeMap, net::SocketAddr, rc::Rc, sync::Arc, time::Duration};

use hushgate_link::{
    Address, DEFAULT_RATE, Destination, Dialer, Host, Node, PublicKey, SecretKey,
    calls::{Call, Calls},
};

use crate::{Credential, Message, Peer, Reply, Setting, Surroundings, decode, encode};

/// A link that has been silent for so long is dialled anew.
const SILENCE: Duration = Duration::from_secs(5);
const MOST_LINKS: usize = 16;
const MOST_CALLS: usize = 3;

/// `T` is what its user remembers of each request.
pub struct Link<T> {
    calls: Calls,
    /// Present once it has greeted back.
    pub peer: Option<Rc<Peer>>,
    greeting: Option<Call>,
    under_way: Vec<(Call, T)>,
    pub asked: Duration,
    pub heard: Duration,
}

impl<T> Link<T> {
    pub fn send(&mut self, message: &Message, about: T, now: Duration) {
        let call = post(&mut self.calls, message);
        self.under_way.push((call, about));
        self.asked = now;
    }

    pub fn under_way(&self) -> impl Iterator<Item = &T> {
        self.under_way.iter().map(|it| &it.1)
    }

    pub fn has_room(&self) -> bool {
        self.peer.is_some() && self.under_way.len() < MOST_CALLS
    }
}

fn post(calls: &mut Calls, message: &Message) -> Call {
    calls.call("POST", "/", [Arc::new(encode(message))].into())
}

pub struct Links<T> {
    pub secret: SecretKey,
    pub setting: Setting,
    /// This process's own. Nothing is dialled before it is there.
    pub quote: Option<Vec<u8>>,
    pub all: BTreeMap<SocketAddr, Link<T>>,
    /// Addresses that have led back to this process.
    own: Vec<SocketAddr>,
}

impl<T> Links<T> {
    pub fn new(setting: Setting) -> Self {
        let (quote, all, own) = Default::default();
        Self { secret: SecretKey::generate(), setting, quote, all, own }
    }

    pub fn credential(&self, machine: &dyn Surroundings) -> Option<Credential> {
        Some(Credential { quote: self.quote.clone()?, collateral: machine.collateral() })
    }

    pub fn dial(&mut self, address: SocketAddr, now: Duration) {
        if self.all.len() < MOST_LINKS && !self.own.contains(&address) {
            self.all.entry(canonical(address)).or_insert_with(|| {
                let destination = Destination::evaluator(address, DEFAULT_RATE);
                let calls = Calls::new(Dialer::new(self.secret.clone(), destination));
                let (peer, greeting, under_way, asked) = Default::default();
                Link { calls, peer, greeting, under_way, asked, heard: now }
            });
        }
    }

    /// The keepers that have greeted, and where.
    pub fn known(&self) -> Vec<(PublicKey, SocketAddr)> {
        self.all.iter().filter_map(|(at, link)| Some((link.peer.as_ref()?.key, *at))).collect()
    }

    /// Keeps the links up, and gives the replies that have arrived.
    pub fn collect(
        &mut self,
        now: Duration,
        machine: &dyn Surroundings,
    ) -> Vec<(SocketAddr, T, Reply)> {
        if self.quote.is_some() {
            self.setting.addresses.clone().into_iter().for_each(|it| self.dial(it, now));
        }
        let (mut replies, own_key) = (Vec::new(), self.secret.public());
        let mut all = std::mem::take(&mut self.all);
        all.retain(|&address, link| {
            link.calls.work();
            let Ok(key) = link.calls.dialer.peer() else { return false };
            if key == Some(own_key) {
                self.own.push(address);
                return false;
            }
            if let Some(key) = key.filter(|_| link.peer.is_none()) {
                let greeting = link.greeting.get_or_insert_with(|| {
                    let credential = self.credential(machine).expect("it is there before any link");
                    post(&mut link.calls, &Message::Greeting(credential))
                });
                let credential = greeting.poll().and_then(|it| decode(&it.ok()?.bytes()));
                link.peer =
                    credential.and_then(|it| Peer::new(key, it, &self.setting)).map(Rc::new);
            }
            for (call, about) in std::mem::take(&mut link.under_way) {
                match call.poll().map(|it| decode::<Reply>(&it.ok()?.bytes())) {
                    None => link.under_way.push((call, about)),
                    Some(None) => return false,
                    Some(Some(reply)) => {
                        link.heard = now;
                        replies.push((address, about, reply));
                    }
                }
            }
            now < link.heard + SILENCE
        });
        self.all = all;
        for &(key, address) in replies.iter().flat_map(|it| &it.2.keepers) {
            if key != own_key && self.known().iter().all(|it| it.0 != key) {
                self.dial(address, now);
            }
        }
        replies
    }

    pub fn has(&self, from: Address) -> bool {
        self.all.contains_key(&canonical(from.remote))
    }
}

/// A socket for both families names an IPv4 peer by an IPv6 address.
fn canonical(address: SocketAddr) -> SocketAddr {
    (address.ip().to_canonical(), address.port()).into()
}

impl<T> Node for Links<T> {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        self.all.values_mut().for_each(|link| link.calls.dialer.tick(now, host));
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        if let Some(link) = self.all.get_mut(&canonical(from.remote)) {
            link.calls.dialer.receive(now, from, datagram, host);
        }
    }

    fn next_tick(&self, now: Duration) -> Duration {
        self.all
            .values()
            .map(|link| link.calls.dialer.next_tick(now))
            .min()
            .unwrap_or(Duration::MAX)
    }

    fn work(&mut self, now: Duration, budget: Duration, deadline: Duration) {
        for link in self.all.values_mut() {
            link.calls.work();
            link.calls.dialer.work(now, budget, deadline);
        }
    }
}
