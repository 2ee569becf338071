//! All that talks to Linux: the socket, the clock, the wait, memory, threads, quotes and the sandbox.
//!
//! Every call goes through libc. A `syscall` instruction would escape SGX-LKL.

mod arguments;
mod attester;
mod datagrams;
mod memory;
mod pages;
mod sandbox;
mod system;
mod workers;

use std::{
    io,
    net::{SocketAddr, UdpSocket},
    ops::ControlFlow,
    time::Duration,
};

pub use arguments::{Arguments, Options};
pub use attester::Attester;
use hushgate_link::{Address, Clock, DATAGRAM_BYTES, Host, Node};
pub use memory::Memory;
pub use pages::reserve as reserve_memory;
pub use sandbox::confine;
pub use system::forbid_core_dumps;
pub use workers::Workers;

pub struct Linux {
    socket: UdpSocket,
    /// Absent where each datagram takes a call.
    inbox: Option<datagrams::Inbox>,
}

impl Linux {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = UdpSocket::bind(address)?;
        socket.set_nonblocking(true)?;
        // Room for bursts, and for what arrives during a disk sync. The kernel may grant less.
        for buffer in [libc::SO_RCVBUF, libc::SO_SNDBUF] {
            system::set_option(&socket, libc::SOL_SOCKET, buffer, 4 << 20);
        }
        let inbox = datagrams::enable(&socket, address).then(datagrams::Inbox::new);
        Ok(Self { socket, inbox })
    }

    pub fn socket(&self) -> &UdpSocket {
        &self.socket
    }

    /// Ticks until `after_round` breaks. Only the clock ends a wait, never a datagram, so the
    /// calls have one pattern whether the node is busy or idle.
    pub fn run<N: Node, T>(
        &mut self,
        node: &mut N,
        mut after_round: impl FnMut(&mut N) -> ControlFlow<T>,
    ) -> T {
        system::sharpen_timers();
        let mut clock = Clock::default();
        loop {
            let wait = hushgate_link::round(node, self, &mut clock);
            if let ControlFlow::Break(outcome) = after_round(node) {
                return outcome;
            }
            system::wait(wait);
        }
    }
}

impl Host for Linux {
    fn clock(&mut self) -> Duration {
        system::clock()
    }

    fn send(&mut self, to: Address, datagram: &[u8]) {
        // A datagram that cannot be sent is one more that the network lost.
        let _ = match to.local {
            Some(_) => datagrams::send(&self.socket, to, datagram),
            None => self.socket.send_to(datagram, to.remote),
        };
    }

    fn send_burst(&mut self, to: Address, burst: &[u8]) {
        for some in burst.chunks(datagrams::MOST_BYTES) {
            // Some devices and routes refuse them together.
            let can_try = self.inbox.is_some() && some.len() > DATAGRAM_BYTES;
            if !can_try || datagrams::send(&self.socket, to, some).is_err() {
                some.chunks(DATAGRAM_BYTES).for_each(|datagram| self.send(to, datagram));
            }
        }
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Option<(Address, usize)> {
        let Some(inbox) = &mut self.inbox else {
            return self.socket.recv_from(buffer).ok().map(|(length, from)| (from.into(), length));
        };
        let (from, datagram) = inbox.next(&self.socket)?;
        let length = datagram.len().min(buffer.len());
        buffer[..length].copy_from_slice(&datagram[..length]);
        Some((from, length))
    }
}
