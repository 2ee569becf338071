//! Datagrams from anyone, and frames from an admitted peer that follows no rule.
//!
//! Each part starts with a byte: its low bits are its [`Kind`], and the rest the ticks that follow.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use gotatun::{
    noise::{Tunn, index_table::IndexTable, rate_limiter::RateLimiter},
    packet::{Packet, WgKind},
    x25519::StaticSecret,
};
use hushgate_link::{
    Address, Admission, DATAGRAM_BYTES, Host, Listener, PublicKey, Refusal, SecretKey,
    http::{Head, Response, Service},
};

use crate::{SEPARATOR, overlay, parts};

const RATE: u32 = 10;
const TRAILER_BYTES: usize = 40;
const PACKET_BYTES: usize = 1160;
const IP_HEADER_BYTES: usize = 20;

enum Kind {
    Datagram,
    /// An IP packet alone, as a stock peer sends it.
    Packet,
    /// A trailer, then an IP packet.
    Frame,
}

/// Answers each request with its target, many times over.
#[derive(Default)]
struct Echo {
    answered: bool,
}

impl Service for Echo {
    type Exchange = String;

    fn admit(&self, _: &PublicKey) -> Result<Admission, Refusal> {
        Ok(Admission { rate: RATE, links_for_key: 2, links_in_all: 2, connections: 4 })
    }

    fn begin(&mut self, _: &PublicKey, head: &Head) -> Result<String, Response> {
        let refusal = || Response::new(403, "text/plain", Vec::new());
        (head.method == "PUT").then(|| head.target.clone()).ok_or_else(refusal)
    }

    fn receive(&mut self, _: &mut String, bytes: &[u8]) -> usize {
        bytes.len()
    }

    fn respond(&mut self, target: &mut String) -> Option<Response> {
        self.answered = true;
        let response = Response::new(200, "text/plain", target.repeat(500).into());
        Some(Response { wants_confirmation: true, ..response })
    }

    fn delivered(&mut self, _: String) {}
}

#[derive(Default)]
struct Sent(Vec<Vec<u8>>);

impl Host for Sent {
    fn clock(&mut self) -> Duration {
        Duration::ZERO
    }

    fn send(&mut self, _: Address, datagram: &[u8]) {
        self.0.push(datagram.to_vec());
    }

    fn receive(&mut self, _: &mut [u8]) -> Option<(Address, usize)> {
        None
    }
}

struct Rig {
    listener: Listener<Echo>,
    limiter: Arc<RateLimiter>,
    peer: Tunn,
    now: Duration,
    /// The listener's random first sequence number, from which acknowledgements count.
    first_sequence: u32,
}

impl Rig {
    fn new() -> Self {
        let (secret, own) = (SecretKey::generate(), StaticSecret::from([7; 32]));
        let limiter = Arc::new(RateLimiter::new(&(&own).into(), 100));
        let (public, indices) = (secret.public().0.into(), IndexTable::from_os_rng());
        let mut peer = Tunn::new(own, public, None, None, indices, limiter.clone());
        let initiation = WgKind::from(peer.format_handshake_initiation(true).unwrap());
        let listener = Listener::new(secret, Echo::default());
        let mut rig = Self { listener, limiter, peer, now: Duration::ZERO, first_sequence: 0 };
        rig.send(&Packet::from(initiation));
        rig.tick();
        rig
    }

    fn address() -> SocketAddr {
        ([127, 0, 0, 1], 1).into()
    }

    fn send(&mut self, datagram: &[u8]) {
        let mut sent = Sent::default();
        self.listener.receive(self.now, Self::address().into(), datagram, &mut sent);
        assert!(sent.0.concat().len() <= datagram.len(), "an answer amplifies nothing");
    }

    /// Mends what no mutation would get right: the checksum, and the acknowledgement.
    fn send_frame(&mut self, mut frame: Vec<u8>) {
        if let Some(field) = frame.get_mut(IP_HEADER_BYTES + 8..).and_then(<[u8]>::first_chunk_mut)
        {
            *field = u32::from_be_bytes(*field).wrapping_add(self.first_sequence).to_be_bytes();
        }
        if let Some(header) = frame.first_chunk_mut::<IP_HEADER_BYTES>() {
            header[10..12].fill(0);
            let words = header.as_chunks().0.iter();
            let sum: u32 = words.map(|word| u32::from(u16::from_be_bytes(*word))).sum();
            header[10..12].copy_from_slice(&(!(sum % 0xffff) as u16).to_be_bytes());
        }
        let sealed = self.peer.encapsulate_with_session(Packet::from_bytes(frame[..].into()));
        self.send(&sealed.expect("the handshake is done").into_bytes());
    }

