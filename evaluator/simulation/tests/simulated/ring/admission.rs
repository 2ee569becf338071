//! Whom the real finisher lets in, and whose rows an enclave takes.

use hushgate_client::ring::Greeting;

use super::*;

fn finisher_alone() -> (World, Peer) {
    let world = World::serving(plan());
    let mut alice = world.party("alice");
    claim(&mut alice, FINISHER_PORT).unwrap();
    (world, alice)
}

/// A link from a key that carol says is her enclave's.
fn impostor(world: &World) -> Peer {
    let key = SecretKey::generate();
    assert_refused(world.member(&key), "does not admit this key");
    introduce(world, "carol", key.public()).unwrap();
    world.member(&key).unwrap()
}

fn present(sibling: &mut Peer, forgery: &Forgery) -> Reply {
    let greeting = sibling.ask(ring(Request::Greet { nonce: Hash::default() }), &[]).unwrap();
    let Greeting { challenge, .. } = serde_json::from_slice(&greeting).unwrap();
    let credential = forgery.credential(&sibling.world.plan, sibling.key.public(), challenge);
    sibling.ask(ring(Request::Present), &serde_json::to_vec(&credential).unwrap())
}

#[test]
fn a_link_carries_only_quotes_until_its_enclave_verifies() {
    let (world, mut alice) = finisher_alone();
    let mut sibling = impostor(&world);
    for (forgery, cause) in Forgery::flawed(&world.plan, "carol") {
        assert_refused(present(&mut sibling, &forgery), cause);
        assert_eq!(standing(&mut alice).missing, PARTIES[1..]);
        for route in [
            ring(Request::Standing),
            ring(Request::Credentials),
            ring(Request::Share { job: job("sum", "1"), roster: Hash::default() }),
            Route::Outputs { job: job("sum", "1"), wait_seconds: 0 }.into(),
        ] {
            assert_refused(sibling.ask(route, &[0; 4]), "carries only quotes");
        }
    }
    present(&mut sibling, &Forgery::perfect(&world.plan, "carol")).unwrap();
    assert_eq!(standing(&mut sibling).missing, ["bob", "dave"]);
}

#[test]
fn a_sibling_that_has_verified_can_do_only_a_siblings_work() {
    let (world, _alice) = finisher_alone();
    let mut sibling = impostor(&world);
    present(&mut sibling, &Forgery::perfect(&world.plan, "carol")).unwrap();
    for route in [
        Route::Submit { job: job("sum", "1"), ports: Vec::new(), batch: None, turn: None }.into(),
        Route::Outputs { job: job("xor", "1"), wait_seconds: 0 }.into(),
        Route::ListInputs.into(),
        Route::Stop.into(),
        ring(Request::Introduce),
    ] {
        assert_refused(sibling.ask(route, &[0; 2]), "may not do this");
    }
    let share = |function| {
        ring(Request::Share { job: world.plan.job(function, "1"), roster: Hash::default() })
    };
    assert_refused(sibling.ask(share("sum"), &[0; 5]), "no share of that function");
    assert_refused(sibling.ask(share("sum"), &[0; 4]), "lacks the enclave of bob, dave");
}

#[test]
fn an_enclave_on_hardware_refuses_a_simulated_finisher() {
    let (world, _alice) = finisher_alone();
    let mut bob = world.with_evaluator(2, Some((MEASUREMENT, false))).provisioned().party("bob");
    introduce(&world, "bob", bob.evaluator()).unwrap();
    claim(&mut bob, FINISHER_PORT).unwrap();
    world.pass(ms(500));
    assert!(standing(&mut bob).trouble.unwrap().contains("the evidence is simulated"));
    assert_refused(give(&mut bob, "1", 1), "lacks the enclave of alice");
}

#[test]
fn an_enclave_has_one_party_and_takes_no_other_rows() {
    let (world, [_alice, bob, _carol, _dave]) = formed();
    let mut at_bobs = bob.world.party("carol");
    assert_refused(claim(&mut at_bobs, FINISHER_PORT), "is bob's, not carol's");
    assert_refused(give(&mut at_bobs, "1", 1), "this one is bob's");
    assert_refused(total(&mut at_bobs, "1"), "this one is bob's");
    assert_refused(introduce(&bob.world, "carol", PublicKey([9; 32])), "was to finish is bob's");

    let mut at_alices = world.party("carol");
    assert_refused(give(&mut at_alices, "1", 1), "this one is alice's");
    let receipt = at_alices.put("rows", &[("value", 8), ("present", 1)], &[1, 1]).unwrap();
    assert_refused(at_alices.submit_stored("sum", "1", &receipt), "no stored inputs");
    assert_refused(at_alices.grant(&Peer::terms(&receipt, "sum", 1)), "no stored inputs");
    assert_refused(introduce(&world, "carol", bob.evaluator()), "is bob's");
    assert_refused(introduce(&world, "carol", bob.key.public()), "no enclave's key");
    assert_refused(introduce(&world, "provider", PublicKey([9; 32])), "no party's");
}

#[test]
fn the_default_evaluator_names_a_placement_that_it_lacks() {
    let plan = Plan { program: Plan::new().program, ..ring_members::plan() };
    let world = World::unprovisioned(plan, 0);
    assert_refused(world.provision(&world.plan), "built without the placement \"ring\"");
}
