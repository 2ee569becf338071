//! The deployment, and what its provider and parties ask of an evaluator.

use std::{collections::VecDeque, sync::LazyLock};

use hushgate_core::{Evaluator, request::Exchange};
use hushgate_link::{
    SecretKey,
    http::{Head, Service},
};
use hushgate_memory_disk::MemoryDisk;
use hushgate_protocol::{
    messages::{Locked, Terms},
    route::{JobName, Route},
    sealing::SharedKey,
};
use hushgate_simulation::{Peer, Plan, World, job};
use serde_json::json;

pub const FUNCTION: &str = "xor";
pub const KEEPERS_PORT: u16 = 21;
const STORED: &str = "kept";
const SECRET: [u8; 16] = [0x5a; 16];

pub struct Deployment {
    pub plan: Plan,
    /// It has Alice's stored input, and no journal.
    pub store: MemoryDisk,
    grant: Terms,
}

pub static DEPLOYMENT: LazyLock<Deployment> = LazyLock::new(|| {
    let plan = Plan::new();
    let functions = json!({FUNCTION: plan.manifest["functions"][FUNCTION]});
    let store = json!({"bytes": 32_000, "journal_bytes": 2 << 20, "slow_when_idle": false});
    let plan = plan.with("functions", functions).with("store", store).with("certificates", false);
    let world = World::serving(plan.clone());
    let receipt = world.party("alice").put(STORED, &[("a", 128)], &SECRET).unwrap();
    let mut disk = world.disk();
    let end = hushgate_store::claimed_bytes(&mut disk).unwrap();
    Deployment {
        plan: Plan { keepers: vec![KEEPERS_PORT], ..plan },
        store: MemoryDisk::holding(disk.bytes[..end as usize].into()),
        grant: Peer::terms(&receipt, FUNCTION, 1),
    }
});

/// What Alice gives: an input to the first job, or a grant of one row to any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gift {
    Input,
    Grant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Command {
    Provision,
    Give,
    /// Alice cancels the job, or revokes the grant.
    Withdraw,
    Resume,
    /// Bob gives his first or second value, and waits for the output.
    Meet(u8),
}

impl Gift {
    /// An input is for one job, so Bob's values compete for that. A grant's compete for its budget.
    pub fn job(self, attempt: u8) -> JobName {
        job(FUNCTION, &if self == Self::Input { 0 } else { attempt }.to_string())
    }
}

/// A command under way at one evaluator.
pub struct Call {
    pub command: Command,
    /// How many uses Alice has agreed to by resuming.
    pub resumed: u64,
    key: &'static SecretKey,
    requests: VecDeque<(Route, Vec<u8>)>,
    exchange: Option<Exchange>,
}

impl Call {
    pub fn new(command: Command, gift: Gift) -> Self {
        let Deployment { plan, grant, .. } = &*DEPLOYMENT;
        let submit = |job| Route::Submit { job, ports: Vec::new(), batch: None, turn: None };
        let (party, requests) = match (command, gift) {
            (Command::Provision, _) => ("provider", vec![(Route::Provision, plan.provisioning())]),
            (Command::Give, Gift::Input) => ("alice", vec![(submit(gift.job(0)), SECRET.into())]),
            (Command::Give, Gift::Grant) => {
                let body = grant.encode(&grant.receipt.key(&plan.keys["alice"]));
                ("alice", vec![(Route::Grant { input: STORED.into() }, body.to_vec())])
            }
            (Command::Withdraw, Gift::Input) => {
                ("alice", vec![(Route::Cancel { job: gift.job(0) }, Vec::new())])
            }
            (Command::Withdraw, Gift::Grant) => {
                ("alice", vec![(Route::Revoke { input: STORED.into() }, grant.id.0.into())])
            }
            (Command::Resume, _) => ("alice", vec![(Route::ListLocked, Vec::new())]),
            (Command::Meet(attempt), _) => {
                let job = JobName { stays: true, ..gift.job(attempt) };
                let outputs = Route::Outputs { job: job.clone(), wait_seconds: 60 };
                ("bob", vec![(submit(job), vec![attempt; 16]), (outputs, Vec::new())])
            }
        };
        Self {
            command,
            resumed: 0,
            key: &plan.keys[party],
            requests: requests.into(),
            exchange: None,
        }
    }

    /// Ends with the body of the last answer, unless that is a refusal. Bob asks for his output
    /// whatever became of his input.
    pub fn poll(&mut self, evaluator: &mut Evaluator) -> Option<Option<Vec<u8>>> {
        loop {
            let answer = self.answer(evaluator)?;
            if let (Some((Route::ListLocked, _)), Some(list)) = (self.requests.pop_front(), &answer)
            {
                self.resume(serde_json::from_slice(list).unwrap());
            }
            if self.requests.is_empty() {
                return Some(answer);
            }
        }
    }

    fn answer(&mut self, evaluator: &mut Evaluator) -> Option<Option<Vec<u8>>> {
        let (route, body) = &mut self.requests[0];
        if self.exchange.is_none() {
            let text = hushgate_client::head(route, body.len(), false);
            let mut words = text.split(' ').map(String::from);
            let (method, target) = (words.next().unwrap(), words.next().unwrap());
            let head = Head { method, target, body_bytes: body.len() as u64 };
            let Ok(exchange) = evaluator.0.service.begin(&self.key.public(), &head) else {
                return Some(None);
            };
            self.exchange = Some(exchange);
        }
        let exchange = self.exchange.as_ref()?;
        if !body.is_empty() {
            body.drain(..exchange.receive(body));
        }
        let response = body.is_empty().then(|| exchange.respond())??;
        self.exchange = None;
        Some((response.status == 200).then(|| response.bytes()))
    }

    fn resume(&mut self, locked: Locked) {
        for it in locked.items {
            let key = SharedKey::between(self.key, &it.sealer).of(&it.item);
            self.resumed += it.grant.map_or(1, |grant| grant.rows_left);
            let body = [&key, &*serde_json::to_vec(&it.item).unwrap()].concat();
            self.requests.push_back((Route::Resume, body));
        }
    }
}
