//! The HTTP/1.1 server. The parser sees heads only; bodies pass through as opaque bytes.

use std::{any::Any, collections::VecDeque, sync::Arc, time::Duration};

use crate::{PublicKey, Refusal, Stream, StreamId};

const HEAD_BYTES: usize = 16 * 1024;
/// A request that is begun and then stalls for this long loses its connection.
const STALL: Duration = Duration::from_secs(150);

pub struct Head {
    pub method: String,
    pub target: String,
    pub body_bytes: u64,
}

pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub body: VecDeque<Arc<Vec<u8>>>,
    /// Whether [`Service::delivered`] is to be called.
    pub wants_confirmation: bool,
}

impl Response {
    pub fn new(status: u16, content_type: &'static str, body: Vec<u8>) -> Self {
        Self { status, content_type, body: [Arc::new(body)].into(), wants_confirmation: false }
    }

    /// A copy of the body, in one piece.
    pub fn bytes(&self) -> Vec<u8> {
        Vec::from_iter(self.body.iter().map(|piece| piece.as_slice())).concat()
    }
}

/// The terms on which a key gets a link.
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    pub rate: u32,
    pub links_for_key: u8,
    /// The key is turned away while this many links are open in all.
    pub links_in_all: usize,
    /// On each link. Each has buffers for half a second of traffic, both ways.
    pub connections: usize,
}

/// Memory that is set aside until this is dropped.
pub type Reservation = Box<dyn Any>;

/// What a [`Listener`](crate::Listener) serves. `peer` always comes from the link.
pub trait Service {
    /// One request under way. It is dropped if its connection ends first.
    type Exchange;

    fn admit(&self, peer: &PublicKey) -> Result<Admission, Refusal>;
    /// The rate that all links are to have for now, in place of those of their admissions.
    fn pace(&self) -> Option<u32> {
        None
    }
    /// Sets memory aside for a link or a connection. Without it, that is turned away.
    fn reserve(&self, _bytes: usize) -> Option<Reservation> {
        Some(Box::new(()))
    }
    fn begin(&mut self, peer: &PublicKey, head: &Head) -> Result<Self::Exchange, Response>;
    /// Offers more of the body, and returns how much was taken.
    fn receive(&mut self, exchange: &mut Self::Exchange, bytes: &[u8]) -> usize;
    /// Called, once the body is whole, until it gives a response.
    fn respond(&mut self, exchange: &mut Self::Exchange) -> Option<Response>;
    /// The peer's TCP has acknowledged the whole of a response that wanted a confirmation.
    fn delivered(&mut self, exchange: Self::Exchange);
}

enum Stage<X> {
    Head(Vec<u8>),
    /// Without an exchange the request was refused, and its body is skipped.
    Body(Option<X>, u64),
    /// The response is on its way to TCP, and its memory still counts against its request.
    Sending(X),
    /// The response is sent, and the peer has yet to acknowledge all of it.
    Confirming(X),
    Closing,
}

pub(crate) struct Connection<S: Service> {
    pub stream: StreamId,
    stage: Stage<S::Exchange>,
    outgoing: VecDeque<Arc<Vec<u8>>>,
    sent_of_first: usize,
    last_progress: Duration,
    _for_requests: Reservation,
}

impl<S: Service> Connection<S> {
    pub fn new(stream: StreamId, now: Duration, _for_requests: Reservation) -> Self {
        let stage = Stage::Head(Vec::new());
        Self {
            stream,
            stage,
            outgoing: VecDeque::new(),
            sent_of_first: 0,
            last_progress: now,
            _for_requests,
        }
    }

    /// Does one round's work, and says whether the connection goes on.
    pub fn serve(
        &mut self,
        now: Duration,
        stream: &mut Stream,
        peer: &PublicKey,
        service: &mut S,
    ) -> bool {
        // Enough steps for a request and one more that is pipelined behind it.
        for _ in 0..12 {
            if !self.flush(now, stream) {
                break;
            }
            let stage = std::mem::replace(&mut self.stage, Stage::Closing);
            let before = std::mem::discriminant(&stage);
            self.stage = self.advance(now, stage, stream, peer, service);
            if std::mem::discriminant(&self.stage) == before && self.outgoing.is_empty() {
                break;
            }
        }
        self.flush(now, stream);
        !stream.is_over() && now < self.last_progress + STALL
    }

