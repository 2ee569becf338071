//! Constant-rate links: HTTP over TCP over WireGuard, the same number of datagrams of one
//! size at every tick.
//!
//! Nothing here does I/O. A [`Listener`] accepts links, and [`round`] drives it against a
//! [`Host`]. A [`Dialer`] is the other end of one link.

mod cadence;
pub mod calls;
mod channel;
mod dialer;
mod frame;
mod gauge;
mod handshakes;
mod hello;
pub mod http;
mod key;
mod listener;
mod pace;
mod repair;
mod tcp;
mod wireguard;

pub use cadence::Cadence;
pub use dialer::{Destination, DialError, Dialer};
pub use frame::{DATAGRAM_BYTES, PAYLOAD_BYTES};
pub use gauge::Shortfall;
pub use hello::Refusal;
pub use http::Admission;
pub use key::{KeyError, PublicKey, SecretKey, random_bytes};
pub use listener::{Listener, REQUEST_BYTES};
pub use pace::{Address, Clock, Host, Node, Ticker, round};
pub use tcp::{Stream, StreamId};

/// For talking to a plain WireGuard peer.
pub mod parts {
    pub use crate::tcp::Stack;
    pub use crate::wireguard::{Identity, Incoming};
}

use std::net::{Ipv4Addr, SocketAddrV4};

/// Where the evaluator serves HTTP inside every tunnel.
pub const EVALUATOR_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(10, 77, 0, 1), 80);
/// Each link has a network of its own, so all peers may use this address.
pub const PEER_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 2);
/// The packets a second that a link may be set to.
pub const RATES: std::ops::RangeInclusive<u32> = 10..=200_000;
pub const DEFAULT_RATE: u32 = 1000;
