//! Promise 7, and who may do what to a job. These go round the client's own checks.

use std::io::Write;

use hushgate_protocol::{messages::JobState, route::Route};

use hushgate_simulation::*;

#[test]
fn parties_need_not_be_online_together_and_only_the_recipient_learns_the_output() {
    let world = World::serving(Plan::new());
    world.party("alice").submit("xor", "1", &[0x0f; 16]).unwrap();
    world.party("bob").submit("xor", "1", &[0xff; 16]).unwrap();
    assert_refused(world.party("alice").outputs("xor", "1"), "alice is not a recipient");
    assert_refused(world.party("carol").outputs("xor", "1"), "carol takes no part");
    let mut bob = world.party("bob");
    for _ in 0..2 {
        assert_eq!(bob.outputs("xor", "1").unwrap(), [0xf0; 16]);
    }
}

#[test]
fn a_submission_must_fit_the_manifest() {
    let world = World::serving(Plan::new().with("functions/xor/max_rows", 3));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    assert_refused(alice.submit_ports("xor", "1", &["b"], &[0; 16]), "belongs to bob");
    assert_refused(alice.submit_ports("xor", "1", &["c"], &[0; 16]), "has no input c");
    assert_refused(alice.submit_ports("xor", "1", &["a", "a"], &[0; 32]), "named twice");
    assert_refused(alice.submit("nand", "1", &[0; 16]), "no function nand");
    assert_refused(alice.submit("xor", "1", &[0; 17]), "wrong length");
    assert_refused(alice.submit("xor", "1", &[]), "wrong length");
    assert_refused(alice.submit("xor", "1", &[0; 64]), "4 rows are more than max_rows");
    assert_refused(alice.submit("xor", "1", &vec![0; 1 << 20]), "more than max_rows");
    alice.submit("xor", "1", &[1; 48]).unwrap();
    assert_refused(bob.submit("xor", "1", &[0; 32]), "other inputs are for 3 rows");
    bob.submit("xor", "1", &[2; 48]).unwrap();
    assert_eq!(bob.outputs("xor", "1").unwrap(), [3; 48]);
}

#[test]
fn a_single_row_meets_one_row_unless_its_owner_allows_more_and_both_sides_are_told() {
    let world = World::serving(Plan::new().with("functions/xor/policy/stream", true));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    alice.submit("xor", "first", &[1; 16]).unwrap();
    assert_refused(bob.submit("xor", "first", &[0; 32]), "`batch=`");
    assert_refused(bob.stream("first", 512, 0, &[0; 16 * 256]), "`batch=`");
    assert!(alice.status("xor", "first").detail.contains("`batch=`"));
    bob.submit("xor", "first", &[2; 16]).unwrap();
    assert_eq!(bob.outputs("xor", "first").unwrap(), [3; 16]);

    bob.submit("xor", "second", &[0; 32]).unwrap();
    let receipt = alice.put("key", &[("a", 128)], &[1; 16]).unwrap();
    assert_refused(alice.submit("xor", "second", &[1; 16]), "`batch=`");
    assert_refused(alice.submit_stored("xor", "second", &receipt), "`batch=`");
    assert!(bob.status("xor", "second").detail.contains("`batch=`"));
    alice.submit_for("xor", "second", &[1; 16], 2).unwrap();
    assert_eq!(bob.outputs("xor", "second").unwrap(), [1; 32]);

    let receipt = bob.put("guesses", &[("b", 128)], &[0; 32]).unwrap();
    alice.submit("xor", "granted", &[1; 16]).unwrap();
    bob.grant(&Peer::terms(&receipt, "xor", 100)).unwrap();
    assert_refused(alice.submit("xor", "third", &[1; 16]), "`batch=`");
    assert_eq!(alice.status("xor", "granted").missing, ["bob"]);
}

#[test]
fn the_same_bytes_again_are_harmless_and_other_bytes_are_refused_at_every_stage() {
    let world = World::serving(Plan::new().slow().with("limits/keep_seconds", 5));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    let mut check = |state| {
        alice.submit("xor", "1", &[1; 32]).unwrap();
        assert_refused(
            alice.submit("xor", "1", &[[1; 16], [2; 16]].concat()),
            "different submission",
        );
        assert_refused(alice.submit("xor", "1", &[1; 16]), "different submission");
        assert_eq!(alice.status("xor", "1").state, state);
    };
    check(JobState::Waiting);
    bob.submit_for("xor", "1", &[4; 16], 2).unwrap();
    check(JobState::Done);
    assert_eq!(bob.outputs("xor", "1").unwrap(), [5; 32]);
    world.pass(seconds(6));
    check(JobState::Released);
    assert_refused(bob.submit("xor", "1", &[5; 16]), "different submission");
    assert_refused(bob.outputs("xor", "1"), "no longer kept");
}

