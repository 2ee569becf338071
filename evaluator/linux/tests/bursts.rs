//! Datagrams that leave together arrive one by one, whole and with their sender.

use std::{
    io,
    net::SocketAddr,
    thread,
    time::{Duration, Instant},
};

use hushgate_link::{Address, DATAGRAM_BYTES, Host};
use hushgate_linux::Linux;

#[test]
fn a_burst_arrives_as_its_datagrams() {
    // Not every machine has IPv6.
    for address in ["127.0.0.1:0"].into_iter().chain(bind("[::1]:0").map(|_| "[::1]:0")) {
        let [mut sender, mut receiver] = [address; 2].map(|it| bind(it).unwrap());
        let [from, to] = [&sender, &receiver].map(|it| it.socket().local_addr().unwrap());
        // More than one call takes, and then a short one alone.
        let mut sent: Vec<_> = (0..60).map(|index| vec![index; DATAGRAM_BYTES]).collect();
        sender.send_burst(to.into(), &sent.concat());
        sender.send(to.into(), b"short");
        sent.push(b"short".into());

        for datagram in sent {
            assert_eq!(next(&mut receiver), (from.into(), datagram));
        }
        assert!(receiver.receive(&mut [0; DATAGRAM_BYTES]).is_none());
    }
}

#[test]
fn answers_leave_from_the_address_that_was_dialled() {
    // A socket for IPv6 takes IPv4 too.
    for mut server in ["0.0.0.0:0", "[::]:0"].into_iter().flat_map(bind) {
        let mut caller = bind("127.0.0.1:0").unwrap();
        let dialled =
            SocketAddr::from(([127, 0, 0, 2], server.socket().local_addr().unwrap().port()));
        caller.send(dialled.into(), b"hello");
        let (from, _) = next(&mut server);
        server.send(from, b"answer");
        server.send_burst(from, &[7; 2 * DATAGRAM_BYTES]);
        for length in [6, DATAGRAM_BYTES, DATAGRAM_BYTES] {
            let (source, datagram) = next(&mut caller);
            assert_eq!((source.remote, datagram.len()), (dialled, length));
        }
    }
}

fn bind(address: &str) -> io::Result<Linux> {
    Linux::bind(address.parse().unwrap())
}

fn next(receiver: &mut Linux) -> (Address, Vec<u8>) {
    let (mut buffer, start) = ([0; 2 * DATAGRAM_BYTES], Instant::now());
    loop {
        if let Some((source, length)) = receiver.receive(&mut buffer) {
            return (source, buffer[..length].into());
        }
        assert!(start.elapsed() < Duration::from_secs(30), "a datagram is missing");
        thread::yield_now();
    }
}
