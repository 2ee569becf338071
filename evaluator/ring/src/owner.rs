//! The party that an enclave belongs to, and the attestation of the others in its name.

use std::{
    collections::BTreeMap,
    sync::{Arc, mpsc},
    time::Duration,
};

use hushgate_client::{
    Evidence,
    ring::{Circle, Credential, Joining, PairSecret},
    verifier::{self, Attested, Policy},
};
use hushgate_core::{Platform, Server, quotes::Quotes, reveal::reveal_equality, work::until};
use hushgate_link::{PublicKey, SecretKey};
use hushgate_protocol::{
    Hash, evidence,
    messages::{Code, Refusal},
};
use zeroize::Zeroizing;

pub struct Owner {
    pub party: String,
    pub circle: Circle,
    pub secret: SecretKey,
    pub enclave: PublicKey,
    /// The one in force when its party joined.
    manifest: Hash,
    pairs: BTreeMap<String, PairSecret>,
    /// Its collateral is this platform's own, and its time is that of `joined`.
    policy: Policy,
    joined: Duration,
}

impl Owner {
    pub fn new(
        manifest: Hash,
        party: &str,
        circle: Circle,
        pairs: BTreeMap<String, PairSecret>,
        Joining { collateral, unix_time, .. }: Joining,
        core: &Server,
    ) -> Result<Arc<Self>, Refusal> {
        let (deployment, enclave) = (core.serving()?, core.own_key());
        let secret = core.secret.borrow().clone();
        let policy = Policy {
            measurements: vec![core.platform.measurement()],
            allow_simulated: core.platform.surroundings().is_simulated(),
            platforms: deployment.manifest().attestation.clone(),
            collateral,
            // That of the joining is old after a restart.
            unix_time: unix_time.max(core.platform.surroundings().unix_time()),
        };
        Ok(Arc::new(Self {
            party: party.into(),
            circle,
            secret,
            enclave,
            manifest,
            pairs,
            policy,
            joined: core.clock.get(),
        }))
    }

    /// `asker` is the key whose ration of quotes this takes.
    pub async fn credential(
        &self,
        asker: PublicKey,
        nonce: Hash,
        quotes: &Quotes,
    ) -> Result<Credential, Refusal> {
        let quote = quotes
            .order(asker, evidence::report_data(&self.enclave, &nonce, &self.manifest))
            .await?;
        let vouchers = self
            .pairs
            .iter()
            .map(|(other, pair)| (other.clone(), pair.voucher(&self.party, &self.enclave)));
        Ok(Credential {
            party: self.party.clone(),
            evidence: Evidence { evaluator: self.enclave, nonce, quote },
            collateral: self.policy.collateral.clone(),
            vouchers: vouchers.collect(),
        })
    }

    /// Accepts this enclave's own code under its own manifest, if `party` vouches for it.
    pub fn verify(
        &self,
        now: Duration,
        party: &str,
        credential: &Credential,
    ) -> Result<Attested, Refusal> {
        let policy = Policy {
            collateral: credential.collateral.clone(),
            unix_time: self.policy.unix_time.saturating_add((now - self.joined).as_secs()),
            ..self.policy.clone()
        };
        let proof = verifier::attest(&credential.evidence, Some(self.manifest), &policy)
            .map_err(|cause| kept_out(party, cause))?;
        let expected = self.pairs[party].voucher(party, &proof.evaluator());
        let given = credential.vouchers.get(&self.party).filter(|_| credential.party == party);
        if !given.is_some_and(|given| reveal_equality(&given.0, &expected.0)) {
            return Err(kept_out(party, format!("{party} has not vouched for it")));
        }
        Ok(proof)
    }

    /// The same for the enclave at the other end of a link, whose quote must answer `nonce`.
    pub fn verify_peer(
        &self,
        now: Duration,
        party: &str,
        credential: &Credential,
        (peer, nonce): (PublicKey, Hash),
    ) -> Result<Attested, Refusal> {
        if (credential.evidence.evaluator, credential.evidence.nonce) != (peer, nonce) {
            return Err(kept_out(party, verifier::AttestationError::Replayed));
        }
        self.verify(now, party, credential)
    }

    /// Needs a secret of each kind, so neither a party's key nor an enclave's is enough to get it.
    pub fn mask_key(&self, party: &str, sibling: &Attested, roster: &Hash) -> Zeroizing<[u8; 32]> {
        let subject = Zeroizing::new([*self.pairs[party].0, roster.0].concat());
        self.secret.agree(&sibling.evaluator(), "hushgate ring mask 1", &subject)
    }
}

fn kept_out(party: &str, cause: impl std::fmt::Display) -> Refusal {
    Code::Forbidden.because(format!("what is said to be {party}'s enclave is kept out: {cause}"))
}

/// For a check that takes milliseconds.
/// Without a worker this costs a few ticks, but only when an enclave joins, never for a job.
pub async fn aside<T: Send + 'static>(
    platform: &dyn Platform,
    check: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let (sender, receiver) = mpsc::sync_channel(1);
    let task = move || {
        _ = sender.send(check());
        hushgate_core::wipe_stack();
    };
    if platform.workers() > 0 {
        platform.spawn(Box::new(task))
    } else {
        task()
    }
    until(|_| receiver.try_recv().ok()).await
}