#[test]
fn cancelling_or_expiring_uses_up_the_id() {
    let world = World::serving(Plan::new().slow().with("limits/keep_seconds", 5));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    for id in ["cancelled", "expired", "done"] {
        alice.submit("xor", id, &[1; 16]).unwrap();
    }
    bob.submit("xor", "done", &[1; 16]).unwrap();
    assert_refused(alice.ask(Route::Cancel { job: job("xor", "done") }, &[]), "past cancelling");
    assert_refused(
        world.party("carol").ask(Route::Cancel { job: job("sum", "1") }, &[]),
        "gives no input",
    );
    alice.ask(Route::Cancel { job: job("xor", "cancelled") }, &[]).unwrap();
    world.pass(seconds(6));
    for id in ["cancelled", "expired"] {
        assert_refused(bob.submit("xor", id, &[1; 16]), id);
        assert_refused(bob.outputs("xor", id), id);
    }
}

#[test]
fn half_an_upload_counts_for_nothing() {
    let world = World::serving(Plan::new());
    let mut alice = world.party("alice");
    let mut stream = world.stream(alice.index);
    let route = Route::Submit { job: job("xor", "1"), ports: Vec::new(), batch: None, turn: None };
    stream
        .write_all(&[hushgate_client::head(&route, 32, false).as_bytes(), &[7; 20]].concat())
        .unwrap();
    world.pass(ms(50));
    assert_eq!(alice.status("xor", "1").missing, ["alice", "bob"]);
    alice.submit("xor", "1", &[1; 16]).unwrap();
    stream.write_all(&[7; 12]).unwrap();
    let mut bob = world.party("bob");
    bob.submit("xor", "1", &[0; 16]).unwrap();
    assert_eq!(bob.outputs("xor", "1").unwrap(), [1; 16]);
}

#[test]
fn a_batch_is_right_in_memory_on_workers_and_streamed_from_the_store() {
    let streamed = Plan::new().with("store/circuit_memory_bytes", 0);
    for (plan, workers, counts) in [
        (Plan::new(), 0, [1, 257, 5000]),
        (Plan::new(), 2, [2, 99_999, 100_000]),
        (streamed, 0, [1, 256, 3000]),
    ] {
        let world = World::unprovisioned(plan.with("network/packets_per_second", 10_000), workers)
            .provisioned();
        let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
        for rows in counts {
            let (id, left, right) = (rows.to_string(), pattern(8 * rows, 1), pattern(8 * rows, 2));
            alice.submit("heavy", &id, &left).unwrap();
            bob.submit("heavy", &id, &right).unwrap();
            let pairs = left.as_chunks().0.iter().zip(right.as_chunks().0);
            let expected = pairs.flat_map(|(a, b)| {
                heavy_function(u64::from_le_bytes(*a), u64::from_le_bytes(*b)).to_le_bytes()
            });
            assert!(bob.outputs("heavy", &id).unwrap().into_iter().eq(expected), "{rows} rows");
        }
    }
}

#[test]
fn statistics_sum_the_rows_that_are_present_and_hold_none_of_them() {
    // Too little to hold even a tenth of alice's rows.
    let small = Plan::new().with("limits/held_bytes", 10_000);
    let world =
        World::serving(small.with("functions/xor/max_rows", 1).with("functions/heavy/max_rows", 1));
    let table = |rows: usize, seed| -> Vec<u8> {
        pattern(2 * rows, seed).chunks(2).flat_map(|row| [row[0], row[1] & 1]).collect()
    };
    let (many, few) = (table(100_000, 1), table(300, 2));
    let expected: u32 =
        many.chunks(2).chain(few.chunks(2)).map(|row| u32::from(row[0] * row[1])).sum();
    let (mut alice, mut bob, mut carol) =
        (world.party("alice"), world.party("bob"), world.party("carol"));
    assert_refused(bob.submit("sum", "1", &few[2..]), "capacity of 300 rows");
    assert_refused(bob.submit_ports("sum", "1", &["value"], &few[..300]), "all inputs at once");
    alice.submit("sum", "1", &many).unwrap();
    alice.submit("sum", "1", &many).unwrap();
    assert_eq!(carol.status("sum", "1").missing, ["bob"]);
    let receipt = bob.put("ward", &[("value", 8), ("present", 1)], &few).unwrap();
    bob.submit_stored("sum", "1", &receipt).unwrap();
    assert_eq!(carol.outputs("sum", "1").unwrap(), expected.to_le_bytes());
}
