//! The dialling end of one link.

use std::{
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    time::Duration,
};

use gotatun::packet::{Packet, WgData};

use crate::{
    Address, EVALUATOR_ADDRESS, Host, Node, PEER_ADDRESS, PublicKey, RATES, Refusal, SecretKey,
    Stream, StreamId,
    cadence::FASTEST_SINGLE_RATE,
    channel::Channel,
    frame::decode as decode_frame,
    gauge::{Gauge, Shortfall},
    hello::{Hello, Token},
    random_bytes,
    wireguard::{Identity, Incoming, REKEY_AFTER, Session},
};

const HELLO_EVERY: Duration = Duration::from_millis(200);
const HANDSHAKE_EVERY: Duration = Duration::from_secs(1);
/// After this much silence the dialer asks whether the evaluator is still the same one.
const WORRY_AFTER: Duration = Duration::from_secs(2);
const GIVE_UP_AFTER: Duration = Duration::from_secs(100);
const FAREWELLS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DialError {
    #[error(transparent)]
    Refused(Refusal),
    #[error("another evaluator has taken the place of the one that was attested")]
    Restarted,
    #[error("the link was lost: the evaluator has restarted, or was out of reach for too long")]
    Lost,
}

#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub endpoint: SocketAddr,
    /// The key of a stock WireGuard peer. An evaluator is asked for its key.
    pub stock_key: Option<PublicKey>,
    pub own_address: Ipv4Addr,
    pub server: SocketAddrV4,
    /// Holds until an evaluator names the link's rate. None gets bursts that this does not allow.
    pub rate: u32,
}

impl Destination {
    pub fn evaluator(endpoint: SocketAddr, rate: u32) -> Self {
        Self {
            endpoint,
            stock_key: None,
            own_address: PEER_ADDRESS,
            server: EVALUATOR_ADDRESS,
            rate,
        }
    }
}

pub struct Dialer {
    identity: Identity,
    destination: Destination,
    channel: Channel,
    peer: Option<PublicKey>,
    peer_instance: Option<u32>,
    token: Token,
    next_hello: Duration,
    handshake: Option<Session>,
    next_handshake: Duration,
    next_port: u16,
    farewells: u32,
    /// Whether a handshake, whose datagrams are small, is the last that came through.
    has_handshake_but_no_frame: bool,
    gauge: Gauge,
    failure: Option<DialError>,
}

impl Dialer {
    pub fn new(secret: SecretKey, destination: Destination) -> Self {
        Self {
            identity: Identity::new(secret),
            channel: Self::channel(&destination),
            destination,
            peer: destination.stock_key,
            peer_instance: None,
            token: random_bytes(),
            next_hello: Duration::ZERO,
            handshake: None,
            next_handshake: Duration::ZERO,
            next_port: u16::from_le_bytes(random_bytes()),
            farewells: 0,
            has_handshake_but_no_frame: false,
            gauge: Gauge::default(),
            failure: None,
        }
    }

    fn channel(to: &Destination) -> Channel {
        let rate = to.rate.clamp(*RATES.start(), *RATES.end());
        Channel::new(to.own_address, *to.server.ip(), rate, to.stock_key.is_some(), Duration::ZERO)
    }

    /// The peer's key, once it has shown that it holds it and has accepted the link.
    pub fn peer(&self) -> Result<Option<PublicKey>, DialError> {
        let has_session = self.channel.sessions().next().is_some();
        let is_up = self.peer_instance.is_some() || self.channel.is_stock() && has_session;
        self.failure.map_or(Ok(self.peer.filter(|_| is_up)), Err)
    }

    /// If this lasts, the path drops datagrams of the full size.
    pub fn has_handshake_but_no_frame(&self) -> bool {
        self.has_handshake_but_no_frame
    }

    pub fn shortfall(&self) -> Option<Shortfall> {
        self.gauge.shortfall
    }

    pub fn connect(&mut self) -> StreamId {
        self.next_port = self.next_port.wrapping_add(1) | 0x8000;
        self.channel.stack.connect(self.destination.server, self.next_port)
    }

