//! Promises 3 and 4, with the whole evaluator: what the host is asked does not depend on the work.

use std::{collections::BTreeSet, sync::LazyLock, time::Duration};

use hushgate_link::SecretKey;
use hushgate_protocol::route::Route;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use hushgate_simulation::*;

/// The calls made between two fixed moments, with the same links open throughout.
fn trace(workload: impl FnOnce(&mut Peer, &mut Peer, &mut Peer)) -> Vec<Call> {
    trace_with(|plan| plan, seconds(16), workload)
}

fn trace_with(
    change: fn(Plan) -> Plan,
    end: Duration,
    workload: impl FnOnce(&mut Peer, &mut Peer, &mut Peer),
) -> Vec<Call> {
    // Links are served in the order of their keys, so every run has the same ones.
    static CAST: LazyLock<(Plan, SecretKey)> =
        LazyLock::new(|| (Plan { keepers: vec![21], ..Plan::new() }, SecretKey::generate()));
    let (plan, key) = CAST.clone();
    let world = World::serving(change(plan).with("store/circuit_memory_bytes", 100_000));
    world.party("provider").enrol(&[&key]).unwrap();
    let (mut alice, mut bob, mut member) =
        (world.party("alice"), world.party("bob"), world.member(&key).unwrap());
    world.pass_until(seconds(2));
    world.take_calls();
    workload(&mut alice, &mut bob, &mut member);
    assert!(world.now() < end);
    world.pass_until(end);
    world.take_calls()
}

fn without_read_offsets(calls: &[Call]) -> Vec<Call> {
    calls.iter().map(|&call| if let Call::Read(_) = call { Call::Read(0) } else { call }).collect()
}

fn random_work(seed: u64) -> impl FnOnce(&mut Peer, &mut Peer, &mut Peer) {
    move |alice, bob, member| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        for number in 0..12 {
            let (id, rows) = (number.to_string(), random.random_range(1..4000));
            match random.random_range(0..5) {
                0 => {
                    let receipt =
                        alice.put("table", &[("a", 128)], &pattern(16 * rows, seed)).unwrap();
                    alice.submit_stored("xor", &id, &receipt).unwrap();
                    bob.submit_for("xor", &id, &[1; 16], rows).unwrap();
                    assert_eq!(bob.outputs("xor", &id).unwrap().len(), 16 * rows);
                }
                1 => {
                    alice.submit("heavy", &id, &pattern(8 * rows, seed)).unwrap();
                    bob.submit_for("heavy", &id, &[1; 8], rows).unwrap();
                    bob.outputs("heavy", &id).unwrap();
                }
                2 => {
                    let program = and_program(random.random());
                    let receipt = alice
                        .put("tariff", &[("programming", 8 * program.len())], &program)
                        .unwrap();
                    alice.grant(&Peer::terms(&receipt, "quote", 1)).unwrap();
                    member.submit("quote", &id, &[1, 2]).unwrap();
                    member.outputs("quote", &id).unwrap();
                }
                3 => drop(alice.ask(Route::DeleteInput { input: "table".into() }, &[])),
                _ => assert_refused(bob.submit("xor", &id, &[0; 5]), "wrong length"),
            }
        }
    }
}

#[test]
fn calls_sizes_and_write_offsets_are_the_same_for_any_workload() {
    let idle = trace(|_, _, _| {});
    assert!(!idle.contains(&Call::ReadImage) && !idle.contains(&Call::Quote));
    // Each second: 1000 blocks of the store, and 800 of the journal.
    assert_eq!(idle.iter().filter(|call| matches!(call, Call::Write(_))).count(), 14 * 1800);
    for seed in 0..4 {
        assert!(
            without_read_offsets(&trace(random_work(seed))) == without_read_offsets(&idle),
            "seed {seed}"
        );
    }
}

#[test]
fn so_they_are_with_bursts_on_the_links_and_the_disk_and_with_a_stream() {
    let fast = |plan: Plan| {
        plan.with("network/packets_per_second", 30_000)
            .with("network/rates/customers", 1000)
            .with("store/blocks_per_tick", 70)
            .with("functions/xor/policy/stream", true)
    };
    let idle = trace_with(fast, seconds(4), |_, _, _| {});
    assert!(idle.iter().filter(|call| matches!(call, Call::Write(_))).count() > 100_000);
    let busy = trace_with(fast, seconds(4), |alice, bob, member| {
        random_work(1)(alice, bob, member);
        alice.submit_for("xor", "stream", &[1; 16], 10_000).unwrap();
        for first in [0, 5000] {
            bob.stream("stream", 10_000, first, &pattern(16 * 5000, first)).unwrap();
        }
    });
    assert!(without_read_offsets(&busy) == without_read_offsets(&idle));
}

