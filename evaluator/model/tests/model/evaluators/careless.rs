//! A keeper that lacks one guard. It has the real one's measurement, as only a test can arrange.

use std::{cell::RefCell, rc::Rc, time::Duration};

use hushgate_keeper::Group;
use hushgate_keeping::{Answer, Ask, Credential, Deposit, Message, Reply, Setting, decode, encode};
use hushgate_link::{
    Address, Admission, DEFAULT_RATE, Host, Listener, Node, PublicKey, Refusal, SecretKey,
    http::{Head, Response, Service},
};
use hushgate_protocol::{evidence, messages::binary};
use hushgate_simulation::KEEPER;

/// What it holds, and its faults. The story changes both.
#[derive(Default)]
pub struct Memory {
    pub deposit: Option<Deposit>,
    pub confirms_without_keeping: bool,
    pub takes_anyone_for_the_holder: bool,
}

impl Memory {
    fn answer(&mut self, caller: [u8; 32], ask: Ask) -> Answer {
        let caller = match (&self.deposit, &ask) {
            (None, Ask::Found(_, secrets, head)) => {
                let (secrets, head, recent) = (secrets.clone(), *head, Vec::new());
                self.deposit = Some(Deposit { holder: caller, secrets, head, recent });
                return Answer::Done;
            }
            (None, _) => return Answer::Unknown,
            (_, Ask::Advance(..)) if self.confirms_without_keeping => return Answer::Done,
            (Some(deposit), Ask::Advance(..)) if self.takes_anyone_for_the_holder => deposit.holder,
            _ => caller,
        };
        let mut group = Group::new(1, self.deposit.take());
        group.propose(caller, &ask, 0);
        self.deposit = group.deposit().cloned();
        group.answers.remove(0).1
    }
}

pub struct Careless(Listener<Desk>);

impl Careless {
    pub fn new(setting: &Setting, memory: Rc<RefCell<Memory>>) -> Self {
        let secret = SecretKey::generate();
        let quote = evidence::simulate(&KEEPER, &setting.report_data(&secret.public()));
        Self(Listener::new(
            secret,
            Desk { credential: Credential { quote, collateral: None }, memory },
        ))
    }
}

impl Node for Careless {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        self.0.tick(now, host);
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        self.0.receive(now, from, datagram, host);
    }

    fn next_tick(&self, now: Duration) -> Duration {
        self.0.next_tick(now)
    }

    fn work(&mut self, now: Duration, _: Duration, deadline: Duration) {
        self.0.begin_round(now, deadline.saturating_sub(now));
        self.0.prepare(now, deadline);
    }
}

struct Desk {
    credential: Credential,
    memory: Rc<RefCell<Memory>>,
}

impl Service for Desk {
    type Exchange = (PublicKey, Vec<u8>);

    fn admit(&self, _: &PublicKey) -> Result<Admission, Refusal> {
        Ok(Admission { rate: DEFAULT_RATE, links_for_key: 4, links_in_all: 16, connections: 4 })
    }

    fn begin(&mut self, peer: &PublicKey, _: &Head) -> Result<Self::Exchange, Response> {
        Ok((*peer, Vec::new()))
    }

    fn receive(&mut self, (_, body): &mut Self::Exchange, bytes: &[u8]) -> usize {
        body.extend(bytes);
        bytes.len()
    }

    fn respond(&mut self, (peer, body): &mut Self::Exchange) -> Option<Response> {
        let answer = match decode(body).expect("an evaluator has sent it") {
            Message::Greeting(_) => return Some(binary(encode(&self.credential))),
            Message::Evaluator { ask: Some((_, ask)), .. } => {
                self.memory.borrow_mut().answer(peer.0, ask)
            }
            _ => Answer::Retry,
        };
        Some(binary(encode(&Reply { answer, voters: (1, 1), keepers: Vec::new() })))
    }

    fn delivered(&mut self, _: Self::Exchange) {}
}
