//! The keepers, the mail between them, and what the host can do to it. A keeper that has crashed,
//! or is behind a partition, is one whose mail the host never passes on.

use std::collections::{BTreeMap, BTreeSet};

use hushgate_keeper::{Group, Member};
use hushgate_keeping::{Answer, Ask, Deposit};

use super::{
    FORKED, LOST, REPLACED, TAKEN_OVER, TWO_LEADERS,
    writer::{History, Writer, history},
};
use crate::replay::{Finding, Outcome, Scenario, fingerprint};

const NEWCOMER: Member = 4;
/// After so many ticks of silence, a keeper votes for another leader.
const ELECTION_TICKS: usize = 10;

#[derive(Clone, Debug)]
pub struct Keepers {
    pub start: Start,
    /// How many times the host may lose, repeat or hold back single messages.
    pub mishaps: usize,
    pub removed: Option<Guard>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// Keepers 1 to 3 vote, and the first leads.
    Settled,
    /// The leader has just proposed to give the third one's vote to a fourth. The third lives.
    Replacing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    /// A batch is acknowledged only when a majority has it.
    Majority,
    /// A claim counts only for the deposit that the evaluator has seen.
    Digest,
    /// Only the holder may add batches.
    Holder,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// An evaluator puts its question to a leader, which may then talk to one other keeper.
    Ask { writer: u8, leader: Member, with: Option<Member> },
    /// A keeper stands for election, and talks to one other.
    Stand { keeper: Member, with: Member },
    /// Two keepers exchange mail until they have no more.
    Talk(Member, Member),
    /// Mail goes one way only.
    Send(Member, Member),
    /// All that one has ever sent to another arrives again, the newest first.
    Repeat(Member, Member),
    /// The mail that waits at this keeper is lost.
    Lose(Member),
    /// Every question that was ever asked reaches this leader again.
    RepeatQuestions(Member),
}

impl Scenario for Keepers {
    type Action = Action;

    fn replay(&self, actions: &[Action]) -> Outcome<Action> {
        let mut run = Run::new(self);
        actions.iter().for_each(|action| run.take(*action));
        let (fingerprint, possible) = (run.fingerprint(), run.possible());
        run.note_situations();
        run.lose_the_leader();
        Outcome { fingerprint, findings: run.findings, possible }
    }
}

struct Run {
    groups: BTreeMap<Member, Group>,
    writers: [Writer; 2],
    /// By ticket, with its writer.
    questions: Vec<(u8, Ask)>,
    delivered: Vec<(Member, Member, Vec<u8>)>,
    acknowledged: History,
    mishaps: usize,
    removed: Option<Guard>,
    findings: BTreeSet<Finding>,
}

impl Run {
    fn new(&Keepers { start, mishaps, removed }: &Keepers) -> Self {
        let deposit = |own| (own == 1).then(Deposit::default);
        let groups = (1..=3).map(|own| (own, Group::new(own, deposit(own)))).collect();
        let writers = [Writer::Holding(Vec::new()), Writer::Starting];
        let (questions, delivered, acknowledged, findings) = Default::default();
        let mut run = Self {
            groups,
            writers,
            questions,
            delivered,
            acknowledged,
            mishaps,
            removed,
            findings,
        };
        while run.groups[&1].members().voters.len() < 3 {
            run.group(1).tick(&[1, 2, 3]);
            run.heal();
        }
        if start == Start::Replacing {
            run.groups.insert(NEWCOMER, Group::new(NEWCOMER, None));
            while run.groups[&NEWCOMER].deposit().is_none() {
                run.group(1).tick(&[1, 2, 3, NEWCOMER]);
                run.heal();
            }
            run.group(1).tick(&[1, 2, NEWCOMER]);
        }
        run.delivered.clear();
        run
    }

