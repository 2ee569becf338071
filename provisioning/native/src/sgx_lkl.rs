//! SGX-LKL's remote control: one protobuf-c-rpc call, over TCP inside plain WireGuard.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, UdpSocket};
use std::time::{Duration, Instant};

use hushgate_link::parts::{Identity, Incoming, Stack};
use hushgate_link::{Cadence, PublicKey, RATES, random_bytes};
use prost::Message;
use pyo3::prelude::*;

use crate::client::SecretKey;
use crate::failure;

pyo3::import_exception!(hushgate.errors, Unavailable);

const RUN_METHOD: u32 = 0;
const REQUEST_ID: u32 = 1;
const BUFFER_BYTES: usize = 1 << 14;
const POLL: Duration = Duration::from_millis(20);
const HANDSHAKE_RETRY: Duration = Duration::from_secs(1);

#[derive(Message)]
struct RunRequest {
    #[prost(string, required, tag = 1)]
    json_config: String,
}

#[derive(Message)]
struct RunResult {
    #[prost(int32, required, tag = 1)]
    error: i32,
    #[prost(string, optional, tag = 2)]
    message: Option<String>,
}

/// The outer address and key of SGX-LKL's WireGuard, then the two ends inside it.
struct Route {
    endpoint: SocketAddr,
    peer: PublicKey,
    client: Ipv4Addr,
    server: SocketAddrV4,
}

/// Once SGX-LKL has answered the handshake, `is_first` says whether to send the request.
#[pyfunction]
fn start_under_sgx_lkl(
    python: Python<'_>,
    key: &SecretKey,
    route: (String, String, String, String),
    application: String,
    timeout: f64,
    is_first: Py<PyAny>,
) -> PyResult<()> {
    let route = Route {
        endpoint: route.0.parse().map_err(failure)?,
        peer: route.1.parse().map_err(|error| failure(format!("the control key: {error}")))?,
        client: route.2.parse().map_err(failure)?,
        server: route.3.parse().map_err(failure)?,
    };
    let body = RunRequest { json_config: application }.encode_to_vec();
    let header = [RUN_METHOD, body.len() as u32, REQUEST_ID].map(u32::to_le_bytes);
    let request = [header.as_flattened(), &body].concat();
    let timeout = Duration::try_from_secs_f64(timeout).map_err(failure)?;
    let is_first = || Python::attach(|python| is_first.call0(python)?.is_truthy(python));
    let own = Identity::new(key.0.clone());
    match python.detach(|| call(own, &route, &request, timeout, &is_first))? {
        None | Some(RunResult { error: 0, .. }) => Ok(()),
        Some(RunResult { error, message }) => Err(failure(format!(
            "SGX-LKL did not start the evaluator: {} (its error {error})",
            message.as_deref().unwrap_or("it gave no reason")
        ))),
    }
}

/// No result means that the request was not sent, or that its reply has not come.
fn call(
    own: Identity,
    route: &Route,
    mut unsent: &[u8],
    mut timeout: Duration,
    is_first: &dyn Fn() -> PyResult<bool>,
) -> PyResult<Option<RunResult>> {
    let socket = match route.endpoint {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }?;
    socket.set_read_timeout(Some(POLL))?;
    let send = |datagram: &[u8]| socket.send_to(datagram, route.endpoint);

    let mut session = own.session(route.peer, Duration::ZERO);
    let mut stack = Stack::new(route.client, Cadence(*RATES.start()));
    let connect = |stack: &mut Stack| {
        stack.connect(route.server, u16::from_le_bytes(random_bytes()) | 1 << 15)
    };
    let (mut connection, mut next_handshake) = (None, Duration::ZERO);
    let (mut reply, mut datagram, start) = (Vec::new(), [0; 2048], Instant::now());
    while start.elapsed() < timeout {
        Python::attach(|python| python.check_signals())?;
        let now = start.elapsed();
        if let Some(id) = connection {
            let mut stream = stack.stream(id);
            unsent = &unsent[stream.write_slice(unsent)..];
            stream.read(|bytes| {
                let taken = bytes.len().min(BUFFER_BYTES - reply.len());
                reply.extend_from_slice(&bytes[..taken]);
                taken
            });
            if let Some(result) = parse(&reply) {
                return result.map(Some);
            }
            // WireGuard comes up a moment before the control server does.
            if stream.is_over() && !unsent.is_empty() {
                stack.remove(id);
                connection = Some(connect(&mut stack));
                std::thread::sleep(POLL);
            }
            while let Some(packet) = stack.next_packet(now) {
                session.seal(packet[..].into()).map(|sealed| send(&sealed)).transpose()?;
            }
        } else if now >= next_handshake {
            session.initiate(now).map(|initiation| send(&initiation)).transpose()?;
            next_handshake = now + HANDSHAKE_RETRY;
        }
        let Ok((length, from)) = socket.recv_from(&mut datagram) else { continue };
        match own.screen(from, &datagram[..length], false) {
            Some(Incoming::Reply(reply)) if connection.is_none() => {
                let has_completed = session.complete(reply);
                if has_completed {
                    if !is_first()? {
                        return Ok(None);
                    }
                    timeout += start.elapsed();
                    connection = Some(connect(&mut stack));
                }
            }
            Some(Incoming::Data(sealed)) => {
                if let Some(packet) = session.open(sealed) {
                    stack.receive(now, packet.to_vec());
                }
            }
            _ => {}
        }
    }
    if connection.is_some() {
        return Ok(None);
    }
    Err(Unavailable::new_err(format!(
        "SGX-LKL's remote control at {} did not answer within {timeout:?}; check that it runs, \
         that --control-key is the key it printed, and that it was started from this \
         deployment's host folder, which names the provider's key",
        route.endpoint
    )))
}

/// A reply is its status, method, length and ID, then the body. `None` until it is whole.
fn parse(reply: &[u8]) -> Option<PyResult<RunResult>> {
    let (header, rest) = reply.split_first_chunk::<16>()?;
    let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
    let body = rest.get(..word(2) as usize)?;
    Some(match word(0) {
        0 => RunResult::decode(body).map_err(failure),
        status => Err(failure(format!("SGX-LKL's remote control failed, with status {status}"))),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(start_under_sgx_lkl, module)?)
}
