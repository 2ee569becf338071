//! The evaluator's side: it asks all keepers the same, and the one that leads its group answers.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use hushgate_journal::{GroupId, Head, Journal};
use hushgate_protocol::Hash;

use crate::{Answer, Ask, Charter, Links, Message, Reply, Setting, Surroundings};

/// Several elections fit into this.
pub const PATIENCE: Duration = Duration::from_secs(10);
const ASK_EVERY: Duration = Duration::from_millis(100);
const SEARCH_EVERY: Duration = Duration::from_millis(5);
const BYTES_AT_ONCE: usize = 32 << 10;

/// What has become of the present question.
#[derive(Clone, Debug)]
pub enum Finding {
    Answered(Answer),
    /// Keepers answer, but none for the group: they have lost it, or its majority.
    Lost,
    /// With the reason.
    Unreachable(String),
}

/// Which question a request has put, if any, and to which head and batch it advances the journal.
type About = (Option<u64>, Option<(Head, u64)>);

pub struct Custody {
    pub links: Links<About>,
    /// That of keepers. It is part of this program's own.
    measurement: Hash,
    /// Once it is known, only keepers that meet it are spoken to.
    charter: Option<Charter>,
    question: Option<(GroupId, Ask)>,
    serial: u64,
    /// When it was put, or last answered.
    since: Duration,
    answer: Option<Answer>,
    /// By keeper that has replied for now: whether it knows the group.
    replied: BTreeMap<SocketAddr, bool>,
    /// Who has last answered, and the last head that went there.
    leader: Option<(SocketAddr, Head)>,
    is_founded: bool,
    rate: u32,
    distrust: Option<String>,
    pub voters: (usize, usize),
}

impl Custody {
    pub fn new(setting: Setting, measurement: Hash) -> Self {
        let (charter, question, serial, since, answer, replied) = Default::default();
        let (leader, is_founded, rate, distrust, voters) = Default::default();
        let links = Links::new(setting);
        Self {
            links,
            measurement,
            charter,
            question,
            serial,
            since,
            answer,
            replied,
            leader,
            is_founded,
            rate,
            distrust,
            voters,
        }
    }

    /// Needs no attestation, since it sends no secret. What it sees counts once it is claimed.
    pub fn look(&mut self, group: GroupId, now: Duration) {
        self.charter = None;
        self.put(Some((group, Ask::Look)), now);
    }

    /// An `Advance` is asked again and again, with what the journal then has.
    pub fn ask(&mut self, charter: &Charter, ask: Ask, now: Duration) {
        self.charter = Some(charter.clone());
        self.put(Some((charter.id(), ask)), now);
    }

    pub fn finding(&self, now: Duration) -> Option<Finding> {
        let (is_late, given) = (now > self.since + PATIENCE, &self.links.setting.addresses);
        let mut addresses = given.iter().chain(self.links.all.keys());
        match &self.answer {
            Some(answer) => Some(Finding::Answered(answer.clone())),
            None if addresses.all(|it| self.replied.get(it) == Some(&false)) => Some(Finding::Lost),
            None if !is_late => None,
            None if !self.replied.is_empty() => Some(Finding::Lost),
            None => Some(Finding::Unreachable(self.distrust.clone().unwrap_or_else(|| {
                let addresses = Vec::from_iter(given.iter().map(SocketAddr::to_string)).join(", ");
                format!("no keeper of this host folder answers at {addresses}")
            }))),
        }
    }

