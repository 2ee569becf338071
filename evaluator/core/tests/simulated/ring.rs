//! The secure sum: four evaluators, of which alice's finishes.

mod admission;
mod broken_finisher;
mod sums;

use std::collections::BTreeMap;

use hushgate_link::{PublicKey, SecretKey};
use hushgate_protocol::{
    Hash,
    client::Reply,
    evidence::{self, Evidence},
    manifest::Manifest,
    ring::{Credential, Joining, PairSecret, Request, Standing},
    route::Route,
};
use serde_json::json;

use crate::support::*;

const PARTIES: [&str; 4] = ["alice", "bob", "carol", "dave"];
const FINISHER_PORT: u16 = 1;

/// "sum" adds one byte from each party. All but dave receive the total.
fn plan() -> Plan {
    let (mut plan, dave) = (Plan::new(), SecretKey::generate());
    plan.keys.insert("dave", dave.clone());
    plan.with("parties/dave", dave.public().to_string())
        .with("store/tick_microseconds", 10_000)
        .with("functions/sum/inputs/0/roles", json!(PARTIES))
        .with("functions/sum/inputs/1/roles", json!(PARTIES))
        .with("functions/sum/outputs/0/roles", json!(PARTIES[..3]))
        .with("functions/sum/statistics/rows", json!(BTreeMap::from(PARTIES.map(|it| (it, 1)))))
        .with("functions/sum/statistics/finisher", "alice")
}

fn manifest_hash(plan: &Plan) -> Hash {
    Hash::of(&plan.manifest_bytes())
}

fn ring(request: Request) -> Route {
    Route::Ring { request }
}

/// Tells the enclave that it is this party's, and that the finisher is at `port`.
fn claim(party: &mut Peer, port: u16) -> Reply {
    let plan = &party.world.plan;
    let finisher = Some(([127, 0, 0, 1], port).into());
    let joining = Joining { finisher, collateral: None, unix_time: policy().unix_time };
    let manifest = Manifest::parse(&plan.manifest_bytes()).unwrap();
    let body = joining.encode(&party.key, &manifest, &manifest_hash(plan));
    party.ask(ring(Request::Join), &body)
}

fn introduce(finisher: &World, name: &str, enclave: PublicKey) -> Reply {
    finisher.party(name).ask(ring(Request::Introduce), &enclave.0)
}

/// A new enclave at `port`, with which `name` has joined.
fn contributor(finisher: &World, name: &str, port: u16) -> Peer {
    let mut party = finisher.with_evaluator(port, None).provisioned().party(name);
    introduce(finisher, name, party.evaluator()).unwrap();
    claim(&mut party, FINISHER_PORT).unwrap();
    party
}

/// The finisher's world, and each party's link to its own enclave.
fn formed() -> (World, [Peer; 4]) {
    let world = World::serving(plan());
    let mut alice = world.party("alice");
    claim(&mut alice, FINISHER_PORT).unwrap();
    let [bob, carol, dave] = [1, 2, 3].map(|it| contributor(&world, PARTIES[it], 1 + it as u16));
    world.pass(ms(500));
    (world, [alice, bob, carol, dave])
}

fn standing(party: &mut Peer) -> Standing {
    serde_json::from_slice(&party.ask(ring(Request::Standing), &[]).unwrap()).unwrap()
}

fn give(party: &mut Peer, id: &str, value: u8) -> Reply {
    party.submit("sum", id, &[value, 1])
}

fn total(party: &mut Peer, id: &str) -> Result<u32, String> {
    let bytes = party.outputs("sum", id).map_err(|refusal| refusal.message)?;
    Ok(u32::from_le_bytes(bytes.try_into().unwrap()))
}

/// What an enclave that is not ours can make, since anyone can make a simulated quote.
#[derive(Clone)]
struct Forgery {
    party: &'static str,
    /// Makes the vouchers.
    key: SecretKey,
    measurement: Hash,
    manifest: Hash,
    nonce: Option<Hash>,
}

impl Forgery {
    /// Right in every respect, so that each test can alter one.
    fn perfect(plan: &Plan, party: &'static str) -> Self {
        let (key, manifest) = (plan.keys[party].clone(), manifest_hash(plan));
        Self { party, key, measurement: MEASUREMENT, manifest, nonce: None }
    }

    /// Each flaw, and what its refusal says.
    fn flawed(plan: &Plan, party: &'static str) -> [(Self, &'static str); 4] {
        let (perfect, other) = (|| Self::perfect(plan, party), Hash([1; 32]));
        [
            (Self { measurement: other, ..perfect() }, "the measurement is 0101"),
            (Self { manifest: other, ..perfect() }, "enforces the manifest 0101"),
            (Self { nonce: Some(other), ..perfect() }, "not fresh"),
            (Self { key: plan.keys["dave"].clone(), ..perfect() }, "has not vouched"),
        ]
    }

    fn credential(&self, plan: &Plan, enclave: PublicKey, nonce: Hash) -> Credential {
        let nonce = self.nonce.unwrap_or(nonce);
        let report_data = evidence::report_data(&enclave, &nonce, &self.manifest);
        let quote = evidence::simulate(&self.measurement, &report_data);
        let vouch = |other: &str| {
            let pair =
                PairSecret::between(&self.key, &plan.keys[other].public(), &manifest_hash(plan));
            (other.into(), pair.voucher(self.party, &enclave))
        };
        Credential {
            party: self.party.into(),
            evidence: Evidence { evaluator: enclave, nonce, quote },
            collateral: None,
            vouchers: PARTIES.map(vouch).into(),
        }
    }
}
