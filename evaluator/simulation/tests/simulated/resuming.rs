//! When the keepers are lost, all is still on disk, and only its owner can unlock it.

use hushgate_link::SecretKey;
use hushgate_protocol::{
    messages::{JobState, Terms},
    route::Route,
};
use hushgate_simulation::*;

fn plan() -> Plan {
    Plan { keepers: vec![21], ..Plan::new() }
}

fn after_power_cut(world: &World) -> World {
    World::restarted(world.plan.clone(), world.disk().crashed(1))
}

#[test]
fn inputs_wait_for_their_owner_and_outputs_for_their_recipient() {
    let (world, member) = (World::serving(plan()), SecretKey::generate());
    world.party("provider").enrol(&[&member]).unwrap();
    let (mut alice, mut bob, rows) =
        (world.party("alice"), world.party("bob"), pattern(16 * 2000, 1));
    alice.submit("xor", "waits", &rows).unwrap();
    alice.submit("xor", "done", &[1; 16]).unwrap();
    bob.submit("xor", "done", &[3; 16]).unwrap();
    world.pass(ms(50));

    // Twice, so that what is locked is also kept by an evaluator that cannot read it.
    let world = after_power_cut(&after_power_cut(&world));
    // An older store could list one that was removed since, so the provider enrols them again.
    assert_refused(world.member(&member), "does not admit");
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    bob.submit_for("xor", "waits", &[0; 16], 2000).unwrap();
    let status = bob.status("xor", "waits");
    assert_eq!((status.state, status.locked), (JobState::Waiting, vec!["alice".into()]));
    assert_refused(bob.outputs("xor", "done"), "are locked");

    let ([input], [outputs]) = (&alice.locked()[..], &bob.locked()[..]) else { panic!() };
    assert_refused(bob.resume(input), "no such thing of yours");
    let guess = [&[0; 32], &*serde_json::to_vec(&input.item).unwrap()].concat();
    assert_refused(alice.ask(Route::Resume, &guess), "does not open");
    bob.resume(outputs).unwrap();
    assert_eq!(bob.outputs("xor", "done").unwrap(), [2; 16]);
    alice.resume(input).unwrap();
    assert!(bob.outputs("xor", "waits").unwrap() == rows);
    assert!(alice.locked().is_empty());
}

#[test]
fn a_locked_grant_serves_no_job_and_keeps_what_it_has_spent() {
    let world = World::serving(plan());
    let mut alice = world.party("alice");
    let receipt = alice.put("key", &[("a", 128)], &[1; 16]).unwrap();
    alice.grant(&Terms { rows_per_member: None, ..Peer::terms(&receipt, "xor", 2) }).unwrap();
    world.party("bob").submit("xor", "1", &[3; 16]).unwrap();

    let world = after_power_cut(&world);
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    bob.submit("xor", "2", &[5; 16]).unwrap();
    assert_eq!(bob.status("xor", "2").locked, ["alice"]);
    let grant = alice.locked().into_iter().find(|it| it.grant.is_some()).unwrap();
    alice.resume(&grant).unwrap();
    assert_eq!(bob.outputs("xor", "2").unwrap(), [4; 16]);
    bob.submit("xor", "3", &[5; 16]).unwrap();
    assert_eq!(bob.status("xor", "3").state, JobState::Waiting);
    assert_refused(alice.resume(&grant), "no such thing of yours");
}

#[test]
fn looser_attestation_unlocks_no_input() {
    let world = World::serving(plan());
    world.party("alice").submit("xor", "1", &[1; 16]).unwrap();
    let looser = world.plan.clone().with("attestation/statuses", ["UpToDate", "OutOfDate"]);
    let mut alice = World::restarted(looser, world.disk()).party("alice");
    let input = alice.locked().remove(0);
    assert_refused(alice.resume(&input), "accepted fewer machines");
}

#[test]
fn the_providers_key_opens_no_input_and_no_output() {
    let (world, secret) = (World::serving(plan()), pattern(16, 7));
    world.party("alice").submit("xor", "waits", &secret).unwrap();
    world.party("alice").submit("xor", "done", &secret).unwrap();
    world.party("bob").submit("xor", "done", &[0; 16]).unwrap();
    world.pass(ms(50));
    let found =
        hushgate_journal::Journal::recover(Box::new(world.disk()), &STORE_KEY, None).unwrap();
    let chunks = found.blobs.values().flat_map(|it| (0..it.chunks).map(|index| it.chunk(index)));
    let all = Vec::from_iter(found.records.into_values().chain(chunks)).concat();
    let has = |part: &[u8]| all.windows(part.len()).any(|it| it == part);
    assert!(has(b"waits") && has(b"done") && !has(&secret));
}

/// What alice was told was accepted: which of her inputs, her grant, and its revocation.
fn acknowledged_before_cut(writes: usize) -> (World, Vec<bool>) {
    let world = World::serving(plan().with("store/journal_blocks", 2));
    let mut alice = world.party("alice");
    let receipt = alice.put("key", &[("a", 128)], &[1; 16]).unwrap();
    world.state().machine.disk.borrow_mut().fails_after = Some(writes);
    let mut told = Vec::new();
    for step in 0..4 {
        let terms = Terms { rows_per_member: None, ..Peer::terms(&receipt, "xor", 2) };
        let submit =
            |id| Route::Submit { job: job("xor", id), ports: vec![], batch: None, turn: None };
        let (route, body) = match step {
            0 => (submit("short"), pattern(16, 1)),
            1 => (submit("long"), pattern(16 * 700, 1)),
            2 => (
                Route::Grant { input: "key".into() },
                terms.encode(&receipt.key(&alice.key)).to_vec(),
            ),
            _ => (Route::Revoke { input: "key".into() }, Vec::new()),
        };
        told.push(
            world.ending().is_none()
                && alice.exchange(&[(route, &body)]).is_ok_and(|it| it[0].is_ok()),
        );
    }
    (world, told)
}

#[test]
fn a_power_cut_at_any_write_loses_nothing_that_was_acknowledged() {
    for writes in 0.. {
        let (world, told) = acknowledged_before_cut(writes);
        let world = World::restarted(world.plan.clone(), world.disk().crashed(writes as u64));
        let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
        let locked = alice.locked();
        let has_grant = locked.iter().any(|it| it.grant.is_some());
        assert!(!(told[3] && has_grant), "a revocation was undone at {writes}");
        locked
            .iter()
            .filter(|it| it.grant.is_none())
            .for_each(|it| drop(alice.resume(it).unwrap()));
        for (id, rows, was_told) in [("short", 1, told[0]), ("long", 700, told[1])] {
            bob.submit_for("xor", id, &[0; 16], rows).unwrap();
            if was_told || bob.status("xor", id).state != JobState::Waiting {
                assert!(
                    bob.outputs("xor", id).unwrap() == pattern(16 * rows, 1),
                    "{id} at {writes}"
                );
            }
        }
        if told[3] {
            return assert!(writes > 20);
        }
    }
}