    /// Takes the replies that have arrived.
    pub fn listen(
        &mut self,
        mut journal: Option<&mut Journal>,
        now: Duration,
        machine: &dyn Surroundings,
    ) {
        for (from, (serial, advance), Reply { answer, voters, .. }) in
            self.links.collect(now, machine)
        {
            match (answer, advance) {
                _ if serial != Some(self.serial) => {}
                (answer @ (Answer::Unknown | Answer::Retry), _) => {
                    self.replied.insert(from, answer == Answer::Retry);
                    self.leader.take_if(|it| it.0 == from);
                }
                (Answer::Done, Some((head, batch))) => {
                    journal.iter_mut().for_each(|journal| journal.confirm(head, batch));
                    self.leader = self.leader.filter(|it| it.0 == from).or(Some((from, head)));
                    (self.since, self.voters) = (now, voters);
                    self.replied.clear();
                }
                (answer, _) => self.answer = Some(answer),
            }
        }
        self.leader.take_if(|it| self.links.all.get(&it.0).is_none_or(|link| link.peer.is_none()));
    }

    /// Sends what is due. `rate` is for the links, and may follow only what the host sees anyway.
    pub fn speak(
        &mut self,
        journal: Option<&Journal>,
        rate: u32,
        now: Duration,
        machine: &dyn Surroundings,
    ) {
        let is_faster = std::mem::replace(&mut self.rate, rate) < rate;
        let is_searching =
            self.question.is_some() && self.answer.is_none() && self.leader.is_none();
        let pause = if is_searching { SEARCH_EVERY } else { ASK_EVERY };
        for (&address, link) in self.links.all.iter_mut().filter(|it| it.1.has_room()) {
            let mut is_due =
                is_faster || link.under_way().next().is_none() && now >= link.asked + pause;
            let leader = self.leader.as_mut().filter(|it| it.0 == address);
            if !is_due && leader.is_none() {
                continue;
            }
            let (mut ask, mut advance) =
                (self.question.clone().filter(|_| self.answer.is_none()), None);
            if let Some((charter, peer)) = self.charter.as_ref().zip(link.peer.as_ref())
                && let Err(cause) = peer.check(self.measurement, &charter.platforms, machine)
            {
                (ask, self.distrust) =
                    (None, Some(format!("the keeper at {address} is not trusted: {cause}")));
            }
            match (&mut ask, journal) {
                (Some((_, Ask::Advance(head, batches))), Some(journal)) => {
                    // Batches must arrive in order, so only one request at a time carries any.
                    let is_free = link.under_way().all(|it| it.1.is_none_or(|(_, last)| last == 0));
                    let mut room = if is_free && (is_searching || leader.is_some()) {
                        BYTES_AT_ONCE
                    } else {
                        0
                    };
                    let (synced, unkept) = journal.news();
                    for (number, batch) in unkept {
                        if room == 0 {
                            break;
                        }
                        room = room.saturating_sub(batch.len());
                        batches.push((*number, batch.to_vec().into()));
                    }
                    is_due |= !batches.is_empty()
                        || leader.is_some_and(|it| std::mem::replace(&mut it.1, synced) != synced);
                    (*head, advance) =
                        (synced, Some((synced, batches.last().map_or(0, |it| it.0))));
                }
                (Some((_, Ask::Found(..))), _) if std::mem::replace(&mut self.is_founded, true) => {
                    ask = None
                }
                _ => {}
            }
            if is_due {
                let (serial, keepers) =
                    (ask.as_ref().map(|_| self.serial), self.links.setting.addresses.clone());
                link.send(&Message::Evaluator { ask, rate, keepers }, (serial, advance), now);
            }
        }
    }

    /// Whether as many keepers vote as can. Their number is odd.
    pub fn has_all_voters(&self) -> bool {
        let known = self.links.known().len().max(self.links.setting.addresses.len());
        self.voters.1 + 1 >= known && self.voters.1 % 2 == 1
    }

    /// Whether secrets have gone to a keeper. This evaluator's key can then found no other group.
    pub fn is_founded(&self) -> bool {
        self.is_founded
    }

    fn put(&mut self, question: Option<(GroupId, Ask)>, now: Duration) {
        (self.question, self.serial, self.since) = (question, self.serial + 1, now);
        (self.answer, self.replied, self.leader, self.distrust) = Default::default();
    }
}
