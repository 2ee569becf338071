//! A peer's side of the HTTP interface, over any byte stream into a tunnel.

use std::io::{self, ErrorKind, Read, Write};

use hushgate_link::{EVALUATOR_ADDRESS, PublicKey, random_bytes};
use hushgate_protocol::{
    Hash, evidence, manifest,
    messages::{Code, Refusal},
    route::Route,
};
use zeroize::Zeroizing;

use crate::{AnyRoute, Body, Evidence, verifier::Attested};

/// A longer body waits for the go-ahead, so that a refusal does not cost a whole upload.
const EAGER_BYTES: u64 = 32 * 1024;
/// The watcher hears of each write.
const WRITE_BYTES: usize = 256 * 1024;
const MAX_HEAD_BYTES: usize = 4096;
/// An unattested peer could answer with anything.
const MAX_QUOTE_BYTES: u64 = 64 * 1024;

pub type Reply = Result<Vec<u8>, Refusal>;

/// Told how many bytes have just moved (none, while waiting). An error ends the request.
pub type Watcher<'a> = &'a mut dyn FnMut(usize) -> io::Result<()>;

/// A stream to the holder of one WireGuard key. It can ask for evidence, and send no secret.
pub struct Unattested<S> {
    stream: S,
    peer: PublicKey,
    /// What the peer's answer gave as its release, if anything. Only its quote vouches for that.
    pub release: Option<String>,
}

impl<S: Read + Write> Unattested<S> {
    /// Reads and writes on `stream` should time out often, for the watcher's sake.
    pub fn new(stream: S, peer: PublicKey) -> Self {
        Self { stream, peer, release: None }
    }

    pub fn ask_for_evidence(
        &mut self,
        own_key: &PublicKey,
        watcher: Watcher,
    ) -> io::Result<Evidence> {
        let nonce = Hash(random_bytes());
        let mut wire = Wire::new(&mut self.stream, watcher);
        wire.write_all(head(&Route::Quote { nonce }, 0, false).as_bytes())?;
        let quote = wire.reply(MAX_QUOTE_BYTES)?.ok_or(ErrorKind::InvalidData)?;
        self.release = wire.release;
        let nonce = evidence::asked_by(own_key, &nonce);
        Ok(Evidence { evaluator: self.peer, nonce, quote: quote.map_err(io::Error::other)? })
    }

    /// The manifest in force. Only a quote that names its hash vouches for it.
    pub fn ask_for_manifest(&mut self, watcher: Watcher) -> io::Result<Vec<u8>> {
        let mut wire = Wire::new(&mut self.stream, watcher);
        wire.write_all(head(&Route::Manifest, 0, false).as_bytes())?;
        let reply = wire.reply(manifest::MAX_BYTES as u64)?.ok_or(ErrorKind::InvalidData)?;
        reply.map_err(io::Error::other)
    }

    /// The only way to a [`Client`]. The proof must be about this stream's peer.
    pub fn trust(self, proof: &Attested) -> Option<Client<S>> {
        (proof.evaluator() == self.peer).then_some(Client { stream: self.stream })
    }
}

pub struct Client<S> {
    stream: S,
}

impl<S: Read + Write> Client<S> {
    /// Makes the requests in order, within one round trip where they are small. The replies end
    /// with the first refusal. After one, the client is of no more use.
    pub fn exchange(
        &mut self,
        requests: &[(impl Clone + Into<AnyRoute>, &[u8])],
        watcher: Watcher,
    ) -> io::Result<Vec<Reply>> {
        let bodies = requests.iter().map(|(route, body)| (route.clone(), Body::from(*body)));
        self.exchange_bodies(&bodies.collect::<Vec<_>>(), watcher)
    }

    pub fn exchange_bodies(
        &mut self,
        requests: &[(impl Clone + Into<AnyRoute>, Body)],
        watcher: Watcher,
    ) -> io::Result<Vec<Reply>> {
        let mut wire = Wire::new(&mut self.stream, watcher);
        check_names(requests)?;
        let mut replies = Vec::new();
        let mut batch = Zeroizing::new(Vec::new());
        for (index, (route, body)) in requests.iter().enumerate() {
            let is_long = body.bytes() > EAGER_BYTES;
            batch.extend(head(route, body.bytes() as usize, is_long).bytes());
            if !is_long {
                body.write_to(&mut *batch)?;
                continue;
            }
            wire.write_all(&Zeroizing::new(std::mem::take(&mut *batch)))?;
            if !wire.collect(&mut replies, index)? {
                return Ok(replies);
            }
            match wire.reply(u64::MAX)? {
                None => body.write_to(&mut wire)?,
                Some(refusal) => {
                    replies.push(refusal);
                    return Ok(replies);
                }
            }
        }
        wire.write_all(&batch)?;
        wire.collect(&mut replies, requests.len())?;
        Ok(replies)
    }

