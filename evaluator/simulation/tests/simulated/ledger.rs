//! The ledger comes back from the journal as it was: an evaluator that takes over gives every party
//! the same answers as the one that crashed.

use hushgate_link::SecretKey;
use hushgate_protocol::{
    messages::{JobState, JobStatus, Terms},
    route::{JobName, Route},
};
use hushgate_simulation::*;
use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

const JOBS: usize = 24;
const STEPS: usize = 200;

/// The status of every job, the outputs of those that have run, and the grants.
fn seen(peers: &mut [Peer; 3]) -> Vec<String> {
    let mut seen = Vec::new();
    for (function, recipient) in [("xor", 1), ("sum", 2)] {
        for id in (0..JOBS).map(|it| it.to_string()) {
            let status = peers[recipient].status(function, &id);
            // Why a job waits is worked out anew.
            let detail = if status.state == JobState::Waiting { "" } else { &status.detail }.into();
            let status = JobStatus { seconds_left: None, detail, ..status };
            let outputs =
                (status.state == JobState::Done).then(|| peers[recipient].outputs(function, &id));
            seen.push(format!("{function}/{id} {status:?} {outputs:?}"));
        }
    }
    seen.push(format!("{:?}", peers[0].list()));
    seen
}

#[test]
fn an_evaluator_that_takes_over_gives_the_same_answers() {
    let mut states = std::collections::BTreeSet::new();
    for seed in 0..3 {
        let plan = Plan { keepers: vec![21], ..Plan::new() }
            .with("functions/sum/tables/0/rows", serde_json::json!({"alice": 2, "bob": 2}))
            .with("functions/sum/policy/quorum", 1)
            .with_noise();
        let (world, mut random) = (World::serving(plan), ChaCha8Rng::seed_from_u64(seed));
        let member = SecretKey::generate();
        world.party("provider").enrol(&[&member]).unwrap();
        let connect = || ["alice", "bob", "carol"].map(|it| world.party(it));
        let mut peers = connect();
        let receipt = peers[0].put("kept", &[("a", 128)], &pattern(16, 1)).unwrap();
        for step in 0..STEPS {
            let [alice, bob, carol] = &mut peers;
            let first = step * (JOBS - 6) / STEPS;
            let id = random.random_range(first..first + 6).to_string();
            let (xor, sum): (JobName, JobName) = (job("xor", &id), job("sum", &id));
            let (rows, turn) = (*[1, 1, 300].choose(&mut random).unwrap(), Some(step as u64));
            let replace = Route::Submit { job: xor.clone(), ports: vec![], batch: None, turn };
            _ = match random.random_range(0..11) {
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
                8 => [alice, bob][step % 2].submit("sum", &id, &[7, 1, 9, 1]),
                9 => carol.ask(Route::Close { job: sum }, &[]),
                _ => alice.submit_stored("xor", &id, &receipt),
            };
            if step % 50 == 49 {
                let (before, key) = (seen(&mut peers), peers[0].evaluator());
                world.replace_evaluator();
                peers = connect();
                assert_eq!(
                    (seen(&mut peers), peers[0].evaluator()),
                    (before, key),
                    "seed {seed}, step {step}"
                );
                world.member(&member).unwrap();
                states.extend(
                    (0..JOBS)
                        .map(|id| format!("{:?}", peers[1].status("xor", &id.to_string()).state)),
                );
            }
        }
    }
    for state in [JobState::Waiting, JobState::Done, JobState::Cancelled] {
        assert!(states.contains(&format!("{state:?}")), "no job was {state:?}: {states:?}");
    }
}
