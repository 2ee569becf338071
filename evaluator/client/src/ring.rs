//! A secure sum with one enclave for each party: its requests and messages.

use std::{collections::BTreeMap, net::SocketAddr};

use hushgate_link::{PublicKey, SecretKey};
use ring::hmac;
use serde::{Deserialize, Serialize};

use crate::Evidence;
use zeroize::Zeroizing;

use hushgate_protocol::{
    Hash, check_name,
    manifest::Manifest,
    messages::{Code, Refusal},
    route::JobName,
};

/// A quote and its platform's collateral fit several times over.
pub const MAX_MESSAGE_BYTES: usize = 128 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Standing,
    /// A party makes this enclave its own.
    Join,
    /// A party tells the finisher which enclave is its own.
    Introduce,
    /// The rest go from a contributing enclave to the finishing one.
    Greet {
        nonce: Hash,
    },
    Present,
    Credentials,
    Share {
        job: JobName,
        roster: Hash,
    },
}

impl Request {
    pub(crate) fn method_and_target(&self) -> (&'static str, String) {
        let (method, path) = match self {
            Self::Standing => ("GET", "ring".into()),
            Self::Join => ("PUT", "ring/owner".into()),
            Self::Introduce => ("PUT", "ring/sibling".into()),
            Self::Greet { nonce } => ("GET", format!("ring/quote/{nonce}")),
            Self::Present => ("PUT", "ring/quote".into()),
            Self::Credentials => ("GET", "ring/quotes".into()),
            Self::Share { job, roster } => {
                let terms = job.terms.unwrap_or_default();
                ("PUT", format!("ring/shares/{roster}/{terms}/{}/{}", job.function, job.id))
            }
        };
        (method, format!("/v1/{path}"))
    }

    pub(crate) fn parse(method: &str, target: &str) -> Option<Self> {
        let segments: Vec<_> = target.split('?').next()?.split('/').collect();
        let segments = segments.strip_prefix(&["", "v1", "ring"])?;
        let hash = |text| hex::FromHex::from_hex(text).ok().map(Hash);
        Some(match (method, segments) {
            ("GET", []) => Self::Standing,
            ("PUT", ["owner"]) => Self::Join,
            ("PUT", ["sibling"]) => Self::Introduce,
            ("GET", &["quote", nonce]) => Self::Greet { nonce: hash(nonce)? },
            ("PUT", ["quote"]) => Self::Present,
            ("GET", ["quotes"]) => Self::Credentials,
            ("PUT", &["shares", roster, terms, function, id]) => Self::Share {
                job: JobName {
                    function: function.into(),
                    id: id.into(),
                    terms: Some(hash(terms)?),
                    ..JobName::default()
                },
                roster: hash(roster)?,
            },
            _ => return None,
        })
    }

    pub(crate) fn check_names(&self) -> Result<(), String> {
        let Self::Share { job, .. } = self else { return Ok(()) };
        check_name("a function", &job.function).and(check_name("a job", &job.id))
    }
}

/// Who has an enclave, and whose finishes. A manifest has one ring at most.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Circle {
    pub finisher: String,
    /// In the order of their names, the finisher included.
    pub parties: Vec<String>,
}

impl Circle {
    pub fn of(manifest: &Manifest) -> Option<Self> {
        let (finisher, parties) = manifest.rings().next()?;
        Some(Self { finisher: finisher.clone(), parties: parties.into_iter().cloned().collect() })
    }

    pub fn contributors(&self) -> impl Iterator<Item = &String> {
        self.parties.iter().filter(|party| **party != self.finisher)
    }
}

/// What a party tells its own enclave, after a [`PairSecret`] for each party of the ring.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Joining {
    /// Where the finishing enclave is. It needs none itself.
    pub finisher: Option<SocketAddr>,
    /// For this enclave's platform. It travels with this enclave's quotes.
    pub collateral: Option<String>,
    pub unix_time: u64,
}

impl Joining {
    pub fn encode(&self, key: &SecretKey, manifest: &Manifest, hash: &Hash) -> Zeroizing<Vec<u8>> {
        let mut body = Zeroizing::new(Vec::new());
        for party in Circle::of(manifest).iter().flat_map(|circle| &circle.parties) {
            body.extend(*PairSecret::between(key, &manifest.parties[party], hash).0);
        }
        body.extend(serde_json::to_vec(self).expect("it has only text as keys"));
        body
    }

    pub fn decode(
        body: &[u8],
        circle: &Circle,
    ) -> Result<(BTreeMap<String, PairSecret>, Self), Refusal> {
        let (secrets, terms) = body.split_at_checked(32 * circle.parties.len()).unwrap_or_default();
        let terms = serde_json::from_slice(terms)
            .map_err(|error| Code::Invalid.because(format!("this is no way to join: {error}")))?;
        let secrets = secrets.as_chunks().0.iter().map(|secret| PairSecret((*secret).into()));
        Ok((circle.parties.iter().cloned().zip(secrets).collect(), terms))
    }
}

/// Known to two parties and their enclaves alone. It follows from the keys in the manifest.
pub struct PairSecret(pub Zeroizing<[u8; 32]>);

impl PairSecret {
    pub fn between(own: &SecretKey, other: &PublicKey, manifest: &Hash) -> Self {
        Self(own.agree(other, "hushgate ring pair 1", &manifest.0))
    }

    /// Tells the other of the pair that `party` has made `enclave` its own.
    pub fn voucher(&self, party: &str, enclave: &PublicKey) -> Hash {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &*self.0);
        let tag = hmac::sign(&key, &[b"voucher".as_slice(), &enclave.0, party.as_bytes()].concat());
        Hash(std::array::from_fn(|index| tag.as_ref()[index]))
    }
}

/// An enclave's quote, and the proof of whose it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    pub party: String,
    pub evidence: Evidence,
    pub collateral: Option<String>,
    /// By the party that can check it.
    pub vouchers: BTreeMap<String, Hash>,
}

/// The finisher's credential, and the nonce for the one that it expects in return.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub credential: Credential,
    pub challenge: Hash,
}

/// The ring, as one enclave knows it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    pub owner: Option<String>,
    /// Present once all enclaves have verified.
    pub roster: Option<Hash>,
    /// The parties whose enclaves have not.
    pub missing: Vec<String>,
    /// What last went wrong between this enclave and the others.
    pub trouble: Option<String>,
}

/// Names the key of every party's enclave.
pub fn roster(enclaves: &BTreeMap<String, PublicKey>) -> Hash {
    Hash::of(&enclaves.values().flat_map(|key| key.0).collect::<Vec<_>>())
}
