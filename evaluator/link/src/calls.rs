//! One enclave's requests to another. The parser sees heads only, and no call blocks.

use std::{
    cell::Cell,
    collections::VecDeque,
    rc::{Rc, Weak},
    sync::Arc,
};

use crate::{Dialer, Stream, StreamId, http::Response};

const HEAD_BYTES: usize = 1024;
const MAX_BODY_BYTES: usize = 64 << 20;
/// What one call may move each way in one round, so that none delays a tick.
const BYTES_PER_ROUND: usize = 16 * 1024;

pub type Body = VecDeque<Arc<Vec<u8>>>;
type Outcome = Cell<Option<Result<Response, String>>>;

/// A request under way. Dropping it abandons the request.
pub struct Call(Rc<Outcome>);

impl Call {
    pub fn poll(&self) -> Option<Result<Response, String>> {
        self.0.take()
    }
}

pub struct Calls {
    pub dialer: Dialer,
    idle: Vec<StreamId>,
    busy: Vec<Transfer>,
    closing: Vec<StreamId>,
}

impl Calls {
    pub fn new(dialer: Dialer) -> Self {
        Self { dialer, idle: Vec::new(), busy: Vec::new(), closing: Vec::new() }
    }

    pub fn calls(&self) -> usize {
        self.busy.len() + self.closing.len()
    }

    pub fn call(&mut self, method: &str, target: &str, mut outgoing: Body) -> Call {
        let length: usize = outgoing.iter().map(|piece| piece.len()).sum();
        let head = format!("{method} {target} HTTP/1.1\r\nContent-Length: {length}\r\n\r\n");
        outgoing.push_front(Arc::new(head.into()));
        let call = Call(Rc::default());
        self.busy.push(Transfer {
            stream: self.idle.pop().unwrap_or_else(|| self.dialer.connect()),
            outcome: Rc::downgrade(&call.0),
            outgoing,
            sent_of_first: 0,
            head: Vec::new(),
            incoming: None,
        });
        call
    }

    pub fn work(&mut self) {
        self.busy.retain_mut(|transfer| {
            let ended = transfer.advance(&mut self.dialer.stream(transfer.stream)).transpose();
            let outcome = transfer.outcome.upgrade();
            match (&ended, &outcome) {
                (None, Some(_)) => return true,
                (Some(Ok(_)), _) => self.idle.push(transfer.stream),
                _ => self.closing.push(transfer.stream),
            }
            outcome.inspect(|outcome| outcome.set(ended));
            false
        });
        self.closing.retain(|&id| {
            let mut stream = self.dialer.stream(id);
            stream.read(<[u8]>::len);
            stream.close();
            let is_over = stream.is_over();
            if is_over {
                self.dialer.remove(id);
            }
            !is_over
        });
    }

    pub fn end(&self, cause: &str) {
        for outcome in self.busy.iter().filter_map(|transfer| transfer.outcome.upgrade()) {
            outcome.set(Some(Err(cause.into())));
        }
    }
}

struct Transfer {
    stream: StreamId,
    outcome: Weak<Outcome>,
    outgoing: Body,
    sent_of_first: usize,
    head: Vec<u8>,
    /// With the number of bytes still to come.
    incoming: Option<(Response, usize)>,
}

impl Transfer {
    fn advance(&mut self, stream: &mut Stream) -> Result<Option<Response>, String> {
        self.send(stream);
        // Byte by byte, so that nothing looks at the secrets behind the head.
        while self.incoming.is_none() && stream.read(|bytes| take_one(&mut self.head, bytes)) > 0 {
            if self.head.ends_with(b"\r\n\r\n") || self.head.len() >= HEAD_BYTES {
                self.incoming = Some(parse(&self.head).ok_or_else(|| broken("a garbled reply"))?);
            }
        }
        if let Some((response, left)) = &mut self.incoming {
            *left -= stream.read(|bytes| {
                let piece = &bytes[..bytes.len().min(BYTES_PER_ROUND).min(*left)];
                response.body.extend((!piece.is_empty()).then(|| Arc::new(piece.to_vec())));
                piece.len()
            });
        }
        let is_sent = self.outgoing.is_empty();
        match self.incoming.take_if(|(_, left)| *left == 0 && is_sent) {
            None if stream.is_at_end() => Err(broken("no reply")),
            whole => Ok(whole.map(|(response, _)| response)),
        }
    }

    fn send(&mut self, stream: &mut Stream) {
        let mut allowance = BYTES_PER_ROUND;
        while let Some(piece) = self.outgoing.front() {
            let rest = &piece[self.sent_of_first..];
            let written = stream.write_slice(&rest[..rest.len().min(allowance)]);
            if written < rest.len() {
                self.sent_of_first += written;
                return;
            }
            (allowance, self.sent_of_first) = (allowance - written, 0);
            self.outgoing.pop_front();
        }
    }
}

fn take_one(head: &mut Vec<u8>, bytes: &[u8]) -> usize {
    head.extend(bytes.first());
    bytes.len().min(1)
}

fn parse(head: &[u8]) -> Option<(Response, usize)> {
    let mut headers = [httparse::EMPTY_HEADER; 8];
    let mut parsed = httparse::Response::new(&mut headers);
    parsed.parse(head).ok().filter(httparse::Status::is_complete)?;
    let header = |name| parsed.headers.iter().find(|it| it.name == name).map(|it| it.value);
    let length = str::from_utf8(header("Content-Length")?).ok()?.parse().ok()?;
    let known = ["application/json", "application/octet-stream"];
    let content_type = known[usize::from(header("Content-Type")? == known[1].as_bytes())];
    let response = Response::new(parsed.code?, content_type, Vec::new());
    (length <= MAX_BODY_BYTES).then_some((response, length))
}

fn broken(what: &str) -> String {
    format!("the other enclave gave {what}")
}
