//! The secure sum: four evaluators, of which alice's finishes.

mod admission;
mod broken_finisher;
mod sums;

use std::collections::BTreeMap;

use hushgate_client::{
    AnyRoute, Reply,
    ring::{Credential, Joining, Request, Standing},
};
use hushgate_link::{PublicKey, SecretKey};
use hushgate_protocol::{Hash, manifest::Manifest, route::Route};
use hushgate_simulation::{
    ring_members::{Forgery, PARTIES, manifest_hash, plan},
    *,
};

const FINISHER_PORT: u16 = 1;

fn ring(request: Request) -> AnyRoute {
    request.into()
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
    formed_with(&[])
}

fn formed_with(keepers: &[u16]) -> (World, [Peer; 4]) {
    let world = World::serving(Plan { keepers: keepers.into(), ..plan() });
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
