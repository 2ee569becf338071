//! The requests about stored inputs and their grants.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use hushgate_link::{PublicKey, http::Response};
use hushgate_protocol::{
    Hash,
    manifest::Feature,
    messages::{self, Code, GRANTS_PER_REVOCATION, StoredInput, Terms},
    require,
    sealing::Receipt,
    sizes::INPUTS_PER_PARTY,
};
use hushgate_store::{CHUNK_BYTES, Entry, Lifetime};
use ring::digest;

use crate::{
    Server,
    ledger::{Grant, Seat, Stored},
    program::{Content, Part},
    quotas::Caller,
    request::{Request, done},
    storage::{
        self,
        objects::{Deposit, Sealed, Unsealer},
    },
    work::{Outcome, spend, until},
};

impl Server {
    pub(super) fn list_inputs(&self, peer: &PublicKey) -> Outcome<Response> {
        let (deployment, _) = (self.serving()?, self.owner(peer)?);
        let ledger = deployment.ledger();
        let grants: BTreeMap<_, _> =
            ledger.grants().filter(|it| it.0.0 == *peer).map(|it| (&*it.0.1, it.1)).collect();
        let describe = |entry: &Entry| StoredInput {
            name: entry.id.name().into(),
            version: version(entry),
            bytes: bytes(entry),
            is_damaged: entry.damaged,
            grant: grants.get(entry.id.name()).cloned(),
        };
        Ok(messages::json(&Vec::from_iter(deployment.storage.store()?.list(&peer.0).map(describe))))
    }

    pub(super) async fn put(
        &self,
        input @ (peer, name): &Stored,
        version: Hash,
        request: &Request,
    ) -> Outcome<Response> {
        let (deployment, role) = (self.serving()?, self.owner(peer)?.role);
        let (storage, manifest) = (&deployment.storage, deployment.manifest());
        require!(
            manifest.functions.values().flat_map(|it| &it.inputs).any(|port| port.has(&role)),
            Forbidden,
            "{role} gives no input, so it stores none"
        );
        deployment.ledger().check_not_given(input)?;
        let others = storage.store()?.list(&peer.0).filter(|entry| entry.id.name() != name).count();
        require!(
            others < INPUTS_PER_PARTY,
            Limit,
            "this would pass the limit of {INPUTS_PER_PARTY} stored inputs"
        );
        // The version that this replaces counts too, or a stalled upload could take others' room.
        let stored = storage.store()?.list(&peer.0).map(|entry| room(bytes(entry))).sum();
        let _charge = deployment.ledger().quotas.store(*peer, stored, room(request.length))?;
        let id = storage::object(peer, name)?;
        let (mut deposit, mut chunk) = (
            Deposit::begin(storage, id, &version.0, request.length, Lifetime::Durable)?,
            Vec::new(),
        );
        for start in (0..request.length).step_by(CHUNK_BYTES) {
            let length = CHUNK_BYTES.min((request.length - start) as usize);
            until(|budget| request.fill(&mut chunk, length, budget).then_some(())).await;
            deposit.write(&chunk).await?;
            chunk.clear();
        }
        deposit.flush().await?;
        // Before the commit, and again until it has taken effect: a new grant would be of the old
        // version.
        let release = || deployment.ledger().release(input);
        let change = release().and_then(|()| deposit.commit())?;
        until(|_| release().err().map(Err).or_else(|| storage.settled(&change))).await?;
        Ok(done())
    }

    pub(super) async fn delete(&self, input @ (peer, name): &Stored) -> Outcome<Response> {
        let (deployment, _) = (self.serving()?, self.owner(peer)?);
        deployment.ledger().release(input)?;
        let change = deployment
            .storage
            .store()?
            .delete(&storage::object(peer, name)?)
            .map_err(storage::refusal)?;
        until(|_| deployment.storage.settled(&change)).await?;
        Ok(done())
    }

    /// The body names grants that were sent and may still be on their way.
    pub(super) async fn revoke(&self, input: &Stored, request: &Request) -> Outcome<Response> {
        let (owner, body) =
            (self.owner(&input.0)?, request.at_most(32 * GRANTS_PER_REVOCATION).await?);
        let (deployment, (ids, rest)) = (self.serving()?, body.as_chunks());
        deployment.ledger().revoke(input);
        let used = deployment.ledger().use_ids(&owner, ids.iter().copied().map(Hash).collect());
        let outcome = used.and(deployment.ledger().check_not_given(input));
        // Even a refusal says that the grant is void.
        self.safe(None).await;
        require!(rest.is_empty(), Invalid, "the body must be IDs of 32 bytes each");
        outcome.map(|()| done())
    }

    pub(super) async fn grant(
        &self,
        (peer, name): &Stored,
        request: &Request,
    ) -> Outcome<Response> {
        let (deployment, (key, terms)) = (self.serving()?, read_terms(name, request).await?);
        let mut grant = self.standing_grant(peer, &key, terms).await?;
        deployment.ledger().keep_grant(&mut grant, &deployment.served().functions)?;
        self.written(&grant.part).await?;
        self.find(peer, &grant.terms.receipt)?;
        deployment.ledger().stand(grant, &deployment.served().functions).map(|()| done())
    }

    /// A grant that is to stand must limit all that its functions' jobs can use up.
    pub(super) async fn standing_grant(
        &self,
        peer: &PublicKey,
        key: &[u8; 32],
        terms: Terms,
    ) -> Outcome<Grant> {
        let grant = self.open(peer, key, terms).await?;
        for name in &grant.terms.functions {
            let (function, terms) = (self.serving()?.function(name)?, &grant.terms);
            let limits_members = function.group.is_none() || terms.rows_per_member.is_some();
            require!(limits_members, Invalid, "a grant for {name} needs `rows_per_member=`");
            let limits_epsilon = function.epsilon().is_none() || terms.epsilon_millionths.is_some();
            require!(limits_epsilon, Invalid, "a grant for {name} needs `epsilon=`");
        }
        Ok(grant)
    }

