//! Datagrams with the kernel's notes: many in one call, by UDP segmentation and its reverse, and
//! which of this machine's addresses they come to and leave from.
#![allow(unsafe_code)]

use std::{
    io::{self, IoSlice, IoSliceMut},
    net::{IpAddr, SocketAddr, UdpSocket},
    ops::Range,
    os::fd::AsRawFd,
};

use hushgate_link::{Address, DATAGRAM_BYTES};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, SockaddrLike, SockaddrStorage, recvmsg};

use crate::system::set_option;

/// The most that fit one UDP packet, which is what the kernel takes them for at first.
pub const MOST_BYTES: usize = 53 * DATAGRAM_BYTES;

/// Asks for datagrams to be received together. A kernel that can also sends them together. The one
/// in SGX-LKL cannot, and Gramine passes on no notes at all.
pub fn enable(socket: &UdpSocket, bound: SocketAddr) -> bool {
    let has_notes = set_option(socket, libc::SOL_UDP, libc::UDP_GRO, 1);
    if has_notes && bound.ip().is_unspecified() {
        match bound {
            SocketAddr::V4(_) => set_option(socket, libc::SOL_IP, libc::IP_PKTINFO, 1),
            SocketAddr::V6(_) => set_option(socket, libc::SOL_IPV6, libc::IPV6_RECVPKTINFO, 1),
        };
    }
    has_notes
}

/// The `sendmsg` of nix allocates, so a tick could wait for a worker that is in the allocator.
pub fn send(socket: &UdpSocket, to: Address, datagrams: &[u8]) -> io::Result<usize> {
    let mut notes = Notes { bytes: [0; _], length: 0 };
    if datagrams.len() > DATAGRAM_BYTES {
        notes.add(libc::SOL_UDP, libc::UDP_SEGMENT, &[&(DATAGRAM_BYTES as u16).to_ne_bytes()]);
    }
    // An `in_pktinfo` or an `in6_pktinfo`, which leaves the interface to the routing table.
    match to.local {
        Some(IpAddr::V4(own)) => {
            notes.add(libc::SOL_IP, libc::IP_PKTINFO, &[&[0; 4], &own.octets(), &[0; 4]]);
        }
        Some(IpAddr::V6(own)) => {
            notes.add(libc::SOL_IPV6, libc::IPV6_PKTINFO, &[&own.octets(), &[0; 4]]);
        }
        None => {}
    }
    let (to, mut buffer) = (SockaddrStorage::from(to.remote), IoSlice::new(datagrams));
    // SAFETY: each pointer in the message is valid for the length beside it, and is only read. An
    // `IoSlice` has the layout of an `iovec`.
    let sent = unsafe {
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_name, message.msg_namelen) = (to.as_ptr().cast_mut().cast(), to.len());
        (message.msg_iov, message.msg_iovlen) = ((&raw mut buffer).cast(), 1);
        message.msg_control = notes.bytes.as_mut_ptr().cast();
        message.msg_controllen = notes.length as _;
        libc::sendmsg(socket.as_raw_fd(), &message, 0)
    };
    usize::try_from(sent).map_err(|_| io::Error::last_os_error())
}

/// Control messages, each a `cmsghdr` and then its value.
#[repr(C, align(8))]
struct Notes {
    bytes: [u8; 64],
    length: usize,
}

impl Notes {
    fn add(&mut self, level: i32, name: i32, fields: &[&[u8]]) {
        let length = size_of::<libc::cmsghdr>() + fields.iter().map(|it| it.len()).sum::<usize>();
        let header: [&[u8]; 3] = [&length.to_ne_bytes(), &level.to_ne_bytes(), &name.to_ne_bytes()];
        for field in header.iter().chain(fields) {
            self.bytes[self.length..][..field.len()].copy_from_slice(field);
            self.length += field.len();
        }
        self.length = self.length.next_multiple_of(size_of::<usize>());
    }
}

/// The datagrams that the last call has brought.
pub struct Inbox {
    bytes: Vec<u8>,
    /// Where the kernel says how long each of them is, and which address they came to.
    control: Vec<u8>,
    unread: Range<usize>,
    datagram_bytes: usize,
    from: Option<Address>,
}

impl Inbox {
    pub fn new() -> Self {
        let control = nix::cmsg_space!(i32, libc::in6_pktinfo);
        Self { bytes: vec![0; 1 << 16], control, unread: 0..0, datagram_bytes: 0, from: None }
    }

    pub fn next(&mut self, socket: &UdpSocket) -> Option<(Address, &[u8])> {
        if self.unread.is_empty() {
            self.fill(socket).ok()?;
        }
        let start = self.unread.start;
        self.unread.start = self.unread.end.min(start + self.datagram_bytes);
        Some((self.from?, self.bytes.get(start..self.unread.start)?))
    }

    fn fill(&mut self, socket: &UdpSocket) -> nix::Result<()> {
        let mut buffers = [IoSliceMut::new(&mut self.bytes)];
        let control = Some(self.control.as_mut_slice());
        let message = recvmsg::<SockaddrStorage>(
            socket.as_raw_fd(),
            &mut buffers,
            control,
            MsgFlags::empty(),
        )?;
        let mut local = None;
        self.datagram_bytes = message.bytes;
        for note in message.cmsgs()? {
            match note {
                ControlMessageOwned::UdpGroSegments(bytes @ 1..) => {
                    self.datagram_bytes = bytes as usize;
                }
                ControlMessageOwned::Ipv4PacketInfo(it) => {
                    local = Some(it.ipi_spec_dst.s_addr.to_ne_bytes().into());
                }
                ControlMessageOwned::Ipv6PacketInfo(it) => {
                    local = Some(it.ipi6_addr.s6_addr.into())
                }
                _ => {}
            }
        }
        let remote = message.address.as_ref().and_then(ip_address);
        self.from = remote.map(|remote| Address { remote, local });
        self.unread = 0..message.bytes.min(self.bytes.len());
        Ok(())
    }
}

fn ip_address(address: &SockaddrStorage) -> Option<SocketAddr> {
    let version_4 = address.as_sockaddr_in().map(|&it| it.into());
    version_4.or_else(|| address.as_sockaddr_in6().map(|&it| it.into()))
}
