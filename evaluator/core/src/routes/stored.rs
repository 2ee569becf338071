//! The requests about stored inputs and their grants.

use hushgate_link::{
    PublicKey,
    http::{Head, Response},
};
use hushgate_protocol::{
    Hash,
    messages::{self, Code, GRANTS_PER_REVOCATION, Refusal, StoredInput, Terms},
    route::JobName,
    sealing::Receipt,
};
use hushgate_store::{CHUNK_BYTES, Change, Entry, Lifetime, ObjectId};

use super::jobs;
use crate::{
    Deployment, Server,
    access::{Caller, Charge},
    exchange::{Begun, Exchange, done, ready, with_body},
    jobs::{Grant, Opening, Seat, Submission},
    storage::{self, Deposit, Sealed},
    work::{Step, Task},
};

/// All parties share the store's catalog.
const INPUTS_PER_PARTY: usize = 256;

fn owner(deployment: &Deployment, peer: &PublicKey) -> Result<Caller, Refusal> {
    let caller = deployment.caller(peer)?;
    if caller.is_member {
        return Err(Code::Forbidden.because("only named parties can store inputs"));
    }
    Ok(caller)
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

pub fn list(deployment: &mut Deployment, peer: &PublicKey) -> Begun<Server> {
    owner(deployment, peer)?;
    let grants = deployment.grants.of(*peer);
    let describe = |entry: &Entry| StoredInput {
        name: entry.id.name().into(),
        version: version(entry),
        bytes: bytes(entry),
        is_damaged: entry.damaged,
        grant: grants.get(entry.id.name()).map(Grant::status),
    };
    ready(messages::json(
        &deployment.storage.store()?.list(&peer.0).map(describe).collect::<Vec<_>>(),
    ))
}

pub fn put(
    deployment: &mut Deployment,
    peer: &PublicKey,
    name: String,
    version: Hash,
    head: &Head,
) -> Begun<Server> {
    let role = owner(deployment, peer)?.role;
    let mut inputs = deployment.manifest.functions.values().flat_map(|it| &it.inputs);
    if !inputs.any(|port| port.has(&role)) {
        return Err(Code::Forbidden.because(format!("{role} gives no input, so it stores none")));
    }
    deployment.grants.check_not_given(*peer, &name)?;
    let store = deployment.storage.store()?;
    if store.list(&peer.0).filter(|entry| entry.id.name() != name).count() >= INPUTS_PER_PARTY {
        return Err(Code::Limit
            .because(format!("this would pass the limit of {INPUTS_PER_PARTY} stored inputs")));
    }
    // The version that this replaces counts too, or a stalled upload could take others' room.
    let stored = store.list(&peer.0).map(|entry| room(bytes(entry))).sum();
    drop(store);
    let _charge = deployment.quotas.store(*peer, stored, room(head.body_bytes))?;
    let id = storage::object(peer, &name)?;
    let deposit =
        Deposit::begin(&deployment.storage, id, &version.0, head.body_bytes, Lifetime::Durable);
    Ok(Box::new(Putting { owner: *peer, name, deposit: Ok(deposit?), _charge }))
}

struct Putting {
    owner: PublicKey,
    name: String,
    deposit: Result<Deposit, Refusal>,
    _charge: Charge,
}

impl Exchange<Server> for Putting {
    fn receive(&mut self, bytes: &[u8]) -> usize {
        let Ok(deposit) = &mut self.deposit else { return bytes.len() };
        deposit.write(bytes).unwrap_or_else(|refusal| {
            self.deposit = Err(refusal);
            bytes.len()
        })
    }

    fn respond(&mut self, server: &mut Server) -> Step<Response> {
        let deposit = self.deposit.as_mut().map_err(|refusal| refusal.clone())?;
        // At once, since the new version takes the old one's place even if this request is cut.
        server.serving()?.grants.release(self.owner, &self.name)?;
        Ok(deposit.finish()?.map(|()| done()))
    }
}

pub fn delete(deployment: &mut Deployment, peer: &PublicKey, name: &str) -> Begun<Server> {
    owner(deployment, peer)?;
    deployment.grants.release(*peer, name)?;
    let change = deployment.storage.store()?.delete(&storage::object(peer, name)?);
    Ok(Box::new(change.map_err(storage::refusal)?))
}

impl Exchange<Server> for Change {
    fn respond(&mut self, server: &mut Server) -> Step<Response> {
        Ok(server.serving()?.storage.settled(self)?.map(|()| done()))
    }
}

/// The body names grants that were sent and may still be on their way.
pub fn revoke(
    deployment: &mut Deployment,
    peer: &PublicKey,
    name: String,
    head: &Head,
) -> Begun<Server> {
    let owner = owner(deployment, peer)?;
    with_body(head, 32 * GRANTS_PER_REVOCATION, move |server: &mut Server, body| {
        let now = server.now;
        let Deployment { grants, quotas, jobs, .. } = server.serving()?;
        grants.of(owner.key).remove(&name);
        let cause = format!("{} revoked its input before the job started", owner.role);
        jobs.fail_queued(now, grants.lent(owner.key, &name), &cause);
        let (ids, []) = body.as_chunks() else {
            return Err(Code::Invalid.because("the body must be IDs of 32 bytes each"));
        };
        for &id in ids {
            grants.use_id(&owner, Hash(id), quotas)?;
        }
        grants.check_not_given(owner.key, &name)?;
        ready(done())
    })
}

pub fn grant(
    deployment: &mut Deployment,
    peer: &PublicKey,
    name: String,
    head: &Head,
) -> Begun<Server> {
    let owner = owner(deployment, peer)?;
    with_body(head, Terms::MAX_BYTES, move |server: &mut Server, body| {
        Ok(Box::new(Granting { opening: open(server.serving()?, owner, &name, body)?, job: None }))
    })
}

/// A grant for one job, which leaves any standing grant as it is.
pub fn submit(
    deployment: &mut Deployment,
    peer: &PublicKey,
    job: JobName,
    name: String,
    batch: Option<u64>,
    turn: Option<u64>,
    head: &Head,
) -> Begun<Server> {
    let (owner, seat) = (owner(deployment, peer)?, deployment.seat_to_give(peer, job)?);
    turn.map_or(Ok(()), |_| seat.function.check_replacement())?;
    with_body(head, Terms::MAX_BYTES, move |server: &mut Server, body| {
        Ok(Box::new(Granting {
            opening: open(server.serving()?, owner, &name, body)?,
            job: Some((seat, batch, turn)),
        }))
    })
}

fn open(
    deployment: &mut Deployment,
    owner: Caller,
    name: &str,
    body: &[u8],
) -> Result<Task<Opening>, Refusal> {
    let (key, terms) = Terms::decode(body)?;
    terms.receipt.check().map_err(|cause| Code::Invalid.because(cause))?;
    if terms.receipt.name != name || terms.functions.is_empty() {
        return Err(Code::Invalid.because("a grant needs its own input's receipt, and a function"));
    }
    let id = find(deployment, &owner, &terms.receipt)?;
    let charge = deployment.quotas.hold(&owner, body.len() as u64 + Opening::held_bytes(&terms))?;
    let description = format!("{}'s stored input", owner.role);
    let sealed = Sealed {
        storage: deployment.storage.clone(),
        id,
        seal: terms.receipt.seal(key),
        description,
    };
    let mut grant = Grant::new(owner, terms, sealed, charge);
    fit(deployment, &mut grant)?;
    Ok(deployment.scheduler.spawn(Opening::new(grant)))
}

fn find(deployment: &Deployment, owner: &Caller, receipt: &Receipt) -> Result<ObjectId, Refusal> {
    let id = storage::object(&owner.key, &receipt.name)?;
    let problem = match deployment.storage.store()?.find(&id).map(version) {
        Some(found) if found == receipt.version => return Ok(id),
        Some(_) => "is stale: the store has another version than the receipt",
        None => "is missing from the store",
    };
    Err(Code::NotFound.because(format!(
        "stored input {} {problem}; the disk may have been rolled back or replaced",
        receipt.name
    )))
}

fn fit(deployment: &Deployment, grant: &mut Grant) -> Result<(), Refusal> {
    grant.terms.functions.clone().iter().try_for_each(|name| grant.fit(deployment.function(name)?))
}

struct Granting {
    opening: Task<Opening>,
    /// With the batch that its owner has stated, and the turn if it is a replacement.
    job: Option<(Seat, Option<u64>, Option<u64>)>,
}

impl Exchange<Server> for Granting {
    fn respond(&mut self, server: &mut Server) -> Step<Response> {
        let Some(mut grant) = self.opening.poll()? else { return Ok(None) };
        let deployment = server.serving()?;
        // Once more: the input may have gone meanwhile, and a commitment needs the value.
        find(deployment, &grant.owner, &grant.terms.receipt)?;
        fit(deployment, &mut grant)?;
        let Some((seat, stated_batch, turn)) = &self.job else {
            for name in &grant.terms.functions {
                grant.check_limits(deployment.function(name)?)?;
            }
            deployment.grants.stand(grant, &mut deployment.quotas)?;
            deployment.jobs.recheck();
            return Ok(Some(done()));
        };
        let part = grant.part(&seat.function, &seat.id);
        let mut part =
            part.ok_or_else(|| Code::Forbidden.because("the grant does not cover this job"))?;
        part.batch = seat.function.batch(part.rows, *stated_batch)?;
        // Where the job's rows are not known yet, the grant must allow as many as it can have.
        let rows = part.batch.unwrap_or(part.rows.max(seat.function.signature.max_rows));
        grant.check_budget(seat, rows)?;
        deployment.grants.check_unused_id(&grant)?;
        deployment.grants.lend(&grant, Some(seat));
        let (ports, batch, version) = (part.ports.clone(), part.batch, grant.terms.receipt.version);
        jobs::accept(server, seat, *turn, Submission::new(ports, batch, version, Some(part)))
            .map(Some)
    }
}
