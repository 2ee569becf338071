//! Results, one use of each input, deaths, and promises 1 and 2 between enclaves.

use std::time::Duration;

use hushgate_link::DATAGRAM_BYTES;
use hushgate_probes::memcheck::{leaks_in, mark_public, secret_bytes, under_valgrind_with};
use hushgate_protocol::messages::JobState;

use super::*;
use crate::constant_time::{OPTIONS, secret};

fn give_all(parties: &mut [Peer], id: &str, value: u8) {
    for party in parties {
        give(party, id, value).unwrap();
    }
}

#[test]
fn each_recipient_gets_the_total_from_its_own_enclave_over_a_bad_network() {
    let (world, mut parties) = formed();
    world.set_network(Network {
        delay: ms(20),
        jitter: ms(5),
        loss: 0.05,
        duplication: 0.02,
        capacity: 0,
    });
    // Neither the order of the parties nor that of their jobs matters.
    for (party, ids) in parties.iter_mut().rev().zip([["1", "2"], ["2", "1"]].iter().cycle()) {
        ids.iter().for_each(|id| _ = give(party, id, if *id == "1" { 255 } else { 3 }).unwrap());
    }
    for party in &mut parties[..3] {
        assert_eq!((total(party, "1"), total(party, "2")), (Ok(1020), Ok(12)));
    }
    assert_refused(total(&mut parties[3], "1"), "not a recipient");
}

#[test]
fn a_repeat_is_harmless_and_other_rows_are_refused() {
    let (_world, mut parties) = formed();
    give(&mut parties[1], "1", 5).unwrap();
    assert_eq!(parties[2].status("sum", "1").missing, ["alice", "carol", "dave"]);
    assert_refused(give(&mut parties[1], "1", 6), "different submission");
    give_all(&mut parties, "1", 5);
    assert_eq!(total(&mut parties[1], "1"), Ok(20));

    parties[2].ask(Route::Cancel { job: job("sum", "2") }, &[]).unwrap();
    assert_refused(give(&mut parties[1], "2", 5), "cancelled");
}

/// They would be other sums under the same masks.
#[test]
fn the_same_bytes_for_ports_in_another_order_are_no_repeat() {
    let (_world, mut parties) = formed();
    parties[1].submit_ports("sum", "1", &["value", "present"], &[5, 1]).unwrap();
    let reordered = parties[1].submit_ports("sum", "1", &["present", "value"], &[5, 1]);
    // The finisher refuses too, in other words, but only after it has seen the share.
    assert_refused(reordered, "a different submission for this input; a job runs once");
}

#[test]
fn a_second_enclave_gives_its_party_no_second_guess() {
    let (world, mut parties) = formed();
    give_all(&mut parties, "done", 1);
    assert_eq!(total(&mut parties[2], "done"), Ok(4));
    give_all(&mut parties[..3], "open", 1);

    let mut twin = contributor(&world, "carol", 9);
    world.pass(ms(500));
    assert_refused(give(&mut twin, "done", 2), "different submission");
    assert_refused(total(&mut twin, "open"), "carol's enclave was replaced");
    assert_refused(give(&mut parties[1], "open", 1), "sent before an enclave");

    parties[2] = twin;
    give_all(&mut parties, "new", 2);
    assert_eq!(total(&mut parties[1], "new"), Ok(8));
}

#[test]
fn a_contributor_that_dies_is_named_and_one_with_a_new_key_ends_the_job() {
    let (world, [mut alice, mut bob, mut carol, dave]) = formed();
    for party in [&mut alice, &mut bob, &mut carol] {
        give(party, "1", 7).unwrap();
    }
    drop(dave);
    world.state().others.remove(&4);
    world.pass(seconds(30));
    for party in [&mut bob, &mut alice] {
        assert_eq!(party.status("sum", "1").missing, ["dave"]);
        assert_refused(give(party, "2", 7), "lacks the enclave of dave");
    }

    let mut parties = [alice, bob, carol, contributor(&world, "dave", 4)];
    assert_refused(total(&mut parties[0], "1"), "dave's enclave was replaced");
    assert_eq!(parties[0].status("sum", "1").state, JobState::Failed);
    assert_refused(give(&mut parties[3], "1", 7), "used up its ID");
    give_all(&mut parties, "2", 7);
    assert_eq!(total(&mut parties[1], "2"), Ok(28));
}

