//! A peer's link, ticking on a thread of its own and carrying local streams as TCP connections.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, Read, Write},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::ControlFlow,
    sync::{Arc, Mutex, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use hushgate_link::{Address, Host, Node, PublicKey, SecretKey, Stream, StreamId};

#[cfg(target_os = "linux")]
use hushgate_linux::Linux as System;

#[cfg(not(target_os = "linux"))]
use crate::portable::Portable as System;
use crate::{Destination, DialError, Dialer, LocalStream, Shortfall};

/// A link has few connections. One more is turned away, and tries again after this long.
const KNOCK_EVERY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
struct Condition {
    peer: Result<Option<PublicKey>, DialError>,
    has_handshake_but_no_frame: bool,
    shortfall: Option<Shortfall>,
}

type State = Arc<Mutex<Condition>>;

/// Dropping it ends the link.
pub struct Tunnel {
    arrivals: Option<mpsc::Sender<LocalStream>>,
    state: State,
    thread: Option<JoinHandle<()>>,
}

impl Tunnel {
    pub fn open(secret: SecretKey, destination: Destination) -> io::Result<Self> {
        let mut host = System::bind(match destination.endpoint {
            SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
            SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
        })?;
        let (sender, arrivals) = mpsc::channel();
        let state = Arc::new(Mutex::new(Condition {
            peer: Ok(None),
            has_handshake_but_no_frame: false,
            shortfall: None,
        }));
        let dialer = Dialer::new(secret, destination);
        let mut forwarder = Forwarder {
            dialer,
            arrivals,
            line: VecDeque::new(),
            first_in_line: None,
            pipes: Vec::new(),
            state: state.clone(),
        };
        let thread = thread::Builder::new().spawn(move || {
            host.run(&mut forwarder, |forwarder| match forwarder.has_ended() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            });
        })?;
        Ok(Self { arrivals: Some(sender), state, thread: Some(thread) })
    }

    /// The peer's key once the link is up, or why it has ended.
    pub fn peer(&self) -> Result<Option<PublicKey>, DialError> {
        self.condition().peer
    }

    /// If this lasts, the path drops datagrams of the full size.
    pub fn has_handshake_but_no_frame(&self) -> bool {
        self.condition().has_handshake_but_no_frame
    }

    pub fn shortfall(&self) -> Option<Shortfall> {
        self.condition().shortfall
    }

    fn condition(&self) -> Condition {
        *self.state.lock().expect("no holder of the state panics")
    }

    /// Carries `local` to the peer's server, once that has room for it. It is closed when the link ends.
    pub fn forward(&self, local: LocalStream) -> io::Result<()> {
        local.set_nonblocking(true)?;
        self.arrivals.as_ref().map(|arrivals| arrivals.send(local));
        Ok(())
    }

    /// A new connection to the peer's server.
    pub fn stream(&self) -> io::Result<LocalStream> {
        let (near, far) = LocalStream::pair()?;
        #[cfg(unix)]
        [&near, &far].into_iter().for_each(widen);
        self.forward(far).map(|()| near)
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.arrivals = None;
        self.thread.take().map(JoinHandle::join);
    }
}

struct Forwarder {
    dialer: Dialer,
    arrivals: mpsc::Receiver<LocalStream>,
    line: VecDeque<LocalStream>,
    first_in_line: Option<(LocalStream, Knock)>,
    /// The local end is gone once it has been closed.
    pipes: Vec<(Option<LocalStream>, StreamId)>,
    state: State,
}

enum Knock {
    Due(Duration),
    Made(StreamId),
}

impl Forwarder {
    /// Connects the waiting streams in the order of their arrival.
    fn admit(&mut self, now: Duration) {
        self.first_in_line = match self.first_in_line.take() {
            None => self.line.pop_front().map(|local| (local, Knock::Made(self.dialer.connect()))),
            Some((local, Knock::Due(moment))) if now >= moment => {
                Some((local, Knock::Made(self.dialer.connect())))
            }
            Some((local, Knock::Made(id))) if self.dialer.stream(id).is_writable() => {
                self.pipes.push((Some(local), id));
                return self.admit(now);
            }
            Some((local, Knock::Made(id))) if self.dialer.stream(id).is_over() => {
                self.dialer.remove(id);
                Some((local, Knock::Due(now + KNOCK_EVERY)))
            }
            waiting => waiting,
        };
    }

    fn has_ended(&self) -> bool {
        let peer = self.dialer.peer();
        let has_handshake_but_no_frame = self.dialer.has_handshake_but_no_frame();
        *self.state.lock().expect("no holder of the state panics") =
            Condition { peer, has_handshake_but_no_frame, shortfall: self.dialer.shortfall() };
        peer.is_err() || self.dialer.has_left()
    }
}

impl Node for Forwarder {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        self.dialer.tick(now, host);
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        self.dialer.receive(now, from, datagram, host);
    }

    fn next_tick(&self, now: Duration) -> Duration {
        self.dialer.next_tick(now)
    }

    fn work(&mut self, now: Duration, budget: Duration, deadline: Duration) {
        loop {
            match self.arrivals.try_recv() {
                Ok(local) => self.line.push_back(local),
                Err(mpsc::TryRecvError::Disconnected) => break self.dialer.leave(),
                Err(mpsc::TryRecvError::Empty) => break,
            }
        }
        self.admit(now);
        self.pipes.retain_mut(|(local, id)| {
            let mut remote = self.dialer.stream(*id);
            if !local.as_mut().is_some_and(|local| pump(local, &mut remote)) {
                *local = None;
                remote.read(<[u8]>::len);
                remote.close();
            }
            let is_over = remote.is_over();
            if is_over {
                self.dialer.remove(*id);
            }
            !is_over
        });
        self.dialer.work(now, budget, deadline);
    }

    fn burst_rate(&self, now: Duration) -> u64 {
        self.dialer.burst_rate(now)
    }
}

/// A stream is read and written once a round. On macOS it starts with room for 8 KiB, where a fast
/// link moves over 100. A system that grants less only slows such a link.
#[cfg(unix)]
fn widen(stream: &LocalStream) {
    use rustix::net::sockopt;

    const BUFFER_BYTES: usize = 256 << 10;
    let _ = sockopt::set_socket_send_buffer_size(stream, BUFFER_BYTES);
    let _ = sockopt::set_socket_recv_buffer_size(stream, BUFFER_BYTES);
}

/// Moves bytes both ways, and says whether both ends are still open.
fn pump(local: &mut LocalStream, remote: &mut Stream) -> bool {
    let (mut is_open, most) = (true, remote.bytes_per_round());
    let mut moved = |result: io::Result<usize>| match result {
        Ok(count @ 1..) => count,
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => 0,
        _ => {
            is_open = false;
            0
        }
    };
    remote.write(|room| match room.len().min(most) {
        0 => 0,
        length => moved(local.read(&mut room[..length])),
    });
    remote.read(|bytes| match bytes.len().min(most) {
        0 => 0,
        length => moved(local.write(&bytes[..length])),
    });
    is_open && !remote.is_at_end()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_pair_with_the_buffers_of_macos_takes_a_fast_links_round_once_widened() {
        let taken = |prepare: fn(&LocalStream)| {
            let (mut near, far) = LocalStream::pair().unwrap();
            rustix::net::sockopt::set_socket_send_buffer_size(&near, 8 << 10).unwrap();
            [&near, &far].into_iter().for_each(prepare);
            near.set_nonblocking(true).unwrap();
            near.write(&[0; 144 << 10]).unwrap()
        };
        assert!(taken(|_| {}) < 32 << 10);
        assert_eq!(taken(widen), 144 << 10);
    }
}