    fn tick(&mut self) {
        let (mut sent, next) = (Sent::default(), self.now + Duration::from_secs(1) / RATE);
        self.listener.serve(self.now);
        self.listener.prepare(self.now, next);
        self.now = next;
        self.listener.tick(next, &mut sent);
        assert!(sent.0.len() <= 1, "a tick has one datagram");
        let Some(datagram) = sent.0.pop() else { return };
        match self.limiter.verify_packet(Self::address(), Packet::from_bytes(datagram[..].into())) {
            Ok(WgKind::Data(packet)) => {
                assert_eq!(datagram.len(), DATAGRAM_BYTES);
                let frame = self.peer.decapsulate_with_session(packet).unwrap();
                let (is_tcp, segment) = (frame[9] == 6, &frame[IP_HEADER_BYTES..]);
                if is_tcp && segment[13] & SYN != 0 {
                    self.first_sequence = u32::from_be_bytes(*segment[4..].first_chunk().unwrap());
                }
            }
            Ok(response) => _ = self.peer.handle_incoming_packet(response),
            Err(_) => panic!("the listener sent something other than WireGuard"),
        }
    }
}

const FIN: u8 = 1;
const SYN: u8 = 2;
const ACK: u8 = 16;

fn segment(flags: u8, sequence: u32, acknowledged: u32, options: &[u8], data: &[u8]) -> Vec<u8> {
    let length = (2 * IP_HEADER_BYTES + options.len() + data.len()) as u16;
    let fields: [&[u8]; 9] = [
        &[0x45, 0],
        &length.to_be_bytes(),
        &[0, 0, 0x40, 0, 64, 6, 0, 0, 10, 77, 0, 2, 10, 77, 0, 1],
        &[0x80, 0, 0, 80],
        &sequence.to_be_bytes(),
        &acknowledged.to_be_bytes(),
        &[(5 + options.len() as u8 / 4) << 4, flags, 0x20, 0, 0, 0, 0, 0],
        options,
        data,
    ];
    fields.concat()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let head = b"PUT /path HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n";
    let sent = 1 + head.len() as u32;
    let packets = [
        segment(SYN, 0, 0, &[2, 4, 4, 0, 3, 3, 2, 1, 4, 2, 1, 1], &[]),
        segment(ACK, 1, 1, &[], head),
        segment(ACK, sent + 2, 26, &[], b"dy"),
        segment(ACK, sent, 26, &[], b"bo"),
        segment(ACK, sent + 4, 1000, &[], b"GET / HTTP/1.1\r\n\r\n"),
        segment(ACK | FIN, sent + 22, 2000, &[], &[]),
    ];
    let part = |kind: Kind, bytes: &[u8]| [&[kind as u8 | 2 << 2], bytes].concat();
    let framed = |(packet, number): (&Vec<u8>, u64)| {
        let trailer = [1 | u64::from(RATE) << 32, number, number, 2 * (number - 1), !2];
        part(Kind::Frame, &[trailer.map(u64::to_le_bytes).as_flattened(), packet].concat())
    };
    let mut stock = packets.each_ref().map(|packet| part(Kind::Packet, packet)).to_vec();
    stock.push(part(Kind::Datagram, &[b"hushgate\x01".as_slice(), &[0; 55]].concat()));
    stock.push(part(Kind::Datagram, &[[1].as_slice(), &[0; 147]].concat()));
    let own: Vec<_> = packets.iter().zip(1..).map(framed).collect();
    vec![stock.join(SEPARATOR), own.join(SEPARATOR)]
}

pub fn run(input: &[u8]) -> bool {
    let mut rig = Rig::new();
    for (&first, bytes) in parts(input).filter_map(<[u8]>::split_first) {
        match first & 3 {
            kind if kind == Kind::Datagram as u8 => rig.send(bytes),
            kind if kind == Kind::Packet as u8 => rig.send_frame(bytes.to_vec()),
            _ => {
                let (trailer, packet) = bytes.split_at(bytes.len().min(TRAILER_BYTES));
                let mut frame = vec![0; PACKET_BYTES + TRAILER_BYTES];
                overlay(&mut frame[..PACKET_BYTES], packet);
                overlay(&mut frame[PACKET_BYTES..], trailer);
                rig.send_frame(frame);
            }
        }
        (0..first >> 2 & 15).for_each(|_| rig.tick());
    }
    rig.listener.service.answered
}