#[test]
fn a_second_finisher_gets_no_share_that_the_first_has_had() {
    let (world, [alice, mut others @ ..]) = formed();
    give(&mut others[0], "1", 7).unwrap();
    drop(alice);
    world.replace_evaluator();
    assert_refused(
        total(&mut others[0], "1"),
        "alice's enclave, which finishes the sum, is out of reach",
    );

    claim(&mut world.clone().provisioned().party("alice"), FINISHER_PORT).unwrap();
    for (name, party) in PARTIES[1..].iter().zip(&mut others) {
        introduce(&world, name, party.evaluator()).unwrap();
        claim(party, FINISHER_PORT).unwrap();
    }
    assert_refused(give(&mut others[0], "1", 7), "sent before an enclave");
    assert_refused(total(&mut others[0], "1"), "another has taken its place");
    give(&mut others[0], "2", 7).unwrap();
}

#[test]
fn links_between_enclaves_carry_one_datagram_a_tick_busy_or_idle() {
    let (world, mut parties) = formed();
    let start = world.now();
    world.pass(ms(500));
    for id in 0..20 {
        give_all(&mut parties, &id.to_string(), id);
        total(&mut parties[1], &id.to_string()).unwrap();
    }
    let state = world.state();
    for ends in (2..=4).flat_map(|port| [(FINISHER_PORT, port), (port, FINISHER_PORT)]) {
        let sent = state.wire.sent.iter().filter(|it| it.0 > start && (it.1, it.2) == ends);
        let (times, sizes): (Vec<Duration>, Vec<usize>) = sent.map(|it| (it.0, it.3)).unzip();
        assert!(times.len() > 700);
        assert!(times.windows(2).all(|pair| pair[1] - pair[0] == ms(1)));
        assert!(sizes.iter().all(|&size| size == DATAGRAM_BYTES));
    }
}

#[test]
fn no_row_or_share_decides_a_branch_or_an_address() {
    under_valgrind_with(&OPTIONS, || {
        let (_world, mut parties) = formed();
        let mut output = Vec::new();
        let leaks = leaks_in(|| {
            give(&mut parties[0], "1", 9).unwrap();
            // Only contributors' rows are marked, so marks on the output have crossed the ring.
            for index in [1, 2, 1, 3] {
                parties[index].submit("sum", "1", &secret(vec![9, 1])).unwrap();
            }
            output = parties[2].outputs("sum", "1").unwrap();
        });
        assert_eq!((leaks, secret_bytes(&output)), (0, 4));
        mark_public(&output);
        assert_eq!(output, [36, 0, 0, 0]);
    });
}

#[test]
fn a_ring_goes_on_after_a_crash_of_its_finisher_and_of_a_contributor() {
    let (world, [_, mut bob, mut carol, mut dave]) = formed_with(&[21]);
    give(&mut bob, "1", 1).unwrap();
    give(&mut carol, "1", 2).unwrap();
    world.replace_evaluator();
    world.pass(seconds(8));
    let disk = world.disk_of(bob.world.port);
    let at_bobs = world.with_copy(bob.world.port, disk, None);
    world.pass(seconds(8));
    let (mut alice, mut bob) = (world.party("alice"), at_bobs.party("bob"));
    assert_refused(give(&mut bob, "1", 9), "different submission");
    give(&mut alice, "1", 4).unwrap();
    give(&mut dave, "1", 8).unwrap();
    assert_eq!(total(&mut bob, "1"), Ok(15));
}
