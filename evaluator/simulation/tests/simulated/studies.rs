//! Random wires and certificates: what they ask of the host, and that they run in constant time.

use hushgate_probes::memcheck::{leaks_in, mark_public, secret_bytes, under_valgrind_with};
use hushgate_protocol::{Hash, certificate::SIGNATURE_BYTES, messages::Refusal, route::Route};
use hushgate_simulation::*;

use crate::constant_time::OPTIONS;

fn noised_world() -> World {
    let plan = Plan::new().with_noise().with("functions/sum/tables/0/rows/alice", 300);
    World::serving(plan.with("store/tick_microseconds", 10_000))
}

fn give_zeros(parties: &mut [Peer], id: &str) {
    parties.iter_mut().for_each(|party| _ = party.submit("sum", id, &[0; 600]).unwrap());
}

fn certificate(recipient: &mut Peer, id: &str, wait_seconds: u64) -> Result<Vec<u8>, Refusal> {
    let (job, note) = (job("sum", id), Hash::default());
    recipient.ask(Route::Certificate { job, note, wait_seconds }, &[])
}

/// The inputs are not marked, so whatever is marked in the result has come from the noise's seed.
#[test]
fn no_random_bit_decides_a_branch_or_an_address_up_to_the_signature() {
    under_valgrind_with(&OPTIONS, || {
        let world = noised_world();
        let mut parties = ["alice", "bob", "carol"].map(|name| world.party(name));
        let (mut signed, mut outputs) = Default::default();
        let leaks = leaks_in(|| {
            give_zeros(&mut parties[..2], "1");
            signed = certificate(&mut parties[2], "1", 30).unwrap();
            outputs = parties[2].outputs("sum", "1").unwrap();
        });
        assert_eq!(leaks, 0);
        assert_eq!(secret_bytes(&outputs), outputs.len());
        assert_eq!(secret_bytes(&signed), SIGNATURE_BYTES);
    });
}

#[test]
fn each_job_has_new_noise_and_asks_the_host_for_no_quote() {
    let world = noised_world();
    let mut parties = ["alice", "bob", "carol"].map(|name| world.party(name));
    let quotes = || {
        let state = world.state();
        state.machine.calls.borrow().iter().filter(|call| **call == Call::Quote).count()
    };
    let (before, mut results) = (quotes(), Vec::new());
    for id in ["1", "2", "3"] {
        give_zeros(&mut parties[..2], id);
        certificate(&mut parties[2], id, 30).unwrap();
        let [first, again] = [(); 2].map(|()| parties[2].outputs("sum", id).unwrap());
        [&first, &again].into_iter().for_each(|it| mark_public(it));
        assert!(first == again && !results.contains(&first));
        results.push(first);
    }
    assert_eq!(quotes(), before);
    assert_refused(certificate(&mut parties[0], "1", 0), "not a recipient");
}

#[test]
fn privacy_without_random_wires_is_refused_and_so_is_the_reverse() {
    let world = World::unprovisioned(Plan::new(), 0);
    let noised = world.plan.clone().with_noise();
    for function in ["sum", "xor"] {
        let terms = noised.manifest["functions"]["sum"]["policy"]["privacy"].clone();
        let plan = world.plan.clone().with(&format!("functions/{function}/policy/privacy"), terms);
        let cause = if function == "sum" { "not those of its circuit" } else { "only joint" };
        assert_refused(world.provision(&plan), cause);
    }
    let unsaid = noised.with("functions/sum/policy/privacy", serde_json::Value::Null);
    assert_refused(world.provision(&unsaid), "not those of its circuit");
}