    fn possible(&self) -> Vec<Action> {
        let mut actions = Vec::new();
        for (&keeper, group) in &self.groups {
            let others = Vec::from_iter(self.groups.keys().copied().filter(|it| *it != keeper));
            if group.leads() {
                for writer in (0..2).filter(|&it| self.writers[it as usize].question(it).is_some())
                {
                    let ask = |with| Action::Ask { writer, leader: keeper, with };
                    actions.extend(others.iter().copied().map(Some).chain([None]).map(ask));
                }
            } else if group.node.raft.promotable() {
                actions.extend(others.iter().map(|&with| Action::Stand { keeper, with }));
            }
            let mut mishaps = Vec::new();
            mishaps.extend((!group.mail.is_empty()).then_some(Action::Lose(keeper)));
            let has_questions = group.leads() && !self.questions.is_empty();
            mishaps.extend(has_questions.then_some(Action::RepeatQuestions(keeper)));
            for other in others {
                let has_sent = self.delivered.iter().any(|it| (it.0, it.1) == (keeper, other));
                mishaps.extend(has_sent.then_some(Action::Repeat(keeper, other)));
                if group.mail.iter().any(|it| it.0 == other) {
                    actions.push(Action::Talk(keeper, other));
                    mishaps.push(Action::Send(keeper, other));
                }
            }
            actions.extend(mishaps.into_iter().filter(|_| self.mishaps > 0));
        }
        actions
    }

    fn take(&mut self, action: Action) {
        let is_mishap =
            !matches!(action, Action::Ask { .. } | Action::Stand { .. } | Action::Talk(..));
        self.mishaps -= usize::from(is_mishap);
        match action {
            Action::Ask { writer, leader, with } => {
                let question = self.writers[writer as usize].question(writer);
                self.ask(leader, writer, question.expect("it has one"));
                with.into_iter().for_each(|other| self.talk(leader, other));
            }
            Action::Stand { keeper, with } => {
                self.stand(keeper);
                self.talk(keeper, with);
            }
            Action::Talk(one, other) => self.talk(one, other),
            Action::Send(from, to) => _ = self.send(from, to),
            Action::Repeat(from, to) => {
                for (.., bytes) in
                    self.delivered.clone().iter().rev().filter(|it| (it.0, it.1) == (from, to))
                {
                    self.group(to).receive(from, bytes);
                }
            }
            Action::Lose(keeper) => self.group(keeper).mail.clear(),
            Action::RepeatQuestions(leader) => {
                for (writer, question) in self.questions.clone() {
                    self.ask(leader, writer, question);
                }
            }
        }
        let answers = self.groups.values_mut().flat_map(|group| group.answers.drain(..));
        Vec::from_iter(answers)
            .into_iter()
            .for_each(|(ticket, answer)| self.answer(ticket, answer));
    }

    fn group(&mut self, keeper: Member) -> &mut Group {
        self.groups.get_mut(&keeper).expect("it is a keeper")
    }

    fn ask(&mut self, leader: Member, writer: u8, question: Ask) {
        let (ticket, removed) = (self.questions.len() as u64, self.removed);
        self.questions.push((writer, question.clone()));
        let deposit = self.groups[&leader].deposit().expect("a leader has one");
        let (caller, proposed) = match (removed, &question) {
            (Some(Guard::Digest), Ask::Claim(_)) => ([writer; 32], Ask::Claim(deposit.digest())),
            (Some(Guard::Holder), Ask::Advance(..)) => (deposit.holder, question),
            _ => ([writer; 32], question),
        };
        self.group(leader).propose(caller, &proposed, ticket);
        if removed == Some(Guard::Majority) && matches!(proposed, Ask::Advance(..)) {
            self.answer(ticket, Answer::Done);
        }
    }

    /// An evaluator heeds only answers to the question that it has now.
    fn answer(&mut self, ticket: u64, answer: Answer) {
        let (own, question) = &self.questions[ticket as usize];
        let writer = &mut self.writers[*own as usize];
        if writer.question(*own).as_ref() != Some(question) {
            return;
        }
        writer.hear(*own, answer);
        if let (Ask::Advance(..), Writer::Holding(history)) = (question, writer) {
            if history.starts_with(&self.acknowledged) {
                self.acknowledged = history.clone();
            } else if !self.acknowledged.starts_with(history) {
                self.findings.insert(FORKED);
            }
        }
    }

