//! WireGuard's handshake and encryption, from gotatun.
//!
//! Each handshake gets a `Tunn` of its own, whose timers never run. So the caller's clock alone
//! decides when a session ends, and several processes can use one key at once.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bytes::BytesMut;
use gotatun::{
    noise::{Tunn, TunnResult, handshake, index_table::IndexTable, rate_limiter::RateLimiter},
    packet::{Packet, WgData, WgHandshakeInit, WgKind},
    x25519,
};

use crate::{PublicKey, SecretKey, hello::Token};

// From the WireGuard paper, section 6.1.
pub const REKEY_AFTER: Duration = Duration::from_secs(120);
pub const REJECT_AFTER: Duration = Duration::from_secs(180);

/// Beyond this many handshakes a second, an address must first prove itself with a cookie.
const HANDSHAKES_PER_ADDRESS: u64 = 200;

pub enum Incoming {
    Data(Packet<WgData>),
    Initiation(Packet<WgHandshakeInit>),
    /// A handshake's response, or a cookie.
    Reply(WgKind),
    /// The cookie with which to turn away a handshake under load.
    Challenge(Vec<u8>),
}

pub struct Identity {
    secret: SecretKey,
    pub public: PublicKey,
    limiter: Arc<RateLimiter>,
    /// Asks every address for a cookie.
    limiter_under_load: RateLimiter,
    indices: IndexTable,
}

impl Identity {
    pub fn new(secret: SecretKey) -> Self {
        let public = secret.public();
        let limiter = Arc::new(RateLimiter::new(&public.0.into(), HANDSHAKES_PER_ADDRESS));
        let limiter_under_load = RateLimiter::new(&public.0.into(), 0);
        Self { secret, public, limiter, limiter_under_load, indices: IndexTable::from_os_rng() }
    }

    /// Sorts a datagram, at the cost of a few hashes at most.
    pub fn screen(
        &self,
        from: SocketAddr,
        datagram: &[u8],
        is_under_load: bool,
    ) -> Option<Incoming> {
        let limiter = if is_under_load { &self.limiter_under_load } else { &*self.limiter };
        match (datagram.first_chunk()?, datagram.len()) {
            ([1, 0, 0, 0], 148) | ([2, 0, 0, 0], 92) => limiter.try_reset_count(),
            ([3, 0, 0, 0], 64) | ([4, 0, 0, 0], 32..) => {}
            _ => return None,
        }
        Some(match limiter.verify_packet(from, Packet::from_bytes(datagram.into())) {
            Ok(WgKind::Data(packet)) => Incoming::Data(packet),
            Ok(WgKind::HandshakeInit(packet)) => Incoming::Initiation(packet),
            Ok(reply) => Incoming::Reply(reply),
            Err(TunnResult::WriteToNetwork(cookie)) => Incoming::Challenge(bytes(cookie)),
            Err(_) => return None,
        })
    }

    pub fn session(&self, peer: PublicKey, now: Duration) -> Session {
        let (indices, limiter) = (self.indices.clone(), self.limiter.clone());
        let tunn = Tunn::new(self.secret.0.clone(), peer.0.into(), None, None, indices, limiter);
        Session { tunn: Box::new(tunn), peer, started: now, index: 0, token: Token::default() }
    }

    /// The session and the response for an initiation whose sender has proved its key.
    pub fn respond(
        &self,
        initiation: Packet<WgHandshakeInit>,
        now: Duration,
    ) -> Option<(Session, Vec<u8>)> {
        let public = x25519::PublicKey::from(self.public.0);
        let caller = handshake::parse_handshake_anon(&self.secret.0, &public, &initiation).ok()?;
        let mut session = self.session(PublicKey(caller.peer_static_public), now);
        session.token = token(&initiation);
        let answer = session.tunn.handle_incoming_packet(initiation.into());
        let TunnResult::WriteToNetwork(WgKind::HandshakeResp(response)) = answer else {
            return None;
        };
        session.index = response.sender_idx.get();
        Some((session, bytes(response.into())))
    }
}

pub struct Session {
    tunn: Box<Tunn>,
    pub peer: PublicKey,
    pub started: Duration,
    /// What the peer's datagrams call this session.
    pub index: u32,
    pub token: Token,
}

impl Session {
    pub fn initiate(&mut self, now: Duration) -> Option<Vec<u8>> {
        let initiation = self.tunn.format_handshake_initiation(true)?;
        (self.started, self.token) = (now, token(&initiation));
        Some(bytes(initiation.into()))
    }

    /// Says whether the reply completed the handshake. The keepalive that gotatun offers in
    /// return is dropped: the next frame confirms the session, and has the common size.
    pub fn complete(&mut self, reply: WgKind) -> bool {
        if let WgKind::HandshakeResp(response) = &reply {
            self.index = response.receiver_idx.get();
        }
        matches!(self.tunn.handle_incoming_packet(reply), TunnResult::WriteToNetwork(_))
    }

    pub fn seal(&mut self, frame: BytesMut) -> Option<Packet> {
        let sealed = self.tunn.encapsulate_with_session(Packet::from_bytes(frame)).ok()?;
        Some(sealed.into_bytes())
    }

    pub fn open(&mut self, packet: Packet<WgData>) -> Option<Packet> {
        self.tunn.decapsulate_with_session(packet).ok()
    }
}

fn token(initiation: &WgHandshakeInit) -> Token {
    std::array::from_fn(|index| initiation.unencrypted_ephemeral[index])
}

fn bytes(message: WgKind) -> Vec<u8> {
    Packet::from(message).to_vec()
}