    pub fn stream(&mut self, id: StreamId) -> Stream<'_> {
        self.channel.stack.stream(id)
    }

    pub fn remove(&mut self, id: StreamId) {
        self.channel.stack.remove(id);
    }

    /// Tells the peer in the next few frames that the link ends.
    pub fn leave(&mut self) {
        self.channel.is_leaving = true;
    }

    pub fn has_left(&self) -> bool {
        self.channel.is_leaving
            && (self.farewells >= FAREWELLS || !matches!(self.peer(), Ok(Some(_))))
    }

    fn shake_hands(&mut self, now: Duration, peer: PublicKey, host: &mut dyn Host) {
        self.next_handshake = now + HANDSHAKE_EVERY;
        let session = self.handshake.get_or_insert_with(|| self.identity.session(peer, now));
        if let Some(initiation) = session.initiate(now) {
            host.send(self.destination.endpoint.into(), &initiation);
        }
    }

    fn receive_hello(&mut self, hello: Hello, token: Token) {
        let answers_handshake =
            self.handshake.iter().chain(self.channel.sessions()).any(|it| it.token == token);
        match hello {
            Hello::Answer(key) if token == self.token => {
                if self.peer_instance.is_some() && self.peer != Some(key) {
                    self.failure = Some(DialError::Restarted);
                } else if self.peer.replace(key) != Some(key) {
                    self.channel = Self::channel(&self.destination);
                    (self.handshake, self.next_handshake) = (None, Duration::ZERO);
                }
            }
            Hello::Refused(refusal) if answers_handshake => {
                self.failure = Some(DialError::Refused(refusal));
            }
            _ => {}
        }
    }

    fn receive_data(&mut self, now: Duration, packet: Packet<WgData>) {
        let Some(frame) = self.channel.open(packet, now) else { return };
        self.has_handshake_but_no_frame = false;
        let (packet, trailer) = decode_frame(&frame);
        if let Some(trailer) = trailer {
            if *self.peer_instance.get_or_insert(trailer.instance) != trailer.instance {
                self.failure = Some(DialError::Lost);
                return;
            }
            // The peer may not have been attested yet, and must not turn this end into a flood.
            let rate = trailer.rate.min(self.destination.rate.max(FASTEST_SINGLE_RATE));
            if rate != self.channel.cadence.0 && RATES.contains(&rate) {
                self.channel.set_rate(rate, now);
            }
            self.gauge.note(&trailer, now);
        }
        self.channel.accept(packet, trailer, now);
    }
}

impl Node for Dialer {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        let is_leaving = self.channel.is_leaving;
        self.channel.tick(now, |datagrams| {
            if self.failure.is_none() {
                host.send_burst(self.destination.endpoint.into(), datagrams);
                self.farewells += u32::from(is_leaving);
            }
        });
        if self.failure.is_some() {
            return;
        }
        let silence = now.saturating_sub(self.channel.heard);
        let is_worried = !self.channel.is_stock() && silence > WORRY_AFTER;
        if self.peer_instance.is_some() && silence > GIVE_UP_AFTER {
            self.failure = Some(DialError::Lost);
        }
        let newest = self.channel.sessions().next();
        let wants_session = is_worried || newest.is_none_or(|it| now > it.started + REKEY_AFTER);
        if (self.peer.is_none() || is_worried) && now >= self.next_hello {
            self.next_hello = now + HELLO_EVERY;
            host.send(self.destination.endpoint.into(), &Hello::Question.encode(&self.token));
        }
        if let Some(peer) = self.peer.filter(|_| wants_session && now >= self.next_handshake) {
            self.shake_hands(now, peer, host);
        }
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], _: &mut dyn Host) {
        if let Some((hello, token)) = Hello::decode(datagram) {
            return self.receive_hello(hello, token);
        }
        match self.identity.screen(from.remote, datagram, false) {
            Some(Incoming::Data(packet)) => self.receive_data(now, packet),
            Some(Incoming::Reply(reply)) => {
                if let Some(session) = self.handshake.take_if(|session| session.complete(reply)) {
                    self.channel.adopt(session);
                    self.has_handshake_but_no_frame = true;
                }
            }
            _ => {}
        }
        self.channel.deliver(|channel, packet| channel.stack.receive(now, packet));
    }

    fn next_tick(&self, _: Duration) -> Duration {
        self.channel.ticker.due()
    }

    fn work(&mut self, now: Duration, _: Duration, deadline: Duration) {
        self.channel.prepare(now, deadline);
        self.channel.stack.begin_round(self.channel.cadence.period());
    }

    fn burst_rate(&self, _: Duration) -> u64 {
        let cadence = self.channel.cadence;
        if cadence.burst() > 1 { cadence.0.into() } else { 0 }
    }
}
