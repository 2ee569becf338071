//! A keeper's round: its links, Raft's clock, and the mail.

use std::{collections::BTreeMap, time::Duration};

use hushgate_keeping::{Message, Setting, Surroundings};
use hushgate_link::{Address, Host, Listener, Node, Ticker};
use hushgate_protocol::Hash;

use crate::service::Desk;

const RAFT_TICK: Duration = Duration::from_millis(100);
/// Raft repeats what is lost, so mail that cannot leave is dropped beyond this much.
const MOST_MAIL: usize = 1024;

pub struct Keeper {
    listener: Listener<Desk>,
    ticker: Ticker,
}

impl Keeper {
    /// `quote` is called once, with the report data that this keeper's quote must have.
    pub fn new<E>(
        setting: Setting,
        measurement: Hash,
        machine: Box<dyn Surroundings>,
        quote: impl FnOnce([u8; 64]) -> Result<Vec<u8>, E>,
    ) -> Result<Self, E> {
        let mut desk = Desk::new(setting, measurement, machine);
        let secret = desk.links.secret.clone();
        desk.links.quote = Some(quote(desk.links.setting.report_data(&secret.public()))?);
        Ok(Self {
            listener: Listener::new(secret, desk),
            ticker: Ticker::new(RAFT_TICK, Duration::ZERO),
        })
    }

    /// In how many groups it votes, and in how many it only has a copy.
    pub fn standing(&self) -> (usize, usize) {
        let desk = &self.listener.service;
        let held = desk.groups.values().filter(|it| it.1.deposit().is_some());
        let (votes, copies): (Vec<_>, Vec<_>) =
            held.partition(|it| it.1.members().voters.contains(&desk.own()));
        (votes.len(), copies.len())
    }

    fn keep_time(&mut self, now: Duration) {
        let callers = Vec::from_iter(self.listener.addresses(now));
        let desk = &mut self.listener.service;
        desk.tidy();
        for (key, address) in callers {
            let is_known = desk.links.known().iter().any(|it| it.0 == key);
            if !is_known && desk.callers.get(&key).is_some_and(|it| it.2) {
                desk.links.dial(address.remote, now);
            }
        }
        let live = Vec::from_iter(desk.groups.values().map(|it| desk.live(&it.0)));
        desk.groups.values_mut().zip(live).for_each(|((_, group), live)| group.tick(&live));
    }

    fn send_mail(&mut self, now: Duration) {
        let (desk, mut by_link) = (&mut self.listener.service, BTreeMap::<_, Vec<_>>::new());
        let waiting = desk.groups.iter().filter(|it| !it.1.1.mail.is_empty());
        for (id, fellows) in Vec::from_iter(waiting.map(|(id, it)| (*id, desk.fellows(&it.0)))) {
            let Some((charter, group)) = desk.groups.get_mut(&id) else { continue };
            group.mail.drain(..group.mail.len().saturating_sub(MOST_MAIL));
            group.mail.retain_mut(|(to, bytes)| match fellows.get(to) {
                Some(address) if desk.links.all[address].has_room() => {
                    by_link
                        .entry(*address)
                        .or_default()
                        .push((charter.clone(), std::mem::take(bytes).into()));
                    false
                }
                other => other.is_some(),
            });
        }
        for (address, link) in desk.links.all.iter_mut().filter(|it| it.1.has_room()) {
            let mail = by_link.remove(address).unwrap_or_default();
            if !mail.is_empty() || now >= link.asked + 2 * RAFT_TICK {
                link.send(&Message::Keeper(mail), (), now);
            }
        }
    }
}

impl Node for Keeper {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        self.listener.tick(now, host);
        self.listener.service.links.tick(now, host);
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        self.listener.receive(now, from, datagram, host);
        self.listener.service.links.receive(now, from, datagram, host);
    }

    fn next_tick(&self, now: Duration) -> Duration {
        self.listener.next_tick(now).min(self.listener.service.links.next_tick(now))
    }

    fn work(&mut self, now: Duration, budget: Duration, deadline: Duration) {
        let desk = &mut self.listener.service;
        desk.now = now;
        desk.links.collect(now, &*desk.machine);
        if self.ticker.fire(now) {
            self.keep_time(now);
        }
        self.listener.begin_round(now, deadline.saturating_sub(now));
        // One link's message can complete the majority for which another waits.
        self.listener.serve(now);
        self.send_mail(now);
        self.listener.prepare(now, deadline);
        self.listener.service.links.work(now, budget, deadline);
    }
}