    /// The same for requests with long replies, which are read while later requests are sent. No
    /// more than `window` bytes wait behind the one that is being answered: the link's buffers
    /// hold that much, so neither end can block the other.
    pub fn pipeline(
        &mut self,
        requests: &[(impl Clone + Into<AnyRoute>, Body)],
        window: usize,
        watcher: Watcher,
    ) -> io::Result<Vec<Reply>> {
        check_names(requests)?;
        let mut wire = Wire::new(&mut self.stream, watcher);
        let longest = requests
            .iter()
            .map(|(route, body)| head(route, 0, false).len() + body.bytes() as usize);
        let ahead = window / longest.max().unwrap_or(1);
        let mut replies = Vec::new();
        for (index, (route, body)) in requests.iter().enumerate() {
            if !wire.collect(&mut replies, index.saturating_sub(ahead))? {
                return Ok(replies);
            }
            wire.write_all(head(route, body.bytes() as usize, false).as_bytes())?;
            body.write_to(&mut wire)?;
        }
        wire.collect(&mut replies, requests.len())?;
        Ok(replies)
    }
}

fn check_names(requests: &[(impl Clone + Into<AnyRoute>, Body)]) -> io::Result<()> {
    let check = requests.iter().try_for_each(|(route, _)| route.clone().into().check_names());
    check.map_err(|cause| io::Error::new(ErrorKind::InvalidInput, cause))
}

pub fn head(
    route: &(impl Clone + Into<AnyRoute>),
    body_bytes: usize,
    awaits_go_ahead: bool,
) -> String {
    let (method, target) = route.clone().into().method_and_target();
    let host = EVALUATOR_ADDRESS.ip();
    let expect = if awaits_go_ahead { "Expect: 100-continue\r\n" } else { "" };
    format!(
        "{method} {target} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {body_bytes}\r\n{expect}\r\n"
    )
}

/// A stream whose time-outs go to a watcher instead of to the caller.
struct Wire<'a, 'w, S> {
    stream: &'a mut S,
    watcher: Watcher<'w>,
    /// As the last reply named it.
    release: Option<String>,
}

impl<'a, 'w, S: Read + Write> Wire<'a, 'w, S> {
    fn new(stream: &'a mut S, watcher: Watcher<'w>) -> Self {
        Self { stream, watcher, release: None }
    }

    /// Reads until there are `count` replies or a refusal, and says whether all went well.
    fn collect(&mut self, replies: &mut Vec<Reply>, count: usize) -> io::Result<bool> {
        while replies.len() < count && replies.last().is_none_or(Result::is_ok) {
            replies.extend(self.reply(u64::MAX)?);
        }
        Ok(replies.last().is_none_or(Result::is_ok))
    }

    /// The next reply, or none for a go-ahead.
    fn reply(&mut self, max_bytes: u64) -> io::Result<Option<Reply>> {
        let garbled =
            || io::Error::new(ErrorKind::InvalidData, "the peer's reply is not an evaluator's");
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
            let mut byte = [0];
            self.read_exact(&mut byte)?;
            head.extend(byte);
        }
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut response = httparse::Response::new(&mut headers);
        response.parse(&head).map_err(|_| garbled())?;
        if response.code == Some(100) {
            return Ok(None);
        }
        let header = |name: &str| {
            let found = response.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name))?;
            str::from_utf8(found.value).ok()
        };
        self.release = header("server").and_then(|it| Some(it.strip_prefix("hushgate/")?.into()));
        let length = header("content-length").and_then(|it| it.parse::<u64>().ok());
        let mut body = vec![0; length.filter(|&it| it <= max_bytes).ok_or_else(garbled)? as usize];
        self.read_exact(&mut body)?;
        Ok(Some(match response.code {
            Some(200) => Ok(body),
            _ => Err(serde_json::from_slice(&body)
                .unwrap_or_else(|_| Code::Invalid.because(String::from_utf8_lossy(&body).trim()))),
        }))
    }

    fn patiently(
        &mut self,
        mut call: impl FnMut(&mut S) -> io::Result<usize>,
    ) -> io::Result<usize> {
        use ErrorKind::{Interrupted, TimedOut, WouldBlock};
        loop {
            match call(self.stream) {
                Ok(moved) => return (self.watcher)(moved).map(|()| moved),
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {
                    (self.watcher)(0)?;
                }
                Err(error) => return Err(error),
            }
        }
    }
}

impl<S: Read + Write> Read for Wire<'_, '_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.read(buffer))
    }
}

impl<S: Read + Write> Write for Wire<'_, '_, S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.write(&bytes[..bytes.len().min(WRITE_BYTES)]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
