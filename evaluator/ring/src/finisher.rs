//! The enclave that the others dial: who they are, whether they have verified, and who has died.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hushgate_client::{
    ring::{Standing, roster},
    verifier::Attested,
};
use hushgate_core::ledger::{JobKey, Ledger};
use hushgate_link::{PublicKey, http::Response, random_bytes};
use hushgate_protocol::{
    Hash,
    manifest::Manifest,
    messages::{self, Code, Refusal},
};

use crate::{owner::Owner, placement::sums_on_ring, standing::patience};

const SIBLINGS: &str = "siblings";

pub struct Finisher {
    pub owner: Arc<Owner>,
    siblings: BTreeMap<String, Sibling>,
    /// After a loss: how far the ending of waiting jobs has come, and the reason that they get.
    sweep: Option<(JobKey, String)>,
    /// Whether the ledger has the present siblings. It gets them only once no old share is left.
    has_noted: bool,
    trouble: Option<String>,
}

struct Sibling {
    enclave: PublicKey,
    patience: Duration,
    heard: Duration,
    challenge: Hash,
    /// As it was sent, once it has verified.
    credential: Option<Arc<Vec<u8>>>,
}

impl Finisher {
    pub fn new(owner: Arc<Owner>) -> Self {
        Self { owner, siblings: BTreeMap::new(), sweep: None, has_noted: true, trouble: None }
    }

    /// A party has one enclave: a second takes the place of the first, and ends the waiting jobs.
    pub fn introduce(&mut self, party: &str, enclave: PublicKey, rate: u32) -> Result<(), Refusal> {
        if !self.owner.circle.contributors().any(|own| own == party) {
            return Err(Code::Forbidden.because(format!("{party} has no enclave to introduce")));
        }
        match self
            .party_of(&enclave)
            .or((enclave == self.owner.enclave).then_some(&self.owner.party))
        {
            Some(known) if known == party => return Ok(()),
            Some(other) => return Err(Code::Conflict.because(format!("that enclave is {other}'s"))),
            None if self.siblings.contains_key(party) => {
                let cause = format!("{party}'s enclave was replaced");
                self.sweep = Some((JobKey::default(), format!("{cause}, and no sum was released")));
                self.trouble = Some(cause);
            }
            None => {}
        }
        let (patience, challenge) = (patience(rate), Hash(random_bytes()));
        let sibling =
            Sibling { enclave, patience, heard: Duration::ZERO, challenge, credential: None };
        self.siblings.insert(party.into(), sibling);
        self.has_noted = false;
        Ok(())
    }

    pub fn has_noted(&self) -> bool {
        self.has_noted
    }

    /// Takes the siblings that the evaluator before this one had.
    pub fn recall(&mut self, ledger: &Ledger, manifest: &Manifest) {
        let note: Option<BTreeMap<String, PublicKey>> =
            ledger.note_of(SIBLINGS).and_then(|it| serde_json::from_slice(&it).ok());
        for (party, enclave) in note.unwrap_or_default() {
            _ = self.introduce(&party, enclave, manifest.rate(&party));
        }
    }

    pub fn party_of(&self, enclave: &PublicKey) -> Option<&str> {
        self.siblings.iter().find(|(_, it)| it.enclave == *enclave).map(|(party, _)| party.as_str())
    }

    /// The nonce that the sibling's quote must answer.
    pub fn challenge(&self, party: &str) -> Hash {
        self.siblings[party].challenge
    }

    pub fn admit(&mut self, now: Duration, proof: &Attested, credential: Arc<Vec<u8>>) {
        for sibling in self.siblings.values_mut().filter(|it| it.enclave == proof.evaluator()) {
            (sibling.credential, sibling.heard) = (Some(credential.clone()), now);
            sibling.challenge = Hash(random_bytes());
        }
        if self.missing().next().is_none() {
            self.trouble = None;
        }
    }

    /// Notes a sign of life, from a sibling that has verified.
    pub fn hear(&mut self, now: Duration, party: &str) -> Result<(), Refusal> {
        let sibling = self.siblings.get_mut(party).filter(|it| it.credential.is_some());
        sibling.map(|sibling| sibling.heard = now).ok_or_else(|| {
            Code::Forbidden.because("this link carries only quotes until both ends have verified")
        })
    }

    pub fn credentials(&self) -> Response {
        let mut response = Response { body: [Arc::new(b"[".into())].into(), ..messages::json(&()) };
        for credential in self.siblings.values().filter_map(|it| it.credential.clone()) {
            let comma = (response.body.len() > 1).then(|| Arc::new(b",".into()));
            response.body.extend(comma.into_iter().chain([credential]));
        }
        response.body.push_back(Arc::new(b"]".into()));
        response
    }

    pub fn standing(&self) -> Standing {
        let missing: Vec<_> = self.missing().cloned().collect();
        let siblings = self.siblings.iter().map(|(party, it)| (party.clone(), it.enclave));
        let enclaves = siblings.chain([(self.owner.party.clone(), self.owner.enclave)]).collect();
        Standing {
            owner: Some(self.owner.party.clone()),
            // No share of a new roster may meet one of the old: their masks would not cancel.
            roster: (missing.is_empty() && self.sweep.is_none() && self.has_noted)
                .then(|| roster(&enclaves)),
            missing,
            trouble: self.trouble.clone(),
        }
    }

    pub fn work(&mut self, now: Duration, ledger: &mut Ledger) {
        let is_dead = |it: &Sibling| it.credential.is_some() && now > it.heard + it.patience;
        // Its shares stay good, since it comes back with the same key unless its keepers are lost.
        for (party, sibling) in self.siblings.iter_mut().filter(|it| is_dead(it.1)) {
            (sibling.credential, self.trouble) =
                (None, Some(format!("{party}'s enclave has stopped answering")));
        }
        if let Some((from, cause)) = self.sweep.take() {
            let next = ledger.abandon_next(from, |it| sums_on_ring(it).is_some(), &cause);
            self.sweep = next.map(|next| (next, cause));
        } else if !std::mem::replace(&mut self.has_noted, true) {
            let enclaves = BTreeMap::from_iter(self.siblings.iter().map(|it| (it.0, it.1.enclave)));
            ledger.keep_note(SIBLINGS, &messages::json(&enclaves).bytes());
        }
    }

    fn missing(&self) -> impl Iterator<Item = &String> {
        let has_verified =
            |party| self.siblings.get(party).is_some_and(|it| it.credential.is_some());
        self.owner.circle.contributors().filter(move |party| !has_verified(party.as_str()))
    }
}
