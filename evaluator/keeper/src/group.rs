//! One keeper's part in one group. Its caller has attested whoever it passes messages from and to.

use hushgate_keeping::{Answer, Ask, Deposit, decode, encode};
use hushgate_link::PublicKey;
use hushgate_protocol::Hash;
use protobuf::Message as _;
use raft::{
    Config, RawNode, SnapshotStatus, StateRole,
    eraftpb::{ConfChangeV2, ConfState, Entry, EntryType, Message, MessageType, Snapshot},
};

use crate::{
    deposit,
    log::{KEPT_ENTRIES, Log},
    membership::{self, Member},
};

/// Ties an answer to its request, at the keeper that took it.
pub type Ticket = u64;

pub fn member(key: &PublicKey) -> Member {
    u64::from_le_bytes(std::array::from_fn(|index| Hash::of(&key.0).0[index])).max(1)
}

pub struct Group {
    pub node: RawNode<Log>,
    /// Raft's messages that wait to be sent, and to whom.
    pub mail: Vec<(Member, Vec<u8>)>,
    pub answers: Vec<(Ticket, Answer)>,
}

impl Group {
    /// With a `deposit` this keeper founds the group. Otherwise the leader is about to send it one.
    pub fn new(own: Member, deposit: Option<Deposit>) -> Self {
        let (mut log, founds) = (Log::default(), deposit.is_some());
        if founds {
            let mut first = Snapshot { data: encode(&deposit).into(), ..Snapshot::default() };
            let about = first.mut_metadata();
            (about.index, about.term) = (1, 1);
            about.set_conf_state(ConfState::from(([own], [])));
            log.restore(first);
        }
        let config = Config {
            heartbeat_tick: 1,
            election_tick: 10,
            check_quorum: true,
            pre_vote: true,
            skip_bcast_commit: true,
            max_size_per_msg: 64 << 10,
            ..Config::new(own)
        };
        let silent = slog::Logger::root(slog::Discard, slog::o!());
        let node = RawNode::new(&config, log, &silent).expect("the settings are valid");
        let mut group = Self { node, mail: Vec::new(), answers: Vec::new() };
        if founds {
            group.node.campaign().expect("it is the only voter");
            group.settle();
        }
        group
    }

    pub fn deposit(&self) -> Option<&Deposit> {
        self.node.store().deposit.as_ref()
    }

    pub fn leads(&self) -> bool {
        self.node.raft.state == StateRole::Leader
    }

    pub fn members(&self) -> ConfState {
        self.node.raft.prs().conf().to_conf_state()
    }

    /// The answer comes once a majority has the request. Says whether this keeper has taken it.
    pub fn propose(&mut self, caller: [u8; 32], ask: &Ask, ticket: Ticket) -> bool {
        let entry = encode(&(self.node.raft.id, ticket, caller, ask));
        let is_taken = self.leads() && self.node.propose(Vec::new(), entry).is_ok();
        self.settle();
        is_taken
    }

    pub fn receive(&mut self, from: Member, bytes: &[u8]) {
        let message = Message::parse_from_bytes(bytes).ok();
        if let Some(message) = message.filter(|it| (it.from, it.to) == (from, self.node.raft.id)) {
            _ = self.node.step(message);
            self.settle();
        }
    }

    /// A leader is heard from at each tick, and is replaced after ten to twenty without that.
    pub fn tick(&mut self, live: &[Member]) {
        self.node.tick();
        let (raft, members) = (&self.node.raft, self.members());
        if self.leads() && !raft.has_pending_conf() && members.voters_outgoing.is_empty() {
            let least = raft.raft_log.committed.saturating_sub(KEPT_ENTRIES);
            let has_caught_up = |it| raft.prs().get(it).is_some_and(|it| it.matched > least);
            let changes = membership::next_change(&members, live, has_caught_up);
            if !changes.is_empty() {
                let change = ConfChangeV2 { changes: changes.into(), ..ConfChangeV2::default() };
                _ = self.node.propose_conf_change(Vec::new(), change);
            }
        }
        self.settle();
    }

    /// Memory is the only storage, so whatever Raft wants stored is stored at once.
    pub fn settle(&mut self) {
        while self.node.has_ready() {
            let mut ready = self.node.ready();
            if !ready.snapshot().is_empty() {
                self.node.mut_store().restore(ready.snapshot().clone());
            }
            self.node.store().entries.wl().append(ready.entries()).expect("Raft leaves no gap");
            self.apply(ready.take_committed_entries());
            let mut messages = ready.take_messages();
            messages.extend(ready.take_persisted_messages());
            let mut rest = self.node.advance_append(ready);
            self.apply(rest.take_committed_entries());
            self.node.advance_apply();
            for message in messages.into_iter().chain(rest.take_messages()) {
                if message.msg_type == MessageType::MsgSnapshot {
                    // If it is lost, the leader finds that out as it does for any message.
                    self.node.report_snapshot(message.to, SnapshotStatus::Finish);
                }
                self.mail.push((message.to, message.write_to_bytes().expect("it is short")));
            }
        }
    }

    fn apply(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            if entry.entry_type == EntryType::EntryConfChangeV2 {
                let change =
                    ConfChangeV2::parse_from_bytes(&entry.data).expect("a keeper wrote it");
                if let Ok(members) = self.node.apply_conf_change(&change) {
                    self.node.store().entries.wl().set_conf_state(members);
                }
            } else if let Some((keeper, ticket, caller, ask)) =
                decode::<(Member, _, _, _)>(&entry.data)
            {
                let answer = deposit::apply(&mut self.node.mut_store().deposit, caller, ask);
                self.answers.extend((keeper == self.node.raft.id).then_some((ticket, answer)));
            }
            self.node.mut_store().has_applied(entry.index);
        }
    }
}
