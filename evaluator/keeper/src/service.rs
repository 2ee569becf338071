//! What a keeper does with each message, and whom it believes.

use std::{collections::BTreeMap, net::SocketAddr, rc::Rc, time::Duration};

use hushgate_keeping::{
    Answer, Ask, Charter, Deposit, Links, Message, Peer, Reply, Setting, Surroundings, decode,
    encode,
};
use hushgate_link::{
    Admission, DEFAULT_RATE, PublicKey, Refusal,
    http::{Head, Response, Service},
};
use hushgate_protocol::{
    Hash,
    messages::{Code, binary},
};

use crate::{Group, Member, Ticket, member};

/// While no evaluator has a link open. Its host sees that anyway.
const IDLE_RATE: u32 = 100;
const FASTEST_RATE: u32 = 20_000;
/// A rate holds for so long after it was asked for, and a request waits as long for a majority.
const LINGER: Duration = Duration::from_secs(2);
const FORGET_AFTER: Duration = Duration::from_secs(60);
const MOST_GROUPS: usize = 1024;
const MOST_MESSAGE_BYTES: u64 = 64 << 20;
const MOST_GREETING_BYTES: u64 = 128 << 10;

pub type GroupId = [u8; 32];

pub struct Desk {
    pub links: Links<()>,
    pub groups: BTreeMap<GroupId, (Charter, Group)>,
    /// Those that have greeted, when each was last heard, and whether it has spoken as a keeper.
    pub callers: BTreeMap<PublicKey, (Rc<Peer>, Duration, bool)>,
    pub machine: Box<dyn Surroundings>,
    pub now: Duration,
    pub measurement: Hash,
    /// By rate, until when it is wanted.
    rates: BTreeMap<u32, Duration>,
    tickets: Ticket,
    answers: BTreeMap<Ticket, Option<Answer>>,
}

pub struct Exchange {
    peer: PublicKey,
    body: Vec<u8>,
    /// The request that waits for a majority, and until when.
    waiting: Option<(GroupId, Ticket, Duration)>,
}

impl Desk {
    pub fn new(setting: Setting, measurement: Hash, machine: Box<dyn Surroundings>) -> Self {
        let (groups, callers, now, rates, tickets, answers) = Default::default();
        Self {
            links: Links::new(setting),
            groups,
            callers,
            machine,
            now,
            measurement,
            rates,
            tickets,
            answers,
        }
    }

    pub fn own(&self) -> Member {
        member(&self.links.secret.public())
    }

    /// The keepers that this one has a link to, and that may be in such a group.
    pub fn fellows(&self, charter: &Charter) -> BTreeMap<Member, SocketAddr> {
        let peers = self.links.all.iter().filter_map(|(at, link)| Some((link.peer.as_ref()?, *at)));
        let is_fit =
            |peer: &Peer| peer.check(self.measurement, &charter.platforms, &*self.machine).is_ok();
        peers.filter(|it| is_fit(it.0)).map(|(peer, at)| (member(&peer.key), at)).collect()
    }

    /// Those of them that have answered of late, and this one.
    pub fn live(&self, charter: &Charter) -> Vec<Member> {
        let fellows = self.fellows(charter).into_iter();
        let heard = fellows.filter(|it| self.now < self.links.all[&it.1].heard + LINGER);
        heard.map(|it| it.0).chain([self.own()]).collect()
    }

    pub fn tidy(&mut self) {
        self.callers.retain(|_, it| self.now < it.1 + FORGET_AFTER);
        self.rates.retain(|_, until| self.now < *until);
        while self.answers.len() > 4096 {
            self.answers.pop_first();
        }
    }

    fn take(&mut self, exchange: &mut Exchange) -> Option<Response> {
        let (message, key) = (decode(&std::mem::take(&mut exchange.body)), exchange.peer);
        if let Some(Message::Greeting(credential)) = message {
            let peer = Peer::new(key, credential, &self.links.setting);
            let Some((peer, own)) = peer.zip(self.links.credential(&*self.machine)) else {
                return Some(Code::Forbidden.because("that is not of this host folder").into());
            };
            self.callers.insert(key, (peer.into(), self.now, false));
            self.rates.insert(DEFAULT_RATE, self.now + LINGER);
            return Some(binary(encode(&own)));
        }
        let Some((caller, message)) = self.callers.get_mut(&key).zip(message) else {
            return Some(Code::Forbidden.because("greet first").into());
        };
        (caller.1, caller.2) = (self.now, matches!(message, Message::Keeper(_)));
        let peer = caller.0.clone();
        match message {
            Message::Evaluator { ask, rate, keepers } => {
                self.rates.insert(rate.clamp(IDLE_RATE, FASTEST_RATE), self.now + LINGER);
                keepers.into_iter().for_each(|address| self.links.dial(address, self.now));
                if let Some((id, ask)) = ask {
                    let answer = self.ask(&peer, id, ask);
                    exchange.waiting = Some((id, self.tickets, self.now + LINGER));
                    return answer.map(|answer| self.reply(&id, answer));
                }
            }
            Message::Keeper(mail) => {
                mail.into_iter().for_each(|(charter, bytes)| self.deliver(&peer, charter, &bytes))
            }
            Message::Greeting(_) => {}
        }
        Some(self.reply(&GroupId::default(), Answer::Retry))
    }

