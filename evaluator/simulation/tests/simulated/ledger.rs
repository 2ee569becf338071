//! The ledger changes only by entries, and applying them again gives the same state.

use std::{cell::RefCell, rc::Rc, time::Duration};

use hushgate_core::{
    Evaluator, Server,
    ledger::{Entry, State},
    plain_placements,
};
use hushgate_link::{PublicKey, SecretKey};
use hushgate_protocol::{
    messages::{JobState, Terms},
    route::{JobName, Route},
};
use hushgate_simulation::*;
use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

thread_local! {
    static SERVER: RefCell<Option<Rc<Server>>> = const { RefCell::new(None) };
}

const JOBS: usize = 40;

fn watched() -> (World, Rc<Server>) {
    let mut plan = Plan::new()
        .with("functions/sum/tables/0/rows", serde_json::json!({"alice": 2, "bob": 2}))
        .with("functions/sum/policy/quorum", 1)
        .with("functions/xor/policy/stream", true)
        .with("limits/keep_seconds", 2)
        .with_noise();
    plan.program = |provider, machine| {
        let evaluator = Evaluator::new(provider, machine, plain_placements);
        SERVER.set(Some(evaluator.0.service.0.clone()));
        Box::new(evaluator)
    };
    (World::serving(plan), SERVER.take().unwrap())
}

/// All that `key` could learn of any job.
fn seen(state: &State, server: &Server, key: &PublicKey) -> Vec<String> {
    let Ok(caller) = state.caller(key) else { return Vec::new() };
    let mut seen = Vec::new();
    for name in ["xor", "sum", "quote"] {
        let function = server.serving().unwrap().function(name).unwrap();
        seen.push(format!("{:?}", state.page(&caller, function, &Default::default())));
        for id in 0..JOBS {
            let Ok(seat) = state.seat(caller.clone(), function, job(name, &id.to_string())) else {
                continue;
            };
            let outputs = state.outputs(&seat).map(|response| response.body);
            seen.push(format!("{:?} {outputs:?}", state.status(&seat)));
        }
    }
    seen.extend(state.grants().map(|status| format!("{status:?}")));
    seen
}

#[test]
fn the_recorded_entries_give_the_same_state_again() {
    let mut states = std::collections::BTreeSet::new();
    for seed in 0..4 {
        let ((world, server), mut random) = (watched(), ChaCha8Rng::seed_from_u64(seed));
        let entries = Rc::<RefCell<Vec<Entry>>>::default();
        let (journal, mut copy) =
            (entries.clone(), State::clone(&server.serving().unwrap().ledger()));
        server.serving().unwrap().ledger().record =
            Box::new(move |it| journal.borrow_mut().push(it.clone()));

        let member = SecretKey::generate();
        world.party("provider").enrol(&[&member]).unwrap();
        let [mut alice, mut bob, mut carol] = ["alice", "bob", "carol"].map(|it| world.party(it));
        let receipt = alice.put("kept", &[("a", 128)], &pattern(16, 1)).unwrap();
        let keys = [&alice, &bob, &carol].map(|it| it.key.public());
        for step in 0..300 {
            let id = random.random_range(step * JOBS / 400..step * JOBS / 400 + 6).to_string();
            let (xor, sum): (JobName, JobName) = (job("xor", &id), job("sum", &id));
            let (rows, turn) = (*[1, 1, 300].choose(&mut random).unwrap(), Some(step as u64));
            let replace = Route::Submit { job: xor.clone(), ports: vec![], batch: None, turn };
            let first_row = *[0, 256].choose(&mut random).unwrap();
            let segment = Route::Stream { job: xor.clone(), ports: vec![], batch: 300, first_row };
            _ = match random.random_range(0..14) {
                0 | 1 => alice.submit("xor", &id, &pattern(16 * rows, 1)),
                2 | 3 => bob.submit("xor", &id, &pattern(16 * rows, 2)),
                4 => alice.ask(replace, &pattern(16 * rows, 3)),
                5 => alice.ask(
                    Route::Cancel { job: [xor, sum].choose(&mut random).unwrap().clone() },
                    &[],
                ),
                6 => alice
                    .grant(&Terms { rows_per_member: None, ..Peer::terms(&receipt, "xor", 400) }),
                7 => alice.ask(Route::Revoke { input: "kept".into() }, &[]),
                8 => bob.ask(Route::Outputs { job: xor, wait_seconds: 0 }, &[]),
                9 => [&mut alice, &mut bob][step % 2].submit("sum", &id, &[7, 1, 9, 1]),
                10 => carol.ask(Route::Close { job: sum }, &[]),
                11 => alice.submit_stored("xor", &id, &receipt),
                _ => bob.ask(segment, &pattern(16 * if first_row == 0 { 256 } else { 44 }, 4)),
            };
            world.pass(Duration::from_millis(random.random_range(0..40)));

            entries.take().into_iter().for_each(|entry| copy.apply(entry));
            let ledger = server.serving().unwrap().ledger();
            for key in keys.iter().chain([&member.public()]).filter(|_| step % 10 == 9) {
                assert_eq!(
                    seen(&copy, &server, key),
                    seen(&ledger, &server, key),
                    "seed {seed}, step {step}"
                );
            }
            drop(ledger);
            states
                .insert(format!("{:?}", bob.status("xor", &(step * JOBS / 600).to_string()).state));
        }
    }
    for state in [JobState::Waiting, JobState::Done, JobState::Cancelled, JobState::Released] {
        assert!(states.contains(&format!("{state:?}")), "no job was {state:?}: {states:?}");
    }
}

#[test]
fn the_default_evaluator_names_a_placement_that_it_lacks() {
    let plan = Plan { program: Plan::new().program, ..ring_members::plan() };
    let world = World::unprovisioned(plan, 0);
    assert_refused(world.provision(&world.plan), "built without the placement \"ring\"");
}
