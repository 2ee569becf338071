//! A quote as a verifier has it, before anything is checked.

use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    evidence::{SIMULATED, USER_DATA},
};
use serde::{Deserialize, Serialize};

/// A quote, with what it has to bind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    /// The key at the other end of the link that the quote came over.
    pub evaluator: PublicKey,
    pub nonce: Hash,
    #[serde(with = "hex")]
    pub quote: Vec<u8>,
}

impl Evidence {
    /// The manifest that the quote names, before anything is verified. It says what to verify.
    pub fn claimed_manifest(&self) -> Option<Hash> {
        let (_, [_, hash]) = claimed_report(&self.quote)?;
        (hash != Hash::default()).then_some(hash)
    }
}

/// A quote's measurement and the two halves of its report data, before anything is verified.
pub fn claimed_report(quote: &[u8]) -> Option<(Hash, [Hash; 2])> {
    const REPORT: usize = 48;
    let at = |offset: usize| Some(Hash(*quote.get(REPORT + offset..)?.first_chunk()?));
    Some((at(64)?, [at(320)?, at(352)?]))
}

pub fn claims_to_be_simulated(quote: &[u8]) -> bool {
    quote.get(USER_DATA) == Some(SIMULATED)
}
