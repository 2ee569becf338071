//! The socket, the clock and the wait of a party that is not on Linux.

use std::{
    io::{self, ErrorKind},
    net::{SocketAddr, UdpSocket},
    ops::ControlFlow,
    time::{Duration, Instant},
};

use hushgate_link::{Address, Clock, Host, Node};
use rustix::net::sockopt;

/// Windows starts with room for 50 datagrams.
const BUFFER_BYTES: usize = 4 << 20;

pub struct Portable {
    socket: UdpSocket,
    start: Instant,
}

impl Portable {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = UdpSocket::bind(address)?;
        socket.set_nonblocking(true)?;
        // A system that grants less only loses more of a burst.
        let _ = sockopt::set_socket_recv_buffer_size(&socket, BUFFER_BYTES);
        let _ = sockopt::set_socket_send_buffer_size(&socket, BUFFER_BYTES);
        Ok(Self { socket, start: Instant::now() })
    }

    /// Ticks until `after_round` breaks. Only the clock ends a wait, never a datagram.
    pub fn run<N: Node, T>(
        &mut self,
        node: &mut N,
        mut after_round: impl FnMut(&mut N) -> ControlFlow<T>,
    ) -> T {
        let mut clock = Clock::default();
        loop {
            let wait = hushgate_link::round(node, self, &mut clock);
            if let ControlFlow::Break(outcome) = after_round(node) {
                return outcome;
            }
            // These systems end a sleep up to a tick late, so the last of each wait is spun.
            spin_sleep::sleep(wait);
        }
    }
}

impl Host for Portable {
    fn clock(&mut self) -> Duration {
        self.start.elapsed()
    }

    fn send(&mut self, to: Address, datagram: &[u8]) {
        // A datagram that cannot be sent is one more that the network lost.
        let _ = self.socket.send_to(datagram, to.remote);
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Option<(Address, usize)> {
        loop {
            match self.socket.recv_from(buffer) {
                // Windows queues one of these for each datagram that found no listener.
                Err(error) if error.kind() == ErrorKind::ConnectionReset => {}
                received => return received.ok().map(|(length, from)| (from.into(), length)),
            }
        }
    }
}
