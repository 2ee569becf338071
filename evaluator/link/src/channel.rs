//! What both ends of a link have in common: sessions, repair, TCP and the tick.

use std::{collections::VecDeque, net::Ipv4Addr, time::Duration};

use gotatun::packet::{Packet, WgData};

use crate::{
    Ticker,
    frame::{self, PACKET_BYTES, Trailer},
    random_bytes,
    repair::{Receiver, Sender},
    tcp::Stack,
    wireguard::{REJECT_AFTER, Session},
};

/// A rekey's predecessors stay, for the datagrams that are still under way.
const SESSIONS: usize = 3;
/// Bounds the time that a burst of repaired packets takes from one round.
const DELIVERIES_PER_ROUND: usize = 32;

pub struct Channel {
    pub stack: Stack,
    pub ticker: Ticker,
    pub rate: u32,
    pub heard: Duration,
    pub is_leaving: bool,
    instance: u32,
    /// Newest first.
    sessions: VecDeque<Session>,
    /// Absent towards a stock peer, which sends no trailers.
    repair: Option<(Sender, Receiver)>,
    unordered: VecDeque<Vec<u8>>,
    cover: Vec<u8>,
    sealed: Option<Packet>,
    /// Whether it is settled what the next tick sends, if anything.
    is_prepared: bool,
}

impl Channel {
    pub fn new(
        local: Ipv4Addr,
        remote: Ipv4Addr,
        rate: u32,
        is_stock: bool,
        now: Duration,
    ) -> Self {
        // Half a second of traffic: a 100 ms round trip with room for several repairs.
        let window = (rate as usize / 2).clamp(32, 1024);
        Self {
            stack: Stack::new(local, window * PACKET_BYTES),
            ticker: Ticker::new(Duration::from_secs(1) / rate, now),
            rate,
            heard: now,
            is_leaving: false,
            instance: u32::from_le_bytes(random_bytes()).max(1),
            sessions: VecDeque::new(),
            repair: (!is_stock).then(|| (Sender::new(window as u64), Receiver::new(window as u64))),
            unordered: VecDeque::new(),
            cover: frame::cover(local, remote),
            sealed: None,
            is_prepared: false,
        }
    }

    pub fn is_stock(&self) -> bool {
        self.repair.is_none()
    }

    pub fn address_cover(&mut self, local: Ipv4Addr, remote: Ipv4Addr) {
        self.cover = frame::cover(local, remote);
    }

    /// Makes `session` the one to send with, and returns the one that this retires.
    pub fn adopt(&mut self, session: Session) -> Option<Session> {
        self.sessions.push_front(session);
        (self.sessions.len() > SESSIONS).then(|| self.sessions.pop_back())?
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.sessions.iter()
    }

    pub fn open(&mut self, packet: Packet<WgData>, now: Duration) -> Option<Packet> {
        let index = packet.header.receiver_idx.get();
        let session = self.sessions.iter_mut().find(|session| session.index == index)?;
        (now < session.started + REJECT_AFTER).then(|| session.open(packet))?
    }

    /// Takes a decrypted frame, and says whether it is the peer's newest.
    pub fn accept(&mut self, packet: &[u8], trailer: Option<Trailer>, now: Duration) -> bool {
        self.heard = now;
        if let (Some((sender, receiver)), Some(trailer)) = (&mut self.repair, trailer) {
            sender.confirm(&trailer);
            return receiver.accept(&trailer, packet);
        }
        if !packet.is_empty() && self.unordered.len() < 16 * DELIVERIES_PER_ROUND {
            self.unordered.push_back(packet.to_vec());
        }
        true
    }

    /// Hands arrived packets to `deliver`, which passes them on to the stack.
    pub fn deliver(&mut self, mut deliver: impl FnMut(&mut Self, Vec<u8>)) {
        for _ in 0..DELIVERIES_PER_ROUND {
            let ordered = self.repair.as_mut().and_then(|(_, receiver)| receiver.next_in_order());
            let Some(packet) = ordered.or_else(|| self.unordered.pop_front()) else { break };
            deliver(self, packet);
        }
    }

    /// Seals the next datagram ahead of its tick, so that when it leaves says nothing of what it
    /// holds.
    pub fn prepare(&mut self, now: Duration, deadline: Duration) {
        if self.sealed.is_some() || self.ticker.due() > deadline {
            return;
        }
        self.is_prepared = true;
        let is_alive = |session: &&mut Session| now < session.started + REJECT_AFTER;
        let Some(session) = self.sessions.front_mut().filter(is_alive) else { return };
        let rate = if self.is_leaving { 0 } else { self.rate };
        let mut trailer = Trailer { instance: self.instance, rate, ..Trailer::default() };
        let mut fresh = || self.stack.next_packet(now);
        let frame = match &mut self.repair {
            Some((sender, receiver)) => {
                receiver.report(&mut trailer);
                let packet = sender.next(&mut trailer, fresh);
                frame::encode(packet.unwrap_or(&self.cover), &trailer)
            }
            None => frame::encode(fresh().as_ref().unwrap_or(&self.cover), &Trailer::default()),
        };
        self.sealed = session.seal(frame);
    }

    /// Lets the next tick pass without a datagram.
    pub fn pause(&mut self) {
        self.is_prepared = true;
    }

    /// The datagram to send now, if a tick has come. A late round can find a slow link's tick due
    /// before its datagram is sealed; that tick waits a round, rather than a whole period.
    pub fn tick(&mut self, now: Duration) -> Option<Packet> {
        let fires = self.is_prepared && self.ticker.fire(now);
        self.is_prepared &= !fires;
        fires.then(|| self.sealed.take())?
    }
}
