//! Promise 6 while the provider changes the manifest of an evaluator that serves.

use std::io::{Read, Write};

use hushgate_link::SecretKey;
use hushgate_protocol::{
    Hash,
    messages::{Ending, JobState, Provisioned, Terms},
    route::Route,
};
use hushgate_simulation::*;
use serde_json::json;

fn serving() -> World {
    World::serving(Plan { keepers: vec![21], ..Plan::new() })
}

/// The same world as those see it who have the new manifest, and the evaluator's answer.
fn amend(world: &World, plan: Plan) -> (World, Provisioned) {
    let reply = world.party("provider").ask(Route::Provision, &plan.provisioning()).unwrap();
    let mut world = world.clone();
    world.plan = plan;
    (world, serde_json::from_slice(&reply).unwrap())
}

fn submit_under(plan: &Plan, id: &str) -> Route {
    Route::Submit { job: plan.job("xor", id), ports: vec![], batch: None, turn: None }
}

#[test]
fn a_new_party_and_a_new_circuit_leave_the_others_alone_and_survive_a_crash() {
    let (world, dave) = (serving(), SecretKey::generate());
    let mut alice = world.party("alice");
    alice.submit("xor", "1", &[1; 16]).unwrap();
    let (circuit, mut function) = (and_circuit(), world.plan.manifest["functions"]["xor"].clone());
    let hash = Hash::of(&circuit);
    function["program"]["finish"]["circuit"] = json!(hash);
    function["inputs"][0]["roles"] = json!(["dave"]);
    let plan = world.plan.clone().with("parties/dave", json!(dave.public()));
    let plan = plan.with("functions/and", function);
    assert_eq!(amend(&world, plan.clone()).1, Provisioned::Lacking { files: vec![hash] });
    let mut provider = world.party("provider");
    assert_refused(provider.ask(Route::PutCircuit { hash }, b"another"), "has the hash");
    assert_refused(alice.ask(Route::PutCircuit { hash }, &circuit), "only the provider");
    provider.ask(Route::PutCircuit { hash }, &circuit).unwrap();
    let (world, state) = amend(&world, plan);
    assert_eq!(state, Provisioned::Serving);
    alice.submit("xor", "2", &[1; 16]).unwrap();

    world.replace_evaluator();
    let mut bob = world.party("bob");
    world.member(&dave).unwrap().submit("and", "1", &[6; 16]).unwrap();
    for (function, id, expected) in [("xor", "1", 2), ("xor", "2", 2), ("and", "1", 2 & 6)] {
        bob.submit(function, id, &[3; 16]).unwrap();
        assert_eq!(bob.outputs(function, id).unwrap(), [expected; 16]);
    }
}

#[test]
fn no_input_or_grant_is_used_under_terms_that_its_owner_has_not_named() {
    let before = serving();
    let mut alice = before.party("alice");
    alice.submit("xor", "waits", &[1; 16]).unwrap();
    let receipt = alice.put("key", &[("a", 128)], &[1; 16]).unwrap();
    let terms = || Terms { rows_per_member: None, ..Peer::terms(&receipt, "xor", 9) };
    alice.grant(&terms()).unwrap();
    let leaky = before.plan.clone().with("functions/xor/outputs/0/roles", ["bob", "carol"]);
    let (world, _) = amend(&before, leaky);
    // Her link was attested before the amendment.
    assert_refused(alice.submit("xor", "late", &[1; 16]), "has changed or removed xor");
    assert_refused(
        alice.ask(submit_under(&before.plan, "late"), &[1; 16]),
        "has changed or removed xor",
    );
    assert_refused(alice.grant(&terms()), "has changed or removed xor");

    world.replace_evaluator();
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    assert_refused(bob.ask(submit_under(&world.plan, "waits"), &[3; 16]), "changed");
    assert_refused(alice.submit("xor", "new", &[1; 16]), "has changed or removed xor");
    let status = bob.ask(submit_under(&world.plan, "new"), &[3; 16]).unwrap();
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&status).unwrap()["state"],
        json!(JobState::Waiting)
    );
    alice.ask(submit_under(&world.plan, "new"), &[1; 16]).unwrap();
}

#[test]
fn a_stream_that_was_held_open_gets_no_input_of_the_new_terms() {
    let plan = Plan { keepers: vec![21], ..Plan::new() }.with("functions/xor/policy/stream", true);
    let before = World::serving(plan);
    let (bob, rows) = (before.party("bob"), [0; 16 * 1024]);
    let mut stream = before.stream(bob.index);
    let head = format!(
        "PUT /v1/jobs/xor/1/batch/1024/stream/0 HTTP/1.1\r\ncontent-length: {}\r\n\r\n",
        rows.len()
    );
    stream.write_all(&[head.as_bytes(), &rows[1..]].concat()).unwrap();
    before.pass(ms(100));
    let (world, _) =
        amend(&before, before.plan.clone().with("functions/xor/outputs/0/roles", ["carol"]));
    world.party("alice").ask(submit_under(&world.plan, "1"), &[7; 16 * 1024]).unwrap();
    stream.write_all(&[0]).unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 412");
}

#[test]
fn a_grant_does_not_come_back_when_the_terms_do() {
    let first = serving();
    let mut alice = first.party("alice");
    let receipt = alice.put("key", &[("a", 128)], &[1; 16]).unwrap();
    let terms = Terms { rows_per_member: None, ..Peer::terms(&receipt, "xor", 9) };
    alice.grant(&terms).unwrap();
    let (world, _) = amend(&first, first.plan.clone().with("functions/xor/max_rows", 5));
    let (world, _) = amend(&world, first.plan.clone());
    world.replace_evaluator();
    assert!(world.party("alice").list()[0].grant.is_none());
}

#[test]
fn other_accepted_machines_need_a_new_key_and_the_old_one_is_gone_for_good() {
    let world = serving();
    let (key, older) = (world.party("alice").evaluator(), world.disk());
    let looser = world.plan.clone().with("attestation/statuses", ["UpToDate", "OutOfDate"]);
    let (world, state) = amend(&world, looser);
    world.pass(seconds(3));
    assert_eq!((state, world.ending()), (Provisioned::Starting, Some(Ending::Renewing)));
    world.replace_evaluator();
    assert_ne!(world.clone().provisioned().party("alice").evaluator(), key);
    let copy = world.with_copy(2, older, None);
    assert!(copy.member(&world.plan.keys["alice"]).is_err_and(|it| it.contains("provisioned")));
}