#[test]
fn without_a_store_the_disk_is_never_touched() {
    let world = World::serving(Plan::new().with("store/bytes", 0));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    alice.submit("xor", "1", &[1; 16]).unwrap();
    bob.submit("xor", "1", &[3; 16]).unwrap();
    assert_eq!(bob.outputs("xor", "1").unwrap(), [2; 16]);
    assert_refused(alice.put("key", &[("a", 128)], &[1; 16]), "has no store");
    let is_disk = |call: &Call| matches!(call, Call::Read(_) | Call::Write(_) | Call::Sync);
    assert!(!world.take_calls().iter().any(is_disk));
}

#[test]
fn the_comparison_notices_a_request_that_reaches_the_host() {
    let quoting = trace(|alice, _, _| {
        drop(alice.ask(Route::Quote { nonce: Default::default() }, &[]).unwrap())
    });
    assert!(without_read_offsets(&quoting) != without_read_offsets(&trace(|_, _, _| {})));
}

#[test]
fn no_block_is_read_twice_in_an_epoch_however_often_one_input_is_used() {
    let calls = trace(|alice, bob, _| {
        let receipt = alice.put("table", &[("a", 128)], &pattern(16 * 300, 1)).unwrap();
        for id in (0..10).map(|number| number.to_string()) {
            alice.submit_stored("xor", &id, &receipt).unwrap();
            bob.submit_for("xor", &id, &[1; 16], 300).unwrap();
            bob.outputs("xor", &id).unwrap();
        }
    });
    let reads: Vec<_> = calls
        .iter()
        .filter_map(|call| if let Call::Read(at) = call { Some(*at) } else { None })
        .collect();
    let (lowest, highest) = (reads.iter().min().unwrap(), reads.iter().max().unwrap());
    let (slots, middle) = ((highest - lowest) as usize / 4096 / 2 + 1, lowest.midpoint(*highest));
    let epochs: Vec<_> = reads.chunk_by(|a, b| (*a > middle) == (*b > middle)).collect();
    assert!(epochs.len() > 10);
    for epoch in &epochs[1..epochs.len() - 1] {
        assert_eq!((epoch.len(), epoch.iter().collect::<BTreeSet<_>>().len()), (slots, slots));
    }
    assert_eq!(epochs.iter().collect::<BTreeSet<_>>().len(), epochs.len());
}

#[test]
fn two_private_functions_of_a_class_take_the_same_traffic_and_time() {
    let [first, second] = [true, false].map(|is_and| {
        let mut finished = None;
        let calls = trace(|alice, _, member| {
            let (job, ports) = (
                hushgate_protocol::route::JobName {
                    member: Some(member.key.public()),
                    ..job("quote", "1")
                },
                Vec::new(),
            );
            alice
                .ask(
                    Route::Submit { job, ports, batch: Some(100), turn: None },
                    &and_program(is_and),
                )
                .unwrap();
            member.submit("quote", "1", &[6, 3].repeat(100)).unwrap();
            assert_eq!(member.outputs("quote", "1").unwrap(), [if is_and { 2 } else { 5 }; 100]);
            finished = Some(member.world.now());
        });
        (without_read_offsets(&calls), finished)
    });
    assert!(first == second);
}

/// The blocks that store and journal write in the next ten seconds, and whether the workers then do cover work.
fn activity(world: &World) -> (usize, bool) {
    world.pass(ms(20));
    world.take_calls();
    world.pass(seconds(10));
    let writes = world.take_calls().iter().filter(|call| matches!(call, Call::Write(_))).count();
    (writes, world.state().machine.is_covering.get())
}

#[test]
fn the_disks_rate_and_cover_work_follow_the_open_links_and_nothing_else() {
    let plan = Plan::new().slow().with("store/circuit_memory_bytes", 0);
    let (world, key) = (World::serving(plan), SecretKey::generate());
    let (idle, attended) = ((10 + 10, false), (1000 + 8000, true));
    let mut provider = world.party("provider");
    provider.enrol(&[&key]).unwrap();
    assert_eq!(activity(&world), (10 + 8000, true));
    drop(provider);
    assert_eq!(activity(&world), idle);

    let member = world.member(&key).unwrap();
    assert_eq!(activity(&world), attended);
    drop(member);
    assert_eq!(activity(&world), idle);

    // This job's circuit streams from the store, and its parties leave while it runs.
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    alice.submit("heavy", "1", &[1; 8]).unwrap();
    bob.submit("heavy", "1", &[2; 8]).unwrap();
    drop((alice, bob));
    world.pass(ms(100));
    assert_eq!(activity(&world), idle);
    let mut bob = world.party("bob");
    assert_eq!(activity(&world), attended);
    assert_eq!(bob.outputs("heavy", "1").unwrap().len(), 8);
}

#[test]
fn a_manifest_can_keep_the_disk_fast_and_do_without_cover_work() {
    let plan = Plan::new().slow().with("store/slow_when_idle", false);
    let world = World::serving(plan.with("network/cover_work", false));
    assert_eq!(activity(&world), (1000 + 8000, false));
    let _alice = world.party("alice");
    assert_eq!(activity(&world), (1000 + 8000, false));
}