    pub(super) async fn submit_stored(
        &self,
        stays: bool,
        seat: Seat,
        name: String,
        batch: Option<u64>,
        turn: Option<u64>,
        request: &Request,
    ) -> Outcome<Response> {
        let deployment = self.serving()?;
        turn.map_or(Ok(()), |_| {
            deployment.check_feature(&seat.function, Feature::Replacement, Code::Invalid)
        })?;
        let (key, terms) = read_terms(&name, request).await?;
        self.accept(&seat, turn, self.loan(&seat, &key, terms, batch).await?, stays).await
    }

    /// A grant for one job, which leaves any standing grant as it is.
    pub(super) async fn loan(
        &self,
        seat: &Seat,
        key: &[u8; 32],
        mut terms: Terms,
        batch: Option<u64>,
    ) -> Outcome<Part> {
        let function = &seat.function;
        terms.reviewed.entry(function.name.to_string()).or_insert(function.hash);
        let grant = self.open(&seat.caller.key, key, terms).await?;
        let mut part = grant
            .part_for(seat)
            .ok_or_else(|| Code::Forbidden.because("the grant does not cover this job"))?;
        part.batch = function.batch(part.rows, batch)?;
        // Where the job's rows are not known yet, the grant must allow as many as it can have.
        grant.check_budget(seat, part.batch.unwrap_or(function.max_rows))?;
        self.serving()?.ledger().check_unused(&grant).map(|()| part)
    }

    /// Reads the start of a grant's input, or all of a single row. So a wrong key or a damaged input
    /// is reported to its owner, not to whoever would have used it.
    async fn open(&self, peer: &PublicKey, key: &[u8; 32], terms: Terms) -> Outcome<Grant> {
        let (deployment, owner, receipt) =
            (self.serving()?, self.owner(peer)?, terms.receipt.clone());
        require!(!terms.functions.is_empty(), Invalid, "a grant needs a function");
        self.find(peer, &receipt)?;
        let length = if receipt.rows == 1 { receipt.plain_bytes() } else { 1 };
        let charge = deployment
            .ledger()
            .quotas
            .hold(&owner, messages::json(&terms).bytes().len() as u64 + length)?;
        let part =
            Part::stored(&owner, key, terms.clone(), &deployment.storage).expect("it was found");
        let (mut grant, mut functions) = (Grant::new(terms, Part { charge, ..part }), Vec::new());
        for name in &grant.terms.clone().functions {
            let function = deployment.function(name)?;
            function.check_terms(grant.terms.reviewed.get(name).copied())?;
            deployment.check_feature(&function, Feature::StoredInputs, Code::Invalid)?;
            grant.fit(&function)?;
            functions.push(function);
        }
        let Content::Stored(sealed) = grant.part.content.clone() else { unreachable!("it is new") };
        let (value, hash) =
            self.scheduler.spawn(read_start(sealed, length as usize)).join().await?;
        // The input may have gone meanwhile.
        self.find(peer, &receipt)?;
        if receipt.rows == 1 {
            functions.iter().try_for_each(|it| it.check_content(&grant.ports[&it.name], &hash))?;
            grant.part.content = Content::Value(Arc::new(value));
        }
        Ok(grant)
    }

    fn owner(&self, peer: &PublicKey) -> Outcome<Caller> {
        let caller = self.serving()?.ledger().caller(peer)?;
        require!(!caller.is_member, Forbidden, "only named parties can store inputs");
        Ok(caller)
    }

    fn find(&self, owner: &PublicKey, Receipt { name, version: own, .. }: &Receipt) -> Outcome {
        let id = storage::object(owner, name)?;
        let problem = match self.serving()?.storage.store()?.find(&id).map(version) {
            Some(found) if found == *own => return Ok(()),
            Some(_) => "is stale: the store has another version than the receipt",
            None => "is missing from the store",
        };
        let message = format!(
            "stored input {name} {problem}; the disk may have been rolled back or replaced"
        );
        Err(Code::NotFound.because(message))
    }
}

async fn read_terms(name: &str, request: &Request) -> Outcome<([u8; 32], Terms)> {
    let body = request.at_most(Terms::MAX_BYTES).await?;
    let (key, terms) = Terms::decode(&body)?;
    terms.receipt.check().map_err(|cause| Code::Invalid.because(cause))?;
    require!(terms.receipt.name == name, Invalid, "a grant needs its own input's receipt");
    Ok((*key, terms))
}

async fn read_start(sealed: Rc<Sealed>, length: usize) -> Outcome<(Vec<u8>, Hash)> {
    let (mut unsealer, mut bytes) = (Unsealer::new(sealed), Vec::with_capacity(length));
    until(|budget| unsealer.fill(&mut bytes, length, budget)).await?;
    let mut digest = digest::Context::new(&digest::SHA256);
    for piece in bytes.chunks(CHUNK_BYTES) {
        digest.update(piece);
        spend(piece.len()).await;
    }
    Ok((bytes, digest.finish().into()))
}

fn bytes(entry: &Entry) -> u64 {
    u64::from(entry.chunks) * CHUNK_BYTES as u64
}

/// What an input takes of the store: whole chunks, and one more for its record.
fn room(bytes: u64) -> u64 {
    (bytes.div_ceil(CHUNK_BYTES as u64) + 1).saturating_mul(CHUNK_BYTES as u64)
}

/// The provider can forge a label. That fools no grant, whose key opens one version only.
fn version(entry: &Entry) -> Hash {
    Hash(entry.label.as_slice().try_into().unwrap_or_default())
}
