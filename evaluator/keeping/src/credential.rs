//! How keepers and evaluators attest each other. Each process makes a key at its start, which never
//! leaves it, and has one quote for that key.

use std::{cell::RefCell, collections::BTreeMap, net::SocketAddr};

use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    evidence::{self, Surroundings},
    manifest::Platforms,
};
use hushgate_verifier::{Evidence, Policy, attest, claimed_report, least_evaluation};
use serde::{Deserialize, Serialize};

/// What the host chooses. A wrong choice keeps a process from finding keepers, and nothing more.
#[derive(Clone, Default)]
pub struct Setting {
    pub addresses: Vec<SocketAddr>,
    /// Keeps out strangers, who could otherwise join with real keepers and then switch them off.
    pub token: String,
}

impl Setting {
    pub fn report_data(&self, key: &PublicKey) -> [u8; 64] {
        evidence::report_data(key, &self.nonce(), &Hash::default())
    }

    fn nonce(&self) -> Hash {
        Hash::of(format!("hushgate keeper link 1{}", self.token).as_bytes())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    #[serde(with = "serde_bytes")]
    pub quote: Vec<u8>,
    pub collateral: Option<String>,
}

/// The other end of a link. It knows the token; all else is a claim until [`check`](Self::check).
pub struct Peer {
    pub key: PublicKey,
    pub measurement: Hash,
    evidence: Evidence,
    collateral: Option<String>,
    /// By the accepted platforms.
    verdicts: RefCell<BTreeMap<String, Result<(), String>>>,
}

impl Peer {
    pub fn new(key: PublicKey, credential: Credential, setting: &Setting) -> Option<Self> {
        let (Credential { quote, collateral }, nonce) = (credential, setting.nonce());
        let (measurement, [binding, _]) = claimed_report(&quote)?;
        let (evidence, verdicts) = (Evidence { evaluator: key, nonce, quote }, RefCell::default());
        (binding == evidence::binding(&key, &nonce)).then_some(Self {
            key,
            measurement,
            evidence,
            collateral,
            verdicts,
        })
    }

    /// Whether it runs the code with this measurement, on one of these platforms.
    pub fn check(
        &self,
        measurement: Hash,
        platforms: &str,
        machine: &dyn Surroundings,
    ) -> Result<(), String> {
        if self.measurement != measurement {
            return Err(format!("its measurement is {}, not {measurement}", self.measurement));
        }
        let verify = || {
            let mut platforms: Platforms =
                serde_json::from_str(platforms).map_err(|it| it.to_string())?;
            let (allow_simulated, unix_time) = (machine.is_simulated(), machine.unix_time());
            // The host sets the clock, and must not bring an old verdict back with it.
            let least = (!allow_simulated).then(|| least_evaluation(u64::MAX));
            platforms.min_evaluation = platforms.min_evaluation.max(least);
            let (measurements, collateral) = (vec![measurement], self.collateral.clone());
            let policy = Policy { measurements, allow_simulated, platforms, collateral, unix_time };
            attest(&self.evidence, None, &policy).map(drop).map_err(|it| it.to_string())
        };
        self.verdicts.borrow_mut().entry(platforms.into()).or_insert_with(verify).clone()
    }
}
