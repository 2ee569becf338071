//! A deployment with a ring, and enclaves that only claim to belong to it.

use std::collections::BTreeMap;

use hushgate_client::Evidence;
use hushgate_client::ring::{Credential, PairSecret};
use hushgate_link::{PublicKey, SecretKey};
use hushgate_protocol::{Hash, evidence};
use hushgate_ring::{RingEvaluator, placements};
use serde_json::json;

use crate::{MEASUREMENT, Plan};

pub const PARTIES: [&str; 4] = ["alice", "bob", "carol", "dave"];

/// "sum" adds one byte from each party. All but dave receive the total.
pub fn plan() -> Plan {
    let (mut plan, dave) = (Plan::new(), SecretKey::generate());
    plan.keys.insert("dave", dave.clone());
    plan.program = |provider, machine| Box::new(RingEvaluator::new(provider, machine, placements));
    plan.with("parties/dave", dave.public().to_string())
        .with("store/tick_microseconds", 10_000)
        .with("functions/sum/inputs/0/roles", json!(PARTIES))
        .with("functions/sum/inputs/1/roles", json!(PARTIES))
        .with("functions/sum/outputs/0/roles", json!(PARTIES[..3]))
        .with("functions/sum/tables/0/rows", json!(BTreeMap::from(PARTIES.map(|it| (it, 1)))))
        .with("functions/sum/placement", json!({"mode": "ring", "finisher": "alice"}))
}

pub fn manifest_hash(plan: &Plan) -> Hash {
    Hash::of(&plan.manifest_bytes())
}

/// What an enclave that is not ours can make, since anyone can make a simulated quote.
#[derive(Clone)]
pub struct Forgery {
    pub party: &'static str,
    /// Makes the vouchers.
    pub key: SecretKey,
    pub measurement: Hash,
    pub manifest: Hash,
    pub nonce: Option<Hash>,
}

impl Forgery {
    /// Right in every respect, so that each test can alter one.
    pub fn perfect(plan: &Plan, party: &'static str) -> Self {
        let (key, manifest) = (plan.keys[party].clone(), manifest_hash(plan));
        Self { party, key, measurement: MEASUREMENT, manifest, nonce: None }
    }

    /// Each flaw, and what its refusal says.
    pub fn flawed(plan: &Plan, party: &'static str) -> [(Self, &'static str); 4] {
        let (perfect, other) = (|| Self::perfect(plan, party), Hash([1; 32]));
        [
            (Self { measurement: other, ..perfect() }, "the measurement is 0101"),
            (Self { manifest: other, ..perfect() }, "enforces the manifest 0101"),
            (Self { nonce: Some(other), ..perfect() }, "not fresh"),
            (Self { key: plan.keys["dave"].clone(), ..perfect() }, "has not vouched"),
        ]
    }

    pub fn credential(&self, plan: &Plan, enclave: PublicKey, nonce: Hash) -> Credential {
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
