//! A request under way. Its route is an `async` function, which reads the body as it arrives.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
};

use hushgate_link::http::{Head, Response};
use hushgate_protocol::{messages::Code, require};
use ring::digest;

use crate::work::{Budget, Outcome, Pieces, Work, advance, memory::Promise, wait_for};

/// A body that is read bit by bit takes no more while this much of it waits.
const BACKLOG_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Request {
    pub length: u64,
    body: RefCell<Body>,
    afterwards: Cell<Option<Box<dyn FnOnce()>>>,
}

#[derive(Default)]
struct Body {
    arrived: Pieces,
    received: u64,
    /// More is taken only while less than this waits.
    room: usize,
    promise: Promise,
    hashes: Vec<digest::Context>,
}

impl Request {
    /// Has the body added to these hashes. Call it before reading.
    pub fn hash_into(&self, hashes: impl IntoIterator<Item = digest::Context>) {
        self.body.borrow_mut().hashes.extend(hashes);
    }

    pub fn hashes(&self) -> Vec<digest::Context> {
        self.body.borrow().hashes.clone()
    }

    /// Moves bytes of the body until `target` has `length`, and says whether it has.
    pub fn fill(&self, target: &mut Vec<u8>, length: usize, budget: &mut Budget) -> bool {
        let mut body = self.body.borrow_mut();
        body.room = BACKLOG_BYTES;
        body.arrived.fill(target, length, budget)
    }

    /// The caller has checked that there is memory for it.
    pub async fn whole(&self) -> Pieces {
        self.body.borrow_mut().promise = Promise::new(self.length);
        self.collect(Pieces::default()).await
    }

    /// The same in one piece.
    pub async fn value(&self) -> Vec<u8> {
        self.collect(Pieces::in_one(self.length as usize)).await.into_one()
    }

    pub async fn at_most(&self, bytes: usize) -> Outcome<Vec<u8>> {
        require!(
            self.length <= bytes as u64,
            Limit,
            "this request's body has a limit of {bytes} bytes"
        );
        Ok(self.value().await)
    }

    pub async fn skip(&self) {
        wait_for(|| {
            let mut body = self.body.borrow_mut();
            (body.arrived, body.room) = (Pieces::default(), BACKLOG_BYTES);
            body.received == self.length
        })
        .await;
    }

    /// `act` is held until the response has left, and called if that wanted a confirmation.
    pub fn afterwards(&self, act: impl FnOnce() + 'static) {
        self.afterwards.set(Some(Box::new(act)));
    }

    async fn collect(&self, into: Pieces) -> Pieces {
        self.body.replace_with(|body| Body {
            arrived: into,
            room: usize::MAX,
            ..std::mem::take(body)
        });
        wait_for(|| self.body.borrow().received == self.length).await;
        std::mem::take(&mut self.body.borrow_mut().arrived)
    }
}

/// What the link holds of a request. Dropping it ends the request.
pub struct Exchange(Rc<Request>, Rc<RefCell<Answer>>);

pub enum Answer {
    Coming(Work<Outcome<Response>>),
    Given(Option<Outcome<Response>>),
}

impl Exchange {
    /// Runs the route up to its first wait, so that it can refuse before the body is sent.
    pub fn begin<F: Future<Output = Outcome<Response>> + 'static>(
        head: &Head,
        route: impl FnOnce(Rc<Request>) -> F,
    ) -> Outcome<Self> {
        let request = Rc::new(Request { length: head.body_bytes, ..Request::default() });
        let exchange =
            Self(request.clone(), Rc::new(Answer::Coming(Box::pin(route(request))).into()));
        match (exchange.is_answered(), &*exchange.1.clone().borrow()) {
            (true, Answer::Given(Some(Err(refusal)))) => Err(refusal.clone()),
            _ => Ok(exchange),
        }
    }

    /// Says how many of the bytes it took. After an answer, the rest of the body is skipped.
    pub fn receive(&self, bytes: &[u8]) -> usize {
        if !self.is_answered() {
            let mut body = self.0.body.borrow_mut();
            if body.arrived.len() >= body.room {
                return 0;
            }
            body.arrived.extend(bytes);
            body.received += bytes.len() as u64;
            body.promise.redeem(bytes.len() as u64);
            body.hashes.iter_mut().for_each(|hash| hash.update(bytes));
        }
        bytes.len()
    }

    pub fn respond(&self) -> Option<Response> {
        self.is_answered();
        let Answer::Given(outcome) = &mut *self.1.borrow_mut() else { return None };
        outcome.take().map(|outcome| outcome.unwrap_or_else(Response::from))
    }

    pub fn delivered(self) {
        self.0.afterwards.take().into_iter().for_each(|act| act());
    }

    /// Lets a later request end this one, which gives its memory back.
    pub fn handle(&self) -> Weak<RefCell<Answer>> {
        Rc::downgrade(&self.1)
    }

    /// A route's own work is short, or follows the link's rate. It gives the rest to the scheduler.
    fn is_answered(&self) -> bool {
        let mut answer = self.1.borrow_mut();
        if let Answer::Coming(route) = &mut *answer {
            let Some(outcome) = advance(route.as_mut(), &mut { Budget::MAX }) else { return false };
            *answer = Answer::Given(Some(outcome));
        }
        self.0.body.take();
        true
    }
}

pub fn supersede(handle: &Weak<RefCell<Answer>>) {
    if let Some(answer) = handle.upgrade().filter(|it| matches!(*it.borrow(), Answer::Coming(_))) {
        let refusal = Code::Conflict.because("a later request of yours took this one's place");
        answer.replace(Answer::Given(Some(Err(refusal))));
    }
}

pub fn done() -> Response {
    Response::new(200, "application/json", b"{}\n".into())
}