    fn advance(
        &mut self,
        now: Duration,
        stage: Stage<S::Exchange>,
        stream: &mut Stream,
        peer: &PublicKey,
        service: &mut S,
    ) -> Stage<S::Exchange> {
        let most = stream.bytes_per_round();
        match stage {
            Stage::Confirming(exchange) if stream.is_drained() => {
                service.delivered(exchange);
                Stage::Head(Vec::new())
            }
            Stage::Sending(_) => Stage::Head(Vec::new()),
            Stage::Closing => {
                stream.read(|bytes| bytes.len().min(most));
                stream.close();
                Stage::Closing
            }
            _ if stream.is_at_end() => Stage::Closing,
            Stage::Confirming(exchange) => Stage::Confirming(exchange),
            Stage::Head(mut head) => {
                if head.is_empty() {
                    self.last_progress = now;
                }
                stream.read(|bytes| extend_head(&mut head, bytes));
                if head.ends_with(b"\r\n\r\n") || head.len() >= HEAD_BYTES {
                    self.begin(&head, peer, service)
                } else {
                    Stage::Head(head)
                }
            }
            Stage::Body(None, 0) => Stage::Head(Vec::new()),
            Stage::Body(Some(mut exchange), 0) => {
                self.last_progress = now;
                let Some(response) = service.respond(&mut exchange) else {
                    return Stage::Body(Some(exchange), 0);
                };
                let wants_confirmation = response.wants_confirmation;
                self.queue(response);
                if wants_confirmation {
                    Stage::Confirming(exchange)
                } else {
                    Stage::Sending(exchange)
                }
            }
            Stage::Body(mut exchange, left) => {
                let taken = stream.read(|bytes| {
                    let offered = &bytes[..bytes.len().min(left.min(most as u64) as usize)];
                    if offered.is_empty() {
                        return 0;
                    }
                    self.last_progress = now;
                    exchange.as_mut().map_or(offered.len(), |it| service.receive(it, offered))
                });
                match left - taken as u64 {
                    0 => self.advance(now, Stage::Body(exchange, 0), stream, peer, service),
                    left => Stage::Body(exchange, left),
                }
            }
        }
    }

    fn begin(&mut self, bytes: &[u8], peer: &PublicKey, service: &mut S) -> Stage<S::Exchange> {
        let (head, awaits_go_ahead) = match parse(bytes) {
            Ok(parsed) => parsed,
            Err(cause) => {
                self.queue(Response::new(400, "text/plain", format!("{cause}\n").into()));
                return Stage::Closing;
            }
        };
        match service.begin(peer, &head) {
            Ok(exchange) => {
                if awaits_go_ahead {
                    self.outgoing.push_back(Arc::new(b"HTTP/1.1 100 Continue\r\n\r\n".into()));
                }
                Stage::Body(Some(exchange), head.body_bytes)
            }
            Err(refusal) => {
                self.queue(refusal);
                // The body may come without a go-ahead, and must not be taken for the next head.
                if awaits_go_ahead { Stage::Closing } else { Stage::Body(None, head.body_bytes) }
            }
        }
    }

    fn queue(&mut self, Response { status, content_type, mut body, .. }: Response) {
        let length: usize = body.iter().map(|piece| piece.len()).sum();
        let head = format!(
            "HTTP/1.1 {status} \r\nServer: hushgate/{}\r\nContent-Type: {content_type}\r\n\
             Content-Length: {length}\r\n\r\n",
            env!("CARGO_PKG_VERSION")
        );
        self.outgoing.push_back(Arc::new(head.into()));
        self.outgoing.append(&mut body);
    }

    /// Says whether all that was queued has gone to TCP.
    fn flush(&mut self, now: Duration, stream: &mut Stream) -> bool {
        let mut allowance = stream.bytes_per_round();
        while let Some(piece) = self.outgoing.front() {
            let rest = &piece[self.sent_of_first..];
            let written = stream.write_slice(&rest[..rest.len().min(allowance)]);
            if written > 0 {
                self.last_progress = now;
            }
            if written < rest.len() {
                self.sent_of_first += written;
                return false;
            }
            allowance -= written;
            self.sent_of_first = 0;
            self.outgoing.pop_front();
        }
        true
    }
}

/// Takes bytes one at a time, so that it never looks at the secrets behind the head.
fn extend_head(head: &mut Vec<u8>, bytes: &[u8]) -> usize {
    let before = head.len();
    for &byte in bytes {
        if head.ends_with(b"\r\n\r\n") || head.len() >= HEAD_BYTES {
            break;
        }
        head.push(byte);
    }
    head.len() - before
}

/// The head, and whether the client waits for `100 Continue`.
fn parse(bytes: &[u8]) -> Result<(Head, bool), &'static str> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut request = httparse::Request::new(&mut headers);
    if request.parse(bytes).map_err(|_| "this is not an HTTP/1.1 request")?.is_partial() {
        return Err("the request's head is over the limit of 16 KiB");
    }
    let header = |name: &str| request.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    if header("transfer-encoding").is_some() {
        return Err("a body needs a Content-Length");
    }
    let body_bytes = header("content-length")
        .map_or(Some(0), |length| str::from_utf8(length.value).ok()?.parse().ok())
        .ok_or("Content-Length is not a number")?;
    let text = |part: Option<&str>| part.unwrap_or_default().to_owned();
    let head = Head { method: text(request.method), target: text(request.path), body_bytes };
    Ok((head, header("expect").is_some()))
}