    fn stand(&mut self, keeper: Member) {
        self.groups.values_mut().for_each(|it| it.node.raft.election_elapsed = ELECTION_TICKS);
        self.group(keeper).node.campaign().expect("any voter may");
        self.group(keeper).settle();
    }

    /// Says whether there was any mail.
    fn send(&mut self, from: Member, to: Member) -> bool {
        let mail = Vec::from_iter(self.group(from).mail.extract_if(.., |it| it.0 == to));
        mail.iter().for_each(|(_, bytes)| self.group(to).receive(from, bytes));
        let has_any = !mail.is_empty();
        self.delivered.extend(mail.into_iter().map(|(_, bytes)| (from, to, bytes)));
        has_any
    }

    fn talk(&mut self, one: Member, other: Member) {
        while self.send(one, other) | self.send(other, one) {}
    }

    fn heal(&mut self) {
        let keepers = Vec::from_iter(self.groups.keys().copied());
        let pairs = keepers.iter().flat_map(|&from| keepers.iter().map(move |&to| (from, to)));
        while pairs.clone().filter(|&(from, to)| self.send(from, to)).count() > 0 {}
    }

    fn leader(&self) -> Option<Member> {
        let leaders = self.groups.iter().filter(|it| it.1.leads());
        leaders.max_by_key(|it| it.1.node.raft.term).map(|it| *it.0)
    }

    fn note_situations(&mut self) {
        let leaders = self.groups.values().filter(|it| it.leads()).count();
        let has_vote = |it: &Group| it.members().voters.contains(&NEWCOMER);
        let lacks_any =
            matches!(&self.writers[1], Writer::Holding(it) if !it.starts_with(&self.acknowledged));
        let found = [
            (LOST, lacks_any),
            (TAKEN_OVER, self.acknowledged.contains(&1)),
            (TWO_LEADERS, leaders > 1),
            (REPLACED, self.groups.values().any(has_vote)),
        ];
        self.findings.extend(found.iter().filter(|it| it.1).map(|it| it.0));
    }

    /// Ends each replay: the latest leader dies with its mail, and the others must have all.
    fn lose_the_leader(&mut self) {
        self.groups.remove(&self.leader().unwrap_or(1));
        self.groups.values_mut().for_each(|it| it.mail.clear());
        let keepers = Vec::from_iter(self.groups.keys().copied());
        for &keeper in keepers.iter().cycle().take(4 * keepers.len()) {
            if self.groups[&keeper].leads() {
                self.group(keeper).node.ping();
            } else if self.groups[&keeper].node.raft.promotable() {
                self.stand(keeper);
            }
            self.heal();
            self.group(keeper).propose([2; 32], &Ask::Look, u64::MAX);
            self.heal();
            if let Some((u64::MAX, Answer::Seen(deposit))) = self.group(keeper).answers.pop() {
                self.findings
                    .extend((!history(&deposit).starts_with(&self.acknowledged)).then_some(LOST));
                return;
            }
        }
        self.findings.insert(LOST);
    }

    /// It leaves out Raft's timers, which the actions set, and the mail that has been delivered.
    fn fingerprint(&self) -> u64 {
        let of_keeper = |group: &Group| {
            let raft = &group.node.raft;
            let standing = (raft.term, raft.vote, raft.state as u8, raft.leader_id);
            let entries = raft.raft_log.all_entries().into_iter();
            let log = Vec::from_iter(entries.map(|it| (it.term, it.data)));
            let others =
                BTreeSet::from_iter(raft.prs().iter().map(|(member, it)| {
                    (*member, it.matched, it.next_idx, it.state as u8, it.paused)
                }));
            fingerprint((
                standing,
                log,
                raft.raft_log.committed,
                others,
                group.deposit(),
                &group.mail,
            ))
        };
        let keepers = Vec::from_iter(self.groups.values().map(of_keeper));
        fingerprint((keepers, &self.writers, &self.questions, &self.acknowledged, self.mishaps))
    }
}