    /// Answers at once, or else proposes under the latest ticket.
    fn ask(&mut self, peer: &Peer, id: GroupId, ask: Ask) -> Option<Answer> {
        let (own, is_full) = (self.own(), self.groups.len() >= MOST_GROUPS);
        let Some((charter, group)) = self.groups.get_mut(&id) else {
            let Ask::Found(charter, secrets, head) = ask else { return Some(Answer::Unknown) };
            if let Err(cause) = check_evaluator(peer, &charter, &*self.machine) {
                return Some(Answer::Refused(cause));
            } else if is_full {
                return Some(Answer::Refused(format!("it is in {MOST_GROUPS} groups already")));
            }
            let deposit = Deposit { holder: peer.key.0, secrets, head, recent: Vec::new() };
            self.groups.entry(charter.id()).or_insert((charter, Group::new(own, Some(deposit))));
            return Some(Answer::Done);
        };
        if !group.leads() {
            return Some(Answer::Retry);
        } else if let Err(cause) = check_evaluator(peer, charter, &*self.machine) {
            return Some(Answer::Refused(cause));
        }
        self.tickets += 1;
        self.answers.insert(self.tickets, None);
        (!group.propose(peer.key.0, &ask, self.tickets)).then_some(Answer::Retry)
    }

    /// The first message of a group that is new here is its leader's invitation.
    fn deliver(&mut self, peer: &Peer, charter: Charter, bytes: &[u8]) {
        let (id, own) = (charter.id(), self.own());
        if peer.check(self.measurement, &charter.platforms, &*self.machine).is_ok()
            && (self.groups.len() < MOST_GROUPS || self.groups.contains_key(&id))
        {
            let (_, group) =
                self.groups.entry(id).or_insert_with(|| (charter, Group::new(own, None)));
            group.receive(member(&peer.key), bytes);
        }
    }

    fn reply(&self, id: &GroupId, answer: Answer) -> Response {
        let voters = self.groups.get(id).map_or((0, 0), |(charter, group)| {
            let (voters, live) = (group.members().voters, self.live(charter));
            (voters.len(), voters.iter().filter(|it| live.contains(it)).count())
        });
        binary(encode(&Reply { answer, voters, keepers: self.links.known() }))
    }
}

fn check_evaluator(peer: &Peer, charter: &Charter, at: &dyn Surroundings) -> Result<(), String> {
    peer.check(Hash(charter.measurement), &charter.platforms, at)
}

impl Service for Desk {
    type Exchange = Exchange;

    fn admit(&self, peer: &PublicKey) -> Result<Admission, Refusal> {
        // Strangers cannot take the places of those that have greeted.
        let links_in_all =
            if self.callers.contains_key(peer) { usize::MAX } else { self.callers.len() + 64 };
        Ok(Admission { rate: DEFAULT_RATE, links_for_key: 4, links_in_all, connections: 4 })
    }

    fn pace(&self) -> Option<u32> {
        Some(self.rates.last_key_value().map_or(IDLE_RATE, |it| *it.0))
    }

    fn begin(&mut self, peer: &PublicKey, head: &Head) -> Result<Exchange, Response> {
        let most =
            if self.callers.contains_key(peer) { MOST_MESSAGE_BYTES } else { MOST_GREETING_BYTES };
        if head.body_bytes > most {
            return Err(Code::Limit.because("the message is too long").into());
        }
        Ok(Exchange { peer: *peer, body: Vec::new(), waiting: None })
    }

    fn receive(&mut self, exchange: &mut Exchange, bytes: &[u8]) -> usize {
        exchange.body.extend_from_slice(bytes);
        bytes.len()
    }

    fn respond(&mut self, exchange: &mut Exchange) -> Option<Response> {
        if exchange.waiting.is_none()
            && let Some(response) = self.take(exchange)
        {
            return Some(response);
        }
        let (id, ticket, deadline) = exchange.waiting?;
        let (_, group) = self.groups.get_mut(&id)?;
        for (ticket, answer) in group.answers.drain(..) {
            self.answers.entry(ticket).and_modify(|it| *it = Some(answer));
        }
        let answer = self.answers.get_mut(&ticket).and_then(Option::take);
        let answer = answer.or((!group.leads() || self.now > deadline).then_some(Answer::Retry))?;
        self.answers.remove(&ticket);
        Some(self.reply(&id, answer))
    }

    fn delivered(&mut self, _: Exchange) {}
}
