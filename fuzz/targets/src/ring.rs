//! Requests to the enclave that finishes a ring: from parties, from the enclaves that it has
//! verified, and from one that it has not.

use std::{collections::BTreeMap, rc::Rc};

use hushgate_client::{
    AnyRoute,
    ring::{Credential, Greeting, Joining, Request, roster},
};
use hushgate_core::Routes;
use hushgate_link::{PublicKey, SecretKey};
use hushgate_protocol::{Hash, manifest::Manifest, route::Route};
use hushgate_ring::{Station, placements};
use hushgate_simulation::{
    Machine, Plan, job, policy,
    ring_members::{self, Forgery, PARTIES, manifest_hash},
};

use crate::direct::{self, Direct};

const ALICE: u8 = 0;
const BOB: u8 = 1;
/// The enclaves of bob, carol and dave follow the two parties, and then a new one of bob's.
const SIBLINGS: [u8; 3] = [2, 3, 4];
const NEWCOMER: u8 = 5;

thread_local! {
    static PLAN: Plan = {
        let mut plan = ring_members::plan().with("store/bytes", 40_000);
        plan.manifest["functions"].as_object_mut().unwrap().retain(|name, _| name == "sum");
        // The hash of the terms in the seeds follows from the parties' keys.
        for (party, byte) in PARTIES.into_iter().zip(20..) {
            let key = SecretKey::from_bytes([byte; 32]);
            plan = plan.with(&format!("parties/{party}"), key.public().to_string());
            plan.keys.insert(party, key);
        }
        plan
    };
}

/// The same in every process, since the roster in the seeds follows from them.
fn enclave(who: u8) -> PublicKey {
    PublicKey([who; 32])
}

fn finisher() -> SecretKey {
    enclave(9).to_string().parse().unwrap()
}

fn joining(plan: &Plan) -> Vec<u8> {
    let terms = Joining { finisher: None, collateral: None, unix_time: policy().unix_time };
    let manifest = Manifest::parse(&plan.manifest_bytes()).unwrap();
    terms.encode(&plan.keys["alice"], &manifest, &manifest_hash(plan)).to_vec()
}

fn credential(plan: &Plan, party: &'static str, who: u8, nonce: Hash) -> Vec<u8> {
    serde_json::to_vec(&Forgery::perfect(plan, party).credential(plan, enclave(who), nonce))
        .unwrap()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let enclaves = [finisher().public()].into_iter().chain(SIBLINGS.map(enclave));
    let roster = roster(&BTreeMap::from_iter(PARTIES.map(String::from).into_iter().zip(enclaves)));
    let ask = |who, request: Request| (who, AnyRoute::from(request), Vec::new());
    let share = |who| {
        (
            who,
            Request::Share { job: PLAN.with(|it| it.job("sum", "1")), roster }.into(),
            vec![who; 4],
        )
    };
    let rows = Route::Submit { job: job("sum", "1"), ports: Vec::new(), batch: None, turn: None };
    let total = Route::Outputs { job: job("sum", "1"), wait_seconds: 1 };
    let mut sum = Vec::from(SIBLINGS.map(share));
    sum.extend([
        (ALICE, AnyRoute::from(rows), vec![7, 1]),
        (SIBLINGS[0], total.into(), Vec::new()),
    ]);
    let forming = vec![
        ask(SIBLINGS[1], Request::Credentials),
        (BOB, Request::Introduce.into(), enclave(NEWCOMER).0.into()),
        ask(NEWCOMER, Request::Greet { nonce: Hash::default() }),
        ask(BOB, Request::Standing),
        (ALICE, Request::Join.into(), PLAN.with(joining)),
    ];
    let presented = PLAN.with(|plan| credential(plan, "bob", SIBLINGS[0], Hash::default()));
    vec![direct::script(sum), direct::script(forming), presented]
}

pub fn run(input: &[u8]) -> bool {
    let plan = &PLAN.with(Clone::clone);
    let [alice, bob, provider] = ["alice", "bob", "provider"].map(|it| plan.keys[it].public());
    let station = Station::new(provider, Rc::new(Machine::new(plan)), placements);
    station.server().secret.replace(finisher());
    let mut evaluator = Direct::provisioned(station, Station::end_round, plan);
    evaluator.ask(alice, Request::Join, &joining(plan));
    for (&party, who) in PARTIES[1..].iter().zip(SIBLINGS) {
        evaluator.ask(plan.keys[party].public(), Request::Introduce, &enclave(who).0);
        let greeting = evaluator.ask(enclave(who), Request::Greet { nonce: Hash::default() }, &[]);
        let Greeting { challenge, .. } = serde_json::from_slice(&greeting).unwrap();
        evaluator.ask(enclave(who), Request::Present, &credential(plan, party, who, challenge));
    }
    let peers = [[alice, bob].as_slice(), &SIBLINGS.map(enclave), &[enclave(NEWCOMER)]].concat();
    if serde_json::from_slice::<Credential>(input).is_ok() {
        // No input can know the challenge, so a credential goes as far as its check and fails.
        let greeting = (SIBLINGS[0], Request::Greet { nonce: Hash::default() }, Vec::new());
        let script = direct::script(vec![greeting, (SIBLINGS[0], Request::Present, input.into())]);
        assert!(!evaluator.play(&peers, &script), "a stale credential was accepted");
        return true;
    }
    evaluator.play(&peers, input)
}
