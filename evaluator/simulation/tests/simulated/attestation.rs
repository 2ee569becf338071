//! Promises 5 and 6: what is checked before a secret is sent, and what provisioning refuses.

use std::sync::Arc;

use hushgate_client::Evidence;
use hushgate_client::{
    Unattested,
    verifier::{AttestationError, Policy, attest},
};
use hushgate_link::SecretKey;
use hushgate_protocol::{Hash, route::Route};
use serde_json::json;

use hushgate_simulation::*;

fn evidence(world: &World) -> Evidence {
    evidence_for(world, "provider")
}

/// Fetched over the provider's link, for a peer who takes that link for its own.
fn evidence_for(world: &World, asker: &str) -> Evidence {
    let index = world.dial(&world.plan.keys["provider"]);
    let evaluator = world.link_up(index).unwrap();
    Unattested::new(world.stream(index), evaluator)
        .ask_for_evidence(&world.plan.keys[asker].public(), &mut |_| Ok(()))
        .unwrap()
}

#[test]
fn each_field_of_good_evidence_matters() {
    let world = World::serving(Plan::new());
    let (good, manifest) = (evidence(&world), Some(Hash::of(&world.plan.manifest_bytes())));
    assert!(attest(&good, manifest, &policy()).unwrap().report().simulated);

    let strict = Policy { allow_simulated: false, ..policy() };
    assert_eq!(attest(&good, manifest, &strict).unwrap_err(), AttestationError::Simulated);
    for measurements in [vec![], vec![Hash([1; 32])]] {
        assert_refused(
            attest(&good, manifest, &Policy { measurements, ..policy() }),
            "the measurement is abab",
        );
    }
    let replayed = Evidence { quote: good.quote.clone(), ..evidence(&world) };
    assert_eq!(attest(&replayed, manifest, &policy()).unwrap_err(), AttestationError::Replayed);
    let relayed = Evidence { evaluator: SecretKey::generate().public(), ..good.clone() };
    assert_eq!(attest(&relayed, manifest, &policy()).unwrap_err(), AttestationError::Replayed);
    let forwarded = evidence_for(&world, "alice");
    assert_eq!(attest(&forwarded, manifest, &policy()).unwrap_err(), AttestationError::Replayed);
    let other = world.plan.clone().with("functions/xor/max_rows", 100_001);
    assert_refused(
        attest(&good, Some(Hash::of(&other.manifest_bytes())), &policy()),
        "enforces the manifest",
    );
    assert_refused(attest(&good, None, &policy()), "already provisioned");
    for signed_byte in [48 + 64, 48 + 320, 48 + 383, 440] {
        let mut forged = good.clone();
        forged.quote[signed_byte] ^= 1;
        assert_refused(attest(&forged, manifest, &policy()), "does not verify");
    }
}

#[test]
fn a_proof_opens_no_stream_to_another_key() {
    let world = World::unprovisioned(Plan::new(), 0);
    let good = evidence(&world);
    assert_eq!(
        attest(&good, Some(Hash([1; 32])), &policy()).unwrap_err(),
        AttestationError::Unprovisioned
    );
    let proof = attest(&good, None, &policy()).unwrap();
    let stream = std::io::Cursor::new(Vec::new());
    assert!(Unattested::new(stream, SecretKey::generate().public()).trust(&proof).is_none());
}

#[test]
fn only_the_provider_is_admitted_before_provisioning_and_no_stranger_after() {
    let world = World::unprovisioned(Plan::new(), 0);
    assert_refused(world.member(&world.plan.keys["alice"]), "not provisioned");
    let world = world.provisioned();
    assert_refused(world.member(&SecretKey::generate()), "does not admit this key");
    let mut alice = world.party("alice");
    for route in [
        Route::Provision,
        Route::Stop,
        Route::Status,
        Route::AddMembers { group: "customers".into() },
    ] {
        assert_refused(alice.ask(route, &[]), "only the provider");
    }
    assert_refused(world.party("provider").outputs("xor", "1"), "no party's or member's");
}

#[test]
fn a_failed_provisioning_can_be_tried_again_and_a_repeat_is_harmless() {
    let world = World::unprovisioned(Plan::new(), 0);
    let plan = || world.plan.clone();
    let stranger = SecretKey::generate().public().to_string();
    let alice = world.plan.keys["alice"].public().to_string();
    for (bad, cause) in [
        (Plan { disk_key: [8; 64], ..plan() }, "disk key does not open"),
        (plan().with("image/root_hash", Hash([1; 32]).to_string()), "damaged"),
        (
            plan().with("functions/xor/program/finish/circuit", Hash::of(b"promised").to_string()),
            "which the manifest does not list",
        ),
        (
            plan().with("functions/xor/program/finish/circuit", Hash::of(b"absent").to_string()),
            "holds no file",
        ),
        (plan().with("functions/xor/inputs/0/kind", "signed"), "not those of its circuit"),
        (plan().with("functions/xor/outputs/0/bits", 64), "not those of its circuit"),
        (
            plan().with("functions/sum/program/steps/0/pass/sums/0/total_bits", 40),
            "not those of its circuit",
        ),
        (plan().with("functions/sum/tables/0/rows/bob", 1 << 25), "could overflow"),
        (plan().with("functions/quote/program/universal", 400), "not those of its circuit"),
        (plan().with("functions/quote/outputs/0/roles", json!(["alice"])), "cannot receive output"),
        (
            plan().with("functions/quote/outputs/0/roles", json!(["customers", "bob"])),
            "share_outputs",
        ),
        (plan().with("parties/carol", alice), "another party's key"),
        (plan().with("provider", stranger), "another provider"),
        (plan().with("version", 3), "version 3"),
        (plan().with("surprise", 1), "unknown field"),
    ] {
        assert_refused(world.provision(&bad), cause);
    }
    let world = world.provisioned();
    world.party("provider").ask(Route::Provision, &world.plan.provisioning()).unwrap();
    assert_eq!(world.party("alice").status("xor", "1").missing, ["alice", "bob"]);
}

#[test]
fn a_changed_byte_of_the_image_is_refused_or_is_one_that_is_never_used() {
    let plan = Plan::new();
    let mut refused = 0;
    for position in (3..plan.image.len()).step_by(plan.image.len() / 60) {
        let mut image = plan.image.to_vec();
        image[position] ^= 0x10;
        let world = World::unprovisioned(Plan { image: Arc::new(image), ..plan.clone() }, 0);
        if let Err(refusal) = world.provision(&plan) {
            assert_refused(Err::<(), _>(refusal), "damaged");
            refused += 1;
            continue;
        }
        world.party("alice").submit("heavy", "1", &5_u64.to_le_bytes()).unwrap();
        let mut bob = world.party("bob");
        bob.submit("heavy", "1", &(!6_u64).to_le_bytes()).unwrap();
        assert_eq!(bob.outputs("heavy", "1").unwrap(), heavy_function(5, !6).to_le_bytes());
    }
    assert!(refused >= 3, "{refused}");
}
